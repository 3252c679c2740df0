//! CMake and CTest.

use std::sync::LazyLock;

use regex::Regex;

use super::{BUILD_FOLDER, Detected, tested_by};
use crate::checks::folder::Folder;
use crate::protocol::{Command, Project};
use crate::text::pattern;

const MANIFEST: &str = "CMakeLists.txt";

/// Finds the command that configures, builds and tests a CMake project.
pub(super) fn detect(folder: &Folder) -> Detected {
    let Some(manifest) = folder.text(MANIFEST) else { return Ok(Project::default()) };
    if !manifest.to_lowercase().contains("project") {
        return Ok(Project::default());
    }
    let Some(tests) = ctest_folder(folder, &manifest) else { return Ok(Project::default()) };

    let option = test_option(&manifest).map(|name| format!(" -D{name}=ON")).unwrap_or_default();
    let script = format!(
        "cmake -B {BUILD_FOLDER}{option} && echo \\* >{BUILD_FOLDER}/.gitignore && \
         cmake --build {BUILD_FOLDER} -j 4 && \
         ctest --test-dir {BUILD_FOLDER}/{tests} --output-on-failure --no-tests=error"
    );
    Ok(tested_by(Command::new(["sh", "-c", &script])))
}

/// Finds the folder that turns testing on, since CTest looks only from there. It is empty for the top.
fn ctest_folder(top: &Folder, top_manifest: &str) -> Option<&'static str> {
    if enables_testing(top_manifest) {
        return Some("");
    }
    ["test", "tests"]
        .into_iter()
        .find(|name| top.join(name).text(MANIFEST).is_some_and(|text| enables_testing(&text)))
}

fn enables_testing(manifest: &str) -> bool {
    let manifest = manifest.to_lowercase();
    ["enable_testing", "include(ctest", "include (ctest"].iter().any(|call| manifest.contains(call))
}

/// Finds the project's own option for building its tests, which many build only when asked.
fn test_option(manifest: &str) -> Option<String> {
    static OPTION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i:option)\s*\(\s*(\w*?(?:TEST(?:S|ING)?|Tests))\s"));
    OPTION.captures_iter(manifest).map(|option| option[1].to_owned()).min_by_key(String::len)
}
