//! Following a pull request until CI is green and every comment has its answer.

use super::publishing::{fetch, pull_effect};
use super::state::FlowDriver;
use crate::core::{Go, Watch};
use crate::protocol::{
    CiJob, Feedback, FlowDecision, JobState, Key, Place, PullEffect, PullState, PullStatus,
    PullTerms, ReviewComment, Status, WatchLimits, WatchRequest,
};
use crate::text::count;
use crate::view::format;

/// How long a check may take to start.
const START_MS: u64 = 10 * 60 * 1000;
/// Checks register one by one, so green must hold for this long.
const SETTLE_MS: u64 = 15 * 1000;

#[derive(Debug, PartialEq)]
enum Move {
    /// Until the status changes, or for this long.
    Wait(u64),
    Rerun(Vec<CiJob>),
    Fix(Feedback),
    End(Status, String),
}

pub(super) fn follow(run: &FlowDriver) -> Go<FlowDecision> {
    let (scope, log) = (run.at(Place::Following), &run.record.pull);
    let (Some(PullTerms { route, watch, .. }), Some(commit)) = (&log.terms, &log.tip) else {
        return Err(scope.mismatch(Key::All));
    };
    let end =
        |status, reason: String| Ok(FlowDecision::Halted(scope.halt(status, reason, Key::All)));
    let Some(pull) = log.request() else {
        let reason = format!(
            "Pushed {commit:.12} to {} on {}. That remote is not on a forge that dev-agent knows, so \
             open the pull request into {} yourself, with the title and description above.",
            route.head, route.push.name, route.base
        );
        return end(Status::Pass, reason);
    };
    let name = format!("Pull request #{}", pull.number);
    let Some(limits) = watch else {
        return end(Status::Pass, format!("{name} is open, at {commit:.12}: {}", pull.url));
    };
    // What these bring is in the record, so the next turn starts afresh.
    if let Some(done) = [Key::Look, Key::Again].into_iter().find(|it| scope.has(*it)) {
        let filed = scope.outcome(done, || Err(scope.mismatch(Key::All)))?;
        super::publishing::carried_out(scope, filed, Key::All)?;
        return Ok(FlowDecision::Reopened(Place::Following));
    }
    let (label, effect) = match choose(&log.watch, *limits, log.rounds) {
        Move::End(status, why) => return end(status, format!("{name}: {why}")),
        Move::Fix(feedback) => return begin_a_round(run, feedback),
        Move::Rerun(jobs) => {
            ((Key::Again, "rerun".into()), PullEffect::Rerun { route: route.clone(), jobs })
        }
        Move::Wait(patience_ms) => {
            let status = log.watch.status.as_ref();
            let seen = status.map(|it| it.digest.clone()).unwrap_or_default();
            let (route, commit) = (route.clone(), commit.clone());
            let label =
                format!("{}{}", name.to_lowercase(), status.map(progress).unwrap_or_default());
            let request = WatchRequest { route, pull: pull.number, commit, seen, patience_ms };
            ((Key::Look, label), PullEffect::Watch(request))
        }
    };
    pull_effect(scope, (label.0, Key::All), &label.1, effect)?;
    Ok(FlowDecision::Reopened(Place::Following))
}

fn progress(PullStatus { jobs, missing, .. }: &PullStatus) -> String {
    let ended = jobs.iter().filter(|it| it.state != JobState::Pending).count();
    match jobs.len() {
        0 => ", waiting for CI to start".into(),
        started => format!(", CI {ended} of {}", started + missing.len()),
    }
}

fn begin_a_round(run: &FlowDriver, feedback: Feedback) -> Go<FlowDecision> {
    let scope = run.at(Place::Following);
    if run.steps.fixers().is_empty() {
        let reason = "The pull request needs more work, and this workflow has no builder to do it.";
        return Ok(FlowDecision::Halted(scope.halt(Status::Fail, reason, Key::All)));
    }
    if let Some(adoption) = run.adoption() {
        super::adopting::install(run, scope, adoption)?;
    }
    let (Some(to), Some(from)) = (fetch(run, scope)?, run.record.pull.commit.clone()) else {
        return Err(scope.mismatch(Key::All));
    };
    pull_effect(scope, (Key::Merge, Key::All), "catch up", PullEffect::MoveTo { from, to })?;
    super::refresh::look_afresh_as(scope, Key::Merged)?;
    Ok(FlowDecision::Answering(feedback))
}

fn choose(watch: &Watch, limits: WatchLimits, rounds: u32) -> Move {
    let Some(status) = &watch.status else { return Move::Wait(0) };
    let jobs =
        |state| status.jobs.iter().filter(|it| it.state == state).cloned().collect::<Vec<_>>();
    let named = |jobs: &[CiJob]| format::some_of(jobs.iter().map(|it| &it.name), jobs.len());
    let pause = |why: String| Move::End(Status::Paused, why);
    let left_ms = limits.timeout_ms.saturating_sub(watch.waited_ms);
    let to_start_ms = START_MS.saturating_sub(watch.quiet_ms).min(left_ms);

    match status.state {
        PullState::Merged => return Move::End(Status::Pass, "somebody has merged it.".into()),
        PullState::Closed => return Move::End(Status::Fail, "somebody has closed it.".into()),
        PullState::Open if status.has_a_conflict => {
            return pause(
                "it conflicts with its base. Merge the base into its branch, push, and resume."
                    .into(),
            );
        }
        PullState::Open => {}
    }
    let (held, pending) = (jobs(JobState::AwaitsApproval), jobs(JobState::Pending));
    if !held.is_empty() {
        return pause(format!(
            "CI awaits a person's approval ({}). Approve it on the forge, and resume.",
            named(&held)
        ));
    }
    if !pending.is_empty() {
        let waited = format::limit(limits.timeout_ms);
        return match left_ms {
            0 => pause(format!(
                "CI has not ended after {waited} ({}). Resume to wait again.",
                named(&pending)
            )),
            _ => Move::Wait(left_ms),
        };
    }

    let (on_base, failures): (Vec<_>, Vec<_>) =
        jobs(JobState::Failed).into_iter().partition(|it| it.is_red_on_base);
    let was_tried = watch.tried.as_ref() == Some(&status.head);
    let comments = status.comments.iter().filter(|it| !watch.answered.contains(&it.id));
    let feedback = Feedback {
        failures: if was_tried { Vec::new() } else { failures.clone() },
        comments: comments.cloned().collect(),
    };
    if watch.has_a_note || (feedback != Feedback::default() && rounds < limits.rounds) {
        return Move::Fix(feedback);
    } else if feedback != Feedback::default() {
        let red = (!failures.is_empty()).then(|| format!("CI is red ({})", named(&failures)));
        let open = feedback.comments.len();
        let open = (open > 0).then(|| format!("it has {} with no answer", count(open, "comment")));
        return pause(format!(
            "after {} of fixes, {}. Resume with a higher --max-rounds, or with --note TEXT.",
            count(rounds as usize, "round"),
            red.into_iter().chain(open).collect::<Vec<_>>().join(", and ")
        ));
    } else if !failures.is_empty() {
        let why = format!(
            "CI is red ({}), and the builder changed nothing. `resume --note TEXT` tries again.",
            named(&failures)
        );
        return Move::End(Status::Fail, why);
    }

    let cancelled = jobs(JobState::Cancelled);
    let is_new =
        |job: &&CiJob| job.id.is_some() && watch.reruns.iter().all(|it| it.name != job.name);
    let again: Vec<_> = cancelled.iter().filter(is_new).cloned().collect();
    let is_restarting = cancelled.iter().any(|job| watch.reruns.iter().any(|it| it.id == job.id));
    let has_none = status.jobs.iter().all(|it| it.state == JobState::Skipped);
    if !again.is_empty() {
        Move::Rerun(again)
    } else if to_start_ms > 0 && is_restarting {
        Move::Wait(to_start_ms)
    } else if !cancelled.is_empty() {
        pause(format!(
            "CI was cancelled ({}). Run it again on the forge, and resume.",
            named(&cancelled)
        ))
    } else if !on_base.is_empty() {
        let why = format!(
            "CI is red ({}), as it is on the base too, so that was not repaired here.",
            named(&on_base)
        );
        Move::End(Status::Fail, why)
    } else if to_start_ms > 0 && (has_none || !status.missing.is_empty()) {
        Move::Wait(to_start_ms)
    } else if !status.missing.is_empty() {
        let missing = format::list(&status.missing);
        pause(format!(
            "a required check never started ({missing}). See what starts it, such as a filter on paths, and resume."
        ))
    } else if has_none {
        pause("no check has started on its commit, which does not count as passing. If the repository has CI, start it and resume.".into())
    } else if watch.quiet_ms < SETTLE_MS && left_ms > 0 {
        Move::Wait((SETTLE_MS - watch.quiet_ms).min(left_ms))
    } else {
        Move::End(
            Status::Pass,
            format!("CI is green on {:.12}, and every comment has been answered.", status.head),
        )
    }
}

/// What a builder is shown of `feedback`, each part with its heading.
pub(super) fn evidence(Feedback { failures, comments }: &Feedback) -> Vec<(String, String)> {
    let failures = failures.iter().map(|it| {
        (
            "A job that failed in the pull request's CI".into(),
            format!("{} {}\n{}", it.name, it.url, it.log),
        )
    });
    let comments = comments.iter().map(|ReviewComment { author, place, code, text, .. }| {
        (
            "A review comment on the pull request".into(),
            format!("{place}\n{code}\n\n{author}: {text}").trim().into(),
        )
    });
    failures.chain(comments).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::JobState::*;
    use super::*;

    fn watching(states: &[JobState], waited_ms: u64) -> Watch {
        let job = |(state, at): (&JobState, u64)| CiJob {
            name: format!("job {at}"),
            state: *state,
            id: Some(at),
            ..CiJob::default()
        };
        let status =
            PullStatus { jobs: states.iter().zip(1..).map(job).collect(), ..PullStatus::default() };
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
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(21), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn only_green_passes_and_every_wait_and_round_is_bounded(
            states in prop::collection::vec(prop::sample::select(&[Pending, AwaitsApproval, Passed, Passed, Passed, Skipped, Failed, Cancelled]), 0..4),
            waited_ms in 0..5_000_000u64,
            rounds in 0..5u32,
        ) {
            let limits = WatchLimits::default();
            match choose(&watching(&states, waited_ms), limits, rounds) {
                Move::End(Status::Pass, _) => {
                    prop_assert!(states.contains(&Passed) && states.iter().all(|it| [Passed, Skipped].contains(it)));
                }
                Move::Wait(ms) => prop_assert!(ms > 0 && waited_ms + ms <= limits.timeout_ms),
                Move::Fix(_) => prop_assert!(rounds < limits.rounds && states.contains(&Failed)),
                _ => {}
            }
        }
    }
}
