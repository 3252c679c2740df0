//! `prune`: removing old runs.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::output;
use crate::config::{Settings, parse_duration};
use crate::protocol::{RunKind, Section, Tone};
use crate::run::{RunFolder, Store, journal};
use crate::text::count;

/// A run has no journal while it starts. After this long, it died before it could write one.
const STARTING: Duration = Duration::from_secs(60 * 60);

#[derive(Args)]
pub(super) struct PruneArgs {
    /// Remove the runs in which nothing has happened for this long, such as 30d
    #[arg(long, value_name = "AGE", value_parser = parse_duration)]
    older_than: Duration,
    /// Also remove those that may hold work which is nowhere else
    #[arg(long)]
    force: bool,
    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: &PruneArgs) -> Result<ExitCode> {
    let mut folders = Store::new(Settings::load(None)?.state_dir()?).folders()?;
    folders.retain(|folder| is_idle_for(folder, args.older_than));
    folders.sort_by(|one, other| one.id.cmp(&other.id));
    let (mut removed, mut kept, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for folder in folders {
        let id = folder.short_id().to_owned();
        if let Err(reason) = may_go(&folder, args.force) {
            kept.push(format!("{id}: {reason:#}"));
        } else if let Some(Err(error)) = (!args.dry_run).then(|| folder.remove()) {
            failed.push(format!("{id}: {error:#}"));
        } else {
            removed.push(id);
        }
    }
    let verb = if args.dry_run { "Would remove" } else { "Removed" };
    let summary = match removed.len() {
        0 => Section::new("", Tone::Plain, [format!("{verb} no run.")]),
        number => Section::new(format!("{verb} {}", count(number, "run")), Tone::Plain, removed),
    };
    let code = if failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    let kept = Section::new("Kept", Tone::Plain, kept);
    output::sections(&[summary, kept, Section::new("Could not be removed", Tone::Bad, failed)])?;
    Ok(code)
}

fn is_idle_for(folder: &RunFolder, age: Duration) -> bool {
    let (metadata, age) = match folder.journal().metadata() {
        Ok(metadata) => (Ok(metadata), age),
        Err(_) => (folder.path.metadata(), age.max(STARTING)),
    };
    let written = metadata.and_then(|metadata| metadata.modified());
    written.is_ok_and(|time| time.elapsed().is_ok_and(|idle| idle >= age))
}

fn may_go(folder: &RunFolder, force: bool) -> Result<()> {
    let path = folder.journal();
    ensure!(!journal::is_live(&path), "it is still running");
    if force || !path.exists() {
        return Ok(());
    }
    let unknown = "it may hold work that is nowhere else (--force removes it)";
    match journal::header(&path).context(unknown)?.kind {
        // Its edits are in the user's own tree.
        RunKind::Step => Ok(()),
        RunKind::Flow => {
            let ending = journal::ending(&path).context(unknown)?;
            let commit = ending.and_then(|ending| ending.flow?.commit);
            commit.map(drop).context("its work has not landed (--force removes it)")
        }
    }
}
