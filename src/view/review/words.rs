//! Which words of a line have changed.

use std::collections::VecDeque;
use std::ops::Range;

use similar::{ChangeTag, TextDiff};

use crate::diff::Hunk;

/// Longer lines are seldom read word by word, and are slow to compare.
const COMPARED_BYTES: usize = 500;

/// The ranges of bytes that have changed in one line.
type Marks = Vec<Range<usize>>;

/// The changed bytes of each line. A removed line is compared with the added one in its place.
pub(super) fn changed_in(hunk: &Hunk) -> Vec<Marks> {
    let mut marks = vec![Vec::new(); hunk.lines.len()];
    // The removed lines that no added line has been compared with yet.
    let mut unpaired = VecDeque::new();
    let mut previous = ' ';
    for (index, line) in hunk.lines.iter().enumerate().filter(|(_, line)| line.sign() != '\\') {
        let sign = line.sign();
        if sign == ' ' || (previous == '+' && sign == '-') {
            unpaired.clear();
        }
        previous = sign;
        if sign == '-' {
            unpaired.push_back(index);
        } else if sign == '+' {
            if let Some(removed) = unpaired.pop_front() {
                (marks[removed], marks[index]) = compare(&hunk.lines[removed].text, &line.text);
            }
            mark_trailing_space(&line.text, &mut marks[index]);
        }
    }
    marks
}

fn mark_trailing_space(text: &str, marks: &mut Marks) {
    let text = text.trim_end_matches('\r');
    let trailing = text.trim_end().len()..text.len();
    if !trailing.is_empty() && marks.last().is_none_or(|last| last.end <= trailing.start) {
        marks.push(trailing);
    }
}

/// The marks of an old line and of a new one. There are none unless the two are alike enough for
/// marks to help.
fn compare(old: &str, new: &str) -> (Marks, Marks) {
    if old.len().max(new.len()) > COMPARED_BYTES {
        return (Marks::new(), Marks::new());
    }
    let mut removed = Marker::default();
    let mut added = Marker::default();
    let mut shared = 0;
    for change in TextDiff::from_unicode_words(old, new).iter_all_changes() {
        let word = change.value();
        match change.tag() {
            ChangeTag::Equal => {
                removed.offset += word.len();
                added.offset += word.len();
                shared += word.trim().len();
            }
            ChangeTag::Delete => removed.mark(word.len()),
            ChangeTag::Insert => added.mark(word.len()),
        }
    }
    if 2 * shared < visible_len(old).min(visible_len(new)) {
        return (Marks::new(), Marks::new());
    }
    (removed.marks, added.marks)
}

/// Collects the marks of one line, from left to right.
#[derive(Default)]
struct Marker {
    marks: Marks,
    offset: usize,
}

impl Marker {
    /// Marks the next `length` bytes, as part of the last mark if they touch it.
    fn mark(&mut self, length: usize) {
        let end = self.offset + length;
        match self.marks.last_mut() {
            Some(last) if last.end == self.offset => last.end = end,
            _ => self.marks.push(self.offset..end),
        }
        self.offset = end;
    }
}

fn visible_len(text: &str) -> usize {
    text.split_whitespace().map(str::len).sum()
}

/// White space as signs of the same width. A control is left for the front end to show.
pub(super) fn made_visible(blank: &str) -> String {
    let is_unusual_space = |letter: char| letter.is_whitespace() && !letter.is_ascii();
    blank.replace(' ', "·").replace('\t', "→   ").replace(is_unusual_space, "␣")
}
