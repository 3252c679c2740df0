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
mod tests;
