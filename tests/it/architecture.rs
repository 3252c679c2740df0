//! Imports go one way, the drivers stay pure, and only `process/` starts a child.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// The folders of `src/` whose files may not import each other in a circle.
const WITHOUT_CYCLES: [&str; 4] = ["cli", "flow/driver", "proof", "task"];

const FOR_ALL: [&str; 6] = ["parallel", "job", "files", "diff", "protocol", "text"];
const EFFECTS: [&str; 13] = [
    "checks",
    "core",
    "config",
    "decision",
    "git",
    "forge",
    "http",
    "process",
    "proof",
    "view",
    "worker",
    "workspace",
    "worktree",
];

/// What a module may use besides [`FOR_ALL`]. `None` for those at the top, which may use anything.
fn may_use(module: &str) -> Option<&'static [&'static str]> {
    Some(match module {
        "cli" | "lib" | "main" | "api" => return None,
        "task" => &[
            "diagnostics",
            "run",
            "ui",
            "step",
            "flow",
            "core",
            "checks",
            "forge",
            "git",
            "proof",
            "worker",
            "config",
            "process",
            "view",
            "worktree",
        ],
        "ui" => &["view", "process"],
        "run" => &EFFECTS,
        "step" | "flow" => &["core", "view"],
        "core" => &["view"],
        "proof" => &["worktree", "checks", "git", "config", "process", "view"],
        "worktree" => &["checks", "git", "process"],
        "decision" => &["http", "config"],
        "forge" => &["http", "config", "process"],
        "workspace" => &["git"],
        "checks" | "git" => &["process"],
        "worker" => &["process", "config"],
        "diagnostics" | "http" | "process" | "config" | "view" | "parallel" | "job" | "files"
        | "diff" | "protocol" | "text" => &[],
        _ => panic!("src/{module} has no place in the architecture"),
    })
}

/// Each source file's module, path and code, without its tests.
fn sources() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths = ignore::Walk::new(&root).map(|entry| entry.unwrap().into_path());
    let files = paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let source = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&root).unwrap().display().to_string();
        let code = fs::read_to_string(&path).unwrap();
        let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
        (name.split(['/', '.']).next().unwrap().to_owned(), name, code)
    };
    let sources: Vec<_> =
        files.map(source).filter(|(_, name, _)| !name.contains("tests")).collect();
    assert!(sources.len() > 100);
    sources
}

#[test]
fn imports_go_one_way() {
    let path = Regex::new(r"crate::(\w+|\{[^}]*\})").unwrap();
    for (module, name, code) in sources() {
        let Some(allowed) = may_use(&module) else { continue };
        let shared = match module.as_str() {
            "text" => &[][..],
            "protocol" => &["text"],
            "core" | "step" | "flow" => &FOR_ALL[2..],
            _ => &FOR_ALL,
        };
        // A front end reads what a person types with the table of words.
        let code = if module == "ui" { code.replace("crate::core::words", "") } else { code };
        for found in path.captures_iter(&code) {
            for used in found[1].trim_matches(['{', '}']).split(',').map(str::trim) {
                let is_allowed =
                    used == module || allowed.contains(&used) || shared.contains(&used);
                assert!(is_allowed, "{name} uses {used}");
            }
        }
    }
}

#[test]
fn the_drivers_are_pure_and_only_one_module_starts_children() {
    let impure = [
        "std::fs",
        "io::std",
        "std::env",
        "std::thread",
        "tokio",
        "tracing",
        "::now()",
        "text::file::read",
    ];
    let starts_a_child = Regex::new(r"process::(\{[^}]*)?\bCommand\b").unwrap();
    for (module, name, code) in sources() {
        if ["step", "flow", "core", "protocol"].contains(&module.as_str())
            || name == "task/backlog/scheduler.rs"
        {
            assert_eq!(impure.iter().find(|word| code.contains(**word)), None, "in {name}");
        }
        assert!(module == "process" || !starts_a_child.is_match(&code), "{name} starts a child");
    }
}

#[test]
fn only_the_command_line_knows_clap() {
    for (module, name, code) in sources() {
        assert!(module == "cli" || !code.contains("clap::"), "{name} uses clap");
    }
}

#[test]
fn no_files_of_a_folder_import_each_other_in_a_circle() {
    let sources = sources();
    for folder in WITHOUT_CYCLES {
        let inside = sources.iter().filter(|(_, name, _)| name.starts_with(&format!("{folder}/")));
        let modules = Modules::new(inside.map(|(_, name, code)| (name.as_str(), code.as_str())));
        assert!(modules.0.len() > 5, "src/{folder} is not a folder of modules");
        if let Some(cycle) = modules.cycle() {
            panic!("these import each other: {}", cycle.join(" -> "));
        }
    }
}

#[test]
fn a_circle_is_found_however_its_imports_are_written() {
    let cycle = |second: &str| {
        let files = [
            ("a/mod.rs", "mod one;\nmod two;\npub(crate) use self::one::{First as Renamed, f};"),
            ("a/one.rs", "use super::two::Second;"),
            ("a/two.rs", second),
        ];
        Modules::new(files).cycle()
    };
    for import in [
        "use super::Renamed;",
        "use super::{\n    one::{self, First},\n};",
        "use crate::a::f;",
        "use super::*;",
        "fn g() { super::one::f() }",
    ] {
        assert_eq!(cycle(import).unwrap(), ["a::one", "a::two", "a::one"], "{import}");
    }
    assert_eq!(cycle("/// See [`super::one`].\nuse crate::b::one;"), None);
}

/// The files of a folder by their modules' paths, such as `cli::show`, each with the paths it names.
struct Modules(BTreeMap<String, Vec<Import>>);

/// A path that a file names, in a `use` or in its code.
struct Import {
    /// From the top of the crate.
    path: String,
    /// The name under which the file passes it on, if this is a `pub use`.
    exported_as: Option<String>,
}

impl Modules {
    fn new<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut modules = BTreeMap::new();
        for (name, code) in files {
            let module = name.trim_end_matches(".rs").trim_end_matches("/mod").replace('/', "::");
            modules.insert(module.clone(), imports(&module, code));
        }
        Self(modules)
    }

    /// The modules that define what `path` names. A re-export is followed to its source.
    fn owners(&self, path: &str) -> Vec<&str> {
        let is_in = |module: &str| format!("{path}::").starts_with(&format!("{module}::"));
        // A module sorts after its parents, so the last is the innermost.
        let Some((module, imports)) = self.0.iter().rfind(|(module, _)| is_in(module)) else {
            return Vec::new();
        };
        let item = path[module.len()..].split("::").nth(1);
        let mut owners = Vec::new();
        for import in imports.iter().filter(|import| import.exported_as.is_some()) {
            // Whoever imports the whole module may use any of its re-exports.
            if item.is_none_or(|item| item == "*" || import.exported_as.as_deref() == Some(item)) {
                owners.extend(self.owners(&import.path));
            }
        }
        if owners.is_empty() || item.is_none_or(|item| item == "*") {
            owners.push(module);
        }
        owners
    }

    /// The other modules that `module` needs. To pass a name on is not to need it.
    fn needed_by(&self, module: &str) -> BTreeSet<&str> {
        let used = self.0[module].iter().filter(|import| import.exported_as.is_none());
        used.flat_map(|import| self.owners(&import.path)).filter(|owner| *owner != module).collect()
    }

    /// A circle of imports, with its first module at both ends.
    fn cycle(&self) -> Option<Vec<String>> {
        let mut cleared = BTreeSet::new();
        self.0.keys().find_map(|module| self.cycle_from(module, &mut Vec::new(), &mut cleared))
    }

    fn cycle_from(
        &self,
        module: &str,
        trail: &mut Vec<String>,
        cleared: &mut BTreeSet<String>,
    ) -> Option<Vec<String>> {
        if let Some(start) = trail.iter().position(|earlier| earlier == module) {
            return Some([&trail[start..], &[module.to_owned()]].concat());
        }
        if cleared.contains(module) {
            return None;
        }
        trail.push(module.to_owned());
        for next in self.needed_by(module) {
            if let Some(cycle) = self.cycle_from(next, trail, cleared) {
                return Some(cycle);
            }
        }
        trail.pop();
        cleared.insert(module.to_owned());
        None
    }
}

/// Every path that the `code` of `module` names.
fn imports(module: &str, code: &str) -> Vec<Import> {
    // The path in `pub(in crate::cli)` imports nothing, and neither does one in a comment.
    static IGNORED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^\s*//.*|\(in [\w:]+\)").unwrap());
    static USE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^\s*(pub(?:\([^)]*\))? )?use ([^;]+);").unwrap());
    static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+(?:::\w+)+").unwrap());

    let code = IGNORED.replace_all(code, "");
    let mut imports = Vec::new();
    for statement in USE.captures_iter(&code) {
        for leaf in leaves(&statement[2]) {
            let (path, alias) = leaf.split_once(" as ").unwrap_or((&leaf, ""));
            let path = absolute(module, path);
            let name = if alias.is_empty() { path.rsplit("::").next().unwrap() } else { alias };
            let exported_as = statement.get(1).map(|_| name.to_owned());
            imports.push(Import { path, exported_as });
        }
    }
    for path in PATH.find_iter(&USE.replace_all(&code, "")) {
        imports.push(Import { path: absolute(module, path.as_str()), exported_as: None });
    }
    imports
}

/// Spells out a `use` tree: `a::{b, c::d}` gives `a::b` and `a::c::d`.
fn leaves(tree: &str) -> Vec<String> {
    let mut leaves = Vec::new();
    let mut prefixes = Vec::new();
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let text = piece.trim_end_matches(['{', '}', ',']).trim();
        if piece.ends_with('{') {
            prefixes.push(text);
            continue;
        }
        if !text.is_empty() {
            leaves.push(prefixes.concat() + text);
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    leaves
}

/// `path` from the top of the crate, where `module` names it. One of another crate matches no module.
fn absolute(module: &str, path: &str) -> String {
    let mut names: Vec<_> = module.split("::").collect();
    for name in path.split("::") {
        match name {
            "crate" => names.clear(),
            "super" => drop(names.pop()),
            "self" => {}
            _ => names.push(name),
        }
    }
    names.join("::")
}
