//! A proof of whatever has changed in a working tree, with no run behind it.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::flags::flags;
use super::running::{
    Challenger, Change, Copies, Inputs, Memory, ask, probe_on, prove_on, run_required,
};
use crate::checks::{self, Side};
use crate::config;
use crate::git::{self, Base, Snapshots};
use crate::job::Job;
use crate::process::{Environment, Sandbox};
use crate::protocol::{
    Cause, Challenge, Changes, Check, Command, CommandReport, Concessions, Evidence, Flag, Leak,
    Probe, Project, ProofRequest, RepoConfig, Snapshot, Span, TreeId, Verdict,
};
use crate::text::Scanner;
use crate::worktree::{self, Copier, Storage};

/// Gives the sandbox for the settings of the base, and for the checks that will run.
type SandboxFor<'a> = &'a dyn Fn(&RepoConfig, &[Check]) -> Result<Option<Sandbox>>;

/// The state of the project that a change is compared with.
#[derive(Clone, Copy)]
pub(crate) enum Before<'a> {
    /// A commit. Its checks and settings count, so that a change cannot rewrite its own gate.
    Commit(&'a Base),
    /// An earlier state of the working tree. The caller must know that the checks are as they were
    /// then.
    Tree(&'a TreeId),
}

/// A working tree to prove, and what to compare it with.
pub(crate) struct Standalone<'a> {
    /// The project's folder.
    pub(crate) root: &'a Path,
    pub(crate) before: Before<'a>,
    pub(crate) snapshots: &'a Snapshots,
    /// The doubts that the person has settled, besides those in the base's settings.
    pub(crate) concessions: &'a Concessions,
    /// The commands given with `--check`.
    pub(crate) checks: &'a [String],
    /// Whether to look for the hunks that no test needs, too.
    pub(crate) probes: bool,
    /// Who challenges the change, if its checks pass.
    pub(crate) challenger: Option<&'a dyn Challenger>,
    pub(crate) storage: &'a Storage,
    pub(crate) environment: &'a Environment,
    pub(crate) sandbox: SandboxFor<'a>,
    pub(crate) scanner: &'a Scanner,
    pub(crate) job: &'a Job,
    /// Called before each command runs, with a description of what it runs on.
    pub(crate) announce: &'a dyn Fn(&Command, &str),
}

/// All that a standalone proof found.
pub(crate) struct Proved {
    pub(crate) span: Span,
    pub(crate) changes: Changes,
    /// The required checks.
    pub(crate) checks: Vec<Check>,
    /// The doubts that were settled in advance.
    pub(crate) concessions: Concessions,
    pub(crate) evidence: Evidence,
    /// The report of each required check, in order.
    pub(crate) reports: Vec<CommandReport>,
    pub(crate) probe: Option<Probe>,
    /// The secrets that the change adds.
    pub(crate) secrets: Vec<Leak>,
    /// Why the copy had to borrow its dependencies, if its own install failed.
    pub(crate) failed_install: Option<String>,
}

/// How the project is checked, before the change and after it.
struct Definitions {
    config: RepoConfig,
    before: Project,
    now: Project,
}

impl Standalone<'_> {
    /// Runs the required checks on a copy and, if they pass, the other combinations.
    pub(crate) fn prove(&self) -> Result<Proved> {
        let scratch = self.storage.scratch()?;
        let snapshots = self.snapshots;
        let span = self.span_from_the_base()?;
        self.refuse_a_virtualenv_in(&span)?;
        let definitions = self.definitions(scratch.path())?;
        let changes = snapshots.differ().changes(&span)?;
        let base_is_a_guess = matches!(self.before, Before::Commit(base) if base.is_a_guess);
        ensure!(!base_is_a_guess || changes.total_files > 0, Base::OUT_OF_SIGHT);

        let request = self.request(&definitions, &changes)?;
        let sandbox = (self.sandbox)(&definitions.config, &request.checks)?;
        let environment = self.environment.clone().within(sandbox);
        let concessions = definitions.config.concessions.with(self.concessions);
        let inputs = Inputs {
            copier: Copier::of_a_checkout(
                snapshots,
                self.storage,
                &definitions.config,
                &environment,
                self.job,
            )?,
            span: &span,
            request: &request,
            concessions: &concessions,
            flags: &self.flags(&span, &definitions)?,
            calls: &[],
            removed: &[],
            withheld: &[],
            memory: Memory(scratch.path().join("results")),
            job: self.job,
            announce: self.announce,
        };
        let change = Change::of(&inputs)?;
        let mut copies = Copies::new(&inputs, &change)?;

        let required = run_required(&mut copies)?;
        let mut evidence = if let Some(failed) = required.failed {
            failed
        } else {
            let challenge = self.challenge(&inputs, &changes);
            prove_on(&mut copies, challenge.as_ref())
        };
        evidence.unchecked = definitions.before.unchecked(&changes);

        let should_probe = self.probes && evidence.verdict != Verdict::Failed;
        let probe = should_probe.then(|| probe_on(&mut copies));

        Ok(Proved {
            span: span.clone(),
            checks: request.checks.clone(),
            concessions: concessions.clone(),
            changes,
            evidence,
            reports: required.reports,
            probe,
            secrets: snapshots.leaks().added_secrets(&span, self.scanner)?,
            failed_install: required.failed_install,
        })
    }

    /// Has the challenger write its tests, if there is a challenger and a change.
    fn challenge(&self, inputs: &Inputs<'_>, changes: &Changes) -> Option<Challenge> {
        let challenger = self.challenger?;
        if changes.total_files == 0 {
            return None;
        }
        let answer = ask(inputs, challenger, self.environment)
            .and_then(|answer| Ok(self.job.masker().mask_all(answer)?))
            .map_err(|error| format!("{error:#}"));
        let mut challenge = Challenge::default();
        challenge.add(challenger.engine(), answer.as_ref().map_err(String::as_str));
        Some(challenge)
    }

    fn span_from_the_base(&self) -> Result<Span> {
        let snapshots = self.snapshots;
        let to = snapshots.take(None, Cause::Outside)?.snapshot;
        let tree = match self.before {
            Before::Commit(base) => snapshots.tree_of(&base.commit)?,
            Before::Tree(tree) => {
                snapshots.origins().keep(tree, &to.tree)?;
                tree.in_git()
            }
        };
        let from = Snapshot { tree, ..to.clone() };
        Ok(Span { from, to })
    }

    /// Fails if the change takes in a virtualenv, whose packages would be judged as the project's code.
    fn refuse_a_virtualenv_in(&self, span: &Span) -> Result<()> {
        for marker in self.snapshots.differ().changed_matching(span, &["**/pyvenv.cfg".into()])? {
            let folder = Path::new(&marker).with_file_name("");
            ensure!(
                !self.root.join(&folder).join("bin/activate").exists(),
                "{} is a virtualenv that git does not ignore, so it would count as part of the \
                 change; add it to .gitignore",
                folder.display()
            );
        }
        Ok(())
    }

    fn definitions(&self, scratch: &Path) -> Result<Definitions> {
        let Before::Commit(base) = self.before else {
            let config = config::repo::load(self.root, self.checks)?;
            let now = checks::detect(self.root, &config);
            return Ok(Definitions { config, before: now.clone(), now });
        };

        let prefix = self.snapshots.prefix();
        let folder = scratch.join("base");
        let outline = git::export_outline(
            self.root,
            &base.commit,
            prefix,
            checks::is_a_manifest,
            self.environment,
            &folder,
        )?;
        let config = config::repo::load(&outline, self.checks)?;
        let before = worktree::committed_project(
            self.root,
            &base.commit,
            prefix,
            &config,
            self.environment,
        )?;
        let now = checks::detect(self.root, &config);
        Ok(Definitions { config, before, now })
    }

    fn request(&self, definitions: &Definitions, changes: &Changes) -> Result<ProofRequest> {
        let required = definitions.before.checks_required_by(changes);
        if required.is_empty() {
            match self.before {
                Before::Commit(base) => bail!(
                    "the base {:.12} has no check that dev-agent can find; give one with --check COMMAND",
                    base.commit
                ),
                Before::Tree(_) => {
                    bail!("this project has no required check; add one to dev-agent.toml")
                }
            }
        }

        let mut install = definitions.now.install.clone();
        if definitions.config.setup.is_empty() {
            // Outside a virtualenv, this would change the user's own Python.
            install.retain(|command| !command.is_pip());
        }
        Ok(ProofRequest { checks: required.into_iter().cloned().collect(), install })
    }

    fn flags(&self, span: &Span, definitions: &Definitions) -> Result<Vec<Flag>> {
        let snapshots = self.snapshots;
        let masker = self.job.masker();
        let texts = |side, path: &str| {
            let snapshot = if side == Side::Old { &span.from } else { &span.to };
            let bytes = snapshots.contents().file(snapshot, path).ok()??;
            Some(masker.mask(&String::from_utf8_lossy(&bytes)))
        };
        let diff = snapshots.differ().diff(span, masker)?;
        Ok(flags(&diff, &definitions.before, &definitions.now, &texts))
    }
}
