//! Maven and Gradle. A project with both builds the same code twice, so Maven alone is used.

use super::{Detected, command, project};
use crate::checks::ci::Ci;
use crate::checks::folder::Folder;
use crate::protocol::Project;

const GRADLE_FILES: [&str; 4] =
    ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

pub(in crate::checks) fn detect(folder: &Folder) -> Detected {
    let test = if folder.has("pom.xml") {
        let ci = Ci::around(folder);
        let goal = if ["mvn", "mvnw"].iter().any(|it| ci.runs(&[it, "verify"])) {
            "verify"
        } else {
            "test"
        };
        format!("{} -B {goal}", wrapper(folder, "mvnw", "mvn"))
    } else if GRADLE_FILES.iter().any(|name| folder.has(name)) {
        // A daemon would outlive the check, and be ended with it.
        format!("{} {} --no-daemon", wrapper(folder, "gradlew", "gradle"), gradle_task(folder))
    } else {
        return Ok(Project::default());
    };
    Ok(project([("test", command(&test))]))
}

/// A module for several platforms has no task called `test`, and the others have no `allTests`.
fn gradle_task(folder: &Folder) -> &'static str {
    let modules = folder.two_levels_below(|_| true).into_iter();
    let modules =
        modules.chain([folder.clone()]).filter(|it| GRADLE_FILES.iter().any(|name| it.has(name)));
    let (multiplatform, others): (Vec<_>, Vec<_>) = modules.partition(|it| {
        let mut texts = GRADLE_FILES[..2].iter().flat_map(|name| it.text(name));
        it.has("src/commonMain") || texts.any(|text| text.contains("kotlin(\"multiplatform\")"))
    });
    match !multiplatform.is_empty() || Ci::around(folder).runs(&["allTests"]) {
        true if others.iter().any(|it| it.has("src/test")) => "test allTests",
        true => "allTests",
        false => "test",
    }
}

/// The project's own wrapper, which pins the tool's version, or else the installed tool.
fn wrapper(folder: &Folder, name: &str, tool: &str) -> String {
    match folder.upwards().find(|above| above.can_run(name)) {
        Some(above) if above.relative.as_os_str().is_empty() => format!("./{name}"),
        Some(above) => above.relative.join(name).display().to_string(),
        None => tool.to_owned(),
    }
}
