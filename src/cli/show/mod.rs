//! `show`: what a run did, as text, JSON, Markdown or a patch.
//!
//! [`run`] builds a `Report` from the saved run, with its `timeline`, `conversation` and `workflow`. That is
//! printed as JSON, or by `text`. `proof` does the same for a proof that had no run.

mod args;
mod conversation;
mod patch;
mod proof;
mod report;
mod text;
mod timeline;
mod workflow;

use std::process::ExitCode;

use anyhow::Result;

pub(super) use self::args::ShowArgs;
use self::patch::patch;
use self::report::Report;
use super::output;
use crate::flow::description;
use crate::git::Remotes;
use crate::task::SavedRun;
use crate::task::proving::Subject;

/// The `show` command.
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
fn markdown(saved: &SavedRun) -> String {
    let setup = &saved.journal.setup;
    let pull = &saved.record.pull;
    if let Some(sent) = &pull.sent {
        return sent.body.clone();
    }
    let template = match &pull.terms {
        Some(terms) => terms.template.clone(),
        None => Remotes::of(&setup.repo, saved.environment()).template("HEAD").unwrap_or_default(),
    };
    let body = description::body(&description::account(setup, &saved.record), &template, None);
    match saved.record.proven() {
        Some(_) => body,
        None => format!("**Not proven.** The run's status is `{}`.\n\n{body}", saved.status()),
    }
}
