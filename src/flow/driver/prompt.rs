//! What each seat is told: its step's own prompt, and then what the engine knows.

use super::account::record_as_text;
use super::findings::findings_for;
use super::moves::legal_moves;
use super::state::FlowDriver;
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

pub(super) fn step_prompt(run: &FlowDriver, index: StepIndex) -> PromptText {
    let (step, progress) = (run.step(index), &run.steps[index]);
    let builder = step.seats().first().filter(|_| step.is_builder());
    let memory = builder.map(|seat| run.at(Place::Step(index)).memory(seat)).unwrap_or_default();
    let mut prompt = opening_with(run, &step.prompt, memory);
    prompt.say("This step", &step.about);
    prompt.say("Done means", &step.gate);
    prompt.say("Your brief from the supervisor", progress.brief.as_deref().unwrap_or_default());
    prompt.pass_on_the_review(&run.record);
    if step.is_builder() {
        prompt.pass_on_the_challenge(&run.record);
    }
    prompt.list("Rules", &rules(run, index));

    let named = run.record.findings.named_in(&run.record.brief.said().join(" "));
    prompt.show("The findings that the developer names", &Finding::listed(named));
    let earlier = "Your last findings. If one still stands, start its summary with its id";
    prompt.show(earlier, &Finding::listed(&run.record.findings.superseded(index)));

    for (heading, evidence) in &progress.feedback {
        prompt.show(
            heading,
            if evidence.is_empty() { "See what the developer said." } else { evidence },
        );
    }
    // A builder's work is in the tree. That of a step which only reads is its reply.
    if (!step.is_builder() && !progress.feedback.is_empty()) || !progress.result.said.is_empty() {
        prompt.recall("Your last reply", &progress.result.reply);
    }
    let resolves = step.contract() == Some(Contract::Resolutions);
    if resolves {
        prompt.show("The findings to answer", &Finding::listed(findings_for(run, index)));
    }
    for source in step.consumes.iter().copied() {
        let earlier = run.step(source);
        // A fixer has their findings above, less any that were waived since.
        if !(resolves && matches!(earlier.contract(), Some(Contract::Findings | Contract::Gaps))) {
            prompt
                .show(&format!("From the step `{}`", earlier.id), &run.steps[source].result.reply);
        }
        if !step.is_builder() {
            prompt.show(&format!("What done means for `{}`", earlier.id), &earlier.gate);
        }
    }
    if run.steps.graph.is_closing(index) {
        prompt.show("The run's record", &record_as_text(run));
    }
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

fn asks_for_a_title(run: &FlowDriver, index: StepIndex) -> bool {
    let step = run.step(index);
    run.flow.commit.wants_a_title
        && run.record.pull.rounds == 0
        && step.is_builder()
        && step.contract().is_none()
}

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

pub(super) fn supervisor_prompt(run: &FlowDriver, supervisor: &Supervisor) -> PromptText {
    let role = "You supervise a team of agents. None starts without your brief, \
        and the engine runs the checks.";
    let mut prompt =
        opening_with(run, &format!("{role}\n\n{}", supervisor.prompt), Memory::Nothing);
    prompt.say("Your preparation", &run.supervision.preparation);
    prompt.list("Rules", &[access_rule(Access::Read)]);
    prompt.list("Legal moves", &legal_moves(run));
    for (heading, reply) in &run.supervision.news {
        prompt.show(heading, if reply.is_empty() { "No more was said." } else { reply });
    }
    prompt.show(
        "Open findings",
        &Finding::listed(run.record.findings.iter().filter(|it| it.status.is_unsettled())),
    );
    prompt.show("The run's record", &record_as_text(run));
    show_the_work(run, &mut prompt);
    prompt.finish()
}

fn opening_with(run: &FlowDriver, text: &str, memory: Memory) -> Prompt {
    let mut prompt = Prompt::opening_with(text, memory);
    if run.record.pull.rounds > 0 {
        prompt.say("The pull request", IN_REVIEW);
    }
    if let Some(earlier) = run.setup.follows.as_ref().filter(|_| run.flow.adoption.is_none()) {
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

fn show_the_work(run: &FlowDriver, prompt: &mut Prompt) {
    let skipped =
        run.record.findings.iter().filter(|finding| finding.status == FindingStatus::Skipped);
    prompt.show("Findings that were skipped; do not raise them again", &Finding::listed(skipped));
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
    prompt.show("The checks, as dev-agent ran them", &results.join("\n"));
    prompt.show(
        "Concerns about that pass, from running the old and the new tests",
        &run.record.doubts_for_an_agent(),
    );
    prompt.show(
        "The change",
        if run.record.tree.patch.is_empty() {
            "Nothing has changed yet."
        } else {
            &run.record.tree.patch
        },
    );
}

fn rules(run: &FlowDriver, index: StepIndex) -> Vec<String> {
    let step = run.step(index);
    let mut rules = vec![access_rule(step.access().unwrap_or(Access::Read)).to_owned()];
    if !step.writes.is_empty() {
        let only = if run.steps.graph.is_closing(index) { ", and nothing else" } else { "" };
        rules.push(format!("You must write {}{only}.", step.writes.join(", ")));
    }
    if step.is_builder() {
        let protected = run.steps.protected_from(index);
        rules.extend((!protected.is_empty()).then(|| {
            format!("A change to these is undone, and fails the step: {}.", protected.join(", "))
        }));
        rules.push(NO_WEAKENING.into());
        rules.extend((run.record.proof.mode == Proving::Required).then(|| ADD_A_TEST.into()));
        rules.extend(step.contract().is_none().then(|| {
            "Begin your last reply with a short paragraph for the commit's message: what the whole \
             change does, and why."
                .into()
        }));
        if asks_for_a_title(run, index) {
            rules.push(PROPOSE_A_TITLE.into());
        }
        rules.extend(step.seats().iter().map(|seat| command_rule(&seat.profile)));
    }
    rules.push("Read AGENTS.md, CLAUDE.md and CONTRIBUTING.md, where they exist.".into());
    rules.push("Do not commit, push, publish, deploy or read secrets.".into());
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
