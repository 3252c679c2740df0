//! The projects below a repository's root, such as `backend/` or `packages/cart/`.
//!
//! [`below`] finds those that have tests of their own. [`link`] then works out which of them use
//! which, so that a change to one has the others checked too.

mod links;

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

pub(super) use links::link;

use super::detect::{is_a_manifest, requires_a_test};
use super::ecosystem::{ECOSYSTEMS, Ecosystem, is_among, node};
use super::folder::Folder;
use crate::protocol::Project;

const DEPTH: usize = 2;
const FOLDERS_READ: usize = 500;
const ENTRIES_READ: usize = 2000;
const PROJECTS: usize = 50;
/// A folder with one of these words in its name holds no project of the repository's own.
const SKIPPED_WORDS: &str = "bench benches benchmark benchmarks build demo demos deps dist doc docs e2e example \
    examples external fixture fixtures fuzz modules party playground sample samples support target template \
    templates test testdata testing tests vendor venv website";

/// A project below the root, with what its ecosystem's detector found there.
pub(super) struct Subproject {
    /// Its folder, relative to the root.
    pub(super) path: PathBuf,
    pub(super) ecosystem: &'static Ecosystem,
    pub(super) project: Project,
}

/// A folder below the root, and the names in it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Listing {
    path: PathBuf,
    names: Vec<String>,
}

impl Listing {
    fn has_any(&self, patterns: &[&str]) -> bool {
        self.names.iter().any(|name| is_among(patterns, name))
    }
}

/// Finds the projects below `root` that have tests which no project above them runs. The root has tests
/// in the ecosystems `tested_at_root`. Why a project is left out is added to `notes`.
pub(super) fn below(
    root: &Path,
    tested_at_root: &[&str],
    notes: &mut Vec<String>,
) -> Vec<Subproject> {
    let mut found = Vec::new();
    for listing in folders_with_a_manifest(root) {
        let path = &listing.path;
        let folder = Folder::new(&root.join(path));
        for ecosystem in &ECOSYSTEMS {
            if !listing.has_any(ecosystem.manifests)
                || is_tested_from_above(&listing, ecosystem, tested_at_root, &found)
            {
                continue;
            }
            match (ecosystem.detect)(&folder) {
                Ok(project) if node::tests_only_in_a_browser(&project) => {
                    notes.push(format!(
                        "The tests in {} are left out, as they need a browser.",
                        path.display()
                    ));
                }
                Ok(project) if requires_a_test(&project) => {
                    found.push(Subproject { path: path.clone(), ecosystem, project });
                }
                Ok(_) => {}
                Err(note) => notes.push(format!("In {}: {note}", path.display())),
            }
        }
    }

    if found.len() > PROJECTS {
        notes.push(format!(
            "Only the first {PROJECTS} projects below the root are checked. \
             To check another, run dev-agent in its folder."
        ));
        found.truncate(PROJECTS);
    }
    found
}

/// Whether the root, or one of the projects `found` so far, runs this folder's tests in `ecosystem`.
fn is_tested_from_above(
    listing: &Listing,
    ecosystem: &Ecosystem,
    tested_at_root: &[&str],
    found: &[Subproject],
) -> bool {
    let above = found.iter().filter(|other| listing.path.starts_with(&other.path));
    let mut tested_above: Vec<_> = above.map(|other| other.ecosystem.name).collect();
    tested_above.extend(tested_at_root);

    if ecosystem.is_a_fallback && !tested_above.is_empty() {
        return true;
    }
    tested_above.contains(&ecosystem.name) && !listing.has_any(ecosystem.standalone_markers)
}

/// Lists the folders below `root` that have a manifest, each before those below it.
fn folders_with_a_manifest(root: &Path) -> Vec<Listing> {
    let mut found = Vec::new();
    // The nearer folders are read first, so the limit leaves out the deepest.
    let mut queue = VecDeque::from([PathBuf::new()]);
    for _ in 0..=FOLDERS_READ {
        let Some(path) = queue.pop_front() else { break };
        let Ok(entries) = fs::read_dir(root.join(&path)) else { continue };
        let depth = path.iter().count();

        let mut names = Vec::new();
        let mut subfolders = Vec::new();
        for entry in entries.flatten().take(ENTRIES_READ) {
            let Ok(name) = entry.file_name().into_string() else { continue };
            if depth < DEPTH
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !is_skipped(&name)
            {
                subfolders.push(path.join(&name));
            }
            names.push(name);
        }

        // Another repository or a virtual environment is no project of this one.
        if depth > 0 && names.iter().any(|name| name == ".git" || name == "pyvenv.cfg") {
            continue;
        }
        subfolders.sort();
        queue.extend(subfolders);
        if depth > 0 && names.iter().any(|name| is_a_manifest(name)) {
            found.push(Listing { path, names });
        }
    }
    found.sort();
    found
}

fn is_skipped(name: &str) -> bool {
    let name = name.to_lowercase();
    name.starts_with('.')
        || name
            .split(['-', '_', '.'])
            .any(|word| SKIPPED_WORDS.split(' ').any(|skipped| skipped == word))
}
