//! A step that is one agent's call.

use super::findings::{filed, findings_for};
use super::panel::{panel_step, review_by};
use super::prompt::step_prompt;
use super::seat::{call_for, call_on, consult, pause_on};
use super::state::FlowDriver;
use crate::core::{Call, Edits, Go, Replied, Scope, Stretch};
use crate::flow::reply::{Gaps, Report, Requirements, Resolutions, Resolved, Review, each_once};
use crate::protocol::{
    Access, Cause, Contract, Effect, Finding, FindingStatus, Key, Outcome, Place, Seat, StepIndex,
    StepResult,
};
use crate::text::{count, first_line};
use crate::view::format;

pub(super) fn agent_step(
    run: &FlowDriver,
    index: StepIndex,
    seat: &Seat,
    access: Access,
) -> Go<StepResult> {
    let (scope, contract) = (run.at(Place::Step(index)), run.step(index).contract());
    if contract == Some(Contract::Findings) && access != Access::Write {
        return panel_step(run, index);
    }
    let call = call_on(seat, &run.step(index).id, Key::Call, access);
    if access != Access::Write {
        let result = match reply_of(run, index, &call)? {
            Err(silence) if silence.blocked || contract.is_some() => {
                return Err(pause_on(scope, [&silence]));
            }
            heard => heard.unwrap_or_else(|silence| {
                StepResult::new(false, first_line(&silence.reason, 200), silence.reason)
            }),
        };
        return match run.step(index).writes.is_empty() {
            true => Ok(result),
            false => account_for_edits(run, index, Cause::Worker, result),
        };
    }

    let call = Call { session: scope.session(seat), bounds: run.steps.bounds(index), ..call };
    // Its edits are looked at before its reply, which may need a second, read-only call.
    let edits = match first_call(run, index, &call)? {
        Err(silence) if silence.blocked => return Err(pause_on(scope, [&silence])),
        Err(silence) => StepResult::new(false, first_line(&silence.reason, 200), silence.reason),
        Ok(()) => StepResult::new(true, "", ""),
    };
    let edits = account_for_edits(run, index, Cause::Worker, edits)?;
    let question = run.record.question_card(|| None).filter(|_| contract.is_none());
    if question.is_some() || scope.has(Key::Question) {
        let answer = &scope.ask(Key::Question, || question.unwrap_or_default())?.text;
        if !answer.is_empty() {
            let asked = run.record.conversations.replies.last().map_or("", |it| &it.text);
            let said = format!("In answer to the builder's question: {answer}");
            return Ok(StepResult { said, ..StepResult::new(true, "asked a question", asked) });
        }
    }
    if !edits.passed {
        return Ok(edits);
    }
    let reply = reply_of(run, index, &call)?.map_err(|silence| pause_on(scope, [&silence]))?;
    let measured =
        format!("What dev-agent measured: {} ({})", edits.summary, format::list(&edits.files));
    Ok(StepResult {
        summary: if reply.passed { edits.summary } else { reply.summary },
        reply: if contract == Some(Contract::Report) {
            format!("{}\n{measured}", reply.reply)
        } else {
            reply.reply
        },
        change: edits.change,
        files: edits.files,
        ..reply
    })
}

fn first_call(run: &FlowDriver, index: StepIndex, call: &Call<'_>) -> Go<Replied<()>> {
    let (scope, prompt) = (run.at(Place::Step(index)), || step_prompt(run, index));
    let heard = match run.step(index).contract() {
        None => scope.call(call, None, prompt),
        Some(Contract::Findings) => call_for::<Review>(scope, call, prompt),
        Some(Contract::Requirements) => call_for::<Requirements>(scope, call, prompt),
        Some(Contract::Resolutions) => call_for::<Resolutions>(scope, call, prompt),
        Some(Contract::Gaps) => call_for::<Gaps>(scope, call, prompt),
        Some(Contract::Report) => call_for::<Report>(scope, call, prompt),
    };
    Ok(heard?.map(drop))
}

fn reply_of(run: &FlowDriver, index: StepIndex, call: &Call<'_>) -> Go<Replied<StepResult>> {
    let (scope, prompt) = (run.at(Place::Step(index)), || step_prompt(run, index));
    match run.step(index).contract() {
        None => {
            let heard = scope.call(call, None, prompt)?;
            Ok(heard
                .map(|report| StepResult::new(true, first_line(&report.text, 80), &report.text)))
        }
        Some(Contract::Findings) => review_by(run, index, std::slice::from_ref(call)).map(Ok),
        Some(Contract::Requirements) => {
            consult(scope, call, prompt, |form| Ok(requirements(&form)))
        }
        Some(Contract::Report) => consult(scope, call, prompt, |form| Ok(report(form))),
        Some(Contract::Resolutions) => {
            consult(scope, call, prompt, |form| resolutions(&form, &findings_for(run, index)))
        }
        Some(Contract::Gaps) => consult(scope, call, prompt, |Gaps { gaps }| {
            let [earlier, gaps] =
                filed(run, index, gaps.into_iter().map(|gap| (call.seat.name.clone(), gap.into())));
            let result = StepResult::new(true, count(gaps.len(), "gap"), Finding::listed(&gaps));
            Ok(StepResult { findings: [earlier, gaps].concat(), ..result })
        }),
    }
}

/// Holds a step's edits against its `protect` and `writes`, and installs what it needs.
pub(super) fn account_for_edits(
    run: &FlowDriver,
    index: StepIndex,
    cause: Cause,
    result: StepResult,
) -> Go<StepResult> {
    let (scope, step) = (run.at(Place::Step(index)), run.step(index));
    let edits = scope.settle_edits(cause, &run.steps.bounds(index))?;
    let (changes, trespass, mut faults) = (edits.changes(), edits.trespass(), Vec::new());
    if !edits.missing.is_empty() {
        faults.push(format!("it did not write {}", edits.missing.join(", ")));
    }
    if !trespass.is_empty() {
        faults.push(format!(
            "it changed protected paths, which were put back: {}",
            format::list(&trespass)
        ));
    }
    let mut install_output = None;
    if run.steps.graph.is_closing(index) {
        faults.extend(collect_artefacts(scope, &edits, &step.writes)?);
    } else {
        // Even a step that failed leaves a manifest that the next one needs installed.
        install_output = scope.install(&edits.installs, Cause::Install)?;
    }
    faults.extend(
        install_output.iter().map(|_| "its dependencies could not be installed".to_owned()),
    );
    let summary = match edits.span() {
        _ if !result.summary.is_empty() => result.summary,
        Some(_) => format::changes(&changes),
        None => "changed nothing".into(),
    };
    let files = changes.paths().map(str::to_owned).filter(|path| !trespass.contains(path));
    let result = StepResult { summary, change: edits.span(), files: files.collect(), ..result };
    if faults.is_empty() {
        return Ok(result);
    }
    let summary = faults.join("; ");
    let reply =
        [result.reply, format!("The step failed: {summary}."), install_output.unwrap_or_default()];
    Ok(StepResult { passed: false, summary, reply: reply.join("\n").trim().to_owned(), ..result })
}

/// After the last `ask`, what a step writes is kept beside the run and does not land.
fn collect_artefacts(scope: Scope<'_>, edits: &Edits<'_>, writes: &[String]) -> Go<Option<String>> {
    let Some(span) = edits.span() else { return Ok(None) };
    let collect = || Effect::Collect { span, globs: writes.to_vec() };
    let Outcome::Kept(kept) = scope.effect(Key::Collect, "artefacts", collect)? else {
        return Err(scope.mismatch(Key::Collect));
    };
    let (unwatched, watched): (Vec<&Stretch>, Vec<_>) =
        edits.stretches.iter().partition(|it| it.cause == Cause::Unwatched);
    let spans =
        |stretches: &[&Stretch]| stretches.iter().map(|it| it.span.clone()).collect::<Vec<_>>();
    if !watched.is_empty() {
        scope.put_back(Key::Restore, &spans(&watched), &[])?;
    }
    // The rest of what we did not watch may be the person's.
    if !unwatched.is_empty() && !writes.is_empty() {
        scope.put_back(&Key::Restore.then(Key::Again), &spans(&unwatched), writes)?;
    }
    let strayed = watched.iter().any(|stretch| stretch.changes.total_files > kept.len());
    Ok(strayed.then(|| {
        "after the approval it changed paths outside its `writes`, which were put back".into()
    }))
}

fn requirements(Requirements { requirements }: &Requirements) -> StepResult {
    if requirements.is_empty() {
        return StepResult::new(
            false,
            "no requirement was listed",
            "The goal check listed no requirement.",
        );
    }
    let unmet = requirements.iter().filter(|it| !it.met).count();
    let shown = requirements.iter().filter(|it| unmet == 0 || !it.met);
    let lines = shown.map(|it| {
        format!("{}: {}\n  {}", if it.met { "Met" } else { "Not met" }, it.text, it.evidence)
    });
    let summary = format!(
        "{} of {} met",
        requirements.len() - unmet,
        count(requirements.len(), "requirement")
    );
    StepResult::new(unmet == 0, summary, lines.collect::<Vec<_>>().join("\n"))
}

fn report(report: Report) -> StepResult {
    let listed = |items: Vec<String>| (!items.is_empty()).then(|| items.join(", "));
    let claims = [
        ("Files claimed", listed(report.files)),
        ("Commits claimed", listed(report.commits)),
        ("Checks claimed", report.ci),
        ("Notes", report.notes),
    ];
    let claims = claims.into_iter().filter_map(|(name, text)| Some(format!("\n{name}: {}", text?)));
    StepResult::new(
        true,
        first_line(&report.summary, 80),
        report.summary.clone() + &claims.collect::<String>(),
    )
}

fn resolutions(
    Resolutions { resolutions }: &Resolutions,
    given: &[&Finding],
) -> Result<StepResult, String> {
    each_once(
        resolutions.iter().map(|it| &it.id),
        &given.iter().map(|it| it.id.clone()).collect::<Vec<_>>(),
    )?;
    let resolved = resolutions.iter().filter_map(|resolution| {
        let finding = given.iter().find(|finding| finding.id == resolution.id)?;
        let standing = match resolution.status {
            Resolved::Fixed => FindingStatus::Fixed,
            Resolved::Rejected => FindingStatus::Rejected,
            Resolved::Deferred => FindingStatus::Deferred,
        };
        let commit =
            resolution.commit.as_ref().map(|commit| format!(" (in {commit})")).unwrap_or_default();
        Some(finding.now(standing, format!("{}{commit}", resolution.note)))
    });
    let findings: Vec<_> = resolved.collect();
    let lines: Vec<_> = findings.iter().map(Finding::line).collect();
    let result = StepResult::new(
        true,
        format!("{} answered", count(findings.len(), "finding")),
        lines.join("\n"),
    );
    Ok(StepResult { findings, ..result })
}
