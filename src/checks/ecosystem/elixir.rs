//! Mix.

use super::{Detected, command, tested_by};
use crate::checks::folder::Folder;
use crate::protocol::Project;

pub(super) fn detect(folder: &Folder) -> Detected {
    let has_tests = folder.has("mix.exs") && (folder.has("test") || folder.has("apps"));
    Ok(if has_tests { tested_by(command("mix test"), "mix deps.get") } else { Project::default() })
}
