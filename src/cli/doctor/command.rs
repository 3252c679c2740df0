//! The arguments, and the report as a whole.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::finding::{Finding, Health};
use super::{hook, machine, sandbox, settings};
use crate::cli::flags::{ProviderArgs, WithoutKey};
use crate::cli::output;
use crate::config::{Settings, Source};
use crate::process::Environment;
use crate::protocol::{Router, Section, Tone};
use crate::task::{engine, folder};
use crate::text::{count, redact_json};
use crate::worker::Profiles;

#[derive(Args)]
pub(in crate::cli) struct DoctorArgs {
    /// The folder whose checks to look for
    #[arg(default_value = ".")]
    repo: PathBuf,
    /// Send one synthetic state to the provider
    #[arg(long)]
    live: bool,
    /// Require this worker
    #[arg(long, value_name = "ENGINE")]
    worker: Option<String>,
    /// List what the workers load with --own-setup
    #[arg(long)]
    own_setup: bool,
    /// Print the report as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    provider: ProviderArgs,
}

pub(in crate::cli) fn run(args: &DoctorArgs) -> Result<ExitCode> {
    let repo = folder(&args.repo)?;
    let settings = args.provider.settings()?;
    // Like `run`, unless there has to be a provider to send something to.
    let without_key = if args.live { WithoutKey::Fail } else { WithoutKey::UseRules };
    let selection = args.provider.select(&settings, without_key);
    let router = selection.as_ref().map_or(&Router::Rules, |selection| &selection.router);
    let environment = Environment::hiding(settings.hidden_variables(router));
    let chosen = args.worker.as_deref().map(|name| engine(name, &settings)).transpose()?;
    let chosen = chosen.map(|worker| Source::Flag("--worker").gives(worker));
    let chosen = chosen.or(settings.worker().map(|worker| Source::UserConfig.gives(worker)));
    let profiles = Profiles::new(&settings, &repo, args.own_setup);
    let only = chosen.as_ref().map(|it| &it.value);
    let groups = [
        ("Decision", settings::decision(&settings, &selection, args.live)),
        ("Settings", settings::general(&settings, chosen.as_ref())),
        ("Workers", machine::workers(&profiles, only, router, &environment)),
        (
            "Repository",
            machine::repository(&repo, &environment)
                .into_iter()
                .chain(settings::always(&settings, &repo))
                .chain([hook::finding(&repo, &settings)])
                .collect(),
        ),
        ("Sandbox", sandbox::findings(&repo, &settings)),
    ];
    let findings = groups.iter().flat_map(|(_, findings)| findings);
    let faults = findings.filter(|finding| finding.status == Health::Fault).count();
    match args.json {
        true => print_json(&groups, faults, &settings)?,
        false => print_text(&groups, faults, &settings)?,
    }
    Ok(if faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print_json(groups: &[(&str, Vec<Finding>)], faults: usize, settings: &Settings) -> Result<()> {
    let mut report = json!({ "schemaVersion": 1, "ok": faults == 0 });
    for (group, findings) in groups {
        report[group.to_lowercase()] = json!(findings);
    }
    let masker = settings.masker();
    redact_json(&mut report, &|text| masker.mask(text));
    output::json(&report)
}

fn print_text(groups: &[(&str, Vec<Finding>)], faults: usize, settings: &Settings) -> Result<()> {
    let masker = settings.masker();
    let section = |(group, findings): &(&str, Vec<Finding>)| {
        Section::new(
            *group,
            Tone::Plain,
            findings.iter().flat_map(Finding::lines).map(|it| masker.mask(&it)),
        )
    };
    let verdict = match faults {
        0 => "Ready.".to_owned(),
        _ => format!("Not ready: {} to fix, marked ✗.", count(faults, "problem")),
    };
    let verdict = Section::new("", Tone::Plain, [verdict]);
    output::sections(&groups.iter().map(section).chain([verdict]).collect::<Vec<_>>())
}
