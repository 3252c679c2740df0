//! The results that a run has seen, by tree and command, so that no combination is run needlessly.
//! A tree includes its manifests and lockfiles, and so says which dependencies it was run with.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::checks::runners::Results;
use crate::protocol::{Check, TreeId};

/// Losing it costs only a run, so its format has no promise: a line that is not understood is skipped.
pub(crate) struct Memory(pub(crate) PathBuf);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Where {
    Live,
    Copy,
}

impl Memory {
    fn file(&self, tree: &TreeId, check: &Check, place: Where) -> PathBuf {
        let key = format!("{:?}", (tree, &check.command.argv, &check.command.dir, place));
        self.0.join(hex::encode(Sha256::digest(key)))
    }

    pub(crate) fn note(&self, tree: &TreeId, check: &Check, place: Where, results: &Results) {
        let _ = fs::create_dir_all(&self.0).and_then(|()| {
            let mut file = fs::File::options()
                .append(true)
                .create(true)
                .open(self.file(tree, check, place))?;
            file.write_all(format!("\n{}", serde_json::json!(results)).as_bytes())
        });
    }

    /// Oldest first.
    pub(super) fn recall(&self, tree: &TreeId, check: &Check, place: Where) -> Vec<Results> {
        let text = fs::read_to_string(self.file(tree, check, place)).unwrap_or_default();
        text.lines().flat_map(serde_json::from_str).collect()
    }
}
