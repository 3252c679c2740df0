//! Meson.

use super::{BUILD_FOLDER, Detected, tested_by};
use crate::checks::folder::Folder;
use crate::protocol::{Command, Project};

pub(super) fn detect(folder: &Folder) -> Detected {
    let is_the_top = folder.text("meson.build").is_some_and(|it| it.contains("project("));
    let has_tests = || {
        let folders =
            folder.names().into_iter().map(|name| folder.join(name)).chain([folder.clone()]);
        let texts = folders.filter_map(|it| it.text("meson.build"));
        texts
            .into_iter()
            .any(|text| text.lines().any(|line| line.trim_start().starts_with("test(")))
    };
    if !is_the_top || !has_tests() {
        return Ok(Project::default());
    }
    let script = format!(
        "test -e {BUILD_FOLDER}/build.ninja || meson setup {BUILD_FOLDER} && \
         meson test -C {BUILD_FOLDER} --print-errorlogs"
    );
    Ok(tested_by(Command::new(["sh", "-c", &script]), ""))
}
