//! The Node dev-agent's spellings, turned into ours before they are parsed.

use std::ffi::{OsStr, OsString};

const FLAGS: [(&str, &str); 3] =
    [("--list-runs", "runs"), ("--show-run", "show"), ("--resume", "resume")];

/// The same arguments, with a flag such as `--resume` turned into its command.
pub(super) fn normalize(mut arguments: Vec<OsString>) -> Vec<OsString> {
    // A package manager's `run dev-agent -- …` passes its separator on.
    if arguments.first().is_some_and(|first| first == "--") {
        arguments.remove(0);
    }
    let found = before_separator(&arguments)
        .enumerate()
        .find_map(|(index, argument)| Some((index, as_a_command(argument)?)));
    let Some((index, (command, id))) = found else { return arguments };
    arguments.splice(index..=index, id);
    if command != "resume" {
        arguments.retain(|argument| argument != "--plain");
    }
    arguments.insert(0, command.into());
    arguments
}

/// The command that one of the Node tool's flags stands for, with the run's id if `=` joins one on.
fn as_a_command(argument: &OsStr) -> Option<(&'static str, Option<OsString>)> {
    let argument = argument.to_str()?;
    let (name, id) = match argument.split_once('=') {
        Some((name, id)) => (name, Some(id.into())),
        None => (argument, None),
    };
    let (_, command) = FLAGS.into_iter().find(|(flag, _)| *flag == name)?;
    Some((command, id))
}

/// Whether `flag` is among the arguments. It needs no parser, so it works after a usage error too.
pub(super) fn has_flag(arguments: &[OsString], flag: &str) -> bool {
    let with_a_value = format!("{flag}=");
    before_separator(arguments)
        .any(|argument| argument == flag || argument.to_string_lossy().starts_with(&with_a_value))
}

/// The arguments that can be flags.
fn before_separator(arguments: &[OsString]) -> impl Iterator<Item = &OsString> {
    arguments.iter().take_while(|argument| *argument != "--")
}
