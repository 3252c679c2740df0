//! A run as the description of a pull request: what changed and why, and the proof.
//!
//! Only the ticket's own references are live. All other outside text is made inert, so that an
//! agent can mention nobody and close nothing.

use std::path::Path;

use super::message::{is_informative, join_blocks, paragraphs, references};
use super::template::{self, Parts};
use crate::core::{AgentReply, CheckResult, CheckStatus, RunRecord, check_results};
use crate::protocol::{
    Account, ChangeKind, Changes, Evidence, FileChange, ForgeRepo, IssueRef, Setup,
};
use crate::text::{code_span as code, fenced, prose, safe, truncate, without_local_paths};
use crate::view::format;
use crate::view::markdown::{list, proof_as_markdown, verdict_of};

const TASK_LIMIT: usize = 2000;
/// How many paragraphs of a builder's reply are quoted.
const PARAGRAPHS: usize = 3;
const MOST_REFERENCES: usize = 50;

/// Collects what a pull request says about a run, including any earlier run that it takes over.
pub(crate) fn account(setup: &Setup, record: &RunRecord) -> Account {
    let own = own_account(setup, record);
    let Some(adoption) = setup.work.flow().and_then(|flow| flow.adoption.as_ref()) else {
        return own;
    };
    let earlier = adoption.account.clone();
    if adoption.passed.is_some() {
        return earlier;
    }
    // This run has checked the change again, so its proof replaces the earlier one.
    let caveats = join_blocks([&earlier.caveats, &own.caveats]);
    Account { proof: own.proof, files: own.files, caveats, ..earlier }
}

fn own_account(setup: &Setup, record: &RunRecord) -> Account {
    let flow = setup.work.flow();
    let task = whole_task(setup);
    let ticket = flow.and_then(|flow| flow.ticket.as_deref());
    let issue = IssueRef::parse(ticket.unwrap_or(task.lines().next().unwrap_or_default()));

    let why = match flow {
        Some(flow) if !flow.commit.why.is_empty() => prose(&flow.commit.why),
        _ if ticket.is_some() || issue.is_some() => String::new(),
        _ => format!("The task:\n\n{}", quote_task(&task)),
    };
    let mut references = match flow {
        Some(flow) => flow.commit.references.clone(),
        None => references(&task),
    };
    if let Some(issue) = issue {
        references.push(format!("Fixes {issue}"));
    }

    Account {
        summary: join_blocks([why, what_was_done(&record.conversations.replies)]),
        references,
        files: file_list(record.tree.task_changes()),
        proof: proof(record, &setup.repo),
        caveats: caveats(record),
        run: setup.id.clone(),
    }
}

/// The tasks of the runs that this one follows, and then its own.
fn whole_task(setup: &Setup) -> String {
    let earlier_tasks = setup.follows.iter().flat_map(|earlier| &earlier.tasks);
    let tasks: Vec<_> = earlier_tasks.chain([&setup.task]).cloned().collect();
    tasks.join("\n\n")
}

fn quote_task(task: &str) -> String {
    fenced(&safe(&truncate(task, TASK_LIMIT)))
}

/// Collects what a pull request says about a change that has no run, only the saved proof `id`.
pub(crate) fn account_of_a_proof(
    id: &str,
    task: &str,
    changes: &Changes,
    evidence: &Evidence,
) -> Account {
    Account {
        summary: if task.is_empty() { String::new() } else { quote_task(task) },
        references: references(task),
        files: file_list(changes),
        proof: proof_as_markdown(evidence, None),
        caveats: String::new(),
        run: id.to_owned(),
    }
}

fn file_list(changes: &Changes) -> String {
    let heading = format!("### The change: {}\n\n", format::changes(changes));
    list(&heading, changes.files.iter().map(file_line), changes.total_files)
}

fn file_line(file: &FileChange) -> String {
    let kind = match &file.kind {
        ChangeKind::Added => "added".into(),
        ChangeKind::Modified => "modified".into(),
        ChangeKind::Deleted => "deleted".into(),
        ChangeKind::Renamed { from } => format!("renamed from {}", code(from)),
    };
    format!("{}: {kind}, +{} −{}", code(&file.path), file.added, file.removed)
}

/// Returns the first paragraphs of the last reply in which a builder describes its work in prose.
pub(crate) fn builders_words(replies: &[AgentReply]) -> Vec<String> {
    replies
        .iter()
        .rev()
        .filter(|reply| reply.is_about_the_change())
        .map(opening_paragraphs)
        .find(|paragraphs| !paragraphs.is_empty())
        .unwrap_or_default()
}

/// The first paragraphs of `reply`, or of its `summary` if it is JSON.
fn opening_paragraphs(reply: &AgentReply) -> Vec<String> {
    let all = match serde_json::from_str::<serde_json::Value>(&reply.text) {
        Ok(json) => paragraphs(json["summary"].as_str().unwrap_or_default()),
        Err(_) => paragraphs(&reply.text),
    };
    all.into_iter().filter(|paragraph| is_informative(paragraph)).take(PARAGRAPHS).collect()
}

fn what_was_done(replies: &[AgentReply]) -> String {
    let paragraphs: Vec<_> = builders_words(replies).iter().map(|text| prose(text)).collect();
    paragraphs.join("\n\n")
}

fn proof(record: &RunRecord, repo: &Path) -> String {
    let mut results = check_results(record);
    results.retain(|result| result.status != CheckStatus::Waived);
    let checks = match results.len() {
        0 => "### Checks\n\n**No check has run on this change.**".into(),
        total => list("### Checks\n\n", results.iter().map(check_line), total),
    };
    without_local_paths(&join_blocks([standing(record), checks]), repo)
}

/// The verdict, or else why there is none and what the text of the change suggests.
fn standing(record: &RunRecord) -> String {
    let standing = record.standing();
    if let Some(evidence) = standing.evidence() {
        return verdict_of(evidence);
    }
    let mut blocks = Vec::new();
    if standing.proof_failure().is_some() {
        blocks.push(
            "### Not established\n\nThe tests could not be run on the old and the new code.".into(),
        );
    }
    if let Some(reason) = record.accepted_without_proof() {
        blocks.push(format!("**Accepted without proof:** {}", code(reason)));
    }
    let flags = &record.tree.flags;
    let lines = flags.iter().map(|flag| code(&flag.to_string()));
    blocks.push(list("### The checks may have been weakened\n\n", lines, flags.len()));
    join_blocks(blocks)
}

fn check_line(CheckResult { name, status, command, note }: &CheckResult) -> String {
    let mut line = code(name);
    if let Some(command) = command
        && command != name
    {
        line += &format!(" ({})", code(command));
    }
    let emphasis = if *status == CheckStatus::Passed { "" } else { "**" };
    line += &format!(": {emphasis}{}{emphasis}", status.name());
    if let Some(note) = note {
        line += &format!(", {}", code(note));
    }
    line
}

fn caveats(record: &RunRecord) -> String {
    let waivers = &record.checks.waivers;
    let waiver_lines = waivers
        .iter()
        .map(|waiver| format!("{}: **waived**, {}", code(&waiver.check), code(&waiver.reason)));
    let findings = record.findings.outstanding();
    let finding_lines = findings.iter().map(|finding| code(&truncate(&finding.line(), 500)));
    join_blocks([
        list("### Waived, and not passed\n\n", waiver_lines, waivers.len()),
        list("### Findings that were skipped or are still open\n\n", finding_lines, findings.len()),
    ])
}

/// Writes a pull request's description: `template`, with each part of `account` under the heading
/// that asks for it. A part that no heading asks for goes before or after the template. `target` is
/// the repository that gets the pull request.
pub(crate) fn body(account: &Account, template: &str, target: Option<&ForgeRepo>) -> String {
    let mut parts = Parts {
        summary: account.summary.clone(),
        references: reference_lines(&account.references, target),
        proof: join_blocks([&account.proof, &account.caveats, &account.files]),
    };
    let template = join_blocks(template::fill(template, &mut parts));
    let footer = format!("Made with dev-agent, in run {}.", code(&format!("{:.8}", account.run)));
    join_blocks([parts.summary, parts.references, template, parts.proof, footer])
}

/// One reference a line, with the addresses of `target`'s own issues shortened to `#NUMBER`.
fn reference_lines(references: &[String], target: Option<&ForgeRepo>) -> String {
    let lines = references[..references.len().min(MOST_REFERENCES)].join("\n");
    match target {
        Some(target) => lines.replace(&format!("{target}/issues/"), "#"),
        None => lines,
    }
}

/// Writes a comment for a pull request that is open already, about the latest round of work.
pub(crate) fn reply(setup: &Setup, record: &RunRecord) -> String {
    let new_replies = record.conversations.replies.get(record.pull.replies_before..);
    let summary = what_was_done(new_replies.unwrap_or_default());
    if record.tree.change().is_none() {
        return join_blocks([&*summary, "Nothing was changed for this."]);
    }
    let Account { proof, caveats, files, .. } = own_account(setup, record);
    let details = join_blocks([proof, caveats, files]);
    join_blocks([
        summary,
        format!(
            "<details><summary>The new commit, and its checks</summary>\n\n{details}\n\n</details>"
        ),
    ])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::outside_code;

    fn sample() -> Account {
        Account {
            summary: "Adds.".into(),
            references: vec!["Fixes https://github.com/a/b/issues/7".into()],
            proof: "Proven.".into(),
            run: "0123456789".into(),
            ..Account::default()
        }
    }

    #[test]
    fn each_part_goes_under_the_heading_that_asks_for_it() {
        let template = "<!-- Thanks! -->\n## Type of changes\n- [ ] Fix\n\n## What changed\n<!-- a\nb -->\n\n\
                        ## Related issue\n\n**How was this tested?**\n\n## Checklist\n- [ ] Docs\n";
        let here = ForgeRepo::parse("https://github.com/a/b");
        assert_eq!(
            body(&sample(), template, here.as_ref()),
            "## Type of changes\n- [ ] Fix\n\n## What changed\n\nAdds.\n\n## Related issue\n\nFixes #7\n\n\
             **How was this tested?**\n\nProven.\n\n## Checklist\n- [ ] Docs\n\n\
             Made with dev-agent, in run `01234567`."
        );
        assert_eq!(
            body(&sample(), "- [ ] Signed\n<!-- never closed", None),
            "Adds.\n\nFixes https://github.com/a/b/issues/7\n\n- [ ] Signed\n\nProven.\n\n\
             Made with dev-agent, in run `01234567`."
        );
    }

    #[test]
    fn blanks_and_sections_that_stay_empty_are_left_out() {
        let template = "Fixes #\n\n## Summary\nSay what this does.\n\n-\n- \n\n## Screenshots\n\n1.\n\n\
                        ## Related issues\nCloses #(issue)\n\n## Checklist\nBefore you ask:\n- [ ] Docs\n- [ ]\n";
        assert_eq!(
            body(&Account { references: Vec::new(), ..sample() }, template, None),
            "## Summary\n\nAdds.\n\n## Checklist\nBefore you ask:\n- [ ] Docs\n\nProven.\n\n\
             Made with dev-agent, in run `01234567`."
        );
    }

    #[test]
    fn ordinary_prose_stays_as_it_is() {
        assert_eq!(
            prose("It's fixed (twice), in `add()` and sub(), for 2.5 users: ask @ada, see #3."),
            "It's fixed (twice), in `add()` and `sub()`, for 2.5 users: ask `@ada`, see `#3`."
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(21),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn nothing_that_a_forge_acts_on_is_left_outside_code(text in r#"([a-zG1 \n`@#<>\[\]()/:!&.\\"-]|GH-1|https://a){0,40}"#) {
            let inert = prose(&text);
            let live: String = outside_code(&inert).collect::<Vec<_>>().join(" ");
            prop_assert!(!live.contains(['@', '#', '<', '[', '/', '&', '\\', '\n']) && !live.contains("GH-1"), "{inert}");
        }
    }
}
