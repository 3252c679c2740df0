//! The cards: what a person is asked, with all that they need to answer.

use super::turn::Intent;
use super::{Candidate, StepDriver};
use crate::protocol::{
    Action, Agent, Card, Choice, Effect, EvaluationFailure, Router, Section, Tone, Word,
};
use crate::step::policy::{NO_CHECKS, NO_OBJECTION, TOO_MANY_CHECKS};
use crate::step::preparation::Preparation;
use crate::step::validation::Standing;
use crate::text::{count, truncate_start};
use crate::view::format::{self, list};

/// Few enough that the last of a failed check's lines is in sight on a small screen.
const EXCERPT_LINES: usize = 8;

impl StepDriver {
    pub(super) fn review_card(&self) -> Card {
        let Some(candidate) = self.turn.candidate() else { return self.limit_card() };
        let action = candidate.action;
        let mut choices = vec![
            Choice::likely(Word::Approve, approval_help(action)),
            Choice::likely(Word::Reject, "do not; a reason is passed on"),
            stop_choice(),
        ];
        if action.agent().is_some() {
            let draft = self.briefing.instruction.clone();
            choices.push(Choice {
                draft,
                ..Choice::other(Word::Edit, "reword the task for the worker")
            });
        }
        choices.extend(self.ways_forward(action == Action::AskUser));

        let touches_tree = candidate.effects.iter().any(|effect| effect.changes_tree().is_some());
        let diff = match (&self.turn.intent, action) {
            (_, Action::Finish) => self.tree.so_far.clone().filter(|span| span.moved()),
            (Some(Intent::Undo), _) => self.tree.attempts.last().and_then(|attempt| attempt.span()),
            _ => self.tree.unseen(),
        };
        let mut sections = self.particulars(candidate);
        sections.extend(self.why());
        if action != Action::Finish {
            sections.push(Section::new("Before it can finish", Tone::Quiet, self.blockers()));
        }
        Card {
            runs: candidate.effects.clone(),
            tree: self.tree.id().filter(|_| touches_tree || action == Action::Finish),
            diff,
            ..self.card(&self.heading(candidate), sections, choices)
        }
    }

    pub(super) fn information_card(&self) -> Card {
        let reason = self.turn.candidate().map(|candidate| candidate.reason.as_str());
        let lines = reason.into_iter().chain(["Your answer is passed on, and approves nothing."]);
        Card {
            title: "Your answer".into(),
            sections: vec![Section::new("", Tone::Plain, lines)],
            ..Card::default()
        }
    }

    pub(super) fn recovery_card(&self, failure: &EvaluationFailure) -> Card {
        let mut choices = vec![
            Choice::likely(Word::Continue, "ask the model again; this approves nothing"),
            stop_choice(),
        ];
        choices.extend(self.ways_forward(true));
        let sections = vec![
            Section::new("", Tone::Bad, [&failure.message]),
            Section::new("Before it can finish", Tone::Quiet, self.blockers()),
        ];
        self.card("The evaluation failed", sections, choices)
    }

    pub(super) fn limit_card(&self) -> Card {
        let mut choices = vec![
            Choice::likely(Word::Extend, "allow two more steps and one more worker call"),
            stop_choice(),
        ];
        if self.obstacle(Action::Finish).is_none() {
            choices.insert(
                0,
                Choice::likely(Word::Action(Action::Finish), "accept the work, which has passed"),
            );
        }
        let spent =
            format!("This run has used its {}.", count(self.budget.iterations as usize, "step"));
        let sections = vec![
            Section::new("", Tone::Warning, [spent]),
            Section::new("Before it can finish", Tone::Quiet, self.blockers()),
        ];
        self.card("The iteration limit is reached", sections, choices)
    }

    /// A card with the pending notices, warnings ahead of `sections` and the rest behind them.
    fn card(&self, title: &str, sections: Vec<Section>, choices: Vec<Choice>) -> Card {
        let is_urgent = |notice: &&Section| {
            matches!(notice.tone, Tone::Bad | Tone::Warning) || notice.heading.is_empty()
        };
        let (urgent, other): (Vec<_>, Vec<_>) = self.notices.iter().partition(is_urgent);
        let setup = Section::new("This run", Tone::Quiet, &self.setup.notes);
        let all = urgent
            .into_iter()
            .cloned()
            .chain(sections)
            .chain(other.into_iter().cloned())
            .chain([setup]);
        let sections = all.filter(|section| !section.lines.is_empty()).collect();
        Card {
            title: title.to_owned(),
            sections,
            choices,
            diff: self.tree.unseen(),
            ..Card::default()
        }
    }

    fn heading(&self, candidate: &Candidate) -> String {
        let name = match candidate.effects.first() {
            Some(Effect::Undo { .. }) => "UNDO",
            Some(Effect::Install(_)) => "INSTALL",
            Some(Effect::Baseline { .. }) => "BASELINE",
            _ => candidate.action.name(),
        };
        format!("{name} in {}", self.setup.repo.display())
    }

    /// What matters for this kind of step in particular.
    fn particulars(&self, candidate: &Candidate) -> Vec<Section> {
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
                vec![
                    Section::new("", Tone::Bad, missing.map(not_installed)),
                    Section::new("", Tone::Plain, protect),
                    self.uncovered(),
                ]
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
            let tail = truncate_start(output, 1200);
            let earlier = tail.lines().count().saturating_sub(EXCERPT_LINES);
            Some(Section::new(
                format!("The end of {name}"),
                Tone::Quoted,
                tail.lines().skip(earlier),
            ))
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

    /// Who suggested this step, and how the policy saw it.
    fn why(&self) -> Option<Section> {
        let lines = match self.turn.intent.as_ref()? {
            Intent::Policy(_) => {
                let (policy, next) = (
                    self.turn.policy.as_ref()?,
                    &self.turn.evaluation.as_ref()?.assessment.next_action,
                );
                let suggestion = match (&self.setup.router, next.confidence) {
                    (Router::Model { .. }, Some(confidence)) => format!(
                        "The model chose {} ({:.2}, confidence {confidence:.2}).",
                        next.choice,
                        next.probability()
                    ),
                    (Router::Model { .. }, None) => {
                        format!(
                            "The model chose {} ({:.2}, no confidence given).",
                            next.choice,
                            next.probability()
                        )
                    }
                    _ => format!("The rules chose {}.", next.choice),
                };
                let already_said = self.turn.candidate()?.reason.contains(&policy.reason);
                match (policy.overridden, already_said) {
                    (true, true) => format!("{suggestion} Policy chose {}.", policy.selected),
                    (true, false) => {
                        format!("{suggestion} Policy chose {}: {}", policy.selected, policy.reason)
                    }
                    _ if policy.selected == Action::AskUser => suggestion,
                    _ if policy.reason == NO_OBJECTION => suggestion,
                    _ => format!("{suggestion} {}", policy.reason),
                }
            }
            Intent::Install if self.checks.setup_faults.is_empty() => {
                "The worker changed the dependencies.".into()
            }
            Intent::Install => "A check could not start without the dependencies.".into(),
            _ => "You asked for this.".into(),
        };
        Some(Section::new("Why", Tone::Plain, [lines]))
    }

    /// The most concrete account of why the person is being asked.
    pub(super) fn what_is_needed(&self) -> String {
        let mut needs: Vec<String> = Vec::new();
        let policy = self.turn.policy.as_ref().filter(|policy| policy.selected == Action::AskUser);
        let is_model = matches!(self.setup.router, Router::Model { .. });
        let is_binding = self.state.evidence.repo_refresh_required
            || Preparation::of(&self.state).next_action.is_some();
        if Preparation::of(&self.state).next_action == Some(Action::AskUser) {
            needs.push("The issue was not read. Approve and paste what it asks for, or say `issue` to try again.".into());
        } else if let Some(policy) =
            policy.filter(|policy| is_model || is_binding || policy.overridden)
            && policy.reason != NO_OBJECTION
        {
            needs.push(policy.reason.clone());
        }
        let worker = self.current_worker();
        let last = self.state.evidence.worker.as_ref().map(|it| &it.result);
        if self.briefing.undone {
            needs.push(
                "The last attempt was undone. Say `revise NOTE` to have it done differently."
                    .into(),
            );
        } else if last.is_some_and(|it| !it.ok) {
            needs.push(format!(
                "The last call did not finish. Say `{}` to call it again, or `stop` and resume later.",
                worker.name()
            ));
        } else if last.is_some_and(|it| it.modified_files.is_empty()) {
            needs.push("The worker changed nothing. Say `revise NOTE` to tell it more.".into());
        }
        needs.extend(
            self.checks
                .setup_faults
                .iter()
                .map(|(name, it)| format!("{name} is not set up. {}", it.message)),
        );
        let failed = self.failed_checks();
        if !failed.is_empty() {
            let spent = if self.calls_left()[worker] == 0 {
                ", and the worker has used its calls"
            } else {
                ""
            };
            needs.push(format!("{} failed{spent}. Say how to go on.", list(&failed)));
        }
        if needs.is_empty()
            && !Agent::ALL.iter().any(|agent| self.options.profiles[*agent].installed)
        {
            needs.extend(Agent::ALL.map(not_installed));
        }
        if needs.is_empty() {
            needs.push("Say what should happen next, or pick an action.".into());
        }
        needs.join("\n")
    }

    /// What still stands in the way of `FINISH`.
    pub(super) fn blockers(&self) -> Vec<String> {
        let validation = self.validation();
        let mut blockers = Vec::new();
        let mut add =
            |applies: bool, text: &dyn Fn() -> String| blockers.extend(applies.then(text));
        let (failed, pending) =
            (self.failed_checks(), validation.names(|it| it == Standing::Pending));
        add(self.state.evidence.repo_refresh_required, &|| {
            "The tree must be inspected again.".into()
        });
        add(Preparation::of(&self.state).next_action.is_some(), &|| {
            "The issue and the instructions must be read.".into()
        });
        add(validation.required.is_empty(), &|| NO_CHECKS.into());
        add(validation.required.is_empty(), &|| self.checks.project.notes.join(" "));
        add(validation.omitted, &|| TOO_MANY_CHECKS.into());
        add(!failed.is_empty(), &|| format!("Failed on this tree: {}.", list(&failed)));
        add(!pending.is_empty(), &|| match &self.checks.stale_by {
            Some(paths) => format!("Not run since {paths} changed: {}.", list(&pending)),
            None => format!("Not run on this tree: {}.", list(&pending)),
        });
        blockers.retain(|blocker| !blocker.is_empty());
        blockers
    }

    pub(super) fn worker_name(&self, agent: Agent) -> &str {
        self.options.profiles[agent].engine.name()
    }
}

fn stop_choice() -> Choice {
    Choice::likely(Word::Stop, "end the run here; edits stay, and it can be resumed")
}

fn approval_help(action: Action) -> &'static str {
    match action {
        Action::AskUser => "type an answer",
        Action::Finish => "accept the work and end the run",
        _ => "run exactly this",
    }
}

fn not_installed(agent: Agent) -> String {
    let package = match agent {
        Agent::Codex => "@openai/codex",
        Agent::Claude => "@anthropic-ai/claude-code",
    };
    format!(
        "{} is not installed, or not on PATH. Install it with `npm install -g {package}`.",
        agent.name()
    )
}
