//! Why the run ended, and the report that plain output prints.

use super::account::{billing_section, record_sections, report_sections, step_summaries};
use super::landing::has_conflicted;
use super::pull_report;
use super::state::FlowDriver;
use super::steps::State;
use crate::core::{Closing, sections};
use crate::protocol::{
    Ending, Finding, FlowEnding, Halt, STOPPED_BY_HAND, Section, Signal, Status, StepIndex, Tone,
};
use crate::text::truncate_start;

const TOO_LATE: &str =
    "Your last note came too late for this run. Send it again with `resume --note`.";

/// Returns the run's status, exit code and report, once it has halted or been stopped.
pub(super) fn ending(run: &FlowDriver) -> Ending {
    let halt = run.halt.clone().unwrap_or_else(|| halt_for_the_signal(run));
    let exit_code = match run.record.signal {
        Some(signal) if halt.status != Status::Pass => signal.exit_code(),
        _ => halt.status.flow_exit_code(),
    };
    let closing = closing_sections(run, &halt);

    let mut report = record_sections(run);
    if run.record.standing().checks_pass() {
        report.extend(sections::verdict(&run.record));
    }
    report.extend(report_sections(run));
    report.extend(closing.iter().cloned());

    let findings = run.record.findings.outstanding().into_iter().map(Finding::line);
    let mut outcome =
        vec![Section::new("Findings that were skipped or are still open", Tone::Warning, findings)];
    outcome.extend(report_sections(run));
    outcome.extend(closing);

    let flow = Some(flow_ending(run, &halt));
    run.record.end(Closing { status: halt.status, exit_code, report, outcome, flow, answer: None })
}

fn halt_for_the_signal(run: &FlowDriver) -> Halt {
    let is_by_hand = run.record.signal == Some(Signal::Stop);
    Halt::new(Status::Paused, if is_by_hand { STOPPED_BY_HAND } else { "Stopped by a signal." })
}

/// The failing steps whose evidence the halt's reason does not give already.
fn unreported_failures(run: &FlowDriver, halt: &Halt) -> Vec<StepIndex> {
    let mut failing = run.steps.in_state(State::Failing);
    failing.retain(|step| !halt.reason.contains(&run.steps[*step].result.reply));
    failing
}

/// What went wrong, the pull request, and then the status.
fn closing_sections(run: &FlowDriver, halt: &Halt) -> Vec<Section> {
    let has_passed = halt.status == Status::Pass;
    let mut sections = Vec::new();
    if !run.record.consent.is_attended() {
        sections.push(billing_section(run));
    }
    if has_passed && run.builder_to_rerun.is_some() {
        sections.push(Section::new("", Tone::Warning, [TOO_LATE]));
    }
    for step in unreported_failures(run, halt) {
        let heading = format!("The last evidence from {}", run.step(step).id);
        sections
            .push(Section::quote(heading, &truncate_start(&run.steps[step].result.reply, 4000)));
    }
    sections.extend(pull_report::sections(run));
    let heading = format!("Run status: {}", halt.status.name());
    let mut status = Section::new(heading, halt.status.flow_tone(), halt.reason.lines());
    if !has_passed && let Some(folder) = &run.record.worktree {
        status.lines.push(format!("The work is in {}", folder.display()));
    }
    sections.push(status);
    sections
}

fn flow_ending(run: &FlowDriver, halt: &Halt) -> FlowEnding {
    let pull = &run.record.pull;
    let mut ending = FlowEnding {
        summary: halt.reason.clone(),
        commit: halt.commit.clone(),
        pull: pull.request().cloned(),
        steps: step_summaries(run),
        conflicted: has_conflicted(run),
        limit: None,
    };
    if ending.commit.is_none() && pull.sent.is_some() {
        ending.commit.clone_from(&pull.tip);
    }
    match (halt.status, unreported_failures(run, halt).first()) {
        (Status::Fail, Some(step)) => {
            ending.summary +=
                &format!("\n{}", truncate_start(&run.steps[*step].result.reply, 2000));
        }
        (Status::Paused, _) => ending.limit = run.record.limit_in_the_way().cloned(),
        _ => {}
    }
    ending
}
