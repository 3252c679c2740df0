//! Taking turns with other runs. The kernel drops a lock when the last process that has it dies.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::job::{Job, Live};

const RETRY: Duration = Duration::from_millis(20);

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

    /// Waits for as long as another has it, or until `job` is cancelled.
    pub(super) fn wait_for(path: &Path, job: &Job) -> Result<Self> {
        let cannot = || format!("cannot lock {}", path.display());
        path.parent().map(fs::create_dir_all).transpose().with_context(cannot)?;
        let file = File::options().read(true).append(true).create(true).open(path);
        let (file, mut has_waited) = (file.with_context(cannot)?, false);
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self { file: Arc::new(file), path: path.to_owned() }),
                Err(TryLockError::Error(error)) => return Err(error).with_context(cannot),
                Err(TryLockError::WouldBlock) => {}
            }
            ensure!(!job.is_cancelled(), "cancelled while another run had the repository");
            if !std::mem::replace(&mut has_waited, true) {
                job.emit(Live::Activity("Waiting for another run in this repository"));
            }
            std::thread::sleep(RETRY);
        }
    }
}
