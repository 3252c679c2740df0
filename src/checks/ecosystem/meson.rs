//! Meson.

use super::{BUILD_FOLDER, Detected, tested_by};
use crate::checks::folder::Folder;
use crate::protocol::{Command, Project};

/// Finds the command that sets up and tests a Meson project.
pub(super) fn detect(folder: &Folder) -> Detected {
    let is_the_top = folder.text("meson.build").is_some_and(|text| text.contains("project("));
    if !is_the_top || !has_tests(folder) {
        return Ok(Project::default());
    }
    let script = format!(
        "test -e {BUILD_FOLDER}/build.ninja || meson setup {BUILD_FOLDER} && \
         meson test -C {BUILD_FOLDER} --print-errorlogs"
    );
    Ok(tested_by(Command::new(["sh", "-c", &script])))
}

fn has_tests(top: &Folder) -> bool {
    top.names().iter().any(|name| declares_a_test(&top.join(name))) || declares_a_test(top)
}

fn declares_a_test(folder: &Folder) -> bool {
    let Some(text) = folder.text("meson.build") else { return false };
    text.lines().any(|line| line.trim_start().starts_with("test("))
}
