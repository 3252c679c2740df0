//! Maven and Gradle. A project with both builds the same code twice, so Maven alone is used.

use super::{Detected, command, project};
use crate::checks::folder::Folder;
use crate::protocol::Project;

const GRADLE_FILES: [&str; 4] =
    ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

pub(in crate::checks) fn detect(folder: &Folder) -> Detected {
    let test = if folder.has("pom.xml") {
        format!("{} -B test", wrapper(folder, "mvnw", "mvn"))
    } else if GRADLE_FILES.iter().any(|name| folder.has(name)) {
        // A daemon would outlive the check, and be ended with it.
        format!("{} test --no-daemon", wrapper(folder, "gradlew", "gradle"))
    } else {
        return Ok(Project::default());
    };
    Ok(project([("test", command(&test))]))
}

/// The project's own wrapper, which pins the tool's version, or else the installed tool.
fn wrapper(folder: &Folder, name: &str, tool: &str) -> String {
    match folder.upwards().find(|above| above.can_run(name)) {
        Some(above) if above.relative.as_os_str().is_empty() => format!("./{name}"),
        Some(above) => above.relative.join(name).display().to_string(),
        None => tool.to_owned(),
    }
}
