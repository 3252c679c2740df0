//! One look at the tree: the snapshot, what changed, and what that means for the checks.

use std::path::Path;
use std::thread;

use anyhow::Result;

use super::Executor;
use super::past::Past;
use super::workdir::Workdir;
use crate::checks::{self, Side};
use crate::diff::Diff;
use crate::git::{Captured, Git, Snapshots};
use crate::parallel::both;
use crate::process::Environment;
use crate::proof;
use crate::protocol::{
    Cause, EarlierWork, Flag, Inspection, Leak, LeakKind, MovedLine, Project, RepoConfig, Snapshot,
    Span, Survey, SurveyRequest, TaskChange, TreeId, Work,
};
use crate::text::{Masker, truncate};
use crate::workspace;
use crate::worktree::{committed_project, written_during};

/// How much of the run's diff a worker is shown.
const PATCH_LIMIT: usize = 16 * 1024;
/// A workflow's reviewers judge the change by its diff.
const REVIEWED_PATCH_LIMIT: usize = 128 * 1024;
const IGNORED_LISTED: usize = 200;

/// Finds the layout and the checks of the project in `root`. Git is asked for the status only if
/// there is an `environment` to run it in.
pub(crate) fn inspect(
    root: &Path,
    task: &str,
    config: &RepoConfig,
    environment: Option<&Environment>,
) -> Inspection {
    let git = environment.map(|environment| Git::new(root, environment.clone()));
    let (layout, project) =
        both(|| workspace::inspect(root, task, git.as_ref()), || checks::detect(root, config));
    Inspection { layout, project }
}

impl Executor {
    /// Takes a snapshot of the tree, and describes how it differs from the earlier ones.
    pub(super) fn survey(&self, request: &SurveyRequest, past: &Past) -> Result<Survey> {
        let workdir = self.workdir()?;
        if request.cause != Cause::Undo
            && let Some(worktree) = &self.worktree
        {
            worktree.restore_settings()?;
        }
        if self.has_the_loops_worktree() {
            self.replica()?.require_whole()?;
        }

        let mut survey = self.capture(workdir, request, past)?;
        let now = survey.snapshot.clone();
        let unmoved = Span { from: now.clone(), to: now.clone() };
        let so_far = request.so_far.as_ref().unwrap_or(&unmoved);
        survey.exposed = workdir.snapshots.leaks().exposed(&so_far.from, &now)?;

        if so_far.to.tree != now.tree || past.has_a_new_base {
            self.describe_changes(&mut survey, so_far, workdir, request, past)?;
        } else if past.may_hold_new_secrets
            && let Some(task) = &past.span
        {
            survey.secrets = Some(self.leaks(task, past)?);
        }
        Ok(survey)
    }

    /// Takes the snapshot, and meanwhile inspects the project and looks at the person's checkout.
    fn capture(&self, workdir: &Workdir, request: &SurveyRequest, past: &Past) -> Result<Survey> {
        let snapshots = &workdir.snapshots;
        let previous = request.so_far.as_ref().map(|span| &span.to);
        let (captured, inspection, checkout) = thread::scope(|scope| {
            // A check seldom moves the tree, so after one it is inspected only if it did.
            let inspector = match request.cause {
                Cause::Check => None,
                cause => Some(scope.spawn(move || self.inspect_after(cause, &workdir.root))),
            };
            let (checkout, captured) = both(
                || self.survey_the_checkout(past),
                || snapshots.take_with(previous, request.cause, self.output_of_checks(past)),
            );
            (captured, inspector.and_then(|thread| thread.join().ok()), checkout)
        });

        let mut captured = captured?;
        if self.is_in_a_worktree() && request.cause.is_a_worker() {
            captured.newly_ignored = self.ignored_edits(&captured, past)?;
        }
        Ok(Survey {
            missing: snapshots.contents().unmet(&captured.snapshot, &request.expect)?,
            inspection,
            checkout: checkout?,
            by_products: captured.by_products,
            newly_ignored: captured.newly_ignored,
            no_longer_ignored: captured.no_longer_ignored,
            uncovered: captured.uncovered,
            head_moved: captured.head_moved,
            ..Survey::of(captured.snapshot)
        })
    }

    /// Inspects the project in `root`, or in the checkout if the step loop's last change was the person's.
    fn inspect_after(&self, cause: Cause, root: &Path) -> Inspection {
        let setup = &self.setup;
        // Only the step loop reads the status, which takes a walk through the whole tree.
        let environment = matches!(setup.work, Work::Step(_)).then_some(&self.environment);
        // The person's commits and branch are in their checkout, and the step loop's files are about to be.
        let is_the_persons = cause == Cause::Outside && self.worktree.is_none();
        let folder = if is_the_persons { &setup.repo } else { root };
        inspect(folder, &setup.task, &setup.config, environment)
    }

    /// Adds to `survey` what has changed since the last one, in the whole run, and in the whole task.
    fn describe_changes(
        &self,
        survey: &mut Survey,
        so_far: &Span,
        workdir: &Workdir,
        request: &SurveyRequest,
        past: &Past,
    ) -> Result<()> {
        let Workdir { root, snapshots, .. } = workdir;
        let latest = Span { from: so_far.to.clone(), to: survey.snapshot.clone() };
        let whole_run = Span { from: so_far.from.clone(), to: survey.snapshot.clone() };
        let diff = snapshots.differ().diff(&whole_run, &self.masker)?;
        survey.latest = snapshots.differ().changes_on_disk(&latest)?;
        survey.moved_lines = self.moved_lines(snapshots, &latest, past)?;
        survey.whole_run = Some(snapshots.differ().changes(&whole_run)?);

        let inspection =
            survey.inspection.get_or_insert_with(|| self.inspect_after(request.cause, root));
        let project = inspection.project.clone();
        let mut task = whole_run.clone();
        if let Some(origin) = origin_of(&whole_run, past, snapshots)? {
            task.from.tree = origin.clone();
            let task_diff = snapshots.differ().diff(&task, &self.masker)?;
            survey.flags = Some(self.flags(&task, &task_diff, project, past)?);
            survey.whole_task =
                Some(TaskChange { origin, changes: snapshots.differ().changes(&task)? });
        } else {
            survey.flags = Some(self.flags(&whole_run, &diff, project, past)?);
        }
        survey.secrets = Some(self.leaks(&task, past)?);

        let is_a_workflow = self.worktree.is_some();
        let limit = if is_a_workflow { REVIEWED_PATCH_LIMIT } else { PATCH_LIMIT };
        survey.patch = truncate(&diff.without_secrets().to_string(), limit);

        if request.cause.is_a_worker() {
            survey.protected = snapshots.differ().changed_matching(&latest, &request.protect)?;
        }
        // In a workflow's worktree nobody else will install what a merge or a person's edit brought.
        if request.cause.is_a_worker() || (request.cause == Cause::Outside && is_a_workflow) {
            let texts = self.texts(snapshots, &latest, Masker::mask_keys);
            survey.installs = checks::installs(root, &survey.latest, &texts, &self.setup.config);
        }
        Ok(())
    }

    /// Follows the lines that comments and findings are about through the `latest` change.
    fn moved_lines(
        &self,
        snapshots: &Snapshots,
        latest: &Span,
        past: &Past,
    ) -> Result<Vec<MovedLine>> {
        if past.remarked_lines.is_empty() {
            return Ok(Vec::new());
        }
        let diff = snapshots.differ().diff(latest, &self.masker)?;
        let mut moved_lines = Vec::new();
        for from in &past.remarked_lines {
            if let Some(to) = diff.follow(from) {
                moved_lines.push(MovedLine { from: from.clone(), to });
            }
        }
        Ok(moved_lines)
    }

    /// The person's own tree, where the run's is a step loop's worktree.
    fn survey_the_checkout(&self, past: &Past) -> Result<Option<Snapshot>> {
        let Some(seen) = &past.checkout else { return Ok(None) };
        Ok(Some(self.checkout()?.snapshots.take(Some(seen), Cause::Outside)?.snapshot))
    }

    /// The ignored paths of the worktree that the last agent wrote or removed. A folder stands for more
    /// than one file in it.
    fn ignored_edits(&self, captured: &Captured, past: &Past) -> Result<Vec<String>> {
        let Workdir { root, snapshots, .. } = self.workdir()?;
        let last_call = &past.calls[past.calls.len().saturating_sub(1)..];
        let ignored = snapshots.not_held_by(&captured.snapshot)?;
        let replica = self.replica()?;

        let removed = replica.removed_during(&ignored, last_call);
        let removed = removed.iter().take(IGNORED_LISTED / 2);
        let mut edits: Vec<_> = removed.map(|path| snapshots.seen_from_the_project(path)).collect();
        for path in ignored {
            let written = written_during(
                snapshots.top(),
                std::slice::from_ref(&path),
                last_call,
                &replica.ledger,
            );
            match &written[..] {
                [] => {}
                [file] => edits.push(snapshots.seen_from_the_project(file)),
                _ => edits.push(snapshots.seen_from_the_project(&path)),
            }
        }

        let is_there = |path: &Path| path.symlink_metadata().is_ok();
        for path in &captured.no_longer_ignored {
            if !is_there(&root.join(path)) && is_there(&self.setup.repo.join(path)) {
                edits.push(path.clone());
            }
        }

        edits.truncate(IGNORED_LISTED);
        Ok(edits)
    }

    /// What would be given away by `change`, and by the commits that a push takes along with it.
    fn leaks(&self, change: &Span, past: &Past) -> Result<Vec<Leak>> {
        let snapshots = &self.workdir()?.snapshots;
        let scanner = &self.secrets.scanner;
        let adoption = self.setup.work.flow().and_then(|flow| flow.adoption.as_ref());
        let exposed = adoption.map(|adoption| adoption.exposed.as_slice()).unwrap_or_default();

        let mut leaks = snapshots.leaks().added_secrets(change, scanner)?;
        leaks.extend(exposed.iter().filter(|leak| leak.kind == LeakKind::Added).cloned());
        if let Some(commits) = &past.unpushed {
            let private: Vec<_> = exposed.iter().map(|leak| leak.path.as_str()).collect();
            let mut earlier = snapshots.leaks().leaks_in_history(commits, &private, scanner)?;
            earlier.retain(|old| leaks.iter().all(|leak| leak.path != old.path));
            leaks.extend(earlier);
        }
        Ok(leaks)
    }

    /// The signs that `change` weakened the checks, which are now those of `project`.
    fn flags(
        &self,
        change: &Span,
        diff: &Diff,
        project: Project,
        past: &Past,
    ) -> Result<Vec<Flag>> {
        let before = self.project_before_the_change(past)?;
        // The journal's copy is masked, so the two are compared in that form.
        let (before, now) = self.masker.mask_all((before, project))?;
        let texts = self.texts(&self.workdir()?.snapshots, change, Masker::mask);
        Ok(proof::flags(diff, before.as_ref().unwrap_or(&now), &now, &texts))
    }

    fn project_before_the_change(&self, past: &Past) -> Result<Option<Project>> {
        let committed = match &past.earlier {
            Some(EarlierWork { project: Some(project), .. }) => return Ok(Some(project.clone())),
            Some(EarlierWork { from, .. }) => Some(from.to_string()),
            // What others changed in the checks before a merge is no tampering by this run.
            None => past.merged_onto.clone(),
        };
        let Some(committed) = committed else { return Ok(past.first_project.clone()) };
        let Some(worktree) = &self.worktree else { return Ok(past.first_project.clone()) };

        let prefix = &worktree.start.prefix;
        committed_project(
            &self.setup.repo,
            &committed,
            prefix,
            &self.setup.config,
            &self.environment,
        )
        .map(Some)
    }

    /// Returns a function that reads a file's text at either end of `span`, masked by `mask`.
    fn texts(
        &self,
        snapshots: &Snapshots,
        span: &Span,
        mask: fn(&Masker, &str) -> String,
    ) -> impl Fn(Side, &str) -> Option<String> {
        move |side, path| {
            let snapshot = if side == Side::Old { &span.from } else { &span.to };
            let bytes = snapshots.contents().file(snapshot, path).ok().flatten()?;
            Some(mask(&self.masker, &String::from_utf8_lossy(&bytes)))
        }
    }
}

/// The tree that the task began with, if the run's own `change` builds on earlier work.
fn origin_of(change: &Span, past: &Past, snapshots: &Snapshots) -> Result<Option<TreeId>> {
    if let Some(origin) = &past.origin {
        return Ok(Some(origin.clone()));
    }
    let Some(earlier) = &past.earlier else { return Ok(None) };
    Ok(Some(snapshots.origins().origin(earlier, &change.from.tree)?))
}
