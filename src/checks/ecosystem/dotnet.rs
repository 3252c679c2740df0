//! .NET.

use super::{Detected, installed_and_tested_by, is_among};
use crate::checks::ci::Ci;
use crate::checks::folder::{Folder, file_name};
use crate::protocol::{Command, Project};

const SOLUTIONS: &[&str] = &["*.sln", "*.slnx"];
const PROJECTS: &[&str] = &["*.csproj", "*.fsproj"];

/// Finds the test command of a solution, or else of a test project.
pub(super) fn detect(folder: &Folder) -> Detected {
    let solutions = paths_among(SOLUTIONS, folder);
    let is_a_solution = !solutions.is_empty();
    let mut targets = if is_a_solution { solutions } else { test_projects(folder) };
    // Of several, take the one that CI names, or else the one with the shortest name.
    if targets.len() > 1 {
        let ci = Ci::around(folder);
        targets.sort_by_key(|target| (!ci.mentions(target), target.len()));
    }
    let Some(target) = targets.first() else { return Ok(Project::default()) };

    let mut test = vec!["dotnet", "test"];
    // The newer runner takes its target only behind a flag.
    if uses_the_newer_runner(folder) {
        test.push(if is_a_solution { "--solution" } else { "--project" });
    }
    test.push(target);
    Ok(installed_and_tested_by(Command::new(["dotnet", "restore", target]), Command::new(test)))
}

/// Lists the paths of the files in `folder` whose names match one of `patterns`.
fn paths_among(patterns: &[&str], folder: &Folder) -> Vec<String> {
    let names = folder.names().into_iter().filter(|name| is_among(patterns, name));
    names.map(|name| folder.relative.join(name).display().to_string()).collect()
}

/// Lists the projects that are named for tests, below `test` or `tests` and in `folder` itself.
fn test_projects(folder: &Folder) -> Vec<String> {
    let mut paths = Vec::new();
    for tests in [folder.join("test"), folder.join("tests")] {
        for name in tests.names() {
            paths.extend(paths_among(PROJECTS, &tests.join(name)));
        }
    }
    paths.extend(paths_among(PROJECTS, folder));
    paths.retain(|path| file_name(path).contains("Test"));
    paths
}

fn uses_the_newer_runner(folder: &Folder) -> bool {
    let mut settings = folder.upwards().filter_map(|above| above.text("global.json"));
    settings.any(|text| text.contains("Testing.Platform"))
}
