//! Checks that build, and whether the tests load what they make.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::dependencies;
use super::ecosystem::node;
use super::folder::Folder;
use super::runners::is_a_test;
use super::scripts::script_run_by;
use super::source::commands_of;
use crate::protocol::Check;
use crate::text::has_the_word;

/// What the folders are called that a build of JavaScript fills.
const OUTPUTS: [&str; 11] =
    ["dist", "build", "lib", "out", "output", "generated", "gen", "esm", "cjs", "es", "bin"];
/// The keys of `package.json` that say what a package offers.
const ENTRIES: [&str; 5] = ["main", "module", "exports", "imports", "bin"];
/// These build what the tests need by themselves.
const BUILDERS: [&str; 12] = [
    "build", "compile", "tsc", "tsup", "tsdown", "rollup", "webpack", "esbuild", "babel", "turbo",
    "nx", "unbuild",
];

/// Whether `check` builds the project, and runs no test.
pub(crate) fn is_a_build(check: &Check) -> bool {
    let mut words = check.name.split(|letter: char| !letter.is_alphanumeric());
    words.any(|word| word == "build" || word == "compile") && !is_a_test(check)
}

/// Whether a package manager runs `check`.
pub(crate) fn is_a_script(check: &Check) -> bool {
    commands_of(check).first().is_some_and(|words| script_run_by(words).is_some())
}

/// Whether the package that `check` tests has a build, and `check` does not run that first.
pub(crate) fn leaves_the_build_out(check: &Check, root: &Path) -> bool {
    let text = format!("{} {}", check.command, check.body.as_deref().unwrap_or_default());
    let package = node::manifest(&Folder::new(root).join(&check.command.dir));
    package["scripts"]["build"].is_string()
        && !BUILDERS.iter().any(|name| has_the_word(&text, name))
}

/// Lists the folders below `root` that a build may fill and that the `tests`, given as texts, may load.
/// They need not exist, and those that git does not ignore are no output.
pub(crate) fn outputs_loaded_by(tests: &[String], check: &Check, root: &Path) -> Vec<PathBuf> {
    let top = Folder::new(root).join(&check.command.dir);
    let mut packages = top.two_levels_below(|name| name != "node_modules");
    packages.retain(|folder| folder.has("package.json"));
    packages.push(top);
    let manifests: Vec<_> = packages.iter().map(node::manifest).collect();
    let body = check.body.as_deref().unwrap_or_default();

    let mut outputs = Vec::new();
    for (package, manifest) in packages.iter().zip(&manifests) {
        let entries: String = ENTRIES.iter().map(|key| manifest[key].to_string()).collect();
        let is_imported = is_imported(manifest, &manifests, tests);
        for name in OUTPUTS {
            let is_named = names_the_folder(body, name)
                || tests.iter().any(|text| names_the_folder(text, name));
            if is_named || (is_imported && names_the_folder(&entries, name)) {
                outputs.push(package.relative.join(name));
            }
        }
    }
    outputs
}

/// Whether a test or another package loads the package with this `manifest` as a whole.
fn is_imported(manifest: &Value, all_manifests: &[Value], tests: &[String]) -> bool {
    let name = manifest["name"].as_str();
    let mut dependencies = all_manifests.iter().flat_map(dependencies::node);
    let mut quoted_paths = tests.iter().flat_map(|text| text.split(['"', '\'']));
    dependencies.any(|(dependency, _)| Some(dependency.as_str()) == name)
        || quoted_paths.any(|path| leads_to_the_package(path, name))
}

/// Whether an import of `path` loads the package called `name`: by that name, or as a parent folder.
fn leads_to_the_package(path: &str, name: Option<&str>) -> bool {
    let is_upwards = path.starts_with("..") && path.trim_matches(['.', '/']).is_empty();
    let is_by_name = name
        .and_then(|name| path.strip_prefix(name))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    is_upwards || is_by_name
}

/// Whether `text` has a path with the folder `name` in it.
fn names_the_folder(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(start, _)| {
        let before = &text[..start];
        let after = &text[start + name.len()..];
        let is_a_part =
            before.ends_with(['/', '"', '\'', ' ']) && after.starts_with(['/', '"', '\'']);
        is_a_part
            && (before.ends_with("./") || after.starts_with('/') || before.ends_with(['"', '\'']))
    })
}
