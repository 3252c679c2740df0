//! Finding a run's project again after its folder was renamed or moved.
//!
//! Only the folders around the current one are tried. One counts if it holds something that the run
//! left there: a step loop's trace, or a workflow's branch.

use std::path::{Path, PathBuf};

use super::RunFolder;
use super::journal::Journal;
use super::lock::top_level;
use crate::config::Settings;
use crate::git::Worktree;
use crate::protocol::{Setup, Work};
use crate::run::child_environment_with;

impl RunFolder {
    /// Points the journal in memory, and the run's worktree, at where the project is now.
    pub(crate) fn follow_a_move(&self, journal: &mut Journal, settings: &Settings) {
        let Some(moved) = self.moved_here(&journal.setup, settings) else { return };
        if let Some(worktree) = self.worktree_with(&moved, settings) {
            worktree.reconnect();
        }
        journal.header.repo = moved.repo.clone();
        journal.setup = moved;
    }

    /// Returns `setup` with today's paths, if its project has moved to where we are. This only looks.
    pub(crate) fn moved_here(&self, setup: &Setup, settings: &Settings) -> Option<Setup> {
        let here = std::env::current_dir().ok()?;
        if here.starts_with(&setup.repo) {
            return None;
        }

        let mut moved = setup.clone();
        match &mut moved.work {
            Work::Step(step) => moved.repo = find_by_trace(&setup.repo, &here, &step.trace)?,
            Work::Flow(flow) => {
                let old = self.worktree_with(setup, settings)?;
                let top = top_level(&here)?;
                if let Some(ticket) = &flow.ticket
                    && let Ok(inside) = Path::new(ticket).strip_prefix(&old.checkout)
                {
                    flow.ticket = Some(top.join(inside).display().to_string());
                }
                moved.repo = under(top, &flow.start.prefix);
                if old.fits_its_checkout()
                    || !self.worktree_with(&moved, settings)?.fits_its_checkout()
                {
                    return None;
                }
            }
        }
        if moved.repo == setup.repo { None } else { Some(moved) }
    }

    fn worktree_with(&self, setup: &Setup, settings: &Settings) -> Option<Worktree> {
        self.worktree(setup, child_environment_with(&setup.router, settings))
    }
}

/// Finds the folder that holds `trace`: the project's `old` one, or else one around `here`.
fn find_by_trace(old: &Path, here: &Path, trace: &Path) -> Option<PathBuf> {
    if old.join(trace).is_file() {
        return Some(old.to_owned());
    }
    // The project may be a package further down, as `packages/api` is from the top.
    for tail in old.ancestors().filter_map(|folder| old.strip_prefix(folder).ok()) {
        for folder in here.ancestors() {
            let project = under(folder, tail);
            if project.join(trace).is_file() {
                return Some(project);
            }
        }
    }
    None
}

/// Appends `tail` to `folder`. Unlike `join`, this adds no slash for an empty `tail`.
fn under(folder: &Path, tail: &Path) -> PathBuf {
    folder.iter().chain(tail).collect()
}
