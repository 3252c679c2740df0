//! The recipes of a Makefile or a justfile, read without running either tool.

use std::collections::{HashMap, HashSet};

const RECIPES_FOLLOWED: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TaskRunner {
    Make,
    Just,
}

impl TaskRunner {
    pub(super) fn program(self) -> &'static str {
        match self {
            Self::Make => "make",
            Self::Just => "just",
        }
    }

    /// In the order that the tool tries them.
    pub(super) fn files(self) -> [&'static str; 3] {
        match self {
            Self::Make => ["GNUmakefile", "makefile", "Makefile"],
            Self::Just => ["justfile", "Justfile", ".justfile"],
        }
    }
}

/// Each name's rules and assignments, as they are written.
pub(super) struct Recipes {
    lines: HashMap<String, Vec<String>>,
    targets: Vec<String>,
}

impl Recipes {
    pub(super) fn parse(text: &str, runner: TaskRunner) -> Self {
        let mut recipes = Self { lines: HashMap::new(), targets: Vec::new() };
        let text = text.replace("\\\n", " ");
        let mut current = Vec::new();
        for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
            let words = line.split_whitespace().collect::<Vec<_>>().join(" ");
            let is_step =
                line.starts_with('\t') || (runner == TaskRunner::Just && line.starts_with(' '));
            if words.is_empty() {
                continue;
            } else if !is_step && let Some((names, kind)) = declared(line, runner) {
                current = names;
                if kind == Declaration::Rule {
                    recipes.targets.extend(current.iter().map(|name| name.to_string()));
                }
            }
            let indent = if is_step { "  " } else { "" };
            for name in &current {
                recipes.lines.entry(name.to_string()).or_default().push(format!("{indent}{words}"));
            }
        }
        recipes
    }

    pub(super) fn has(&self, target: &str) -> bool {
        self.targets.iter().any(|known| known == target)
    }

    /// What runs when no target is named.
    pub(super) fn default_target(&self) -> Option<&str> {
        self.targets.iter().map(String::as_str).find(|name| !name.starts_with('.'))
    }

    /// The recipe for `target`, the tasks that it needs, and the variables that these use.
    pub(super) fn body(&self, target: &str) -> Option<String> {
        let mut queue = vec![self.lines.get_key_value(target)?.0.as_str()];
        let (mut seen, mut body) = (HashSet::new(), Vec::new());
        while let Some(name) = queue.pop().filter(|_| seen.len() < RECIPES_FOLLOWED) {
            if let Some(lines) = self.lines.get(name).filter(|_| seen.insert(name)) {
                body.extend(lines.iter().map(String::as_str));
                queue.extend(lines.iter().flat_map(|line| references(line)).rev());
            }
        }
        // These change how every recipe runs.
        let global = ["SHELL", ".IGNORE", "MAKEFLAGS", "shell"].map(|name| self.lines.get(name));
        body.extend(global.into_iter().flatten().flatten().map(String::as_str));
        Some(body.join("\n"))
    }
}

#[derive(PartialEq)]
enum Declaration {
    Rule,
    Variable,
}

/// The names that a line starts a rule for, or assigns to.
fn declared(line: &str, runner: TaskRunner) -> Option<(Vec<&str>, Declaration)> {
    let (head, tail) = line.split_at(match runner {
        TaskRunner::Make => line.find([':', '='])?,
        TaskRunner::Just => line.find(':')?,
    });
    let mut names = head.trim_end_matches(['?', '+', '!']).split_whitespace();
    Some(match runner {
        _ if tail.trim_start_matches(':').starts_with('=') => {
            (vec![names.next_back()?], Declaration::Variable)
        }
        TaskRunner::Make => (names.collect(), Declaration::Rule),
        TaskRunner::Just => (vec![names.next()?.trim_start_matches('@')], Declaration::Rule),
    })
}

/// The variables in a line, and the tasks that it needs or calls. A name with a dot is a file that
/// gets built, which is no part of how the project is checked.
fn references(line: &str) -> Vec<&str> {
    let is_break = |letter: char| !letter.is_alphanumeric() && !"_-./".contains(letter);
    let uses = ["$(", "${", "{{"].into_iter().flat_map(|opener| line.split(opener).skip(1));
    let variables = uses.filter_map(|rest| rest.trim_start().split(is_break).next());
    let tasks = match line.strip_prefix("  ") {
        Some(step) => {
            ["MAKE)", "MAKE}", "make ", "just "].iter().find_map(|call| step.split_once(call))
        }
        None => line.split_once(':').filter(|(_, rest)| !rest.starts_with('=')),
    };
    let tasks = tasks.into_iter().flat_map(|(_, rest)| rest.split(is_break));
    tasks.filter(|name| !name.contains('.')).chain(variables).collect()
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
