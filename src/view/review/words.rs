//! Which words of a line have changed.

use std::collections::VecDeque;
use std::ops::Range;

use similar::{ChangeTag, TextDiff};

use crate::diff::Hunk;

/// Longer lines are seldom read word by word, and are slow to compare.
const COMPARED_BYTES: usize = 500;

/// The changed bytes of each line. A removed line is compared with the added one in its place.
pub(super) fn changed_in(hunk: &Hunk) -> Vec<Vec<Range<usize>>> {
    let mut marks = vec![Vec::new(); hunk.lines.len()];
    let (mut unpaired, mut previous) = (VecDeque::new(), ' ');
    for (at, line) in hunk.lines.iter().enumerate().filter(|(_, line)| line.sign() != '\\') {
        let sign = line.sign();
        if sign == ' ' || (previous, sign) == ('+', '-') {
            unpaired.clear();
        }
        previous = sign;
        if sign == '-' {
            unpaired.push_back(at);
        } else if sign == '+' {
            if let Some(removed) = unpaired.pop_front() {
                [marks[removed], marks[at]] = compared(&hunk.lines[removed].text, &line.text);
            }
            let text = line.text.trim_end_matches('\r');
            let trailing = text.trim_end().len()..text.len();
            if !trailing.is_empty()
                && marks[at].last().is_none_or(|last| last.end <= trailing.start)
            {
                marks[at].push(trailing);
            }
        }
    }
    marks
}

/// Nothing, unless the two are alike enough for marks to help.
fn compared(old: &str, new: &str) -> [Vec<Range<usize>>; 2] {
    if old.len().max(new.len()) > COMPARED_BYTES {
        return Default::default();
    }
    let (mut marks, mut ends, mut shared) = (<[Vec<Range<usize>>; 2]>::default(), [0; 2], 0);
    for change in TextDiff::from_unicode_words(old, new).iter_all_changes() {
        let (length, side) = (change.value().len(), usize::from(change.tag() == ChangeTag::Insert));
        if change.tag() == ChangeTag::Equal {
            (ends, shared) = (ends.map(|end| end + length), shared + change.value().trim().len());
            continue;
        }
        match marks[side].last_mut().filter(|last| last.end == ends[side]) {
            Some(last) => last.end += length,
            None => marks[side].push(ends[side]..ends[side] + length),
        }
        ends[side] += length;
    }
    let solid = |text: &str| text.split_whitespace().map(str::len).sum::<usize>();
    if 2 * shared < solid(old).min(solid(new)) { Default::default() } else { marks }
}

/// White space as signs of the same width. A control is left for the front end to show.
pub(super) fn made_visible(blank: &str) -> String {
    let others = |it: char| it.is_whitespace() && !it.is_ascii();
    blank.replace(' ', "·").replace('\t', "→   ").replace(others, "␣")
}
