//! Before any agent is paid: the plan, the worktree, the install, and the checks as they stand.

use super::FlowDriver;
use super::scope::{Go, Scope};
use crate::protocol::{
    Attendance, Authority, Card, Cause, Choice, Decider, Destination, Effect, FlowDecision,
    Install, Judge, Outcome, Request, Router, Section, Status, Step, StepKind, Tone, Word,
};
use crate::text::{count, first_line, truncate_start};

impl Scope<'_> {
    pub(super) fn open(self) -> Go<FlowDecision> {
        let run = self.run;
        let fail = |reason: String, retry| {
            Ok(FlowDecision::Halted(self.halt(Status::Fail, reason, retry)))
        };
        if run.flow.attendance == Attendance::Person
            && run.worktree.is_none()
            && self.ask("plan", || run.plan_card())?.word != Word::Approve
        {
            return fail("The plan was rejected, and nothing ran.".into(), "plan");
        }
        match self.outcome("worktree", || {
            Ok(Request::new("worktree", Effect::OpenWorktree, Authority::Plan))
        })? {
            Outcome::Opened(_) => {}
            Outcome::Failed(message) => return fail(message.clone(), "worktree"),
            _ => return Err(self.pause("Making the worktree was cancelled.", "worktree")),
        }
        self.survey("look", Cause::Outside)?;

        let commands = run.flow.install.iter().cloned();
        let installs: Vec<_> =
            commands.map(|command| Install { command, packages: Vec::new() }).collect();
        if let Some(output) = self.install(&installs, Cause::Check)? {
            return fail(
                format!("The set-up failed.\n{}", truncate_start(&output, 2000)),
                "install",
            );
        }
        let checks = run.required_checks();
        for (at, (_, check)) in checks.iter().enumerate() {
            self.check(&format!("check.{at}"), check, Status::Fail)?;
        }
        if !checks.is_empty() {
            self.survey("checked", Cause::Check)?;
        }
        Ok(FlowDecision::Opened)
    }
}

impl FlowDriver {
    fn plan_card(&self) -> Card {
        let flow = &self.flow;
        let left_out = flow
            .start
            .dirty
            .then_some("Your uncommitted edits are left out: the run starts from HEAD.");
        let width = flow.workflow.steps.iter().map(|step| step.id.len()).max().unwrap_or_default();
        let steps = flow
            .workflow
            .steps
            .iter()
            .map(|step| format!("{:width$}  {}", step.id, self.outline(step)));
        let sections = vec![
            Section::new("", Tone::Plain, [first_line(&flow.title, 200)]),
            Section::new(
                "",
                Tone::Warning,
                left_out.into_iter().chain(self.setup.notes.iter().map(String::as_str)),
            ),
            Section::new("Steps", Tone::Plain, steps),
            Section::new("Terms", Tone::Plain, self.terms()),
        ];
        Card {
            title: format!("PLAN {} in {}", flow.name, self.setup.repo.display()),
            plan: Some(flow.plan()),
            sections,
            choices: vec![
                Choice::likely(Word::Approve, "run this plan; you are asked again before it lands"),
                Choice::likely(Word::Reject, "run nothing"),
                Choice::likely(Word::Stop, "leave it for later"),
            ],
            ..Card::default()
        }
    }

    /// What a step is, and where it leads.
    pub(super) fn outline(&self, step: &Step) -> String {
        let mut parts = vec![match &step.kind {
            StepKind::Agent { seat, .. } => {
                format!("{} ({})", seat.name, seat.profile.engine.name())
            }
            StepKind::Run(command) => command.command.to_string(),
            StepKind::Checks(checks) => count(checks.len(), "check"),
            StepKind::Panel { seats, agree, .. } => {
                format!("panel, {agree} of {} to approve", seats.len())
            }
            StepKind::Ask(_) => "you see the change".into(),
        }];
        parts.extend(step.when.map(|when| {
            format!(
                "if {} {}",
                self.step(when.step).id,
                if when.passed { "passes" } else { "fails" }
            )
        }));
        parts.extend(step.optional.then(|| "optional".into()));
        parts.extend(step.send_back.as_ref().map(|edge| {
            let to: Vec<_> = edge.to.iter().map(|target| self.step(*target).id.as_str()).collect();
            let by = match (&step.kind, edge.by) {
                (StepKind::Ask(_), _) => " on `revise`".into(),
                (_, Decider::Rule) => format!(", {}", count(edge.rounds as usize, "round")),
                (_, Decider::Judge) => {
                    format!(" by the judge, {}", count(edge.rounds as usize, "round"))
                }
                (_, Decider::Supervisor) => {
                    format!(" by the supervisor, {}", count(edge.rounds as usize, "round"))
                }
            };
            format!("back to {}{by}", to.join(" and "))
        }));
        parts.join("; ")
    }

    fn terms(&self) -> Vec<String> {
        let flow = &self.flow;
        let landing = match (flow.land, &flow.start.branch) {
            (Destination::Current, Some(branch)) => format!(", and lands one commit on {branch}"),
            (Destination::Current, None) => {
                ". HEAD is detached, so it will pause before landing".into()
            }
            (Destination::Branch, _) => ", and leaves one commit on its own branch".into(),
        };
        let mut terms = vec![format!("It works in a worktree of its own{landing}.")];
        let is_judged =
            |step: &Step| step.send_back.as_ref().is_some_and(|edge| edge.by == Decider::Judge);
        if flow.workflow.steps.iter().any(is_judged) {
            terms.push(match (&flow.judge, &self.setup.router) {
                (Judge::Model, Router::Model { provider, model, .. }) => format!(
                    "The judge is {model} on {provider}, which is sent the brief and the findings."
                ),
                (Judge::Script(_), _) => "The judge is a file of answers.".into(),
                _ => "The judge is fixed rules: act on blockers and majors, and skip the rest."
                    .into(),
            });
        }
        let cost = flow.ceilings.cost_usd.map(|usd| format!("${usd:.2}, ")).unwrap_or_default();
        terms.push(format!(
            "It pauses at {cost}{} agent calls or {} step runs.",
            flow.ceilings.calls, flow.ceilings.steps
        ));
        terms.push(
            "When a step changes the dependencies, the project's package manager installs them."
                .into(),
        );
        terms
    }
}
