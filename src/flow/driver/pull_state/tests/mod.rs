//! Examples of where a pull request stands.

mod properties;

use super::State;
use crate::core::Watch;
use crate::protocol::JobState::{
    self, AwaitsApproval, Cancelled, Failed, Passed, Pending, Skipped,
};
use crate::protocol::{CiJob, PullStatus, ReviewComment};

/// A name that starts with `!` is of a required job.
fn with(jobs: &[(&str, JobState)]) -> PullStatus {
    let job = |(name, state): &(&str, JobState)| CiJob {
        name: name.trim_start_matches('!').into(),
        state: *state,
        is_required: name.starts_with('!'),
        ..CiJob::default()
    };
    PullStatus { jobs: jobs.iter().map(job).collect(), ..PullStatus::default() }
}

fn after(on_base: &[&str], status: PullStatus) -> PullStatus {
    PullStatus { ran_on_base: on_base.iter().map(|name| (*name).into()).collect(), ..status }
}

fn state(status: &PullStatus) -> State {
    State::of(status, &Watch::default())
}

#[test]
fn green_means_that_the_tests_ran_on_our_commit() {
    let untested = |name: &str| State::Untested(vec![name.into()]);
    let draft = |status| PullStatus { is_a_draft: true, ..status };
    for (status, expected) in [
        (with(&[]), State::NoJob),
        (with(&[("test", Skipped)]), State::NoJob),
        (with(&[("preview", Passed)]), State::Green),
        (after(&["test", "deploy"], with(&[("preview", Passed)])), untested("test")),
        (
            after(&["test (ubuntu-latest)"], with(&[("lint (ubuntu-latest)", Passed)])),
            untested("test (ubuntu-latest)"),
        ),
        (
            after(&["test"], with(&[("test", Skipped), ("deploy/test-preview", Passed)])),
            untested("test"),
        ),
        (PullStatus { is_empty: true, ..with(&[("test", Passed)]) }, State::Empty),
        (after(&["build"], with(&[("label", Passed)])), untested("build")),
        (after(&["test", "e2e", "deploy"], with(&[("test", Passed)])), State::Green),
        (with(&[("!test", Skipped), ("label", Passed)]), untested("test")),
        (with(&[("!test-api", Skipped), ("!test-web", Passed)]), State::Green),
        (draft(with(&[("!gate", Skipped), ("label", Passed)])), untested("gate")),
        (
            with(&[("test", Passed), ("tide", AwaitsApproval)]),
            State::AwaitsAPerson(vec!["tide".into()]),
        ),
        (PullStatus { lacks_our_commit: true, ..with(&[("test", Passed)]) }, State::NotOurs),
    ] {
        assert_eq!(state(&status), expected, "{status:?}");
    }
}

#[test]
fn a_failure_or_a_comment_waits_for_no_other_job_and_is_tried_once() {
    let red = with(&[
        ("test", Failed),
        ("slow", Pending),
        ("deploy", AwaitsApproval),
        ("other", Cancelled),
    ]);
    assert!(matches!(state(&red), State::NeedsWork(feedback) if feedback.failures.len() == 1));
    let watch = Watch { tried: vec![(String::new(), "test".into())], ..Watch::default() };
    assert_eq!(State::of(&red, &watch), State::StillRed(vec!["test".into()]));
    let commented =
        PullStatus { comments: vec![ReviewComment::default()], ..with(&[("slow", Pending)]) };
    assert!(matches!(state(&commented), State::NeedsWork(_)));
}
