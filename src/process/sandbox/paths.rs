//! Paths as a person writes them, and as the kernel sees them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::process::Environment;

pub(super) fn home() -> PathBuf {
    real(&std::env::home_dir().unwrap_or_else(|| "/nonexistent".into()))
}

/// `path` with a leading `~` spelled out.
pub(super) fn expanded(path: &str) -> PathBuf {
    match Path::new(path).strip_prefix("~") {
        Ok(rest) => home().join(rest),
        Err(_) => path.into(),
    }
}

pub(super) fn real_paths(paths: &[String]) -> Vec<PathBuf> {
    paths.iter().map(|path| real(&expanded(path))).collect()
}

/// `path` as a person would write it in a setting that others share.
pub(super) fn shortened(path: &Path) -> String {
    match path.strip_prefix(home()) {
        Ok(rest) => Path::new("~").join(rest).display().to_string(),
        Err(_) => path.display().to_string(),
    }
}

/// `path` with every link in it resolved, as far as it exists.
pub(super) fn real(path: &Path) -> PathBuf {
    for ancestor in path.ancestors() {
        if let (Ok(resolved), Ok(rest)) = (ancestor.canonicalize(), path.strip_prefix(ancestor)) {
            return resolved.iter().chain(rest).collect();
        }
    }
    path.to_owned()
}

/// Makes `path` if it is missing, since only what exists can be allowed. A name with an extension is
/// taken for a file's. If it cannot be made, the command's refusal will say so.
pub(super) fn make(path: &Path) {
    if path.symlink_metadata().is_ok() {
        return;
    }
    let is_a_file = path.extension().is_some_and(|extension| extension != "d");
    if let Some(folder) = path.parent().filter(|_| is_a_file) {
        let _ = fs::create_dir_all(folder).and_then(|()| fs::File::create_new(path));
    } else {
        let _ = fs::create_dir_all(path);
    }
}

/// What these variables stand for where they are not set.
const DEFAULTS: [(&str, &str); 8] = [
    ("XDG_CACHE_HOME", "~/.cache"),
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("XDG_STATE_HOME", "~/.local/state"),
    ("CARGO_HOME", "~/.cargo"),
    ("RUSTUP_HOME", "~/.rustup"),
    ("GRADLE_USER_HOME", "~/.gradle"),
    ("GOPATH", "~/go"),
];

/// The path that is written as `~/rest`, `$NAME` or `$NAME/rest`, unless the variable has no path.
pub(super) fn place(written: &str, environment: &Environment) -> Option<PathBuf> {
    let Some(written) = written.strip_prefix('$') else { return Some(expanded(written)) };
    let (name, rest) = written.split_once('/').unwrap_or((written, ""));
    let given = environment.get(name).and_then(|value| std::env::split_paths(&value).next());
    let usual = DEFAULTS.iter().find(|(known, _)| *known == name).map(|(_, path)| expanded(path));
    let start = given.filter(|path| path.is_absolute()).or(usual)?;
    Some(start.iter().chain(Path::new(rest)).collect())
}
