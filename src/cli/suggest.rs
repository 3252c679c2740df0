//! The command that a person most likely meant, when the words are not one.

use std::path::Path;

use clap::CommandFactory;

use super::args::Cli;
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

/// `words` are the command line without its flags, and are never empty.
pub(super) fn meant_by(words: &[String]) -> String {
    let (first, rest) = words.split_first().map_or(("", words), |(first, rest)| (first, rest));
    let all = Cli::command();
    let names: Vec<_> = all.get_subcommands().map(clap::Command::get_name).collect();
    let other_name = OTHER_NAMES.iter().find(|(name, _)| *name == first && rest.is_empty());
    // Several words are a sentence, even if the first is close to a command.
    let misspelt = nearest(first, &names).filter(|_| rest.len() <= 1);
    let to_run = |task: String| {
        format!("To start that task here, use `{}`.", Command::new(["dev-agent", "run", &task]))
    };
    match other_name.map(|(_, ours)| *ours).or(misspelt) {
        _ if Path::new(first).is_dir() => {
            "To start a task, use `dev-agent run \"TASK\"` in that folder.".into()
        }
        Some(command) => {
            let words = ["dev-agent"]
                .into_iter()
                .chain(command.split(' '))
                .chain(rest.iter().map(|it| &**it));
            format!("Did you mean `{}`?", Command::new(words))
        }
        None if rest.is_empty() && !first.contains(' ') => {
            "`dev-agent --help` lists the commands.".into()
        }
        None => to_run(words.join(" ")),
    }
}
