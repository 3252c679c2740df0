//! A review, in the form that the template draws.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::protocol::{Tone, Word};
use crate::text::safe_line;
use crate::ui::wording::{DIFF_CUT, NO_DIFF, file_title};
use crate::view::{
    Annotation, Entry, MORE_CONTEXT, Piece, Review, ReviewFile, Token, WaitingComment,
};

/// Past this many lines a browser is slow, so further files are loaded when they are opened.
const LINES_AT_FIRST: u64 = 4000;
/// A file with more changed lines than this gets no syntax colour, which would keep it waiting.
const MOST_COLOURED: u64 = 10_000;
const IMAGE_ENDINGS: [&str; 5] = [".png", ".jpg", ".jpeg", ".gif", ".webp"];

/// Words that read from right to left. Code between two such stretches keeps its order.
static RIGHT_TO_LEFT: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"[\p{Hebrew}\p{Arabic}][\p{Hebrew}\p{Arabic}\p{M}]*";
    Regex::new(&format!(r"{word}([,.،:]? +{word})*")).expect("the pattern is a tested constant")
});

#[derive(Default, Serialize)]
pub(super) struct Change {
    /// Why some or all of it is missing.
    warning: Option<String>,
    files: Vec<File>,
    /// The parts of an address that name this diff.
    pub(super) query: String,
    pub(super) is_since: bool,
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

impl Change {
    /// `only` is the one file to load, and how many lines it has been widened by.
    pub(super) fn new(
        review: &Review,
        annotations: &[Annotation],
        only: Option<(usize, usize)>,
    ) -> Self {
        let mut room = LINES_AT_FIRST;
        let file = |(index, file): (usize, &ReviewFile)| {
            let lines = file.diff.lines().count() as u64;
            let is_loaded = match only {
                Some((only, _)) => index == only,
                None => !file.starts_folded() && lines <= room,
            };
            room = room.saturating_sub(if is_loaded { lines } else { 0 });
            File::new(file, annotations, is_loaded, only.map_or(0, |(_, context)| context))
        };
        let files = review.files.iter().map(|file| &**file).enumerate().map(file).collect();
        Self { warning: review.truncated.then(|| DIFF_CUT.into()), files, ..Self::default() }
    }

    /// The id of the note beside the code that starts with `line`.
    pub(super) fn note_that_says(&self, line: &str) -> Option<&str> {
        self.files.iter().flat_map(|file| &file.rows).find_map(|row| match row {
            Row::Note { id, lines, .. }
                if lines.first().is_some_and(|first| line.ends_with(first.as_str())) =>
            {
                Some(id.as_str())
            }
            _ => None,
        })
    }

    pub(super) fn failed(cause: &str) -> Self {
        Self { warning: Some(format!("{NO_DIFF}: {cause}")), ..Self::default() }
    }
}

impl File {
    fn new(file: &ReviewFile, annotations: &[Annotation], is_loaded: bool, context: usize) -> Self {
        let (diff, change) = (&file.diff, &file.diff.change);
        if is_loaded && change.added + change.removed <= MOST_COLOURED {
            file.mark_words_and_syntax();
        }
        let mut is_under_a_line = false;
        let row = |entry| match entry {
            Entry::Hunk(hunk) => {
                is_under_a_line = true;
                Row::Hunk { header: hunk.header.clone(), number: *hunk.numbers().start() }
            }
            Entry::Line(it) => {
                let spans = it.pieces.iter().flat_map(spans).collect();
                Row::Line {
                    old: it.line.old,
                    new: it.line.new,
                    sign: it.line.sign(),
                    number: it.number,
                    spans,
                }
            }
            Entry::Annotation(it) => Row::Note {
                id: format!(
                    "note-{}",
                    annotations.iter().position(|other| other == it).unwrap_or(0)
                ),
                comment: it.comment.clone(),
                tone: it.tone,
                line: it.line.filter(|_| !is_under_a_line),
                lines: it.lines.clone(),
            },
        };
        let is_an_image =
            IMAGE_ENDINGS.iter().any(|ending| change.path.to_lowercase().ends_with(ending));
        let mut hasher = DefaultHasher::new();
        for line in diff.lines().filter(|line| line.sign() != ' ') {
            (line.sign(), &line.text).hash(&mut hasher);
        }
        diff.sizes.hash(&mut hasher);
        Self {
            fingerprint: format!("{:x}", hasher.finish()),
            path: safe_line(&change.path),
            title: file_title(diff),
            added: change.added,
            removed: change.removed,
            is_flagged: !file.annotations(annotations).is_empty(),
            is_loaded,
            has_two_sides: file.has_two_sides(),
            more_context: context.saturating_add(MORE_CONTEXT),
            images: diff.sizes.map(|size| is_an_image && size.is_some()),
            rows: file.entries(annotations, is_loaded).into_iter().map(row).collect(),
        }
    }
}

fn spans(Piece { text, token, is_changed }: &Piece) -> Vec<Span> {
    let edges = RIGHT_TO_LEFT.find_iter(text).flat_map(|found| [found.start(), found.end()]);
    let cuts: Vec<_> = [0].into_iter().chain(edges).chain([text.len()]).collect();
    let parts = cuts.windows(2).enumerate().filter(|(_, cut)| cut[0] < cut[1]);
    let span = |(at, cut): (usize, &[usize])| Span {
        text: text[cut[0]..cut[1]].to_owned(),
        token: *token,
        is_changed: *is_changed,
        is_right_to_left: at % 2 == 1,
    };
    parts.map(span).collect()
}
