//! Taking turns with other runs. The kernel drops a lock when the last process that has it dies.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::job::{Job, Live};

const RETRY: Duration = Duration::from_millis(20);

/// A lock on a file, which is held until the last clone of it is dropped.
#[derive(Clone, Debug)]
pub(crate) struct Lock {
    pub(in crate::git) file: Arc<File>,
    path: PathBuf,
}

impl Lock {
    /// A file in which a holder says what it is doing, for the next one to find if it is killed.
    pub(super) fn note(&self, topic: &str) -> PathBuf {
        self.path.with_added_extension(topic)
    }

    /// Takes the lock at `path`. It waits for as long as another has it, or until `job` is
    /// cancelled.
    pub(super) fn wait_for(path: &Path, job: &Job) -> Result<Self> {
        let cannot_lock = || format!("cannot lock {}", path.display());
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).with_context(cannot_lock)?;
        }
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)
            .with_context(cannot_lock)?;

        let mut has_waited = false;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self { file: Arc::new(file), path: path.to_owned() }),
                Err(TryLockError::Error(error)) => return Err(error).with_context(cannot_lock),
                Err(TryLockError::WouldBlock) => {}
            }
            ensure!(
                !job.is_cancelled(),
                "cancelled while waiting for another run in this repository"
            );
            if !has_waited {
                has_waited = true;
                job.emit(Live::Activity("Waiting for another run in this repository"));
            }
            std::thread::sleep(RETRY);
        }
    }
}
