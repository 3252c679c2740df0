//! What both drivers share: the one fold of the journal, and the operations over it. Nothing here
//! does I/O.
//!
//! Start at [`RunRecord`]. Its [`standing`](RunRecord::standing) is the only answer to "is it
//! proven". A [`Scope`] runs the operations: calling an agent, running the checks, proving, and
//! carrying out one of the [`words`] that a person can say at a card.

mod annotations;
mod call;
mod challenge;
mod check_results;
mod commands;
mod driver;
mod edits;
mod ending;
mod graph;
mod prompt;
mod record;
mod refusal;
mod review;
mod scope;
pub(crate) mod sections;
pub(crate) mod words;

pub(crate) use call::{Call, NoReply, Replied};
pub(crate) use challenge::challenge_prompt;
pub(crate) use check_results::{CheckResult, CheckStatus, check_results};
pub(crate) use commands::{REWRITING_RUNS, Rerun, transcript};
pub(crate) use driver::{Driver, Next};
pub(crate) use edits::{Bounds, Edits};
pub(crate) use ending::Closing;
pub(crate) use graph::Graph;
pub(crate) use prompt::{
    ADD_A_TEST, Memory, NO_WEAKENING, PROPOSE_A_TITLE, Prompt, PromptText, TITLE_LABEL,
    command_rule,
};
pub(crate) use record::{
    AgentReply, Begun, CALLS_PER_WORKER, CheckRun, CheckState, Checklist, Conversations, Due, Fact,
    Finished, Gap, Happened, Held, Hold, NAMED_LIMIT, NO_CHECKS, OMITTED, Required, Response,
    RunRecord, Standing, Stretch, TOO_MANY_CHECKS, Tally, TreeLog, Turn, Used, Watch, Wording,
    deciding, named_scripts, pass_note,
};
pub(crate) use review::ReviewCard;
pub(crate) use scope::{Pending, Resumable, Scope, together};
