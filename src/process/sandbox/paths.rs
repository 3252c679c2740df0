//! Paths as a person writes them, and as the kernel sees them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::process::Environment;

/// The person's home folder, with its links resolved.
pub(super) fn home() -> PathBuf {
    real(&std::env::home_dir().unwrap_or_else(|| "/nonexistent".into()))
}

/// Returns `path` with a leading `~` spelled out.
pub(super) fn expanded(path: &str) -> PathBuf {
    match Path::new(path).strip_prefix("~") {
        Ok(rest) => home().join(rest),
        Err(_) => path.into(),
    }
}

/// Turns `paths` as a person writes them into paths as the kernel sees them.
pub(super) fn real_paths(paths: &[String]) -> Vec<PathBuf> {
    paths.iter().map(|path| real(&expanded(path))).collect()
}

/// Returns `path` as a person would write it in a setting that others share.
pub(super) fn shortened(path: &Path) -> String {
    match path.strip_prefix(home()) {
        Ok(rest) => Path::new("~").join(rest).display().to_string(),
        Err(_) => path.display().to_string(),
    }
}

/// Returns `path` with every link in it resolved, as far as it exists.
pub(super) fn real(path: &Path) -> PathBuf {
    for ancestor in path.ancestors() {
        if let Ok(resolved) = ancestor.canonicalize()
            && let Ok(rest) = path.strip_prefix(ancestor)
        {
            return resolved.iter().chain(rest).collect();
        }
    }
    path.to_owned()
}

/// Makes `path` if it is missing, since only what exists can be allowed. A name with an extension
/// is taken for a file's. If it cannot be made, the command's refusal will say so.
pub(super) fn make_if_missing(path: &Path) {
    if path.symlink_metadata().is_ok() {
        return;
    }
    let is_a_file = path.extension().is_some_and(|extension| extension != "d");
    if is_a_file && let Some(folder) = path.parent() {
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

/// Resolves a `template` of the form `~/rest`, `$NAME` or `$NAME/rest`, unless the variable has no
/// path.
pub(super) fn place(template: &str, environment: &Environment) -> Option<PathBuf> {
    let Some(template) = template.strip_prefix('$') else { return Some(expanded(template)) };
    let (name, rest) = template.split_once('/').unwrap_or((template, ""));
    let value = environment.get(name).and_then(|value| std::env::split_paths(&value).next());
    let start = match value {
        Some(path) if path.is_absolute() => path,
        _ => {
            let (_, default) = DEFAULTS.iter().find(|(variable, _)| *variable == name)?;
            expanded(default)
        }
    };
    Some(start.iter().chain(Path::new(rest)).collect())
}
