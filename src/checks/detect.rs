//! Putting together what the ecosystems find and what the repository configures.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use super::builds::is_a_build;
use super::ecosystem::{Detected, ECOSYSTEMS, Ecosystem, tasks};
use super::fault::is_a_toolchain;
use super::folder::{Folder, clean};
use super::projects;
use super::recipes::TaskRunner;
use super::runners::is_a_test;
use super::source::{CheckSource, Part, commands_of};
use crate::protocol::{Area, Check, Project, RepoConfig};

/// Whether a file of this name can make its folder a project.
pub(crate) fn is_a_manifest(name: &str) -> bool {
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
        ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.manifests.split(' ')).collect()
    });
    NAMES
        .iter()
        .any(|known| known.strip_prefix('*').map_or(*known == name, |end| name.ends_with(end)))
}

/// The project's checks and install. It reads manifests, and never fails.
pub(crate) fn detect(root: &Path, config: &RepoConfig) -> Project {
    let folder = Folder::new(root);
    let mut project = Project::default();
    let has_a_test = |project: &Project| project.required.iter().any(|name| is_test(name));
    let mut tested = Vec::new();
    // Make, CMake and the like mostly wrap a language's own tests, so they count only in their absence.
    for ecosystem in &ECOSYSTEMS {
        if !(ecosystem.is_a_fallback && has_a_test(&project))
            && merge(
                &mut project,
                ecosystem.name,
                ecosystem.extensions,
                (ecosystem.detect)(&folder),
            )
        {
            tested.push(ecosystem.name);
        }
    }
    for runner in [TaskRunner::Make, TaskRunner::Just] {
        if !has_a_test(&project) {
            merge(&mut project, runner.program(), "", tasks::detect(&folder, runner));
        }
    }
    let covers_all = project.areas.iter().any(|area| area.extensions.is_empty());
    if config.checks.is_empty() && !covers_all {
        for (path, ecosystem, found) in projects::below(root, &tested, &mut project.notes) {
            merge_below(&mut project, &path, ecosystem, found);
        }
        projects::link(root, &mut project.areas);
    }

    if !config.checks.is_empty() {
        project.checks = config.checks.clone();
        project.required = config.checks.iter().map(|check| check.name.clone()).collect();
        project.coverage.clear();
        project.notes.clear();
        project.areas.clear();
    }
    if !config.setup.is_empty() {
        project.install = config.setup.clone();
    }
    for check in &mut project.checks {
        check.body = check.body.take().or_else(|| body(&folder, check));
        project.coverage.entry(check.name.clone()).or_insert_with(|| vec![check.name.clone()]);
    }
    put_builds_before_tests(&mut project.checks);
    let required = project.checks.iter().filter(|it| project.required.contains(&it.name));
    let programs = required.flat_map(|check| {
        // What a script runs may come from the install. A toolchain does not.
        let inside = commands_of(check)
            .into_iter()
            .flat_map(|it| it.first().copied())
            .filter(|it| is_a_toolchain(it));
        check.command.argv.first().map(|it| &**it).into_iter().chain(inside)
    });
    let missing = BTreeSet::from_iter(programs).into_iter().filter(|it| lacks(it));
    project.missing_tools = missing.map(Into::into).collect();
    project
}

/// Tests may load what a build makes, and must not find what an earlier tree left.
fn put_builds_before_tests(checks: &mut [Check]) {
    if let Some(first_test) =
        checks.iter().position(|check| is_test(&check.name) || is_a_test(check))
    {
        checks[first_test..].sort_by_key(|check| !is_a_build(check));
    }
}

pub(super) fn is_test(name: &str) -> bool {
    name.split(':').any(|part| part == "test")
}

/// Whether it brought a required test. With no `extensions`, its tests may cover any file.
fn merge(project: &mut Project, prefix: &str, extensions: &str, detected: Detected) -> bool {
    let found = detected.unwrap_or_else(|note| Project { notes: vec![note], ..Project::default() });
    let known = project.required.len();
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
    for install in found.install {
        project.install.extend(Some(install).filter(|it| !project.install.contains(it)));
    }
    project.notes.extend(found.notes);

    let checks = project.required[known..].to_vec();
    let has_a_test = checks.iter().any(|name| is_test(name));
    let extensions = extensions.split_whitespace().map(Into::into).collect();
    project.areas.extend(has_a_test.then(|| Area { extensions, checks, ..Area::default() }));
    has_a_test
}

/// Takes in the required checks of the project at `path`, under names such as `backend:test`.
fn merge_below(project: &mut Project, path: &Path, ecosystem: &Ecosystem, found: Project) {
    let name = |name: &String| format!("{}:{name}", path.display());
    let (mut checks, mut install) = (found.checks, found.install);
    checks.retain(|check| found.required.contains(&check.name));
    checks.iter_mut().for_each(|check| check.name = name(&check.name));
    // A project whose tools are not here must not keep the others from being set up.
    install.retain(|command| !command.argv.first().is_some_and(|it| lacks(it)));
    for command in checks.iter_mut().map(|check| &mut check.command).chain(&mut install) {
        command.dir = clean(&path.join(&command.dir));
    }
    let required = checks.iter().map(|check| check.name.clone()).collect();
    let coverage =
        found.coverage.iter().map(|(own, all)| (name(own), all.iter().map(name).collect()));
    let notes = found.notes.iter().map(|note| format!("In {}: {note}", path.display())).collect();
    let found = Project {
        checks,
        required,
        install,
        notes,
        coverage: coverage.collect(),
        ..Project::default()
    };
    if merge(project, ecosystem.name, ecosystem.extensions, Ok(found))
        && let Some(area) = project.areas.last_mut()
    {
        area.folder = path.to_owned();
    }
}

/// A program that is given by its path may be one that the install creates.
fn lacks(program: &str) -> bool {
    !program.contains('/') && which::which(program).is_err()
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
