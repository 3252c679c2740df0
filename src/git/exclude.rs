//! The ignore rules of one clone, which are in no commit.

use std::fs::{self, File};
use std::io::Write;

use anyhow::Result;

use super::Git;

impl Git {
    /// Adds `pattern` to `.git/info/exclude`, unless it is there.
    pub(crate) fn exclude(&self, pattern: &str) -> Result<()> {
        let path = self.path(&["--git-path", "info/exclude"])?;
        let rules = fs::read(&path).unwrap_or_default();
        if String::from_utf8_lossy(&rules).lines().all(|line| line != pattern) {
            fs::create_dir_all(path.with_file_name(""))?;
            write!(File::options().append(true).create(true).open(path)?, "\n{pattern}\n")?;
        }
        Ok(())
    }
}
