//! Starting, resuming, following up and listing: runs, backlogs and the inbox.
//!
//! Each entry takes plain options, checks all that it can before any work is paid for, and gives an
//! [`OpenRun`] for the caller to drive. Nothing here parses a command line or prints. A mistake in
//! the options is a [`Usage`] error.
//!
//! | To | Call |
//! | --- | --- |
//! | Start a task | [`step_loop::start`], or [`step_loop::start_orchestrated`] for the Node tool's form |
//! | Start a workflow | [`workflow::start`] |
//! | Go on with a run, or follow up on one | [`resume::open`] |
//! | Open a pull request for a run, or for a proof | [`proposal::propose`] |
//! | Prove a change with no run | [`proving::ProofJob`], or [`hook`] for an agent's turn |
//! | Deliver many tickets | [`backlog::OpenBacklog`] |
//! | Read one run, or list them all | [`SavedRun`], [`inbox`] |

mod afresh;
pub(crate) mod backlog;
mod backlog_record;
pub(crate) mod demo;
mod engines;
mod folders;
mod follow_up;
pub(crate) mod hook;
mod images;
pub(crate) mod inbox;
mod input_files;
mod launch;
mod options;
pub(crate) mod proposal;
pub(crate) mod proving;
mod pull;
pub(crate) mod resume;
mod sandbox;
mod saved;
pub(crate) mod step_loop;
mod usage;
pub(crate) mod workflow;

pub(crate) use backlog_record::BacklogRecord;
pub(crate) use engines::{chosen_challenger, chosen_worker, engine};
pub(crate) use folders::{folder, project_around, project_folder};
pub(crate) use launch::OpenRun;
pub(crate) use options::{Land, PullOptions, RunOptions, WorkflowOptions};
pub(crate) use saved::SavedRun;
pub(crate) use usage::Usage;
