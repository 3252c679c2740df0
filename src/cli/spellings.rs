//! The Node dev-agent's spellings, turned into ours before they are parsed.

use std::ffi::OsString;

const FLAGS: [(&str, &str); 3] =
    [("--list-runs", "runs"), ("--show-run", "show"), ("--resume", "resume")];

pub(super) fn normalize(mut arguments: Vec<OsString>) -> Vec<OsString> {
    // A package manager's `run dev-agent -- …` passes its separator on.
    if arguments.first().is_some_and(|first| first == "--") {
        arguments.remove(0);
    }
    let found = before_separator(&arguments).enumerate().find_map(|(at, argument)| {
        let argument = argument.to_str()?;
        let (name, id) =
            argument.split_once('=').map_or((argument, None), |(name, id)| (name, Some(id)));
        let (_, command) = FLAGS.into_iter().find(|(flag, _)| *flag == name)?;
        Some((at, command, id.map(OsString::from)))
    });
    let Some((at, command, id)) = found else { return arguments };
    arguments.splice(at..=at, id);
    if command != "resume" {
        arguments.retain(|argument| argument != "--plain");
    }
    arguments.insert(0, command.into());
    arguments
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
