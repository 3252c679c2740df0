//! What a card says about the step that it proposes.

use super::StepDriver;
use crate::protocol::{Action, Agent, Candidate, Effect, Section, Tone};
use crate::text::truncate;
use crate::view::format::{self, list};

/// Few enough that the last of a failed check's lines is in sight on a small screen.
const EXCERPT_LINES: usize = 8;
const EXCERPT_WIDTH: usize = 160;
/// How stack frames and a package manager's last words start. They would push the error out.
const NOISE: [&str; 4] = ["at ", "npm notice", "ELIFECYCLE", "info Visit https://yarnpkg.com"];

impl StepDriver {
    /// What matters for this kind of step in particular.
    pub(super) fn particulars(&self, candidate: &Candidate) -> Vec<Section> {
        let flags = Section::new(
            "The checks may have been weakened",
            Tone::Warning,
            self.tree.flags.iter().map(ToString::to_string),
        );
        match (candidate.action, candidate.effects.first()) {
            (Action::AskUser, _) => {
                let mut sections = vec![
                    Section::new("What is needed", Tone::Plain, candidate.reason.lines()),
                    flags,
                ];
                sections.extend(self.failure_excerpts());
                sections
            }
            (Action::Finish, _) => [flags].into_iter().chain(self.proof_sections()).collect(),
            (_, Some(Effect::Check(_))) => vec![flags, self.suggestions()],
            (_, Some(Effect::Install(_))) => {
                let faults = self.checks.setup_faults.values().map(|fault| &fault.message);
                vec![Section::new("", Tone::Warning, faults)]
            }
            (_, Some(Effect::Undo { .. })) => {
                let changes = self.tree.attempts.last().map(|attempt| &attempt.changes);
                let lines = changes.map(|it| {
                    format!(
                        "{}: {}",
                        format::changes(it),
                        format::some_of(it.paths(), it.total_files)
                    )
                });
                vec![Section::new("The last attempt", Tone::Plain, lines), self.uncovered()]
            }
            (action, Some(Effect::Work(_))) => {
                let missing =
                    action.agent().filter(|agent| !self.options.profiles[*agent].installed);
                let protect = &self.setup.config.protect;
                let protect = (!protect.is_empty())
                    .then(|| format!("A change to {} will be put back.", protect.join(", ")));
                let mut sections = vec![Section::new("", Tone::Bad, missing.map(not_installed))];
                sections.extend(self.failure_excerpts());
                sections.push(Section::new("", Tone::Plain, protect));
                // Later, the list is mostly the checks' own caches.
                sections.extend(self.tree.attempts.is_empty().then(|| self.uncovered()));
                sections
            }
            _ => Vec::new(),
        }
    }

    fn uncovered(&self) -> Section {
        Section::new("Undo does not cover", Tone::Quiet, &self.tree.uncovered)
    }

    /// Checks that were found and are not required, and what detection left out.
    fn suggestions(&self) -> Section {
        let project = &self.checks.project;
        let repo = &self.state.common.repo;
        let is_covered =
            |name: &str| project.required.iter().any(|it| repo.covered_by(it).any(|it| it == name));
        let optional =
            project.checks.iter().map(|check| &check.name).filter(|name| !is_covered(name));
        let optional: Vec<_> = optional.cloned().collect();
        let hint = (!optional.is_empty())
            .then(|| format!("Also found: {}. Require one with `check NAME`.", list(&optional)));
        Section::new("", Tone::Quiet, hint.into_iter().chain(project.notes.iter().cloned()))
    }

    fn failure_excerpts(&self) -> Vec<Section> {
        let excerpt = |name: String| {
            let output = self.checks.failures.get(&name)?;
            let lines = output.lines().rev().filter(|line| {
                !NOISE.iter().any(|start| line.trim_start().starts_with(start))
                    && line.contains(char::is_alphanumeric)
            });
            let mut lines: Vec<_> =
                lines.take(EXCERPT_LINES).map(|line| truncate(line, EXCERPT_WIDTH)).collect();
            lines.reverse();
            Some(Section::new(format!("The end of {name}"), Tone::Quoted, lines))
        };
        self.failed_checks().into_iter().filter_map(excerpt).collect()
    }

    fn proof_sections(&self) -> Vec<Section> {
        let passed = self.passes().into_iter().map(|pass| match pass.check == pass.command {
            true => format!("{}: {}", pass.check, self.pass_note(&pass.check)),
            false => format!("{} ({}): {}", pass.check, pass.command, self.pass_note(&pass.check)),
        });
        let waived = self.state.evidence.waivers.iter().map(|waiver| {
            let red = self.checks.baselines.get(&waiver.check) == Some(&false);
            format!(
                "{}: {}{}",
                waiver.check,
                waiver.reason,
                if red { " (red before this run)" } else { "" }
            )
        });
        let changes = &self.tree.whole_run;
        let change = match changes.total_files {
            0 => "Nothing has changed since the run began.".to_owned(),
            total => {
                format!("{}: {}", format::changes(changes), format::some_of(changes.paths(), total))
            }
        };
        let by_products = (!self.tree.by_products.is_empty()).then(|| list(&self.tree.by_products));
        vec![
            Section::new("Waived, and not passed", Tone::Warning, waived),
            Section::new("Proven on this tree", Tone::Good, passed),
            Section::new("The change", Tone::Plain, [change]),
            Section::new("Left by checks, and not part of the change", Tone::Quiet, by_products),
        ]
    }
}

pub(super) fn not_installed(agent: Agent) -> String {
    let package = match agent {
        Agent::Codex => "@openai/codex",
        Agent::Claude => "@anthropic-ai/claude-code",
    };
    format!(
        "{} is not installed, or not on PATH. Install it with `npm install -g {package}`.",
        agent.name()
    )
}
