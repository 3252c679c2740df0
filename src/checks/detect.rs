//! Putting together what the ecosystems find and what the repository configures.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use globset::{Glob, GlobSet};

use super::builds::is_a_build;
use super::ecosystem::{Detected, ECOSYSTEMS, tasks};
use super::fault::is_a_toolchain;
use super::folder::{Folder, clean};
use super::projects::{self, Subproject};
use super::recipes::TaskRunner;
use super::runners::is_a_test;
use super::source::{CheckSource, Part, commands_of};
use crate::protocol::{Area, Check, Project, RepoConfig};

/// Whether a file of this name can make its folder a project.
pub(crate) fn is_a_manifest(name: &str) -> bool {
    // This is asked of every file near the top of a tree, so it takes one lookup.
    static MANIFESTS: LazyLock<GlobSet> = LazyLock::new(|| {
        let patterns = ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.manifests);
        let globs = patterns.map(|pattern| Glob::new(pattern).expect("it is a tested constant"));
        GlobSet::new(globs).expect("they are tested constants")
    });
    MANIFESTS.is_match(name)
}

/// Finds the checks and the install of the project at `root`. It reads manifests, and never fails.
pub(crate) fn detect(root: &Path, config: &RepoConfig) -> Project {
    let folder = Folder::new(root);
    let mut project = Project::default();
    let tested_ecosystems = merge_ecosystems(&mut project, &folder);
    for runner in [TaskRunner::Make, TaskRunner::Just] {
        if !requires_a_test(&project) {
            merge(&mut project, runner.program(), &[], tasks::detect(&folder, runner));
        }
    }

    let covers_all = project.areas.iter().any(|area| area.extensions.is_empty());
    if config.checks.is_empty() && !covers_all {
        for subproject in projects::below(root, &tested_ecosystems, &mut project.notes) {
            merge_subproject(&mut project, subproject);
        }
        projects::link(root, &mut project.areas);
    }

    project.notes.extend(folder.ci_cache.notes());

    apply_config(&mut project, config);
    for check in &mut project.checks {
        if check.body.is_none() {
            check.body = body(&folder, check);
        }
        project.coverage.entry(check.name.clone()).or_insert_with(|| vec![check.name.clone()]);
    }
    put_builds_before_tests(&mut project.checks);
    project.missing_tools = missing_tools(&project);
    project
}

/// Adds what each ecosystem finds in `folder`, and returns the names of those that brought a test.
fn merge_ecosystems(project: &mut Project, folder: &Folder) -> Vec<&'static str> {
    let mut tested_ecosystems = Vec::new();
    for ecosystem in &ECOSYSTEMS {
        // CMake and the like mostly wrap a language's own tests, so they count only in their absence.
        if ecosystem.is_a_fallback && requires_a_test(project) {
            continue;
        }
        let detected = (ecosystem.detect)(folder);
        let brought_a_test = merge(project, ecosystem.name, ecosystem.extensions, detected);
        if brought_a_test {
            tested_ecosystems.push(ecosystem.name);
        }
    }
    tested_ecosystems
}

/// Puts the checks and the set-up that the repository configures in place of the detected ones.
fn apply_config(project: &mut Project, config: &RepoConfig) {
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
}

/// Lists the programs that the required checks need and that are not on `PATH`.
fn missing_tools(project: &Project) -> Vec<String> {
    let mut programs = BTreeSet::new();
    for check in project.checks.iter().filter(|check| project.required.contains(&check.name)) {
        programs.extend(check.command.argv.first().map(String::as_str));
        // What a script runs may come from the install. A toolchain does not.
        for words in commands_of(check) {
            if let Some(&program) = words.first()
                && is_a_toolchain(program)
            {
                programs.insert(program);
            }
        }
    }
    programs.into_iter().filter(|program| is_missing(program)).map(Into::into).collect()
}

/// Moves the builds ahead of the tests, which must not load what a build of an earlier tree left.
fn put_builds_before_tests(checks: &mut [Check]) {
    if let Some(first_test) =
        checks.iter().position(|check| is_test(&check.name) || is_a_test(check))
    {
        checks[first_test..].sort_by_key(|check| !is_a_build(check));
    }
}

/// Whether a check's `name` is that of a test, such as `test`, `test:unit` or `backend:test`.
pub(super) fn is_test(name: &str) -> bool {
    name.split(':').any(|part| part == "test")
}

/// Whether one of the checks that must pass is a test.
pub(super) fn requires_a_test(project: &Project) -> bool {
    project.required.iter().any(|name| is_test(name))
}

/// Adds what one detector found to `project`, and returns whether that brought a required test.
///
/// A check whose name is taken gets `prefix`. With no `extensions`, the tests may cover any file.
fn merge(project: &mut Project, prefix: &str, extensions: &[&str], detected: Detected) -> bool {
    let found = match detected {
        Ok(found) => found,
        Err(note) => {
            project.notes.push(note);
            return false;
        }
    };

    let mut required = Vec::new();
    for mut check in found.checks {
        let is_required = found.required.contains(&check.name);
        if project.checks.iter().any(|known| known.name == check.name) {
            check.name = format!("{prefix}:{}", check.name);
        }
        if is_required {
            required.push(check.name.clone());
        }
        project.checks.push(check);
    }
    project.required.extend_from_slice(&required);

    project.package_manager = project.package_manager.take().or(found.package_manager);
    project.package_name = project.package_name.take().or(found.package_name);
    project.scripts.extend(found.scripts);
    project.coverage.extend(found.coverage);
    project.notes.extend(found.notes);
    for install in found.install {
        if !project.install.contains(&install) {
            project.install.push(install);
        }
    }

    let has_a_test = required.iter().any(|name| is_test(name));
    if has_a_test {
        let extensions = extensions.iter().map(ToString::to_string).collect();
        project.areas.push(Area { extensions, checks: required, ..Area::default() });
    }
    has_a_test
}

/// Adds the required checks of a project below the root, under names such as `backend:test`.
fn merge_subproject(project: &mut Project, subproject: Subproject) {
    let Subproject { path, ecosystem, project: found } = subproject;
    let found = as_seen_from_the_root(found, &path);
    let brought_a_test = merge(project, ecosystem.name, ecosystem.extensions, Ok(found));
    if brought_a_test && let Some(area) = project.areas.last_mut() {
        area.folder = path;
    }
}

/// Keeps only the required checks of the project at `path`, and puts that path into its names, its
/// commands and its notes.
fn as_seen_from_the_root(found: Project, path: &Path) -> Project {
    let full_name = |name: &String| format!("{}:{name}", path.display());
    let mut project = Project::default();
    for mut check in found.checks {
        if found.required.contains(&check.name) {
            check.name = full_name(&check.name);
            check.command.dir = clean(&path.join(&check.command.dir));
            project.required.push(check.name.clone());
            project.checks.push(check);
        }
    }
    for mut install in found.install {
        // A project whose tools are not here must not keep the others from being set up.
        if !install.argv.first().is_some_and(|program| is_missing(program)) {
            install.dir = clean(&path.join(&install.dir));
            project.install.push(install);
        }
    }
    for (name, covered) in &found.coverage {
        project.coverage.insert(full_name(name), covered.iter().map(full_name).collect());
    }
    for note in &found.notes {
        project.notes.push(format!("In {}: {note}", path.display()));
    }
    project
}

/// Whether `program` is not on `PATH`. One that is given by its path may come with the install.
fn is_missing(program: &str) -> bool {
    !program.contains('/') && which::which(program).is_err()
}

/// The script or recipe that `check` stands for.
fn body(folder: &Folder, check: &Check) -> Option<String> {
    let words: Vec<_> = check.command.argv.iter().map(String::as_str).collect();
    let source = CheckSource::of(&words, &check.command.dir)?;
    if matches!(source.part, Part::WholeFile) {
        return None;
    }
    let text = source.paths.iter().find_map(|path| folder.text(path.to_str()?))?;
    source.extract(&text)
}

#[cfg(test)]
mod tests;
