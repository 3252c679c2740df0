//! Which ignored files a copy gets.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::GlobSet;

use super::left_out::Reason;
use crate::git;
use crate::protocol::SandboxTerms;
use crate::text::{globs, is_env_file, is_secret_path, is_test_path};

/// What tools keep for themselves and make again, often with the checkout's path in it.
const CACHES: [&str; 5] = ["__pycache__", ".gradle", ".tox", ".nox", ".coverage"];
/// Where bundlers and test runners keep theirs in `node_modules`.
const NODE_CACHES: [&str; 5] = [".cache", ".vite", ".vite-temp", ".vitest", ".tmp"];
/// Beside one of these, `target` is the output of a build.
const BUILDS_INTO_TARGET: [&str; 3] = ["pom.xml", "build.sbt", "Cargo.toml"];
/// Marks a build folder that names the checkout by its path, and would build that and not the copy.
const TIED_TO_ITS_PATH: [&str; 2] = ["CMakeCache.txt", "build.ninja"];
/// A secret file with one of these words in its name is for tests.
const FOR_TESTS: [&str; 7] = ["test", "tests", "testing", "ci", "e2e", "example", "sample"];

/// What the project and the person say about a copy. Its paths are from the top.
#[derive(Clone)]
pub(crate) struct Policy {
    /// The project's folder, which `copy` is written from.
    prefix: PathBuf,
    copy: GlobSet,
    /// How each pattern of `copy` starts.
    copied_folders: Vec<PathBuf>,
    allowed: Vec<PathBuf>,
    not_needed: HashSet<PathBuf>,
    /// Whether a file that may hold a secret stays behind, unless it is asked for.
    pub(crate) withholds_secrets: bool,
    pub(crate) has_node_modules: bool,
    pub(crate) has_virtualenvs: bool,
}

/// What becomes of an ignored file or folder.
#[derive(PartialEq)]
pub(super) enum Treatment {
    Copied,
    /// A virtualenv, which gets a twin.
    Twinned,
    /// Whatever needs it makes it again.
    Skipped,
    LeftOut(Reason),
}

impl Policy {
    /// The policy for the project in the folder `prefix` of `checkout`.
    pub(crate) fn new(terms: &SandboxTerms, checkout: &Path, prefix: &Path) -> Result<Self> {
        let rules = terms.rules();
        let mut allowed = Vec::new();
        for path in rules.read.iter().chain(&rules.write) {
            // To open a folder around the project is not to hand out its secrets.
            if let Ok(inside) = with_home_expanded(path).strip_prefix(checkout)
                && !inside.as_os_str().is_empty()
            {
                allowed.push(inside.to_owned());
            }
        }

        let mut not_needed = HashSet::new();
        for path in &terms.not_needed {
            let full = git::plain(&checkout.join(prefix).join(path));
            if let Ok(inside) = full.strip_prefix(checkout) {
                not_needed.insert(inside.to_owned());
            }
        }

        Ok(Self {
            prefix: prefix.to_owned(),
            copy: globs(&terms.copy)?,
            copied_folders: terms
                .copy
                .iter()
                .map(|glob| prefix.join(literal_start(glob)))
                .collect(),
            allowed,
            not_needed,
            withholds_secrets: false,
            has_node_modules: true,
            has_virtualenvs: true,
        })
    }

    /// The same policy, under which a copy lacks these paths too.
    pub(super) fn without(&self, paths: &[PathBuf]) -> Self {
        let mut policy = self.clone();
        policy.not_needed.extend(paths.iter().cloned());
        policy
    }

    /// Whether `path` is listed as something that the checks are right to lack.
    pub(crate) fn is_not_needed(&self, path: &Path) -> bool {
        !self.not_needed.is_empty() && path.ancestors().any(|up| self.not_needed.contains(up))
    }

    /// Whether `copy` or `allow` names it, or something in it.
    pub(super) fn asks_for(&self, path: &Path) -> bool {
        let is_related = |other: &PathBuf| other.starts_with(path) || path.starts_with(other);
        path.strip_prefix(&self.prefix).is_ok_and(|inside| self.copy.is_match(inside))
            || self.copied_folders.iter().any(|folder| folder.starts_with(path))
            || self.allowed.iter().any(is_related)
    }

    /// Whether a copy gets each new version of it, and not only the one that it began with.
    pub(super) fn follows(&self, path: &Path) -> bool {
        is_for_variables(path) || self.asks_for(path)
    }

    /// Whether `path` stays behind because it may hold a secret.
    pub(crate) fn withholds(&self, path: &Path) -> bool {
        let is_secret = is_secret_path(path) || is_for_variables(path);
        self.withholds_secrets && is_secret && !is_named_for_tests(path) && !self.asks_for(path)
    }

    /// What becomes of `path`, which lies in `node_modules`. Only the path is looked at.
    pub(super) fn treatment_in_a_package(&self, path: &Path, is_a_folder: bool) -> Treatment {
        if self.is_not_needed(path) {
            return Treatment::LeftOut(Reason::NotNeeded);
        }
        let name = path.file_name().unwrap_or_default();
        let is_a_cache = is_a_folder
            && NODE_CACHES.iter().any(|cache| name == *cache)
            && path.parent().is_some_and(|folder| folder.ends_with("node_modules"));
        if is_a_cache { Treatment::Skipped } else { Treatment::Copied }
    }

    /// What becomes of any other ignored `path` of the tree at `top`.
    pub(super) fn treatment(&self, top: &Path, path: &Path, is_a_folder: bool) -> Treatment {
        if self.is_not_needed(path) {
            return Treatment::LeftOut(Reason::NotNeeded);
        }
        let name = path.file_name().unwrap_or_default();
        let full = top.join(path);
        if name == "node_modules" {
            return if self.has_node_modules { Treatment::Copied } else { Treatment::Skipped };
        }
        if is_a_folder && git::is_a_virtualenv(&full) {
            return if self.has_virtualenvs { Treatment::Twinned } else { Treatment::Skipped };
        }
        if self.asks_for(path) {
            Treatment::Copied
        } else if self.withholds(path) {
            Treatment::LeftOut(Reason::Secret)
        } else if is_made_again(&full, is_a_folder) {
            Treatment::Skipped
        } else if is_a_folder && TIED_TO_ITS_PATH.iter().any(|mark| full.join(mark).exists()) {
            Treatment::LeftOut(Reason::TiedToItsPath)
        } else if is_a_folder && is_a_linked_worktree(&full) {
            Treatment::LeftOut(Reason::LinkedWorktree)
        } else {
            Treatment::Copied
        }
    }
}

/// Whether it is a file such as `.env`.
pub(super) fn is_for_variables(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(".env") || is_env_file(&name)
}

fn is_named_for_tests(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    is_test_path(&path.to_string_lossy())
        || name.split(['.', '_', '-']).any(|word| FOR_TESTS.contains(&word))
}

/// Whether `path` is a cache or a build's output, which whatever needs it makes again.
fn is_made_again(path: &Path, is_a_folder: bool) -> bool {
    CACHES.iter().any(|name| path.ends_with(name))
        || path.extension().is_some_and(|extension| extension == "tsbuildinfo")
        || (is_a_folder && is_build_output(path))
}

fn is_build_output(folder: &Path) -> bool {
    git::is_built(folder)
        || (folder.ends_with("target")
            && BUILDS_INTO_TARGET.iter().any(|name| folder.with_file_name(name).exists()))
}

/// `path` with the home folder in place of a `~/` at its start.
fn with_home_expanded(path: &str) -> PathBuf {
    if let Some(rest) = path.strip_prefix("~/")
        && let Some(home) = std::env::home_dir()
    {
        return home.join(rest);
    }
    path.into()
}

/// The parts of `glob` before the first that has a wildcard.
fn literal_start(glob: &str) -> PathBuf {
    let is_literal = |part: &&OsStr| !part.to_string_lossy().contains(['*', '?', '[', '{']);
    Path::new(glob).iter().take_while(is_literal).collect()
}

fn is_a_linked_worktree(folder: &Path) -> bool {
    fs::read_to_string(folder.join(".git")).is_ok_and(|link| link.contains("/worktrees/"))
}
