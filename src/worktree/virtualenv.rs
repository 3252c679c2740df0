//! A twin for each of the user's virtualenvs.
//!
//! A twin borrows the installed packages through one line of a `.pth` file, so it takes no download
//! and hardly any room. Python runs no `.pth` file of a folder that is borrowed so, which leaves
//! the editable installs behind. The twin gets copies of them that point at the worktree. Whatever
//! is installed later goes into the twin, and never into the user's own.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::files;
use crate::git::is_a_virtualenv;
use crate::protocol::RepoConfig;
use crate::text::{around_mentions, redirect};

const MARKER: &str = "pyvenv.cfg";
/// The file that names the borrowed folders. It sorts early, since other `.pth` files import from
/// them.
const BORROWED: &str = "0-borrowed.pth";
/// A larger file in `bin/` is a program and not a script, so it is linked.
const SCRIPT_LIMIT: u64 = 1 << 20;

/// The virtualenv that the user has activated, if any.
pub(super) fn active() -> Option<PathBuf> {
    let folder = Path::new(&env::var_os("VIRTUAL_ENV")?).canonicalize().ok()?;
    is_a_virtualenv(&folder).then_some(folder)
}

/// Where in `folder` the twin of the active virtualenv is kept.
pub(crate) fn active_twin(folder: &Path) -> PathBuf {
    folder.join("virtualenv")
}

/// The virtualenvs in the folder `repo` that its copy `root` needs a twin of. It needs none where
/// its set-up makes one.
pub(super) fn in_the_project(repo: &Path, root: &Path, config: &RepoConfig) -> Vec<&'static str> {
    let makes_its_own = !config.setup.is_empty() || root.join("uv.lock").exists();
    if makes_its_own {
        return Vec::new();
    }
    let is_needed = |name: &&str| is_a_virtualenv(&repo.join(name)) && !root.join(name).exists();
    [".venv", "venv"].into_iter().filter(is_needed).collect()
}

/// Makes `twin` a twin of the active virtualenv, if there is one, for the copy of `original` at
/// `top`.
pub(crate) fn twin_active_virtualenv(
    earlier: Option<&Path>,
    original: &Path,
    top: &Path,
    twin: &Path,
) -> io::Result<()> {
    let Some(active) = active() else { return Ok(()) };
    // An earlier twin may have gained packages, so it comes first.
    let from = earlier.filter(|earlier| earlier.exists()).unwrap_or(&active);
    Twin { from, to: twin, checkout: original, top }.complete()
}

/// A twin, at `to`, of the virtualenv at `from`.
pub(super) struct Twin<'a> {
    pub(super) from: &'a Path,
    pub(super) to: &'a Path,
    /// The tree that the virtualenv's editable installs point at.
    pub(super) checkout: &'a Path,
    /// The copy of that tree, at which the twin's must point.
    pub(super) top: &'a Path,
}

impl Twin<'_> {
    /// Makes the twin afresh.
    pub(super) fn make(&self) -> io::Result<()> {
        files::remove_all(self.to)?;
        self.complete()
    }

    /// Adds what the twin lacks, and leaves what has been installed in it.
    pub(super) fn complete(&self) -> io::Result<()> {
        fs::create_dir_all(self.to.join("bin"))?;
        write_if_different(&self.to.join(".gitignore"), b"*\n")?;
        write_if_different(&self.to.join(MARKER), &fs::read(self.from.join(MARKER))?)?;
        for program in fs::read_dir(self.from.join("bin")).into_iter().flatten() {
            self.bring(&Path::new("bin").join(program?.file_name()))?;
        }
        for version in fs::read_dir(self.from.join("lib")).into_iter().flatten() {
            let packages = Path::new("lib").join(version?.file_name()).join("site-packages");
            self.borrow_packages(&packages)?;
        }
        Ok(())
    }

    /// Lets the twin import what is installed in the folder `packages`.
    fn borrow_packages(&self, packages: &Path) -> io::Result<()> {
        let theirs = self.from.join(packages);
        let ours = self.to.join(packages);
        let Ok(installed) = fs::read_dir(&theirs) else { return Ok(()) };
        fs::create_dir_all(&ours)?;
        for entry in installed {
            let name = entry?.file_name();
            if name.to_str().is_some_and(redirects_imports) {
                self.bring(&packages.join(name))?;
            }
        }

        let mut lines = theirs.as_os_str().as_bytes().to_owned();
        lines.push(b'\n');
        // The twin of a twin borrows what that one does, too.
        lines.extend(fs::read(theirs.join(BORROWED)).unwrap_or_default());
        write_if_different(&ours.join(BORROWED), &lines)
    }

    /// Copies a script with its paths changed, and links anything else.
    fn bring(&self, path: &Path) -> io::Result<()> {
        let from = self.from.join(path);
        let to = self.to.join(path);
        if to.symlink_metadata().is_ok() {
            return Ok(());
        }
        let metadata = from.symlink_metadata()?;
        if metadata.is_symlink() {
            return symlink(fs::read_link(from)?, to);
        }
        let is_small = metadata.is_file() && metadata.len() <= SCRIPT_LIMIT;
        if is_small && let Ok(text) = fs::read_to_string(&from) {
            fs::write(&to, self.moved(&text))?;
            return fs::set_permissions(to, metadata.permissions());
        }
        symlink(from, to)
    }

    /// `text` with the twin in place of the virtualenv, and the copy in place of the checkout.
    fn moved(&self, text: &str) -> String {
        let pieces = around_mentions(text, &self.from.to_string_lossy());
        let pieces: Vec<_> =
            pieces.iter().map(|piece| redirect(piece, self.checkout, self.top)).collect();
        pieces.join(&self.to.to_string_lossy())
    }
}

fn write_if_different(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A needless write would be taken for an agent's.
    if fs::read(path).is_ok_and(|present| present == bytes) {
        return Ok(());
    }
    fs::write(path, bytes)
}

/// Whether a file of this name in `site-packages` can send imports elsewhere, as an editable
/// install does.
fn redirects_imports(name: &str) -> bool {
    let is_a_finder = name.ends_with(".py") && name.trim_start_matches('_').starts_with("editable");
    name.ends_with(".pth") || is_a_finder
}
