//! Reaching a live run from another process, through a socket in the run's private folder. The run
//! listens with a [`Server`], and anyone else uses a [`Remote`].
//!
//! A connection carries one [`Request`] and its replies, each a line of JSON. Both ends are this
//! program, and nothing of it is stored.

mod client;
mod server;

use std::io::{self, BufRead, Write};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use self::client::Remote;
pub(super) use self::server::Server;
use crate::protocol::{Glance, Id, Said, Snapshot, Span, Usage};
use crate::view::{Input, Until, View};

/// A socket's address holds 104 bytes on macOS, and 108 on Linux.
const LONGEST_ADDRESS: usize = 100;

/// What a client asks of a run. All but `Watch` get one reply, which is a `Result` with the cause
/// as text.
#[derive(Serialize, Deserialize)]
enum Request {
    Summary,
    /// [`News`] until the run ends, starting with the view as it stands.
    Watch,
    Input(Input),
    /// The reply says whether it was the first answer to its card from another process.
    Answer(Id, Said),
    Diff(Span, Until),
    /// The reply is in Base64.
    File(Snapshot, String),
}

/// What a list shows of a live run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// The open card, with its title.
    pub(crate) card: Option<(Id, String)>,
    pub(crate) doing: String,
    pub(crate) glance: Glance,
}

/// What a run tells those who watch it.
#[derive(Clone, Serialize, Deserialize)]
enum News {
    View(Box<View>),
    /// In Base64, since a chunk can end inside a character.
    Output(Id, String),
    Activity(Id, String),
    Usage(Id, Usage),
}

fn write_line(mut writer: impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    writer.write_all(&line)
}

fn read_line<T: DeserializeOwned>(reader: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

fn connect(socket: &Path) -> io::Result<UnixStream> {
    with_short_address(socket, |address| UnixStream::connect(address))
}

/// Calls `open` with an address of `path` that is short enough for a socket.
fn with_short_address<T>(path: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    if path.as_os_str().len() > LONGEST_ADDRESS
        && let Some(folder) = path.parent()
        && let Some(name) = path.file_name()
    {
        let place = tempfile::tempdir_in("/tmp")?;
        let link = place.path().join("run");
        symlink(folder, &link)?;
        return open(&link.join(name));
    }
    open(path)
}
