//! What a project's own automation runs. It settles what the manifests leave open.

use super::folder::Folder;
use super::shell;

const WORKFLOWS: &str = ".github/workflows";
const WORKFLOWS_READ: usize = 40;

/// The text of its GitHub and GitLab pipelines.
pub(super) struct Ci(String);

impl Ci {
    pub(super) fn of(folder: &Folder) -> Self {
        let workflows = folder.join(WORKFLOWS).names().into_iter().take(WORKFLOWS_READ);
        let names = workflows.map(|name| format!("{WORKFLOWS}/{name}"));
        let texts = names.chain([".gitlab-ci.yml".into()]).filter_map(|name| folder.text(&name));
        let text = texts.collect::<Vec<_>>().join("\n");
        let lines = text.lines().map(|line| line.trim_start().trim_start_matches("- "));
        Self(lines.collect::<Vec<_>>().join("\n"))
    }

    /// Each as its words from the program on. Other lines of YAML come along, and match nothing.
    pub(super) fn commands(&self) -> Vec<Vec<&str>> {
        shell::commands(&self.0)
    }
}
