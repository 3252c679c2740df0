//! Which run speaks for a pull request, when `pr` and follow-ups have made several.

use anyhow::Result;

use crate::protocol::Status;
use crate::run::journal;
use crate::task::launch::has_lost_its_worktree;
use crate::task::saved::SavedRun;

/// The ids of a run that opens or updates a pull request, and of the run that it follows.
struct Link {
    earlier: String,
    later: String,
}

/// Finds the newest run that works on the pull request of `saved`, which may be `saved` itself.
pub(super) fn newest_for(mut saved: SavedRun) -> Result<SavedRun> {
    while let Some(earlier) = saved.adopted_from()
        && came_to_nothing(&saved)
    {
        saved = saved.other(earlier)?;
    }

    let links = proposing_follow_ups(&saved)?;
    while let Some(later) = next_after(&saved, &links) {
        saved = later;
    }
    Ok(saved)
}

fn next_after(saved: &SavedRun, links: &[Link]) -> Option<SavedRun> {
    links
        .iter()
        .filter(|link| link.earlier == saved.folder.id)
        .filter_map(|link| saved.other(&link.later).ok())
        .find(|run| !came_to_nothing(run))
}

fn proposing_follow_ups(saved: &SavedRun) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    for folder in saved.store.all()? {
        let Ok(setup) = journal::setup(&folder.journal()) else { continue };
        let proposes = setup.work.flow().is_some_and(|flow| flow.pull.is_some());
        if proposes && let Some(earlier) = setup.follows {
            links.push(Link { earlier: earlier.id, later: setup.id });
        }
    }
    Ok(links)
}

/// Whether a run failed before it pushed, or lost its worktree. It is then passed over.
fn came_to_nothing(run: &SavedRun) -> bool {
    if run.is_complete() {
        return false;
    }
    let has_failed = run.journal.ending().is_some_and(|ending| ending.status == Status::Fail);
    let is_lost =
        run.worktree().is_some_and(|worktree| has_lost_its_worktree(&run.journal, &worktree));
    is_lost || (has_failed && !run.record.pull.has_begun())
}
