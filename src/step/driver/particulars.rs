//! What a card says about the step that it proposes.

use super::candidate::errand;
use super::reasons::not_installed;
use super::step_loop::StepLoop;
use crate::core::{CheckRun, sections};
use crate::protocol::{Allow, Candidate, Effect, Failure, Hit, Intent, Section, Tone};
use crate::text::truncate;
use crate::view::format::list;

/// Few enough that the last of a failed check's lines is in sight on a small screen.
const EXCERPT_LINES: usize = 8;
const EXCERPT_WIDTH: usize = 160;
const HITS_SHOWN: usize = 5;
/// How stack frames and a package manager's last words start. They would push the error out.
const NOISE: [&str; 4] = ["at ", "npm notice", "ELIFECYCLE", "info Visit https://yarnpkg.com"];

/// Builds the sections that matter for this kind of step in particular.
pub(super) fn particulars(run: &StepLoop, candidate: &Candidate) -> Vec<Section> {
    let record = &run.record;
    let mut all = errand(run).map(|errand| errand.sections).unwrap_or_default();
    match candidate.effects.first() {
        None => {
            all.push(Section::new("What is needed", Tone::Plain, candidate.reason.lines()));
            all.extend(sections::concerns(record));
            all.extend(record.checklist().red_runs().map(excerpt));
            all.push(sections::old_failures(record));
            all.extend(record.revision_sections());
        }
        Some(Effect::Check(_)) => {
            all.extend(sections::concerns(record));
            all.extend(record.revision_sections());
            all.push(sections::sandbox(record));
            all.push(suggestions(run));
            if run.last_call().is_none() {
                all.push(sections::left_out(record));
            }
        }
        Some(Effect::Install(_)) => {
            let faults = record.checks.setup_faults.values().map(|(_, fault)| &fault.message);
            all.push(Section::new("", Tone::Warning, faults));
            all.extend([sections::sandbox_warnings(record), sections::sandbox(record)]);
        }
        Some(Effect::Work(call)) if !run.options.read_only => {
            if let Some(agent) = candidate.action.agent()
                && !call.profile.installed
            {
                all.push(Section::new("", Tone::Bad, [not_installed(agent)]));
            }
            all.push(change_of_worker(run, call.profile.engine.name()));
            all.extend(before_a_call(run));
        }
        Some(_) => {}
    }
    all
}

fn before_a_call(run: &StepLoop) -> Vec<Section> {
    let record = &run.record;
    let mut all = vec![sections::missing_tools(&record.checks.project)];
    all.extend(sections::concerns(record));
    all.extend(record.checklist().red_runs().map(excerpt));
    all.push(sections::old_failures(record));
    if run.turn().intent == Some(Intent::Revise) {
        all.push(Section::quote("You said", record.brief.said().last().unwrap_or(&"")));
    }
    if run.last_call().is_none() {
        all.push(what_was_found(run));
    }
    let protect = &run.setup.config.protect;
    if !protect.is_empty() && record.tree.workplace.is_private {
        let line = format!("A change to {} will be put back.", protect.join(", "));
        all.push(Section::new("", Tone::Plain, [line]));
    }
    // Later, the list is mostly the checks' own caches.
    if record.tree.attempts.is_empty() {
        all.push(sections::left_out(record));
        if record.tree.workplace.is_in_place {
            all.push(sections::uncovered(record));
        }
    }
    all
}

/// A warning, where the rules or the model turn to another engine than the one that has worked so far.
fn change_of_worker(run: &StepLoop, next: &str) -> Section {
    let Some(Intent::Policy(_)) = run.turn().intent else { return Section::default() };
    let Some(last_call) = run.last_call() else { return Section::default() };
    let last = run.worker_name(last_call.agent);
    if last == next {
        return Section::default();
    }

    let cause =
        if run.calls_left(last_call.agent) == 0 { ", which has used its calls" } else { "" };
    let line = format!(
        "This goes to {next}, and no longer to {last}{cause}. To stay with {last}, send it a message."
    );
    Section::new("", Tone::Warning, [line])
}

/// What the searches and reads that had no card of their own came to.
fn what_was_found(run: &StepLoop) -> Section {
    if !run.record.consent.allowed.contains(&Allow::Reads) {
        return Section::default();
    }
    let hits = run.record.brief.hits.iter().take(HITS_SHOWN).map(Hit::to_string);
    Section::new("A search found", Tone::Quoted, hits.map(|hit| truncate(&hit, EXCERPT_WIDTH)))
}

/// Checks that were found and are not required, and what detection left out.
fn suggestions(run: &StepLoop) -> Section {
    let log = &run.record.checks;
    let waived = log.waivers.iter().filter_map(|waiver| log.find(&waiver.check));
    let checklist = run.record.checklist();
    let covered: Vec<_> =
        checklist.checks().chain(waived).flat_map(|check| log.covered_by(check)).collect();
    let mut optional: Vec<_> = log.project.checks.iter().map(|check| check.name.clone()).collect();
    optional.retain(|name| !covered.contains(&name.as_str()));

    let mut lines = Vec::new();
    if !optional.is_empty() {
        lines.push(format!("Also found: {}. Require one with `check NAME`.", list(&optional)));
    }
    lines.extend(log.project.notes.iter().cloned());
    Section::new("", Tone::Quiet, lines)
}

/// The tests that failed in a run of a check, or else the end of its output.
fn excerpt(result: &CheckRun) -> Section {
    let name = &result.check.name;
    if !result.failures.is_empty() {
        let lines = result.failures.iter().flat_map(Failure::lines).take(2 * EXCERPT_LINES);
        return Section::new(format!("What failed in {name}"), Tone::Quoted, lines);
    }

    let output = result.ending();
    let last_lines = output.lines().rev().filter(|line| is_informative(line)).take(EXCERPT_LINES);
    let mut lines: Vec<_> = last_lines.map(|line| truncate(line, EXCERPT_WIDTH)).collect();
    lines.reverse();
    Section::new(format!("The end of {name}"), Tone::Quoted, lines)
}

fn is_informative(line: &str) -> bool {
    line.contains(char::is_alphanumeric)
        && !NOISE.iter().any(|start| line.trim_start().starts_with(start))
}
