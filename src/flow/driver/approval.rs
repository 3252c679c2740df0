//! An `ask`: a person is shown the exact bytes, once they are proven.

use super::account::judge_section;
use super::commands::settle_the_standing;
use super::landing::pause_on_objections;
use super::message::{commit_message, reword};
use super::publishing;
use super::refresh::refresh;
use super::state::FlowDriver;
use crate::core::words::Occasion;
use crate::core::{Bounds, Next, Resumable, ReviewCard, Scope, sections};
use crate::protocol::{
    Access, Approval, Attendance, Card, Cause, Choice, Contract, FindingStatus, Fingerprint,
    FlowDecision, Halt, Key, Place, Plan, Proposal, Section, Span, Status, StepIndex, StepKind,
    StepResult, Tone, Word,
};
use crate::text::{count, safe_line};
use crate::view::{plan_sections, pull_terms_sections};

/// Takes the `ask` at `index` to its answer, from a person or from the command line.
pub(super) fn approve(
    run: &FlowDriver,
    index: StepIndex,
    question: &str,
) -> Resumable<FlowDecision> {
    let scope = run.at(Place::Step(index));
    let was_asked = scope.has(Key::Answer);
    if !was_asked {
        // A question about a plan, or about tests that are still red, comes before any proof.
        if run.steps.graph.builders_follow(index) {
            refresh(scope, Cause::Outside, &Bounds::default())?;
        } else {
            settle_the_standing(run, scope)?;
        }
    }
    let change = change_shown(scope).ok_or_else(|| scope.mismatch(Key::All))?;
    let approval = Approval {
        tree: change.to.tree.clone(),
        base: run.record.tree.base.clone(),
        files: scope.fingerprints(Key::Files, &change)?.to_vec(),
    };

    let mut unreviewed: &[Fingerprint] = &[];
    if !was_asked {
        if let Some(decision) = answer_without_a_person(run, index, &approval)? {
            return Ok(decision);
        }
        if let Some(from) = run.steps.last_reviewed.clone() {
            unreviewed = scope.fingerprints(Key::Unreviewed, &Span { from, to: change.to })?;
        }
    }

    let card = || approval_card(run, index, question, &approval.files, unreviewed);
    let answer = scope.ask(Key::Answer, card)?;
    match answer.word {
        Word::Approve | Word::Accept => Ok(FlowDecision::Approved(index, approval)),
        Word::Revise => Ok(FlowDecision::Ended(index, Box::new(revision(run, &answer.text)))),
        Word::Reject => Ok(rejection(scope, &answer.text)),
        Word::Message => reword(run, scope, &answer.text),
        Word::Title | Word::Body => publishing::rewrite(run, answer),
        _ => Err(Next::Record(scope.act_on(answer)?).into()),
    }
}

/// What `--unattended` or `--answer` decides. Nothing if a person is there to be asked.
fn answer_without_a_person(
    run: &FlowDriver,
    index: StepIndex,
    approval: &Approval,
) -> Resumable<Option<FlowDecision>> {
    let scope = run.at(Place::Step(index));
    let decision = match &run.record.consent.attendance {
        Attendance::Person => return Ok(None),
        Attendance::Unattended => FlowDecision::Skipped(index, "unattended".into()),
        Attendance::Preset { approved: false, note } => rejection(scope, note),
        Attendance::Preset { approved: true, .. } => {
            let objections = run.record.objections();
            if !objections.is_empty() {
                return Err(pause_on_objections(scope, &objections));
            }
            FlowDecision::Approved(index, approval.clone())
        }
    };
    Ok(Some(decision))
}

/// The change that the card showed. An answer is for that, whatever has happened since.
fn change_shown(scope: Scope<'_>) -> Option<Span> {
    let tree = &scope.record.tree;
    let mut change = tree.so_far.clone()?;
    if let Some(memo) = scope.memo(Key::Answer)
        && let Some(last_look) = tree.stretches.iter().take(memo.surveys).next_back()
    {
        change.to = last_look.span.to.clone();
    }
    Some(change)
}

/// Fails the run. A rejection from `--answer` does not apply after a resume, so a person is
/// asked then.
fn rejection(scope: Scope<'_>, note: &str) -> FlowDecision {
    let reason = format!("The change was rejected. {note}");
    let halt = scope.halt(Status::Fail, reason.trim_end(), Key::All);
    FlowDecision::Halted(Halt { needs_person: true, ..halt })
}

/// The step's result when a person sends the work back with `note`.
fn revision(run: &FlowDriver, note: &str) -> StepResult {
    // The findings that the note names are open again, so that the next review settles them.
    let findings = run.record.findings.named_in(note).into_iter();
    StepResult {
        said: note.to_owned(),
        findings: findings
            .map(|finding| finding.now(FindingStatus::Open, "sent back by you"))
            .collect(),
        ..StepResult::new(false, "the developer asked for a revision", note)
    }
}

/// Shows what the builders may now do, if the person's last word changed their seats.
pub(super) fn recast_builders(run: &FlowDriver) -> Section {
    if !matches!(run.record.last_word(), Some(Word::Worker | Word::LetTest)) {
        return Section::default();
    }
    let mut seats = run.flow.plan().seats;
    seats.retain(|(_, access)| *access == Access::Write);
    let [seats, _] = plan_sections(&Plan { seats, commands: Vec::new() });
    Section { heading: "From now on".into(), ..seats }
}

fn approval_card(
    run: &FlowDriver,
    index: StepIndex,
    question: &str,
    files: &[Fingerprint],
    unreviewed: &[Fingerprint],
) -> Card {
    let is_final = !run.steps.graph.builders_follow(index);
    let proposal = if is_final { publishing::proposal(run) } else { None };
    let occasion = match (run.adoption(), is_final) {
        (Some(_), _) => Occasion::Proposal,
        (None, true) => Occasion::Review,
        (None, false) => Occasion::Step,
    };
    let approval = match proposal {
        Some(_) => "push exactly these bytes, and send this text",
        None => "accept exactly these bytes",
    };
    let review = ReviewCard {
        occasion,
        approval,
        choices: own_choices(run, index, proposal.as_ref()),
        opening: opening(run, index, if proposal.is_some() { "" } else { question }),
        dissent: dissent(run, files, unreviewed),
        requirements: requirements(run),
        message: if is_final { message_section(run, files) } else { Section::default() },
    };
    Card {
        plan: run.adopted_passes().map(|_| run.setup.plan()),
        proposal: proposal.map(Box::new),
        title: format!("APPROVE {}", run.flow.title),
        headline: format!("Review the work: {}", run.flow.title),
        details: sections::filled([files_section(files)]),
        ..run.record.review_card(review)
    }
}

fn own_choices(run: &FlowDriver, index: StepIndex, proposal: Option<&Proposal>) -> Vec<Choice> {
    let mut choices = Vec::new();
    // An earlier run's change is proposed as it stands, or not at all.
    let may_reword = match run.adoption() {
        Some(adoption) => adoption.commit.is_none() && !run.flow.commit.has_a_hook,
        None => !run.steps.graph.builders_follow(index),
    };
    if run.adoption().is_none() && run.steps.way_back(index).is_some() {
        choices.push(Choice::likely(Word::Revise, "send it back with a note"));
    }
    if may_reword {
        choices.push(Choice::other(Word::Message, "replace the commit's message"));
    }
    if let Some(proposal) = proposal {
        choices.extend(publishing::choices(proposal));
    }
    choices.push(Choice::likely(Word::Reject, "fail the run; its worktree is kept"));
    choices.push(Choice::likely(Word::Stop, "pause the run"));
    choices
}

/// The question, the pull request's terms, and what the steps that only read have to show for this
/// question, such as a plan.
fn opening(run: &FlowDriver, ask: StepIndex, question: &str) -> Vec<Section> {
    let mut sections = vec![Section::new("", Tone::Plain, question.lines()), recast_builders(run)];
    if let Some(terms) = &run.record.pull.terms
        && !run.steps.graph.builders_follow(ask)
        && !publishing::is_replying(run)
    {
        sections.extend(pull_terms_sections(terms));
    }
    for index in &run.step(ask).consumes {
        let step = run.step(*index);
        if matches!(step.kind, StepKind::Agent { reply: None, .. }) && !step.is_builder() {
            sections
                .push(Section::reply(format!("From {}", step.id), &run.steps[*index].result.reply));
        }
    }
    sections
}

fn dissent(run: &FlowDriver, files: &[Fingerprint], unreviewed: &[Fingerprint]) -> Vec<Section> {
    let mut objections = Vec::new();
    for step in run.steps.indices() {
        for objection in &run.steps[step].result.dissent {
            objections.push(format!("{}, {objection}", run.step(step).id));
        }
    }
    let is_in_the_change =
        |changed: &&Fingerprint| files.iter().any(|file| file.path == changed.path);
    let unreviewed = unreviewed.iter().filter(is_in_the_change).map(|file| safe_line(&file.path));
    vec![
        Section::new("Reviews that asked for changes", Tone::Warning, objections),
        Section::new("Changed after the last review", Tone::Warning, unreviewed),
        Section { tone: Tone::Quiet, ..judge_section(run) },
    ]
}

/// What each step that checks the work against the task has found, and the supervisor.
fn requirements(run: &FlowDriver) -> Vec<Section> {
    let mut sections = Vec::new();
    for step in run.steps.indices() {
        if run.step(step).contract() == Some(Contract::Requirements) {
            let result = &run.steps[step].result;
            sections
                .push(Section::quote(format!("Requirements: {}", result.summary), &result.reply));
        }
    }
    sections.push(Section::quote("The supervisor's result", &run.supervision.result));
    sections
}

fn message_section(run: &FlowDriver, files: &[Fingerprint]) -> Section {
    if files.is_empty() {
        return Section::new("", Tone::Plain, ["Nothing has changed, so nothing will land."]);
    }
    if run.has_adopted_a_commit() {
        return Section::default();
    }
    let heading = if run.setup.config.signoff {
        "The commit's message, which gets your sign-off"
    } else {
        "The commit's message"
    };
    Section::quote(heading, &commit_message(run))
}

fn files_section(files: &[Fingerprint]) -> Section {
    let paths = count(files.len(), "path");
    let heading =
        format!("Your approval covers exactly these files: {paths}, with mode and SHA-256");
    Section::new(heading, Tone::Quiet, files.iter().map(file_line))
}

fn file_line(file: &Fingerprint) -> String {
    // A line break in a name must not pose as another file.
    let path = safe_line(&file.path);
    match file.sha256.get(..12) {
        Some(hash) => format!("{} {hash}  {path}", file.mode),
        None => format!("{:19}  {path}", "deleted"),
    }
}
