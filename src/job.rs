//! The handle that a running effect and the runner share: cancellation, more time, live output.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;

use crate::protocol::{AgentEvent, Usage};
use crate::text::Masker;

/// A fixed wait, which a test of a debug build can shorten so that it need not sit through it.
pub(crate) fn scaled(wait: Duration) -> Duration {
    let rate = std::env::var("DEV_AGENT_TEST_CLOCK_RATE").ok().filter(|_| cfg!(debug_assertions));
    rate.and_then(|rate| wait.checked_div(rate.parse().ok()?)).unwrap_or(wait)
}

/// What an effect reports while it runs. Keys are already masked. Lossy, and never journalled.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Live<'a> {
    /// A chunk of a command's output, as it came. The receiver must be quick, and keep only a tail.
    Output(&'a [u8]),
    /// One thing that a worker did or said.
    Activity(&'a str),
    /// The last things that an agent has said and done in this call. The runner puts them in the view.
    Events(&'a [AgentEvent]),
    /// What the call has used so far.
    Usage(Usage),
}

#[derive(Clone)]
pub(crate) struct Job {
    shared: Arc<Shared>,
    is_heard: bool,
}

struct Shared {
    cancelled: watch::Sender<bool>,
    extra_ms: AtomicU64,
    masker: Masker,
    sink: Box<dyn Fn(Live<'_>) + Send + Sync>,
}

impl Job {
    pub(crate) fn new(masker: Masker, sink: impl Fn(Live<'_>) + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared {
            cancelled: watch::Sender::new(false),
            extra_ms: AtomicU64::new(0),
            masker,
            sink: Box::new(sink),
        });
        Self { shared, is_heard: true }
    }

    /// The same job, for work whose output is not to be shown.
    pub(crate) fn unheard(&self) -> Self {
        Self { is_heard: false, ..self.clone() }
    }

    /// A job that nobody watches.
    pub(crate) fn quiet(masker: Masker) -> Self {
        Self::new(masker, |_| {})
    }

    pub(crate) fn cancel(&self) {
        self.shared.cancelled.send_replace(true);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        *self.shared.cancelled.borrow()
    }

    pub(crate) async fn cancelled(&self) {
        // This fails only once the sender is gone, and `self` holds it.
        let _ = self.shared.cancelled.subscribe().wait_for(|cancelled| *cancelled).await;
    }

    /// False if it was cancelled first. It goes by the wall clock, which runs while a machine sleeps.
    pub(crate) fn sleep_until(&self, time: Timestamp) -> bool {
        let left = |until: Timestamp| Duration::try_from(Timestamp::now().duration_until(until));
        let until = Timestamp::now().checked_add(scaled(left(time).unwrap_or_default()));
        let until = until.unwrap_or(time);
        while let Some(left) = left(until).ok().filter(|_| !self.is_cancelled()) {
            std::thread::sleep(left.min(Duration::from_millis(25)));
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

    pub(crate) fn emit(&self, live: Live<'_>) {
        if self.is_heard {
            (self.shared.sink)(live);
        }
    }

    pub(crate) fn masker(&self) -> &Masker {
        &self.shared.masker
    }
}
