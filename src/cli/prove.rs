//! `prove`: the verdict on any change, with no run, and with no key or agent unless it is challenged.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use clap::Args;
use uuid::Uuid;

use super::challenge::OneChallenge;
use super::flags::{ConcessionFlags, check_line};
use super::output;
use super::progress::Progress;
use crate::config::Settings;
use crate::core::sections;
use crate::git;
use crate::job::Job;
use crate::process::Environment;
use crate::proof::{Challenger, Proved, Standalone};
use crate::protocol::{
    Check, CheckOutcome, Command, CommandReport, Failure, Probe, RepoConfig, Router, SandboxTerms,
    Section, Signal, Tests, Tone, Verdict,
};
use crate::run::{Secrets, Store, TraceFile, forward_signals};
use crate::task::{Usage, chosen_challenger, project_folder};
use crate::text::{count, fenced, safe, safe_line, truncate_start};
use crate::view::markdown::proof_as_markdown;
use crate::view::{Input, format};
use crate::worker::Profiles;

const FROM_THE_BASE: &str = "\n`prove` reads that file from the base. Until the base has these lines, \
    put them in ~/.config/dev-agent/config.toml.";

const ABOUT_KNOWN_FAILURES: &str = "Every failing test fails without the change too. To stop counting \
    them, give --known-failures, or put `known_failures = true` in dev-agent.toml.";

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
    /// Once the checks pass, call this engine to write tests against the change
    #[arg(long, value_name = "ENGINE")]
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
}

/// Proves the change in the current folder, and prints the verdict.
pub(super) fn run(args: &ProveArgs) -> Result<ExitCode> {
    let root = project_folder(&args.check)?;
    let settings = Settings::load(None)?;
    let environment = Environment::hiding(settings.hidden_variables(&Router::Rules));
    let secrets = Secrets::of(&root, &settings);
    let masker = &secrets.masker;
    let base = git::base_of_the_change(&root, args.base.as_deref(), &environment)?;
    let profiles = Profiles::new(&settings, &root, false);
    let challenger = chosen_challenger(args.challenge.as_deref(), &profiles)?;
    ensure!(
        challenger.is_some() || args.task.is_none(),
        Usage::new("--task is for a challenger, so add --challenge ENGINE")
    );
    let task = match (&args.task, &challenger) {
        (Some(task), _) => task.clone(),
        (None, Some(_)) => base.messages_since(&root, &environment)?,
        (None, None) => String::new(),
    };

    let progress = Arc::new(Progress::new(masker.clone()));
    let job = Job::new(masker.clone(), {
        let progress = Arc::clone(&progress);
        move |live| progress.hear(live)
    });
    let signalled = Arc::new(OnceLock::new());
    let _signals = forward_signals(cancelling(job.clone(), Arc::clone(&signalled)))?;
    let tell = |line: &str| progress.tell(line);
    let announce = |command: &Command, place: &str| tell(&format!("$ {command}   ({place})"));

    // A folder with no journal is no run, and `prune` takes it if we are killed.
    let store = Store::of(&settings)?;
    let folder = store.create(&Uuid::new_v4().to_string())?;
    let sandbox = |config: &RepoConfig, checks: &[Check]| {
        let terms =
            store.sandbox_terms(SandboxTerms::new(config, args.no_sandbox), &root, &settings)?;
        for line in sections::gaps_in_the_sandbox(&terms, checks) {
            tell(&line);
        }
        Ok(folder.sandbox(&terms, &root, &secrets))
    };
    let proved = folder.storage().and_then(|storage| {
        let challenge = challenger.as_ref().map(|profile| OneChallenge {
            profile,
            task: masker.mask(&task),
            checkout: &root,
            folder: storage.copies.path(),
            job: &job,
            progress: &progress,
        });
        let standalone = Standalone {
            root: &root,
            base: &base,
            concessions: &args.concessions.concessions(),
            checks: &args.check,
            probes: args.hunks,
            challenger: challenge.as_ref().map(|challenge| challenge as &dyn Challenger),
            storage: &storage,
            is_trace: TraceFile::is_ours,
            environment: &environment,
            sandbox: &sandbox,
            scanner: &secrets.scanner,
            job: &job,
            announce: &announce,
        };
        standalone.prove()
    });
    progress.clear();
    folder.remove()?;
    if let Some(signal) = signalled.get() {
        return Ok(ExitCode::from(signal.exit_code()));
    }

    let mut proved = proved?;
    if let Some(why) = &proved.failed_install {
        tell(&format!("{why} The copy borrowed the dependencies instead."));
    }
    for fault in proved.reports.iter_mut().filter_map(|report| report.setup_fault.as_mut()) {
        if fault.refused.is_some() {
            fault.message += FROM_THE_BASE;
        }
    }
    proved.evidence = masker.mask_all(proved.evidence)?;
    proved.probe = masker.mask_all(proved.probe)?;
    print(args, &proved, &base.commit)?;
    Ok(ExitCode::from(match proved.evidence.verdict {
        Verdict::Proven | Verdict::Passed => 0,
        Verdict::Failed => 1,
        Verdict::Doubtful => 3,
    }))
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

fn print(args: &ProveArgs, proved: &Proved, base: &str) -> Result<()> {
    let Proved { evidence, probe, changes, .. } = proved;
    let about = format!("{} since {base:.12}", format::changes(changes));
    let refusals = proved.reports.iter().filter_map(CommandReport::refusal);
    let refusals: String = refusals.map(|refusal| safe(&refusal.message) + "\n").collect();
    if args.json {
        write!(io::stderr(), "{refusals}")?;
        let mut object = evidence.to_json();
        object["base"] = base.into();
        if let Some(probe) = probe {
            object["probe"] = serde_json::json!(probe);
        }
        if !proved.secrets.is_empty() {
            object["secrets"] = proved.secrets.iter().map(ToString::to_string).collect();
        }
        output::json(&object)?;
    } else if args.markdown {
        let mut markdown = proof_as_markdown(evidence, probe.as_ref());
        if !refusals.is_empty() {
            markdown +=
                &format!("\n\n#### Stopped by the sandbox\n\n{}", fenced(refusals.trim_end()));
        }
        if !proved.secrets.is_empty() {
            let lines = sections::leaks(&proved.secrets).lines.join("\n");
            markdown += &format!("\n\n#### Secrets\n\n{}", fenced(&lines));
        }
        output::line(&format!("{markdown}\n\nThe change: {about}."))?;
    } else {
        output::line("")?;
        output::sections(&report(proved, about))?;
    }
    Ok(())
}

fn report(proved: &Proved, about: String) -> Vec<Section> {
    let Proved { evidence, reports, probe, .. } = proved;
    let mut rows = Vec::new();
    let mut failures = Vec::new();
    for (check, report) in evidence.checks.iter().zip(reports) {
        rows.push(check_row(check, report));
        if check.status == Verdict::Failed {
            failures.push(failure(&check.name, report));
        }
    }
    if evidence.tests.total > 0 {
        rows.push(counts(&evidence.tests));
    }
    let mut sections = vec![
        Section::new("The change", Tone::Plain, [about]),
        Section::new("Checks", Tone::Plain, rows),
    ];
    sections.extend(failures);
    if reports.iter().any(|report| report.old_failures.are_all && !report.passed()) {
        sections.push(Section::new("", Tone::Plain, [ABOUT_KNOWN_FAILURES]));
    }
    sections.push(sections::leaks(&proved.secrets));
    sections.push(sections::unchecked(&evidence.unchecked));
    sections.extend(probe.as_ref().map(Probe::section));
    sections.extend(evidence.sections());
    sections
}

/// Such as `test (npm test): failed, exit 1`.
fn check_row(check: &CheckOutcome, report: &CommandReport) -> String {
    let mut row = check.name.clone();
    if check.command != check.name {
        row += &format!(" ({})", check.command);
    }
    row += &format!(": {}", check.status.name());
    if check.status == Verdict::Failed {
        row += &format!(", {}", report.exit);
    }
    safe_line(&row)
}

fn counts(tests: &Tests) -> String {
    let passed = count(tests.passed, "test");
    match tests.skipped {
        0 => format!("{passed} passed."),
        skipped => format!("{passed} passed, and {skipped} skipped."),
    }
}

fn failure(name: &str, report: &CommandReport) -> Section {
    match (&report.setup_fault, &report.failures[..]) {
        (Some(fault), _) => {
            let state =
                if fault.refused.is_some() { "failed in the sandbox" } else { "is not set up" };
            Section::new(format!("{name} {state}"), Tone::Bad, fault.message.lines())
        }
        (None, []) => Section::quote(
            format!("The end of {name}"),
            &truncate_start(report.output.trim_end(), 2000),
        ),
        (None, failures) => Section::new(
            format!("What failed in {name}"),
            Tone::Quoted,
            failures.iter().flat_map(Failure::lines),
        ),
    }
}
