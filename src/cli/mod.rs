//! Arguments, wiring, and a file for each subcommand.

use std::process::ExitCode;

/// Runs the `dev-agent` command with this process's arguments.
pub fn main() -> ExitCode {
    eprintln!("dev-agent: no command is wired up yet");
    ExitCode::FAILURE
}
