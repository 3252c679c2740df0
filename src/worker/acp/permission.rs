//! How an agent's requests are answered, by the step's access. An agent need not ask, so this
//! confines nothing.

use std::path::{Component, Path};

use serde_json::Value;

use crate::protocol::{Access, WorkerCall};
use crate::worker::adapter::{items, text};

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

/// Some agents give it only as the title.
pub(super) fn command_of(tool: &Value) -> &str {
    tool["rawInput"]["command"].as_str().unwrap_or(text(&tool["title"])).trim()
}

/// Whether `line` is one of `commands`, with at most some plain arguments after it.
fn is_named(line: &str, commands: &[String]) -> bool {
    let is_plain = |rest: &str| {
        rest.is_empty()
            || rest.starts_with(' ') && !rest.contains(|it| ";&|<>`$()\n\r".contains(it))
    };
    let mut commands = commands.iter().map(|it| it.trim()).filter(|it| !it.is_empty());
    commands.any(|command| line.strip_prefix(command).is_some_and(is_plain))
}

/// Whether `path`, which may not exist yet, leads to a place in `dir` that is not git's.
fn is_inside(dir: &Path, path: &Path) -> bool {
    let path = dir.join(path);
    let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok());
    let real =
        existing.and_then(|it| Some(it.canonicalize().ok()?.join(path.strip_prefix(it).ok()?)));
    let within = real.zip(dir.canonicalize().ok());
    within.as_ref().and_then(|(real, dir)| real.strip_prefix(dir).ok()).is_some_and(|rest| {
        let is_ours =
            |part| matches!(part, Component::Normal(it) if !it.eq_ignore_ascii_case(".git"));
        rest.components().all(is_ours)
    })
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
