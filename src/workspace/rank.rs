//! Ordering the files that a search found, so that the one to change comes first.
//!
//! The score is BM25 over matching lines, with more for a definition and for a term in the path. The
//! weights were fitted on real fixes; `scripts/measure_search.py` tries them on other projects.

use super::scan::{Occurrences, Presence, TermMatches};
use super::term::{Term, TermKind, squeeze, words_in};
use crate::text::{is_code, is_test_path};

/// How many lines with a term earn half of what any number can, in a file of the usual size.
const SATURATION: f64 = 2.0;
/// How far a file's size counts against its matches, from 0 to 1.
const LENGTH_PENALTY: f64 = 0.5;
/// What each further term on one line adds.
const TOGETHER: f64 = 0.12;
/// Of two files that match alike, the larger is a little likelier to hold the bug.
const SIZE_EXPONENT: f64 = 0.05;

pub(super) struct FileMatch {
    pub(super) path: String,
    pub(super) matches: TermMatches,
}

/// The best `count` of the `candidates`, best first. `searched` files were looked at in all.
pub(super) fn best(
    candidates: Vec<FileMatch>,
    searched: usize,
    terms: &[Term],
    count: usize,
) -> Vec<FileMatch> {
    let paths: Vec<_> =
        candidates.iter().map(|file| (in_path(&file.path, terms), discount(&file.path))).collect();
    let files = || candidates.iter().zip(&paths);
    let rarity = |term: usize| {
        let having = files().filter(|(file, (in_path, _))| {
            file.matches.occurrences[term].lines > 0 || in_path[term] != InPath::Absent
        });
        ((searched as f64 + 1.0) / (having.count() as f64 + 0.5)).ln()
    };
    let weights: Vec<_> =
        terms.iter().enumerate().map(|(at, it)| rarity(at) * weight(it.kind)).collect();
    let sources = files().filter(|(_, (_, discount))| discount.is_none());
    let sizes: Vec<_> = sources.map(|(file, _)| file.matches.bytes).collect();
    let usual_size = (sizes.iter().sum::<usize>() / sizes.len().max(1) + 1) as f64;

    let scores = files().map(|(FileMatch { matches, .. }, (in_path, discount))| {
        let size = (matches.bytes + 1) as f64;
        let half = SATURATION * (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * size / usual_size);
        let each = terms.iter().enumerate().map(|(at, term)| {
            weights[at]
                * (text_worth(matches.occurrences[at], term.kind, half) + in_path[at].worth())
        });
        let together = 1.0 + TOGETHER * matches.together.saturating_sub(1) as f64;
        each.sum::<f64>() * together * size.powf(SIZE_EXPONENT) * discount.unwrap_or(1.0)
    });
    let scores: Vec<_> = scores.collect();
    let mut scored: Vec<_> =
        scores.into_iter().zip(candidates).filter(|(score, _)| *score > 0.0).collect();
    scored.sort_by(|one, other| {
        other.0.total_cmp(&one.0).then_with(|| one.1.path.cmp(&other.1.path))
    });
    scored.into_iter().take(count).map(|(_, file)| file).collect()
}

fn weight(kind: TermKind) -> f64 {
    match kind {
        TermKind::Part => 0.5,
        TermKind::Word | TermKind::Name => 1.0,
        TermKind::Phrase => 3.0,
    }
}

fn text_worth(Occurrences { presence, lines }: Occurrences, kind: TermKind, half: f64) -> f64 {
    let bonus = match presence {
        // Text that the task quotes is as telling on one line as on many.
        Presence::Mentioned if kind == TermKind::Phrase => 1.0,
        Presence::Defined if kind == TermKind::Name => 1.4,
        Presence::Defined => 0.4,
        Presence::InADefinition => 0.2,
        Presence::Mentioned | Presence::Absent => 0.0,
    };
    f64::from(lines) / (f64::from(lines) + half) + bonus
}

/// The best that a file's path has of a term, weakest first.
#[derive(Clone, Copy, PartialEq)]
enum InPath {
    Absent,
    InAFolder,
    InTheName,
    IsTheName,
    /// The task gives the file's name with its extension.
    Named,
}

impl InPath {
    fn worth(self) -> f64 {
        match self {
            Self::Absent => 0.0,
            Self::InAFolder => 0.3,
            Self::InTheName => 0.6,
            Self::IsTheName => 1.0,
            Self::Named => 10.0,
        }
    }
}

/// One for each term.
fn in_path(path: &str, terms: &[Term]) -> Vec<InPath> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let (stem, squeezed) = (name.split('.').next().unwrap_or_default(), squeeze(path));
    let of = |term: &Term| {
        if term.squeezed.is_empty() || !squeezed.contains(&term.squeezed) {
            return InPath::Absent;
        }
        let has_it = |text: &str| {
            let words = words_in(text);
            (0..words.len()).any(|at| squeeze(&words[at..].concat()).starts_with(&term.squeezed))
        };
        let is_named =
            path.strip_suffix(&term.text).is_some_and(|it| it.is_empty() || it.ends_with('/'));
        let longest_ending = if term.kind == TermKind::Name { 0 } else { 4 };
        match squeeze(stem).strip_prefix(&term.squeezed) {
            _ if is_named && term.kind == TermKind::Name => InPath::Named,
            Some(ending) if ending.len() <= longest_ending => InPath::IsTheName,
            _ if has_it(stem) => InPath::InTheName,
            _ if has_it(folder) => InPath::InAFolder,
            _ => InPath::Absent,
        }
    };
    terms.iter().map(of).collect()
}

/// What a match is worth in a file that only talks about the code. `None` for source code.
fn discount(path: &str) -> Option<f64> {
    let name = path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let ends = |ends: &[&str]| ends.iter().any(|end| name.ends_with(end));
    let under =
        |folders: &[&str]| path.split('/').rev().skip(1).any(|part| folders.contains(&part));
    let is_prose = ends(&[".md", ".mdx", ".rst", ".txt", ".adoc", ".1"])
        || matches!(name.as_str(), "readme" | "license" | "changelog" | "changes" | "news");
    if (is_prose && starts(&["change", "history", "news", "release", "license"]))
        || ends(&[".lock", "-lock.json", "-lock.yaml", ".sum", ".min.js", ".map", ".snap", ".svg"])
        || under(&["vendor", "third_party", ".yarn"])
    {
        Some(0.1)
    } else if is_prose || under(&["doc", "docs", "examples", "bench", "benches", "benchmarks"]) {
        Some(0.25)
    } else if is_test_path(path) || ends(&[".d.ts", ".pyi"]) || path.starts_with('.') {
        Some(0.2)
    } else if !is_code(path) && !ends(&[".sh", ".sql", ".css", ".html"]) {
        // A manifest names much, and defines nothing.
        Some(0.4)
    } else {
        None
    }
}
