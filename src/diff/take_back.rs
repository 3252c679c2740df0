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
    let (mut gone, mut put_back) = (vec![false; now.len()], vec![Vec::new(); now.len() + 1]);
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
    let mut bytes = Vec::new();
    for (at, restored) in put_back.iter().enumerate() {
        for line in restored.iter().chain(now.get(at).filter(|_| !gone[at])) {
            // A line that was the last, and had no line end, may have another after it now.
            if bytes.last().is_some_and(|last| *last != b'\n') {
                bytes.extend(if line.ends_with(b"\r\n") { &b"\r\n"[..] } else { b"\n" });
            }
            bytes.extend(*line);
        }
    }
    bytes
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
