//! What cards and reports say about a run's proof, in the same words everywhere.

use super::record::{LACKS_PROOF, RunRecord, pass_note};
use crate::protocol::{
    Changes, Check, Flag, Install, Leak, Pass, Probe, Project, SandboxTerms, Section, Tone, Waiver,
};
use crate::text::safe_line;
use crate::view::format;
use crate::view::verdict::{OLD_FAILURES, first_few};

/// Shows all that could make a pass mean less than it seems to.
pub(crate) fn concerns(record: &RunRecord) -> Vec<Section> {
    let protected = record.tree.unwatched_protected();
    let mut sections = vec![leaks(record.tree.leaks())];
    sections.extend(verdict(record));
    sections.extend([
        sandbox_warnings(record),
        ignored(record),
        Section::new(
            "Protected files that changed, and were not put back, since the edit may be yours",
            Tone::Warning,
            protected.iter().map(|path| safe_line(path)),
        ),
    ]);
    sections
}

/// Shows the standing of the current tree. Until there is a verdict, it shows what the text of the
/// change suggests.
pub(crate) fn verdict(record: &RunRecord) -> Vec<Section> {
    let standing = record.standing();
    let mut sections = Vec::new();
    if let Some(evidence) = standing.evidence() {
        sections.extend(evidence.sections());
        if record.lacks_proof() {
            sections.push(Section::new("", Tone::Warning, [LACKS_PROOF]));
        }
    } else {
        if let Some(failure) = standing.proof_failure() {
            sections.push(Section::new("Not established", Tone::Bad, failure.lines()));
        }
        sections.push(flags(&record.tree.flags));
        sections.push(unmet_challenge(record));
    }
    if let Some(reason) = record.accepted_without_proof() {
        sections.push(Section::new("Accepted without proof", Tone::Warning, reason.lines()));
    }
    sections.push(unchecked(&record.checks.unchecked));
    sections.extend(record.probe().map(Probe::section));
    sections
}

/// Says how to be rid of a challenger's test that has joined the change, and fails.
pub(crate) fn unmet_challenge(record: &RunRecord) -> Section {
    if record.unmet_challenge().is_empty() {
        return Section::default();
    }
    let line = "A challenger's test has joined the change, and the agent cannot edit it. If it misreads \
                the task, `drop PATH` takes it out.";
    Section::new("", Tone::Plain, [line])
}

/// Lists what a change would give away, without the values.
pub(crate) fn leaks<'a>(leaks: impl IntoIterator<Item = &'a Leak>) -> Section {
    let lines = leaks.into_iter().map(|leak| safe_line(&leak.to_string()));
    Section::new("Secrets and private files", Tone::Bad, lines)
}

/// Says what the sandbox does, for a card that runs the project's commands.
pub(crate) fn sandbox(record: &RunRecord) -> Section {
    let is_confined = record.sandbox.why_not_confined().is_none();
    let line = "It runs in a sandbox, without your secrets. The network is open.";
    Section::new("", Tone::Quiet, is_confined.then_some(line))
}

/// Warns where a run's checks are less confined than a person would take them to be.
pub(crate) fn sandbox_warnings(record: &RunRecord) -> Section {
    if record.turns.is_read_only {
        return Section::default();
    }
    let gaps = gaps_in_the_sandbox(&record.sandbox, record.checklist().checks());
    Section::new("", Tone::Warning, gaps)
}

/// Returns a sentence for each way in which `checks` are not confined, and for what the repository
/// opens.
pub(crate) fn gaps_in_the_sandbox<'a>(
    terms: &SandboxTerms,
    checks: impl IntoIterator<Item = &'a Check>,
) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(reason) = terms.why_not_confined() {
        lines.push(format!("Checks are not confined, because {reason}."));
    }
    if terms.rules().off {
        return lines;
    }
    let grants: Vec<_> = terms.repository.grants().iter().map(ToString::to_string).collect();
    if !grants.is_empty() {
        lines.push(safe_line(&format!("dev-agent.toml lets checks {}.", grants.join(", "))));
    }
    for check in checks.into_iter().filter(|check| check.calls_docker()) {
        lines.push(format!("{} calls Docker, so it is not confined.", safe_line(&check.name)));
    }
    lines
}

fn flags(flags: &[Flag]) -> Section {
    let lines = flags.iter().map(|flag| safe_line(&flag.to_string()));
    Section::new("The checks may have been weakened", Tone::Warning, lines)
}

/// Warns of the changed source files that no test is for.
pub(crate) fn unchecked(paths: &[String]) -> Section {
    let mut lines = Vec::new();
    if !paths.is_empty() {
        lines.push(format::list(paths));
        lines.push("Give a check for it with `check COMMAND`, --check or dev-agent.toml.".into());
    }
    Section::new("Changed code that no detected test covers", Tone::Warning, lines)
}

/// Warns of the programs that required checks need and that are not installed.
pub(crate) fn missing_tools(project: &Project) -> Section {
    let lines = project.missing_tools.iter().map(|tool| {
        format!("`{tool}` is not on PATH, so a required check cannot run. Install it.")
    });
    Section::new("", Tone::Warning, lines)
}

/// Lists the files that an agent changed where git ignores them.
pub(crate) fn ignored(record: &RunRecord) -> Section {
    let heading = "An agent changed these ignored files. The checks saw them, but they are no part of the change";
    Section::new(heading, Tone::Warning, record.tree.ignored.iter().map(|path| safe_line(path)))
}

/// Lists the failing tests that are not the change's doing.
pub(crate) fn old_failures(record: &RunRecord) -> Section {
    let tests = record.checklist().old_failures();
    Section::new(OLD_FAILURES, Tone::Plain, first_few(&tests, safe_line))
}

/// Lists the waived checks, each with the person's reason.
pub(crate) fn waived(record: &RunRecord) -> Section {
    let lines = record.checks.waivers.iter().map(|Waiver { check, reason }| {
        let before =
            if record.checks.was_red_before(check) { " (red before this run)" } else { "" };
        format!("{check}: {reason}{before}")
    });
    Section::new("Waived, and not passed", Tone::Warning, lines)
}

/// Lists the checks that passed, each with its command where that is not its name.
pub(crate) fn passes(heading: &str, passes: Vec<Pass>) -> Section {
    let lines = passes.into_iter().map(|Pass { check, command, tries }| {
        let name = format::short_command(&check);
        if command == check {
            format!("{name}: {}", pass_note(tries))
        } else {
            format!("{name} ({}): {}", format::short_command(&command), pass_note(tries))
        }
    });
    Section::new(heading, Tone::Good, lines)
}

/// Shows an agent's reply, marked as its own word and no proof.
pub(crate) fn claim(agent: &str, reply: &str) -> Section {
    Section::reply(format!("What {agent} says (a claim, not proof)"), reply)
}

/// Sums up a change in one line.
pub(crate) fn change(changes: &Changes) -> Section {
    let line = match changes.total_files {
        0 => "Nothing has changed since the run began.".to_owned(),
        _ => format::changes_in(changes),
    };
    Section::new("The change", Tone::Plain, [line])
}

/// Lists the files that the person edited meanwhile. The diff shows them, because the checks ran on
/// them.
pub(crate) fn the_persons_edits(record: &RunRecord) -> Section {
    let paths = record.tree.edited_by_the_person();
    let line = (!paths.is_empty()).then(|| format::list(&paths));
    Section::new("With your own edits, which `undo` and `pr` leave alone", Tone::Plain, line)
}

/// Lists the untracked files that checks have left behind.
pub(crate) fn by_products(record: &RunRecord) -> Section {
    let paths = format::list(&record.tree.by_products);
    let line = (!paths.is_empty()).then_some(paths);
    Section::new("Left by checks, and not part of the change", Tone::Quiet, line)
}

/// Lists what the checkout has and the worktree lacks.
pub(crate) fn left_out(record: &RunRecord) -> Section {
    Section::new("Not copied to the worktree", Tone::Quiet, &record.tree.workplace.left_out)
}

/// Lists the installs that the person must run, since the run made them only in its worktree.
pub(crate) fn installs_for_the_checkout(record: &RunRecord) -> Section {
    let mut lines = Vec::new();
    if !record.tree.workplace.is_in_place && record.tree.change().is_some() {
        for Install { command, .. } in record.tree.installs_of_the_attempts() {
            let folder = safe_line(&command.dir.to_string_lossy());
            lines.push(if folder.is_empty() {
                command.to_string()
            } else {
                format!("{command}   (in {folder})")
            });
        }
    }
    Section::new(
        "The dependencies changed. To install them in your checkout, run",
        Tone::Plain,
        lines,
    )
}

/// Lists what an undo cannot bring back.
pub(crate) fn uncovered(record: &RunRecord) -> Section {
    Section::new("Undo does not cover", Tone::Quiet, &record.tree.uncovered)
}

/// Keeps the sections that have any lines.
pub(crate) fn filled(sections: impl IntoIterator<Item = Section>) -> Vec<Section> {
    sections.into_iter().filter(|section| !section.lines.is_empty()).collect()
}
