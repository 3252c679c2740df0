//! The tests that nox runs in environments of its own.

use super::command;
use crate::checks::folder::Folder;
use crate::protocol::Command;

/// The names of the sessions that may run the tests, in the order of preference.
const TEST_SESSIONS: [&str; 4] = ["tests", "test", "unit", "pytest"];

/// Finds the command with which nox runs the project's tests, if it does.
pub(super) fn test_command(folder: &Folder) -> Option<Command> {
    let noxfile = folder.text("noxfile.py")?;
    let session = TEST_SESSIONS.iter().find(|name| noxfile.contains(&format!("\ndef {name}(")))?;
    // Without the flag, it runs once for each version of Python that the session lists.
    Some(command(&format!("nox --force-python python3 -s {session}")))
}
