//! Choosing what to search a repository for, from the words of a task.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

const MOST_TERMS: usize = 8;
const LONGEST_TERM: usize = 120;
const FALLBACK: &str = "README";

/// Words that say what to do, or that any sentence has, and so point at no file.
const COMMON: &str = "about add added adds after again all also always and any are aren't because \
    been before being below between both broken bug bugs but called calling calls can can't cannot \
    change choose code correct correctly could currently did does doesn't don't each ensure every \
    expected fail failed failing fails file files fix fixed fixes for from function get gets give \
    given gives has have here how implement incorrect incorrectly inspect instead into isn't issue \
    it's its just keep like longer make makes method more must need needs never new not now off \
    one only other our out over pass passes please problem properly repo repository return \
    returned returns safest same says see seems should since some still such sure test tests than \
    that the their them then there these they this those through too update use used useful uses \
    using very want was way were what when where whether which while why will with without won't \
    work working works would wrong you your";

/// Those of the common words that functions are called too.
const NAMES_TOO: [&str; 9] =
    ["add", "change", "get", "has", "keep", "make", "new", "update", "use"];

/// Picks the task's quoted strings, paths, identifiers and rare words, the most specific first. The
/// result is never empty.
pub(crate) fn search_terms(task: &str) -> Vec<String> {
    let (scope, task) = split_commit_prefix(task);
    // A pasted stack trace or program must leave room for the other kinds.
    let quoted = task.lines().flat_map(quoted_strings).take(MOST_TERMS / 2);

    let mut seen = HashSet::new();
    let mut terms = Vec::new();
    for candidate in quoted.chain(names_then_words(scope, task)) {
        let term = candidate[..candidate.floor_char_boundary(LONGEST_TERM)].trim_end();
        if term.len() > 1 && seen.insert(term.to_lowercase()) {
            terms.push(term.to_owned());
        }
        if terms.len() == MOST_TERMS {
            break;
        }
    }
    if terms.is_empty() { vec![FALLBACK.to_owned()] } else { terms }
}

/// Splits `fix(cart): drop it` into the scope `cart` and the rest. The first word is a kind of
/// commit, and must not be taken for a function.
fn split_commit_prefix(task: &str) -> (&str, &str) {
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^\s*(?:(?:bug|hot)?fix|feat|chore|perf|refactor|docs|test|build|ci|style)(?:\(([^)]*)\))?!?:",
        )
    });
    let Some(prefix) = PREFIX.captures(task) else { return ("", task) };
    let scope = prefix.get(1).map_or("", |scope| scope.as_str());
    (scope, &task[prefix.get_match().end()..])
}

/// Returns the identifiers and paths in `task`, followed by its uncommon words and those of `scope`.
fn names_then_words<'a>(scope: &'a str, task: &'a str) -> Vec<&'a str> {
    let common: HashSet<_> = COMMON.split_whitespace().collect();
    let mut names = Vec::new();
    let mut words: Vec<_> = tokens(scope).map(|token| token.text).collect();
    for Token { text, is_called } in tokens(task) {
        if is_called || is_a_name(text) {
            names.push(text);
            // `Cart::total` is defined as `total`, but `cart.rs` is not found by `rs`.
            if !text.contains('/')
                && let Some(member) = text.rsplit(['.', ':']).next()
                && (member.len() > 4 || is_called)
            {
                words.push(member);
            }
        } else if text.len() > 2 && !common.contains(text.to_lowercase().as_str()) {
            words.push(text);
        }
    }

    // "Fix add" has nothing rarer to go by.
    if names.is_empty() && words.is_empty() {
        let could_be_a_name = |word: &&str| NAMES_TOO.contains(&word.to_lowercase().as_str());
        words.extend(tokens(task).map(|token| token.text).filter(could_be_a_name));
    }
    // Without a dictionary, length is the best sign that a word is rare.
    words.sort_by_key(|word| std::cmp::Reverse(word.len().min(8)));
    names.extend(words);
    names
}

/// Returns the words of `task` that could be paths, in order.
pub(crate) fn named_paths(task: &str) -> impl Iterator<Item = &str> {
    let quoted = task.lines().flat_map(quoted_strings);
    let is_path = |word: &&str| word.contains(['/', '.']) || word.starts_with(char::is_uppercase);
    quoted.chain(tokens(task).map(|token| token.text)).filter(is_path)
}

/// A word or a dotted name in a task.
struct Token<'a> {
    text: &'a str,
    /// Whether a `(` follows it.
    is_called: bool,
}

/// Splits `task` into tokens, leaving out its URLs.
fn tokens(task: &str) -> impl Iterator<Item = Token<'_>> {
    task.split_whitespace()
        .filter(|word| !word.contains("://"))
        .flat_map(|word| word.split_inclusive(ends_a_token))
        .filter_map(token_in)
}

/// Strips `piece` of its punctuation. What has no letter is no token.
fn token_in(piece: &str) -> Option<Token<'_>> {
    let text = piece.trim_end_matches(ends_a_token).trim_end_matches(['.', ':', '-', '\'']);
    let text = text.trim_start_matches([':', '\'']).trim_start_matches("./");
    let text = without_position(text.strip_suffix("'s").unwrap_or(text));
    text.contains(char::is_alphabetic).then_some(Token { text, is_called: piece.ends_with('(') })
}

fn ends_a_token(letter: char) -> bool {
    !letter.is_alphanumeric() && !"_./:@-'".contains(letter)
}

/// `src/cart.rs` for `src/cart.rs:12:5`.
fn without_position(mut token: &str) -> &str {
    while let Some((rest, number)) = token.rsplit_once(':')
        && number.parse::<u32>().is_ok()
    {
        token = rest;
    }
    token
}

fn is_a_name(token: &str) -> bool {
    let is_camel_case =
        token.contains(char::is_lowercase) && token.chars().skip(1).any(char::is_uppercase);
    let is_abbreviation = matches!(token, "e.g" | "i.e" | "and/or");
    (is_camel_case || token.contains(['_', '.', '/', ':']) || token.starts_with("--"))
        && !is_abbreviation
}

/// What stands between quotes or backticks. A call in backticks gives only its name.
fn quoted_strings(line: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut open: Option<(usize, char)> = None;
    for (at, letter) in line.char_indices() {
        let after = at + letter.len_utf8();
        match open {
            // An apostrophe has a letter on its far side, and a quote has none.
            Some((start, closer))
                if letter == closer
                    && (closer == '`' || !line[after..].starts_with(char::is_alphanumeric)) =>
            {
                let text = line[start..at].trim();
                match text.split_once('(') {
                    Some((function, _)) if closer == '`' => found.push(function),
                    _ => found.push(text),
                }
                open = None;
            }
            None if !line[..at].ends_with(char::is_alphanumeric) => {
                open = match letter {
                    '"' | '\'' | '`' => Some((after, letter)),
                    '“' => Some((after, '”')),
                    '‘' => Some((after, '’')),
                    _ => None,
                };
            }
            _ => {}
        }
    }
    found.retain(|text| text.chars().count() > 2 && text.contains(char::is_alphabetic));
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_most_telling_terms_come_first() {
        for (task, expected) in [
            ("Fix the bug in parseQuery, it doesn't decode", &["parseQuery", "decode"][..]),
            ("Why does add() fail in ./src/cart.rs:12:5?", &["add", "src/cart.rs"]),
            (r#"It says "no such user" on login"#, &["no such user", "login", "user"]),
            ("It says “bad port” for the user's URL", &["bad port", "port", "user", "bad", "URL"]),
            ("`Cart::total(items)` is wrong", &["Cart::total", "total", "items"]),
            ("Fix --max-depth, see https://example.com/a_b", &["--max-depth"]),
            ("Fix add", &["add"]),
            ("fix(cart): drop it", &["cart", "drop"]),
            ("Größe größe", &["Größe"]),
            ("Inspect this repo and choose the safest fix", &["README"]),
        ] {
            assert_eq!(search_terms(task), expected, "{task}");
        }
    }

    #[test]
    fn paths_lose_their_punctuation_and_keep_their_spaces() {
        let paths: Vec<_> = named_paths("see (src/a.rs:3), 'my docs/é.md' and Makefile.").collect();
        assert_eq!(paths, ["my docs/é.md", "src/a.rs", "docs/é.md", "Makefile"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn terms_are_few_single_lines_of_the_task(task in "[a-cA-Cé漢 \n\"'`“”(./:_1-]{0,200}") {
            let terms = search_terms(&task);
            prop_assert!((1..=MOST_TERMS).contains(&terms.len()));
            for term in terms {
                prop_assert!(term == FALLBACK || task.contains(&term));
                prop_assert!(term.len() <= LONGEST_TERM && !term.contains('\n'));
            }
        }
    }
}
