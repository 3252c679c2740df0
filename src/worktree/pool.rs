//! Copies that no task has. One is taken by renaming it, so two tasks never get the same, and it is
//! reset only once it has been taken, so a kill leaves nothing here half done.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::ledger::Ledger;
use super::warm::digest;
use crate::files;
use crate::files::readable_entries;

/// A task and its proof need two, and the old code may need a third.
const KEPT_FOR_A_CHECKOUT: usize = 3;
const KEPT_IN_ALL: usize = 8;
const TREE: &str = "tree";
const LEDGER: &str = "ledger";

/// The folder of the idle copies.
#[derive(Clone)]
pub(crate) struct Pool(pub(crate) PathBuf);

impl Pool {
    /// Moves an idle copy of `checkout` to `top`, if there is one, and returns its ledger.
    pub(super) fn take(&self, checkout: &Path, top: &Path) -> Option<Ledger> {
        for (_, entry) in self.newest_first() {
            if is_for(&entry, checkout) && fs::rename(entry.join(TREE), top).is_ok() {
                let ledger = Ledger::read(&entry.join(LEDGER));
                let _prune_takes_what_is_left = files::remove_all(&entry);
                return Some(ledger);
            }
        }
        None
    }

    /// Takes in the copy of `checkout` at `top`, with the file of its `ledger`.
    pub(super) fn give_back(&self, checkout: &Path, top: &Path, ledger: &Path) -> io::Result<()> {
        let entry = self.0.join(format!("{}-{}", name_for(checkout), uuid::Uuid::new_v4()));
        files::make_private(&entry)?;
        fs::copy(ledger, entry.join(LEDGER))?;
        // Its absence marks the task's copy as gone.
        fs::remove_file(ledger)?;
        fs::rename(top, entry.join(TREE))?;
        self.remove_the_oldest(checkout)
    }

    /// Removes the copies beyond the limits, for all checkouts and for this one.
    fn remove_the_oldest(&self, checkout: &Path) -> io::Result<()> {
        let mut of_this_checkout = 0;
        for (position, (_, other)) in self.newest_first().into_iter().enumerate() {
            let is_of_this_checkout = is_for(&other, checkout);
            of_this_checkout += usize::from(is_of_this_checkout);
            if position >= KEPT_IN_ALL
                || (is_of_this_checkout && of_this_checkout > KEPT_FOR_A_CHECKOUT)
            {
                remove(&other)?;
            }
        }
        Ok(())
    }

    /// The copies that have been idle for `age`.
    pub(crate) fn unused(&self, age: Duration) -> Vec<PathBuf> {
        let entries = self.newest_first().into_iter();
        entries.filter(|(idle, _)| *idle >= age).map(|(_, entry)| entry).collect()
    }

    /// Removes the copies that have been idle for `age`.
    pub(crate) fn clear(&self, age: Duration) -> Result<()> {
        for entry in self.unused(age) {
            remove(&entry).with_context(|| format!("cannot remove {}", entry.display()))?;
        }
        let _fails_unless_empty = fs::remove_dir(&self.0);
        Ok(())
    }

    /// Lists the copies, each with how long it has been idle.
    fn newest_first(&self) -> Vec<(Duration, PathBuf)> {
        let mut entries = Vec::new();
        for entry in readable_entries(&self.0) {
            if let Ok(modified) = entry.metadata().and_then(|metadata| metadata.modified()) {
                entries.push((modified.elapsed().unwrap_or_default(), entry.path()));
            }
        }
        entries.sort();
        entries
    }
}

/// Removes one idle copy.
fn remove(entry: &Path) -> io::Result<()> {
    // The tree is renamed first, so that nobody takes it while it is being removed.
    let _somebody_may_have_taken_it = fs::rename(entry.join(TREE), entry.join("discarded"));
    files::remove_all(entry)
}

fn name_for(checkout: &Path) -> String {
    digest(checkout.as_os_str().as_bytes())
}

fn is_for(entry: &Path, checkout: &Path) -> bool {
    entry.file_name().is_some_and(|name| name.as_bytes().starts_with(name_for(checkout).as_bytes()))
}
