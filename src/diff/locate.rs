//! From `PATH:LINE`, as a person types it, to a place in a diff.

use super::{Diff, DiffLine, FileDiff, Hunk};
use crate::protocol::{FileLine, Part};
use crate::text::{safe_line, truncate};

/// How many lines on each side of a comment's line are quoted with it.
const AROUND: usize = 3;
const QUOTE_LIMIT: usize = 4000;

impl Diff {
    /// Finds the file that `typed` starts with, and reads any line number and comment after its name.
    pub(crate) fn locate(&self, typed: &str) -> Option<(&FileDiff, Part)> {
        let mut best = None;
        let mut longest_name = 0;
        for file in &self.files {
            for name in [&file.change.path, file.old_path()] {
                // A name can hold spaces, so the longest wins.
                if name.len() >= longest_name
                    && let Some((line, comment)) = after_name(name, typed)
                {
                    longest_name = name.len();
                    best = Some((file, line, comment));
                }
            }
        }

        let (file, line, comment) = best?;
        let path = file.change.path.clone();
        Some((file, Part { path, line, comment: comment.to_owned(), ..Part::default() }))
    }

    /// Returns where a line of the old side is on the new one, or `None` if it has not moved.
    pub(crate) fn follow(&self, old: &FileLine) -> Option<FileLine> {
        let file = self.files.iter().find(|file| file.old_path() == old.path)?;
        let new = FileLine { path: file.change.path.clone(), line: file.new_number_of(old.line) };
        (new != *old).then_some(new)
    }
}

/// Returns the line number and the comment that follow `name`, if `typed` starts with it. The name may
/// be bare, quoted, or escaped as for a shell.
fn after_name<'a>(name: &str, typed: &'a str) -> Option<(Option<u32>, &'a str)> {
    let quote = if typed.starts_with(['"', '\'', '`']) { &typed[..1] } else { "" };
    let unquoted = typed[quote.len()..].trim_start_matches("./");
    let spellings = [name.to_owned(), safe_line(name), name.replace(' ', r"\ ")];
    let rest = spellings
        .iter()
        .find_map(|spelling| typed.strip_prefix(spelling).or(unquoted.strip_prefix(spelling)))?;

    // The closing quote may come before the line number, or after it.
    let rest = rest.strip_prefix(quote).unwrap_or(rest);
    let (position, comment) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let line = match position.strip_suffix(quote).unwrap_or(position).trim_end_matches(':') {
        "" => None,
        position => Some(position.strip_prefix(':')?.parse().ok()?),
    };
    Some((line, comment.trim()))
}

impl FileDiff {
    /// Finds the hunk that covers `line` of the new file.
    pub(crate) fn hunk_at(&self, line: u32) -> Option<&Hunk> {
        self.hunks.iter().find(|hunk| hunk.numbers().contains(&line))
    }

    /// Returns the number in the new file of the line `old` of the old one.
    fn new_number_of(&self, old: u32) -> u32 {
        let mut number = old;
        for hunk in &self.hunks {
            if let Some(index) = hunk.lines.iter().position(|line| line.old == Some(old)) {
                return hunk.new_number_at(index);
            }
            let [old_lines, new_lines] = hunk.ranges();
            if old as usize > old_lines.end {
                number = u32::try_from(old as usize - old_lines.end + new_lines.end).unwrap_or(old);
            }
        }
        number
    }

    /// Quotes the lines of the diff around `line` of the new file, for an agent.
    pub(crate) fn quote_around(&self, line: u32) -> Option<String> {
        let index = match self.lines().position(|diff_line| diff_line.new == Some(line)) {
            Some(index) => index,
            None if self.hunk_at(line).is_some() => 0,
            None => return None,
        };
        Some(self.quote(self.lines().take(index + AROUND + 1).skip(index.saturating_sub(AROUND))))
    }

    /// Writes some of this file's `lines` for a model to read. A secret file gives none.
    pub(crate) fn quote<'a>(&self, lines: impl Iterator<Item = &'a DiffLine>) -> String {
        if self.is_secret() {
            return String::new();
        }
        let lines = lines.take(QUOTE_LIMIT).map(|line| format!("{}{}\n", line.sign(), line.text));
        truncate(&lines.collect::<String>(), QUOTE_LIMIT)
    }
}

impl Hunk {
    /// Returns the number in the new file of its line at `index`. A line that was replaced goes to what
    /// replaced it, and one that was removed to the line above.
    fn new_number_at(&self, index: usize) -> u32 {
        if let Some(number) = self.lines[index].new {
            return number;
        }

        // The nth removed line of a run is replaced by the nth added one, or else by the last.
        let (above, rest) = self.lines.split_at(index);
        let removed_above = above.iter().rev().take_while(|line| line.sign() == '-').count();
        let added = rest.iter().take_while(|line| line.sign() != ' ').filter_map(|line| line.new);
        if let Some(replacement) = added.take(removed_above + 1).last() {
            return replacement;
        }

        let line_above = above.iter().rev().find_map(|line| line.new);
        line_above.unwrap_or(*self.numbers().start())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_read_however_it_is_typed() {
        for typed in
            ["a é.rs:7 no", "./a é.rs:7: no", "\"a é.rs\":7 no", "'a é.rs:7'  no", r"a\ é.rs:7 no"]
        {
            assert_eq!(after_name("a é.rs", typed), Some((Some(7), "no")), "{typed}");
        }
        assert_eq!(after_name("two\nlines", "two^Jlines"), Some((None, "")));
        for typed in ["a.rsx", "a.rs:x", "a.rs:-1", "b/a.rs", "漢", ""] {
            assert_eq!(after_name("a.rs", typed), None, "{typed}");
        }
    }
}
