//! The command that a person most likely meant, when the words are not one.

use std::path::Path;

use crate::flow::file::nearest;
use crate::protocol::Command;

/// What other tools call our commands.
const OTHER_NAMES: [(&str, &str); 9] = [
    ("status", "inbox"),
    ("list", "runs"),
    ("ls", "runs"),
    ("log", "show"),
    ("diff", "show --diff"),
    ("continue", "resume"),
    ("check", "prove"),
    ("test", "prove"),
    ("version", "--version"),
];

/// Advice for a command line whose `first` word is not a command of `all`. `rest` has no flags.
pub(super) fn meant_by(first: &str, rest: &[String], all: &clap::Command) -> String {
    if Path::new(first).is_dir() {
        return "To start a task, use `dev-agent run \"TASK\"` in that folder.".into();
    }
    if let Some(command) = similar_command(first, rest, all) {
        let mut words = vec!["dev-agent"];
        words.extend(command.split(' '));
        words.extend(rest.iter().map(String::as_str));
        return format!("Did you mean `{}`?", Command::new(words));
    }
    if rest.is_empty() && !first.contains(' ') {
        return "`dev-agent --help` lists the commands.".into();
    }
    let mut words = vec![first];
    words.extend(rest.iter().map(String::as_str));
    let run = Command::new(["dev-agent", "run", &words.join(" ")]);
    format!("To start that task here, use `{run}`.")
}

fn similar_command<'a>(first: &str, rest: &[String], all: &'a clap::Command) -> Option<&'a str> {
    if rest.is_empty()
        && let Some((_, ours)) = OTHER_NAMES.iter().find(|(theirs, _)| *theirs == first)
    {
        return Some(ours);
    }
    // Several words are a sentence, even if the first is close to a command.
    if rest.len() > 1 {
        return None;
    }
    let names: Vec<_> = all.get_subcommands().map(clap::Command::get_name).collect();
    nearest(first, &names)
}
