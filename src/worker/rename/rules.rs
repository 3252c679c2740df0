//! Which renames are allowed, and carrying one out.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::text::{is_secret_path, utf16_len};

const MAX_PATH: usize = 500;
const MAX_FILE_BYTES: u64 = 1024 * 1024;

/// Besides the secret paths: what instructs or configures an agent, and what is generated.
const PROTECTED: [&str; 9] = [
    ".claude",
    ".codex",
    ".agents",
    ".mcp.json",
    "agents.md",
    "claude.md",
    "node_modules",
    "dist",
    "traces",
];
const PROTECTED_STARTS: [&str; 3] = [".git", "credentials", "secrets"];

/// Moves one regular file within `root`, and never overwrites. Both paths are relative to `root`.
pub(super) fn rename(root: &Path, source: &str, destination: &str) -> anyhow::Result<()> {
    let from = resolve(root, source).context("source")?;
    let to = resolve(root, destination).context("destination")?;
    let file = fs::symlink_metadata(&from).context("source")?;
    ensure!(file.is_file(), "source: it is not a regular file");
    ensure!(file.nlink() == 1, "source: it has other hard links");
    ensure!(file.len() <= MAX_FILE_BYTES, "source: it is larger than 1 MiB");

    // Unlike `rename`, a link fails where the destination exists.
    fs::hard_link(&from, &to).context("destination")?;
    if let Err(error) = fs::remove_file(&from) {
        let _ = fs::remove_file(&to);
        return Err(error).context("source");
    }
    Ok(())
}

/// Joins `path` to `root`, unless it could lead elsewhere or names something protected.
fn resolve(root: &Path, path: &str) -> anyhow::Result<PathBuf> {
    ensure!(utf16_len(path) <= MAX_PATH, "it is longer than {MAX_PATH} characters");
    ensure!(
        !path.contains(|letter: char| letter.is_control() || matches!(letter, '\\' | ':')),
        "it has a backslash, a colon or a control character"
    );
    for segment in path.split('/') {
        ensure!(!matches!(segment, "" | "." | ".."), "write it as a plain relative path");
        ensure!(!is_protected(segment), "`{segment}` is protected");
    }
    for folder in Path::new(path).ancestors().skip(1).filter(|folder| *folder != Path::new("")) {
        ensure!(
            fs::symlink_metadata(root.join(folder)).is_ok_and(|found| found.is_dir()),
            "`{}` is missing, or is not a real folder",
            folder.display()
        );
    }
    Ok(root.join(path))
}

fn is_protected(segment: &str) -> bool {
    let name = segment.to_lowercase();
    is_secret_path(&name)
        || PROTECTED.contains(&name.as_str())
        || PROTECTED_STARTS.iter().any(|start| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_file_moves_with_its_content_and_mode() {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| folder.path().join(path);
        fs::create_dir(at("new é")).unwrap();
        fs::write(at("a.sh"), "a\r\n").unwrap();
        fs::set_permissions(at("a.sh"), fs::Permissions::from_mode(0o750)).unwrap();
        rename(folder.path(), "a.sh", "new é/b c.sh").unwrap();
        assert!(!at("a.sh").exists());
        assert_eq!(fs::read(at("new é/b c.sh")).unwrap(), b"a\r\n");
        assert_eq!(fs::metadata(at("new é/b c.sh")).unwrap().mode() & 0o777, 0o750);
    }

    #[test]
    fn each_refusal_gives_its_reason_and_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| folder.path().join(path);
        fs::create_dir(at("folder")).unwrap();
        for name in ["a", "taken", "linked", "folder/inner"] {
            fs::write(at(name), name).unwrap();
        }
        fs::write(at("large"), vec![0; MAX_FILE_BYTES as usize + 1]).unwrap();
        fs::hard_link(at("linked"), at("twin")).unwrap();
        for (link, target) in [("to-a", "a"), ("to-folder", "folder"), ("dangling", "nowhere")] {
            symlink(target, at(link)).unwrap();
        }
        let refused = |source: &str, destination: &str, reason: &str| {
            let error = format!("{:#}", rename(folder.path(), source, destination).unwrap_err());
            assert!(error.contains(reason), "{source} to {destination}: {error}");
        };
        refused("a", "taken", "exists");
        refused("a", "dangling", "exists");
        refused("missing", "b", "No such file");
        refused("to-a", "b", "not a regular file");
        refused("folder", "b", "not a regular file");
        refused("linked", "b", "hard links");
        refused("large", "b", "1 MiB");
        let long = "x".repeat(MAX_PATH + 1);
        let protected = [".GIT/x", ".gitignore", ".env.local", "Agents.md", "secrets_x", "k.PEM"];
        for (paths, reason) in [
            (&["", "/b", "../b", "./b", "folder//b", "folder/"][..], "plain relative"),
            (&["a\\b", "c:b", "a\nb"], "control character"),
            (&["missing/b", "to-folder/inner", "taken/b"], "real folder"),
            (&[&long], "longer"),
            (&protected, "protected"),
            (&PROTECTED, "protected"),
        ] {
            for path in paths {
                refused("a", path, reason);
                refused(path, "b", reason);
            }
        }
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 9);
        assert_eq!(fs::read(at("taken")).unwrap(), b"taken");
    }
}
