//! `prove`: the verdict on any change, with no run, and with no key or agent unless it is challenged.
//!
//! [`run`] hands the work to `task::proving`. `report` prints the result, and `github` publishes it in an
//! Actions job.

mod github;
mod report;

use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use clap::Args;

use self::report::Outcome;
use super::flags::{ConcessionFlags, check_line};
use super::output;
use super::progress::Progress;
use crate::config::Settings;
use crate::git;
use crate::job::Job;
use crate::proof::Before;
use crate::protocol::{Signal, Verdict};
use crate::run::child_environment;
use crate::run::{Secrets, forward_signals};
use crate::task::proving::ProofJob;
use crate::task::{Usage, chosen_challenger, project_folder};
use crate::view::Input;
use crate::worker::Profiles;

const FROM_THE_BASE: &str = "\n`prove` reads that file as it was before your change. Until those \
    lines are merged, put them in ~/.config/dev-agent/config.toml.";

#[derive(Args)]
pub(super) struct ProveArgs {
    /// What the change is made on [default: the merge base with the default branch, or else HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// A command that must pass, in place of the base's checks (repeatable)
    #[arg(long, value_name = "COMMAND", value_parser = check_line)]
    check: Vec<String>,
    #[command(flatten)]
    concessions: ConcessionFlags,
    /// Also find the hunks that no test needs
    #[arg(long)]
    hunks: bool,
    /// Once the checks pass, have this agent write tests against the change
    #[arg(long, value_name = "AGENT")]
    challenge: Option<String>,
    /// What the change is for, as the challenger is told [default: the commits' messages]
    #[arg(long, value_name = "TEXT")]
    task: Option<String>,
    /// Run checks with all of your rights, and with your secrets
    #[arg(long)]
    no_sandbox: bool,
    /// Print one JSON object
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print Markdown, for a CI job's summary
    #[arg(long)]
    markdown: bool,
    /// In GitHub Actions: annotate the lines, write the job's summary, and keep one comment up to date
    #[arg(long, conflicts_with_all = ["json", "markdown"])]
    github: bool,
}

/// Proves the change in the current folder, and prints the verdict.
pub(super) fn run(args: &ProveArgs) -> Result<ExitCode> {
    let settings = Settings::load(None)?;
    let outcome = if args.github {
        github::as_plain_text(|| prove(args, &settings))?
    } else {
        prove(args, &settings)?
    };
    let outcome = match outcome {
        Ok(outcome) => outcome,
        Err(signal) => return Ok(ExitCode::from(signal.exit_code())),
    };
    if args.github {
        github::publish(&outcome, &settings)?;
    } else if args.json {
        report::print_json(&outcome)?;
    } else if args.markdown {
        output::line(&report::markdown(&outcome))?;
    } else {
        report::print_text(&outcome)?;
    }
    Ok(ExitCode::from(match outcome.proved.evidence.verdict {
        Verdict::Proven | Verdict::Passed => 0,
        Verdict::Failed => 1,
        Verdict::Doubtful => 3,
    }))
}

/// The outcome, or the signal that ended the work.
fn prove(args: &ProveArgs, settings: &Settings) -> Result<Result<Outcome, Signal>> {
    let root = project_folder(&args.check)?;
    let environment = child_environment(settings);
    let secrets = Secrets::of(&root, settings);
    let base = git::base_of_the_change(&root, args.base.as_deref(), &environment)?;
    let challenger =
        chosen_challenger(args.challenge.as_deref(), &Profiles::new(settings, &root, false))?;
    ensure!(
        challenger.is_some() || args.task.is_none(),
        Usage::new("--task is for a challenger, so add --challenge AGENT")
    );
    let task = match &args.task {
        Some(task) => task.clone(),
        None => base.messages_since(&root, &environment)?,
    };

    let progress = Arc::new(Progress::new(secrets.masker.clone(), args.github));
    let job = Job::new(secrets.masker.clone(), {
        let progress = Arc::clone(&progress);
        move |live| progress.hear(live)
    });
    let signalled = Arc::new(OnceLock::new());
    let _signals = forward_signals(cancelling(job.clone(), Arc::clone(&signalled)))?;
    let proved = ProofJob {
        root: &root,
        settings,
        secrets: &secrets,
        before: Before::Commit(&base),
        is_partial: false,
        task: &task,
        checks: &args.check,
        concessions: &args.concessions.concessions(),
        probes: args.hunks,
        no_sandbox: args.no_sandbox,
        challenger: challenger.as_ref(),
        job: &job,
        tell: &|line| progress.tell(line),
    }
    .prove();
    progress.clear();
    if let Some(signal) = signalled.get() {
        return Ok(Err(*signal));
    }

    let mut proved = proved?;
    if let Some(why) = &proved.failed_install {
        progress.tell(&format!("{why} The copy borrowed the dependencies instead."));
    }
    for fault in proved.reports.iter_mut().filter_map(|report| report.setup_fault.as_mut()) {
        if fault.refused.is_some() {
            fault.message += FROM_THE_BASE;
        }
    }
    Ok(Ok(Outcome { proved, root, base: base.commit }))
}

/// A listener that cancels `job` at a signal, and keeps the first in `signalled`.
fn cancelling(job: Job, signalled: Arc<OnceLock<Signal>>) -> impl Fn(Input) {
    move |input| {
        if let Input::Signal(signal) = input {
            signalled.get_or_init(|| signal);
            job.cancel();
        }
    }
}
