//! Putting together what the ecosystems find and what the repository configures.

use std::path::Path;

use super::ecosystem::{Detected, cargo, go, jvm, node, python, tasks};
use super::folder::Folder;
use super::recipes::TaskRunner;
use super::source::{CheckSource, Part};
use crate::protocol::{Check, Project, RepoConfig};

type Detector = fn(&Folder) -> Detected;

/// Each with the prefix that its checks take when their plain name is in use.
const LANGUAGES: [(&str, Detector); 5] = [
    ("node", node::detect),
    ("cargo", cargo::detect),
    ("python", python::detect),
    ("go", go::detect),
    ("jvm", jvm::detect),
];

/// The project's checks and install. It reads a few manifests, and never fails.
pub(crate) fn detect(root: &Path, config: &RepoConfig) -> Project {
    let folder = Folder::new(root);
    let mut project = Project::default();
    for (prefix, detector) in LANGUAGES {
        merge(&mut project, prefix, detector(&folder));
    }
    // A task runner's `test` mostly wraps the language's own, so it counts only in its absence.
    for runner in [TaskRunner::Make, TaskRunner::Just] {
        if !project.required.iter().any(|name| is_test(name)) {
            merge(&mut project, runner.program(), tasks::detect(&folder, runner));
        }
    }
    if !config.checks.is_empty() {
        project.checks = config.checks.clone();
        project.required = config.checks.iter().map(|check| check.name.clone()).collect();
        project.coverage.clear();
        project.notes.clear();
    }
    if !config.setup.is_empty() {
        project.install = config.setup.clone();
    }
    for check in &mut project.checks {
        check.body = check.body.take().or_else(|| body(&folder, check));
        project.coverage.entry(check.name.clone()).or_insert_with(|| vec![check.name.clone()]);
    }
    project
}

fn is_test(name: &str) -> bool {
    name.split(':').any(|part| part == "test")
}

fn merge(project: &mut Project, prefix: &str, detected: Detected) {
    let found = detected.unwrap_or_else(|note| Project { notes: vec![note], ..Project::default() });
    for mut check in found.checks {
        let is_required = found.required.contains(&check.name);
        if project.checks.iter().any(|known| known.name == check.name) {
            check.name = format!("{prefix}:{}", check.name);
        }
        project.required.extend(is_required.then(|| check.name.clone()));
        project.checks.push(check);
    }
    project.package_manager = project.package_manager.take().or(found.package_manager);
    project.package_name = project.package_name.take().or(found.package_name);
    project.scripts.extend(found.scripts);
    project.coverage.extend(found.coverage);
    project.install.extend(found.install);
    project.notes.extend(found.notes);
}

/// The script or recipe that `check` stands for.
fn body(folder: &Folder, check: &Check) -> Option<String> {
    let words: Vec<_> = check.command.argv.iter().map(String::as_str).collect();
    let source = CheckSource::of(&words, &check.command.dir)?;
    if matches!(source.part, Part::WholeFile) {
        return None;
    }
    source.extract(&source.paths.iter().find_map(|path| folder.text(path.to_str()?))?)
}

#[cfg(test)]
mod tests;
