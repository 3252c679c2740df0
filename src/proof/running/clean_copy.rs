//! Whether the required checks pass without the ignored files that an agent wrote.

use super::copies::Copies;
use crate::protocol::{Check, Concern, ConcernKind};
use crate::view::format::some_of;

/// Runs the required checks without such files, and returns a concern if a pass depends on them.
pub(super) fn try_without_what_agents_wrote(copies: &mut Copies<'_>) -> Option<Concern> {
    let inputs = copies.inputs;
    let prefix = inputs.copier.snapshots.prefix();
    let mut written = Vec::new();
    for path in &copies.written {
        written.push(path.strip_prefix(prefix).unwrap_or(path).display().to_string());
    }
    let first = written.first()?;
    let failure = inputs.request.checks.iter().find_map(|check| failure_of(copies, check))?;
    let message = format!(
        "{failure} without these files, which an agent wrote and git ignores: {}",
        some_of(&written, written.len())
    );
    Some(Concern::new(ConcernKind::NotInCommit, message).at(first, None))
}

/// Says what went wrong, unless `check` passes in one of two tries.
fn failure_of(copies: &mut Copies<'_>, check: &Check) -> Option<String> {
    let job = copies.inputs.job;
    let mut runs = Vec::new();
    let mut passed = false;
    while !passed && runs.len() < 2 && !job.is_cancelled() {
        let run = match copies.run_plainly(check, "on a clean copy") {
            Ok(run) => run,
            Err(error) => return Some(format!("the checks could not be run ({error:#})")),
        };
        passed = run.passed();
        runs.push(run);
    }

    if job.is_cancelled() {
        return Some("the checks were cancelled before they had run".into());
    }
    if !passed {
        copies.needs_written = Some(check.name.clone());
        return Some(format!("`{}` fails", check.name));
    }
    for run in &runs {
        copies.remember_failure(check, run);
    }
    None
}
