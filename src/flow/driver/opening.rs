//! Before any agent is paid: the plan, the worktree, the install, and the checks as they stand.

use super::message::{commit_message, refusal_of};
use super::outline::outline;
use super::state::FlowDriver;
use crate::core::words::{self, Occasion};
use crate::core::{Go, Next, sections};
use crate::protocol::{
    Authority, Card, Cause, Choice, Decider, Destination, Effect, FlowDecision, Install, Judge,
    Key, Outcome, Place, Proving, PullTerms, RepoConfig, Request, Router, Section, Status, Step,
    Tone, Word,
};
use crate::text::{first_line, truncate_start};
use crate::view::{describe_challenge, describe_images, describe_watch, format};

pub(super) fn open(run: &FlowDriver) -> Go<FlowDecision> {
    let scope = run.at(Place::Opening);
    let fail =
        |reason: String, retry| Ok(FlowDecision::Halted(scope.halt(Status::Fail, reason, retry)));
    // A change that needs no checks has one card, which shows the plan too.
    let is_checked = run.adopted_passes().is_some();
    if run.record.consent.is_attended() && run.record.worktree.is_none() && !is_checked {
        let said = scope.ask(Key::Plan, || plan_card(run))?;
        match said.word {
            Word::Approve => {}
            Word::Reject => {
                return fail("The plan was rejected, and nothing ran.".into(), Key::Plan);
            }
            _ => return Err(Next::Record(scope.act_on(said)?).into()),
        }
    }
    match scope.outcome(Key::Worktree, || {
        Ok(Request::new("worktree", Effect::OpenWorktree, Authority::Plan))
    })? {
        Outcome::Opened(_) => {}
        Outcome::Failed(message) => return fail(message.clone(), Key::Worktree),
        _ => return Err(scope.pause("Making the worktree was cancelled.", Key::Worktree)),
    }
    scope.survey(Key::Look, Cause::Outside)?;

    let installs: Vec<_> =
        run.flow.install.iter().filter(|_| !is_checked).cloned().map(Install::of).collect();
    if let Some(output) = scope.install(&installs, Cause::Check)? {
        return fail(
            format!("The set-up failed.\n{}", truncate_start(&output, 2000)),
            Key::Install,
        );
    }
    if let Some(adoption) = run.adoption() {
        return super::adopting::adopt(run, adoption);
    }
    if let Some(said) = refusal_of(run, scope, commit_message(run))? {
        let reason = format!(
            "Your commit-msg hook refuses the message for \"{}\", so no agent was called. Give one \
             that it takes with `dev-agent resume --message TEXT`.\n{said}",
            first_line(&commit_message(run), 100)
        );
        return fail(reason, Key::Message);
    }
    // Which projects of a monorepo count is known only once something has changed.
    let project = &run.record.checks.project;
    let mut checks: Vec<_> = run.record.checklist().checks().collect();
    checks.retain(|check| project.folder_of(&check.name).is_none() || project.areas.len() == 1);
    for (position, check) in checks.iter().enumerate() {
        scope.check_if_set_up(&Key::Check.then(Key::Nth(position)), check)?;
    }
    if !checks.is_empty() {
        scope.survey(Key::Checked, Cause::Check)?;
    }
    Ok(FlowDecision::Opened)
}

fn plan_card(run: &FlowDriver) -> Card {
    let flow = &run.flow;
    let left_out = flow
        .start
        .dirty
        .then_some("Your uncommitted edits are left out: the run starts from HEAD.");
    let width = flow.workflow.steps.iter().map(|step| step.id.len()).max().unwrap_or_default();
    let steps = flow
        .workflow
        .steps
        .iter()
        .map(|step| format!("{:width$}  {}", step.id, outline(run, step)));
    let sections = vec![
        Section::new("", Tone::Plain, [first_line(&flow.title, 200)]),
        Section::new(
            "",
            Tone::Warning,
            left_out.into_iter().chain(run.setup.notes.iter().map(String::as_str)),
        ),
        Section::quote("You said", &run.record.brief.said().join("\n")),
        Section::new("Steps", Tone::Plain, steps.filter(|_| run.adoption().is_none())),
        Section::new("Terms", Tone::Plain, terms(run)),
        sections::sandbox_warnings(&run.record),
    ];
    let mut choices = vec![
        Choice::likely(Word::Approve, "run this plan; you are asked again before it lands"),
        Choice::likely(Word::Reject, "run nothing"),
        Choice::likely(Word::Stop, "leave it for later"),
    ];
    words::offer(&run.record, Occasion::Plan, &mut choices);
    Card {
        title: format!("PLAN {} in {}", flow.name, run.setup.repo.display()),
        headline: format!("Start the workflow {} in {}", flow.name, run.setup.repo.display()),
        plan: Some(flow.plan_after(run.setup.follows.as_ref())),
        sections,
        choices,
        ..Card::default()
    }
}

fn terms(run: &FlowDriver) -> Vec<String> {
    let flow = &run.flow;
    let landing = match (flow.land, &flow.start.branch) {
        (Destination::Current, Some(branch)) => format!(", and lands one commit on {branch}"),
        (Destination::Current, None) => {
            ". HEAD is detached, so it will pause before landing".into()
        }
        (Destination::Branch, _) => match &flow.commit.branch {
            Some(branch) if run.record.pull.sent.is_some() => {
                format!(", and adds one commit to {branch}")
            }
            Some(_) if run.adoption().is_some_and(|it| it.commit.is_some()) => String::new(),
            Some(branch) => format!(", and leaves one commit on the new branch {branch}"),
            None => ", and leaves one commit on its own branch".into(),
        },
    };
    let mut terms = vec![format!("It works in a worktree of its own{landing}.")];
    if let Some(PullTerms { route, watch, .. }) = &run.record.pull.terms {
        terms.push(format!(
            "Once you approve the change, it is pushed to {}, for a pull request into {} of {}.",
            route.push.name, route.base, route.target.name
        ));
        terms.extend(watch.map(describe_watch));
    }
    let is_judged =
        |step: &Step| step.send_back.as_ref().is_some_and(|edge| edge.by == Decider::Judge);
    if flow.workflow.steps.iter().any(is_judged) {
        terms.push(match (&flow.judge, &run.setup.router) {
            (Judge::Model, Router::Model { provider, model, .. }) => format!(
                "The judge is {model} on {provider}, which is sent the brief and the findings."
            ),
            (Judge::Script(_), _) => "The judge is a file of answers.".into(),
            _ => "Fixed rules are the judge: act on blockers and majors, and skip the rest.".into(),
        });
    }
    let ceilings = run.record.spend.ceilings;
    let cost = ceilings.cost_usd.map(|usd| format!("${usd:.2}, ")).unwrap_or_default();
    terms.push(format!(
        "It pauses at {cost}{} agent calls or {} step runs.",
        ceilings.calls, ceilings.steps
    ));
    if run.record.sandbox.why_not_confined().is_none() {
        terms.push("Its commands run in a sandbox that guards your files and secrets. The network is open.".into());
    }
    terms.push(
        "When a step changes the dependencies, the project's package manager installs them.".into(),
    );
    terms.push("It gets copies of your ignored files, except those that may hold a secret.".into());
    terms.extend((run.record.proof.mode != Proving::Off).then(|| "Once the checks pass, the tests run again on copies, with the old code and the old tests.".into()));
    if let Some(challenger) = &run.record.challenge.wanted {
        terms.push(
            "Once the checks pass, a second agent is called to write tests against the change:"
                .into(),
        );
        terms.extend(describe_challenge(challenger).iter().map(|line| format!("  {line}")));
    }
    terms.extend(describe_images(&run.record.conversations.images));
    terms.extend(flow.commit.has_a_hook.then(|| "Your commit-msg hook is tried first.".into()));
    let RepoConfig { copy, neighbours, .. } = &run.setup.config;
    let copied = neighbours.iter().map(|it| it.display().to_string()).chain(copy.iter().cloned());
    let copied = format::list(&copied.collect::<Vec<_>>());
    terms.extend((!copied.is_empty()).then(|| format!("Agents can read its copies of {copied}.")));
    terms
}
