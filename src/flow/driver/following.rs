//! Following a pull request until CI is green and every comment has its answer.

use super::publishing::{fetch, pull_effect};
use super::pull_state::State;
use super::state::FlowDriver;
use crate::core::{Go, Held, Scope, Watch};
use crate::protocol::{
    Card, Choice, CiJob, Feedback, FlowDecision, JobState, Key, Place, PullEffect, PullStatus,
    PullTerms, Reply, ReviewComment, Section, Status, WatchLimits, WatchRequest, Word,
};
use crate::text::{count, truncate};
use crate::view::format;

/// How long a check may take to start.
const START_MS: u64 = 10 * 60 * 1000;
/// Checks register one by one, so green must hold for this long.
const SETTLE_MS: u64 = 15 * 1000;
/// A job that waits for a person can appear before those that will fail.
const HELD_MS: u64 = 60 * 1000;
/// How much of each comment a card shows. All that the builder would get fits.
const COMMENT_SHOWN: usize = 8000;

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
        Move::End(status, why) => {
            let comments = passed_on_by_the_person(scope, &log.watch)?;
            if comments.is_empty() {
                return end(status, format!("{name}: {why}"));
            }
            return begin_a_round(run, Feedback { comments, failures: Vec::new() });
        }
        Move::Fix(feedback) => return begin_a_round(run, feedback),
        Move::Rerun(jobs) => {
            let commit = log.watch.status.as_ref().map_or(commit, |status| &status.head).clone();
            ((Key::Again, "rerun".into()), PullEffect::Rerun { route: route.clone(), jobs, commit })
        }
        Move::Wait(patience_ms) => {
            let status = log.watch.status.as_ref();
            let progress = |status| progress(status, &log.watch);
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

fn progress(status: &PullStatus, watch: &Watch) -> String {
    if let State::Untested(jobs) = State::of(status, watch) {
        return format!(", waiting for {} to start", format::list(&jobs));
    }
    let PullStatus { jobs, missing, .. } = status;
    if jobs.is_empty() {
        return ", waiting for CI to start".into();
    }
    let in_state = |state| jobs.iter().filter(move |job| job.state == state);
    let ended = jobs.len() - in_state(JobState::Pending).count();
    let mut words = format!(", CI {ended} of {}", jobs.len() + missing.len());
    for (state, what) in
        [(JobState::Failed, "failed"), (JobState::AwaitsApproval, "waiting for a person")]
    {
        let names: Vec<_> = in_state(state).map(|job| job.name.clone()).collect();
        if !names.is_empty() {
            words += &format!(", {} {what}", format::list(&names));
        }
    }
    words
}

/// Before the run ends, a person at a terminal may send the builder comments that were left out. With no
/// answer, it ends as it would have.
fn passed_on_by_the_person(scope: Scope<'_>, watch: &Watch) -> Go<Vec<ReviewComment>> {
    let mut comments = watch.left_out();
    let is_unanswered = matches!(
        scope.memo(Key::Answer).map(|memo| &memo.held),
        Some(Held::Reply(Reply::Unanswered(_)))
    );
    if comments.is_empty() || !scope.record.consent.can_type() || is_unanswered {
        return Ok(Vec::new());
    }
    let said = scope.ask(Key::Answer, || left_out_card(&comments))?;
    if said.word != Word::Pass {
        return Ok(Vec::new());
    }
    let author = said.text.trim_start_matches('@');
    comments.retain(|comment| author.is_empty() || comment.author.eq_ignore_ascii_case(author));
    Ok(comments)
}

fn left_out_card(comments: &[ReviewComment]) -> Card {
    let quoted = |comment: &ReviewComment| {
        Section::quote(
            format!("{} {}", comment.author, comment.place).trim_end(),
            &truncate(&comment.text, COMMENT_SHOWN),
        )
    };
    Card {
        title: format!("{} did not go to the builder", count(comments.len(), "comment")),
        sections: comments.iter().map(quoted).collect(),
        has_no_builder: true,
        choices: vec![
            Choice::likely(Word::Continue, "end the run without them").labelled("Leave them out"),
            Choice::likely(Word::Pass, "send them to the builder, or only those of one author"),
            Choice::likely(Word::Stop, "pause the run"),
        ],
        ..Card::default()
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
    let left_ms = limits.timeout_ms.saturating_sub(watch.waited_ms);
    // `then` follows once nothing has changed for `quiet_ms`.
    let after =
        |quiet_ms: u64, then: Move| match quiet_ms.saturating_sub(watch.quiet_ms).min(left_ms) {
            0 => then,
            wait_ms => Move::Wait(wait_ms),
        };
    let pause = |why: String| Move::End(Status::Paused, why);
    let fail = |why: String| Move::End(Status::Fail, why);
    let head = format!("{:.12}", status.head);

    match State::of(status, watch) {
        State::Merged => Move::End(Status::Pass, format!("somebody has merged it, at {head}.")),
        State::Closed => fail("somebody has closed it.".into()),
        State::NotOurs => pause(
            "its branch no longer has our commit, so somebody has reset it or pushed over it. If that was a \
             mistake, push that commit again, and resume."
                .into(),
        ),
        // A forge may need a moment to count the files of a new push.
        State::Empty => after(
            HELD_MS,
            pause("it changes no file, so somebody has reverted our change, or the base has it already. Close it, or restore the change and resume.".into()),
        ),
        State::Conflict => pause("it conflicts with its base. Merge the base into its branch, push, and resume.".into()),
        State::NeedsWork(feedback) if watch.has_a_note || rounds < limits.rounds => Move::Fix(feedback),
        State::NeedsWork(feedback) => pause(format!(
            "after {} of fixes, {}. Resume with a higher --max-rounds, or with --note TEXT.",
            count(rounds as usize, "round"),
            what_is_open(&feedback)
        )),
        State::StillRed(jobs) => fail(format!(
            "CI is red ({}), and the builder changed nothing. `resume --note TEXT` tries again.",
            format::list(&jobs)
        )),
        State::Running(_) if left_ms > 0 => Move::Wait(left_ms),
        State::Running(jobs) => pause(format!(
            "CI has not ended after {} ({}). Resume to wait again.",
            format::limit(limits.timeout_ms),
            format::list(&jobs)
        )),
        State::Cancelled(jobs) => {
            let is_new = |job: &&CiJob| job.id.is_some() && watch.reruns.iter().all(|rerun| rerun.name != job.name);
            let again: Vec<_> = jobs.iter().filter(is_new).cloned().collect();
            if !again.is_empty() {
                return Move::Rerun(again);
            }
            let is_restarting = jobs.iter().any(|job| watch.reruns.iter().any(|rerun| rerun.id == job.id));
            let why = format!("CI was cancelled ({}). Run it again on the forge, and resume.", named(&jobs));
            after(if is_restarting { START_MS } else { 0 }, pause(why))
        }
        State::RedOnBase(jobs) => fail(format!(
            "CI is red ({}), as it is on the base too, so that was not repaired here.",
            format::list(&jobs)
        )),
        State::AwaitsAPerson(jobs) => after(
            HELD_MS,
            pause(format!("CI awaits a person's approval ({}). Approve it on the forge, and resume.", format::list(&jobs))),
        ),
        State::Missing(checks) => after(
            START_MS,
            pause(format!(
                "a required check never started ({}). See what starts it, such as a filter on paths, and resume.",
                format::list(&checks)
            )),
        ),
        State::NoJob => after(
            START_MS,
            pause("no check has started on its commit, which does not count as passing. If the repository has CI, start it and resume.".into()),
        ),
        State::Untested(jobs) => {
            let draft = if status.is_a_draft { "It is a draft, which may be why. " } else { "" };
            let why = format!(
                "what passed does not count as green, since {} did not run on {head}. {draft}Start that, and resume.",
                format::list(&jobs)
            );
            after(START_MS, pause(why))
        }
        State::Green => after(SETTLE_MS, Move::End(Status::Pass, format!("CI is green on {head}, and {}.", comments_words(watch)))),
    }
}

fn named(jobs: &[CiJob]) -> String {
    format::some_of(jobs.iter().map(|job| &job.name), jobs.len())
}

fn what_is_open(Feedback { failures, comments }: &Feedback) -> String {
    let mut parts = Vec::new();
    if !failures.is_empty() {
        parts.push(format!("CI is red ({})", named(failures)));
    }
    if !comments.is_empty() {
        parts.push(format!("it has {} with no answer", count(comments.len(), "comment")));
    }
    parts.join(", and ")
}

fn comments_words(watch: &Watch) -> String {
    let mut words = match watch.left_out().len() {
        0 => "every comment has been answered".into(),
        1 => "1 comment was not passed on".into(),
        number => format!("{number} comments were not passed on"),
    };
    if let Some(status) =
        watch.status.as_ref().filter(|status| !status.changes_requested_by.is_empty())
    {
        words += &format!(
            ". It still needs another review by {}",
            format::list(&status.changes_requested_by)
        );
    }
    words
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
