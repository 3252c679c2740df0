//! The bridge from threads to async requests.

use anyhow::Context;

use crate::job::Job;
use crate::protocol::Outcome;

/// Runs `future` on this thread.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot start a request")?;
    let output = runtime.block_on(future);
    // A plain drop would wait for a name lookup that hangs.
    runtime.shutdown_background();
    Ok(output)
}

/// Runs `effect` on this thread, and drops it the moment that `job` is cancelled.
pub(crate) fn until_cancelled(job: &Job, effect: impl Future<Output = Outcome>) -> Outcome {
    let outcome = block_on(async {
        tokio::select! {
            biased;
            () = job.cancelled() => Outcome::Cancelled,
            outcome = effect => outcome,
        }
    });
    outcome.unwrap_or_else(|error| Outcome::Failed(format!("{error:#}")))
}
