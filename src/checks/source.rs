//! Where in the repository a command gets its meaning: a script, a recipe or a file that it runs.

use std::path::{Path, PathBuf};

use super::folder::{clean, file_name};
use super::recipes::{Recipes, TaskRunner};
use super::scripts::{Scripts, script_run_by};
use super::shell;
use crate::protocol::Check;

const INTERPRETERS: [&str; 11] =
    ["sh", "bash", "zsh", "dash", "node", "tsx", "ts-node", "python", "python3", "ruby", "perl"];

pub(crate) struct CheckSource {
    /// Relative to the folder that the run works in. The first that exists is the one.
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) part: Part,
}

pub(crate) enum Part {
    Script(String),
    /// With no target, the default one.
    Recipes(TaskRunner, Vec<String>),
    WholeFile,
}

impl CheckSource {
    pub(crate) fn of(words: &[&str], dir: &Path) -> Option<Self> {
        let at = |names: &[&str], dir: &Path, part| {
            Some(Self { paths: names.iter().map(|name| clean(&dir.join(name))).collect(), part })
        };
        if let Some(script) = script_run_by(words) {
            return at(&["package.json"], dir, Part::Script(script.to_owned()));
        }
        let (program, args) = match words {
            ["uv" | "poetry", "run", program, args @ ..] | [program, args @ ..] => (*program, args),
            [] => return None,
        };
        let option = |flag| args.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1]);
        let mut operands = args.iter().filter(|arg| !arg.starts_with('-') && !arg.contains('='));
        let runner = match file_name(program) {
            "make" | "gmake" | "$(MAKE)" => TaskRunner::Make,
            "just" => TaskRunner::Just,
            name if INTERPRETERS.contains(&name) => {
                let is_inline = option("-c").or(option("-m")).is_some() && args[0].starts_with('-');
                let only_parses = args.first().is_some_and(|flag| ["-n", "--check"].contains(flag));
                return at(
                    &[operands.next().filter(|_| !is_inline && !only_parses)?],
                    dir,
                    Part::WholeFile,
                );
            }
            _ if program.contains('/') => return at(&[program], dir, Part::WholeFile),
            _ => return None,
        };
        let (folder, file) = (option("-C"), option("-f"));
        let targets = operands.filter(|arg| ![folder, file].contains(&Some(arg)));
        let part = Part::Recipes(runner, targets.map(|target| target.to_string()).collect());
        let files = file.map_or(runner.files().to_vec(), |file| vec![file]);
        at(&files, &dir.join(folder.unwrap_or_default()), part)
    }

    /// Whether this source may be in the file at `path`.
    pub(crate) fn is_at(&self, path: &str) -> bool {
        self.paths.iter().any(|known| known == Path::new(path))
    }

    /// This source's part of its file's `text`.
    pub(crate) fn extract(&self, text: &str) -> Option<String> {
        match &self.part {
            Part::Script(name) => Scripts::of(&serde_json::from_str(text).ok()?).body(name),
            Part::Recipes(runner, targets) => {
                let recipes = Recipes::parse(text, *runner);
                let default = recipes.default_target().filter(|_| targets.is_empty());
                let targets = targets.iter().map(String::as_str).chain(default);
                let bodies: Vec<_> = targets.filter_map(|target| recipes.body(target)).collect();
                (!bodies.is_empty()).then(|| bodies.join("\n"))
            }
            Part::WholeFile => Some(text.to_owned()),
        }
    }
}

/// The scripts, recipes and files that `check` is known to run.
pub(crate) fn sources_of(check: &Check) -> Vec<CheckSource> {
    let commands = commands_of(check);
    commands.iter().filter_map(|words| CheckSource::of(words, &check.command.dir)).collect()
}

/// Every command that `check` is known to run: its own, and those in `sh -c` and in its body.
pub(crate) fn commands_of(check: &Check) -> Vec<Vec<&str>> {
    let argv: Vec<_> = check.command.argv.iter().map(String::as_str).collect();
    let inline = shell::inline_commands(&argv);
    [vec![argv], inline, shell::commands(check.body.as_deref().unwrap_or_default())].concat()
}
