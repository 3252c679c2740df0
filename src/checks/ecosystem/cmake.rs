//! CMake and CTest.

use regex::Regex;

use super::{BUILD_FOLDER, Detected, tested_by};
use crate::checks::folder::Folder;
use crate::protocol::{Command, Project};

pub(super) fn detect(folder: &Folder) -> Detected {
    let Some(top) = folder.text("CMakeLists.txt") else { return Ok(Project::default()) };
    let says = |text: &str, words: &[&str]| words.iter().any(|it| text.to_lowercase().contains(it));
    let has_ctest = |text: &str| says(text, &["enable_testing", "include(ctest", "include (ctest"]);
    let below = || {
        ["test", "tests"]
            .into_iter()
            .find(|it| folder.join(it).text("CMakeLists.txt").is_some_and(|text| has_ctest(&text)))
    };
    // CTest looks only from the folder that turned testing on.
    let Some(tests) =
        has_ctest(&top).then_some("").or_else(below).filter(|_| says(&top, &["project"]))
    else {
        return Ok(Project::default());
    };
    // Many projects build their tests only when an option of their own asks for that.
    let option = Regex::new(r"(?i:option)\s*\(\s*(\w*?(?:TEST(?:S|ING)?|Tests))\s").ok();
    let options = option.iter().flat_map(|it| it.captures_iter(&top)).map(|it| it[1].to_owned());
    let option =
        options.min_by_key(String::len).map(|it| format!(" -D{it}=ON")).unwrap_or_default();
    let script = format!(
        "cmake -B {BUILD_FOLDER}{option} && echo \\* >{BUILD_FOLDER}/.gitignore && \
         cmake --build {BUILD_FOLDER} -j 4 && \
         ctest --test-dir {BUILD_FOLDER}/{tests} --output-on-failure --no-tests=error"
    );
    Ok(tested_by(Command::new(["sh", "-c", &script]), ""))
}
