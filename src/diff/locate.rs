//! From `PATH:LINE`, as a person types it, to a place in a diff.

use super::{Diff, DiffLine, FileDiff, Hunk};
use crate::protocol::{FileLine, Part};
use crate::text::{is_secret_path, safe_line, truncate};

/// How many lines on each side of a comment's line are quoted with it.
const AROUND: usize = 3;
const QUOTE_LIMIT: usize = 4000;

impl Diff {
    /// The file that `typed` starts with, and the part with any line and whatever follows. A name
    /// can hold spaces, so the longest wins.
    pub(crate) fn locate(&self, typed: &str) -> Option<(&FileDiff, Part)> {
        let names = self.files.iter().flat_map(|it| [(it, &*it.change.path), (it, it.old_path())]);
        let found = names.filter_map(|(file, name)| Some((file, name.len(), after(name, typed)?)));
        let (file, _, (line, rest)) = found.max_by_key(|(_, length, _)| *length)?;
        let (path, comment) = (file.change.path.clone(), rest.to_owned());
        Some((file, Part { path, line, comment, ..Part::default() }))
    }

    /// Where a line of the old side is on the new one, if that is elsewhere.
    pub(crate) fn follow(&self, old: &FileLine) -> Option<FileLine> {
        let file = self.files.iter().find(|file| file.old_path() == old.path)?;
        let new = FileLine { path: file.change.path.clone(), line: file.new_number_of(old.line) };
        (new != *old).then_some(new)
    }
}

/// The line and the rest, if `typed` starts with `name`: bare, quoted, or escaped as for a shell.
fn after<'a>(name: &str, typed: &'a str) -> Option<(Option<u32>, &'a str)> {
    let quote = typed.get(..1).filter(|it| ["\"", "'", "`"].contains(it)).unwrap_or_default();
    let unquoted = typed[quote.len()..].trim_start_matches("./");
    let spellings = [name.to_owned(), safe_line(name), name.replace(' ', r"\ ")];
    let rest =
        spellings.iter().find_map(|it| typed.strip_prefix(it).or(unquoted.strip_prefix(it)))?;
    let rest = rest.strip_prefix(quote).unwrap_or(rest);
    let (place, rest) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let line = match place.strip_suffix(quote).unwrap_or(place).trim_end_matches(':') {
        "" => None,
        place => Some(place.strip_prefix(':')?.parse().ok()?),
    };
    Some((line, rest.trim()))
}

impl FileDiff {
    pub(crate) fn hunk_at(&self, line: u32) -> Option<&Hunk> {
        self.hunks.iter().find(|hunk| hunk.numbers().contains(&line))
    }

    /// A line that was replaced goes to what replaced it, and one that was removed to the line above.
    fn new_number_of(&self, old: u32) -> u32 {
        let mut number = old;
        for hunk in &self.hunks {
            if let Some(at) = hunk.lines.iter().position(|line| line.old == Some(old)) {
                let (above, rest) = hunk.lines.split_at(at);
                let removed_above =
                    above.iter().rev().take_while(|line| line.sign() == '-').count();
                let replacements =
                    rest.iter().take_while(|line| line.sign() != ' ').filter_map(|line| line.new);
                let line_above = || above.iter().rev().find_map(|line| line.new);
                let found =
                    rest[0].new.or(replacements.take(removed_above + 1).last()).or_else(line_above);
                return found.unwrap_or(*hunk.numbers().start());
            }
            let [old_lines, new_lines] = hunk.ranges();
            if old as usize > old_lines.end {
                number = u32::try_from(old as usize - old_lines.end + new_lines.end).unwrap_or(old);
            }
        }
        number
    }

    /// The lines of the diff around `line` of the new file, for a builder.
    pub(crate) fn quote_around(&self, line: u32) -> Option<String> {
        let lines: Vec<_> = self.lines().collect();
        let at = lines.iter().position(|it| it.new == Some(line));
        let at = at.or_else(|| self.hunk_at(line).map(|_| 0))?;
        Some(self.quote(lines.into_iter().take(at + AROUND + 1).skip(at.saturating_sub(AROUND))))
    }

    /// Nothing of a secret file goes to a model.
    pub(crate) fn quote<'a>(&self, lines: impl Iterator<Item = &'a DiffLine>) -> String {
        let is_secret = is_secret_path(&self.change.path) || is_secret_path(self.old_path());
        let lines = lines.filter(|_| !is_secret).map(|it| format!("{}{}\n", it.sign(), it.text));
        truncate(&lines.take(QUOTE_LIMIT).collect::<String>(), QUOTE_LIMIT)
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
            assert_eq!(after("a é.rs", typed), Some((Some(7), "no")), "{typed}");
        }
        assert_eq!(after("two\nlines", "two^Jlines"), Some((None, "")));
        for typed in ["a.rsx", "a.rs:x", "a.rs:-1", "b/a.rs", "漢", ""] {
            assert_eq!(after("a.rs", typed), None, "{typed}");
        }
    }
}
