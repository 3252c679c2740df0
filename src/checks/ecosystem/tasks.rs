//! Make and just.

use super::{Detected, command, project};
use crate::checks::ci::Ci;
use crate::checks::folder::Folder;
use crate::checks::recipes::{Recipes, TaskRunner};
use crate::checks::shell;
use crate::protocol::Project;

/// Each check, and the targets that can serve as it.
const TARGETS: [(&str, &[&str]); 2] = [("test", &["test", "tests", "check"]), ("lint", &["lint"])];

/// Finds the checks among the targets of a Makefile or the recipes of a justfile.
pub(in crate::checks) fn detect(folder: &Folder, runner: TaskRunner) -> Detected {
    let file = runner.files().into_iter().find(|name| folder.has(name)).unwrap_or_default();
    let parse = |text: &str| Ok::<_, String>(Recipes::parse(text, runner));
    let Some(recipes) = folder.parse(file, parse)? else { return Ok(Project::default()) };
    let ci = Ci::of(folder);
    let in_ci = ci.commands();

    let mut checks = Vec::new();
    let mut notes = Vec::new();
    for (name, targets) in TARGETS {
        let mut targets: Vec<_> = targets.iter().filter(|target| recipes.has(target)).collect();
        // Where `test` needs a server, it is often `check` that starts one.
        targets.sort_by_key(|target| !in_ci.contains(&vec![runner.program(), **target]));
        for target in targets {
            let command = command(&format!("{} {target}", runner.program()));
            if let Some(why) = recipes.body(target).and_then(|body| shell::unfit(&body)) {
                notes.push(format!("`{command}` is left out, as {why}."));
            } else {
                checks.push((name, command));
                break;
            }
        }
    }
    Ok(Project { notes, ..project(checks) })
}
