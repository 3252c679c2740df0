//! The last proof, where there is no later run to show.

use std::process::ExitCode;

use anyhow::Result;
use jiff::tz::TimeZone;
use serde_json::json;

use super::args::ShowArgs;
use super::patch::patch_of;
use super::report::changes_as_json;
use super::text;
use crate::cli::output::{self, columns};
use crate::flow::description;
use crate::git::Remotes;
use crate::protocol::{Failure, Section, Tone, Verdict};
use crate::run::Secrets;
use crate::task::proposal::account_of;
use crate::task::proving::SavedProof;
use crate::text::{safe_line, truncate};

/// Prints the proof in the form that `args` ask for.
pub(super) fn show(saved: &SavedProof, args: &ShowArgs) -> Result<ExitCode> {
    let proof = &saved.proof;
    if args.diff {
        let masker = Secrets::of(&proof.repo, &saved.settings).masker;
        output::write(&patch_of(&proof.span, &saved.snapshots()?, &masker)?)?;
    } else if args.json {
        output::json(&json!({
            "schemaVersion": 1,
            "id": saved.folder.id,
            "kind": "proof",
            "repo": proof.repo,
            "task": proof.task,
            "started": proof.at,
            "base": proof.base,
            "proof": proof.evidence.to_json(),
            "changes": changes_as_json(&proof.changes, serde_json::value::Serializer)?,
        }))?;
    } else if args.markdown {
        let template = Remotes::of(&proof.repo, saved.environment()).template("HEAD");
        output::line(&description::body(&account_of(saved), &template.unwrap_or_default(), None))?;
    } else {
        output::sections(&render(saved))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn render(saved: &SavedProof) -> Vec<Section> {
    let proof = &saved.proof;
    let since = match &proof.base {
        Some(commit) => format!("{commit:.12}"),
        None => "the agent's last prompt".into(),
    };
    let about = [
        ["Proof".to_owned(), saved.folder.id.clone()],
        ["Repository".into(), proof.repo.display().to_string()],
        [
            "Made".into(),
            proof.at.to_zoned_datetime(TimeZone::system()).strftime("%F %T %Z").to_string(),
        ],
        ["Changes since".into(), since],
    ];
    let mut checks = Vec::new();
    for check in &proof.evidence.checks {
        checks.push(safe_line(&format!("{}  {}", check.status.name(), check.command)));
        for line in check.failures.iter().flat_map(Failure::lines) {
            checks.push(format!("  {line}"));
        }
    }
    let next = if proof.evidence.verdict == Verdict::Failed {
        ["dev-agent prove".to_owned(), "run it again, with the checks' output".into()]
    } else {
        ["dev-agent pr".to_owned(), "open a pull request".into()]
    };
    let next = [["dev-agent show --diff".to_owned(), "see what changed".into()], next];
    let mut sections = vec![
        Section::new("", Tone::Plain, columns(&about)),
        Section::quote("Task", &truncate(&proof.task, text::TASK_LIMIT)),
        Section::new("Checks", Tone::Plain, checks),
    ];
    sections.extend(proof.evidence.sections());
    sections
        .extend([text::changes(&proof.changes), Section::new("Next", Tone::Plain, columns(&next))]);
    sections
}
