//! `demo --flow`: a built-in workflow on the bundled sample, with a recording in every seat.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::args::FlowFlags;
use super::catalog::Source;
use super::team::Team;
use crate::config::Settings;
use crate::flow::file::SeatSpec;
use crate::protocol::{Engine, Setup, WorkerProfile};
use crate::ui::FrontEnds;

const TICKET: &str = include_str!("../../../fixtures/demo/ticket.md");
const RECORDING: &str = include_str!("../../../fixtures/demo/recorded-team.sh");

/// `root` is a temporary folder, with the sample in `repo`.
pub(in crate::cli) fn rehearsal(
    name: &str,
    root: &Path,
    repo: PathBuf,
    settings: &Settings,
    front_ends: FrontEnds,
) -> Result<Setup> {
    let (ticket, recording) = (root.join("ticket.md"), root.join("recorded-team.sh"));
    fs::write(&ticket, TICKET)?;
    fs::write(&recording, RECORDING)?;
    // A screen keeps nothing, so there each reply stays long enough to be seen.
    let is_watched = !front_ends.plain && io::stdout().is_terminal();
    let profile = |SeatSpec { engine, .. }: &SeatSpec| {
        let mut command = vec!["sh".into(), recording.display().to_string(), engine.clone()];
        command.extend(is_watched.then(|| "slowly".into()));
        Ok(WorkerProfile::new(Engine::Custom { name: format!("recorded-{engine}"), command }))
    };
    let flags = FlowFlags::default();
    let team = Team::new(repo, Source::find(name)?, &flags, settings, &profile, Vec::new())?;
    let mut setup = team.resolve(ticket.to_str())?;
    setup.banner = Some("Demo: recordings stand in for the agents".into());
    setup.notes = vec![
        "The worktree, the edits, the checks and the landing are real, in a temporary folder."
            .into(),
        what_to_watch(name).into(),
    ];
    Ok(setup)
}

fn what_to_watch(name: &str) -> &'static str {
    match name {
        "feature-delivery" => {
            "Watch three reviewers vote, and the judge send back only what matters."
        }
        "supervised-delivery" => {
            "Watch the supervisor brief each step, and cancel a round of review."
        }
        "staged-team" => "Watch a note go back to its author, and an edit to the tests be undone.",
        _ => {
            "Watch a failed check go back to the builder. The size of the change decides who reviews it."
        }
    }
}
