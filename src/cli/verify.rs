//! `verify`: whether a tree is exactly the one that a run checked and a person accepted.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;

use super::flags::RunArg;
use super::output;
use crate::core::sections;
use crate::protocol::{Cause, Pass, RunKind, Section, Snapshot, Tone, Verdict};
use crate::task::SavedRun;
use crate::task::proving::{SavedProof, Subject};
use crate::text::{count, safe_line};

#[derive(Args)]
pub(super) struct VerifyArgs {
    #[command(flatten)]
    run: RunArg,
    /// Compare this commit, in place of the working tree
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
}

/// The `verify` command.
pub(super) fn run(args: &VerifyArgs) -> Result<ExitCode> {
    match Subject::find(&args.run)? {
        Subject::Run(saved) => verify_a_run(&saved, args),
        Subject::Proof(saved) => verify_a_proof(&saved, args),
    }
}

fn verify_a_proof(saved: &SavedProof, args: &VerifyArgs) -> Result<ExitCode> {
    let proof = &saved.proof;
    let differences = saved.snapshots()?.differences(&proof.span.to, args.commit.as_deref())?;
    let subject = match &args.commit {
        Some(revision) => format!("commit {revision}"),
        None => format!("the working tree of {}", proof.repo.display()),
    };
    let verdict = proof.evidence.verdict;
    // Nobody has accepted a proof, so a doubt counts against it.
    let fault = if !differences.is_empty() {
        Some(format!("{subject} is not the tree that was last proven"))
    } else if matches!(verdict, Verdict::Failed | Verdict::Doubtful) {
        Some(format!("the last verdict is `{}`", verdict.name()))
    } else if proof.is_partial {
        Some(
            "the last proof is of one turn, and leaves out earlier edits; run `dev-agent prove`"
                .into(),
        )
    } else {
        None
    };
    let mut report = vec![match &fault {
        Some(fault) => Section::new("", Tone::Bad, [format!("Not verified: {fault}.")]),
        None => Section::new(
            "",
            Tone::Good,
            [format!("Verified: {subject} is the tree that was last proven.")],
        ),
    }];
    report.push(differing(&differences));
    if differences.is_empty() {
        report.extend(proof.evidence.sections());
    }
    output::sections(&report)?;
    Ok(if fault.is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn differing(paths: &[String]) -> Section {
    let heading = format!("It differs in {}", count(paths.len(), "file"));
    Section::new(heading, Tone::Plain, paths.iter().map(|path| safe_line(path)))
}

fn verify_a_run(saved: &SavedRun, args: &VerifyArgs) -> Result<ExitCode> {
    let id = saved.folder.short_id();
    let proof = saved.record.proven().with_context(|| why_nothing_is_proven(saved))?;
    let revision = match &args.commit {
        Some(commit) => Some(commit.clone()),
        None => saved.delivered_branch().map(|branch| format!("refs/heads/{branch}")),
    };
    let differences = differences(saved, &proof.snapshot, revision.as_deref())?;
    let subject = match &revision {
        Some(branch) if args.commit.is_none() => {
            format!("the branch {}", branch.trim_start_matches("refs/heads/"))
        }
        Some(revision) => format!("commit {revision}"),
        None => format!("the working tree of {}", saved.journal.setup.repo.display()),
    };
    if !differences.is_empty() {
        let verdict = format!("Not verified: {subject} is not the tree that run {id} checked.");
        let hint = match landed_commit(saved) {
            Some(commit) if args.commit.is_none() => {
                Some(format!("To ignore later edits, add --commit {commit:.12}."))
            }
            _ => by_product_among(&differences, saved),
        };
        output::sections(&[
            Section::new("", Tone::Bad, [verdict]),
            differing(&differences),
            Section::new("", Tone::Plain, hint),
        ])?;
        return Ok(ExitCode::FAILURE);
    }
    // A workflow can pass with nobody watching.
    let outcome =
        if saved.journal.header.kind == RunKind::Flow { "passed" } else { "a person accepted" };
    let verdict = format!("Verified: {subject} is the tree that run {id} checked and {outcome}.");
    let passed = vec![
        Section::new("", Tone::Good, [verdict]),
        Section::new("Passed", Tone::Good, proof.passed.iter().map(passed)),
        sections::waived(&saved.record),
    ];
    output::sections(&[passed, sections::verdict(&saved.record)].concat())?;
    Ok(ExitCode::SUCCESS)
}

fn why_nothing_is_proven(saved: &SavedRun) -> String {
    let id = saved.folder.short_id();
    let next = match saved.journal.ending() {
        Some(ending) if ending.status.is_complete() => {
            "prove a change with `dev-agent prove`".into()
        }
        _ if saved.is_live => "let it finish".to_owned(),
        _ => format!("finish it with `dev-agent resume {id}`"),
    };
    let status = saved.status();
    format!(
        "run {id} has proven nothing, since its status is {status}; {next}, or name another run"
    )
}

/// The paths in which `revision`, or else the working tree, differs from the `proven` snapshot.
fn differences(saved: &SavedRun, proven: &Snapshot, revision: Option<&str>) -> Result<Vec<String>> {
    let snapshots = saved.snapshots()?;
    if revision.is_some() {
        return snapshots.differences(proven, revision);
    }
    // A workflow's snapshots are of its worktree, so the checkout is looked at afresh.
    if saved.journal.header.kind == RunKind::Flow {
        let now = snapshots.take(None, Cause::Outside)?.snapshot;
        return snapshots.differ().differences_from(proven, &now.tree);
    }
    if let Some(last_seen) = saved.record.tree.workplace.checkout() {
        let now = snapshots.take(Some(last_seen), Cause::Outside)?.snapshot;
        return snapshots.differ().differences_between(proven, now);
    }
    snapshots.differences(proven, None)
}

fn landed_commit(saved: &SavedRun) -> Option<&str> {
    saved.journal.ending()?.flow.as_ref()?.commit.as_deref()
}

/// A hint, if one of the `differences` is a file that a check left behind.
fn by_product_among(differences: &[String], saved: &SavedRun) -> Option<String> {
    let by_products = &saved.record.tree.by_products;
    let covers =
        |left: &String, path: &str| left == path || left.ends_with('/') && path.starts_with(left);
    let path = differences.iter().find(|path| by_products.iter().any(|left| covers(left, path)))?;
    Some(format!(
        "A check left {}, which is not part of that tree. Have git ignore it.",
        safe_line(path)
    ))
}

fn passed(pass: &Pass) -> String {
    let mut line = pass.check.clone();
    if pass.command != pass.check {
        line += &format!(": {}", pass.command);
    }
    if pass.tries > 1 {
        line += &format!(" (on try {})", pass.tries);
    }
    safe_line(&line)
}
