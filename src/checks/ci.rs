//! What a project's own automation runs. It settles what the manifests leave open.

use std::path::Path;

use serde_json::Value;

use super::folder::{Folder, file_name};
use super::shell;

const WORKFLOWS: &str = ".github/workflows";
const WORKFLOWS_READ: usize = 40;

/// The text of its GitHub and GitLab pipelines.
pub(super) struct Ci(String);

impl Ci {
    pub(super) fn of(folder: &Folder) -> Self {
        let text = pipelines(folder).collect::<Vec<_>>().join("\n");
        let lines = text.lines().map(|line| line.trim_start().trim_start_matches("- "));
        // A job can be named like a command that it does not run.
        Self(lines.filter(|line| !line.starts_with("name:")).collect::<Vec<_>>().join("\n"))
    }

    /// The same for the whole repository that `folder` is in.
    pub(super) fn around(folder: &Folder) -> Self {
        Self::of(&folder.upwards().last().unwrap_or_else(|| folder.clone()))
    }

    pub(super) fn mentions(&self, text: &str) -> bool {
        self.0.contains(text)
    }

    /// Whether one command has all of `wanted`. A program may be given by its path.
    pub(super) fn runs(&self, wanted: &[&str]) -> bool {
        let has_all = |words: &Vec<&str>| {
            wanted.iter().all(|it| words.iter().any(|word| file_name(word) == *it))
        };
        self.commands().iter().any(has_all)
    }

    /// Each as its words from the program on. Other lines of YAML come along, and match nothing.
    pub(super) fn commands(&self) -> Vec<Vec<&str>> {
        shell::commands(&self.0)
    }
}

fn pipelines(folder: &Folder) -> impl Iterator<Item = String> {
    let workflows = folder.join(WORKFLOWS).names().into_iter().take(WORKFLOWS_READ);
    let names = workflows.map(|name| format!("{WORKFLOWS}/{name}"));
    names.chain([".gitlab-ci.yml".into()]).filter_map(|name| folder.text(&name))
}

/// The lines of the pipelines' scripts that could serve as checks, the likeliest first.
pub(crate) fn commands_in_ci(root: &Path) -> Vec<String> {
    fn scripts(value: &Value, is_a_script: bool, found: &mut Vec<String>) {
        match value {
            Value::String(text) if is_a_script => {
                found.extend(
                    text.replace("\\\n", "")
                        .lines()
                        .map(|it| it.split_whitespace().collect::<Vec<_>>().join(" ")),
                );
            }
            Value::Array(items) => items.iter().for_each(|it| scripts(it, is_a_script, found)),
            Value::Object(fields) => {
                fields
                    .iter()
                    .for_each(|(key, it)| scripts(it, key == "run" || key == "script", found));
            }
            _ => {}
        }
    }
    let (folder, mut lines) = (Folder::new(root), Vec::new());
    for pipeline in pipelines(&folder).flat_map(|text| serde_saphyr::from_str::<Value>(&text)) {
        scripts(&pipeline, false, &mut lines);
    }
    let is_chore = |word: &&str| {
        "sudo apt-get brew cd export git curl wget mkdir cp if fi for done set chmod install publish deploy release push".split(' ').any(|it| it == *word)
    };
    let mut seen = std::collections::HashSet::new();
    lines.retain(|line| {
        let commands = shell::commands(line);
        !commands.is_empty()
            && !commands.concat().iter().any(is_chore)
            && !line.contains('$')
            && seen.insert(line.clone())
    });
    lines.sort_by_key(|line| !["test", "check", "spec", "lint"].iter().any(|it| line.contains(it)));
    lines
}
