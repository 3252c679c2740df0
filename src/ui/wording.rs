//! Words and marks that all the front ends use, so that none depends on colour.

use crate::diff::FileDiff;
use crate::protocol::{ChangeKind, Concern, Section, Tone};
use crate::text::safe_line;
use crate::view::{Annotation, Running, StepRow, format};

/// The warning on a diff that was cut short.
pub(super) const DIFF_CUT: &str = "The rest of this diff is over the limit, and is NOT shown.";
/// The name of the diff that holds only what is new at a card.
pub(super) const SINCE: &str = "since your last look";
/// What stands before the reason why a diff could not be read.
pub(super) const NO_DIFF: &str = "The diff cannot be shown";
/// The refusal of a paste that would have given a card's word.
pub(super) const PASTED_CHOICE: &str = "Nothing was done. A paste cannot choose: type the word.";

/// What stands before each line of outside text.
pub(super) const QUOTE_MARGIN: &str = "  │ ";

/// The sign and the space that stand for a tone. They are empty for a neutral one.
pub(super) fn mark(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "✓ ",
        Tone::Warning => "! ",
        Tone::Bad => "✗ ",
        Tone::Plain | Tone::Quiet | Tone::Quoted => "",
    }
}

/// A section's heading behind its mark, if it has one.
pub(super) fn heading(section: &Section) -> Option<String> {
    if section.heading.is_empty() {
        return None;
    }
    Some(format!("{}{}", mark(section.tone), safe_line(&section.heading)))
}

/// What stands before each of a section's lines.
pub(super) fn margin(section: &Section) -> &'static str {
    match section.tone {
        Tone::Quoted => QUOTE_MARGIN,
        tone if section.heading.is_empty() => mark(tone),
        _ => "  ",
    }
}

/// The colour of a line that gives a test's old expectation, or its new one.
pub(super) fn tone_of_an_expectation(section: &Section, line: &str) -> Option<Tone> {
    match section.tone {
        Tone::Quoted => None,
        _ if line.starts_with(Concern::WAS) => Some(Tone::Bad),
        _ if line.starts_with(Concern::NOW) => Some(Tone::Good),
        _ => None,
    }
}

/// What follows a command that an agent ran itself.
pub(super) fn command_note(succeeded: Option<bool>) -> (Tone, &'static str) {
    match succeeded {
        Some(true) => (Tone::Good, "ok"),
        Some(false) => (Tone::Bad, "failed"),
        None => (Tone::Quiet, ""),
    }
}

/// A step's mark, label and detail on one line.
pub(super) fn step_title(step: &StepRow) -> String {
    format!("{} {}  {}", step.mark.symbol(), step.label, step.detail)
}

/// A file's path and what happened to it, such as `old.rs → new.rs (renamed, mode 644 → 755)`.
pub(super) fn file_title(file: &FileDiff) -> String {
    let path = &file.change.path;
    let (name, kind) = match &file.change.kind {
        ChangeKind::Added => (path.clone(), Some("new")),
        ChangeKind::Deleted if file.is_now_ignored => (path.clone(), Some("now ignored by git")),
        ChangeKind::Deleted => (path.clone(), Some("deleted")),
        ChangeKind::Modified => (path.clone(), None),
        ChangeKind::Renamed { from } => (format!("{from} → {path}"), Some("renamed")),
    };

    let mut notes = Vec::new();
    if let Some(kind) = kind {
        notes.push(kind.to_owned());
    }
    match file.modes {
        Some((0, new)) => notes.push(mode_name(new)),
        Some((old, new)) => notes.push(format!("{} → {}", mode_name(old), mode_name(new))),
        None => {}
    }
    if file.binary {
        let sizes: Vec<_> = file.sizes.into_iter().flatten().map(format::size).collect();
        notes.push(format!("binary {}", sizes.join(" → ")).trim_end().to_owned());
    }
    if file.generated {
        notes.push("generated".into());
    }
    if notes.is_empty() {
        safe_line(&name)
    } else {
        safe_line(&format!("{name} ({})", notes.join(", ")))
    }
}

/// The lines added and removed, such as `+14 −3`. It is empty if there are none.
pub(super) fn counts(added: u64, removed: u64) -> String {
    if added + removed == 0 { String::new() } else { format!("+{added} −{removed}") }
}

/// An annotation's lines. The first has a mark, and says which line it is about unless it stands
/// `under_its_line`.
pub(super) fn annotation_lines(
    note: &Annotation,
    under_its_line: bool,
) -> impl Iterator<Item = String> {
    let place = match note.line {
        _ if under_its_line => "↑ ".into(),
        Some(line) => format!("Line {line}: "),
        None => String::new(),
    };
    note.lines.iter().enumerate().map(move |(index, line)| {
        let lead = if index == 0 { format!("{}{place}", mark(note.tone)) } else { "  ".into() };
        safe_line(&(lead + line))
    })
}

fn mode_name(mode: u32) -> String {
    match mode {
        0o120000 => "symbolic link".into(),
        0o160000 => "submodule".into(),
        _ => format!("mode {:o}", mode & 0o777),
    }
}

/// How long something has run, and its limit if it has one, such as `0:42 of 15:00`.
pub(super) fn time_spent(running: &Running, now_ms: u64) -> String {
    let spent = format::clock(now_ms.saturating_sub(running.began_ms));
    match running.timeout_ms {
        Some(limit) => format!("{spent} of {}", format::clock(limit)),
        None => spent,
    }
}
