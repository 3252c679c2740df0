//! What lasts from one call of an agent to the next, and from one run to its follow-up.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Challenge, Check, Engine, Place, Project, TreeId, Usage, is_default};

/// A conversation that an agent's CLI has saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeptSession {
    /// Whose session it is. A seat has one for each `place`, so that its roles stay apart.
    pub(crate) seat: String,
    pub(crate) place: Place,
    pub(crate) engine: Engine,
    pub(crate) id: String,
    /// What the CLI last reported for it.
    pub(crate) usage: Usage,
    /// How many of the run's images it has been sent.
    pub(crate) images: usize,
    /// The tree as the agent left it, once a snapshot has been taken.
    pub(crate) tree: Option<TreeId>,
}

/// The finished run that a run goes on from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct EarlierRun {
    pub(crate) id: String,
    /// Its task, after those of the runs that it followed.
    pub(crate) tasks: Vec<String>,
    /// Its agent's last reply.
    pub(crate) reply: String,
    pub(crate) sessions: Vec<KeptSession>,
    /// The checks that a person added to it.
    pub(crate) checks: Vec<Check>,
    /// The names of the checks that its issue or its notes asked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) named_checks: Vec<String>,
    /// What it and the runs before it changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) work: Option<EarlierWork>,
    /// The tests that challengers have written against that work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) challenge: Option<Challenge>,
}

/// A change that a run starts on top of, and that its verdict has to take in: that of the runs
/// which it follows, or the commits that its pull request takes along.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct EarlierWork {
    pub(crate) from: TreeId,
    pub(crate) to: TreeId,
    /// When agents were at work on it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) calls: Vec<[Timestamp; 2]>,
    /// The checks as they were defined before it. Without them, `from` is a committed tree.
    pub(crate) project: Option<Project>,
}

/// A picture for the agents. The run's folder keeps a copy, which is what they are sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Image {
    /// As the person or the ticket wrote it.
    pub(crate) name: String,
    /// Where it is copied from.
    pub(crate) source: PathBuf,
    pub(crate) sha256: String,
    /// `png`, `jpeg`, `gif` or `webp`.
    pub(crate) format: String,
}

impl Image {
    /// Returns the name of its copy in the run's folder.
    pub(crate) fn file_name(&self) -> String {
        format!("{}.{}", self.sha256, self.format)
    }

    /// Returns its MIME type, such as `image/png`.
    pub(crate) fn media_type(&self) -> String {
        format!("image/{}", self.format)
    }
}

/// Recognises the format of an image by its first bytes.
pub(crate) fn image_format(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("png"),
        [0xff, 0xd8, 0xff, ..] => Some("jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("webp"),
        _ => None,
    }
}
