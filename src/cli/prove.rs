//! `prove`: the verdict on any change, with no run, key or agent.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use clap::Args;
use uuid::Uuid;

use super::flags::check_line;
use super::output;
use crate::config::Settings;
use crate::git;
use crate::job::Job;
use crate::process::Environment;
use crate::proof::{Proved, Standalone};
use crate::protocol::{
    CheckOutcome, Command, CommandReport, Evidence, Failure, Router, Section, Tone, Verdict,
};
use crate::run::{Store, TraceFile, forward_signals};
use crate::task::project_folder;
use crate::text::{count, safe_line, truncate_start};
use crate::view::markdown::proof_as_markdown;
use crate::view::{Input, format};

#[derive(Args)]
pub(super) struct ProveArgs {
    /// What the change is made on [default: the merge base with the default branch, or else HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// A command that must pass, in place of the base's checks (repeatable)
    #[arg(long, value_name = "COMMAND", value_parser = check_line)]
    check: Vec<String>,
    /// Also find the hunks that no test needs
    #[arg(long)]
    hunks: bool,
    /// Print one JSON object
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print Markdown, for a CI job's summary
    #[arg(long)]
    markdown: bool,
}

pub(super) fn run(args: &ProveArgs) -> Result<ExitCode> {
    let (root, settings) = (project_folder(&args.check)?, Settings::load(None)?);
    let (environment, masker) =
        (Environment::hiding(settings.hidden_variables(&Router::Rules)), settings.masker());
    let base = git::base_of_the_change(&root, args.base.as_deref(), &environment)?;
    let (job, signalled) = (Job::quiet(masker.clone()), Arc::new(OnceLock::new()));
    let (handle, heard) = (job.clone(), Arc::clone(&signalled));
    let _signals = forward_signals(move |input| {
        if let Input::Signal(signal) = input {
            heard.get_or_init(|| signal);
            handle.cancel();
        }
    })?;
    // With standard error closed, the verdict is still worth having.
    let tell = |line: &str| drop(writeln!(io::stderr(), "{}", safe_line(&masker.mask(line))));
    let announce = |command: &Command, place: &str| tell(&format!("$ {command}   ({place})"));
    // A folder with no journal is no run, and `prune` takes it if we are killed.
    let folder = Store::of(&settings)?.create(&Uuid::new_v4().to_string())?;
    let (root, checks, probes) = (&root, &args.check, args.hunks);
    let proved = Standalone {
        root,
        base: &base,
        checks,
        probes,
        storage: &folder.storage()?,
        is_trace: TraceFile::is_ours,
        environment: &environment,
        job: &job,
        announce: &announce,
    }
    .prove();
    folder.remove()?;
    if let Some(signal) = signalled.get() {
        return Ok(ExitCode::from(signal.exit_code()));
    }
    let mut proved = proved?;
    proved
        .failed_install
        .iter()
        .for_each(|why| tell(&format!("{why} The copy borrowed the dependencies instead.")));
    (proved.evidence, proved.probe) = masker.mask_all((proved.evidence, proved.probe))?;
    let Proved { evidence, probe, changes, .. } = &proved;
    let about = format!("{} since {base:.12}", format::changes(changes));
    if args.json {
        let mut object = evidence.to_json();
        object["base"] = base.into();
        probe.iter().for_each(|probe| object["probe"] = serde_json::json!(probe));
        output::json(&object)?;
    } else if args.markdown {
        output::line(&format!(
            "{}\n\nThe change: {about}.",
            proof_as_markdown(evidence, probe.as_ref())
        ))?;
    } else {
        output::line("")?;
        output::sections(&report(&proved, about))?;
    }
    Ok(ExitCode::from(match evidence.verdict {
        Verdict::Proven | Verdict::Passed => 0,
        Verdict::Failed => 1,
        Verdict::Doubtful => 3,
    }))
}

fn report(Proved { evidence, reports, probe, .. }: &Proved, about: String) -> Vec<Section> {
    let Evidence { checks, tests, .. } = evidence;
    let rows =
        checks.iter().zip(reports).map(|(CheckOutcome { name, command, status, .. }, report)| {
            let command = if name == command { String::new() } else { format!(" ({command})") };
            let how = if *status == Verdict::Failed {
                format!(", {}", report.exit)
            } else {
                String::new()
            };
            safe_line(&format!("{name}{command}: {}{how}", status.name()))
        });
    let skipped =
        if tests.skipped > 0 { format!(", and {} skipped", tests.skipped) } else { String::new() };
    let counts =
        (tests.total > 0).then(|| format!("{} passed{skipped}.", count(tests.passed, "test")));
    let mut sections = vec![
        Section::new("The change", Tone::Plain, [about]),
        Section::new("Checks", Tone::Plain, rows.chain(counts)),
    ];
    let red = checks.iter().zip(reports).filter(|(check, _)| check.status == Verdict::Failed);
    sections.extend(red.map(|(check, report)| failure(&check.name, report)));
    sections.push(crate::core::sections::unchecked(&evidence.unchecked));
    sections.extend(probe.iter().map(|it| it.section()).chain(evidence.sections()));
    sections
}

fn failure(name: &str, report: &CommandReport) -> Section {
    match (&report.setup_fault, &report.failures[..]) {
        (Some(fault), _) => {
            Section::new(format!("{name} is not set up"), Tone::Bad, fault.message.lines())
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
