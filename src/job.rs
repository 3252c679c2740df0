//! The handle that a running effect and the runner share: cancellation, more time, live output.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;

use crate::protocol::{AgentEvent, Usage};
use crate::text::Masker;

/// How soon a sleep notices a cancel.
const SLEEP_STEP: Duration = Duration::from_millis(25);

/// Returns a fixed `wait`, which a test of a debug build can shorten so that it need not sit
/// through it.
pub(crate) fn scaled(wait: Duration) -> Duration {
    if cfg!(debug_assertions)
        && let Ok(rate) = std::env::var("DEV_AGENT_TEST_CLOCK_RATE")
        && let Ok(rate) = rate.parse()
    {
        return wait.checked_div(rate).unwrap_or(wait);
    }
    wait
}

/// How long it is until `time`, unless that has passed.
fn time_until(time: Timestamp) -> Option<Duration> {
    Duration::try_from(Timestamp::now().duration_until(time)).ok()
}

/// What an effect reports while it runs. Keys are already masked. Lossy, and never journalled.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Live<'a> {
    /// A chunk of a command's output, as it came. The receiver must be quick, and keep only a tail.
    Output(&'a [u8]),
    /// One thing that an agent did or said.
    Activity(&'a str),
    /// The last things that an agent has said and done in this call. The runner puts them in the
    /// view.
    Events(&'a [AgentEvent]),
    /// What the call has used so far.
    Usage(Usage),
}

/// A handle on one running effect. Its clones share the cancellation and the deadline.
#[derive(Clone)]
pub(crate) struct Job {
    shared: Arc<Shared>,
    /// Whether what this handle emits reaches the sink.
    shows_output: bool,
}

struct Shared {
    cancelled: watch::Sender<bool>,
    extra_ms: AtomicU64,
    masker: Masker,
    sink: Box<dyn Fn(Live<'_>) + Send + Sync>,
}

impl Job {
    /// Starts a job whose live output goes to `sink`.
    pub(crate) fn new(masker: Masker, sink: impl Fn(Live<'_>) + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared {
            cancelled: watch::Sender::new(false),
            extra_ms: AtomicU64::new(0),
            masker,
            sink: Box::new(sink),
        });
        Self { shared, shows_output: true }
    }

    /// Returns the same job, for work whose output is not to be shown.
    pub(crate) fn without_output(&self) -> Self {
        Self { shows_output: false, ..self.clone() }
    }

    /// Starts a job that nobody watches.
    pub(crate) fn quiet(masker: Masker) -> Self {
        Self::new(masker, |_| {})
    }

    /// Asks the effect to stop.
    pub(crate) fn cancel(&self) {
        self.shared.cancelled.send_replace(true);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        *self.shared.cancelled.borrow()
    }

    /// Waits until the job is cancelled.
    pub(crate) async fn cancelled(&self) {
        // This fails only once the sender is gone, and `self` holds it.
        let _ = self.shared.cancelled.subscribe().wait_for(|cancelled| *cancelled).await;
    }

    /// Sleeps until `time`, and returns false if the job was cancelled first.
    pub(crate) fn sleep_until(&self, time: Timestamp) -> bool {
        // This goes by the wall clock, which runs while a machine sleeps.
        let wait = scaled(time_until(time).unwrap_or_default());
        let end = Timestamp::now().checked_add(wait).unwrap_or(time);
        while !self.is_cancelled()
            && let Some(left) = time_until(end)
        {
            std::thread::sleep(left.min(SLEEP_STEP));
        }
        !self.is_cancelled()
    }

    /// Moves the deadline back.
    pub(crate) fn extend(&self, extra: Duration) {
        self.shared.extra_ms.fetch_add(extra.as_millis() as u64, Ordering::Relaxed);
    }

    /// How far the deadline has been moved back.
    pub(crate) fn extension(&self) -> Duration {
        Duration::from_millis(self.shared.extra_ms.load(Ordering::Relaxed))
    }

    /// Passes `live` on to whoever watches the job.
    pub(crate) fn emit(&self, live: Live<'_>) {
        if self.shows_output {
            (self.shared.sink)(live);
        }
    }

    /// The masker for the keys that the effect's output must not show.
    pub(crate) fn masker(&self) -> &Masker {
        &self.shared.masker
    }
}
