//! The bridge from the runner's threads to async requests.

use crate::job::Job;
use crate::protocol::Outcome;

/// Runs `effect` on this thread, and drops it the moment that `job` is cancelled.
pub(crate) fn until_cancelled(job: &Job, effect: impl Future<Output = Outcome>) -> Outcome {
    let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(cause) => return Outcome::Failed(format!("cannot start a request: {cause}")),
    };
    let outcome = runtime.block_on(async {
        tokio::select! {
            biased;
            () = job.cancelled() => Outcome::Cancelled,
            outcome = effect => outcome,
        }
    });
    // A plain drop would wait for a name lookup that hangs.
    runtime.shutdown_background();
    outcome
}
