//! One look at the tree: the snapshot, what changed, and what that means for the checks.

use std::path::Path;
use std::thread;

use anyhow::Result;

use super::Executor;
use crate::checks::{self, Side};
use crate::git::Git;
use crate::process::Environment;
use crate::protocol::{Cause, Inspection, Project, RepoConfig, Span, Survey, SurveyRequest};
use crate::text::truncate;
use crate::workspace;

/// How much of the run's diff a worker is shown.
const PATCH_LIMIT: usize = 16 * 1024;

pub(crate) fn inspect(
    root: &Path,
    task: &str,
    config: &RepoConfig,
    environment: &Environment,
) -> Inspection {
    let layout = workspace::inspect(root, task, &Git::new(root, environment.clone()));
    Inspection { layout, project: checks::detect(root, config) }
}

impl Executor {
    pub(super) fn survey(
        &self,
        request: &SurveyRequest,
        at_start: Option<&Project>,
    ) -> Result<Survey> {
        let setup = &self.setup;
        let inspect = || inspect(&setup.repo, &setup.task, &setup.config, &self.environment);
        let previous = request.so_far.as_ref().map(|span| &span.to);
        let (taken, inspection) = thread::scope(|scope| {
            // A check seldom moves the tree, so after one it is inspected only if it did.
            let inspection = (request.cause != Cause::Check).then(|| scope.spawn(inspect));
            let taken = self.snapshots.take(previous, request.cause);
            (taken, inspection.and_then(|thread| thread.join().ok()))
        });
        let taken = taken?;
        let mut survey = Survey {
            snapshot: taken.snapshot,
            latest: Default::default(),
            whole_run: None,
            patch: String::new(),
            flags: None,
            inspection,
            by_products: taken.by_products,
            uncovered: taken.uncovered,
            head_moved: taken.head_moved,
            protected: Vec::new(),
            missing: Vec::new(),
            installs: Vec::new(),
        };
        let Some(so_far) =
            request.so_far.as_ref().filter(|span| span.to.tree != survey.snapshot.tree)
        else {
            return Ok(survey);
        };

        let latest = Span { from: so_far.to.clone(), to: survey.snapshot.clone() };
        let whole = Span { from: so_far.from.clone(), to: survey.snapshot.clone() };
        let diff = self.snapshots.diff(&whole, &self.masker)?;
        survey.latest = self.snapshots.changes(&latest)?;
        survey.whole_run = Some(if so_far.moved() {
            self.snapshots.changes(&whole)?
        } else {
            survey.latest.clone()
        });
        let now = &survey.inspection.get_or_insert_with(inspect).project;
        survey.flags =
            Some(checks::tamper::flags(&diff, at_start.unwrap_or(now), now, &self.texts(&whole)));
        survey.patch = truncate(&diff.without_secrets().to_string(), PATCH_LIMIT);
        if request.cause == Cause::Worker {
            survey.protected = self.snapshots.changed_matching(&latest, &request.protect)?;
            survey.installs =
                checks::installs(&setup.repo, &survey.latest, &self.texts(&latest), &setup.config);
        }
        Ok(survey)
    }

    /// A file's text at either end of `span`.
    fn texts(&self, span: &Span) -> impl Fn(Side, &str) -> Option<String> {
        move |side, path| {
            let snapshot = if side == Side::Old { &span.from } else { &span.to };
            Some(self.masker.decode(&self.snapshots.file(snapshot, path).ok()??))
        }
    }
}
