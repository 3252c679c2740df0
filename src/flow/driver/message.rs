//! The commit's message, and asking the user's hooks about it before it is too late.

use super::state::FlowDriver;
use crate::core::{Go, Next, Scope};
use crate::flow::message::{LONGEST_LINE, paragraphs, proposed_title, wrapped};
use crate::protocol::{Cause, CommitPlan, Decision, Effect, FlowDecision, Key};
use crate::text::{first_line, plain_line, truncate_start, without_local_paths};
use crate::view::format;

pub(super) fn commit_message(run: &FlowDriver) -> String {
    let CommitPlan { message, why, references, .. } = &run.flow.commit;
    if let Some(message) = message {
        return format!("{}\n", message.trim());
    }
    let mut facts = vec![format!("Workflow: {}", run.flow.name)];
    for pass in run.record.passes() {
        facts.push(format!("Passed: {}", pass.command));
    }
    for waiver in run.record.all_waivers() {
        facts.push(format!("Waived: {} ({})", waiver.check, waiver.reason));
    }
    if let Some(address) = &run.flow.ticket
        && address.starts_with("https://")
    {
        facts.push(format!("Issue: {address}"));
    }
    facts.push(run_line(&run.setup.id));
    let facts: Vec<_> = facts
        .iter()
        .map(|line| fitted(&without_local_paths(&plain_line(line), &run.setup.repo)))
        .collect();
    let parts =
        [subject(run), wrapped(why), wrapped(&what(run)), references.join("\n"), facts.join("\n")];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
}

/// A round of fixes keeps the title's prefix, such as `fix(cart): `, which a hook may demand.
fn subject(run: &FlowDriver) -> String {
    let (title, log) = (&run.flow.title, &run.record.pull);
    let work = match (log.feedback.failures.is_empty(), log.feedback.comments.is_empty()) {
        _ if log.rounds == 0 && run.flow.commit.wants_a_title => {
            return proposed_title(&run.record.conversations.replies)
                .unwrap_or_else(|| title.clone());
        }
        _ if log.rounds == 0 => return title.clone(),
        (false, true) => "Fix what failed in CI",
        (true, false) => "Address review comments",
        (false, false) => "Fix what failed in CI, and address review comments",
        (true, true) => "Revise the change",
    };
    match title.split_once(": ").filter(|(prefix, _)| !prefix.contains(' ')) {
        Some((prefix, _)) => format!("{prefix}: {}{}", work[..1].to_lowercase(), &work[1..]),
        None => work.into(),
    }
}

fn fitted(line: &str) -> String {
    first_line(line, LONGEST_LINE)
}

/// The main builder's own account, and the files as we saw them change.
fn what(run: &FlowDriver) -> String {
    let changes = &run.record.tree.whole_run;
    if changes.total_files == 0 {
        return String::new();
    }
    let builders = run.steps.graph.builders.iter().map(|step| &run.steps[*step]);
    let main = builders.max_by_key(|progress| progress.files.len());
    let account = main.into_iter().flat_map(|it| paragraphs(&it.result.reply));
    // A word or two, such as "Done.", says nothing.
    let account = account.take(1).filter(|it| it.split_whitespace().count() > 2);
    let files = paragraphs(&format!("This changes {}.", format::paths(changes)));
    account.chain(files).collect::<Vec<_>>().join(" ")
}

/// The line by which a run's commit is known.
pub(crate) fn run_line(id: &str) -> String {
    format!("Run: {id}")
}

/// What the user's hooks say, if they refuse `message`.
pub(super) fn refusal_of(
    run: &FlowDriver,
    scope: Scope<'_>,
    message: String,
) -> Go<Option<String>> {
    if !run.flow.commit.has_a_hook {
        return Ok(None);
    }
    let (to, branch) = (run.flow.land, run.flow.commit.branch.clone());
    let report =
        scope.command(Key::Message, "commit-msg", || Effect::TryMessage { message, to, branch })?;
    scope.survey(&Key::Message.then(Key::Look), Cause::Check)?;
    let said = format!("{}\n({})", report.output.trim(), report.exit);
    Ok((!report.exit.is_success()).then(|| truncate_start(said.trim(), 2000)))
}

/// What `message TEXT` comes to.
pub(super) fn reword(run: &FlowDriver, scope: Scope<'_>, text: &str) -> Go<FlowDecision> {
    let message = text.lines().map(plain_line).collect::<Vec<_>>().join("\n");
    let Some(said) = refusal_of(run, scope, format!("{message}\n"))? else {
        return Ok(FlowDecision::Reworded(message));
    };
    let reason =
        format!("Your commit-msg hook refuses that message, so it was not accepted.\n{said}");
    Err(Next::Record(Decision::Refused(reason)).into())
}
