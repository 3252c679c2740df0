//! What each seat is told: its step's own prompt, and then what the driver knows.

use super::account::record_as_text;
use super::findings::findings_for;
use super::moves::legal_moves;
use super::state::FlowDriver;
use super::steps::Excerpt;
use crate::core::{
    ADD_A_TEST, Memory, NO_WEAKENING, PROPOSE_A_TITLE, Prompt, PromptText, command_rule,
};
use crate::protocol::{
    Access, Contract, Finding, FindingStatus, Place, Proving, StepIndex, Supervisor,
};
use crate::text::truncate_start;

const IN_REVIEW: &str = "The task has been built and committed, and is in a pull request. The work now \
    is only a new commit that answers CI's failures, the review comments, or the developer's latest \
    words. Weigh each comment as a colleague's opinion of the code: make the change where it is right \
    and within the task, and otherwise say why not. The builder's last reply is posted as the answer, \
    so it starts by saying what was done about each.";

/// Writes the prompt for a seat of the step at `index`.
pub(super) fn step_prompt(run: &FlowDriver, index: StepIndex) -> PromptText {
    let step = run.step(index);
    let memory = match step.seats().first() {
        Some(seat) if step.is_builder() => run.at(Place::Step(index)).memory(seat),
        _ => Memory::default(),
    };
    let mut prompt = opening_with(run, &step.prompt, memory);
    prompt.say("This step", &step.about);
    prompt.say("Done means", &step.gate);
    let brief = run.steps[index].brief.as_deref().unwrap_or_default();
    prompt.say("Your brief from the supervisor", brief);
    prompt.pass_on_the_review(&run.record);
    if step.is_builder() {
        prompt.pass_on_the_challenge(&run.record);
    }
    prompt.list("Rules", &rules(run, index));

    show_earlier_rounds(run, index, &mut prompt);
    show_other_steps(run, index, &mut prompt);

    if asks_for_a_title(run, index) {
        prompt.recall_the_subjects(&run.setup.recent_subjects);
    }
    if step.is_builder() {
        prompt.recall_the_change("The change so far", &run.record.tree.patch);
    } else {
        show_the_work(run, &mut prompt);
    }
    prompt.finish()
}

/// Adds why the step is running again, and what it said the last time.
fn show_earlier_rounds(run: &FlowDriver, index: StepIndex, prompt: &mut Prompt) {
    let findings = &run.record.findings;
    let named_findings = findings.named_in(&run.record.brief.said().join(" "));
    prompt.show("The findings that the developer names", &Finding::listed(named_findings));
    let heading = "Your last findings. If one still stands, start its summary with its id";
    prompt.show(heading, &Finding::listed(&findings.superseded(index)));

    let progress = &run.steps[index];
    for Excerpt { heading, text } in &progress.feedback {
        prompt.show(heading, if text.is_empty() { "See what the developer said." } else { text });
    }
    // A builder's work is in the tree. That of a step which only reads is its reply.
    let must_revise_its_reply = !run.step(index).is_builder() && !progress.feedback.is_empty();
    if must_revise_its_reply || !progress.result.said.is_empty() {
        prompt.recall("Your last reply", &progress.result.reply);
    }
}

/// Adds the results of the steps that this one consumes.
fn show_other_steps(run: &FlowDriver, index: StepIndex, prompt: &mut Prompt) {
    let step = run.step(index);
    let is_a_fixer = step.contract() == Some(Contract::Resolutions);
    if is_a_fixer {
        prompt.show("The findings to answer", &Finding::listed(findings_for(run, index)));
    }
    for source_index in step.consumes.iter().copied() {
        let source = run.step(source_index);
        let is_a_review = matches!(source.contract(), Some(Contract::Findings | Contract::Gaps));
        // A fixer has a review's findings above, less any that were waived since.
        if !(is_a_fixer && is_a_review) {
            let reply = &run.steps[source_index].result.reply;
            prompt.show(&format!("From the step `{}`", source.id), reply);
        }
        if !step.is_builder() {
            prompt.show(&format!("What done means for `{}`", source.id), &source.gate);
        }
    }
    if run.steps.graph.is_closing(index) {
        prompt.show("The run's record", &record_as_text(run));
    }
}

fn asks_for_a_title(run: &FlowDriver, index: StepIndex) -> bool {
    let step = run.step(index);
    run.flow.commit.wants_a_title
        && run.record.pull.rounds == 0
        && step.is_builder()
        && step.contract().is_none()
}

/// Writes the prompt that has a seat carry out `instruction` on a panel's `findings`.
pub(super) fn prompt_on_findings(
    run: &FlowDriver,
    instruction: &str,
    findings: &[&Finding],
) -> PromptText {
    let mut prompt = opening_with(run, instruction, Memory::Nothing);
    prompt.list("Rules", &[access_rule(Access::Read)]);
    prompt.show("The findings", &Finding::listed(findings.iter().copied()));
    prompt.show("The change", &run.record.tree.patch);
    prompt.finish()
}

/// Writes the prompt for the supervisor's next visit.
pub(super) fn supervisor_prompt(run: &FlowDriver, supervisor: &Supervisor) -> PromptText {
    let role = "You supervise a team of agents. None starts without your brief, \
        and the engine runs the checks.";
    let mut prompt =
        opening_with(run, &format!("{role}\n\n{}", supervisor.prompt), Memory::Nothing);
    prompt.say("Your preparation", &run.supervision.preparation);
    prompt.list("Rules", &[access_rule(Access::Read)]);
    prompt.list("Legal moves", &legal_moves(run));
    for Excerpt { heading, text } in &run.supervision.news {
        prompt.show(heading, if text.is_empty() { "No more was said." } else { text });
    }
    let open = run.record.findings.iter().filter(|finding| finding.status.is_unsettled());
    prompt.show("Open findings", &Finding::listed(open));
    prompt.show("The run's record", &record_as_text(run));
    show_the_work(run, &mut prompt);
    prompt.finish()
}

/// Starts a prompt with `text`, the task, and what the developer has said since.
fn opening_with(run: &FlowDriver, text: &str, memory: Memory) -> Prompt {
    let mut prompt = Prompt::opening_with(text, memory);
    if run.record.pull.rounds > 0 {
        prompt.say("The pull request", IN_REVIEW);
    }
    if let Some(earlier) = &run.setup.follows
        && run.flow.adoption.is_none()
    {
        let lead =
            "What the ticket asks for has been built and committed. The task now is only this:";
        prompt.say("A follow-up", &format!("{lead}\n\n{}", run.setup.task));
        prompt.recall_the_earlier_run(earlier);
    } else if !text.contains(run.setup.task.trim()) {
        prompt.say("The task", &run.setup.task);
    }
    prompt.list("What the developer said and decided, oldest first", &run.record.brief.said());
    prompt
}

/// Adds the change, with what the checks and earlier reviews made of it.
fn show_the_work(run: &FlowDriver, prompt: &mut Prompt) {
    let skipped =
        run.record.findings.iter().filter(|finding| finding.status == FindingStatus::Skipped);
    prompt.show("Findings that were skipped; do not raise them again", &Finding::listed(skipped));
    prompt.show("The checks, as dev-agent ran them", &check_results(run).join("\n"));
    prompt.show(
        "Concerns about that pass, from running the old and the new tests",
        &run.record.doubts_for_an_agent(),
    );
    let patch = &run.record.tree.patch;
    prompt.show("The change", if patch.is_empty() { "Nothing has changed yet." } else { patch });
}

fn check_results(run: &FlowDriver) -> Vec<String> {
    let mut results = Vec::new();
    for check in run.record.checklist().checks() {
        let state = match run.record.checks.result(check) {
            Some(result) if result.passed() => "passed".into(),
            Some(result) => {
                format!("failed ({})\n{}", result.exit, truncate_start(&result.output, 2000))
            }
            None => "not run on this tree".into(),
        };
        results.push(format!("{}: {state}", check.command));
    }
    for waiver in &run.record.checks.waivers {
        results.push(format!("{}: waived by the developer", waiver.check));
    }
    results
}

fn rules(run: &FlowDriver, index: StepIndex) -> Vec<String> {
    let step = run.step(index);
    let mut rules = vec![access_rule(step.access().unwrap_or(Access::Read)).to_owned()];
    if !step.writes.is_empty() {
        let only = if run.steps.graph.is_closing(index) { ", and nothing else" } else { "" };
        rules.push(format!("You must write {}{only}.", step.writes.join(", ")));
    }
    if step.is_builder() {
        rules.extend(builder_rules(run, index));
    }
    rules.push("Read AGENTS.md, CLAUDE.md and CONTRIBUTING.md, where they exist.".into());
    rules.push("Do not commit, push, publish, deploy or read secrets.".into());
    rules
}

fn builder_rules(run: &FlowDriver, index: StepIndex) -> Vec<String> {
    let step = run.step(index);
    let mut rules = Vec::new();
    let globs = run.steps.protected_from(index);
    if !globs.is_empty() {
        rules.push(format!(
            "A change to these is undone, and fails the step: {}.",
            globs.join(", ")
        ));
    }
    rules.push(NO_WEAKENING.into());
    if run.record.proof.mode == Proving::Required {
        rules.push(ADD_A_TEST.into());
    }
    if step.contract().is_none() {
        rules.push(
            "Begin your last reply with a short paragraph for the commit's message: what the whole \
             change does, and why."
                .into(),
        );
    }
    if asks_for_a_title(run, index) {
        rules.push(PROPOSE_A_TITLE.into());
    }
    rules.extend(step.seats().iter().map(|seat| command_rule(&seat.profile)));
    rules
}

fn access_rule(access: Access) -> &'static str {
    match access {
        Access::Write => {
            "Edit files in this folder, and nowhere else. dev-agent runs the checks afterwards, and \
             only that counts as proof."
        }
        Access::Read => "Read whatever you need, and change nothing.",
        Access::Scratch => "This folder is a throw-away copy. Run what you need; no edit is kept.",
    }
}
