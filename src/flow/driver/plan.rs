//! The card on which a person approves a workflow's plan.

use super::outline::outline;
use super::state::FlowDriver;
use super::steps::is_decided_by;
use crate::core::sections;
use crate::core::words::{self, Occasion};
use crate::protocol::{
    Card, Choice, Decider, Destination, Judge, Proving, PullTerms, RepoConfig, Router, Section,
    Tone, Word,
};
use crate::text::first_line;
use crate::view::{describe_challenge, describe_images, describe_watch, format};

/// Builds the card that shows the steps and all that a yes allows.
pub(super) fn plan_card(run: &FlowDriver) -> Card {
    let flow = &run.flow;
    let sections = vec![
        Section::new("", Tone::Plain, [first_line(&flow.title, 200)]),
        Section::new("", Tone::Warning, warnings(run)),
        Section::quote("You said", &run.record.brief.said().join("\n")),
        Section::new("Steps", Tone::Plain, step_lines(run)),
        Section::new("Terms", Tone::Plain, terms(run)),
        sections::sandbox_warnings(&run.record),
    ];
    let mut choices = vec![
        Choice::likely(Word::Approve, "run this plan; you are asked again before it lands"),
        Choice::likely(Word::Reject, "run nothing"),
        Choice::likely(Word::Stop, "leave it for later"),
    ];
    words::offer(&run.record, Occasion::Plan, &mut choices);

    // A person who typed `pr` has named no workflow.
    let (subject, action) = match run.adoption() {
        Some(_) => ("a pull request", "Prepare"),
        None => (flow.name.as_str(), "Start the workflow"),
    };
    let repo = run.setup.repo.display();
    Card {
        title: format!("PLAN {subject} in {repo}"),
        headline: format!("{action} {subject} in {repo}"),
        plan: Some(flow.plan_after(run.setup.follows.as_ref())),
        sections,
        choices,
        ..Card::default()
    }
}

fn warnings(run: &FlowDriver) -> Vec<&str> {
    let mut warnings = Vec::new();
    if run.flow.start.dirty {
        warnings.push("Your uncommitted edits are left out: the run starts from HEAD.");
    }
    warnings.extend(run.setup.notes.iter().map(String::as_str));
    warnings
}

/// A line for each step, unless the work was done in an earlier run.
fn step_lines(run: &FlowDriver) -> Vec<String> {
    if run.adoption().is_some() {
        return Vec::new();
    }
    let steps = &run.flow.workflow.steps;
    let width = steps.iter().map(|step| step.id.len()).max().unwrap_or_default();
    steps.iter().map(|step| format!("{:width$}  {}", step.id, outline(run, step))).collect()
}

/// What else a yes allows, a sentence at a time.
fn terms(run: &FlowDriver) -> Vec<String> {
    let mut terms = vec![format!("It works in a worktree of its own{}.", landing_clause(run))];
    if let Some(PullTerms { route, watch, .. }) = &run.record.pull.terms {
        terms.push(format!(
            "Once you approve the change, it is pushed to {}, for a pull request into {} of {}.",
            route.push.name, route.base, route.target.name
        ));
        terms.extend(watch.map(describe_watch));
    }
    if run.flow.workflow.steps.iter().any(|step| is_decided_by(step, Decider::Judge)) {
        terms.push(judge_term(run));
    }
    terms.push(ceiling_term(run));

    if run.record.sandbox.why_not_confined().is_none() {
        let term = "Its commands run in a sandbox that guards your files and secrets. \
                    The network is open.";
        terms.push(term.into());
    }
    terms.push(
        "When a step changes the dependencies, the project's package manager installs them.".into(),
    );
    terms.push("It gets copies of your ignored files, except those that may hold a secret.".into());
    terms.extend(proof_terms(run));

    terms.extend(describe_images(&run.record.conversations.images));
    if run.flow.commit.has_a_hook {
        terms.push("The commit's message is first checked by your commit-msg hook.".into());
    }
    let copies = format::list(&extra_copies(&run.setup.config));
    if !copies.is_empty() {
        terms.push(format!("It also gets copies of {copies}, which agents can read."));
    }
    terms
}

/// Where the commit goes, as the end of a sentence.
fn landing_clause(run: &FlowDriver) -> String {
    match run.flow.land {
        Destination::Current => match &run.flow.start.branch {
            Some(branch) => format!(", and lands one commit on {branch}"),
            None => ". HEAD is detached, so it will pause before landing".into(),
        },
        Destination::Branch => match &run.flow.commit.branch {
            Some(branch) if run.record.pull.sent.is_some() => {
                format!(", and adds one commit to {branch}")
            }
            Some(_) if run.has_adopted_a_commit() => String::new(),
            Some(branch) => format!(", and leaves one commit on the new branch {branch}"),
            None => ", and leaves one commit on its own branch".into(),
        },
    }
}

fn judge_term(run: &FlowDriver) -> String {
    match (&run.flow.judge, &run.setup.router) {
        (Judge::Model, Router::Model { provider, model, .. }) => {
            format!("The judge is {model} on {provider}, which is sent the brief and the findings.")
        }
        (Judge::Script(_), _) => "The judge is a file of answers.".into(),
        _ => "Fixed rules judge the findings: only blockers and major ones go back.".into(),
    }
}

fn ceiling_term(run: &FlowDriver) -> String {
    let ceilings = run.record.spend.ceilings;
    let cost = ceilings.cost_usd.map(|usd| format!("${usd:.2}, ")).unwrap_or_default();
    format!(
        "It pauses if it reaches {cost}{} agent calls or {} step runs.",
        ceilings.calls, ceilings.steps
    )
}

fn proof_terms(run: &FlowDriver) -> Vec<String> {
    let mut terms = Vec::new();
    if run.record.proof.mode != Proving::Off {
        let term = "Once the checks pass, the tests run again on copies, with the old code and \
                    the old tests.";
        terms.push(term.into());
    }
    if let Some(challenger) = &run.record.challenge.wanted {
        terms.push(
            "Once the checks pass, a second agent is called to write tests against the change:"
                .into(),
        );
        terms.extend(describe_challenge(challenger).iter().map(|line| format!("  {line}")));
    }
    terms
}

/// The paths that the repository's settings add to a worktree.
fn extra_copies(RepoConfig { copy, neighbours, .. }: &RepoConfig) -> Vec<String> {
    let neighbours = neighbours.iter().map(|folder| folder.display().to_string());
    neighbours.chain(copy.iter().cloned()).collect()
}
