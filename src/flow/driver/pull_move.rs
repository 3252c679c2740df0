//! What to do about a pull request as it stands: wait, rerun, fix, or end the run.

use super::pull_state::State;
use crate::core::Watch;
use crate::protocol::{CiJob, Feedback, Status, WatchLimits};
use crate::text::count;
use crate::view::format;

/// How long a check may take to start.
const START_MS: u64 = 10 * 60 * 1000;
/// Checks register one by one, so green must hold for this long.
const SETTLE_MS: u64 = 15 * 1000;
/// A job that waits for a person can appear before those that will fail.
const HELD_MS: u64 = 60 * 1000;

/// The next thing to do about a pull request.
#[derive(Debug, PartialEq)]
pub(super) enum Move {
    /// Wait until its status changes, or for this many milliseconds.
    Wait(u64),
    Rerun(Vec<CiJob>),
    Fix(Feedback),
    /// End the run, with a reason that follows the pull request's name.
    End(Status, String),
}

/// How long the pull request has been unchanged, and how much longer it may be watched.
#[derive(Clone, Copy)]
struct Clock {
    quiet_ms: u64,
    left_ms: u64,
}

impl Clock {
    /// Makes the move `next` once nothing has changed for `quiet_ms`, and waits until then.
    fn after(self, quiet_ms: u64, next: Move) -> Move {
        match quiet_ms.saturating_sub(self.quiet_ms).min(self.left_ms) {
            0 => next,
            wait_ms => Move::Wait(wait_ms),
        }
    }
}

fn pause(reason: impl Into<String>) -> Move {
    Move::End(Status::Paused, reason.into())
}

fn fail(reason: impl Into<String>) -> Move {
    Move::End(Status::Fail, reason.into())
}

/// Chooses the next move from what `watch` has seen, after `rounds` rounds of fixes.
#[expect(clippy::too_many_lines, reason = "one flat match, with an arm for each state")]
pub(super) fn choose(watch: &Watch, limits: WatchLimits, rounds: u32) -> Move {
    let Some(status) = &watch.status else { return Move::Wait(0) };
    let left_ms = limits.timeout_ms.saturating_sub(watch.waited_ms);
    let clock = Clock { quiet_ms: watch.quiet_ms, left_ms };
    let head = format!("{:.12}", status.head);

    match State::of(status, watch) {
        State::Merged => Move::End(Status::Pass, format!("somebody has merged it, at {head}.")),
        State::Closed => fail("somebody has closed it."),
        State::NotOurs => pause(
            "its branch no longer has our commit, so somebody has reset it or pushed over it. \
             If that was a mistake, push that commit again, and resume.",
        ),
        State::Empty => {
            let reason = "it changes no file, so somebody has reverted our change, or the base \
                          has it already. Close it, or restore the change and resume.";
            // A forge may need a moment to count the files of a new push.
            clock.after(HELD_MS, pause(reason))
        }
        State::Conflict => {
            pause("it conflicts with its base. Merge the base into its branch, push, and resume.")
        }
        State::NeedsWork(feedback) if watch.has_a_note || rounds < limits.rounds => {
            Move::Fix(feedback)
        }
        State::NeedsWork(feedback) => pause(format!(
            "after {} of fixes, {}. Resume with a higher --max-rounds, or with --note TEXT.",
            count(rounds as usize, "round"),
            what_is_open(&feedback)
        )),
        State::StillRed(jobs) => fail(format!(
            "CI is red ({}), and the agent changed nothing. `resume --note TEXT` tries again.",
            format::list(&jobs)
        )),
        State::Running(_) if left_ms > 0 => Move::Wait(left_ms),
        State::Running(jobs) => pause(format!(
            "CI has not ended after {} ({}). Resume to wait again.",
            format::limit(limits.timeout_ms),
            format::list(&jobs)
        )),
        State::Cancelled(jobs) => rerun_once(&jobs, watch, clock),
        State::RedOnBase(jobs) => fail(format!(
            "CI is red ({}), as it is on the base too, so no fix was tried. Fix the base first.",
            format::list(&jobs)
        )),
        State::AwaitsAPerson(jobs) => {
            let reason = format!(
                "CI awaits a person's approval ({}). Approve it on the forge, and resume.",
                format::list(&jobs)
            );
            clock.after(HELD_MS, pause(reason))
        }
        State::Missing(checks) => {
            let reason = format!(
                "a required check never started ({}). See what starts it, such as a filter on \
                 paths, and resume.",
                format::list(&checks)
            );
            clock.after(START_MS, pause(reason))
        }
        State::NoJob => {
            let reason = "no check has started on its commit, which does not count as passing. \
                          If the repository has CI, start it and resume.";
            clock.after(START_MS, pause(reason))
        }
        State::Untested(jobs) => {
            let draft = if status.is_a_draft { "It is a draft, which may be why. " } else { "" };
            let reason = format!(
                "CI does not count as green, since {} did not run on {head}. \
                 {draft}Start what is missing, and resume.",
                format::list(&jobs)
            );
            clock.after(START_MS, pause(reason))
        }
        State::Green => {
            let reason = format!("CI is green on {head}, and {}.", review_status(watch));
            clock.after(SETTLE_MS, Move::End(Status::Pass, reason))
        }
    }
}

/// Reruns the `cancelled` jobs that have not been rerun yet, and pauses if there is none.
fn rerun_once(cancelled: &[CiJob], watch: &Watch, clock: Clock) -> Move {
    let can_be_rerun =
        |job: &&CiJob| job.id.is_some() && watch.reruns.iter().all(|rerun| rerun.name != job.name);
    let jobs: Vec<_> = cancelled.iter().filter(can_be_rerun).cloned().collect();
    if !jobs.is_empty() {
        return Move::Rerun(jobs);
    }
    let is_restarting =
        cancelled.iter().any(|job| watch.reruns.iter().any(|rerun| rerun.id == job.id));
    let reason = format!(
        "CI was cancelled ({}). Run it again on the forge, and resume.",
        list_of(cancelled)
    );
    if is_restarting { clock.after(START_MS, pause(reason)) } else { pause(reason) }
}

fn list_of(jobs: &[CiJob]) -> String {
    format::some_of(jobs.iter().map(|job| &job.name), jobs.len())
}

fn what_is_open(Feedback { failures, comments }: &Feedback) -> String {
    let mut parts = Vec::new();
    if !failures.is_empty() {
        parts.push(format!("CI is red ({})", list_of(failures)));
    }
    if !comments.is_empty() {
        parts.push(format!("it has {} with no answer", count(comments.len(), "comment")));
    }
    parts.join(", and ")
}

fn review_status(watch: &Watch) -> String {
    let mut words = match watch.left_out().len() {
        0 => "every comment has been answered".into(),
        1 => "1 comment was not passed on".into(),
        number => format!("{number} comments were not passed on"),
    };
    if let Some(status) = &watch.status
        && !status.changes_requested_by.is_empty()
    {
        words += &format!(
            ". It still needs another review by {}",
            format::list(&status.changes_requested_by)
        );
    }
    words
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::protocol::JobState::{
        self, AwaitsApproval, Cancelled, Failed, Passed, Pending, Skipped,
    };
    use crate::protocol::PullStatus;

    fn watching(states: &[JobState], waited_ms: u64) -> Watch {
        let job = |state: &JobState, id: u64| CiJob {
            name: format!("job {id}"),
            state: *state,
            id: Some(id),
            ..CiJob::default()
        };
        let jobs = states.iter().zip(1..).map(|(state, id)| job(state, id)).collect();
        let status = PullStatus { jobs, ..PullStatus::default() };
        Watch { status: Some(status), waited_ms, quiet_ms: waited_ms, ..Watch::default() }
    }

    fn next(watch: &Watch) -> Move {
        choose(watch, WatchLimits::default(), 0)
    }

    #[test]
    fn no_checks_are_waited_for_and_never_green() {
        assert_eq!(next(&watching(&[], 1000)), Move::Wait(START_MS - 1000));
        assert!(matches!(next(&watching(&[Skipped], START_MS)), Move::End(Status::Paused, _)));
        assert_eq!(next(&watching(&[Passed], 0)), Move::Wait(SETTLE_MS));
        assert!(matches!(
            next(&watching(&[Passed, Skipped], SETTLE_MS)),
            Move::End(Status::Pass, _)
        ));
    }

    #[test]
    fn a_cancelled_job_runs_again_once_unless_a_failure_cancelled_it() {
        assert!(matches!(next(&watching(&[Cancelled, Failed], 0)), Move::Fix(_)));
        let mut watch = watching(&[Cancelled], 0);
        let Move::Rerun(jobs) = next(&watch) else { panic!() };
        watch.reruns = jobs;
        assert_eq!(next(&watch), Move::Wait(START_MS));
        watch.reruns[0].id = Some(99);
        assert!(matches!(next(&watch), Move::End(Status::Paused, _)));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(21),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn only_green_passes_and_every_wait_and_round_is_bounded(
            states in prop::collection::vec(prop::sample::select(&[Pending, AwaitsApproval, Passed, Passed, Passed, Skipped, Failed, Cancelled]), 0..4),
            waited_ms in 0..5_000_000u64,
            rounds in 0..5u32,
        ) {
            let limits = WatchLimits::default();
            match choose(&watching(&states, waited_ms), limits, rounds) {
                Move::End(Status::Pass, _) => {
                    prop_assert!(states.contains(&Passed) && states.iter().all(|state| [Passed, Skipped].contains(state)));
                }
                Move::Wait(ms) => prop_assert!(ms > 0 && waited_ms + ms <= limits.timeout_ms),
                Move::Fix(_) => prop_assert!(rounds < limits.rounds && states.contains(&Failed)),
                _ => {}
            }
        }
    }
}
