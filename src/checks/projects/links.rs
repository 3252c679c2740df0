//! Which of a repository's projects use which, so that a change to one has the other checked too.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::checks::folder::{Folder, clean};
use crate::checks::is_a_manifest;
use crate::protocol::Area;
use crate::text::{has_the_word, pattern};

/// How the names of other files start that say where a project's dependencies are.
const SETTINGS: [&str; 11] = [
    "requirements",
    "setup.cfg",
    "tox.ini",
    "pytest.ini",
    "conftest.py",
    "tsconfig",
    "settings.gradle",
    "jest.config",
    "vite.config",
    "vitest.config",
    "Makefile",
];

/// A project's folder, and the paths that its own settings say it uses.
struct DirectUses {
    folder: PathBuf,
    paths: Vec<PathBuf>,
}

/// Fills in what each of the `areas` below `root` uses, directly or through another.
pub(in crate::checks) fn link(root: &Path, areas: &mut [Area]) {
    let mut below: Vec<_> = areas.iter_mut().filter(|area| area.is_below()).collect();
    let folders: Vec<_> = below.iter().map(|area| area.folder.clone()).collect();
    let projects = direct_uses(root, &folders);
    for (area, project) in below.iter_mut().zip(&projects) {
        add_uses(area, project, &projects);
    }
}

/// Finds what the project in each of `folders` refers to, by a relative path or by another's name.
fn direct_uses(root: &Path, folders: &[PathBuf]) -> Vec<DirectUses> {
    let settings: Vec<_> = folders.iter().map(|folder| settings_of(&root.join(folder))).collect();
    let names: Vec<_> = settings.iter().map(|text| own_name_in(text)).collect();

    let mut projects = Vec::new();
    for (folder, text) in folders.iter().zip(&settings) {
        let mut paths = paths_upwards(folder, text);
        for (other, name) in folders.iter().zip(&names) {
            if other != folder && name.is_some_and(|name| has_the_word(text, name)) {
                paths.push(other.clone());
            }
        }
        projects.push(DirectUses { folder: folder.clone(), paths });
    }
    projects
}

/// Adds to `area` the paths that its `project` uses, and those that they use in turn.
fn add_uses(area: &mut Area, project: &DirectUses, all_projects: &[DirectUses]) {
    let mut queue = project.paths.clone();
    while let Some(path) = queue.pop() {
        if area.uses.contains(&path) {
            continue;
        }
        for owner in all_projects.iter().filter(|other| path.starts_with(&other.folder)) {
            queue.extend_from_slice(&owner.paths);
            queue.push(owner.folder.clone());
        }
        area.uses.push(path);
    }
    area.uses.sort();
}

/// The text of a project's manifests, and then of its other settings.
fn settings_of(path: &Path) -> String {
    let folder = Folder::new(path);
    let mut names = folder.names();
    names
        .retain(|name| is_a_manifest(name) || SETTINGS.iter().any(|start| name.starts_with(start)));
    names.sort_by_key(|name| !is_a_manifest(name));
    names.iter().filter_map(|name| folder.text(name)).collect::<Vec<_>>().join("\n")
}

/// The name under which other projects would depend on this one.
fn own_name_in(text: &str) -> Option<&str> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?s)<parent>.*?</parent>.*?<artifactId>([^<]+)|<artifactId>([^<]+)|\bname"?\s*[:=]\s*["']([^"']+)|\bmodule\s+(\S+)"#,
        )
    });
    let [name] = NAME.captures(text)?.extract().1;
    Some(name)
}

/// The paths in `text` that lead out of `folder`, as seen from the root.
fn paths_upwards(folder: &Path, text: &str) -> Vec<PathBuf> {
    static UPWARDS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?m)(?:^|[\s"'=:>/])(\.\.(?:/[\w.@/-]*|[\s"'<]|$))"#));
    let mut paths = Vec::new();
    for found in UPWARDS.captures_iter(text) {
        let path = found[1]
            .trim_end_matches(|letter: char| letter.is_whitespace() || "\"'<".contains(letter));
        paths.push(clean(&folder.join(path)));
    }
    paths
}
