//! Which files are wholly for tests: the tests themselves, and what they rest on.

use std::path::Path;

use crate::checks::is_a_manifest;
use crate::checks::language::Language;
use crate::checks::syntax::declares_a_test_module;
use crate::text::{is_code, is_test_path};

/// How the names of files start that are a test runner's settings from top to bottom.
const RUNNER_FILES: &str = "jest.config. jest.setup. vitest.setup. vitest.config. \
    vitest.workspace. .mocharc ava.config. playwright.config. karma.conf. .nycrc .c8rc bunfig.toml \
    pytest.ini .pytest.ini pytest.toml .pytest.toml .coveragerc nextest.toml \
    junit-platform.properties maven.config dev-agent.toml";
/// The keys of `package.json` that hold a test runner's settings.
pub(crate) const PACKAGE_KEYS: [&str; 6] = ["jest", "mocha", "ava", "tap", "nyc", "c8"];
/// Words in a path, besides those of a test's own, that mark what tests rest on.
const SUPPORT: &str = "fixture fixtures mock mocks snapshots snap golden expected ambr cassettes \
    testutil testutils setuptests sitecustomize usercustomize";

/// The extensions of files that hold data.
const DATA: &str = "json jsonl ndjson yaml yml toml xml csv tsv txt out dat bin png";

/// Gives the texts that a file has before and after the change.
type Versions<'a> = &'a dyn Fn(&str) -> Vec<String>;

/// Whether a file of this `name` holds nothing but a test runner's settings.
pub(crate) fn is_a_runners_settings(name: &str) -> bool {
    RUNNER_FILES.split_whitespace().any(|start| name.starts_with(start))
}

/// Whether all of the file at `path` is for tests.
pub(super) fn is_test_side(path: &str, versions: Versions<'_>) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_under = |name: &str| folders.split('/').any(|folder| folder == name);
    let is_marked = is_test_path(path) || is_a_runners_settings(name);
    match Language::of(path) {
        Some(Language::Go) => {
            name.ends_with("_test.go") || is_under("testdata") || is_under("testutil")
        }
        Some(Language::Java) if folders.contains("src/main/") || folders.ends_with("src/main") => {
            false
        }
        Some(Language::Rust) if is_under("src") && !is_a_crate_for_tests(folders) => {
            is_a_test_module(Path::new(path), versions)
        }
        // A source file may well be called `mock` or `fixtures` in a product of its own.
        Some(_) => is_marked || names_support(folders) || is_loaded_before_tests(name),
        None if is_under(".github") => false,
        None => {
            is_marked
                || names_support(path)
                || (!is_code(path) && !is_a_manifest(name) && is_named_for_tests(folders))
        }
    }
}

fn names_support(path: &str) -> bool {
    let path = path.to_lowercase();
    let mut words = path.split(['/', '.', '_', '-']);
    words.any(|word| SUPPORT.split(' ').any(|known| known == word))
}

/// Whether a folder has a name such as `snapshot_tests` or `test-data`.
fn is_named_for_tests(folders: &str) -> bool {
    folders.split(['/', '_', '-']).any(|word| ["test", "tests"].contains(&word))
}

/// Python loads `sitecustomize.py` and `usercustomize.py`, and Jest `setupTests.js`.
fn is_loaded_before_tests(name: &str) -> bool {
    name.contains("ustomize.") || name.to_lowercase().contains("setuptests")
}

/// Whether a runner reads a file of this `name` though no test asks for it.
pub(super) fn is_loaded_implicitly(name: &str) -> bool {
    is_a_runners_settings(name)
        || is_loaded_before_tests(name)
        || ["conftest.py", "__init__.py"].contains(&name)
        || name.ends_with("_test.go")
}

/// Whether a new file at `path` is for tests, and changes nothing about how the other tests run.
pub(crate) fn stands_alone(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    is_test_side(path, &|_| Vec::new())
        && !is_a_manifest(name)
        && !path.contains("__mocks__/")
        && (!is_loaded_implicitly(name) || name.ends_with("_test.go"))
}

/// Whether the `src` among `folders` is itself inside a folder of tests.
fn is_a_crate_for_tests(folders: &str) -> bool {
    let above_src = folders.split("src").next().unwrap_or_default();
    is_test_path(&format!("{above_src}/_"))
}

/// Whether a Rust module, or one that holds it, is declared only for tests.
fn is_a_test_module(file: &Path, versions: Versions<'_>) -> bool {
    let module = file.with_extension("");
    let mut modules = module.ancestors().take_while(|module| !module.ends_with("src"));
    modules.any(|module| is_declared_for_tests(module, versions))
}

fn is_declared_for_tests(module: &Path, versions: Versions<'_>) -> bool {
    let Some(parent) = module.parent() else { return false };
    let Some(name) = module.file_name() else { return false };
    let parent_files = [
        parent.join("mod.rs"),
        parent.join("lib.rs"),
        parent.join("main.rs"),
        parent.with_extension("rs"),
    ];
    let mut texts = parent_files.iter().flat_map(|file| versions(&file.to_string_lossy()));
    texts.any(|text| declares_a_test_module(&text, &name.to_string_lossy()))
}

/// Whether the file at `path` holds data that the tests name and no code does. `code_texts` gives
/// the text of each source file, and is called only if the tests name it.
pub(crate) fn is_data_for_tests<Texts: Iterator<Item = String>>(
    path: &str,
    is_named_by_tests: impl FnOnce() -> bool,
    code_texts: impl FnOnce() -> Texts,
) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let Some((stem, extension)) = name.rsplit_once('.') else { return false };
    let is_data = DATA.split(' ').any(|known| known == extension)
        && !stem.is_empty()
        && !is_a_manifest(name)
        && !name.contains("lock")
        && !name.contains("config");
    if !is_data || !is_named_by_tests() {
        return false;
    }

    // Code may put its path together from the folder and the stem. A short stem could be anything.
    let folder = folders.rsplit('/').next().unwrap_or_default();
    let mut parts = vec![folder, stem];
    parts.retain(|part| part.len() > 1);
    !code_texts()
        .any(|text| text.contains(name) || parts.iter().any(|part| names_a_part(&text, part)))
}

/// Whether `text` has `part` of a path as a string of its own, or inside a longer path.
pub(crate) fn names_a_part(text: &str, part: &str) -> bool {
    let spellings = [
        format!("\"{part}\""),
        format!("'{part}'"),
        format!("{part}/"),
        format!("/{part}\""),
        format!("/{part}'"),
    ];
    spellings.iter().any(|spelling| text.contains(spelling))
}
