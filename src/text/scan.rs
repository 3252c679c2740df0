//! Finding the secrets in a file that is to be committed.

use std::collections::HashMap;

use regex::bytes::{Regex, RegexBuilder};

use super::SHORTEST_KEY;
use super::secret::{keeps_credentials, pattern_for, secret_in_settings};
use super::shapes::{PRIVATE_KEY, shaped_secrets};

/// A file with one of these names or endings is a key as a whole, whatever its bytes look like.
const KEY_FILES: [&str; 8] =
    ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".p12", ".pfx", ".jks", ".keystore"];
/// More than this many in one file would tell a person nothing new.
const MOST_IN_A_FILE: usize = 1000;

/// Finds secrets in files: the person's own by their values, and others by their shapes.
#[derive(Clone, Default)]
pub(crate) struct Scanner {
    /// The name of each known value.
    names: HashMap<String, String>,
    any_value: Option<Regex>,
}

/// One secret in a file.
#[derive(Debug, PartialEq)]
pub(crate) struct Found {
    pub(crate) line: u32,
    /// A description that does not give the secret away.
    pub(crate) what: String,
    /// The secret itself, or the first line of it. Absent for a whole file.
    pub(crate) text: Option<String>,
}

/// A secret whose line has not been counted yet.
struct Match {
    offset: usize,
    what: String,
    text: String,
}

impl Scanner {
    /// Makes a scanner that knows `secrets`, which are names with their values.
    pub(crate) fn new(secrets: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut names = HashMap::new();
        for (name, value) in secrets {
            // A value of several lines is a private key, which is known by its shape.
            if value.len() >= SHORTEST_KEY && !value.contains('\n') {
                names.entry(value).or_insert(name);
            }
        }
        if names.is_empty() {
            return Self::default();
        }

        let mut patterns: Vec<_> = names.keys().map(|value| pattern_for(value)).collect();
        patterns.sort_by_key(|pattern| std::cmp::Reverse(pattern.len()));
        let any_value = RegexBuilder::new(&patterns.join("|")).size_limit(usize::MAX).build().ok();
        Self { names, any_value }
    }

    /// Finds the secrets in `bytes`, the contents of the file at `path`, in the order of their lines.
    pub(crate) fn scan(&self, path: &str, bytes: &[u8]) -> Vec<Found> {
        let mut matches = self.matches_by_value(bytes);
        matches.extend(matches_by_shape(bytes));
        matches.sort_by_key(|secret| secret.offset);
        matches.truncate(MOST_IN_A_FILE);

        let mut found = with_line_numbers(matches, bytes);
        if keeps_credentials(path) {
            found.extend(secrets_in_settings(&String::from_utf8_lossy(bytes)));
        }
        let is_a_key_file = KEY_FILES.iter().any(|end| path.ends_with(end));
        if found.is_empty() && !bytes.is_empty() && is_a_key_file {
            found.push(Found { line: 1, what: PRIVATE_KEY.into(), text: None });
        }
        found.sort_by_key(|secret| secret.line);
        found
    }

    fn matches_by_value(&self, bytes: &[u8]) -> Vec<Match> {
        let Some(any_value) = &self.any_value else { return Vec::new() };
        let mut matches = Vec::new();
        for found in any_value.find_iter(bytes) {
            let text = String::from_utf8_lossy(found.as_bytes()).into_owned();
            if let Some(name) = self.names.get(&text) {
                let what = format!("the value of {name}");
                matches.push(Match { offset: found.start(), what, text });
            }
        }
        matches
    }
}

fn matches_by_shape(bytes: &[u8]) -> Vec<Match> {
    let mut matches = Vec::new();
    for secret in shaped_secrets(bytes) {
        let text = String::from_utf8_lossy(&bytes[secret.range.clone()]).into_owned();
        // A manual shows where a token goes with a row of these.
        if !text.to_ascii_lowercase().ends_with("xxxxxxxx") {
            matches.push(Match { offset: secret.range.start, what: secret.what.to_owned(), text });
        }
    }
    matches
}

/// Gives each of `matches`, which must be sorted by offset, the number of its line in `bytes`.
fn with_line_numbers(matches: Vec<Match>, bytes: &[u8]) -> Vec<Found> {
    let mut found = Vec::new();
    let mut line = 1;
    let mut counted_to = 0;
    for Match { offset, what, text } in matches {
        line += bytes[counted_to..offset].iter().filter(|byte| **byte == b'\n').count() as u32;
        counted_to = offset;
        found.push(Found { line, what, text: Some(text) });
    }
    found
}

fn secrets_in_settings(settings: &str) -> Vec<Found> {
    let mut found = Vec::new();
    for (line, text) in (1..).zip(settings.trim_start_matches('\u{feff}').lines()) {
        if let Some(secret) = secret_in_settings(text)
            && secret.len() >= SHORTEST_KEY
        {
            let what = "a password or a key".into();
            found.push(Found { line, what, text: Some(secret.into()) });
        }
    }
    found
}
