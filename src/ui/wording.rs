//! Words and marks that all the front ends use, so that none depends on colour.

use crate::diff::FileDiff;
use crate::protocol::{ChangeKind, Concern, Section, Tone};
use crate::text::{count, safe_line};
use crate::view::{Annotation, Running, format};

pub(super) const DIFF_CUT: &str = "The rest of this diff is over the limit, and is NOT shown.";
pub(super) const SINCE: &str = "since your last look";
pub(super) const NO_DIFF: &str = "The diff cannot be shown";
pub(super) const PASTED_CHOICE: &str = "Nothing was done. A paste cannot choose: type the word.";

/// What stands before each line of outside text.
pub(super) const QUOTE_MARGIN: &str = "  │ ";

pub(super) fn mark(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "✓ ",
        Tone::Warning => "! ",
        Tone::Bad => "✗ ",
        Tone::Plain | Tone::Quiet | Tone::Quoted => "",
    }
}

pub(super) fn heading(section: &Section) -> Option<String> {
    (!section.heading.is_empty())
        .then(|| format!("{}{}", mark(section.tone), safe_line(&section.heading)))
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

/// What a person is asked before they accept the work over their own comments.
pub(super) fn unsent_comments(waiting: usize) -> String {
    format!("Your {} will not be sent.", count(waiting, "comment"))
}

/// Such as `old.rs → new.rs (renamed, mode 644 → 755)`.
pub(super) fn file_title(file: &FileDiff) -> String {
    let path = &file.change.path;
    let (name, kind) = match &file.change.kind {
        ChangeKind::Added => (path.clone(), Some("new")),
        ChangeKind::Deleted => (path.clone(), Some("deleted")),
        ChangeKind::Modified => (path.clone(), None),
        ChangeKind::Renamed { from } => (format!("{from} → {path}"), Some("renamed")),
    };
    let mode = file.modes.map(|modes| match modes {
        (0, new) => mode_name(new),
        (old, new) => format!("{} → {}", mode_name(old), mode_name(new)),
    });
    let sizes: Vec<_> = file.sizes.into_iter().flatten().map(format::size).collect();
    let binary = file.binary.then(|| format!("binary {}", sizes.join(" → ")));
    let notes = [
        kind,
        mode.as_deref(),
        binary.as_deref().map(str::trim_end),
        file.generated.then_some("generated"),
    ];
    let notes: Vec<_> = notes.into_iter().flatten().collect();
    safe_line(&if notes.is_empty() { name } else { format!("{name} ({})", notes.join(", ")) })
}

/// Such as `+14 −3`.
pub(super) fn counts(added: u64, removed: u64) -> String {
    if added + removed == 0 { String::new() } else { format!("+{added} −{removed}") }
}

/// The first has a mark, and says which line it is about unless it stands `under_its_line`.
pub(super) fn annotation_lines(
    note: &Annotation,
    under_its_line: bool,
) -> impl Iterator<Item = String> {
    let place = match note.line {
        _ if under_its_line => "↑ ".into(),
        Some(line) => format!("Line {line}: "),
        None => String::new(),
    };
    let lines = note.lines.iter().enumerate();
    lines.map(move |(at, line)| {
        safe_line(&if at == 0 {
            format!("{}{place}{line}", mark(note.tone))
        } else {
            format!("  {line}")
        })
    })
}

fn mode_name(mode: u32) -> String {
    match mode {
        0o120000 => "symbolic link".into(),
        0o160000 => "submodule".into(),
        _ => format!("mode {:o}", mode & 0o777),
    }
}

/// Such as `0:42 of 15:00`.
pub(super) fn time_spent(running: &Running, now_ms: u64) -> String {
    let spent = format::clock(now_ms.saturating_sub(running.began_ms));
    match running.timeout_ms {
        Some(limit) => format!("{spent} of {}", format::clock(limit)),
        None => spent,
    }
}
