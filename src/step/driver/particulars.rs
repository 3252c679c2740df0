//! What a card says about the step that it proposes.

use super::StepDriver;
use super::candidate::lacks_evidence;
use crate::core::{ReviewFacts, sections, undo_card};
use crate::protocol::*;
use crate::text::truncate;
use crate::view::format::list;

/// Few enough that the last of a failed check's lines is in sight on a small screen.
const EXCERPT_LINES: usize = 8;
const EXCERPT_WIDTH: usize = 160;
/// How stack frames and a package manager's last words start. They would push the error out.
const NOISE: [&str; 4] = ["at ", "npm notice", "ELIFECYCLE", "info Visit https://yarnpkg.com"];

/// What matters for this kind of step in particular.
pub(super) fn particulars(run: &StepDriver, candidate: &Candidate) -> Vec<Section> {
    let concerns = sections::concerns(&run.record).into_iter();
    match (candidate.action, candidate.effects.first()) {
        (Action::AskUser, _) => {
            let needed = Section::new("What is needed", Tone::Plain, candidate.reason.lines());
            [needed]
                .into_iter()
                .chain(concerns)
                .chain(failure_excerpts(run))
                .chain(run.record.revision_sections())
                .collect()
        }
        (Action::Finish, _) => {
            let unproven = "The runs with the old code and the old tests have not been made. `rerun` makes them.";
            let proof = vec![
                Section::new("", Tone::Warning, lacks_evidence(run).then_some(unproven)),
                sections::passed("Passed on this tree", &run.checklist()),
            ];
            run.record.review_sections(ReviewFacts {
                task: &run.briefing.instruction,
                proof,
                ..ReviewFacts::default()
            })
        }
        (_, Some(Effect::Check(_))) => {
            concerns.chain(run.record.revision_sections()).chain([suggestions(run)]).collect()
        }
        (_, Some(Effect::Install(_))) => {
            let faults = run.record.checks.setup_faults.values().map(|(_, fault)| &fault.message);
            vec![Section::new("", Tone::Warning, faults)]
        }
        (_, Some(Effect::Undo { .. })) => undo_card(&run.record).unwrap_or_default().sections,
        (_, Some(Effect::Work(_))) if run.options.read_only => Vec::new(),
        (action, Some(Effect::Work(call))) => {
            let missing = action.agent().filter(|_| !call.profile.installed);
            let protect = &run.setup.config.protect;
            let protect = (!protect.is_empty())
                .then(|| format!("A change to {} will be put back.", protect.join(", ")));
            let mut sections = vec![Section::new("", Tone::Bad, missing.map(not_installed))];
            sections.push(sections::missing_tools(&run.record.checks.project));
            sections.extend(concerns.chain(failure_excerpts(run)));
            sections.push(Section::new("", Tone::Plain, protect));
            // Later, the list is mostly the checks' own caches.
            sections.extend(
                run.record.tree.attempts.is_empty().then(|| sections::uncovered(&run.record)),
            );
            sections
        }
        _ => Vec::new(),
    }
}

/// Checks that were found and are not required, and what detection left out.
fn suggestions(run: &StepDriver) -> Section {
    let project = &run.record.checks.project;
    let repo = &run.state.common.repo;
    let is_covered =
        |name: &str| project.required.iter().any(|it| repo.covered_by(it).any(|it| it == name));
    let optional = project.checks.iter().map(|check| &check.name).filter(|name| !is_covered(name));
    let optional: Vec<_> = optional.cloned().collect();
    let hint = (!optional.is_empty())
        .then(|| format!("Also found: {}. Require one with `check NAME`.", list(&optional)));
    Section::new("", Tone::Quiet, hint.into_iter().chain(project.notes.iter().cloned()))
}

fn failure_excerpts(run: &StepDriver) -> Vec<Section> {
    let excerpt = |name: String| {
        let result = run.record.checks.result(run.record.checks.find(&name)?)?;
        if !result.failures.is_empty() {
            let lines = result.failures.iter().flat_map(Failure::lines).take(2 * EXCERPT_LINES);
            return Some(Section::new(format!("What failed in {name}"), Tone::Quoted, lines));
        }
        let output = result.ending();
        let lines = output.lines().rev().filter(|line| {
            !NOISE.iter().any(|start| line.trim_start().starts_with(start))
                && line.contains(char::is_alphanumeric)
        });
        let mut lines: Vec<_> =
            lines.take(EXCERPT_LINES).map(|line| truncate(line, EXCERPT_WIDTH)).collect();
        lines.reverse();
        Some(Section::new(format!("The end of {name}"), Tone::Quoted, lines))
    };
    run.failed_checks().into_iter().filter_map(excerpt).collect()
}

pub(super) fn not_installed(agent: Agent) -> String {
    let package = match agent {
        Agent::Codex => "@openai/codex",
        Agent::Claude => "@anthropic-ai/claude-code",
    };
    format!(
        "{} is not installed, or not on PATH. Install it with `npm install -g {package}`.",
        agent.name()
    )
}
