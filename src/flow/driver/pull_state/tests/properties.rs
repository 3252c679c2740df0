//! [`State::of`] against the table in `docs/pull-requests.md`, on pull requests that are made up.
//!
//! A made-up job knows what it does, so the model never reads a name as the code must.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use crate::core::Watch;
use crate::flow::driver::pull_state::State;
use crate::protocol::JobState::{
    self, AwaitsApproval, Cancelled, Failed, Passed, Pending, Skipped,
};
use crate::protocol::{CiJob, PullState, PullStatus, ReviewComment};

const HEAD: &str = "c0ffee";
const AN_EARLIER_COMMIT: &str = "decade";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Does {
    Tests,
    Builds,
    SomethingElse,
}

const JOBS: [(&str, Does); 7] = [
    ("test (ubuntu-latest)", Does::Tests),
    ("E2E", Does::Tests),
    ("build", Does::Builds),
    ("CI / compile", Does::Builds),
    ("lint (ubuntu-latest)", Does::SomethingElse),
    ("attestation", Does::SomethingElse),
    ("label", Does::SomethingElse),
];

#[derive(Clone, Debug)]
struct Job {
    name: &'static str,
    does: Does,
    state: JobState,
    is_required: bool,
    is_red_on_base: bool,
    /// The commit for which an agent was sent its failure.
    sent_for: Option<&'static str>,
}

#[derive(Clone, Debug)]
struct Pull {
    state: PullState,
    mishap: Option<Mishap>,
    is_a_draft: bool,
    jobs: Vec<Job>,
    ran_on_base: Vec<(&'static str, Does)>,
    lacks_a_required_check: bool,
    /// For each comment, whether it has had its answer.
    comments: Vec<bool>,
    has_a_note: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    LostOurCommit,
    ChangesNoFile,
    Conflict,
}

/// The rows of the table.
#[derive(Debug, PartialEq)]
enum Row {
    MergedOrClosed,
    Mishap,
    RoundOfFixes,
    StillRed,
    Running,
    Cancelled,
    RedOnBase,
    WaitsForAPerson,
    LacksACheck,
    Green,
}

impl Pull {
    /// "The first of these that holds decides."
    fn row(&self) -> Row {
        let has = |state| self.jobs.iter().any(|job| job.state == state);
        let is_our_failure = |job: &Job| job.state == Failed && !job.is_red_on_base;
        let has_a_new_failure =
            self.jobs.iter().any(|job| is_our_failure(job) && job.sent_for != Some(HEAD));
        let has_new_words = self.has_a_note || self.comments.contains(&false);
        let lacks_a_check = self.lacks_a_required_check || !has(Passed) || self.lacks_its_tests();

        let table = [
            (self.state != PullState::Open, Row::MergedOrClosed),
            (self.mishap.is_some(), Row::Mishap),
            (has_a_new_failure || has_new_words, Row::RoundOfFixes),
            (self.jobs.iter().any(is_our_failure), Row::StillRed),
            (has(Pending), Row::Running),
            (has(Cancelled), Row::Cancelled),
            (has(Failed), Row::RedOnBase),
            (has(AwaitsApproval), Row::WaitsForAPerson),
            (lacks_a_check, Row::LacksACheck),
        ];
        table.into_iter().find(|(holds, _)| *holds).map_or(Row::Green, |(_, row)| row)
    }

    /// "It lacks its tests if a job of tests ran on the base, or is required and was skipped, and no
    /// job of tests has passed here. The same goes for builds, for which a job of tests will do. In a
    /// draft, no required check may be skipped."
    fn lacks_its_tests(&self) -> bool {
        let skipped: Vec<_> =
            self.jobs.iter().filter(|job| job.is_required && job.state == Skipped).collect();
        let expects = |does| {
            self.ran_on_base.iter().any(|(_, there)| *there == does)
                || skipped.iter().any(|job| job.does == does)
        };
        let passed = |does| self.jobs.iter().any(|job| job.does == does && job.state == Passed);

        (expects(Does::Tests) && !passed(Does::Tests))
            || (expects(Does::Builds) && !passed(Does::Builds) && !passed(Does::Tests))
            || (self.is_a_draft && !skipped.is_empty())
    }

    /// What the forge reports of it, and what the run remembers.
    fn as_the_run_sees_it(&self) -> (PullStatus, Watch) {
        let mut status = PullStatus {
            state: self.state,
            head: HEAD.into(),
            lacks_our_commit: self.mishap == Some(Mishap::LostOurCommit),
            is_empty: self.mishap == Some(Mishap::ChangesNoFile),
            has_a_conflict: self.mishap == Some(Mishap::Conflict),
            is_a_draft: self.is_a_draft,
            ran_on_base: self.ran_on_base.iter().map(|(name, _)| (*name).into()).collect(),
            ..PullStatus::default()
        };
        let mut watch = Watch { has_a_note: self.has_a_note, ..Watch::default() };

        if self.lacks_a_required_check {
            status.missing.push("gate".into());
        }
        for job in &self.jobs {
            status.jobs.push(CiJob {
                name: job.name.into(),
                state: job.state,
                is_required: job.is_required,
                is_red_on_base: job.is_red_on_base,
                ..CiJob::default()
            });
            if let Some(commit) = job.sent_for {
                watch.tried.push((commit.into(), job.name.into()));
            }
        }
        for (id, is_answered) in self.comments.iter().enumerate() {
            status.comments.push(ReviewComment { id: id.to_string(), ..ReviewComment::default() });
            if *is_answered {
                watch.answered.push(id.to_string());
            }
        }
        (status, watch)
    }
}

fn row_of(state: &State) -> Row {
    match state {
        State::Merged | State::Closed => Row::MergedOrClosed,
        State::NotOurs | State::Empty | State::Conflict => Row::Mishap,
        State::NeedsWork(_) => Row::RoundOfFixes,
        State::StillRed(_) => Row::StillRed,
        State::Running(_) => Row::Running,
        State::Cancelled(_) => Row::Cancelled,
        State::RedOnBase(_) => Row::RedOnBase,
        State::AwaitsAPerson(_) => Row::WaitsForAPerson,
        State::Missing(_) | State::NoJob | State::Untested(_) => Row::LacksACheck,
        State::Green => Row::Green,
    }
}

/// Whatever decides early is rare, so that the last rows are reached too.
fn rarely() -> impl Strategy<Value = bool> {
    prop::bool::weighted(0.1)
}

fn job((name, does): (&'static str, Does)) -> impl Strategy<Value = Job> {
    let state = prop_oneof![
        6 => Just(Passed),
        3 => Just(Skipped),
        2 => Just(Failed),
        2 => select(&[Pending, Cancelled, AwaitsApproval]),
    ];
    let sent_for = prop::option::of(select(&[HEAD, AN_EARLIER_COMMIT]));
    (state, any::<bool>(), any::<bool>(), sent_for).prop_map(
        move |(state, is_required, is_red_on_base, sent_for)| Job {
            name,
            does,
            state,
            is_required,
            is_red_on_base,
            sent_for,
        },
    )
}

prop_compose! {
    fn pull()(
        state in prop_oneof![18 => Just(PullState::Open), 1 => select(&[PullState::Merged, PullState::Closed])],
        mishap in prop::option::weighted(0.1, select(&[Mishap::LostOurCommit, Mishap::ChangesNoFile, Mishap::Conflict])),
        is_a_draft: bool,
        jobs in subsequence(&JOBS, 0..4).prop_flat_map(|jobs| jobs.into_iter().map(job).collect::<Vec<_>>()),
        ran_on_base in subsequence(&JOBS, 0..3),
        lacks_a_required_check in rarely(),
        comments in prop::collection::vec(prop::bool::weighted(0.9), 0..3),
        has_a_note in rarely(),
    ) -> Pull {
        Pull { state, mishap, is_a_draft, jobs, ran_on_base, lacks_a_required_check, comments, has_a_note }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2_000,
        rng_seed: RngSeed::Fixed(21),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_pull_request_is_in_the_row_that_the_manual_gives(pull in pull()) {
        let (status, watch) = pull.as_the_run_sees_it();
        prop_assert_eq!(row_of(&State::of(&status, &watch)), pull.row());
    }
}
