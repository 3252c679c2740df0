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
use crate::process::Environment;
use crate::protocol::{Setup, Work};

impl RunFolder {
    /// Points the journal in memory, and the run's worktree, at where the project is now.
    pub(crate) fn follow_a_move(&self, journal: &mut Journal, settings: &Settings) {
        let Some(moved) = self.moved_here(&journal.setup, settings) else { return };
        self.worktree_with(&moved, settings).iter().for_each(Worktree::reconnect);
        (journal.header.repo, journal.setup) = (moved.repo.clone(), moved);
    }

    /// `setup` with today's paths, if its project has moved to where we are. This only looks.
    pub(crate) fn moved_here(&self, setup: &Setup, settings: &Settings) -> Option<Setup> {
        let here = std::env::current_dir().ok().filter(|here| !here.starts_with(&setup.repo))?;
        let mut moved = setup.clone();
        match &mut moved.work {
            Work::Step(step) => {
                let has_the_trace = |folder: &PathBuf| folder.join(&step.trace).is_file();
                // The project may be a package further down, as `packages/api` is from the top.
                let tails = setup.repo.ancestors().flat_map(|it| setup.repo.strip_prefix(it));
                let around = tails.flat_map(|tail| here.ancestors().map(move |it| under(it, tail)));
                moved.repo = [setup.repo.clone()].into_iter().chain(around).find(has_the_trace)?;
            }
            Work::Flow(flow) => {
                let (old, top) = (self.worktree_with(setup, settings)?, top_level(&here)?);
                let ticket = flow.ticket.as_ref().map(Path::new);
                if let Some(inside) = ticket.and_then(|it| it.strip_prefix(&old.checkout).ok()) {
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
        (moved.repo != setup.repo).then_some(moved)
    }

    fn worktree_with(&self, setup: &Setup, settings: &Settings) -> Option<Worktree> {
        self.worktree(setup, Environment::hiding(settings.hidden_variables(&setup.router)))
    }
}

/// Unlike `join`, this adds no slash for an empty `tail`.
fn under(folder: &Path, tail: &Path) -> PathBuf {
    folder.iter().chain(tail).collect()
}
