//! A proof of whatever has changed in a working tree, with no run behind it.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Change, Labs, Memory, Prover};
use crate::checks::{self, Side};
use crate::config;
use crate::git::{self, OwnFiles, Snapshots};
use crate::job::Job;
use crate::process::Environment;
use crate::protocol::*;
use crate::worktree::{self, Copier, NEIGHBOURHOOD, Storage};

pub(crate) struct Standalone<'a> {
    /// The project's folder.
    pub(crate) root: &'a Path,
    pub(crate) base: &'a str,
    /// The lines of `--check`.
    pub(crate) checks: &'a [String],
    pub(crate) probes: bool,
    pub(crate) storage: &'a Storage,
    /// Whether a file is one of our traces, which are no part of a change.
    pub(crate) is_trace: fn(&Path) -> bool,
    pub(crate) environment: &'a Environment,
    pub(crate) job: &'a Job,
    pub(crate) announce: &'a dyn Fn(&Command, &str),
}

pub(crate) struct Proved {
    pub(crate) changes: Changes,
    pub(crate) evidence: Evidence,
    /// Each required check's, in order.
    pub(crate) reports: Vec<CommandReport>,
    pub(crate) probe: Option<Probe>,
    pub(crate) failed_install: Option<String>,
}

impl Standalone<'_> {
    pub(crate) fn prove(&self) -> Result<Proved> {
        let Self { root, base, storage, environment, job, announce, .. } = *self;
        let scratch = storage.scratch()?;
        let own = OwnFiles { folder: scratch.path(), is_trace: self.is_trace };
        let snapshots =
            Snapshots::open(root, &scratch.path().join("snapshots"), environment.clone(), own)?
                .for_landing();
        let to = snapshots.take(None, Cause::Outside)?.snapshot;
        let span = Span { from: Snapshot { tree: snapshots.tree_of(base)?, ..to.clone() }, to };

        // The checks are those of the base, so that a change cannot rewrite its own gate.
        let at = (base, snapshots.prefix());
        let outline = git::export_outline(
            root,
            at,
            checks::is_a_manifest,
            environment,
            &scratch.path().join("base"),
        )?;
        let config = config::repo::load(&outline, self.checks)?;
        let (before, now) = (
            worktree::committed_project(root, at, &config, environment)?,
            checks::detect(root, &config),
        );
        let changes = snapshots.changes(&span)?;
        let checks: Vec<_> = before.checks_required_by(&changes).into_iter().cloned().collect();
        ensure!(
            !checks.is_empty(),
            "the base {base:.12} has no check that dev-agent can find; give one with --check COMMAND"
        );
        let install = now
            .install
            .iter()
            .filter(|it| !config.setup.is_empty() || !it.is_pip())
            .cloned()
            .collect();
        let texts = |side, path: &str| {
            let snapshot = if side == Side::Old { &span.from } else { &span.to };
            Some(
                job.masker().mask(&String::from_utf8_lossy(&snapshots.file(snapshot, path).ok()??)),
            )
        };
        let prover = Prover {
            copier: Copier {
                snapshots: &snapshots,
                storage,
                checkout: snapshots.top(),
                environment,
                levels: NEIGHBOURHOOD,
            },
            span: &span,
            request: &ProofRequest { checks, install },
            flags: &super::flags(&snapshots.diff(&span, job.masker())?, &before, &now, &texts),
            calls: &[],
            memory: Memory(scratch.path().join("results")),
            job,
            announce,
        };
        let change = Change::of(&prover)?;
        let mut labs = Labs::new(&prover, &change)?;
        let reports = labs.run_required()?;
        let outcome = |(check, report): (_, &CommandReport)| {
            CheckOutcome::of(check, report.exit.is_success(), &report.failures)
        };
        let checks: Vec<_> = prover.request.checks.iter().zip(&reports).map(outcome).collect();
        let evidence = Evidence::failed(&checks).unwrap_or_else(|| labs.prove());
        let is_green = evidence.verdict != Verdict::Failed;
        let probe = (self.probes && is_green).then(|| labs.probe());
        Ok(Proved {
            evidence: Evidence { unchecked: before.unchecked(&changes), ..evidence },
            changes,
            reports,
            probe,
            failed_install: labs.failed_install.take(),
        })
    }
}
