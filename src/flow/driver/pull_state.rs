//! Where a pull request stands. [`State::of`] is the table of cases, and the first that holds decides.

use std::sync::LazyLock;

use regex::Regex;

use crate::core::Watch;
use crate::protocol::{CiJob, Feedback, JobState, PullState, PullStatus};

/// A list holds the names of jobs.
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
    pub(super) fn of(status: &PullStatus, watch: &Watch) -> Self {
        let jobs = |state| status.jobs.iter().filter(move |job| job.state == state);
        let names = |state| jobs(state).map(|job| job.name.clone()).collect::<Vec<_>>();
        let own_failures = || jobs(JobState::Failed).filter(|job| !job.is_red_on_base);
        let was_tried =
            |job: &CiJob| watch.tried.contains(&(status.head.clone(), job.name.clone()));
        let feedback = Feedback {
            failures: own_failures().filter(|job| !was_tried(job)).cloned().collect(),
            comments: status
                .comments
                .iter()
                .filter(|comment| !watch.answered.contains(&comment.id))
                .cloned()
                .collect(),
        };
        let has = |state| jobs(state).next().is_some();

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
        } else if own_failures().next().is_some() {
            Self::StillRed(own_failures().map(|job| job.name.clone()).collect())
        } else if has(JobState::Pending) {
            Self::Running(names(JobState::Pending))
        } else if has(JobState::Cancelled) {
            Self::Cancelled(jobs(JobState::Cancelled).cloned().collect())
        } else if has(JobState::Failed) {
            Self::RedOnBase(names(JobState::Failed))
        } else if has(JobState::AwaitsApproval) {
            Self::AwaitsAPerson(names(JobState::AwaitsApproval))
        } else if !status.missing.is_empty() {
            Self::Missing(status.missing.clone())
        } else if !has(JobState::Passed) {
            Self::NoJob
        } else if let Some(jobs) = not_run(status) {
            Self::Untested(jobs)
        } else {
            Self::Green
        }
    }
}

/// The jobs that should have run, if what passed shows less than they would have. One such job need not
/// run where another of its kind did, since many are only for some paths or only for the base.
fn not_run(status: &PullStatus) -> Option<Vec<String>> {
    let passed = status.jobs.iter().filter(|job| job.state == JobState::Passed);
    let shown = passed.map(|job| what_a_pass_shows(job, status)).max()?;
    let mut names = Vec::new();
    for job in status.jobs.iter().filter(|job| job.is_required && job.state == JobState::Skipped) {
        if status.is_a_draft || kind_of(&job.name) > shown {
            names.push(job.name.clone());
        }
    }
    for name in &status.ran_on_base {
        if kind_of(name) > shown && !names.contains(name) {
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
    static SIGNS: LazyLock<[(Kind, Regex); 2]> = LazyLock::new(|| {
        let tests =
            r"(py|unit|vi|next|doc|c)?test(s|ing|suite)?|r?specs?|jest|tox|e2e|unit|integration";
        [(Kind::Test, tests), (Kind::Build, "build|compile|verify|ci")].map(|(kind, words)| {
            let sign = Regex::new(&format!("(?i)(^|[^a-z])({words})($|[^a-z])"));
            (kind, sign.expect("the pattern is a tested constant"))
        })
    });
    SIGNS.iter().find(|(_, sign)| sign.is_match(name)).map_or(Kind::Other, |(kind, _)| *kind)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::JobState::*;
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
