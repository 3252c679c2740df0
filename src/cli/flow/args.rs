//! The command line of `flow` and `deliver`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, Subcommand, value_parser};
use serde::Deserialize;

use super::backlog::BacklogFlags;
use super::input_files::read_json;
use crate::cli::args::{ProviderArgs, RunFlags, ScreenArgs, check_line};
use crate::cli::failure::Usage;
use crate::cli::route::PullFlags;
use crate::cli::saved::Saved;
use crate::flow::built_in;
use crate::flow::file::SeatSpec;
use crate::protocol::{Attendance, Destination, FlowResumption, PullTerms};

#[derive(Args)]
pub(in crate::cli) struct FlowArgs {
    #[command(subcommand)]
    pub(super) command: FlowCommand,
}

#[derive(Subcommand)]
pub(super) enum FlowCommand {
    /// Run a workflow in a worktree of its own, and land what passes
    Run {
        /// A name that `flow list` shows, or a file
        #[arg(value_name = "NAME|FILE")]
        flow: String,
        /// The value of its first input, such as a ticket
        input: Option<String>,
        #[command(flatten)]
        flags: Box<FlowFlags>,
    },
    /// Find every mistake in a workflow; nothing runs
    Check {
        #[arg(value_name = "NAME|FILE")]
        flow: String,
    },
    /// List the built-in workflows, and those in .dev-agent/flows
    List,
    /// Print a workflow's file
    Show {
        #[arg(value_name = "NAME")]
        flow: String,
    },
}

#[derive(Args)]
pub(in crate::cli) struct DeliverArgs {
    /// A Markdown file, a folder of them, or an issue's address
    #[arg(value_name = "TICKET|FOLDER|URL", required_unless_present = "next")]
    pub(super) ticket: Option<String>,
    /// The workflow to deliver it with
    #[arg(long, value_name = "NAME|FILE", default_value = built_in::DELIVERY)]
    pub(super) flow: String,
    #[command(flatten)]
    pub(super) backlog: BacklogFlags,
    #[command(flatten)]
    pub(super) flags: FlowFlags,
}

#[derive(Args, Default)]
#[command(next_help_heading = "The team")]
pub(super) struct FlowFlags {
    /// Set an input (repeatable; a list gains an item each time)
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    pub(super) set: Vec<(String, String)>,
    /// Read inputs from a TOML file
    #[arg(long, value_name = "FILE")]
    pub(super) values: Option<PathBuf>,
    /// Replace a seat or a panel, as in reviewers=claude,codex[high]:gpt-5.5 (repeatable)
    #[allow(rustdoc::broken_intra_doc_links, reason = "the brackets are help text")]
    #[arg(long, value_name = "NAME=SEAT,…", value_parser = replacement)]
    pub(super) seat: Vec<(String, Vec<SeatSpec>)>,
    /// Fill every seat with this one engine
    #[arg(long, value_name = "ENGINE")]
    pub(super) solo: Option<SeatSpec>,
    /// How many agents may work at once [default: 3, or the largest panel]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=64))]
    pub(super) parallel: Option<u8>,
    /// Who weighs findings [default: model where the provider has its key, else rules]
    #[arg(long, value_name = "model|rules|FILE")]
    pub(super) judge: Option<String>,
    /// A command that must pass, in place of those detected (repeatable)
    #[arg(long, value_name = "COMMAND", value_parser = check_line)]
    pub(super) check: Vec<String>,
    #[command(flatten)]
    pub(super) workflow: FlowRunFlags,
    #[command(flatten)]
    pub(super) any_run: RunFlags,
    #[command(flatten)]
    pub(super) provider: ProviderArgs,
    #[command(flatten)]
    pub(super) screen: ScreenArgs,
}

/// What a person may set when a workflow starts, and again when it is resumed.
#[derive(Args, Default)]
#[command(next_help_heading = "A workflow's run")]
pub(in crate::cli) struct FlowRunFlags {
    /// Ask nothing, and land what passes
    #[arg(long, conflicts_with_all = ["answer", "page"])]
    unattended: bool,
    /// Answer in advance, from a file such as {"approved": true, "note": "…"}
    #[arg(long, value_name = "FILE")]
    answer: Option<PathBuf>,
    /// Land on the current branch, stop at the run's own, or push that and open a pull request [default: current]
    #[arg(long, value_name = "WHERE", value_parser = ["current", "branch", "pr"])]
    pub(in crate::cli) land: Option<String>,
    /// Leave the commit on a new branch of this name
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// The commit's whole message
    #[arg(long, value_name = "TEXT", value_parser = message)]
    message: Option<String>,
    /// Pause after this many agent calls in all [default: 60]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_calls: Option<u32>,
    /// Pause after this many step runs in all [default: 500]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_steps: Option<u32>,
    #[command(flatten)]
    pub(in crate::cli) pull: PullFlags,
}

impl FlowRunFlags {
    /// How the pull request is to be, if `--land pr` asks for one.
    pub(in crate::cli) fn pull(&self) -> Result<Option<&PullFlags>> {
        let is_wanted = self.land.as_deref() == Some("pr");
        ensure!(
            is_wanted || self.pull == PullFlags::default(),
            Usage::bare("--draft, --watch and the other flags for a pull request need --land pr")
        );
        Ok(is_wanted.then_some(&self.pull))
    }

    /// The terms from now on of a run that goes on.
    pub(in crate::cli) fn pull_on_resuming(&self, saved: &Saved) -> Result<Option<Box<PullTerms>>> {
        let log = &saved.record.pull;
        let keeps_its_own = log.terms.is_some() && self.land.is_none();
        if !keeps_its_own && self.pull()?.is_none() {
            let is_bound = log.sent.is_some() || saved.adopted_from().is_some();
            ensure!(!is_bound, Usage::bare("this run opens a pull request, so leave out --land"));
            return Ok(None);
        }
        self.pull.on_resuming(saved, self.branch.as_deref(), !keeps_its_own)
    }

    /// What was given, with the answer's file read.
    pub(in crate::cli) fn read(&self) -> Result<FlowResumption> {
        let preset = self.answer.as_deref().map(preset).transpose()?;
        ensure!(
            self.branch.is_none() || self.land.as_deref() != Some("current"),
            Usage::bare("--branch makes a new branch, so leave out --land current")
        );
        let land = self
            .land
            .as_ref()
            .map(|it| if it == "current" { Destination::Current } else { Destination::Branch });
        Ok(FlowResumption {
            attendance: preset.or(self.unattended.then_some(Attendance::Unattended)),
            max_calls: self.max_calls,
            max_steps: self.max_steps,
            land: land.or(self.branch.as_ref().map(|_| Destination::Branch)),
            branch: self.branch.clone(),
            message: self.message.clone(),
            ..FlowResumption::default()
        })
    }
}

fn preset(path: &Path) -> Result<Attendance> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Answer {
        approved: bool,
        note: Option<String>,
    }
    let Answer { approved, note } = read_json(path, r#"{"approved": true, "note": "…"}"#)?;
    Ok(Attendance::Preset { approved, note: note.unwrap_or_default() })
}

pub(in crate::cli) fn message(text: &str) -> Result<String, &'static str> {
    let lines = text.lines().map(|line| anstream::adapter::strip_str(line).to_string());
    let message = lines.collect::<Vec<_>>().join("\n").trim().to_owned();
    if message.is_empty() { Err("a commit needs a message; write one") } else { Ok(message) }
}

fn pair(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write a name, `=`, and its value")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

pub(super) fn replacement(text: &str) -> Result<(String, Vec<SeatSpec>), String> {
    let (name, seats) = pair(text)?;
    Ok((name, SeatSpec::panel(&seats)?))
}
