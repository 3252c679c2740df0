//! The list of keys that `?` shows.

use super::content::{Pager, section_rows};
use crate::protocol::{Section, Tone};

const KEYS: [(&str, &[(&str, &str)]); 4] = [
    (
        "At a card",
        &[
            ("a r s, or a word", "select approve, reject, stop or that choice"),
            ("a sentence", "write to the agent; a card shows it before it is sent"),
            ("← →", "select a choice, and reach those under more…"),
            ("Enter", "confirm it (Esc takes the selection back)"),
            ("Alt-Enter, Ctrl-J", "new line in a note"),
            ("Ctrl-G", "write the note in $VISUAL or $EDITOR"),
        ],
    ),
    (
        "Looking around",
        &[
            ("Tab, 1 to 5", "change pane; < and > walk through the steps"),
            ("↑ ↓ PgUp PgDn", "scroll; Home and End go to the ends"),
            ("/", "search this pane"),
            ("[ ]   { }", "previous or next hunk, section or match; file"),
        ],
    ),
    (
        "In the diff",
        &[
            ("Space", "go to a listed file; fold a file at its name; show more lines"),
            ("drop, comment", "then Enter: act on the file, hunk or line at the cursor"),
            ("=   |", "the whole run's diff, or a part of it; side by side"),
        ],
    ),
    (
        "While work runs",
        &[
            ("Esc   +", "cancel it; give it more time (← → choose which)"),
            ("2   Ctrl-N", "see the edits so far; leave the agent a note"),
            ("Ctrl-C   Ctrl-Z", "stop the run (from the inbox, leave it); suspend it"),
        ],
    ),
];

/// The list as a page to read.
pub(super) fn help() -> Pager {
    let sections = KEYS.map(|(heading, keys)| {
        Section::new(heading, Tone::Plain, keys.iter().map(|(key, does)| format!("{key:19}{does}")))
    });
    Pager::new(section_rows(&sections))
}
