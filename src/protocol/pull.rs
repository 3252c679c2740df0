//! A pull request: where it goes, what it says, and what its forge reports of it.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{EarlierWork, Evidence, Leak, Pass, TreeId, Waiver, is_default};

/// The most that GitHub takes in a description or a comment, in characters.
pub(crate) const BODY_LIMIT: usize = 65_536;
/// The longest title, in characters. Gitea cuts a title here, and GitHub one character later.
pub(crate) const TITLE_LIMIT: usize = 255;

/// A repository on a forge whose API we know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ForgeRepo {
    /// Such as `https://github.com`.
    pub(crate) site: String,
    pub(crate) owner: String,
    pub(crate) name: String,
}

impl fmt::Display for ForgeRepo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}/{}", self.site, self.owner, self.name)
    }
}

/// A remote of the person's repository, and the forge's repository behind it if we know one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct GitRemote {
    pub(crate) name: String,
    /// Where a push goes, with no user name or password.
    pub(crate) address: String,
    pub(crate) repository: Option<ForgeRepo>,
}

/// Where a pull request goes: from which branch of which remote, into which.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Route {
    pub(crate) push: GitRemote,
    pub(crate) head: String,
    /// The remote that has the base. It differs from `push` for a pull request from a fork.
    pub(crate) target: GitRemote,
    pub(crate) base: String,
}

/// What a run is to do with its commit, once that is on a branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PullTerms {
    pub(crate) route: Route,
    pub(crate) draft: bool,
    pub(crate) watch: Option<WatchLimits>,
    /// The repository's template for a description, if it has one.
    pub(crate) template: String,
    /// Commits that the base lacks, and that the run did not make. A push takes them along.
    pub(crate) carried: Vec<String>,
    /// What they change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) carried_work: Option<EarlierWork>,
    /// The commit where the work leaves the base, and the newest one that this run did not make.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) history: Option<[String; 2]>,
    /// A backlog's ticket and its place in `done/`, for a commit that goes with the change.
    pub(crate) filing: Option<[PathBuf; 2]>,
    /// What an earlier run sent for the same branch.
    pub(crate) sent: Option<Sent>,
}

/// How many rounds of fixes `--watch` makes, and how long it waits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WatchLimits {
    pub(crate) rounds: u32,
    /// For CI on one commit.
    pub(crate) timeout_ms: u64,
}

impl Default for WatchLimits {
    fn default() -> Self {
        Self { rounds: 3, timeout_ms: 60 * 60 * 1000 }
    }
}

/// The title and description that were sent for a branch, and the pull request that has them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sent {
    /// Absent where the remote is not on a forge that we know.
    pub(crate) pull: Option<PullRequest>,
    pub(crate) title: String,
    pub(crate) body: String,
}

/// A pull request that exists on a forge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PullRequest {
    pub(crate) number: u64,
    pub(crate) url: String,
}

/// All that a yes lets out of this machine, besides the commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Proposal {
    pub(crate) route: Route,
    pub(crate) purpose: Purpose,
    pub(crate) body: String,
}

/// What the text of a [`Proposal`] is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    /// The body is the description of a new pull request, or of the one that the branch has.
    Describe { title: String, draft: bool },
    /// The body is a comment, which answers these.
    Reply { to: Vec<ReviewComment> },
}

/// A run in Markdown, in the parts that a template may want in different places.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Account {
    pub(crate) summary: String,
    /// Lines such as `Fixes #12`, which a forge acts on.
    pub(crate) references: Vec<String>,
    pub(crate) files: String,
    pub(crate) proof: String,
    /// Waivers, and findings that were skipped or are open.
    pub(crate) caveats: String,
    pub(crate) run: String,
}

/// An earlier run's change, which this run starts with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Adoption {
    pub(crate) tree: TreeId,
    /// Absent if it has yet to be committed.
    pub(crate) commit: Option<String>,
    /// The checks that passed, if the earlier run ran them on this very tree.
    pub(crate) passed: Option<Vec<Pass>>,
    /// The earlier run's verdict, which holds if `passed` does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) evidence: Option<Evidence>,
    pub(crate) waivers: Vec<Waiver>,
    /// What was ignored when one of the earlier runs began, and was so no longer at its end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) exposed: Vec<Leak>,
    /// Whether some of it was made in the checkout itself, so that the person's edits may be in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) was_made_in_place: bool,
    pub(crate) account: Account,
    /// Whether the user has a hook for commits, which may need the dependencies.
    pub(crate) has_a_hook: bool,
}

/// An effect that only a run with a pull request has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PullEffect {
    /// Moves the worktree's files from one tree to another, and its `HEAD` nowhere.
    Adopt {
        from: String,
        tree: TreeId,
    },
    /// Fetches the pull request's branch. It fails if the pull request is no longer open.
    Fetch {
        route: Route,
        pull: Option<u64>,
        /// It also fails if the branch has lost this commit, which the next push would bring back.
        #[serde(default, skip_serializing_if = "is_default")]
        holding: Option<String>,
    },
    /// Moves the worktree, whose files are those of the commit `from`, to the commit `to`.
    MoveTo {
        from: String,
        to: String,
    },
    /// Never by force. The local `branch` then follows.
    Push {
        route: Route,
        commit: String,
        branch: String,
        filing: Option<[PathBuf; 2]>,
    },
    /// Sends the text of a proposal, whose commit is at the head of its branch.
    Send {
        proposal: Proposal,
        commit: String,
        sent: Option<Sent>,
    },
    Watch(WatchRequest),
    Rerun {
        route: Route,
        jobs: Vec<CiJob>,
        /// The commit that they are for.
        #[serde(default, skip_serializing_if = "is_default")]
        commit: String,
    },
}

/// Asks the forge until it says something new, or `patience_ms` have passed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WatchRequest {
    pub(crate) route: Route,
    pub(crate) pull: u64,
    /// What we pushed. A forge can take a while to notice.
    pub(crate) commit: String,
    /// The digest of the last status.
    pub(crate) seen: String,
    pub(crate) patience_ms: u64,
}

/// What came of a [`PullEffect`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PullOutcome {
    /// The newest commit of the remote's branch, if it has that branch.
    Tip(Option<String>),
    Described(Option<PullRequest>),
    Watched {
        status: Box<PullStatus>,
        waited_ms: u64,
    },
}

/// All that a forge reported of a pull request at one look.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PullStatus {
    pub(crate) state: PullState,
    /// The commit that the jobs are for.
    pub(crate) head: String,
    /// Its branch no longer holds what we pushed.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) lacks_our_commit: bool,
    /// It changes no file, as after a revert.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_empty: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_a_draft: bool,
    pub(crate) has_a_conflict: bool,
    /// The newest result of each job.
    pub(crate) jobs: Vec<CiJob>,
    /// Checks that the base requires, and that have not started.
    pub(crate) missing: Vec<String>,
    /// The jobs that a change to the base set off. They are read once they can matter.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) ran_on_base: Vec<String>,
    /// The comments of people who can write to the repository or are trusted, that are neither
    /// resolved nor answered.
    pub(crate) comments: Vec<ReviewComment>,
    /// The open comments of everybody else.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) left_out: Vec<ReviewComment>,
    /// The reviewers whose request for changes stands.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) changes_requested_by: Vec<String>,
    /// What could not be read.
    pub(crate) notes: Vec<String>,
    pub(crate) digest: String,
}

/// Whether a pull request is still open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PullState {
    #[default]
    Open,
    Merged,
    Closed,
}

/// One job or status check of a pull request's CI.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CiJob {
    pub(crate) name: String,
    pub(crate) state: JobState,
    /// Present if the forge ran the job itself, and can run it again.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) id: Option<u64>,
    pub(crate) url: String,
    /// For one that failed, the part of its log that says why, or else what it says of itself.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) log: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_red_on_base: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_required: bool,
    /// A clock or a person started it, and no change to the code.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_unprompted: bool,
}

/// Where a CI job stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum JobState {
    #[default]
    Pending,
    AwaitsApproval,
    Passed,
    Skipped,
    Failed,
    Cancelled,
}

/// A comment on a pull request: on a line, in a review, or in the conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ReviewComment {
    /// Such as `c12` for a comment on a line, `r3` for the text of a review, or `t7` in the
    /// conversation.
    pub(crate) id: String,
    pub(crate) author: String,
    /// The forge calls its author an owner, a member or a collaborator.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_by_a_member: bool,
    /// `PATH:LINE`, or nothing if it is about no line.
    pub(crate) place: String,
    /// The lines of the diff that lead up to it.
    pub(crate) code: String,
    pub(crate) text: String,
    /// The first comment of its thread, where the forge takes a reply there.
    pub(crate) thread: Option<u64>,
}

/// What a round of fixes is to answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Feedback {
    pub(crate) failures: Vec<CiJob>,
    pub(crate) comments: Vec<ReviewComment>,
}
