//! `resume --afresh`: a workflow's task from the beginning, where its run cannot go on.

use anyhow::{Result, bail, ensure};
use uuid::Uuid;

use super::follow_up;
use super::saved::SavedRun;
use super::usage::Usage;
use crate::git::{self, Remotes};
use crate::protocol::{Destination, FlowResumption, FlowSetup, Resumption, Seating, Setup, Work};

/// Makes the set-up of a new run with the `earlier` one's task and settings, on its branch as that
/// is now.
pub(super) fn setup(earlier: &SavedRun, changes: &Resumption) -> Result<Setup> {
    let id = earlier.folder.short_id();
    let mut setup = earlier.journal.setup.clone();
    let Work::Flow(flow) = &mut setup.work else {
        bail!(Usage::new(format!("run {id} is not a workflow; resume it, or use `dev-agent run`")));
    };
    require_restartable(earlier, flow, changes)?;

    setup.id = Uuid::new_v4().to_string();
    setup.notes = vec![format!("This run starts the task of run {id} afresh.")];
    setup.engines.clone_from(&changes.engines);
    setup.limits.known.clear();
    for image in &mut setup.images {
        image.source = earlier.folder.images().join(image.file_name());
    }

    let now = git::start_again(&flow.start, &setup.repo, &earlier.environment())?;
    // A ticket that was stacked on the branch of another needs that work again.
    let is_stacked = flow.land == Destination::Branch
        && !Remotes::of(&setup.repo, earlier.environment()).holds(&now.commit, &flow.start.commit);
    if !is_stacked {
        flow.start = now;
    }
    flow.terminal = changes.terminal;
    flow.workflow.recast(&follow_up::seats(earlier, changes));
    let branch = flow.branch(&setup.id);
    if let Some(terms) = &mut flow.pull {
        terms.route.head = branch;
    }
    Ok(setup)
}

/// Fails unless the workflow of the `earlier` run may start again with these `changes`.
fn require_restartable(earlier: &SavedRun, flow: &FlowSetup, changes: &Resumption) -> Result<()> {
    let id = earlier.folder.short_id();
    ensure!(!earlier.is_live, "run {id} is still going; stop it first");
    ensure!(!earlier.is_complete(), "run {id} has passed; go on from it with --note TEXT");
    ensure!(
        flow.adoption.is_none() && earlier.record.pull.sent.is_none(),
        "run {id} is about a pull request; go on with `dev-agent pr {id}`"
    );
    let other_changes = FlowResumption { seats: Seating::new(), ..changes.flow.clone() };
    ensure!(
        other_changes == FlowResumption::default(),
        Usage::new(
            "--afresh keeps the run's settings, and changes only its seats; leave the other flags out"
        )
    );
    Ok(())
}
