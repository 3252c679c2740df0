//! The projects below a repository's root, such as `backend/` or `packages/cart/`.

mod links;

use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
pub(super) use links::link;

use super::detect::is_test;
use super::ecosystem::{ECOSYSTEMS, Ecosystem, is_among, node};
use super::folder::Folder;
use crate::protocol::Project;

const DEPTH: usize = 2;
const FOLDERS_READ: usize = 500;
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
    for path in folders(root) {
        let folder = Folder::new(&root.join(&path));
        let names = folder.names();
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

/// Each comes before those in it.
fn folders(root: &Path) -> Vec<PathBuf> {
    let mut walk = WalkBuilder::new(root);
    walk.max_depth(Some(DEPTH)).standard_filters(false).hidden(true).filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_aside =
            name.split(['-', '_', '.']).any(|word| ASIDE.split(' ').any(|it| it == word));
        let is_apart =
            || entry.path().join(".git").exists() || entry.path().join("pyvenv.cfg").exists();
        entry.file_type().is_some_and(|it| it.is_dir()) && !is_aside && !is_apart()
    });
    let entries = walk.build().skip(1).flatten().take(FOLDERS_READ);
    let mut paths: Vec<_> =
        entries.flat_map(|it| it.path().strip_prefix(root).map(Path::to_owned)).collect();
    paths.sort();
    paths
}
