//! The command line: parse, call, print.
//!
//! [`main`] is the only way in. [`command_line`] lists the commands, and each has a file of its name
//! with its arguments and a `run` function. [`flags`] has the flags that several share. What a command
//! does belongs in `task/` or further down, which gets plain options and knows nothing of clap.

mod answer;
mod command_line;
mod completions;
mod decide;
mod demo;
mod doctor;
mod eval;
mod failure;
mod flags;
mod flow;
mod hook;
mod inbox;
mod init;
mod log;
mod orchestrate;
mod output;
mod pr;
mod progress;
mod prove;
mod prune;
mod report;
mod resume;
mod run;
mod runs;
mod show;
mod spellings;
mod suggest;
mod undo;
mod verify;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;

use self::command_line::{Cli, Subcommand};
use crate::config::Settings;
use crate::{process, ui, worker};

/// Runs the `dev-agent` command with this process's arguments, and gives its exit code.
///
/// It starts its own executable again to supervise agents and checks, so call it first thing in
/// `main`.
pub fn main() -> ExitCode {
    if let Some(code) = process::keeper_main_if_asked().or_else(worker::rename_main_if_asked) {
        return code;
    }
    let arguments = spellings::normalize(process::own_arguments());
    let outcome = dispatch(&arguments);
    log::finish(outcome.as_ref().err());
    let code = outcome.unwrap_or_else(|error| failure::report(&error, &arguments, Cli::command()));
    if hook::is_an_agents_call(&arguments) { ExitCode::SUCCESS } else { code }
}

fn dispatch(arguments: &[OsString]) -> anyhow::Result<ExitCode> {
    if arguments.is_empty() && ui::is_at_a_terminal() {
        log::start_if_asked(arguments)?;
        return inbox::show(&Settings::load(None)?).map(|()| ExitCode::SUCCESS);
    }
    let Some(Cli { subcommand, direct }) = command_line::parse(arguments)? else {
        return Ok(ExitCode::SUCCESS);
    };
    // The parser takes that word only where it is the flag.
    if spellings::has_flag(arguments, "--detach") && !process::is_in_background() {
        return process::start_in_background(arguments).context("cannot start in the background");
    }
    log::start_if_asked(arguments)?;
    match subcommand {
        None if direct.orchestrate => orchestrate::run(&direct),
        None => decide::run(direct),
        Some(Subcommand::Run(args)) => run::run(&args),
        Some(Subcommand::Deliver(args)) => flow::deliver(&args, arguments),
        Some(Subcommand::Flow(args)) => flow::run(&args),
        Some(Subcommand::Prove(args)) => prove::run(&args),
        Some(Subcommand::Hook(args)) => hook::run(&args),
        Some(Subcommand::Pr(args)) => pr::run(&args),
        Some(Subcommand::Demo(args)) => demo::run(&args),
        Some(Subcommand::Resume(args)) => resume::run(&args),
        Some(Subcommand::Inbox(args)) => inbox::run(&args),
        Some(Subcommand::Answer(args)) => answer::run(&args),
        Some(Subcommand::Runs(args)) => runs::run(&args),
        Some(Subcommand::Show(args)) => show::run(&args),
        Some(Subcommand::Undo(args)) => undo::run(&args),
        Some(Subcommand::Verify(args)) => verify::run(&args),
        Some(Subcommand::Prune(args)) => prune::run(&args),
        Some(Subcommand::Doctor(args)) => doctor::run(&args),
        Some(Subcommand::Init) => init::run(),
        Some(Subcommand::Eval(args)) => eval::run(&args),
        Some(Subcommand::Completions(args)) => completions::completions(&args, &Cli::command()),
        Some(Subcommand::Man) => completions::man(Cli::command()),
    }
}
