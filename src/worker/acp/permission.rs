//! How an agent's requests are answered, by the step's access. An agent need not ask, so this
//! confines nothing.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::protocol::{Access, WorkerCall};
use crate::worker::adapter::{items, text};

/// Whether the agent of `call`, working in `dir`, may make the tool call `tool`.
pub(super) fn allows(call: &WorkerCall, dir: &Path, tool: &Value) -> bool {
    let places = items(&tool["locations"]).chain(items(&tool["content"]));
    let paths: Vec<_> = places.filter_map(|place| place["path"].as_str()).collect();
    let stays_inside = paths.iter().all(|path| is_inside(dir, Path::new(path)));
    match (text(&tool["kind"]), call.access) {
        ("think", _) | ("execute", Access::Scratch) => true,
        ("read" | "search", _) => stays_inside,
        ("edit" | "delete" | "move", access) => {
            access != Access::Read && stays_inside && !paths.is_empty()
        }
        ("execute", Access::Write) => is_named(command_of(tool), &call.profile.commands),
        // The tools of the user's own MCP servers.
        ("other" | "", _) => call.profile.own_setup,
        _ => false,
    }
}

/// The command line that a tool call would run. Some agents give it only as the title.
pub(super) fn command_of(tool: &Value) -> &str {
    tool["rawInput"]["command"].as_str().unwrap_or(text(&tool["title"])).trim()
}

/// Whether `line` is one of `commands`, with at most some plain arguments after it.
fn is_named(line: &str, commands: &[String]) -> bool {
    commands
        .iter()
        .map(|command| command.trim())
        .filter(|command| !command.is_empty())
        .any(|command| line.strip_prefix(command).is_some_and(has_only_plain_arguments))
}

fn has_only_plain_arguments(rest: &str) -> bool {
    const SHELL_SYNTAX: &str = ";&|<>`$()\n\r";
    rest.is_empty()
        || (rest.starts_with(' ') && !rest.contains(|letter| SHELL_SYNTAX.contains(letter)))
}

/// Whether `path`, which may not exist yet, leads to a place in `dir` that is not git's.
fn is_inside(dir: &Path, path: &Path) -> bool {
    let Some(real_path) = resolve_links(&dir.join(path)) else { return false };
    let Ok(real_dir) = dir.canonicalize() else { return false };
    let Ok(relative) = real_path.strip_prefix(real_dir) else { return false };
    relative
        .components()
        .all(|part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git")))
}

/// Resolves the part of `path` that exists, and appends the rest as it is.
fn resolve_links(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(existing).ok()?;
    Some(existing.canonicalize().ok()?.join(rest))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::protocol::{Engine, WorkerProfile};

    #[test]
    fn a_request_is_answered_by_the_access() {
        let dir = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("/", dir.path().join("out")).unwrap();
        let at = |kind, path| json!({ "kind": kind, "locations": [{ "path": path }] });
        let run = |line| json!({ "kind": "execute", "title": line });
        for (tool, expected) in [
            (at("read", "a.js"), [true, true, true]),
            (at("edit", "new/a.js"), [false, true, true]),
            (at("edit", "../a.js"), [false; 3]),
            (at("edit", "new/../../a.js"), [false; 3]),
            (at("edit", "out/a.js"), [false; 3]),
            (at("delete", ".git/config"), [false; 3]),
            (json!({ "kind": "edit" }), [false; 3]),
            (json!({ "kind": "fetch" }), [false; 3]),
            (run("npm test -- -t 'a b'"), [false, true, true]),
            (run("npm test; rm a"), [false, false, true]),
            (run("npm test $(rm a)"), [false, false, true]),
            (run("npm tests"), [false, false, true]),
        ] {
            let commands = vec!["npm test".into(), " ".into()];
            let profile = WorkerProfile { commands, ..WorkerProfile::new(Engine::Gemini) };
            let answers = [Access::Read, Access::Write, Access::Scratch].map(|access| {
                allows(&WorkerCall::new(profile.clone(), access, String::new()), dir.path(), &tool)
            });
            assert_eq!(answers, expected, "{tool}");
        }
    }
}
