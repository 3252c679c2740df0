//! Where in the repository a command gets its meaning: a script, a recipe or a file that it runs.

use std::path::{Path, PathBuf};

use super::folder::{clean, file_name};
use super::recipes::{Recipes, TaskRunner};
use super::scripts::{Scripts, script_run_by};
use super::shell;
use crate::protocol::Check;

const INTERPRETERS: [&str; 11] =
    ["sh", "bash", "zsh", "dash", "node", "tsx", "ts-node", "python", "python3", "ruby", "perl"];

/// The part of a file in the repository that says what a command does.
pub(crate) struct CheckSource {
    /// Relative to the folder that the run works in. The first that exists is the one.
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) part: Part,
}

/// Which part of its file a [`CheckSource`] is.
pub(crate) enum Part {
    Script(String),
    /// With no target, the default one.
    Recipes(TaskRunner, Vec<String>),
    WholeFile,
}

impl CheckSource {
    /// Finds the source of the command `words`, which runs in `dir`, if the repository holds it.
    pub(crate) fn of(words: &[&str], dir: &Path) -> Option<Self> {
        if let Some(script) = script_run_by(words) {
            return Some(Self::new(dir, &["package.json"], Part::Script(script.to_owned())));
        }
        let (program, args) = match words {
            ["uv" | "poetry", "run", program, args @ ..] | [program, args @ ..] => (*program, args),
            [] => return None,
        };
        match file_name(program) {
            "make" | "gmake" | "$(MAKE)" => Some(Self::of_recipes(TaskRunner::Make, args, dir)),
            "just" => Some(Self::of_recipes(TaskRunner::Just, args, dir)),
            name if INTERPRETERS.contains(&name) => {
                Some(Self::new(dir, &[interpreted_file(args)?], Part::WholeFile))
            }
            _ if program.contains('/') => Some(Self::new(dir, &[program], Part::WholeFile)),
            _ => None,
        }
    }

    fn new(dir: &Path, names: &[&str], part: Part) -> Self {
        Self { paths: names.iter().map(|name| clean(&dir.join(name))).collect(), part }
    }

    fn of_recipes(runner: TaskRunner, args: &[&str], dir: &Path) -> Self {
        let folder = option_value(args, "-C");
        let file = option_value(args, "-f");
        let targets = operands(args).filter(|arg| Some(*arg) != folder && Some(*arg) != file);
        let part = Part::Recipes(runner, targets.map(str::to_owned).collect());

        let dir = dir.join(folder.unwrap_or_default());
        match file {
            Some(file) => Self::new(&dir, &[file], part),
            None => Self::new(&dir, &runner.files(), part),
        }
    }

    /// Whether this source may be in the file at `path`.
    pub(crate) fn is_at(&self, path: &str) -> bool {
        self.paths.iter().any(|known| known == Path::new(path))
    }

    /// Returns this source's part of its file's `text`, if that has it.
    pub(crate) fn extract(&self, text: &str) -> Option<String> {
        match &self.part {
            Part::Script(name) => Scripts::of(&serde_json::from_str(text).ok()?).body(name),
            Part::Recipes(runner, targets) => {
                let recipes = Recipes::parse(text, *runner);
                if targets.is_empty() {
                    return recipes.body(recipes.default_target()?);
                }
                let bodies: Vec<_> =
                    targets.iter().filter_map(|target| recipes.body(target)).collect();
                if bodies.is_empty() { None } else { Some(bodies.join("\n")) }
            }
            Part::WholeFile => Some(text.to_owned()),
        }
    }
}

/// Returns the file that an interpreter with these `args` runs, if it runs one.
fn interpreted_file<'a>(args: &[&'a str]) -> Option<&'a str> {
    let first = args.first()?;
    let is_given_code = option_value(args, "-c").is_some() || option_value(args, "-m").is_some();
    let is_inline = is_given_code && first.starts_with('-');
    let only_parses = ["-n", "--check"].contains(first);
    if is_inline || only_parses { None } else { operands(args).next() }
}

fn option_value<'a>(args: &[&'a str], flag: &str) -> Option<&'a str> {
    args.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1])
}

/// Returns the arguments that are neither flags nor assignments.
fn operands<'a>(args: &[&'a str]) -> impl Iterator<Item = &'a str> {
    args.iter().copied().filter(|arg| !arg.starts_with('-') && !arg.contains('='))
}

/// Lists the scripts, recipes and files that `check` is known to run.
pub(crate) fn sources_of(check: &Check) -> Vec<CheckSource> {
    let commands = commands_of(check);
    commands.iter().filter_map(|words| CheckSource::of(words, &check.command.dir)).collect()
}

/// Lists every command that `check` is known to run: its own, and those in `sh -c` and in its body.
pub(crate) fn commands_of(check: &Check) -> Vec<Vec<&str>> {
    let argv: Vec<_> = check.command.argv.iter().map(String::as_str).collect();
    let inline = shell::inline_commands(&argv);
    [vec![argv], inline, shell::commands(check.body.as_deref().unwrap_or_default())].concat()
}
