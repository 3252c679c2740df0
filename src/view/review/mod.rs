//! A change as a person reviews it. Every front end draws this one model: which files start folded,
//! what stands beside a line, and which parts of a line to mark.
//!
//! Make a [`Review`] of a diff, and draw the [`ReviewFile::entries`] of each of its files.

mod syntax;
mod words;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

pub(crate) use self::syntax::Token;
use crate::diff::{Diff, DiffLine, FileDiff, Hunk};
use crate::protocol::{ChangeKind, Tone};

/// How many more lines one request for context brings, on each side of each hunk.
pub(crate) const MORE_CONTEXT: usize = 20;

/// A diff, ready to be drawn. A clone shares its files, and any marks that they gain later.
#[derive(Clone, Debug, Default)]
pub(crate) struct Review {
    pub(crate) files: Vec<Arc<ReviewFile>>,
    /// Whether the limit on diffs cut it short.
    pub(crate) truncated: bool,
}

/// One file of a review. Marking its words and syntax takes long in a large diff, so it can be
/// shown before either is done.
#[derive(Debug)]
pub(crate) struct ReviewFile {
    pub(crate) diff: FileDiff,
    /// Each has an item for each line of each hunk, in order.
    changed_words: OnceLock<Vec<Vec<Range<usize>>>>,
    tokens: OnceLock<Vec<syntax::Tokens>>,
}

/// Words that stand beside a line: a finding, a flag or a comment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Annotation {
    pub(crate) path: String,
    pub(crate) line: Option<u32>,
    pub(crate) side: Side,
    pub(crate) tone: Tone,
    pub(crate) lines: Vec<String>,
    pub(crate) comment: Option<WaitingComment>,
}

/// A comment of the person's that has not been sent, so it can still be edited or deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WaitingComment {
    /// From 1.
    pub(crate) number: usize,
    pub(crate) text: String,
}

/// The version of a file in which a line's number counts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Side {
    Old,
    New,
}

/// One thing in a file's diff, from the top down.
pub(crate) enum Entry<'a> {
    Hunk(&'a Hunk),
    Line(ReviewLine<'a>),
    /// It follows its line. One whose line is not in sight comes first in its file.
    Annotation(&'a Annotation),
}

/// One line of a diff, cut into the pieces that are drawn in different ways.
pub(crate) struct ReviewLine<'a> {
    pub(crate) line: &'a DiffLine,
    /// The line of the new file that a comment here is for. A removed line has the next one's.
    pub(crate) number: u32,
    pub(crate) pieces: Vec<Piece>,
}

/// A stretch of a line that is drawn in one way.
#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Piece {
    pub(crate) text: String,
    pub(crate) token: Option<Token>,
    pub(crate) is_changed: bool,
}

impl Review {
    /// A review of a diff, with nothing marked yet.
    pub(crate) fn of(Diff { files, truncated }: Diff) -> Self {
        Self {
            files: files.into_iter().map(|file| Arc::new(ReviewFile::new(file))).collect(),
            truncated,
        }
    }

    /// How many lines were added, and how many removed.
    pub(crate) fn counts(&self) -> (u64, u64) {
        let changes = self.files.iter().map(|file| &file.diff.change);
        let added = changes.clone().map(|change| change.added).sum();
        let removed = changes.map(|change| change.removed).sum();
        (added, removed)
    }
}

impl ReviewFile {
    pub(crate) fn new(diff: FileDiff) -> Self {
        Self { diff, changed_words: OnceLock::new(), tokens: OnceLock::new() }
    }

    /// Works out which words have changed, unless that has been done.
    pub(crate) fn mark_words(&self) {
        self.changed_words
            .get_or_init(|| self.diff.hunks.iter().flat_map(words::changed_in).collect());
    }

    /// Works out the changed words and the syntax colour, unless that has been done.
    pub(crate) fn mark_words_and_syntax(&self) {
        self.mark_words();
        self.tokens.get_or_init(|| syntax::tokens_in(&self.diff));
    }

    /// Those of `all` that are about this file.
    pub(crate) fn annotations<'a>(&self, all: &'a [Annotation]) -> Vec<&'a Annotation> {
        all.iter()
            .filter(|annotation| names_file(&annotation.path, &self.diff.change.path))
            .collect()
    }

    /// Whether its lines are hidden until the person asks for them, as those of a lockfile are.
    pub(crate) fn starts_folded(&self) -> bool {
        self.diff.generated && !self.diff.hunks.is_empty()
    }

    /// Whether it has an old and a new text, to stand side by side and to show more of.
    pub(crate) fn has_two_sides(&self) -> bool {
        !matches!(self.diff.change.kind, ChangeKind::Added | ChangeKind::Deleted)
            && !self.diff.hunks.is_empty()
    }

    /// The file's hunks and lines, with those of `all` the annotations that are about it. A file
    /// that is not `is_open` has only its annotations.
    pub(crate) fn entries<'a>(&'a self, all: &'a [Annotation], is_open: bool) -> Vec<Entry<'a>> {
        let hunks = if is_open { self.diff.hunks.as_slice() } else { &[] };
        // Where every line ends so, the carriage returns are no part of the change.
        let is_crlf =
            self.diff.lines().all(|line| line.sign() == '\\' || line.text.ends_with('\r'));

        let mut unplaced = self.annotations(all);
        let mut entries = Vec::new();
        let mut index = 0;
        for hunk in hunks {
            entries.push(Entry::Hunk(hunk));
            let (mut next, last) = hunk.numbers().into_inner();
            for line in &hunk.lines {
                let number = line.new.unwrap_or(next.min(last));
                if let Some(new) = line.new {
                    next = new + 1;
                }
                let text = match line.text.strip_suffix('\r') {
                    Some(text) if is_crlf => text,
                    _ => &line.text,
                };
                let pieces = self.pieces(text, index);
                entries.push(Entry::Line(ReviewLine { line, number, pieces }));
                let here = unplaced.extract_if(.., |annotation| annotation.is_at(line));
                entries.extend(here.map(Entry::Annotation));
                index += 1;
            }
        }
        entries.splice(..0, unplaced.into_iter().map(Entry::Annotation));
        entries
    }

    /// Cuts `text`, the file's line at `index`, wherever a changed word or a token starts or ends.
    fn pieces(&self, text: &str, index: usize) -> Vec<Piece> {
        let changed = self.changed_words.get().map_or(&[][..], |all| &all[index]);
        let tokens = self.tokens.get().map_or(&[][..], |all| &all[index]);
        let ranges = changed.iter().chain(tokens.iter().map(|(range, _)| range));
        let mut cuts = vec![0, text.len()];
        cuts.extend(ranges.flat_map(|range| [range.start, range.end]));
        cuts.retain(|cut| text.is_char_boundary(*cut));
        cuts.sort_unstable();
        cuts.dedup();

        let mut pieces = Vec::new();
        for &[start, end] in cuts.array_windows() {
            let part = &text[start..end];
            let change = changed.iter().find(|range| range.contains(&start));
            let is_blank = change.is_some_and(|range| {
                text[range.start..range.end.min(text.len())].trim().is_empty()
            });
            let token = tokens.iter().find(|(range, _)| range.contains(&start));
            pieces.push(Piece {
                text: if is_blank { words::made_visible(part) } else { part.to_owned() },
                token: token.map(|(_, token)| *token),
                is_changed: change.is_some(),
            });
        }
        pieces
    }
}

/// Whether `name` stands for the file at `path`. A reviewer may give a path from further up than
/// the project.
fn names_file(name: &str, path: &str) -> bool {
    let Some(prefix) = name.strip_suffix(path) else { return false };
    matches!(prefix, "" | "./") || (prefix.starts_with('/') && prefix.ends_with('/'))
}

impl Annotation {
    fn is_at(&self, line: &DiffLine) -> bool {
        if self.line.is_none() {
            return false;
        }
        match self.side {
            Side::Old => line.new.is_none() && line.old == self.line,
            Side::New => line.new == self.line,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::protocol::FileChange;

    fn marked(path: &str, old: &str, new: &str) -> Vec<Vec<Piece>> {
        let lines = vec![
            DiffLine { old: Some(1), new: None, text: old.into() },
            DiffLine { old: None, new: Some(1), text: new.into() },
        ];
        let change =
            FileChange { path: path.into(), kind: ChangeKind::Modified, added: 1, removed: 1 };
        let hunks = vec![Hunk { header: "@@ -1 +1 @@".into(), lines }];
        let file = ReviewFile::new(FileDiff { hunks, ..FileDiff::new(change) });
        file.mark_words_and_syntax();
        let pieces = |entry| if let Entry::Line(line) = entry { Some(line.pieces) } else { None };
        file.entries(&[], true).into_iter().filter_map(pieces).collect()
    }

    fn shown(pieces: &[Piece]) -> String {
        pieces
            .iter()
            .map(
                |piece| {
                    if piece.is_changed { format!("[{}]", piece.text) } else { piece.text.clone() }
                },
            )
            .collect()
    }

    #[test]
    fn changed_words_are_marked_and_changed_white_space_is_visible() {
        for (old, new, expected) in [
            ("return a - b;", "return a + b;", ["return a [-] b;", "return a [+] b;"]),
            ("return a - b;", "x", ["return a - b;", "x"]),
            ("\tx", "  x", ["[→   ]x", "[··]x"]),
            ("a b", "a\u{a0}b ", ["a[·]b", "a[␣]b[·]"]),
            ("a\r", "a", ["a[\r]", "a"]),
            ("a b\r", "a c\r", ["a [b]", "a [c]"]),
        ] {
            let lines: Vec<_> =
                marked("a.txt", old, new).iter().map(|pieces| shown(pieces)).collect();
            assert_eq!(lines, expected);
        }
    }

    #[test]
    fn syntax_is_known_by_the_files_name() {
        let pieces = marked("a.rs", "", "let é = \"漢\"; // why").remove(1);
        let tokens: Vec<_> =
            pieces.iter().filter_map(|piece| Some((piece.text.trim(), piece.token?))).collect();
        assert_eq!(
            tokens,
            [("let", Token::Keyword), ("\"漢\"", Token::Text), ("// why", Token::Comment)]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn marking_hides_no_character(
            path in "a\\.(rs|py|ts|md|sh)",
            [old, new] in ["(fn|x|1|漢|e\u{301}|\"|'|/|\\*|#|`|\\$|\\{|\\\\| |\t){0,25}"; 2],
        ) {
            let solid = |text: &str| text.replace([' ', '\t', '·', '→'], "");
            for (pieces, text) in marked(&path, &old, &new).iter().zip([&old, &new]) {
                let joined: String = pieces.iter().map(|piece| piece.text.as_str()).collect();
                prop_assert_eq!(solid(&joined), solid(text));
            }
        }
    }
}
