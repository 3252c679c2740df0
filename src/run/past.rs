//! What an effect needs to know of the journal, copied so that the effect's thread can own it.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::core::RunRecord;
use crate::protocol::{
    Authority, Cause, Challenge, Check, Concessions, EarlierWork, FileLine, Flag, Place, Project,
    SandboxTerms, Snapshot, Span, TreeId,
};

/// The parts of a run's record that effects read, as they were when an effect began.
pub(super) struct Past {
    /// The current tree.
    pub(super) snapshot: Option<Snapshot>,
    /// The task's whole change.
    pub(super) span: Option<Span>,
    /// The signs in that change that it weakened the checks.
    pub(super) flags: Vec<Flag>,
    /// When each call of an agent began and ended.
    pub(super) calls: Vec<[SystemTime; 2]>,
    /// The work that the run builds on.
    pub(super) earlier: Option<EarlierWork>,
    /// The tree without that work, once it has been worked out.
    pub(super) origin: Option<TreeId>,
    pub(super) sandbox: SandboxTerms,
    pub(super) concessions: Concessions,
    pub(super) challenge: Option<Challenge>,
    /// The required checks, if the run compares their results with the base's.
    pub(super) compared: Vec<Check>,
    /// The commits that the first push would take along, as the two ends of their range.
    pub(super) unpushed: Option<[String; 2]>,
    /// Whether a proof may install dependencies. A standing approval covers no install.
    pub(super) may_install: bool,
    /// The checks as they were defined before anything ran.
    pub(super) first_project: Option<Project>,
    /// The commit that a workflow's change was last carried over to.
    pub(super) merged_onto: Option<String>,
    /// What the change is measured from has moved since the last survey, even if the tree has not.
    pub(super) has_a_new_base: bool,
    /// Other secrets may be known than when the change was last searched.
    pub(super) may_hold_new_secrets: bool,
    /// A workflow is getting ready, so no agent has been in its worktree.
    pub(super) is_opening: bool,
    /// Whether an agent's change stands, which what the checks write can join.
    pub(super) has_an_attempt: bool,
    /// The checkout as last seen, where the run's snapshots are of a step loop's worktree.
    pub(super) checkout: Option<Snapshot>,
    /// An exchange was cut short, and is being made again.
    pub(super) is_repeated: bool,
    /// What the next worker is to find merged into its files.
    pub(super) sent_back: Option<Span>,
    /// The ignored paths that agents have written or removed.
    pub(super) ignored: Vec<String>,
    /// The files of the checkout that a workflow's worktree was made without.
    pub(super) withheld: Vec<PathBuf>,
    /// The lines that comments and findings are about.
    pub(super) remarked_lines: Vec<FileLine>,
    /// What each of the person's drops did, which no builder may undo.
    pub(super) drops: Vec<Span>,
}

impl Past {
    /// Copies what effects need from `record`.
    pub(super) fn of(record: &RunRecord) -> Self {
        let tree = &record.tree;
        let is_opening = record
            .requests()
            .any(|request| request.slot.as_ref().is_some_and(|slot| slot.place == Place::Opening));
        let is_on_a_standing_approval =
            record.requests().any(|request| matches!(request.authority, Authority::Standing(_)));
        let unpushed = match &record.pull.terms {
            Some(terms) if !record.pull.has_begun() => terms.history.clone(),
            _ => None,
        };

        Self {
            is_opening,
            has_an_attempt: !tree.attempts.is_empty(),
            checkout: tree.workplace.checkout().cloned(),
            is_repeated: tree.workplace.is_repeating,
            sent_back: tree.workplace.sent_back.as_ref().map(|attempt| attempt.change.clone()),
            ignored: tree.ignored.clone(),
            remarked_lines: record.remarked_lines(),
            drops: record.review.dropped.iter().filter_map(|dropped| dropped.span()).collect(),
            withheld: tree.workplace.withheld.clone(),
            snapshot: tree.current().cloned(),
            span: tree.task_so_far(),
            earlier: tree.task.earlier.clone(),
            origin: tree.task.origin().cloned(),
            flags: tree.flags.clone(),
            sandbox: record.sandbox.clone(),
            concessions: record.proof.concessions.clone(),
            challenge: record.challenge.so_far.clone(),
            compared: record.compared_checks(),
            unpushed,
            calls: record.proof.calls.iter().map(|call| call.map(system_time)).collect(),
            may_install: !is_on_a_standing_approval,
            first_project: record.checks.first_project.clone(),
            merged_onto: if tree.merged { Some(tree.base.clone()) } else { None },
            has_a_new_base: tree.owed == Some(Cause::Outside) || tree.task.is_stale,
            may_hold_new_secrets: tree.may_hold_new_secrets,
        }
    }
}

fn system_time(time: jiff::Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(time.as_nanosecond() as u64)
}
