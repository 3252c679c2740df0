//! A step that is one agent's call.

use super::edits::account_for_edits;
use super::findings::{file_findings, findings_for};
use super::panel::{panel_step, review_by};
use super::prompt::step_prompt;
use super::seat::{call_for, call_on, consult, pause_on};
use super::state::FlowDriver;
use crate::core::{Call, NoReply, Replied, Resumable};
use crate::flow::reply::{Gaps, Report, Requirements, Resolutions, Resolved, Review, each_once};
use crate::protocol::{
    Access, Cause, Contract, Finding, FindingStatus, Key, Place, Seat, StepIndex, StepResult,
};
use crate::text::{count, first_line};
use crate::view::format;

/// Calls the agent of the step at `index`, and returns how the step ended.
pub(super) fn agent_step(
    run: &FlowDriver,
    index: StepIndex,
    seat: &Seat,
    access: Access,
) -> Resumable<StepResult> {
    let step = run.step(index);
    let call = call_on(seat, &step.id, Key::Call, access);
    if access == Access::Write {
        builder_step(run, index, call)
    } else if step.contract() == Some(Contract::Findings) {
        panel_step(run, index)
    } else {
        read_only_step(run, index, &call)
    }
}

fn read_only_step(run: &FlowDriver, index: StepIndex, call: &Call<'_>) -> Resumable<StepResult> {
    let step = run.step(index);
    let result = match reply_of(run, index, call)? {
        Ok(result) => result,
        Err(no_reply) if no_reply.blocked || step.contract().is_some() => {
            return Err(pause_on(run.at(Place::Step(index)), [&no_reply]));
        }
        Err(no_reply) => failure_of(no_reply),
    };
    if step.writes.is_empty() {
        return Ok(result);
    }
    account_for_edits(run, index, Cause::Worker, result)
}

fn builder_step(run: &FlowDriver, index: StepIndex, call: Call<'_>) -> Resumable<StepResult> {
    let scope = run.at(Place::Step(index));
    let call = Call { session: scope.session(call.seat), bounds: run.steps.bounds(index), ..call };

    // Its edits are looked at before its reply, which may need a second, read-only call.
    let work = match first_call(run, index, &call)? {
        Ok(()) => StepResult::new(true, "", ""),
        Err(no_reply) if no_reply.blocked => return Err(pause_on(scope, [&no_reply])),
        Err(no_reply) => failure_of(no_reply),
    };
    let work = account_for_edits(run, index, Cause::Worker, work)?;
    if let Some(result) = pass_on_a_question(run, index)? {
        return Ok(result);
    }
    if !work.passed {
        return Ok(work);
    }

    let mut result =
        reply_of(run, index, &call)?.map_err(|no_reply| pause_on(scope, [&no_reply]))?;
    if run.step(index).contract() == Some(Contract::Report) {
        let files = format::list(&work.files);
        result.reply += &format!("\nWhat dev-agent measured: {} ({files})", work.summary);
    }
    if result.passed {
        result.summary = work.summary;
    }
    Ok(StepResult { change: work.change, files: work.files, ..result })
}

fn failure_of(no_reply: NoReply) -> StepResult {
    StepResult::new(false, first_line(&no_reply.reason, 200), no_reply.reason)
}

/// Asks the person any question that the builder ended with. If they answer, that ends the step.
fn pass_on_a_question(run: &FlowDriver, index: StepIndex) -> Resumable<Option<StepResult>> {
    let scope = run.at(Place::Step(index));
    let card = match run.step(index).contract() {
        None => run.record.question_card(|| None),
        Some(_) => None,
    };
    if card.is_none() && !scope.has(Key::Question) {
        return Ok(None);
    }
    let answer = &scope.ask(Key::Question, || card.unwrap_or_default())?.text;
    if answer.is_empty() {
        return Ok(None);
    }
    let question = run.record.conversations.replies.last().map_or("", |reply| &reply.text);
    Ok(Some(StepResult {
        said: format!("In answer to the builder's question: {answer}"),
        ..StepResult::new(true, "asked a question", question)
    }))
}

/// Has the agent do the work, without reading its reply yet.
fn first_call(run: &FlowDriver, index: StepIndex, call: &Call<'_>) -> Resumable<Replied<()>> {
    let scope = run.at(Place::Step(index));
    let prompt = || step_prompt(run, index);
    let reply = match run.step(index).contract() {
        None => scope.call(call, None, prompt),
        Some(Contract::Findings) => call_for::<Review>(scope, call, prompt),
        Some(Contract::Requirements) => call_for::<Requirements>(scope, call, prompt),
        Some(Contract::Resolutions) => call_for::<Resolutions>(scope, call, prompt),
        Some(Contract::Gaps) => call_for::<Gaps>(scope, call, prompt),
        Some(Contract::Report) => call_for::<Report>(scope, call, prompt),
    };
    Ok(reply?.map(drop))
}

/// Reads the agent's reply as the step's contract demands, and calls the agent if need be.
fn reply_of(run: &FlowDriver, index: StepIndex, call: &Call<'_>) -> Resumable<Replied<StepResult>> {
    let scope = run.at(Place::Step(index));
    let prompt = || step_prompt(run, index);
    match run.step(index).contract() {
        None => {
            let reply = scope.call(call, None, prompt)?;
            Ok(reply
                .map(|report| StepResult::new(true, first_line(&report.text, 80), &report.text)))
        }
        Some(Contract::Findings) => review_by(run, index, std::slice::from_ref(call)).map(Ok),
        Some(Contract::Requirements) => {
            consult(scope, call, prompt, |form| Ok(requirements_result(&form)))
        }
        Some(Contract::Report) => consult(scope, call, prompt, |form| Ok(report_result(form))),
        Some(Contract::Resolutions) => consult(scope, call, prompt, |form| {
            resolutions_result(&form, &findings_for(run, index))
        }),
        Some(Contract::Gaps) => {
            consult(scope, call, prompt, |form| Ok(gaps_result(run, index, call.seat, form)))
        }
    }
}

fn gaps_result(run: &FlowDriver, index: StepIndex, seat: &Seat, Gaps { gaps }: Gaps) -> StepResult {
    let remarks = gaps.into_iter().map(|gap| (seat.name.clone(), gap.into()));
    let filing = file_findings(run, index, remarks);
    let summary = count(filing.current.len(), "gap");
    let result = StepResult::new(true, summary, Finding::listed(&filing.current));
    StepResult { findings: filing.into_findings(), ..result }
}

fn requirements_result(Requirements { requirements }: &Requirements) -> StepResult {
    if requirements.is_empty() {
        return StepResult::new(
            false,
            "no requirement was listed",
            "The goal check listed no requirement.",
        );
    }
    let met = requirements.iter().filter(|requirement| requirement.met).count();
    let passed = met == requirements.len();

    // A failure goes back with only what is still to do.
    let mut lines = Vec::new();
    for requirement in requirements.iter().filter(|requirement| passed || !requirement.met) {
        let status = if requirement.met { "Met" } else { "Not met" };
        lines.push(format!("{status}: {}\n  {}", requirement.text, requirement.evidence));
    }
    let summary = format!("{met} of {} met", count(requirements.len(), "requirement"));
    StepResult::new(passed, summary, lines.join("\n"))
}

fn report_result(report: Report) -> StepResult {
    let mut reply = report.summary.clone();
    if !report.files.is_empty() {
        reply += &format!("\nFiles claimed: {}", report.files.join(", "));
    }
    if !report.commits.is_empty() {
        reply += &format!("\nCommits claimed: {}", report.commits.join(", "));
    }
    if let Some(checks) = report.ci {
        reply += &format!("\nChecks claimed: {checks}");
    }
    if let Some(notes) = report.notes {
        reply += &format!("\nNotes: {notes}");
    }
    StepResult::new(true, first_line(&report.summary, 80), reply)
}

/// Fails unless each of the `open` findings is answered exactly once.
fn resolutions_result(
    Resolutions { resolutions }: &Resolutions,
    open: &[&Finding],
) -> Result<StepResult, String> {
    each_once(resolutions.iter().map(|resolution| &resolution.id), open)?;

    let mut findings = Vec::new();
    for resolution in resolutions {
        let Some(finding) = open.iter().find(|finding| finding.id == resolution.id) else {
            continue;
        };
        let status = match resolution.status {
            Resolved::Fixed => FindingStatus::Fixed,
            Resolved::Rejected => FindingStatus::Rejected,
            Resolved::Deferred => FindingStatus::Deferred,
        };
        let mut note = resolution.note.clone();
        if let Some(commit) = &resolution.commit {
            note += &format!(" (in {commit})");
        }
        findings.push(finding.now(status, note));
    }

    let summary = format!("{} answered", count(findings.len(), "finding"));
    let lines: Vec<_> = findings.iter().map(Finding::line).collect();
    Ok(StepResult { findings, ..StepResult::new(true, summary, lines.join("\n")) })
}
