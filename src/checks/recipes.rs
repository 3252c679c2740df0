//! The recipes of a Makefile or a justfile, read without running either tool.

use std::collections::{HashMap, HashSet};

const RECIPES_FOLLOWED: usize = 100;

/// A tool that runs named recipes from a file.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum TaskRunner {
    Make,
    Just,
}

impl TaskRunner {
    /// Returns the name of the tool's program.
    pub(super) fn program(self) -> &'static str {
        self.into()
    }

    /// Returns the names that its file can have, in the order that the tool tries them.
    pub(super) fn files(self) -> [&'static str; 3] {
        match self {
            Self::Make => ["GNUmakefile", "makefile", "Makefile"],
            Self::Just => ["justfile", "Justfile", ".justfile"],
        }
    }
}

/// The rules and the variables of one file.
pub(super) struct Recipes {
    /// Each name's rules and assignments, as they are written.
    lines: HashMap<String, Vec<String>>,
    targets: Vec<String>,
}

impl Recipes {
    /// Reads the `text` of a Makefile or a justfile.
    pub(super) fn parse(text: &str, runner: TaskRunner) -> Self {
        let mut recipes = Self { lines: HashMap::new(), targets: Vec::new() };
        let text = text.replace("\\\n", " ");
        let mut current_names = Vec::new();
        for line in text.lines() {
            let words = line.split_whitespace().collect::<Vec<_>>().join(" ");
            if words.is_empty() || words.starts_with('#') {
                continue;
            }

            let is_step =
                line.starts_with('\t') || (runner == TaskRunner::Just && line.starts_with(' '));
            if !is_step && let Some((names, kind)) = declaration(line, runner) {
                current_names = names;
                if kind == Declaration::Rule {
                    recipes.targets.extend(current_names.iter().map(|name| name.to_string()));
                }
            }

            let indent = if is_step { "  " } else { "" };
            for name in &current_names {
                recipes.lines.entry(name.to_string()).or_default().push(format!("{indent}{words}"));
            }
        }
        recipes
    }

    /// Whether the file has a rule for `target`.
    pub(super) fn has(&self, target: &str) -> bool {
        self.targets.iter().any(|known| known == target)
    }

    /// Returns the target that runs when none is named.
    pub(super) fn default_target(&self) -> Option<&str> {
        self.targets.iter().map(String::as_str).find(|name| !name.starts_with('.'))
    }

    /// Returns the recipe for `target`, the tasks that it needs, and the variables that these use.
    pub(super) fn body(&self, target: &str) -> Option<String> {
        if !self.lines.contains_key(target) {
            return None;
        }

        let mut queue = vec![target];
        let mut seen = HashSet::new();
        let mut body = Vec::new();
        while seen.len() < RECIPES_FOLLOWED
            && let Some(name) = queue.pop()
        {
            if let Some(lines) = self.lines.get(name)
                && seen.insert(name)
            {
                body.extend(lines.iter().map(String::as_str));
                queue.extend(lines.iter().flat_map(|line| references(line)).rev());
            }
        }

        // These change how every recipe runs.
        for name in ["SHELL", ".IGNORE", "MAKEFLAGS", "shell"] {
            if let Some(lines) = self.lines.get(name) {
                body.extend(lines.iter().map(String::as_str));
            }
        }
        Some(body.join("\n"))
    }
}

#[derive(PartialEq)]
enum Declaration {
    Rule,
    Variable,
}

/// Returns the names that a line starts a rule for, or assigns to.
fn declaration(line: &str, runner: TaskRunner) -> Option<(Vec<&str>, Declaration)> {
    let operator = match runner {
        TaskRunner::Make => line.find([':', '='])?,
        TaskRunner::Just => line.find(':')?,
    };
    let (head, tail) = line.split_at(operator);
    let mut names = head.trim_end_matches(['?', '+', '!']).split_whitespace();
    if tail.trim_start_matches(':').starts_with('=') {
        return Some((vec![names.next_back()?], Declaration::Variable));
    }
    let targets = match runner {
        TaskRunner::Make => names.collect(),
        TaskRunner::Just => vec![names.next()?.trim_start_matches('@')],
    };
    Some((targets, Declaration::Rule))
}

/// Lists the tasks that a line needs or calls, and then the variables in it.
fn references(line: &str) -> Vec<&str> {
    let mut names = Vec::new();
    if let Some(tasks) = tasks_in(line) {
        // A name with a dot is a file that gets built, which is no part of how the project is checked.
        names.extend(tasks.split(ends_a_name).filter(|name| !name.contains('.')));
    }
    for opener in ["$(", "${", "{{"] {
        for rest in line.split(opener).skip(1) {
            names.extend(rest.trim_start().split(ends_a_name).next());
        }
    }
    names
}

/// Returns the part of a line that names tasks: a rule's prerequisites, or what a step passes to the
/// task runner.
fn tasks_in(line: &str) -> Option<&str> {
    if let Some(step) = line.strip_prefix("  ") {
        let calls = ["MAKE)", "MAKE}", "make ", "just "];
        let (_, arguments) = calls.iter().find_map(|call| step.split_once(call))?;
        return Some(arguments);
    }
    let (_, prerequisites) = line.split_once(':')?;
    if prerequisites.starts_with('=') { None } else { Some(prerequisites) }
}

fn ends_a_name(letter: char) -> bool {
    !letter.is_alphanumeric() && !"_-./".contains(letter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_make_target_brings_its_tasks_and_variables() {
        let text = ".PHONY: test\nSUITES ?= a \\\n  b\nOTHER := 1\nall: a.o\n\n\
                    test: unit a.o\n\t# why\n\t@./run $(SUITES)\n\n\
                    unit:\n\t./unit\na.o:\n\tcc a.c\n";
        let recipes = Recipes::parse(text, TaskRunner::Make);
        assert_eq!(
            recipes.body("test").unwrap(),
            "test: unit a.o\n  @./run $(SUITES)\nunit:\n  ./unit\nSUITES ?= a b"
        );
        assert_eq!(recipes.default_target(), Some("all"));
        assert!(!recipes.has("OTHER"));
    }

    #[test]
    fn a_just_recipe_may_have_parameters_and_attributes() {
        let text = "flags := '-q'\n@test *args='a': (build 'x')\n    run {{ flags }}\n\n\
                    [group: 'dev']\nbuild kind:\n    cc\n";
        assert_eq!(
            Recipes::parse(text, TaskRunner::Just).body("test").unwrap(),
            "@test *args='a': (build 'x')\n  run {{ flags }}\nbuild kind:\n  cc\nflags := '-q'"
        );
    }
}
