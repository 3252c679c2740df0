//! The handle that a running effect and the runner share: cancellation, more time, live output.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::watch;

use crate::protocol::Usage;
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
    /// What the call has used so far.
    Usage(Usage),
}

#[derive(Clone)]
pub(crate) struct Job(Arc<Shared>);

struct Shared {
    cancelled: watch::Sender<bool>,
    extra_ms: AtomicU64,
    masker: Masker,
    sink: Box<dyn Fn(Live<'_>) + Send + Sync>,
}

impl Job {
    pub(crate) fn new(masker: Masker, sink: impl Fn(Live<'_>) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Shared {
            cancelled: watch::Sender::new(false),
            extra_ms: AtomicU64::new(0),
            masker,
            sink: Box::new(sink),
        }))
    }

    /// A job that nobody watches.
    pub(crate) fn quiet(masker: Masker) -> Self {
        Self::new(masker, |_| {})
    }

    pub(crate) fn cancel(&self) {
        self.0.cancelled.send_replace(true);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        *self.0.cancelled.borrow()
    }

    pub(crate) async fn cancelled(&self) {
        // This fails only once the sender is gone, and `self` holds it.
        let _ = self.0.cancelled.subscribe().wait_for(|cancelled| *cancelled).await;
    }

    /// Moves the deadline back.
    pub(crate) fn extend(&self, extra: Duration) {
        self.0.extra_ms.fetch_add(extra.as_millis() as u64, Ordering::Relaxed);
    }

    /// How far the deadline has been moved back.
    pub(crate) fn extension(&self) -> Duration {
        Duration::from_millis(self.0.extra_ms.load(Ordering::Relaxed))
    }

    pub(crate) fn emit(&self, live: Live<'_>) {
        (self.0.sink)(live);
    }

    pub(crate) fn masker(&self) -> &Masker {
        &self.0.masker
    }
}
