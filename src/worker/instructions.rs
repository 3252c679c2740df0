//! Reading instruction files, with the files that they import as `@path`.
//!
//! Claude Code reads none in its restricted mode, which is the mode that keeps a repository's
//! settings from running anything.

use std::path::{Path, PathBuf};

use super::context::{in_home, project_folders, shown};
use crate::text::{file, is_secret_path, outside_code};

const FILE_LIMIT: usize = 256 * 1024;
const MOST_FILES: usize = 200;
/// As in Claude Code.
const DEEPEST_IMPORT: usize = 5;

pub(super) struct Instructions<'a> {
    dir: &'a Path,
    /// Each with its text, the most general first.
    pub(super) files: Vec<(PathBuf, String)>,
    /// Each with the reason.
    pub(super) skipped: Vec<String>,
    /// The real paths of both.
    seen: Vec<PathBuf>,
}

impl<'a> Instructions<'a> {
    /// Those that Claude Code would read in `dir`. `home` is the user's folder for it.
    pub(super) fn of_claude(dir: &'a Path, home: Option<&Path>) -> Self {
        let mut all = Self { dir, files: Vec::new(), skipped: Vec::new(), seen: Vec::new() };
        for home in home.iter() {
            for path in [home.join("CLAUDE.md")].into_iter().chain(rules(&home.join("rules"))) {
                all.read(&path, &|_| true, 0);
            }
        }
        // A repository must not be able to have the user's other files sent to a model.
        let folders = project_folders(dir);
        let real = |path: &Path| path.canonicalize().ok();
        let (top, home) = (folders.first().copied().and_then(real), home.and_then(real));
        let is_within = |path: &Path| {
            top.as_ref().is_some_and(|top| path.starts_with(top))
                || is_markdown(path) && home.as_ref().is_some_and(|home| path.starts_with(home))
        };
        for folder in folders {
            let own = ["CLAUDE.md", ".claude/CLAUDE.md"].map(|name| folder.join(name));
            let shared = (!own.iter().any(|it| it.is_file())).then(|| folder.join("AGENTS.md"));
            let rules = rules(&folder.join(".claude/rules"));
            let local = folder.join("CLAUDE.local.md");
            for path in own.into_iter().chain(shared).chain(rules).chain([local]) {
                all.read(&path, &is_within, 0);
            }
        }
        all
    }

    fn read(&mut self, path: &Path, is_within: &dyn Fn(&Path) -> bool, depth: usize) {
        let Ok(real) = path.canonicalize() else { return };
        if !real.is_file() || self.seen.contains(&real) || self.seen.len() > MOST_FILES {
            return;
        }
        self.seen.push(real.clone());
        let text = match () {
            () if self.seen.len() > MOST_FILES => Err(format!("the limit is {MOST_FILES} files")),
            () if !is_within(&real) => Err("it is outside the repository".into()),
            () if is_secret_path(shown(&real, self.dir)) => Err("it may hold a secret".into()),
            () => file::read(&real, FILE_LIMIT).map_err(|error| error.to_string()),
        };
        let text = match text {
            Ok(text) => text,
            Err(why) => return self.skipped.push(format!("{} ({why})", shown(path, self.dir))),
        };
        self.files.push((path.components().collect(), text.clone()));
        for import in imports(&text).into_iter().filter(|_| depth < DEEPEST_IMPORT) {
            let at_home = import.strip_prefix("~/").and_then(in_home);
            self.read(
                &at_home.unwrap_or_else(|| real.with_file_name(import)),
                is_within,
                depth + 1,
            );
        }
    }

    /// What is added to the system prompt.
    pub(super) fn text(&self) -> String {
        let opening = "The user and this project give the instructions below. Follow them. Before you \
                       work in a subfolder, read its CLAUDE.md if it has one.\n";
        let part = |(path, text): &(PathBuf, String)| {
            format!("\nContents of {}:\n\n{}\n", path.display(), text.trim())
        };
        opening.to_owned() + &self.files.iter().map(part).collect::<String>()
    }
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"))
}

fn rules(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.map(walkdir::DirEntry::into_path).filter(|path| is_markdown(path))
}

/// The `@path`s outside code. A space in one is written `\ `.
fn imports(text: &str) -> Vec<String> {
    let prose = outside_code(text).map(|it| it.replace(r"\ ", "\0"));
    let paths = |part: String| {
        let words = part.split_whitespace().filter_map(|word| word.strip_prefix('@'));
        let path = |it: &str| it.trim_end_matches(['.', ',', ';', ':', ')']).replace('\0', " ");
        words.map(path).collect::<Vec<_>>()
    };
    prose.flat_map(paths).collect()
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
        assert!(read.skipped.iter().zip(reasons).all(|(said, reason)| said.ends_with(reason)));
        assert_eq!(read.skipped.len(), 2);
    }
}
