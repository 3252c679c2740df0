//! What a term of the task may look like in code: `--dry-run` as `dryRun`, "decorator" as `decorate`.

use std::collections::HashSet;

/// The limit on the terms of one search, the parts of names included.
const MOST_TERMS: usize = 16;
const SHORTEST_STEM: usize = 4;
/// Longest first.
const ENDINGS: [&str; 19] = [
    "ization", "ations", "ation", "ating", "ators", "ator", "ated", "ates", "ions", "ate", "ing",
    "ion", "ers", "ies", "ed", "er", "es", "ly", "s",
];

/// One thing to search for, in the forms that match it in a file's text and in its path.
#[derive(Clone)]
pub(super) struct Term {
    pub(super) text: String,
    pub(super) kind: TermKind,
    /// A regular expression, to be matched in any case.
    pub(super) pattern: String,
    /// What to look for in a path that is in lower case, and has only its letters and digits.
    pub(super) squeezed: String,
}

/// The kinds of term, the least specific first.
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
    /// Makes a term of each of `texts`, and then of the pieces and the words of those that are names.
    pub(super) fn all(texts: &[String]) -> Vec<Self> {
        let mut terms: Vec<_> = texts.iter().map(|text| Self::of(text)).collect();
        let mut pieces = Vec::new();
        let mut parts = Vec::new();
        for name in terms.iter().filter(|term| term.kind == TermKind::Name) {
            // `Open/Close` and `Cart::total` name two things each.
            for piece in name.text.split(['/', '.', ':']).filter(|piece| is_searchable(piece)) {
                pieces.push(Self::of(piece));
            }
            for word in words_in(&name.text).into_iter().filter(|word| is_searchable(word)) {
                parts.push(Self { kind: TermKind::Part, ..Self::of(&word.to_lowercase()) });
            }
        }
        terms.extend(pieces);
        terms.extend(parts);

        let mut seen = HashSet::new();
        terms.retain(|term| seen.insert(term.pattern.to_lowercase()));
        terms.truncate(MOST_TERMS);
        terms
    }

    fn of(text: &str) -> Self {
        let words = words_in(text);
        let (kind, pattern) = match &words[..] {
            _ if text.contains(' ') => (TermKind::Phrase, regex::escape(text)),
            [word] if *word == text => (TermKind::Word, regex::escape(stem(word))),
            [] => (TermKind::Name, regex::escape(text)),
            _ => {
                let words: Vec<_> = words.iter().map(|word| regex::escape(word)).collect();
                (TermKind::Name, words.join("[-_./:]{0,2}"))
            }
        };
        let squeezed = squeeze(if kind == TermKind::Word { stem(text) } else { text });
        Self { text: text.to_owned(), kind, pattern, squeezed }
    }
}

/// Whether a piece of a name is worth a search of its own. A short one or a file's extension is not.
fn is_searchable(piece: &str) -> bool {
    piece.len() > 2 && !crate::text::is_code(&format!(".{piece}"))
}

/// Returns only the letters and digits of `text`, in lower case.
pub(super) fn squeeze(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Splits a name into its words: `HTTPServer_url` has `HTTP`, `Server` and `url`.
pub(super) fn words_in(name: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let pieces = name.split(|letter: char| !letter.is_alphanumeric());
    for piece in pieces.filter(|piece| !piece.is_empty()) {
        let (offsets, letters): (Vec<usize>, Vec<char>) = piece.char_indices().unzip();
        let mut start = 0;
        for index in 1..letters.len() {
            let follows_lower_case = letters[index - 1].is_lowercase();
            let leads_lower_case = index + 2 < letters.len() && letters[index + 1].is_lowercase();
            if letters[index].is_uppercase() && (follows_lower_case || leads_lower_case) {
                words.push(&piece[start..offsets[index]]);
                start = offsets[index];
            }
        }
        words.push(&piece[start..]);
    }
    words
}

/// Returns what the forms of an English word start with.
fn stem(word: &str) -> &str {
    if word.ends_with("ss") {
        return word;
    }
    let endings = ENDINGS.iter().chain(&["e", "y"]);
    let mut stems = endings.filter_map(|ending| word.strip_suffix(ending));
    let Some(stem) = stems.find(|stem| stem.len() >= SHORTEST_STEM) else {
        // The plural of a short word, such as "keys", still loses its ending.
        return word.strip_suffix('s').filter(|singular| singular.len() == 3).unwrap_or(word);
    };
    match stem.as_bytes() {
        // As in "mapped" and "mapping".
        [.., one, other] if one == other && b"pgtnrd".contains(one) => &stem[..stem.len() - 1],
        _ => stem,
    }
}
