//! Imports go one way, the drivers stay pure, and only `process/` starts a child.

use std::fs;
use std::path::Path;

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
        "inbox" => &["run", "config", "process", "view"],
        "backlog" => &["inbox", "launch", "run", "ui", "flow", "git", "config", "process", "view"],
        "launch" => &["run", "ui", "step", "flow", "core", "git", "config", "process", "view"],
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
        "http" | "process" | "config" | "view" | "parallel" | "job" | "files" | "diff"
        | "protocol" | "text" => &[],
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
    let path = regex::Regex::new(r"crate::(\w+|\{[^}]*\})").unwrap();
    for (module, name, code) in sources() {
        let Some(allowed) = may_use(&module) else { continue };
        let shared = match module.as_str() {
            "text" => &[][..],
            "protocol" => &["text"],
            "core" | "step" | "flow" => &FOR_ALL[2..],
            _ => &FOR_ALL,
        };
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
    let impure =
        ["std::fs", "io::std", "std::env", "std::thread", "tokio", "::now()", "text::file::read"];
    let starts_a_child = regex::Regex::new(r"process::(\{[^}]*)?\bCommand\b").unwrap();
    for (module, name, code) in sources() {
        if ["step", "flow", "core", "protocol"].contains(&module.as_str())
            || name == "backlog/scheduler.rs"
        {
            assert_eq!(impure.iter().find(|word| code.contains(**word)), None, "in {name}");
        }
        assert!(module == "process" || !starts_a_child.is_match(&code), "{name} starts a child");
    }
}
