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

/// A file whose path or text has at least one of the terms.
pub(super) struct FileMatch {
    pub(super) path: String,
    pub(super) matches: TermMatches,
}

/// A matching file, with what its path says about it.
struct Candidate {
    file: FileMatch,
    /// One for each term.
    in_path: Vec<InPath>,
    /// The factor on its score if it is not source code.
    discount: Option<f64>,
}

/// Returns the best `count` of the matching `files`, best first. `searched` files were looked at in all.
pub(super) fn best(
    files: Vec<FileMatch>,
    searched: usize,
    terms: &[Term],
    count: usize,
) -> Vec<FileMatch> {
    let candidates: Vec<_> = files.into_iter().map(|file| Candidate::new(file, terms)).collect();
    let usual_size = mean_size_of_sources(&candidates);
    let mut weights = Vec::new();
    for (index, term) in terms.iter().enumerate() {
        weights.push(rarity(index, &candidates, searched) * weight(term.kind));
    }

    let mut ranking = Vec::new();
    for candidate in candidates {
        let score = candidate.score(terms, &weights, usual_size);
        if score > 0.0 {
            ranking.push((score, candidate.file));
        }
    }
    ranking.sort_by(|(score, file), (other_score, other_file)| {
        other_score.total_cmp(score).then_with(|| file.path.cmp(&other_file.path))
    });
    ranking.into_iter().take(count).map(|(_, file)| file).collect()
}

impl Candidate {
    fn new(file: FileMatch, terms: &[Term]) -> Self {
        let squeezed_path = squeeze(&file.path);
        let in_path = terms.iter().map(|term| in_path(term, &file.path, &squeezed_path)).collect();
        Self { in_path, discount: discount(&file.path), file }
    }

    fn has_term(&self, index: usize) -> bool {
        self.file.matches.occurrences[index].lines > 0 || self.in_path[index] != InPath::Absent
    }

    /// Scores the file, given a weight for each of the `terms`.
    fn score(&self, terms: &[Term], weights: &[f64], usual_size: f64) -> f64 {
        let matches = &self.file.matches;
        let size = (matches.bytes + 1) as f64;
        let saturation = SATURATION * (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * size / usual_size);

        let mut sum = 0.0;
        for (index, term) in terms.iter().enumerate() {
            let in_text = text_worth(matches.occurrences[index], term.kind, saturation);
            sum += weights[index] * (in_text + self.in_path[index].worth());
        }

        let together = 1.0 + TOGETHER * matches.together.saturating_sub(1) as f64;
        sum * together * size.powf(SIZE_EXPONENT) * self.discount.unwrap_or(1.0)
    }
}

/// Returns the inverse document frequency of the term at `index`.
fn rarity(index: usize, candidates: &[Candidate], searched: usize) -> f64 {
    let files_with_term = candidates.iter().filter(|candidate| candidate.has_term(index)).count();
    ((searched as f64 + 1.0) / (files_with_term as f64 + 0.5)).ln()
}

/// Returns the mean size in bytes of the candidates that are source code. It is never zero.
fn mean_size_of_sources(candidates: &[Candidate]) -> f64 {
    let sources = candidates.iter().filter(|candidate| candidate.discount.is_none());
    let sizes: Vec<_> = sources.map(|source| source.file.matches.bytes).collect();
    (sizes.iter().sum::<usize>() / sizes.len().max(1) + 1) as f64
}

fn weight(kind: TermKind) -> f64 {
    match kind {
        TermKind::Part => 0.5,
        TermKind::Word | TermKind::Name => 1.0,
        TermKind::Phrase => 3.0,
    }
}

fn text_worth(
    Occurrences { presence, lines }: Occurrences,
    kind: TermKind,
    saturation: f64,
) -> f64 {
    let bonus = match presence {
        // Text that the task quotes is as telling on one line as on many.
        Presence::Mentioned if kind == TermKind::Phrase => 1.0,
        Presence::Defined if kind == TermKind::Name => 1.4,
        Presence::Defined => 0.4,
        Presence::InADefinition => 0.2,
        Presence::Mentioned | Presence::Absent => 0.0,
    };
    f64::from(lines) / (f64::from(lines) + saturation) + bonus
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

/// Finds the strongest way in which `path` has `term`.
fn in_path(term: &Term, path: &str, squeezed_path: &str) -> InPath {
    if term.squeezed.is_empty() || !squeezed_path.contains(&term.squeezed) {
        return InPath::Absent;
    }
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = name.split('.').next().unwrap_or_default();
    let is_a_name = term.kind == TermKind::Name;

    let ends_the_path =
        path.strip_suffix(&term.text).is_some_and(|start| start.is_empty() || start.ends_with('/'));
    // A word is matched by its stem, so the file's name may add an ending.
    let longest_ending = if is_a_name { 0 } else { 4 };
    let is_the_stem = squeeze(stem)
        .strip_prefix(&term.squeezed)
        .is_some_and(|ending| ending.len() <= longest_ending);

    if is_a_name && ends_the_path {
        InPath::Named
    } else if is_the_stem {
        InPath::IsTheName
    } else if starts_at_a_word(term, stem) {
        InPath::InTheName
    } else if starts_at_a_word(term, folder) {
        InPath::InAFolder
    } else {
        InPath::Absent
    }
}

/// Whether `text` has `term`, beginning where one of its words begins.
fn starts_at_a_word(term: &Term, text: &str) -> bool {
    let words = words_in(text);
    (0..words.len()).any(|first| squeeze(&words[first..].concat()).starts_with(&term.squeezed))
}

/// Returns what a match is worth in a file that only talks about the code, or `None` for source code.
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
