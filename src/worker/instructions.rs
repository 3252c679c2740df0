//! Reading instruction files, with the files that they import as `@path`.
//!
//! Claude Code reads none in its restricted mode, which is the mode that keeps a repository's
//! settings from running anything.

use std::path::{Path, PathBuf};

use super::context::{display_path, in_home, project_folders};
use crate::text::{file, is_secret_path, outside_code};

const FILE_LIMIT: usize = 256 * 1024;
const MAX_FILES: usize = 200;
/// As in Claude Code.
const MAX_IMPORT_DEPTH: usize = 5;

/// The instruction files for a call that works in `dir`.
pub(super) struct Instructions<'a> {
    dir: &'a Path,
    /// The files that were read, each with its text, the most general first.
    pub(super) files: Vec<(PathBuf, String)>,
    /// The files that were not read, each with the reason.
    pub(super) skipped: Vec<String>,
    /// The real paths of both.
    seen: Vec<PathBuf>,
}

impl<'a> Instructions<'a> {
    /// Reads the files that Claude Code would read in `dir`. `home` is the user's folder for it.
    pub(super) fn of_claude(dir: &'a Path, home: Option<&Path>) -> Self {
        let mut instructions =
            Self { dir, files: Vec::new(), skipped: Vec::new(), seen: Vec::new() };
        if let Some(home) = home {
            instructions.read(&home.join("CLAUDE.md"), &|_| true, 0);
            for path in rules(&home.join("rules")) {
                instructions.read(&path, &|_| true, 0);
            }
        }

        // A repository must not be able to have the user's other files sent to a model.
        let folders = project_folders(dir);
        let top = folders.first().and_then(|top| top.canonicalize().ok());
        let home = home.and_then(|home| home.canonicalize().ok());
        let is_within = |path: &Path| {
            let is_in_repository = top.as_ref().is_some_and(|top| path.starts_with(top));
            let is_at_home = home.as_ref().is_some_and(|home| path.starts_with(home));
            is_in_repository || (is_at_home && is_markdown(path))
        };
        for path in folders.into_iter().flat_map(project_files) {
            instructions.read(&path, &is_within, 0);
        }
        instructions
    }

    /// Adds the file at `path` and those that it imports, if their real paths pass `is_within`.
    fn read(&mut self, path: &Path, is_within: &dyn Fn(&Path) -> bool, depth: usize) {
        let Ok(real) = path.canonicalize() else { return };
        if !real.is_file() || self.seen.contains(&real) || self.seen.len() > MAX_FILES {
            return;
        }
        self.seen.push(real.clone());

        let text = match self.read_if_allowed(&real, is_within) {
            Ok(text) => text,
            Err(reason) => {
                self.skipped.push(format!("{} ({reason})", display_path(path, self.dir)));
                return;
            }
        };
        self.files.push((path.components().collect(), text.clone()));

        if depth >= MAX_IMPORT_DEPTH {
            return;
        }
        for import in imports(&text) {
            let at_home = import.strip_prefix("~/").and_then(in_home);
            let imported = at_home.unwrap_or_else(|| real.with_file_name(import));
            self.read(&imported, is_within, depth + 1);
        }
    }

    /// The text of the file whose real path is `real`, or the reason for skipping it.
    fn read_if_allowed(
        &self,
        real: &Path,
        is_within: &dyn Fn(&Path) -> bool,
    ) -> Result<String, String> {
        if self.seen.len() > MAX_FILES {
            return Err(format!("the limit is {MAX_FILES} files"));
        }
        if !is_within(real) {
            return Err("it is outside the repository".into());
        }
        if is_secret_path(display_path(real, self.dir)) {
            return Err("it may hold a secret".into());
        }
        file::read(real, FILE_LIMIT).map_err(|error| error.to_string())
    }

    /// What is added to the system prompt.
    pub(super) fn text(&self) -> String {
        let opening = "The user and this project give the instructions below. Follow them. Before you \
                       work in a subfolder, read its CLAUDE.md if it has one.\n";
        let mut prompt = opening.to_owned();
        for (path, text) in &self.files {
            prompt += &format!("\nContents of {}:\n\n{}\n", path.display(), text.trim());
        }
        prompt
    }
}

/// The places in one of a project's folders that may hold instructions, in the order of reading.
fn project_files(folder: &Path) -> Vec<PathBuf> {
    let mut paths = vec![folder.join("CLAUDE.md"), folder.join(".claude/CLAUDE.md")];
    if !paths.iter().any(|path| path.is_file()) {
        paths.push(folder.join("AGENTS.md"));
    }
    paths.extend(rules(&folder.join(".claude/rules")));
    paths.push(folder.join("CLAUDE.local.md"));
    paths
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}

fn rules(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.map(walkdir::DirEntry::into_path).filter(|path| is_markdown(path))
}

/// The `@path`s outside code. A space in one is written `\ `.
fn imports(text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for prose in outside_code(text) {
        // A NUL stands in for an escaped space while the text is split into words.
        let prose = prose.replace(r"\ ", "\0");
        for path in prose.split_whitespace().filter_map(|word| word.strip_prefix('@')) {
            paths.push(path.trim_end_matches(['.', ',', ';', ':', ')']).replace('\0', " "));
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn imports_are_followed_once_and_never_out_of_the_repository() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        for (path, text) in [
            ("home/CLAUDE.md", "mine @../notes.txt"),
            ("notes.txt", "my notes"),
            ("private.md", "private"),
            ("repo/.git/HEAD", ""),
            ("repo/.env", "KEY=1"),
            (
                "repo/CLAUDE.md",
                "\u{feff}See @d\\ é/a.md.\r\n`@code.md` @.env @../private.md @nobody",
            ),
            ("repo/d é/a.md", "back to @../CLAUDE.md"),
            ("repo/code.md", "quoted"),
            ("repo/AGENTS.md", "only without CLAUDE.md"),
            ("repo/web/AGENTS.md", "web"),
        ] {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), text).unwrap();
        }
        let dir = root.join("repo/web");
        let read = Instructions::of_claude(&dir, Some(&root.join("home")));
        let openings: Vec<_> = read.files.iter().map(|(_, text)| &text[..3]).collect();
        assert_eq!(openings, ["min", "my ", "See", "bac", "web"]);
        let reasons = ["(it may hold a secret)", "(it is outside the repository)"];
        assert!(read.skipped.iter().zip(reasons).all(|(entry, reason)| entry.ends_with(reason)));
        assert_eq!(read.skipped.len(), 2);
    }
}
