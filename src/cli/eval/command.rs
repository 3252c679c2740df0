//! The arguments, and the requests, which go one at a time so that latency is not our own queue.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::Args;

use super::cases::{self, Case};
use super::report;
use super::score::Trial;
use crate::api::Evaluator;
use crate::cli::failure::NotEvaluated;
use crate::cli::flags::{ProviderArgs, WithoutKey};
use crate::cli::output;
use crate::http;
use crate::protocol::PerAgent;

/// After this many in a row, the fault is in the set-up, and more requests would measure nothing.
const MAX_FAILED_REQUESTS: usize = 3;

#[derive(Args)]
pub(in crate::cli) struct EvalArgs {
    /// A JSON file of labelled states [default: the built-in ones]
    cases: Option<PathBuf>,
    /// Ask about each state this many times
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=100))]
    repeat: u16,
    /// Print the score and every result as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    provider: ProviderArgs,
}

/// The `eval` command.
pub(in crate::cli) fn run(args: &EvalArgs) -> Result<ExitCode> {
    let settings = args.provider.settings()?;
    let router = args.provider.select(&settings, WithoutKey::Fail)?.router;
    let evaluator = Evaluator::new(&settings, router.clone())?;
    let cases = cases::load(args.cases.as_deref(), &settings.masker())?;
    let planned = cases.len() * usize::from(args.repeat);
    let trials = http::block_on(try_each(&evaluator, &cases, planned))?;
    if args.json {
        output::json(&report::json(&router, cases.len(), &trials))?;
    } else {
        output::sections(&report::text(&router, cases.len(), &trials))?;
    }

    let is_measured = trials.len() == planned && !trials.iter().all(Trial::request_failed);
    if !is_measured && let Some(failure) = trials.last().and_then(|last| last.failure.clone()) {
        let progress = format!("stopped after {} of {planned} requests", trials.len());
        return Err(anyhow!(NotEvaluated(failure)).context(progress));
    }
    Ok(ExitCode::SUCCESS)
}

async fn try_each<'a>(evaluator: &Evaluator, cases: &'a [Case], planned: usize) -> Vec<Trial<'a>> {
    let mut trials: Vec<Trial<'_>> = Vec::new();
    for case in cases.iter().cycle().take(planned) {
        show_progress(&format!("{} of {planned}", trials.len() + 1));
        // With both agents, so that a score does not depend on the machine.
        let result = evaluator.judge(&case.state, PerAgent::from_fn(|_| true)).await;
        trials.push(Trial::new(case, result));
        let latest = trials.last_chunk::<MAX_FAILED_REQUESTS>();
        if latest.is_some_and(|latest| latest.iter().all(Trial::request_failed)) {
            break;
        }
    }
    show_progress("");
    trials
}

fn show_progress(text: &str) {
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "{text:24}\r");
    }
}
