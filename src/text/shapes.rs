//! The secrets that are known by their shape: private keys, and the tokens of well-known services.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// What a token is, each way that it can start, and a pattern for the rest.
const TOKENS: [(&str, &str, &str); 17] = [
    ("an AWS key", "AKIA ASIA", r"[0-9A-Z]{16}\b"),
    ("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", "[A-Za-z0-9]{30,}"),
    ("a GitHub token", "github_pat_", r"\w{40,}"),
    ("a GitLab token", "glpat-", r"[\w-]{20,}"),
    ("an npm token", "npm_", "[A-Za-z0-9]{36,}"),
    ("a PyPI token", "pypi-AgE", r"[\w-]{40,}"),
    ("a Stripe key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", "[A-Za-z0-9]{16,}"),
    ("an API key", "sk-ant- sk-proj- sk-svcacct- sk-or-v1-", r"[\w-]{20,}"),
    ("an API key", "sk-", "[A-Za-z0-9]{32,}"),
    ("a Slack token", "xoxb- xoxp- xoxa- xoxs- xapp-", r"[0-9][\w-]{16,}"),
    ("a Slack webhook", "hooks.slack.com/services/", r"T\w{8,}/B\w{8,}/\w{20,}"),
    ("a Google key", "AIza", r"[\w-]{35}"),
    ("a Google token", "ya29.", r"[\w-]{40,}"),
    ("a SendGrid key", "SG.", r"[\w-]{22}\.[\w-]{43}"),
    ("an access token", "hf_ dop_v1_ shpat_", "[A-Za-z0-9]{32,}"),
    ("a private key", "AGE-SECRET-KEY-1", "[A-Z0-9]{50,}"),
    ("a signed token", "eyJ", r"[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}"),
];

/// How a private key is described to a person.
pub(crate) const PRIVATE_KEY: &str = "a private key";
const BEGIN: &str = "-----BEGIN ";
const HEADER: &str = "-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----";
/// The most that is read after a key's header.
const LONGEST_KEY: usize = 16 * 1024;
/// The most that can stand between two lines of a key, such as a log's prefix or a cipher's name.
const LONGEST_GAP: usize = 120;

/// Each token's start is a group of its own, and the header is the last.
static STARTS: LazyLock<Regex> = LazyLock::new(|| {
    let mut alternatives = Vec::new();
    for (_, starts, rest) in TOKENS {
        let starts: Vec<_> = starts.split(' ').map(regex::escape).collect();
        alternatives.push(format!("({}){rest}", starts.join("|")));
    }
    ascii_pattern(&format!("{}|({HEADER})", alternatives.join("|")))
});
static KEY_LINE: LazyLock<Regex> = LazyLock::new(|| ascii_pattern("[A-Za-z0-9+/=]{16,}|-----END "));
static LAST_KEY_LINE: LazyLock<Regex> =
    LazyLock::new(|| ascii_pattern(r"(?:\\n|\s|^)\+?([A-Za-z0-9+/=]{4,15})(?:\\[rn]|[\r\n])"));

fn ascii_pattern(source: &str) -> Regex {
    Regex::new(&format!("(?-u){source}")).expect("the pattern is a tested constant")
}

/// A token, or one line of a private key.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Shaped {
    pub(crate) range: Range<usize>,
    /// Such as `a GitHub token`.
    pub(crate) what: &'static str,
}

/// Finds every token and private key in `bytes`, in order. A key is found line by line, so that
/// replacing it keeps the lines of a diff, and the escapes of JSON, as they are.
pub(crate) fn shaped_secrets(bytes: &[u8]) -> Vec<Shaped> {
    let mut secrets = Vec::new();
    let mut from = 0;
    while let Some(found) = STARTS.captures_at(bytes, from) {
        let range = found.get_match().range();
        let group = found.iter().skip(1).position(|group| group.is_some());
        from = range.end;
        match group.and_then(|group| TOKENS.get(group)) {
            Some((what, ..)) if starts_a_word(bytes, range.start) => {
                secrets.push(Shaped { range, what });
            }
            Some(_) => from = range.start + 1,
            // The last group is the header of a private key.
            None => {
                for line in KeyBody::after(bytes, range.end).lines {
                    from = line.end;
                    secrets.push(Shaped { range: line, what: PRIVATE_KEY });
                }
            }
        }
    }
    secrets
}

/// Whether a word can begin at the offset `start`.
fn starts_a_word(bytes: &[u8], start: usize) -> bool {
    match &bytes[..start] {
        [] => true,
        // An escape in JSON, such as `\n`.
        [.., b'\\', _] => true,
        // The end of a colour code.
        [.., b'[' | b'0'..=b'9', b'm'] => true,
        [.., before] => !before.is_ascii_alphanumeric(),
    }
}

/// The lines of a private key.
struct KeyBody {
    lines: Vec<Range<usize>>,
    /// Whether more bytes could add a line.
    is_open: bool,
}

impl KeyBody {
    /// Reads the body of the key whose header ends at `start`.
    fn after(bytes: &[u8], start: usize) -> Self {
        let text = &bytes[..bytes.len().min(start + LONGEST_KEY)];
        let mut lines = Vec::new();
        let mut end = start;
        for found in KEY_LINE.find_iter(&text[start..]) {
            let mut line = start + found.start()..start + found.end();
            if line.start - end > LONGEST_GAP {
                return Self { lines, is_open: false };
            }
            if found.as_bytes().starts_with(b"-") {
                // This is the footer. The line before it may be too short for `KEY_LINE`.
                if !lines.is_empty()
                    && let Some(captures) = LAST_KEY_LINE.captures(&text[end..line.start])
                    && let Some(last) = captures.get(1)
                {
                    lines.push(end + last.start()..end + last.end());
                }
                return Self { lines, is_open: false };
            }
            // Neither the letter of an escape nor the sign of a diff is part of the key.
            if text[line.start - 1] == b'\\' || text[line.start - 1..].starts_with(b"\n+") {
                line.start += 1;
            }
            if is_encoded(&text[line.clone()], text.get(line.end)) {
                end = line.end;
                lines.push(line);
            }
        }
        // A whole line of JSON may be a question that waits for our answer, so it is not held back.
        let is_open = text.len() - end <= LONGEST_GAP
            && text.len() < start + LONGEST_KEY
            && !text.ends_with(b"}\n");
        Self { lines, is_open }
    }
}

/// Whether `word`, which `next` follows, is a line of a key, and no name in code that handles keys.
fn is_encoded(word: &[u8], next: Option<&u8>) -> bool {
    let ends_its_line = next.is_none_or(|next| b"\r\n\\\"'` -".contains(next));
    let is_no_name = word.len() >= 40
        || word.iter().any(u8::is_ascii_digit)
        || !word.iter().any(u8::is_ascii_lowercase);
    ends_its_line && is_no_name
}

/// Finds where an end of `bytes` starts that more of a stream could turn into a secret, or make longer.
pub(super) fn unfinished_shape(bytes: &[u8]) -> Option<usize> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let mut endings = vec![format!("{BEGIN}[A-Z0-9 ]*-*")];
        for start in TOKENS.iter().flat_map(|(_, starts, _)| starts.split(' ')).chain([BEGIN]) {
            endings.extend((1..start.len()).map(|length| regex::escape(&start[..length])));
            endings.push(format!(r"{}[\w./-]*", regex::escape(start)));
        }
        ascii_pattern(&format!(r"(?:{})\z", endings.join("|")))
    });
    static KEY: LazyLock<Regex> = LazyLock::new(|| ascii_pattern(HEADER));

    // Nearly every chunk ends with its line, and then no token is cut.
    let from = bytes.len().saturating_sub(LONGEST_KEY);
    let token = if bytes.ends_with(b"\n") { None } else { TOKEN.find_at(bytes, from) };
    let header = KEY.find_iter(&bytes[from..]).last();
    let key = header.filter(|header| KeyBody::after(bytes, from + header.end()).is_open);
    let starts = [token.map(|token| token.start()), key.map(|header| from + header.start())];
    starts.into_iter().flatten().min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<&str> {
        shaped_secrets(text.as_bytes()).into_iter().map(|secret| &text[secret.range]).collect()
    }

    #[test]
    fn a_token_is_found_where_a_word_starts() {
        let token = format!("ghp_{}", "a1B2".repeat(9));
        for text in ["#", "a=#;", r#""line\n#""#, "\x1b[31m#"] {
            assert_eq!(found(&text.replace('#', &token)), [&token], "{text}");
        }
        assert!(found(&format!("x{token} task-{} ghp_short", "a".repeat(40))).is_empty());
    }

    #[test]
    fn a_key_is_found_line_by_line_and_code_about_keys_is_not() {
        let line = "MIIEv9".repeat(10);
        let marker = |word: &str| format!("-----{word} RSA PRIVATE KEY-----");
        let begin = marker("BEGIN");
        let end = marker("END");
        for between in ["\n", "\r\n", "\\n", "\n+", "\nE       "] {
            let text = [&begin, &line, &line, "AbCd12==", &end, &line].join(between);
            assert_eq!(found(&text), [&line, &line, "AbCd12=="], "{text}");
        }
        let code =
            format!("if pem.starts_with(\"{begin}\") {{ parsePrivateKeyFromPem(pem, \"{end}\") }}");
        assert!(found(&code).is_empty());
    }
}
