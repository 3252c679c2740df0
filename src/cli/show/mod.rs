//! `show`: what a run did, as text, JSON, Markdown or a patch.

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
use crate::task::Saved;
use crate::task::proving::Subject;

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
