//! `show`: what a run did, as text, JSON, Markdown or a patch.

mod conversation;
mod proof;
mod report;
mod text;
mod timeline;
mod workflow;

use std::io::{self, IsTerminal, Write};

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use self::report::Report;
use super::flags::RunArg;
use super::output;
use crate::flow::description;
use crate::git::{Binaries, Remotes, Snapshots};
use crate::protocol::Span;
use crate::task::Saved;
use crate::task::proving::Subject;
use crate::text::{Masker, safe};

#[derive(Args)]
pub(super) struct ShowArgs {
    #[command(flatten)]
    run: RunArg,
    /// Print one JSON object
    #[arg(long, group = "form")]
    json: bool,
    /// Print Markdown for a pull request
    #[arg(long, group = "form")]
    markdown: bool,
    /// Print the run's change as a patch
    #[arg(long, group = "form")]
    diff: bool,
}

pub(super) fn run(args: &ShowArgs) -> Result<ExitCode> {
    let saved = match Subject::find(&args.run)? {
        Subject::Run(saved) => *saved,
        Subject::Proof(saved) => return proof::show(&saved, args),
    };
    if args.diff {
        output::write(&patch(&saved)?)?;
    } else if args.json {
        output::json(&serde_json::to_value(Report::of(&saved))?)?;
    } else if args.markdown {
        output::line(&markdown(&saved))?;
    } else {
        output::sections(&text::render(&Report::of(&saved), &saved))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The description that its pull request has, or would have.
fn markdown(saved: &Saved) -> String {
    let (setup, pull) = (&saved.journal.setup, &saved.record.pull);
    if let Some(sent) = &pull.sent {
        return sent.body.clone();
    }
    let template = pull.terms.as_ref().map(|terms| terms.template.clone());
    let committed = || Remotes::of(&setup.repo, saved.environment()).template("HEAD").ok();
    let body = description::body(
        &description::account(setup, &saved.record),
        &template.or_else(committed).unwrap_or_default(),
        None,
    );
    match saved.record.proven() {
        Some(_) => body,
        None => format!("**Not proven.** The run's status is `{}`.\n\n{body}", saved.status()),
    }
}

fn patch(saved: &Saved) -> Result<String> {
    let snapshots = saved.snapshots()?;
    let Some(mut whole) = saved.record.tree.task_so_far() else { return Ok(String::new()) };
    if !saved.is_live
        && saved.record.tree.owed.is_some()
        && let Some(now) = saved.snapshots_where_it_works()?
        && let Some((gap, _)) = saved.unrecorded(&now)?.filter(|(gap, _)| gap.moved())
    {
        let note = "the run died before it recorded its last edits, so this diff includes everything up to now";
        writeln!(io::stderr(), "dev-agent: {note}")?;
        whole.to = gap.to;
    }
    patch_of(&whole, &snapshots, &saved.masker())
}

fn patch_of(span: &Span, snapshots: &Snapshots, masker: &Masker) -> Result<String> {
    let binaries =
        if io::stdout().is_terminal() { Binaries::NamedOnly } else { Binaries::Included };
    let patch = snapshots.patch(span, binaries)?;
    let patch = masker.mask_patch(&String::from_utf8_lossy(&patch));
    // A carriage return at a line's end hides nothing, and `git apply` needs it.
    Ok(patch.split("\r\n").map(safe).collect::<Vec<_>>().join("\r\n"))
}
