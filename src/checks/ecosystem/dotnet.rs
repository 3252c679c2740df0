//! .NET.

use super::{Detected, is_among, tested_by};
use crate::checks::ci::Ci;
use crate::checks::folder::Folder;
use crate::protocol::{Command, Project};

const PROJECTS: &str = "*.csproj *.fsproj";

pub(super) fn detect(folder: &Folder) -> Detected {
    let named = |folder: &Folder, list: &str| -> Vec<String> {
        let names = folder.names().into_iter().filter(|name| is_among(list, name));
        names.map(|name| folder.relative.join(name).display().to_string()).collect()
    };
    let mut targets = named(folder, "*.sln *.slnx");
    let is_a_solution = !targets.is_empty();
    if !is_a_solution {
        let tests = ["test", "tests"].map(|name| folder.join(name));
        let inside = tests.iter().flat_map(|it| it.names().into_iter().map(|name| it.join(name)));
        targets = inside.chain([folder.clone()]).flat_map(|it| named(&it, PROJECTS)).collect();
        targets.retain(|path| path.rsplit('/').next().is_some_and(|name| name.contains("Test")));
    }
    // Of several, the one that CI names, and else the one with the plainest name.
    if targets.len() > 1 {
        let ci = Ci::around(folder);
        targets.sort_by_key(|it| (!ci.mentions(it), it.len()));
    }
    let Some(target) = targets.first() else { return Ok(Project::default()) };
    // The newer runner takes its target only behind a flag.
    let is_newer = folder
        .upwards()
        .any(|it| it.text("global.json").is_some_and(|it| it.contains("Testing.Platform")));
    let flag = is_newer.then_some(if is_a_solution { "--solution" } else { "--project" });
    let mut project =
        tested_by(Command::new(["dotnet", "test"].into_iter().chain(flag).chain([&**target])), "");
    project.install.push(Command::new(["dotnet", "restore", target]));
    Ok(project)
}
