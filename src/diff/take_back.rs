//! Taking lines back, on a file's own bytes, around what somebody else has edited since.

use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices};

fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

/// Where each of `length` old lines still is.
fn survivors(ops: &[DiffOp], length: usize) -> Vec<Option<usize>> {
    let mut places = vec![None; length];
    for op in ops.iter().filter(|op| op.tag() == DiffTag::Equal) {
        op.old_range().zip(op.new_range()).for_each(|(old, new)| places[old] = Some(new));
    }
    places
}

fn compare(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    capture_diff_slices(Algorithm::Myers, old, new)
}

/// `now` without the edits that turned `before` into `after`. An edit whose lines have been changed
/// again is left, since those are somebody else's now.
pub(crate) fn without_edits(before: &[u8], after: &[u8], now: &[u8]) -> Vec<u8> {
    let [before, after, now] = [before, after, now].map(lines);
    let places = survivors(&compare(&after, &now), after.len());
    let mut gone = vec![false; now.len()];
    let mut put_back: Vec<Vec<&[u8]>> = vec![Vec::new(); now.len() + 1];
    for op in compare(&before, &after).iter().filter(|op| op.tag() != DiffTag::Equal) {
        let added = op.new_range();
        let Some(kept) = places[added.clone()].iter().copied().collect::<Option<Vec<_>>>() else {
            continue;
        };
        kept.iter().for_each(|line| gone[*line] = true);
        let behind = || places[..added.start].iter().rev().flatten().next().map_or(0, |it| it + 1);
        let ahead = || places.get(added.end).copied().unwrap_or(Some(now.len()));
        let at = kept.first().copied().or_else(ahead).unwrap_or_else(behind);
        put_back[at].extend(&before[op.old_range()]);
    }
    let mut result = Vec::new();
    for (at, restored) in put_back.iter().enumerate() {
        result.extend(restored);
        if at < now.len() && !gone[at] {
            result.push(now[at]);
        }
    }
    joined(result)
}

fn joined(lines: Vec<&[u8]>) -> Vec<u8> {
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

/// A file that a person dropped a part of, and that a builder has edited since.
pub(crate) struct Rewritten<'a> {
    /// Just before the drop and just after it, in git's form.
    pub(crate) with: &'a [u8],
    pub(crate) without: &'a [u8],
    /// On disk, before the builder's call and after it.
    pub(crate) before: &'a [u8],
    pub(crate) now: &'a [u8],
}

/// The file without each dropped edit that the builder has made again, in the same place. Absent if
/// it has made none.
pub(crate) fn without_what_was_dropped(file: &Rewritten<'_>) -> Option<Vec<u8>> {
    let [with, without, before, now] = [file.with, file.without, file.before, file.now].map(lines);
    let places = |old: &[&[u8]], new: &[&[u8]]| {
        survivors(&compare(&without_ends(old), &without_ends(new)), old.len())
    };
    let dropped_lines_before = places(&with, &before);
    let dropped_lines_now = places(&with, &now);
    let kept_lines_before = places(&without, &before);
    let kept_lines_now = places(&without, &now);

    let mut result = now.clone();
    let mut has_changed = false;
    let edits = compare(&without_ends(&without), &without_ends(&with));
    for edit in edits.iter().rev().filter(|edit| edit.tag() != DiffTag::Equal) {
        let Some(written) = place_of(edit.new_range(), &dropped_lines_now, now.len()) else {
            continue;
        };
        let was_there = place_of(edit.new_range(), &dropped_lines_before, before.len()).is_some();
        let has_replaced = kept_lines_now[edit.old_range()].iter().all(Option::is_none);
        let originals: Option<Vec<_>> =
            kept_lines_before[edit.old_range()].iter().map(|line| Some(before[(*line)?])).collect();
        if let Some(originals) = originals
            && has_replaced
            && !was_there
        {
            result.splice(written, originals);
            has_changed = true;
        }
    }
    has_changed.then(|| joined(result))
}

fn without_ends<'a>(lines: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let bare = |line: &&'a [u8]| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    };
    lines.iter().map(bare).collect()
}

/// Where the lines `added` stand together in a file of `length` lines, next to one of their old
/// neighbours. With no lines, it is where both neighbours meet.
fn place_of(added: Range<usize>, places: &[Option<usize>], length: usize) -> Option<Range<usize>> {
    let after_the_last = match added.start.checked_sub(1) {
        Some(above) => places[above].map(|line| line + 1),
        None => Some(0),
    };
    let at_the_next = places.get(added.end).copied().unwrap_or(Some(length));
    if added.is_empty() {
        let meeting = after_the_last?;
        return (at_the_next == Some(meeting)).then_some(meeting..meeting);
    }
    let start = places[added.start]?;
    let place = start..start + added.len();
    let is_whole = places[added].iter().copied().eq(place.clone().map(Some));
    let has_a_neighbour = after_the_last == Some(place.start) || at_the_next == Some(place.end);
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
    /// The hunk's bytes in `real`. A hunk starts and ends with lines that it does not change, or
    /// else with the file.
    fn bytes(&self) -> Option<Range<usize>> {
        let [shown, real] = [self.shown, self.real].map(lines);
        let bare = |lines: &[&[u8]]| -> Vec<Vec<u8>> {
            lines
                .iter()
                .map(|line| line.iter().copied().filter(|it| *it != b'\r').collect())
                .collect()
        };
        let ops = capture_diff_slices(Algorithm::Myers, &bare(&shown), &bare(&real));
        let (places, Range { start, end }) = (survivors(&ops, shown.len()), self.lines.clone());
        let start = if start == 0 { 0 } else { (*places.get(start)?)? };
        let end =
            if end == shown.len() { real.len() } else { (*places.get(end.checked_sub(1)?)?)? + 1 };
        let offset = |line: usize| real[..line].iter().map(|it| it.len()).sum();
        Some(offset(start)..offset(end))
    }
}

/// The new file, with the old side of one hunk. Absent if the hunk cannot be found on disk.
pub(crate) fn without_hunk(old: &Side<'_>, new: &Side<'_>) -> Option<Vec<u8>> {
    let (was, is) = (old.bytes()?, new.bytes()?);
    Some([&new.real[..is.start], old.real.get(was)?, &new.real[is.end..]].concat())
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
            let (before, after) = (before.as_bytes(), after.as_bytes());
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
