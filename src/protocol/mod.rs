//! The stored format: what a driver asks for, and what the journal records.
//!
//! Start at [`Event`], which is one line of a journal. A run begins with a [`Setup`], asks for
//! [`Effect`]s and gets [`Outcome`]s, shows [`Card`]s and gets [`Reply`]s, and closes with an
//! [`Ending`].
//!
//! Every type here is written to users' journals. A type may gain a variant, or a field that has a
//! default. Any other change is a new [`JOURNAL_VERSION`], with a migration and a fixture.

mod action;
mod assessment;
mod card;
mod challenge;
mod command;
mod conversation;
mod decision;
mod effect;
mod ending;
mod evaluation;
mod event;
mod evidence;
mod exchange;
mod finding;
mod flow;
mod flow_decision;
mod issue;
mod leak;
mod limit;
mod proof;
mod pull;
mod repo;
mod review;
mod sandbox;
mod setup;
mod slot;
mod step_decision;
mod tree;
mod worker;
mod workflow;

pub(crate) use action::{Action, Agent, PerAgent};
pub(crate) use assessment::{
    Assessment, CompletionReview, Judged, Likelihood, NextAction, PolicyChoice, Reason,
};
pub(crate) use card::{Card, Choice, Reply, Said, Section, Silence, Tone, Word};
pub(crate) use challenge::{
    CHALLENGER, Challenge, ChallengeAnswer, ChallengeFile, ChallengeResult, ChallengeTest, Meaning,
    Trial,
};
pub(crate) use command::{Check, Command, CommandReport, DEFAULT_TIMEOUT_MS, Exit, SetupFault};
pub(crate) use conversation::{EarlierRun, EarlierWork, Image, KeptSession, image_format};
pub(crate) use decision::Decision;
pub(crate) use effect::{Allow, Authority, Effect, Hit, Outcome, Request};
pub(crate) use ending::{Ending, Glance, Pass, Proof, STOPPED_BY_HAND, Status, Waiver};
pub(crate) use evaluation::{
    Answer, Criteria, Diagnostic, Evaluation, EvaluationFailure, FailureCategory, FailureCode,
    FailureStage, Query, Question, QuestionKind,
};
pub(crate) use event::{Entry, Event, Header, Id, Resumption, RunKind, Signal};
pub(crate) use evidence::{
    Clarification, Discovery, IssueEvidence, Packet, PastFailure, Source, ValidationResult,
    WorkerEvidence, WorkerResult,
};
pub(crate) use exchange::{BothTrees, Exchange, Handing, MadeWorktree, Obstacle, Opened};
pub(crate) use finding::{Finding, FindingStatus, Remark, Ruling, Severity, StopReason};
pub(crate) use flow::{
    Attendance, BacklogPlace, Ceilings, CommitPlan, Destination, Fingerprint, FlowEnding,
    FlowResumption, FlowSetup, Judge, LandRequest, Landing, Plan, StartPoint, StepStatus,
    StepSummary,
};
pub(crate) use flow_decision::{Approval, FlowDecision, Halt, Return, StepResult, Visit};
pub(crate) use issue::{Comment, GITHUB, Issue, IssueRef};
pub(crate) use leak::{Leak, LeakKind};
pub(crate) use limit::{Limit, LimitTerms};
pub(crate) use proof::{
    CheckOutcome, Combination, Concern, ConcernKind, Concessions, Evidence, Failure,
    NotEstablished, OldFailures, Probe, ProbedHunk, ProofRequest, Proving, Tests, Verdict,
};
pub(crate) use pull::{
    Account, Adoption, BODY_LIMIT, CiJob, Feedback, ForgeRepo, GitRemote, JobState, Proposal,
    PullEffect, PullOutcome, PullRequest, PullState, PullStatus, PullTerms, Purpose, ReviewComment,
    Route, Sent, TITLE_LIMIT, WatchLimits, WatchRequest,
};
pub(crate) use repo::{Area, Inspection, Install, Layout, Project, RepoConfig};
pub(crate) use review::{FileLine, MovedLine, ONLY_WHAT_IS_NEW, Part, Pointer};
pub(crate) use sandbox::{Grant, SandboxRules, SandboxTerms};
pub(crate) use setup::{NO_DEADLINE_MS, Router, Setup, StepSetup, Work};
pub(crate) use slot::{Key, Place, Slot, SlotName};
pub(crate) use step_decision::{Candidate, Intent, StepDecision};
pub(crate) use tree::{
    Cause, ChangeKind, Changes, FileChange, Flag, FlagKind, Snapshot, Span, Survey, SurveyRequest,
    TaskChange, TreeId, UndoReport,
};
pub(crate) use worker::{
    Access, AgentEvent, Context, Engine, FaultKind, Session, Usage, WorkerCall, WorkerFault,
    WorkerProfile, WorkerReport,
};
pub(crate) use workflow::{
    Contract, Decider, Seat, Seating, SendBack, Step, StepIndex, StepKind, Supervisor, When,
    Workflow,
};

/// The version of the stored format that this release writes.
pub(crate) const JOURNAL_VERSION: u32 = 3;

/// Keeps a field at its default out of stored JSON.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
