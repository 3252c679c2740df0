//! Deno, which fetches what it needs as it runs.

use std::sync::LazyLock;

use regex::Regex;

use super::{Detected, command, tested_by};
use crate::checks::ci::Ci;
use crate::checks::folder::Folder;
use crate::checks::shell;
use crate::protocol::Project;
use crate::text::pattern;

/// Finds the test command of a Deno project.
pub(super) fn detect(folder: &Folder) -> Detected {
    let Some(manifest) = folder.text("deno.json").or_else(|| folder.text("deno.jsonc")) else {
        return Ok(Project::default());
    };
    if test_task(&manifest).is_some_and(|task| shell::unfit(task).is_none()) {
        return Ok(tested_by(command("deno task test")));
    }

    // Tests get no permission unless they are given it, so CI's are taken over.
    let ci = Ci::around(folder);
    let test_in_ci = ci.commands().into_iter().find(|words| words.starts_with(&["deno", "test"]));
    let mut flags = test_in_ci.unwrap_or_default();
    flags.retain(|word| is_a_permission(word));
    Ok(tested_by(command(&format!("deno test {}", flags.join(" ")))))
}

/// Finds the command of the task `test`.
fn test_task(manifest: &str) -> Option<&str> {
    // The file may have comments, so it is searched and not parsed.
    static TASK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?s)"tasks".*?"test"\s*:\s*(?:\{[^}]*?"command"\s*:\s*)?"((?:[^"\\]|\\.)*)""#)
    });
    Some(TASK.captures(manifest)?.get(1)?.as_str())
}

fn is_a_permission(word: &str) -> bool {
    ["--allow", "--unstable", "-A"].iter().any(|start| word.starts_with(start))
        && !word.contains('$')
}
