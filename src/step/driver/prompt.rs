//! What a worker is told. The card shows all of it.

use super::step_loop::StepLoop;
use super::{planning, question};
use crate::core::{
    ADD_A_TEST, Memory, NO_WEAKENING, PROPOSE_A_TITLE, Prompt, PromptText, command_rule,
};
use crate::protocol::{Access, ChangeKind, Proving, WorkerProfile};
use crate::step::packet::may_be_named;
use crate::step::preparation::INSTRUCTION_FILES;

const FILES_NAMED: usize = 12;

/// Writes the prompt for a call, leaving out what the worker's session has in its `memory`.
pub(super) fn prompt(
    run: &StepLoop,
    profile: &WorkerProfile,
    access: Access,
    memory: Memory,
) -> PromptText {
    let mut prompt = Prompt::opening_with("", memory);
    if run.options.read_only {
        question::ask(run, &mut prompt);
    } else if access == Access::Read {
        planning::ask(run, &mut prompt);
    } else {
        ask_for_the_change(run, profile, &mut prompt);
    }

    if let Some(earlier) = &run.setup.follows {
        prompt.recall_the_earlier_run(earlier);
    }
    show_evidence(run, &mut prompt);
    if !run.options.read_only {
        prompt.recall_the_subjects(&run.setup.recent_subjects);
    }
    prompt.finish()
}

fn ask_for_the_change(run: &StepLoop, profile: &WorkerProfile, prompt: &mut Prompt) {
    prompt.say("Task", &run.record.brief.instruction);
    if run.record.turns.is_planning {
        planning::approve(prompt);
    }
    prompt.list("What the developer said, oldest first", &run.record.brief.said());
    prompt.pass_on_the_review(&run.record);
    prompt.pass_on_the_challenge(&run.record);
    if let Some(attempt) = &run.record.tree.workplace.sent_back {
        let heading = "The developer edited these files while you did. Both versions are there, \
                       between conflict markers where they are text. Merge them";
        prompt.list(heading, &attempt.conflicts);
    }
    prompt.list("Rules", &rules(run, profile));
}

fn rules(run: &StepLoop, profile: &WorkerProfile) -> Vec<String> {
    let mut rules =
        vec!["Make the smallest change that does the task, by editing files here.".to_owned()];
    if run.record.tree.workplace.is_private {
        rules.push("This folder is a copy of the developer's. Use paths from here, even where a message has theirs.".into());
    }

    let is_present =
        |name: &&str| run.record.tree.layout.top_level_files.iter().any(|file| file == name);
    let guides: Vec<_> = INSTRUCTION_FILES.into_iter().filter(is_present).collect();
    if !guides.is_empty() {
        rules.push(format!("Read {} first, for this project's conventions.", guides.join(" and ")));
    }

    let checklist = run.record.checklist();
    let commands: Vec<_> = checklist.checks().map(|check| format!("`{}`", check.command)).collect();
    if !commands.is_empty() {
        rules.push(format!(
            "Afterwards dev-agent runs {}; only that counts as proof.",
            commands.join(", ")
        ));
    }

    rules.push(command_rule(profile));
    rules.push(NO_WEAKENING.into());
    if run.record.proof.mode == Proving::Required {
        rules.push(ADD_A_TEST.into());
    }
    if !run.setup.config.protect.is_empty() {
        rules.push(format!("Leave these as they are: {}.", run.setup.config.protect.join(", ")));
    }
    rules.push(
        "Do not commit, push, publish, deploy, discard others' edits, read secrets, or write \
         outside this folder."
            .into(),
    );
    rules.push("End with a few sentences on what you changed and why.".into());
    rules.push(PROPOSE_A_TITLE.into());
    rules
}

fn show_evidence(run: &StepLoop, prompt: &mut Prompt) {
    show_failed_checks(run, prompt);
    prompt.show(
        "The checks pass, but running the old and the new tests showed this",
        &run.record.doubts_for_an_agent(),
    );
    show_the_issue(run, prompt);
    recall_the_change(run, prompt);
    recall_the_last_reply(run, prompt);
    recall_the_search(run, prompt);
}

fn show_failed_checks(run: &StepLoop, prompt: &mut Prompt) {
    let log = &run.record.checks;
    for result in &log.runs {
        let name = &result.check.name;
        let is_an_open_failure = !result.passed()
            && log.last_result(&result.check) == Some(result)
            && log.waiver(name).is_none();
        let is_current = result.generation == log.generation;
        let is_about_undone_work = !is_current && run.record.tree.undone;
        if !is_an_open_failure || is_about_undone_work {
            continue;
        }

        let when = if is_current { "on the current code" } else { "before the latest edits" };
        let before = if log.was_red_before(name) { ", and also before this run" } else { "" };
        prompt.show(&format!("The check `{name}` failed {when}{before}"), &result.ending());
    }
}

fn show_the_issue(run: &StepLoop, prompt: &mut Prompt) {
    let Some(issue) = &run.record.brief.issue else { return };
    let heading = format!("The issue, {}", issue.url);
    let text = issue.to_string();
    // A session that an earlier run began has not seen it.
    match run.last_call() {
        Some(_) => prompt.recall(&heading, &text),
        None => prompt.show(&heading, &text),
    }
}

fn recall_the_change(run: &StepLoop, prompt: &mut Prompt) {
    let files = run.record.tree.whole_run.files.iter().filter(|file| may_be_named(&file.path));
    let files = files.take(4 * FILES_NAMED).map(|file| match file.kind {
        ChangeKind::Deleted => format!("{} (deleted)", file.path),
        _ => format!("{} (+{} -{})", file.path, file.added, file.removed),
    });
    prompt.recall_the_change("Changed so far in this run", &lines(files));
    prompt.recall_the_change("The diff so far", &run.record.tree.patch);
}

fn recall_the_last_reply(run: &StepLoop, prompt: &mut Prompt) {
    let Some(call) = run.last_call().filter(|call| call.result.ok) else { return };
    let text = match run.record.conversations.replies.last() {
        Some(reply) if !run.record.tree.undone => &reply.text,
        _ => &call.result.summary,
    };
    let heading = if run.record.turns.is_planning {
        "The last plan"
    } else {
        "What the previous worker claimed"
    };
    prompt.recall(heading, text);
}

fn recall_the_search(run: &StepLoop, prompt: &mut Prompt) {
    let hits = run.record.brief.hits.iter().filter(|hit| may_be_named(&hit.path));
    let hits = hits.take(FILES_NAMED).map(|hit| match &hit.line {
        Some(line) => format!("{}:{line}", hit.path),
        None => hit.path.clone(),
    });
    prompt.recall("Where a search points, best first", &lines(hits));
}

fn lines(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join("\n")
}
