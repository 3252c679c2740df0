//! Deno, which fetches what it needs as it runs.

use regex::Regex;

use super::{Detected, command, tested_by};
use crate::checks::ci::Ci;
use crate::checks::folder::Folder;
use crate::checks::shell;
use crate::protocol::Project;

pub(super) fn detect(folder: &Folder) -> Detected {
    let Some(manifest) = folder.text("deno.json").or_else(|| folder.text("deno.jsonc")) else {
        return Ok(Project::default());
    };
    // The file may have comments, so it is searched and not parsed.
    let task = Regex::new(
        r#"(?s)"tasks".*?"test"\s*:\s*(?:\{[^}]*?"command"\s*:\s*)?"((?:[^"\\]|\\.)*)""#,
    );
    let task = task.ok().and_then(|it| Some(it.captures(&manifest)?[1].to_owned()));
    if task.is_some_and(|it| shell::unfit(&it).is_none()) {
        return Ok(tested_by(command("deno task test"), ""));
    }
    // Tests get no permission unless they are given it, so CI's are taken over.
    let ci = Ci::around(folder);
    let in_ci =
        ci.commands().into_iter().find(|it| it.starts_with(&["deno", "test"])).unwrap_or_default();
    let is_a_permission = |it: &&str| {
        ["--allow", "--unstable", "-A"].iter().any(|start| it.starts_with(start))
            && !it.contains('$')
    };
    let flags: Vec<_> = in_ci.into_iter().filter(is_a_permission).collect();
    Ok(tested_by(command(&format!("deno test {}", flags.join(" "))), ""))
}
