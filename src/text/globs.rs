//! The patterns that a person writes for paths, as in `protect`.

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Compiles a person's patterns into one matcher.
///
/// `*` stays within a folder, `**` crosses folders, and a folder stands for all that is in it.
pub(crate) fn globs(patterns: &[String]) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let bare = pattern.trim_start_matches("./").trim_matches('/');
        for form in [bare, &format!("{bare}/**")] {
            let glob = GlobBuilder::new(form).literal_separator(true).build();
            set.add(glob.with_context(|| format!("`{pattern}` is not a valid glob"))?);
        }
    }
    Ok(set.build()?)
}

/// Returns the pattern that matches `path` and nothing else.
pub(crate) fn literal_glob(path: &str) -> String {
    globset::escape(path).replace('\\', r"\\")
}
