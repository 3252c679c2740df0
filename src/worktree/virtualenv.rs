//! A twin for each of the user's virtualenvs.
//!
//! A twin borrows the installed packages through one line of a `.pth` file, so it takes no download
//! and hardly any room. Python runs no `.pth` file of a folder that is borrowed so, which leaves the
//! editable installs behind. The twin gets copies of them that point at the worktree. Whatever is
//! installed later goes into the twin, and never into the user's own.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};

use crate::git::{Worktree, is_a_virtualenv};
use crate::protocol::RepoConfig;

const MARKER: &str = "pyvenv.cfg";
/// A larger file in `bin/` is a program and not a script, so it is linked.
const SCRIPT_LIMIT: u64 = 1 << 20;

pub(super) fn active() -> Option<PathBuf> {
    let folder = Path::new(&env::var_os("VIRTUAL_ENV")?).canonicalize().ok()?;
    is_a_virtualenv(&folder).then_some(folder)
}

pub(super) fn active_twin(run_folder: &Path) -> PathBuf {
    run_folder.join("virtualenv")
}

/// The virtualenvs in the folder `repo` that its copy `root` needs a twin of. It needs none where
/// its set-up makes one.
pub(super) fn in_the_project(repo: &Path, root: &Path, config: &RepoConfig) -> Vec<&'static str> {
    let makes_its_own = !config.setup.is_empty() || root.join("uv.lock").exists();
    let is_needed = |name: &&str| is_a_virtualenv(&repo.join(name)) && !root.join(name).exists();
    [".venv", "venv"].into_iter().filter(|name| !makes_its_own && is_needed(name)).collect()
}

pub(crate) fn make_twins(worktree: &Worktree, repo: &Path, config: &RepoConfig) -> Result<()> {
    let root = worktree.root();
    let own = in_the_project(repo, &root, config).into_iter();
    let own = own.map(|name| (repo.join(name), root.join(name)));
    for (from, to) in own.chain(active().map(|active| (active, active_twin(&worktree.run_folder))))
    {
        Twin { from: &from, to: &to, checkout: &worktree.checkout, top: &worktree.top }
            .make()
            .with_context(|| {
                format!("cannot give the worktree a twin of the virtualenv {}", from.display())
            })?;
    }
    Ok(())
}

pub(super) struct Twin<'a> {
    pub(super) from: &'a Path,
    pub(super) to: &'a Path,
    /// The tree that its editable installs point at, and the one that stands for that.
    pub(super) checkout: &'a Path,
    pub(super) top: &'a Path,
}

impl Twin<'_> {
    pub(super) fn make(&self) -> io::Result<()> {
        if self.to.exists() {
            fs::remove_dir_all(self.to)?;
        }
        fs::create_dir_all(self.to.join("bin"))?;
        fs::write(self.to.join(".gitignore"), "*\n")?;
        fs::copy(self.from.join(MARKER), self.to.join(MARKER))?;
        for program in fs::read_dir(self.from.join("bin"))? {
            self.bring(&Path::new("bin").join(program?.file_name()))?;
        }
        for version in fs::read_dir(self.from.join("lib"))? {
            let packages = Path::new("lib").join(version?.file_name()).join("site-packages");
            let Ok(installed) = fs::read_dir(self.from.join(&packages)) else { continue };
            fs::create_dir_all(self.to.join(&packages))?;
            for entry in installed {
                let name = entry?.file_name();
                if name.to_str().is_some_and(redirects_imports) {
                    self.bring(&packages.join(name))?;
                }
            }
            // Early by name, since other `.pth` files import from the borrowed packages.
            let borrowed = self.from.join(&packages);
            let mut line = borrowed.as_os_str().as_bytes().to_owned();
            line.push(b'\n');
            // The twin of a twin borrows what that one does, too.
            line.extend(fs::read(borrowed.join("0-borrowed.pth")).unwrap_or_default());
            fs::write(self.to.join(&packages).join("0-borrowed.pth"), line)?;
        }
        Ok(())
    }

    /// Copies a script with its paths changed, and links anything else.
    fn bring(&self, path: &Path) -> io::Result<()> {
        let (from, to) = (self.from.join(path), self.to.join(path));
        let metadata = from.symlink_metadata()?;
        if metadata.is_symlink() {
            return symlink(fs::read_link(from)?, to);
        }
        let is_small = metadata.is_file() && metadata.len() <= SCRIPT_LIMIT;
        let Some(text) = is_small.then(|| fs::read_to_string(&from).ok()).flatten() else {
            return symlink(from, to);
        };
        fs::write(&to, self.moved(&text))?;
        fs::set_permissions(to, metadata.permissions())
    }

    fn moved(&self, text: &str) -> String {
        let [from, to, checkout, top] =
            [self.from, self.to, self.checkout, self.top].map(Path::to_string_lossy);
        let pieces = around(text, &from).into_iter().map(|it| around(it, &checkout).join(&top));
        pieces.collect::<Vec<_>>().join(&to)
    }
}

fn redirects_imports(name: &str) -> bool {
    let is_a_finder = name.ends_with(".py") && name.trim_start_matches('_').starts_with("editable");
    name.ends_with(".pth") || is_a_finder
}

/// The pieces of `text` between its mentions of `folder`. `/app` is not mentioned by `/app-old`.
fn around<'a>(text: &'a str, folder: &str) -> Vec<&'a str> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    for (at, _) in text.match_indices(folder) {
        let end = at + folder.len();
        if text[end..].chars().next().is_none_or(|next| "/'\"\r\n".contains(next)) {
            pieces.push(&text[start..at]);
            start = end;
        }
    }
    pieces.push(&text[start..]);
    pieces
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_whole_folder_is_a_mention() {
        let text = "/app/src\n/app-old/src\n{'a': '/app'}\n/app";
        assert_eq!(super::around(text, "/app").join("/w"), "/w/src\n/app-old/src\n{'a': '/w'}\n/w");
    }
}
