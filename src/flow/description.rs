//! A run as the description of a pull request: what changed and why, and the proof.
//!
//! Only the ticket's own references are live. All other outside text is made inert, so that an
//! agent can mention nobody and close nothing.

use std::path::Path;

use super::message::{paragraphs, references};
use super::template;
use crate::core::{AgentReply, CheckResult, CheckStatus, RunRecord, check_results};
use crate::protocol::{
    Account, Adoption, ChangeKind, Changes, Evidence, ForgeRepo, IssueRef, Setup,
};
use crate::text::{code_span as code, fenced, prose, safe, truncate, without_local_paths};
use crate::view::format;
use crate::view::markdown::{list, proof_as_markdown, verdict_of};

const TASK_LIMIT: usize = 2000;
/// How many paragraphs of a builder's reply are quoted.
const PARAGRAPHS: usize = 3;

pub(crate) fn account(setup: &Setup, record: &RunRecord) -> Account {
    let flow = setup.work.flow();
    let own = own_account(setup, record);
    match flow.and_then(|flow| flow.adoption.as_ref()) {
        Some(Adoption { account, passed: Some(_), .. }) => account.clone(),
        Some(Adoption { account, .. }) => {
            let caveats = joined([&*account.caveats, &own.caveats]);
            Account { proof: own.proof, files: own.files, caveats, ..account.clone() }
        }
        None => own,
    }
}

fn own_account(setup: &Setup, record: &RunRecord) -> Account {
    let flow = setup.work.flow();
    let tasks = setup.follows.iter().flat_map(|it| &it.tasks).chain([&setup.task]);
    let task = tasks.cloned().collect::<Vec<_>>().join("\n\n");
    let ticket = flow.and_then(|flow| flow.ticket.as_deref());
    let issue = IssueRef::parse(ticket.unwrap_or(task.lines().next().unwrap_or_default()));
    let why = match flow.map(|flow| &*flow.commit.why).unwrap_or_default() {
        "" if ticket.is_some() || issue.is_some() => String::new(),
        "" => format!("The task:\n\n{}", fenced(&safe(&truncate(&task, TASK_LIMIT)))),
        why => prose(why),
    };
    let mut referred = flow.map_or_else(|| references(&task), |it| it.commit.references.clone());
    referred.extend(issue.map(|issue| format!("Fixes {issue}")));

    Account {
        summary: joined([&*why, &what_was_done(&record.conversations.replies)]),
        references: referred,
        files: files(record.tree.task_changes()),
        proof: proof(record, &setup.repo),
        caveats: caveats(record),
        run: setup.id.clone(),
    }
}

/// The account of a change that has only a proof, which is kept under `id`.
pub(crate) fn account_of_a_proof(
    id: &str,
    task: &str,
    changes: &Changes,
    evidence: &Evidence,
) -> Account {
    Account {
        summary: if task.is_empty() {
            String::new()
        } else {
            fenced(&safe(&truncate(task, TASK_LIMIT)))
        },
        references: references(task),
        files: files(changes),
        proof: proof_as_markdown(evidence, None),
        caveats: String::new(),
        run: id.to_owned(),
    }
}

fn files(changes: &Changes) -> String {
    let files = changes.files.iter().map(|file| {
        let kind = match &file.kind {
            ChangeKind::Added => "added".into(),
            ChangeKind::Modified => "modified".into(),
            ChangeKind::Deleted => "deleted".into(),
            ChangeKind::Renamed { from } => format!("renamed from {}", code(from)),
        };
        format!("{}: {kind}, +{} −{}", code(&file.path), file.added, file.removed)
    });
    list(&format!("### The change: {}\n\n", format::changes(changes)), files, changes.total_files)
}

/// The first paragraphs of the last reply in which a builder spoke of its work in prose.
pub(crate) fn builders_words(replies: &[AgentReply]) -> Vec<String> {
    let in_prose = |reply: &AgentReply| {
        let form = serde_json::from_str::<serde_json::Value>(&reply.text).ok();
        let text = form.as_ref().map_or(Some(&*reply.text), |form| form["summary"].as_str())?;
        // A word or two, such as "Done.", says nothing.
        let said = paragraphs(text).into_iter().filter(|it| it.split_whitespace().count() > 2);
        Some(said.take(PARAGRAPHS).collect::<Vec<_>>()).filter(|it| !it.is_empty())
    };
    replies
        .iter()
        .rev()
        .filter(|reply| reply.is_about_the_change())
        .find_map(in_prose)
        .unwrap_or_default()
}

fn what_was_done(replies: &[AgentReply]) -> String {
    builders_words(replies).iter().map(|it| prose(it)).collect::<Vec<_>>().join("\n\n")
}

fn proof(record: &RunRecord, repo: &Path) -> String {
    let mut results = check_results(record);
    results.retain(|it| it.status != CheckStatus::Waived);
    let checks = match results.len() {
        0 => "### Checks\n\n**No check has run on this change.**".into(),
        total => list("### Checks\n\n", results.iter().map(check), total),
    };
    without_local_paths(&joined([&*standing(record), &checks]), repo)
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
    joined(blocks.iter().map(String::as_str))
}

fn check(CheckResult { name, status, command, note }: &CheckResult) -> String {
    let command = command.as_ref().filter(|command| *command != name);
    let command = command.map(|command| format!(" ({})", code(command))).unwrap_or_default();
    let note = note.as_ref().map(|note| format!(", {}", code(note))).unwrap_or_default();
    let emphasis = if *status == CheckStatus::Passed { "" } else { "**" };
    format!("{}{command}: {emphasis}{}{emphasis}{note}", code(name), status.name())
}

fn caveats(record: &RunRecord) -> String {
    let (waivers, findings) = (&record.checks.waivers, record.findings.outstanding());
    let waived =
        waivers.iter().map(|it| format!("{}: **waived**, {}", code(&it.check), code(&it.reason)));
    let open = findings.iter().map(|it| code(&truncate(&it.line(), 500)));
    joined([
        &*list("### Waived, and not passed\n\n", waived, waivers.len()),
        &list("### Findings that were skipped or are still open\n\n", open, findings.len()),
    ])
}

/// `template` with each part of `account` under the heading that asks for it. What no heading asks
/// for goes before it or after it. `here` is the repository that gets the pull request.
pub(crate) fn body(account: &Account, template: &str, here: Option<&ForgeRepo>) -> String {
    let own_issues = here.map(|it| format!("{it}/issues/"));
    let short =
        |line: &String| own_issues.iter().fold(line.clone(), |line, it| line.replace(it, "#"));
    let referred = account.references.iter().take(50).map(short).collect::<Vec<_>>().join("\n");
    let proof = joined([&*account.proof, &account.caveats, &account.files]);
    let mut parts = [account.summary.clone(), referred, proof];
    let filled = template::fill(template, &mut parts);
    let filled = filled.iter().map(String::as_str);
    let [summary, referred, proof] = parts;
    let footer = format!("Made with dev-agent, in run {}.", code(&format!("{:.8}", account.run)));
    joined([&*summary, &referred].into_iter().chain(filled).chain([&*proof, &footer]))
}

/// A comment on a pull request that is open already, about the work since `replies_before`.
pub(crate) fn reply(setup: &Setup, record: &RunRecord) -> String {
    let said = what_was_done(
        record.conversations.replies.get(record.pull.replies_before..).unwrap_or_default(),
    );
    if record.tree.change().is_none() {
        return joined([&*said, "Nothing was changed for this."]);
    }
    let Account { proof, caveats, files, .. } = own_account(setup, record);
    let details = joined([&*proof, &caveats, &files]);
    joined([
        &*said,
        &format!(
            "<details><summary>The new commit, and its checks</summary>\n\n{details}\n\n</details>"
        ),
    ])
}

fn joined<'a>(blocks: impl IntoIterator<Item = &'a str>) -> String {
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n\n")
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
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(21), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn nothing_that_a_forge_acts_on_is_left_outside_code(text in r#"([a-zG1 \n`@#<>\[\]()/:!&.\\"-]|GH-1|https://a){0,40}"#) {
            let inert = prose(&text);
            let live: String = outside_code(&inert).collect::<Vec<_>>().join(" ");
            prop_assert!(!live.contains(['@', '#', '<', '[', '/', '&', '\\', '\n']) && !live.contains("GH-1"), "{inert}");
        }
    }
}
