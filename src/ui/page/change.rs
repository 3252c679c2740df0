//! A review, in the form that the template draws.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::diff::FileDiff;
use crate::protocol::{Tone, Word};
use crate::text::safe_line;
use crate::ui::wording::{DIFF_CUT, NO_DIFF, file_title};
use crate::view::{
    Annotation, Entry, MORE_CONTEXT, Piece, Review, ReviewFile, ReviewLine, Token, WaitingComment,
};

/// Past this many lines a browser is slow, so further files are loaded when they are opened.
const LINES_AT_FIRST: u64 = 4000;
/// A file with more changed lines than this gets no syntax colour, which would keep it waiting.
const MAX_COLOURED_LINES: u64 = 10_000;
const IMAGE_ENDINGS: [&str; 5] = [".png", ".jpg", ".jpeg", ".gif", ".webp"];

/// Words that read from right to left. Code between two such stretches keeps its order.
static RIGHT_TO_LEFT: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"[\p{Hebrew}\p{Arabic}][\p{Hebrew}\p{Arabic}\p{M}]*";
    Regex::new(&format!(r"{word}([,.،:]? +{word})*")).expect("the pattern is a tested constant")
});

/// A diff, and what may be done with its parts.
#[derive(Default, Serialize)]
pub(super) struct Change {
    /// Why some or all of it is missing.
    warning: Option<String>,
    files: Vec<File>,
    /// The parts of an address that name this diff.
    pub(super) query: String,
    /// Whether it holds only what is new since the person's last look.
    pub(super) is_since: bool,
    /// Whether the card has such a diff of what is new.
    pub(super) has_since: bool,
    /// The words that may be said of a part of it.
    pub(super) words: Vec<Word>,
    /// What stands before a place, for `drop` to take what this shows. Absent if it cannot.
    pub(super) drop_scope: Option<&'static str>,
    /// The tree that its lines are counted in.
    pub(super) tree: String,
}

#[derive(Serialize)]
struct File {
    path: String,
    title: String,
    /// It changes with the file's diff, so that a "viewed" mark does not outlast what was viewed.
    fingerprint: String,
    added: u64,
    removed: u64,
    is_flagged: bool,
    is_loaded: bool,
    has_two_sides: bool,
    /// How many lines to ask for next, around each hunk.
    more_context: usize,
    /// Whether there is an image to show from before, and from after.
    images: [bool; 2],
    rows: Vec<Row>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Row {
    Hunk {
        header: String,
        number: u32,
    },
    Line {
        old: Option<u32>,
        new: Option<u32>,
        sign: char,
        number: u32,
        spans: Vec<Span>,
    },
    Note {
        id: String,
        tone: Tone,
        line: Option<u32>,
        lines: Vec<String>,
        comment: Option<WaitingComment>,
    },
}

#[derive(Serialize)]
struct Span {
    text: String,
    token: Option<Token>,
    is_changed: bool,
    is_right_to_left: bool,
}

/// One file of a diff that is asked for alone.
#[derive(Clone, Copy)]
pub(super) struct OneFile {
    pub(super) index: usize,
    /// How many lines it has been widened by.
    pub(super) context: usize,
}

impl Change {
    /// Lists the files of `review`, with the lines of `only` that one, or else of as many as fit.
    pub(super) fn new(review: &Review, annotations: &[Annotation], only: Option<OneFile>) -> Self {
        let context = only.map_or(0, |only| only.context);
        let mut room = LINES_AT_FIRST;
        let mut files = Vec::new();
        for (index, file) in review.files.iter().enumerate() {
            let lines = file.diff.lines().count() as u64;
            let is_loaded = match only {
                Some(only) => index == only.index,
                None => !file.starts_folded() && lines <= room,
            };
            if is_loaded {
                room = room.saturating_sub(lines);
            }
            files.push(File::new(file, annotations, is_loaded, context));
        }
        Self { warning: review.truncated.then(|| DIFF_CUT.into()), files, ..Self::default() }
    }

    /// The id of the note beside the code whose first line is what `line` ends with.
    pub(super) fn note_id_for(&self, line: &str) -> Option<&str> {
        self.files.iter().flat_map(|file| &file.rows).find_map(|row| match row {
            Row::Note { id, lines, .. }
                if lines.first().is_some_and(|first| line.ends_with(first.as_str())) =>
            {
                Some(id.as_str())
            }
            _ => None,
        })
    }

    /// A diff that only says why it could not be read.
    pub(super) fn failed(cause: &str) -> Self {
        Self { warning: Some(format!("{NO_DIFF}: {cause}")), ..Self::default() }
    }
}

impl File {
    fn new(file: &ReviewFile, annotations: &[Annotation], is_loaded: bool, context: usize) -> Self {
        let diff = &file.diff;
        let change = &diff.change;
        if is_loaded && change.added + change.removed <= MAX_COLOURED_LINES {
            file.mark_words_and_syntax();
        }
        let is_an_image =
            IMAGE_ENDINGS.iter().any(|ending| change.path.to_lowercase().ends_with(ending));
        Self {
            fingerprint: fingerprint(diff),
            path: safe_line(&change.path),
            title: file_title(diff),
            added: change.added,
            removed: change.removed,
            is_flagged: !file.annotations(annotations).is_empty(),
            is_loaded,
            has_two_sides: file.has_two_sides(),
            more_context: context.saturating_add(MORE_CONTEXT),
            images: diff.sizes.map(|size| is_an_image && size.is_some()),
            rows: rows(file.entries(annotations, is_loaded), annotations),
        }
    }
}

fn fingerprint(diff: &FileDiff) -> String {
    let mut hasher = DefaultHasher::new();
    for line in diff.lines().filter(|line| line.sign() != ' ') {
        (line.sign(), &line.text).hash(&mut hasher);
    }
    diff.sizes.hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

fn rows(entries: Vec<Entry<'_>>, annotations: &[Annotation]) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut is_under_a_line = false;
    for entry in entries {
        rows.push(match entry {
            Entry::Hunk(hunk) => {
                is_under_a_line = true;
                Row::Hunk { header: hunk.header.clone(), number: *hunk.numbers().start() }
            }
            Entry::Line(ReviewLine { line, number, pieces }) => {
                let spans = pieces.iter().flat_map(spans).collect();
                Row::Line { old: line.old, new: line.new, sign: line.sign(), number, spans }
            }
            Entry::Annotation(annotation) => {
                let index = annotations.iter().position(|other| other == annotation).unwrap_or(0);
                Row::Note {
                    id: format!("note-{index}"),
                    comment: annotation.comment.clone(),
                    tone: annotation.tone,
                    line: if is_under_a_line { None } else { annotation.line },
                    lines: annotation.lines.clone(),
                }
            }
        });
    }
    rows
}

/// Cuts a piece wherever the direction of its text changes.
fn spans(Piece { text, token, is_changed }: &Piece) -> Vec<Span> {
    let span = |text: &str, is_right_to_left| Span {
        text: text.to_owned(),
        token: *token,
        is_changed: *is_changed,
        is_right_to_left,
    };
    let mut spans = Vec::new();
    let mut start = 0;
    for found in RIGHT_TO_LEFT.find_iter(text) {
        spans.push(span(&text[start..found.start()], false));
        spans.push(span(found.as_str(), true));
        start = found.end();
    }
    spans.push(span(&text[start..], false));
    spans.retain(|span| !span.text.is_empty());
    spans
}
