//! A path as git writes it: bytes, from the top of the repository, with `/` between its parts.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// A path from the top of the repository. It sorts by its bytes, as git's do.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub(super) struct RepoPath(Vec<u8>);

/// JSON has no string for a name that is not UTF-8.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(String),
    Bytes(Vec<u8>),
}

impl RepoPath {
    /// Takes a path as git printed it, less the `/` that git puts after a folder.
    pub(super) fn new(bytes: &[u8]) -> Self {
        Self(bytes.strip_suffix(b"/").unwrap_or(bytes).to_owned())
    }

    pub(super) fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The folders that hold it, innermost first, without the top.
    pub(super) fn folders(&self) -> impl Iterator<Item = &[u8]> {
        let slashes = (0..self.0.len()).rev().filter(|&at| self.0[at] == b'/');
        slashes.map(|at| &self.0[..at])
    }

    /// As [`Self::folders`], as paths.
    pub(super) fn folder_paths(&self) -> impl Iterator<Item = &Path> {
        self.folders().map(|folder| Path::new(OsStr::from_bytes(folder)))
    }

    /// The outermost of the folders around it that lie below all the `known` ones.
    pub(super) fn outermost_folder_not_in(&self, known: &HashSet<&[u8]>) -> Option<&[u8]> {
        self.folders().take_while(|folder| !known.contains(folder)).last()
    }

    /// How a person in `folder` would write it.
    pub(super) fn seen_from(&self, folder: &Path) -> String {
        let mut up = String::new();
        for base in folder.ancestors() {
            if let Ok(rest) = self.path().strip_prefix(base) {
                return format!("{up}{}", rest.display());
            }
            up.push_str("../");
        }
        up
    }
}

impl std::borrow::Borrow<[u8]> for RepoPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl From<Stored> for RepoPath {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Text(text) => Self(text.into_bytes()),
            Stored::Bytes(bytes) => Self(bytes),
        }
    }
}

impl From<RepoPath> for Stored {
    fn from(name: RepoPath) -> Self {
        match String::from_utf8(name.0) {
            Ok(text) => Self::Text(text),
            Err(error) => Self::Bytes(error.into_bytes()),
        }
    }
}

/// The fields of what git printed under `-z`.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

/// Input for git's `-z --stdin`.
pub(super) fn joined<'a>(names: impl IntoIterator<Item = &'a RepoPath>) -> Vec<u8> {
    names.into_iter().flat_map(|name| name.0.iter().copied().chain([0])).collect()
}

/// A path for git to read from a line or a list, whatever bytes it has.
pub(super) fn quoted(path: &Path) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", path.as_os_str().as_bytes().iter().map(escape).collect::<String>())
}
