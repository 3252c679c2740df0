//! What a term of the task may look like in code: `--dry-run` as `dryRun`, "decorator" as `decorate`.

use std::collections::HashSet;

/// The terms, and the parts of those that are names.
const MOST: usize = 16;
const SHORTEST_STEM: usize = 4;
/// Longest first.
const ENDINGS: [&str; 19] = [
    "ization", "ations", "ation", "ating", "ators", "ator", "ated", "ates", "ions", "ate", "ing",
    "ion", "ers", "ies", "ed", "er", "es", "ly", "s",
];

#[derive(Clone)]
pub(super) struct Term {
    pub(super) text: String,
    pub(super) kind: TermKind,
    /// A regular expression, to be matched in any case.
    pub(super) pattern: String,
    /// What to look for in a path that is in lower case, and has only its letters and digits.
    pub(super) squeezed: String,
}

/// The least specific first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum TermKind {
    /// One of the words that a name is made of.
    Part,
    Word,
    /// An identifier or a path.
    Name,
    Phrase,
}

impl Term {
    pub(super) fn all(texts: &[String]) -> Vec<Self> {
        let own: Vec<_> = texts.iter().map(|text| Self::of(text)).collect();
        let names = own.iter().filter(|term| term.kind == TermKind::Name).map(|it| &*it.text);
        // `Open/Close` and `Cart::total` name two things each.
        let pieces = names
            .clone()
            .flat_map(|it| it.split(['/', '.', ':']))
            .filter(|it| it.len() > 2 && !is_an_extension(it));
        let parts = names.flat_map(words_in).filter(|it| it.len() > 2 && !is_an_extension(it));
        let parts = parts.map(|it| Self { kind: TermKind::Part, ..Self::of(&it.to_lowercase()) });
        let mut seen = HashSet::new();
        let all = own.iter().cloned().chain(pieces.map(Self::of)).chain(parts);
        all.filter(|term| seen.insert(term.pattern.to_lowercase())).take(MOST).collect()
    }

    fn of(text: &str) -> Self {
        let words = words_in(text);
        let (kind, pattern) = match &words[..] {
            _ if text.contains(' ') => (TermKind::Phrase, regex::escape(text)),
            [word] if *word == text => (TermKind::Word, regex::escape(stem(word))),
            [] => (TermKind::Name, regex::escape(text)),
            _ => (
                TermKind::Name,
                words.iter().map(|it| regex::escape(it)).collect::<Vec<_>>().join("[-_./:]{0,2}"),
            ),
        };
        let squeezed = squeeze(if kind == TermKind::Word { stem(text) } else { text });
        Self { text: text.to_owned(), kind, pattern, squeezed }
    }
}

fn is_an_extension(word: &str) -> bool {
    crate::text::is_code(&format!(".{word}"))
}

pub(super) fn squeeze(text: &str) -> String {
    text.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// `HTTPServer_url` has `HTTP`, `Server` and `url`.
pub(super) fn words_in(name: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for piece in name.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()) {
        let (letters, mut start): (Vec<_>, _) = (piece.char_indices().collect(), 0);
        for (index, (at, letter)) in letters.iter().enumerate().skip(1) {
            let starts_a_word =
                letters.get(index + 2).is_some() && letters[index + 1].1.is_lowercase();
            if letter.is_uppercase() && (letters[index - 1].1.is_lowercase() || starts_a_word) {
                words.push(&piece[std::mem::replace(&mut start, *at)..*at]);
            }
        }
        words.push(&piece[start..]);
    }
    words
}

/// What the forms of an English word start with.
fn stem(word: &str) -> &str {
    let endings = ENDINGS.iter().chain(&["e", "y"]).filter(|_| !word.ends_with("ss"));
    let stem = endings.filter_map(|it| word.strip_suffix(it)).find(|it| it.len() >= SHORTEST_STEM);
    match stem.map(|it| (it, it.as_bytes())) {
        // As in "mapped" and "mapping".
        Some((stem, [.., one, other])) if one == other && b"pgtnrd".contains(one) => {
            &stem[..stem.len() - 1]
        }
        Some((stem, _)) => stem,
        None => {
            word.strip_suffix('s').filter(|it| it.len() == 3 && !it.ends_with('s')).unwrap_or(word)
        }
    }
}
