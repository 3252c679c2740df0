//! Taking lines back, on a file's own bytes, around what somebody else has edited since.

use std::collections::HashSet;
use std::hash::Hash;
use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices};

fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

/// Returns, for each of the `old` lines, its index among the `new` ones, or `None` if it is gone.
fn track_lines<T: Eq + Hash + Ord>(old: &[T], new: &[T]) -> Vec<Option<usize>> {
    let mut positions = vec![None; old.len()];
    for op in capture_diff_slices(Algorithm::Myers, old, new) {
        if op.tag() == DiffTag::Equal {
            for (old_index, new_index) in op.old_range().zip(op.new_range()) {
                positions[old_index] = Some(new_index);
            }
        }
    }
    positions
}

/// Returns the insertions, deletions and replacements that turn `old` into `new`.
fn edits_between(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    let mut ops = capture_diff_slices(Algorithm::Myers, old, new);
    ops.retain(|op| op.tag() != DiffTag::Equal);
    ops
}

/// Returns `now` without the edits that turned `before` into `after`. An edit whose lines have been
/// changed again is left, since those are somebody else's now.
pub(crate) fn without_edits(before: &[u8], after: &[u8], now: &[u8]) -> Vec<u8> {
    let before = lines(before);
    let after = lines(after);
    let now = lines(now);
    let positions = track_lines(&after, &now);

    let mut is_removed = vec![false; now.len()];
    let mut restored_above: Vec<Vec<&[u8]>> = vec![Vec::new(); now.len() + 1];
    for edit in edits_between(&before, &after) {
        let added: Option<Vec<usize>> = positions[edit.new_range()].iter().copied().collect();
        let Some(added) = added else { continue };
        for index in &added {
            is_removed[*index] = true;
        }
        let index = match added.first() {
            Some(first) => *first,
            None => position_of_gap(edit.new_range().start, &positions, now.len()),
        };
        restored_above[index].extend(&before[edit.old_range()]);
    }

    let mut result = Vec::new();
    for (index, restored) in restored_above.iter().enumerate() {
        result.extend(restored);
        if index < now.len() && !is_removed[index] {
            result.push(now[index]);
        }
    }
    join_lines(result)
}

/// Whether `later` has changed, removed or split the lines that turned `before` into `after`, or has
/// put back any that were removed.
pub(crate) fn revises_the_edits(before: &[u8], after: &[u8], later: &[u8]) -> bool {
    let before = lines(before);
    let after = lines(after);
    let later = lines(later);
    let later_edits = edits_between(&after, &later);

    for edit in edits_between(&before, &after) {
        let written = edit.new_range();
        let removed: HashSet<_> = before[edit.old_range()].iter().collect();
        let first = later_edits.partition_point(|other| other.old_range().end < written.start);
        let touching =
            later_edits[first..].iter().take_while(|other| other.old_range().start <= written.end);
        for other in touching {
            let replaced = other.old_range();
            let overlaps = replaced.start < written.end && written.start < replaced.end;
            if overlaps || later[other.new_range()].iter().any(|line| removed.contains(line)) {
                return true;
            }
        }
    }
    false
}

/// Returns where the gap above the old line `index` is in a file that now has `length` lines: above
/// that line if it is still there, and otherwise below the nearest earlier line that is.
fn position_of_gap(index: usize, positions: &[Option<usize>], length: usize) -> usize {
    match positions.get(index) {
        None => length,
        Some(Some(position)) => *position,
        Some(None) => positions[..index].iter().flatten().next_back().map_or(0, |above| above + 1),
    }
}

fn join_lines(lines: Vec<&[u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for line in lines {
        // A line that was the last, and had no line end, may have another after it now.
        if bytes.last().is_some_and(|last| *last != b'\n') {
            bytes.extend(if line.ends_with(b"\r\n") { &b"\r\n"[..] } else { b"\n" });
        }
        bytes.extend(line);
    }
    bytes
}

/// A file that a person dropped a part of, and that an agent has edited since.
pub(crate) struct Rewritten<'a> {
    /// Just before the drop and just after it, in git's form.
    pub(crate) with: &'a [u8],
    pub(crate) without: &'a [u8],
    /// On disk, before the agent's call and after it.
    pub(crate) before: &'a [u8],
    pub(crate) now: &'a [u8],
}

/// Returns the file without each dropped edit that the agent has made again in the same place, or
/// `None` if it has made none.
pub(crate) fn without_what_was_dropped(file: &Rewritten<'_>) -> Option<Vec<u8>> {
    let before = lines(file.before);
    let now = lines(file.now);
    // Git's form and the disk's may differ in their line ends.
    let bare_with = without_ends(&lines(file.with));
    let bare_without = without_ends(&lines(file.without));
    let bare_before = without_ends(&before);
    let bare_now = without_ends(&now);

    let dropped_lines_before = track_lines(&bare_with, &bare_before);
    let dropped_lines_now = track_lines(&bare_with, &bare_now);
    let kept_lines_before = track_lines(&bare_without, &bare_before);
    let kept_lines_now = track_lines(&bare_without, &bare_now);

    let mut result = now.clone();
    let mut has_changed = false;
    // Going backwards keeps the positions of the earlier edits valid.
    for edit in edits_between(&bare_without, &bare_with).iter().rev() {
        let Some(rewritten) = place_of(edit.new_range(), &dropped_lines_now, now.len()) else {
            continue;
        };
        let was_there = place_of(edit.new_range(), &dropped_lines_before, before.len()).is_some();
        let has_replaced = kept_lines_now[edit.old_range()].iter().all(Option::is_none);
        let originals: Option<Vec<usize>> =
            kept_lines_before[edit.old_range()].iter().copied().collect();
        if let Some(originals) = originals
            && has_replaced
            && !was_there
        {
            result.splice(rewritten, originals.into_iter().map(|index| before[index]));
            has_changed = true;
        }
    }
    has_changed.then(|| join_lines(result))
}

fn without_ends<'a>(lines: &[&'a [u8]]) -> Vec<&'a [u8]> {
    lines.iter().map(|line| without_end(line)).collect()
}

fn without_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// Finds where the lines `added` stand together in a file of `length` lines, next to one of their old
/// neighbours. With no lines, it is where both neighbours meet.
fn place_of(
    added: Range<usize>,
    positions: &[Option<usize>],
    length: usize,
) -> Option<Range<usize>> {
    let below_previous = match added.start.checked_sub(1) {
        Some(above) => positions[above].map(|line| line + 1),
        None => Some(0),
    };
    let above_next = positions.get(added.end).copied().unwrap_or(Some(length));
    if added.is_empty() {
        let meeting = below_previous?;
        return (above_next == Some(meeting)).then_some(meeting..meeting);
    }
    let start = positions[added.start]?;
    let place = start..start + added.len();
    let is_whole = positions[added].iter().copied().eq(place.clone().map(Some));
    let has_a_neighbour = below_previous == Some(place.start) || above_next == Some(place.end);
    (is_whole && has_a_neighbour).then_some(place)
}

/// One side of a hunk.
pub(crate) struct Side<'a> {
    /// The file as the diff had it, in git's form, and the hunk's lines in that.
    pub(crate) shown: &'a [u8],
    pub(crate) lines: Range<usize>,
    /// The bytes that stand for it on disk. They may have other line ends, and a person's edits.
    pub(crate) real: &'a [u8],
}

impl Side<'_> {
    /// Finds the hunk's bytes in `real`. A hunk starts and ends with lines that it does not change, or
    /// else with the file.
    fn byte_range(&self) -> Option<Range<usize>> {
        let shown = lines(self.shown);
        let real = lines(self.real);
        let positions = track_lines(&without_returns(&shown), &without_returns(&real));
        let position_of = |index: usize| positions.get(index).copied().flatten();

        let start = if self.lines.start == 0 { 0 } else { position_of(self.lines.start)? };
        let end = if self.lines.end == shown.len() {
            real.len()
        } else {
            position_of(self.lines.end.checked_sub(1)?)? + 1
        };

        let offset_of = |index: usize| real[..index].iter().map(|line| line.len()).sum();
        Some(offset_of(start)..offset_of(end))
    }
}

/// Returns `lines` with no carriage returns.
fn without_returns(lines: &[&[u8]]) -> Vec<Vec<u8>> {
    lines.iter().map(|line| line.iter().copied().filter(|byte| *byte != b'\r').collect()).collect()
}

/// Returns the new file with the old side of one hunk, or `None` if the hunk cannot be found on disk.
pub(crate) fn without_hunk(old: &Side<'_>, new: &Side<'_>) -> Option<Vec<u8>> {
    let old_range = old.byte_range()?;
    let new_range = new.byte_range()?;
    let above = &new.real[..new_range.start];
    let restored = old.real.get(old_range)?;
    let below = &new.real[new_range.end..];
    Some([above, restored, below].concat())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn an_untouched_edit_is_taken_back_to_the_byte(before in "(a|b|é|\r|\n){0,30}", after in "(a|b|é|\r|\n){0,30}") {
            let before = before.as_bytes();
            let after = after.as_bytes();
            prop_assert_eq!(without_edits(before, after, after), before);
        }

        #[test]
        fn a_line_that_somebody_added_survives(before in "([abc]\n){0,12}", after in "([abc]\n){0,12}", at in 0..13usize) {
            let mut now = after.clone();
            now.insert_str((2 * at).min(after.len()), "mine\n");
            let left = String::from_utf8(without_edits(before.as_bytes(), after.as_bytes(), now.as_bytes())).unwrap();
            prop_assert!(left.contains("mine\n"));
            prop_assert_eq!(left.replace("mine\n", "").len(), before.len());
        }
    }

    #[test]
    fn a_dropped_edit_is_taken_out_only_where_it_was_made_again() {
        let lines = |text: &str| text.replace(' ', "\n").into_bytes();
        for (with, now, expected) in [
            ("a X b c d ", "a X b c D ", Some("a b c D ")),
            ("a X b c d ", "new a X Y b c d ", Some("new a Y b c d ")),
            ("a B c d ", "a B c d e ", Some("a b c d e ")),
            ("a c d ", "a c d e ", Some("a b c d e ")),
            ("a X b c d ", "a b c X d ", None),
            ("a B c d ", "a b B c d ", None),
            ("a c d ", "a other c d ", None),
        ] {
            let without = lines("a b c d ");
            let file = Rewritten {
                with: &lines(with),
                without: &without,
                before: &without,
                now: &lines(now),
            };
            assert_eq!(
                without_what_was_dropped(&file),
                expected.map(lines),
                "{with} and then {now}"
            );
        }
        let on_disk = Rewritten {
            with: b"a\nB\n",
            without: b"a\nb\n",
            before: b"a\r\nb\r\n",
            now: b"a\r\nB\r\n",
        };
        assert_eq!(without_what_was_dropped(&on_disk).unwrap(), b"a\r\nb\r\n");
        let brought_back =
            Rewritten { with: b"a\nX\n", without: b"a\n", before: b"a\nX\n", now: b"A\na\nX\n" };
        assert_eq!(without_what_was_dropped(&brought_back), None);
    }

    #[test]
    fn only_an_edit_to_the_edited_lines_revises_them() {
        let lines = |text: &str| text.replace(' ', "\n").into_bytes();
        for (after, later, expected) in [
            ("a X Y c d ", "a X Y c d ", false),
            ("a X Y c d ", "A X Y C d e ", false),
            ("a X Y c d ", "a new X Y new c d ", false),
            ("a X Y c d ", "a X c d ", true),
            ("a X Y c d ", "a X mine c d ", true),
            ("a X Y c d ", "a X new Y c d ", true),
            ("a X Y c d ", "a b X Y c d ", true),
            ("a c d ", "a b c d ", true),
            ("a c d ", "a new c d ", false),
        ] {
            let revises = revises_the_edits(&lines("a b c d "), &lines(after), &lines(later));
            assert_eq!(revises, expected, "{after} and then {later}");
        }
    }

    #[test]
    fn a_line_that_was_edited_again_stays() {
        let left = without_edits(b"a\nb\nc\n", b"A\nb\nC\n", b"mine\nb\nC\n");
        assert_eq!(left, b"mine\nb\nc\n");
    }

    #[test]
    fn a_hunk_is_found_under_other_line_ends_and_a_persons_lines() {
        let old =
            Side { shown: b"1\n2\n3\n4\n5", lines: 2..5, real: b"0\r\n1\r\n2\r\n3\r\n4\r\n5" };
        let new =
            Side { shown: b"x\n2\n3\n4\ny\n", lines: 2..5, real: b"x\r\n2\r\n3\r\n4\r\ny\r\n" };
        assert_eq!(without_hunk(&old, &new).unwrap(), b"x\r\n2\r\n3\r\n4\r\n5");
    }
}
