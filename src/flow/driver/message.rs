//! The commit's message, and asking the user's hooks about it before it is too late.

use super::state::FlowDriver;
use crate::core::{Next, Resumable, Scope};
use crate::flow::message::{
    LONGEST_LINE, is_informative, join_blocks, paragraphs, proposed_title, wrapped,
};
use crate::protocol::{Cause, CommitPlan, Decision, Effect, FlowDecision, Key};
use crate::text::{first_line, plain_line, truncate_start, without_local_paths};
use crate::view::format;

/// Returns the message that the person gave, or else writes one from the ticket and the record.
pub(super) fn commit_message(run: &FlowDriver) -> String {
    let CommitPlan { message, why, references, .. } = &run.flow.commit;
    if let Some(message) = message {
        return format!("{}\n", message.trim());
    }
    let blocks = [
        subject(run),
        wrapped(why),
        wrapped(&what_changed(run)),
        references.join("\n"),
        trailers(run).join("\n"),
    ];
    join_blocks(blocks) + "\n"
}

/// The last lines of the message, which say how the change was made and checked.
fn trailers(run: &FlowDriver) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(name) = run.workflow_name() {
        lines.push(format!("Workflow: {name}"));
    }
    for pass in run.record.passes() {
        lines.push(format!("Passed: {}", pass.command));
    }
    for waiver in run.record.all_waivers() {
        lines.push(format!("Waived: {} ({})", waiver.check, waiver.reason));
    }
    if let Some(address) = &run.flow.ticket
        && address.starts_with("https://")
    {
        lines.push(format!("Issue: {address}"));
    }
    lines.push(run_line(&run.setup.id));

    for line in &mut lines {
        *line = first_line(&without_local_paths(&plain_line(line), &run.setup.repo), LONGEST_LINE);
    }
    lines
}

/// A round of fixes keeps the title's prefix, such as `fix(cart): `, which a hook may demand.
fn subject(run: &FlowDriver) -> String {
    if run.record.pull.rounds > 0 {
        return subject_for_a_round_of_fixes(run);
    }
    if run.flow.commit.wants_a_title
        && let Some(title) = proposed_title(&run.record.conversations.replies)
    {
        return title;
    }
    run.flow.title.clone()
}

fn subject_for_a_round_of_fixes(run: &FlowDriver) -> String {
    let feedback = &run.record.pull.feedback;
    let has_failures = !feedback.failures.is_empty();
    let has_comments = !feedback.comments.is_empty();
    let work = match (has_failures, has_comments) {
        (true, false) => "Fix what failed in CI",
        (false, true) => "Address review comments",
        (true, true) => "Fix what failed in CI, and address review comments",
        (false, false) => "Revise the change",
    };
    // It keeps the title's prefix, such as `fix(cart): `, which a hook may demand.
    match run.flow.title.split_once(": ") {
        Some((prefix, _)) if !prefix.contains(' ') => {
            format!("{prefix}: {}{}", work[..1].to_lowercase(), &work[1..])
        }
        _ => work.into(),
    }
}

/// The main builder's own account, and the files as we saw them change.
fn what_changed(run: &FlowDriver) -> String {
    let changes = &run.record.tree.whole_run;
    if changes.total_files == 0 {
        return String::new();
    }
    let mut sentences = Vec::new();
    let builders = run.steps.graph.builders.iter().map(|step| &run.steps[*step]);
    if let Some(main_builder) = builders.max_by_key(|progress| progress.files.len())
        && let Some(account) = paragraphs(&main_builder.result.reply).into_iter().next()
        && is_informative(&account)
    {
        sentences.push(account);
    }
    sentences.extend(paragraphs(&format!("This changes {}.", format::paths(changes))));
    sentences.join(" ")
}

/// Returns the line by which the commit of the run `id` is recognised.
pub(crate) fn run_line(id: &str) -> String {
    format!("Run: {id}")
}

/// Tries `message` on the user's commit-msg hook, and returns the hook's output if it refuses.
pub(super) fn refusal_of(
    run: &FlowDriver,
    scope: Scope<'_>,
    message: String,
) -> Resumable<Option<String>> {
    if !run.flow.commit.has_a_hook {
        return Ok(None);
    }
    let effect = || Effect::TryMessage {
        message,
        to: run.flow.land,
        branch: run.flow.commit.branch.clone(),
    };
    let report = scope.command(Key::Message, "commit-msg", effect)?;
    scope.survey(&Key::Message.then(Key::Look), Cause::Check)?;
    if report.exit.is_success() {
        return Ok(None);
    }
    let output = format!("{}\n({})", report.output.trim(), report.exit);
    Ok(Some(truncate_start(output.trim(), 2000)))
}

/// Acts on `message TEXT`, unless the user's hook refuses that message.
pub(super) fn reword(run: &FlowDriver, scope: Scope<'_>, text: &str) -> Resumable<FlowDecision> {
    let message = text.lines().map(plain_line).collect::<Vec<_>>().join("\n");
    let Some(refusal) = refusal_of(run, scope, format!("{message}\n"))? else {
        return Ok(FlowDecision::Reworded(message));
    };
    let reason =
        format!("Your commit-msg hook refuses that message, so it was not accepted.\n{refusal}");
    Err(Next::Record(Decision::Refused(reason)).into())
}
