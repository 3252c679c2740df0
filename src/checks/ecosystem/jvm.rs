//! Maven and Gradle. A project with both builds the same code twice, so Maven alone is used.

use super::{Detected, command, tested_by};
use crate::checks::ci::Ci;
use crate::checks::folder::Folder;
use crate::protocol::Project;

const GRADLE_BUILDS: [&str; 2] = ["build.gradle", "build.gradle.kts"];
const GRADLE_SETTINGS: [&str; 2] = ["settings.gradle", "settings.gradle.kts"];

/// Finds the test command of a Maven or Gradle build.
pub(super) fn detect(folder: &Folder) -> Detected {
    let test = if folder.has("pom.xml") {
        format!("{} -B {}", wrapper(folder, "mvnw", "mvn"), maven_goal(folder))
    } else if uses_gradle(folder) {
        // A daemon would outlive the check, and be ended with it.
        format!("{} {} --no-daemon", wrapper(folder, "gradlew", "gradle"), gradle_tasks(folder))
    } else {
        return Ok(Project::default());
    };
    Ok(tested_by(command(&test)))
}

fn maven_goal(folder: &Folder) -> &'static str {
    let ci = Ci::around(folder);
    if ci.runs(&["mvn", "verify"]) || ci.runs(&["mvnw", "verify"]) { "verify" } else { "test" }
}

fn uses_gradle(folder: &Folder) -> bool {
    GRADLE_BUILDS.iter().chain(&GRADLE_SETTINGS).any(|name| folder.has(name))
}

/// Picks the tasks that test every module. A module for several platforms has no task called `test`,
/// and the others have no `allTests`.
fn gradle_tasks(folder: &Folder) -> &'static str {
    let mut folders = folder.two_levels_below(|_| true);
    folders.push(folder.clone());
    let modules = folders.into_iter().filter(uses_gradle);
    let (multiplatform, others): (Vec<_>, Vec<_>) = modules.partition(is_multiplatform);

    if multiplatform.is_empty() && !Ci::around(folder).runs(&["allTests"]) {
        "test"
    } else if others.iter().any(|module| module.has("src/test")) {
        "test allTests"
    } else {
        "allTests"
    }
}

fn is_multiplatform(module: &Folder) -> bool {
    let mut builds = GRADLE_BUILDS.iter().filter_map(|name| module.text(name));
    module.has("src/commonMain") || builds.any(|text| text.contains("kotlin(\"multiplatform\")"))
}

/// The project's own wrapper, which pins the tool's version, or else the installed tool.
fn wrapper(folder: &Folder, name: &str, tool: &str) -> String {
    match folder.upwards().find(|above| above.can_run(name)) {
        Some(above) if above.relative.as_os_str().is_empty() => format!("./{name}"),
        Some(above) => above.relative.join(name).display().to_string(),
        None => tool.to_owned(),
    }
}
