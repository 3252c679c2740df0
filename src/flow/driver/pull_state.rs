//! Where a pull request stands. [`State::of`] is the table of cases, and the first that holds decides.

use std::sync::LazyLock;

use regex::Regex;

use crate::core::Watch;
use crate::protocol::{CiJob, Feedback, JobState, PullState, PullStatus};
use crate::text::pattern;

/// Where a pull request stands. A list of strings holds the names of jobs.
#[derive(Debug, PartialEq)]
pub(super) enum State {
    Merged,
    Closed,
    /// Somebody has reset its branch, or pushed over our commit.
    NotOurs,
    /// Somebody has reverted our change, or the base has it already.
    Empty,
    Conflict,
    /// Failures and comments that no builder has been sent.
    NeedsWork(Feedback),
    /// A builder was sent these failures, and changed nothing.
    StillRed(Vec<String>),
    Running(Vec<String>),
    Cancelled(Vec<CiJob>),
    RedOnBase(Vec<String>),
    AwaitsAPerson(Vec<String>),
    /// Required checks that have not started.
    Missing(Vec<String>),
    NoJob,
    /// Something passed, but nothing like these, which are required or ran on the base.
    Untested(Vec<String>),
    Green,
}

/// What a job's name says that it does. A later kind shows more of a change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Other,
    Build,
    Test,
}

impl State {
    /// Classifies `status`, given what `watch` has dealt with already.
    pub(super) fn of(status: &PullStatus, watch: &Watch) -> Self {
        let feedback = new_feedback(status, watch);
        let has = |state| jobs_in(status, state).next().is_some();

        if status.state == PullState::Merged {
            Self::Merged
        } else if status.state == PullState::Closed {
            Self::Closed
        } else if status.lacks_our_commit {
            Self::NotOurs
        } else if status.is_empty {
            Self::Empty
        } else if status.has_a_conflict {
            Self::Conflict
        } else if watch.has_a_note || feedback != Feedback::default() {
            Self::NeedsWork(feedback)
        } else if own_failures(status).next().is_some() {
            Self::StillRed(own_failures(status).map(|job| job.name.clone()).collect())
        } else if has(JobState::Pending) {
            Self::Running(job_names(status, JobState::Pending))
        } else if has(JobState::Cancelled) {
            Self::Cancelled(jobs_in(status, JobState::Cancelled).cloned().collect())
        } else if has(JobState::Failed) {
            Self::RedOnBase(job_names(status, JobState::Failed))
        } else if has(JobState::AwaitsApproval) {
            Self::AwaitsAPerson(job_names(status, JobState::AwaitsApproval))
        } else if !status.missing.is_empty() {
            Self::Missing(status.missing.clone())
        } else if !has(JobState::Passed) {
            Self::NoJob
        } else if let Some(jobs) = jobs_that_did_not_run(status) {
            Self::Untested(jobs)
        } else {
            Self::Green
        }
    }
}

fn jobs_in(status: &PullStatus, state: JobState) -> impl Iterator<Item = &CiJob> {
    status.jobs.iter().filter(move |job| job.state == state)
}

/// Returns the names of the jobs that are in `state`.
pub(super) fn job_names(status: &PullStatus, state: JobState) -> Vec<String> {
    jobs_in(status, state).map(|job| job.name.clone()).collect()
}

/// The jobs that fail here, and not on the base.
fn own_failures(status: &PullStatus) -> impl Iterator<Item = &CiJob> {
    jobs_in(status, JobState::Failed).filter(|job| !job.is_red_on_base)
}

/// The failures and comments that no builder has been sent.
fn new_feedback(status: &PullStatus, watch: &Watch) -> Feedback {
    let failures = own_failures(status)
        .filter(|job| !watch.tried.contains(&(status.head.clone(), job.name.clone())));
    let comments = status.comments.iter().filter(|comment| !watch.answered.contains(&comment.id));
    Feedback { failures: failures.cloned().collect(), comments: comments.cloned().collect() }
}

/// The jobs that should have run, if what passed shows less than they would have. One such job need not
/// run where another of its kind did, since many are only for some paths or only for the base.
fn jobs_that_did_not_run(status: &PullStatus) -> Option<Vec<String>> {
    let best_pass =
        jobs_in(status, JobState::Passed).map(|job| what_a_pass_shows(job, status)).max()?;
    let mut names = Vec::new();
    for job in jobs_in(status, JobState::Skipped).filter(|job| job.is_required) {
        if status.is_a_draft || kind_of(&job.name) > best_pass {
            names.push(job.name.clone());
        }
    }
    for name in &status.ran_on_base {
        if kind_of(name) > best_pass && !names.contains(name) {
            names.push(name.clone());
        }
    }
    (!names.is_empty()).then_some(names)
}

/// A name such as `deploy/test-preview` is not that of a test, unless the base has the very same job.
fn what_a_pass_shows(job: &CiJob, status: &PullStatus) -> Kind {
    let name = job.name.to_lowercase();
    let only_publishes =
        ["preview", "deploy", "report", "label"].iter().any(|word| name.contains(word));
    if only_publishes && !status.ran_on_base.contains(&job.name) {
        Kind::Other
    } else {
        kind_of(&name)
    }
}

fn kind_of(name: &str) -> Kind {
    static TEST: LazyLock<Regex> = LazyLock::new(|| {
        whole_word(
            r"(py|unit|vi|next|doc|c)?test(s|ing|suite)?|r?specs?|jest|tox|e2e|unit|integration",
        )
    });
    static BUILD: LazyLock<Regex> = LazyLock::new(|| whole_word("build|compile|verify|ci"));
    if TEST.is_match(name) {
        Kind::Test
    } else if BUILD.is_match(name) {
        Kind::Build
    } else {
        Kind::Other
    }
}

fn whole_word(words: &str) -> Regex {
    pattern(&format!("(?i)(^|[^a-z])({words})($|[^a-z])"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::JobState::{AwaitsApproval, Cancelled, Failed, Passed, Pending, Skipped};
    use super::*;
    use crate::protocol::ReviewComment;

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

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(21), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn it_is_green_exactly_when_all_is_settled_and_a_test_passed_if_the_base_has_one(
            jobs in prop::collection::vec(
                (prop::sample::select(&["test", "label"]), prop::sample::select(&[Pending, AwaitsApproval, Passed, Passed, Passed, Skipped, Failed, Cancelled])),
                0..4,
            ),
            base_has_a_test: bool,
        ) {
            let status = after(if base_has_a_test { &["test"] } else { &[] }, with(&jobs));
            let is_settled = jobs.iter().all(|(_, state)| [Passed, Skipped].contains(state));
            let counts = |(name, state): &(&str, JobState)| *state == Passed && (*name == "test" || !base_has_a_test);
            prop_assert_eq!(state(&status) == State::Green, is_settled && jobs.iter().any(counts));
        }
    }
}
