//! `demo`: a real run on a bundled sample.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::report;
use crate::flow::built_in;
use crate::protocol::{Section, Tone};
use crate::task::demo::{BENT_TEST, Demo, HALF_A_FIX};
use crate::ui::FrontEnds;

#[derive(Args)]
pub(super) struct DemoArgs {
    /// Print static text, and read one answer a line
    #[arg(long)]
    plain: bool,
    /// Show a built-in workflow instead of a single run
    #[arg(long, value_name = "NAME", value_parser = built_in::ALL.map(|(name, _)| name))]
    flow: Option<String>,
    /// Show a second agent catching half a fix
    #[arg(long, conflicts_with = "flow")]
    challenge: bool,
    /// Ask in a browser too, at an address on this machine
    #[arg(long, requires = "flow")]
    page: bool,
}

/// The `demo` command.
pub(super) fn run(args: &DemoArgs) -> Result<ExitCode> {
    let demo = Demo::new(if args.challenge { HALF_A_FIX } else { BENT_TEST })?;
    // A screen keeps nothing, so there each reply must stay long enough to be seen.
    let is_on_a_screen = !args.plain && io::stdout().is_terminal();
    let run = match &args.flow {
        Some(name) => demo.start_workflow(name, is_on_a_screen)?,
        None => demo.start_loop()?,
    };
    let ending = run.drive(FrontEnds { plain: args.plain, page: args.page })?;
    report::print_ending(&ending, next_steps(args.flow.as_deref()), args.plain);
    Ok(ExitCode::from(ending.exit_code))
}

fn next_steps(workflow: Option<&str>) -> Section {
    let command = match workflow {
        Some(name) => format!("dev-agent flow run {name} TICKET.md"),
        None => "dev-agent run \"TASK\"".into(),
    };
    let width = command.len();
    let lines = [
        "The demo's folder is removed. In a repository of your own:".into(),
        format!("{:width$}   see what is set up", "dev-agent doctor"),
        format!("{command}   hand over a task"),
    ];
    Section::new("Next", Tone::Plain, lines)
}
