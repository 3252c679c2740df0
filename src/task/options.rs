//! The options that several ways of starting or resuming a run have in common.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::engines::chosen_challenger;
use super::input_files::read_json;
use super::usage::Usage;
use crate::process;
use crate::protocol::{
    Attendance, Concessions, DEFAULT_TIMEOUT_MS, Destination, FlowResumption, LimitTerms, Proving,
    PullTerms, WorkerProfile,
};
use crate::view::format;
use crate::worker::Profiles;

/// What a person may ask of any run.
#[derive(Clone, Default)]
pub(crate) struct RunOptions {
    /// No more agents are called once they report this many dollars in all.
    pub(crate) max_cost: Option<f64>,
    /// Replaces the repository's own setting.
    pub(crate) proving: Option<Proving>,
    pub(crate) concessions: Concessions,
    /// The name of the engine that is to challenge the change.
    pub(crate) challenge: Option<String>,
    /// Checks run with all of the person's rights.
    pub(crate) no_sandbox: bool,
    /// Pictures for the agents.
    pub(crate) images: Vec<PathBuf>,
    /// The agents get the person's own model, servers and hooks.
    pub(crate) own_setup: bool,
    /// How long the run may sleep for a usage limit to reset.
    pub(crate) wait_for_limits_ms: Option<u64>,
    /// How long a card waits, unless that is left to the run.
    pub(crate) prompt_timeout_ms: Option<u64>,
    /// The cards are shown in a browser too.
    pub(crate) has_a_page: bool,
}

impl RunOptions {
    /// Whether the answers come from a person, and not from a pipe.
    pub(super) fn has_a_person(&self) -> bool {
        self.has_a_page || process::has_a_person()
    }

    /// How long the cards of a new run wait.
    pub(super) fn prompt_timeout_or_default_ms(&self) -> u64 {
        self.prompt_timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS)
    }

    /// Who challenges the change of a new run that makes this kind of proof.
    pub(super) fn challenger(
        &self,
        proving: Proving,
        profiles: &Profiles<'_>,
    ) -> Result<Option<WorkerProfile>> {
        if proving != Proving::Off {
            return chosen_challenger(self.challenge.as_deref(), profiles);
        }
        ensure!(
            self.challenge.is_none(),
            Usage::new(
                "a challenger's tests run as part of the proof, which is off; turn it on, or leave out --challenge"
            )
        );
        Ok(None)
    }

    /// What the run does at a usage limit.
    pub(super) fn limit_terms(&self) -> LimitTerms {
        LimitTerms { wait_ms: self.wait_for_limits_ms, known: Vec::new() }
    }

    /// What the first card says about waiting at a usage limit.
    pub(super) fn limit_note(&self) -> Option<String> {
        let wait_ms = self.wait_for_limits_ms.filter(|ms| *ms > 0)?;
        let longest = format::limit(wait_ms);
        Some(format!(
            "At a usage limit, it waits for up to {longest} and makes the same call again."
        ))
    }
}

/// Where a workflow's commit is to go.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Land {
    Current,
    Branch,
    PullRequest,
}

/// What a person may set when a workflow starts, and again when it is resumed.
#[derive(Clone, Default)]
pub(crate) struct WorkflowOptions {
    pub(crate) unattended: bool,
    /// A file that answers the cards in advance.
    pub(crate) answer_file: Option<PathBuf>,
    pub(crate) land: Option<Land>,
    /// The name of a new branch for the commit.
    pub(crate) branch: Option<String>,
    /// The commit's whole message.
    pub(crate) message: Option<String>,
    pub(crate) max_calls: Option<u32>,
    pub(crate) max_steps: Option<u32>,
    pub(crate) pull: PullOptions,
}

impl WorkflowOptions {
    /// The options for the pull request, if one is asked for.
    pub(super) fn pull_options(&self) -> Result<Option<&PullOptions>> {
        if self.land == Some(Land::PullRequest) {
            return Ok(Some(&self.pull));
        }
        self.refuse_pull_options()?;
        Ok(None)
    }

    /// Fails if there are options for a pull request, and none is asked for.
    pub(super) fn refuse_pull_options(&self) -> Result<()> {
        ensure!(
            self.land == Some(Land::PullRequest) || self.pull == PullOptions::default(),
            Usage::new("--draft, --watch and the other flags for a pull request need --land pr")
        );
        Ok(())
    }

    /// These options in the form that a journal stores, with the answer's file read.
    pub(super) fn read(&self) -> Result<FlowResumption> {
        let attendance = match &self.answer_file {
            Some(path) => Some(read_answer(path)?),
            None if self.unattended => Some(Attendance::Unattended),
            None => None,
        };
        ensure!(
            self.branch.is_none() || self.land != Some(Land::Current),
            Usage::new("--branch makes a new branch, so leave out --land current")
        );
        let land = match self.land {
            Some(Land::Current) => Some(Destination::Current),
            Some(Land::Branch | Land::PullRequest) => Some(Destination::Branch),
            None if self.branch.is_some() => Some(Destination::Branch),
            None => None,
        };
        Ok(FlowResumption {
            attendance,
            max_calls: self.max_calls,
            max_steps: self.max_steps,
            land,
            branch: self.branch.clone(),
            message: self.message.clone(),
            ..FlowResumption::default()
        })
    }
}

/// The contents of the file that `--answer` names.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    approved: bool,
    note: Option<String>,
}

fn read_answer(path: &Path) -> Result<Attendance> {
    let Answer { approved, note } = read_json(path, r#"{"approved": true, "note": "…"}"#)?;
    Ok(Attendance::Preset { approved, note: note.unwrap_or_default() })
}

/// What a person may ask of a pull request.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct PullOptions {
    pub(crate) draft: bool,
    pub(crate) watch: bool,
    /// The remote whose repository gets it.
    pub(crate) remote: Option<String>,
    /// The branch to merge it into.
    pub(crate) base: Option<String>,
    pub(crate) max_rounds: Option<u32>,
    pub(crate) ci_timeout_ms: Option<u64>,
}

impl PullOptions {
    /// These options, with what they leave open taken from the `earlier` terms.
    pub(super) fn keeping(&self, earlier: &PullTerms) -> Self {
        let mut options = self.keeping_the_route(earlier);
        if let Some(limits) = earlier.watch {
            options.watch = true;
            options.max_rounds.get_or_insert(limits.rounds);
            options.ci_timeout_ms.get_or_insert(limits.timeout_ms);
        }
        options
    }

    /// As [`Self::keeping`], except that only these options say whether to watch it.
    pub(super) fn keeping_the_route(&self, earlier: &PullTerms) -> Self {
        let mut options = self.clone();
        options.draft |= earlier.draft;
        options.remote.get_or_insert_with(|| earlier.route.target.name.clone());
        options.base.get_or_insert_with(|| earlier.route.base.clone());
        options
    }

    /// Whether CI and reviews are to be followed. A limit on that implies it.
    pub(super) fn watches(&self) -> bool {
        self.watch || self.max_rounds.is_some() || self.ci_timeout_ms.is_some()
    }
}
