//! The projects below a repository's root, such as `backend/` or `packages/cart/`.

mod links;

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

pub(super) use links::link;

use super::detect::{is_a_manifest, is_test};
use super::ecosystem::{ECOSYSTEMS, Ecosystem, is_among, node};
use super::folder::Folder;
use crate::protocol::Project;

const DEPTH: usize = 2;
const FOLDERS_READ: usize = 500;
const ENTRIES_READ: usize = 2000;
const PROJECTS: usize = 50;
/// A folder with one of these words in its name holds no project of the repository's own.
const ASIDE: &str = "bench benches benchmark benchmarks build demo demos deps dist doc docs e2e example \
    examples external fixture fixtures fuzz modules party playground sample samples support target template \
    templates test testdata testing tests vendor venv website";

/// Those that have tests, and that no project of the same ecosystem above them covers. The root
/// has tests in the `tested` ecosystems.
pub(super) fn below(
    root: &Path,
    tested: &[&str],
    notes: &mut Vec<String>,
) -> Vec<(PathBuf, &'static Ecosystem, Project)> {
    let mut found: Vec<(PathBuf, &Ecosystem, Project)> = Vec::new();
    for (path, names) in folders(root) {
        let folder = Folder::new(&root.join(&path));
        let has = |list: &str| names.iter().any(|name| is_among(list, name));
        for ecosystem in ECOSYSTEMS.iter().filter(|it| has(it.manifests)) {
            let above = || found.iter().filter(|(above, ..)| path.starts_with(above));
            let is_covered = tested.contains(&ecosystem.name)
                || above().any(|(_, it, _)| it.name == ecosystem.name);
            let is_wrapped =
                ecosystem.is_a_fallback && (!tested.is_empty() || above().next().is_some());
            if is_wrapped || (is_covered && !has(ecosystem.stands_apart)) {
                continue;
            }
            match (ecosystem.detect)(&folder) {
                Ok(project) if node::tests_only_in_a_browser(&project) => {
                    notes.push(format!(
                        "The tests in {} are left out, as they need a browser.",
                        path.display()
                    ));
                }
                Ok(project) if project.required.iter().any(|it| is_test(it)) => {
                    found.push((path.clone(), ecosystem, project))
                }
                Ok(_) => {}
                Err(note) => notes.push(format!("In {}: {note}", path.display())),
            }
        }
    }
    if found.len() > PROJECTS {
        notes.push(format!("Only the first {PROJECTS} projects below the root are checked. Run dev-agent in the folder of another."));
        found.truncate(PROJECTS);
    }
    found
}

/// The folders that have a manifest, each with the names in it and before those below it. Each folder is
/// listed once, and the nearer ones first.
fn folders(root: &Path) -> Vec<(PathBuf, Vec<String>)> {
    let mut found = Vec::new();
    let mut waiting = VecDeque::from([PathBuf::new()]);
    for _ in 0..=FOLDERS_READ {
        let Some(path) = waiting.pop_front() else { break };
        let depth = path.iter().count();
        let mut names = Vec::new();
        let mut inside = Vec::new();
        for entry in
            fs::read_dir(root.join(&path)).into_iter().flatten().flatten().take(ENTRIES_READ)
        {
            let Ok(name) = entry.file_name().into_string() else { continue };
            if depth < DEPTH
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !is_aside(&name)
            {
                inside.push(path.join(&name));
            }
            names.push(name);
        }
        if depth > 0 && names.iter().any(|name| name == ".git" || name == "pyvenv.cfg") {
            continue;
        }
        inside.sort();
        waiting.extend(inside);
        if depth > 0 && names.iter().any(|name| is_a_manifest(name)) {
            found.push((path, names));
        }
    }
    found.sort();
    found
}

fn is_aside(name: &str) -> bool {
    let name = name.to_lowercase();
    name.starts_with('.')
        || name.split(['-', '_', '.']).any(|word| ASIDE.split(' ').any(|aside| aside == word))
}
