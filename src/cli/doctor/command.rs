//! The arguments of `doctor`, and the gathering of its findings.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::report::Report;
use super::{agents, hook, repository, sandbox, settings};
use crate::cli::flags::{ProviderArgs, WithoutKey};
use crate::config::{Settings, Source, Sourced};
use crate::protocol::{Engine, Router};
use crate::run::child_environment_with;
use crate::task::{engine, folder};
use crate::worker::Profiles;

#[derive(Args)]
pub(in crate::cli) struct DoctorArgs {
    /// The folder whose checks to look for
    #[arg(default_value = ".")]
    repo: PathBuf,
    /// Test the decision model with one made-up request
    #[arg(long)]
    live: bool,
    /// Require this agent
    #[arg(long, value_name = "AGENT")]
    worker: Option<String>,
    /// List what the agents load with --own-setup
    #[arg(long)]
    own_setup: bool,
    /// Print the report as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    provider: ProviderArgs,
}

/// The `doctor` command.
pub(in crate::cli) fn run(args: &DoctorArgs) -> Result<ExitCode> {
    let repo = folder(&args.repo)?;
    let settings = args.provider.settings()?;
    // Like `run`, unless there has to be a provider to send something to.
    let without_key = if args.live { WithoutKey::Fail } else { WithoutKey::UseRules };
    let selection = args.provider.select(&settings, without_key);
    let router = match &selection {
        Ok(selection) => &selection.router,
        Err(_) => &Router::Rules,
    };
    let environment = child_environment_with(router, &settings);
    let chosen = chosen_agent(args, &settings)?;
    let chosen_engine = chosen.as_ref().map(|chosen| &chosen.value);
    let profiles = Profiles::new(&settings, &repo, args.own_setup);

    let mut repository = repository::findings(&repo, &environment);
    repository.extend(settings::always(&settings, &repo));
    repository.push(hook::finding(&repo, &settings));
    let report = Report {
        repository,
        agents: agents::findings(&profiles, chosen_engine, router, &environment),
        sandbox: sandbox::findings(&repo, &settings),
        decision: settings::decision(&settings, &selection, args.live),
        settings: settings::general(&settings, chosen.as_ref()),
    };

    if args.json {
        report.print_json(&settings.masker())?;
    } else {
        report.print_text(&settings.masker())?;
    }
    Ok(if report.is_ready() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The agent that `--worker` or else `config.toml` chooses.
fn chosen_agent(args: &DoctorArgs, settings: &Settings) -> Result<Option<Sourced<Engine>>> {
    if let Some(name) = &args.worker {
        return Ok(Some(Source::Flag("--worker").gives(engine(name, settings)?)));
    }
    Ok(settings.worker().map(|engine| Source::UserConfig.gives(engine)))
}
