//! Ordering the files that a search found, so that the one to change comes first.

use super::scan::{Presence, Term, TermKind, TermMatches};
use crate::text::is_test_path;

pub(super) struct FileMatch {
    pub(super) path: String,
    pub(super) matches: TermMatches,
}

/// A file with a higher priority ranks first, whatever its score. Lowest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    Matches,
    /// It is source code, and defines a name or holds a phrase from the task.
    Holds,
    /// It is source code, and the task gives its path.
    Named,
}

/// The best `count` candidates, best first.
pub(super) fn best(candidates: Vec<FileMatch>, terms: &[Term], count: usize) -> Vec<FileMatch> {
    let weights: Vec<_> = (0..terms.len()).map(|index| weight(&candidates, terms, index)).collect();
    let mut ranked: Vec<_> =
        candidates.into_iter().map(|file| (merit(&file, terms, &weights), file)).collect();
    ranked.sort_unstable_by(|((priority, score), file), ((other_priority, other_score), other)| {
        let by_merit = other_priority.cmp(priority).then(other_score.total_cmp(score));
        by_merit.then_with(|| file.path.cmp(&other.path))
    });
    ranked.into_iter().take(count).map(|(_, file)| file).collect()
}

/// A term counts for more the rarer it is, the more specific, and the earlier in the list.
fn weight(candidates: &[FileMatch], terms: &[Term], index: usize) -> f64 {
    let holders = candidates.iter().filter(|file| file.matches.presence[index] > Presence::Absent);
    let rarity = (1.0 + candidates.len() as f64 / holders.count().max(1) as f64).ln();
    let specificity = if terms[index].kind == TermKind::Word { 1.0 } else { 3.0 };
    rarity * specificity / (1.0 + index as f64 / 8.0)
}

fn merit(file: &FileMatch, terms: &[Term], weights: &[f64]) -> (Priority, f64) {
    let name = file.path.rsplit('/').next().unwrap_or_default();
    let stem = name.split('.').next().unwrap_or_default();
    let (mut priority, mut score) = (Priority::Matches, 0.0);
    for ((term, weight), presence) in terms.iter().zip(weights).zip(&file.matches.presence) {
        let folder = file.path.strip_suffix(&term.text);
        let is_named = folder.is_some_and(|folder| folder.is_empty() || folder.ends_with('/'));
        priority = priority.max(match (term.kind, presence) {
            (TermKind::Name, _) if is_named => Priority::Named,
            (TermKind::Name, Presence::Defined) | (TermKind::Phrase, Presence::Mentioned) => {
                Priority::Holds
            }
            _ => Priority::Matches,
        });
        let in_text = match presence {
            Presence::Absent => 0.0,
            Presence::InsideAWord => 0.5,
            Presence::Mentioned => 1.0,
            Presence::Defined => 3.0,
        };
        let in_path = match stem.eq_ignore_ascii_case(&term.text) {
            _ if is_named => 6.0,
            true => 1.5,
            false => 0.0,
        };
        score += weight * (in_text + in_path);
    }
    score *= 1.0 + file.matches.together.saturating_sub(1) as f64 / 2.0;
    // A long file has every word somewhere.
    score /= 1.0 + (1.0 + file.matches.bytes as f64 / 8192.0).ln() / 8.0;
    match discount(&file.path, name) {
        Some(factor) => (Priority::Matches, score * factor),
        None => (priority, score),
    }
}

/// What a match is worth in a file that only talks about the code. `None` for source code.
fn discount(path: &str, name: &str) -> Option<f64> {
    let name = name.to_ascii_lowercase();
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
        Some(0.35)
    } else {
        None
    }
}
