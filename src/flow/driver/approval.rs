//! An `ask`: a person is shown the exact bytes, once they are proven.

use super::FlowDriver;
use super::commands::{look_afresh, prove};
use super::ending::ruling_lines;
use super::landing::pause_on_objections;
use super::message::{commit_message, reword};
use super::publishing;
use crate::core::{Bounds, Go, Next, PROBE_HELP, ReviewFacts, Scope, sections, undo_choice};
use crate::protocol::*;
use crate::text::{count, safe_line};
use crate::view::{plan_sections, pull_terms_sections};

pub(super) fn approve(run: &FlowDriver, index: StepIndex, question: &str) -> Go<FlowDecision> {
    let scope = run.at(Place::Step(index));
    // A question about a plan, or about tests that are still red, comes before any proof.
    match (scope.has(Key::Answer), run.steps.builders_follow(index)) {
        (true, _) => {}
        (false, true) => look_afresh(scope, Cause::Outside, &Bounds::default())?,
        (false, false) => prove(run, scope)?,
    }
    let Some(mut change) = run.record.tree.so_far.clone() else {
        return Err(scope.mismatch(Key::All));
    };
    // An answer is for the tree that the card showed, whatever has happened since.
    let shown = scope
        .memo(Key::Answer)
        .and_then(|memo| run.record.tree.stretches.get(memo.surveys.checked_sub(1)?));
    change.to = shown.map_or(change.to, |stretch| stretch.span.to.clone());
    let files = scope.fingerprints(Key::Files, &change)?;
    let approval = Approval {
        tree: change.to.tree.clone(),
        base: run.record.tree.base.clone(),
        files: files.to_vec(),
    };
    let refuse = |note: &str| {
        let reason = format!("The change was rejected. {note}");
        // A file's no must not answer for the work that a resume brings.
        let halt = scope.halt(Status::Fail, reason.trim_end(), Key::All);
        Ok(FlowDecision::Halted(Halt { needs_person: true, ..halt }))
    };
    match &run.record.consent.attendance {
        _ if scope.has(Key::Answer) => {}
        Attendance::Person => {}
        Attendance::Unattended => return Ok(FlowDecision::Skipped(index, "unattended".into())),
        Attendance::Preset { approved: false, note } => return refuse(note),
        Attendance::Preset { .. } => {
            let objections = run.record.objections();
            if !objections.is_empty() {
                return Err(pause_on_objections(scope, &objections));
            }
            return Ok(FlowDecision::Approved(index, approval));
        }
    }

    let unreviewed = match run.steps.reviewed.clone().filter(|_| !scope.has(Key::Answer)) {
        Some(from) => scope.fingerprints(Key::Unreviewed, &Span { from, to: change.to.clone() })?,
        None => &[],
    };
    let said = scope.ask(Key::Answer, || approval_card(run, index, question, files, unreviewed))?;
    match said.word {
        Word::Approve => Ok(FlowDecision::Approved(index, approval)),
        Word::Revise => {
            let result = StepResult::new(false, "the developer asked for a revision", &said.text);
            // They are open again, so that the next review settles them.
            let named = run.record.findings.named_in(&said.text).into_iter();
            let findings =
                named.map(|it| it.now(FindingStatus::Open, "sent back by you")).collect();
            Ok(FlowDecision::Ended(
                index,
                Box::new(StepResult { said: said.text.clone(), findings, ..result }),
            ))
        }
        Word::Reject => refuse(&said.text),
        Word::Message => reword(run, scope, &said.text),
        Word::Title | Word::Body => publishing::rewrite(run, said),
        Word::Probe => scope
            .probe(run.record.proof_request(run.checklist().checks()))
            .map(|()| FlowDecision::Reopened(scope.place)),
        _ => amend(run, scope, said, &[]),
    }
}

/// The words that every card about the work offers.
pub(super) fn amendments(run: &FlowDriver) -> Vec<Choice> {
    let undo = undo_choice(&run.record);
    let check = Choice::other(Word::Check, "require another check");
    let workers = worker_choices(run).map(|it| Choice { likely: false, ..it });
    undo.into_iter().chain([check]).chain(workers).collect()
}

pub(super) fn worker_choices(run: &FlowDriver) -> impl Iterator<Item = Choice> {
    let builders = run.builder_seats();
    let switch = run.record.worker_choice().filter(|_| !builders.is_empty());
    run.checklist().let_test_choice(&builders).into_iter().chain(switch)
}

/// Just after `worker` or `let-test`, what the builders may now do.
pub(super) fn recast_builders(run: &FlowDriver) -> Section {
    let is_recast = matches!(&run.record.answered, Some((_, Reply::Said(said))) if matches!(said.word, Word::Worker | Word::LetTest));
    let seats = run.flow.plan().seats.into_iter();
    let seats = seats.filter(|(_, access)| is_recast && *access == Access::Write).collect();
    let [seats, _] = plan_sections(&Plan { seats, commands: Vec::new() });
    Section { heading: "From now on".into(), ..seats }
}

/// What the steps that only read have to show for this question, such as a plan.
fn notes_for(run: &FlowDriver, ask: StepIndex) -> impl Iterator<Item = Section> {
    let is_a_note = |step: &&StepIndex| {
        matches!(run.step(**step).kind, StepKind::Agent { reply: None, .. })
            && !run.step(**step).is_builder()
    };
    run.step(ask).consumes.iter().filter(is_a_note).map(|step| {
        Section::quote(format!("From {}", run.step(*step).id), &run.steps[*step].result.reply)
    })
}

/// What each step that checks the work against the task has found.
fn requirements(run: &FlowDriver) -> impl Iterator<Item = Section> {
    let steps =
        run.steps.indices().filter(|it| run.step(*it).contract() == Some(Contract::Requirements));
    steps
        .map(|step| &run.steps[step].result)
        .map(|it| Section::quote(format!("Requirements: {}", it.summary), &it.reply))
}

fn dissent(run: &FlowDriver) -> impl Iterator<Item = String> {
    run.steps.indices().flat_map(move |step| {
        run.steps[step]
            .result
            .dissent
            .iter()
            .map(move |said| format!("{}, {said}", run.step(step).id))
    })
}

fn approval_card(
    run: &FlowDriver,
    index: StepIndex,
    question: &str,
    files: &[Fingerprint],
    unreviewed: &[Fingerprint],
) -> Card {
    // A line break in a name must not pose as another file.
    let file = |it: &Fingerprint| match it.sha256.get(..12) {
        Some(hash) => format!("{} {hash}  {}", it.mode, safe_line(&it.path)),
        None => format!("{:19}  {}", "deleted", safe_line(&it.path)),
    };
    let passed = sections::passes(
        "Passed on this tree",
        run.proof().map(|it| it.passed).unwrap_or_default(),
    );
    let is_final = !run.steps.builders_follow(index);
    let unchecked = (is_final && passed.lines.is_empty())
        .then_some("No check has run: this workflow and this repository have none.");
    let ours = |it: &&Fingerprint| files.iter().any(|file| file.path == it.path);
    let heading = format!(
        "Your approval covers exactly these files: {}, with mode and SHA-256",
        count(files.len(), "path")
    );
    let message_heading = match run.setup.config.signoff {
        true => "The commit's message, which gets your sign-off",
        false => "The commit's message",
    };
    let is_committed = run.adoption().is_some_and(|it| it.commit.is_some());
    let proposal = publishing::proposal(run).filter(|_| is_final);
    let message = match (is_final, files.is_empty()) {
        (true, true) => {
            Section::new("", Tone::Plain, ["Nothing has changed, so nothing will land."])
        }
        (true, false) if is_committed => Section::default(),
        (true, false) => Section::quote(message_heading, &commit_message(run)),
        (false, _) => Section::default(),
    };
    let unreviewed = unreviewed.iter().filter(ours).map(|it| safe_line(&it.path));
    let facts = ReviewFacts {
        task: &run.setup.task,
        proof: vec![Section::new("", Tone::Warning, unchecked), passed],
        dissent: vec![
            Section::new("Reviews that asked for changes", Tone::Warning, dissent(run)),
            Section::new("Changed after the last review", Tone::Warning, unreviewed),
            Section::new("The judge", Tone::Quiet, ruling_lines(run)),
        ],
        requirements: requirements(run)
            .chain([Section::quote("The supervisor's result", &run.supervision.result)])
            .collect(),
        message,
    };
    let question = Some(question).filter(|_| proposal.is_none()).unwrap_or_default();
    let terms =
        run.record.pull.terms.as_ref().filter(|_| is_final && !publishing::is_replying(run));
    let opening = [Section::new("", Tone::Plain, question.lines()), recast_builders(run)]
        .into_iter()
        .chain(terms.into_iter().flat_map(pull_terms_sections));
    let sections = opening.chain(notes_for(run, index)).chain(run.record.review_sections(facts));
    let yes = if proposal.is_some() {
        "push exactly these bytes, and send this text"
    } else {
        "accept exactly these bytes"
    };
    let mut choices = vec![Choice::likely(Word::Approve, yes)];
    choices.extend(
        run.steps.way_back(index).map(|_| Choice::likely(Word::Revise, "send it back with a note")),
    );
    choices.extend(amendments(run));
    let can_probe = is_final && !files.is_empty() && run.checklist().checks().next().is_some();
    choices.extend(can_probe.then(|| Choice::other(Word::Probe, PROBE_HELP)));
    choices.extend(is_final.then(|| Choice::other(Word::Message, "replace the commit's message")));
    // An earlier run's change is proposed as it stands, or not at all.
    let may_reword = !is_committed && !run.flow.commit.has_a_hook;
    choices.retain(|it| {
        run.adoption().is_none()
            || it.word == Word::Approve
            || (it.word == Word::Message && may_reword)
    });
    choices.extend(proposal.iter().flat_map(publishing::choices));
    choices.extend([
        Choice::likely(Word::Reject, "fail the run; its worktree is kept"),
        Choice::likely(Word::Stop, "pause the run"),
    ]);
    let card = Card {
        plan: run.adopted_passes().map(|_| run.setup.plan()),
        proposal: proposal.map(Box::new),
        title: format!("APPROVE {}", run.flow.title),
        headline: format!("Review the work: {}", run.flow.title),
        tree: run.record.tree.id().cloned(),
        diff: run.record.tree.change(),
        sections: sections.collect(),
        details: sections::filled([Section::new(heading, Tone::Quiet, files.iter().map(file))]),
        choices,
        ..Card::default()
    };
    if run.adoption().is_some() { card } else { run.record.open_to_review(card) }
}

/// Acts on a word after which the card is shown again. `red` may be waived, required or not.
pub(super) fn amend(
    run: &FlowDriver,
    scope: Scope<'_>,
    said: &Said,
    red: &[String],
) -> Go<FlowDecision> {
    match said.word {
        Word::Waive => Err(Next::Record(run.checklist().waive(&said.text, red)).into()),
        Word::Check => Err(Next::Record(run.checklist().add(&said.text)).into()),
        Word::Worker => {
            Err(Next::Record(run.record.switch_worker(&said.text, |_| run.builder_seats())).into())
        }
        Word::Drop | Word::Comment => Err(Next::Record(scope.act_on_a_part(said)?).into()),
        Word::LetTest => Err(Next::Record(run.checklist().let_test(&run.builder_seats())).into()),
        _ => scope.offer_undo().map(|()| FlowDecision::Reopened(scope.place)),
    }
}
