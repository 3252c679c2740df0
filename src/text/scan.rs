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

/// Knows the person's secrets, and the shapes of others.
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
    /// Words for it that do not give it away.
    pub(crate) what: String,
    /// The secret itself, or the first line of it. Absent for a whole file.
    pub(crate) text: Option<String>,
}

impl Scanner {
    /// `secrets` are names with their values.
    pub(crate) fn new(secrets: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut names = HashMap::new();
        for (name, value) in secrets {
            // One of several lines is a private key, which is known by its shape.
            if value.len() >= SHORTEST_KEY && !value.contains('\n') {
                names.entry(value).or_insert(name);
            }
        }
        let mut values: Vec<_> = names.keys().map(|value| pattern_for(value)).collect();
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        let any_value = RegexBuilder::new(&values.join("|")).size_limit(usize::MAX).build().ok();
        Self { any_value: any_value.filter(|_| !names.is_empty()), names }
    }

    /// The secrets in the file at `path`, by line.
    pub(crate) fn scan(&self, path: &str, bytes: &[u8]) -> Vec<Found> {
        let mut places = self.known_values(bytes);
        places.extend(shapes(bytes));
        places.sort_by_key(|(offset, ..)| *offset);

        let mut found = Vec::new();
        let mut line = 1;
        let mut counted = 0;
        for (offset, what, text) in places.into_iter().take(MOST_IN_A_FILE) {
            line += bytes[counted..offset].iter().filter(|byte| **byte == b'\n').count() as u32;
            counted = offset;
            found.push(Found { line, what, text: Some(text) });
        }
        if keeps_credentials(path) {
            found.extend(settings(&String::from_utf8_lossy(bytes)));
        }
        if found.is_empty() && !bytes.is_empty() && KEY_FILES.iter().any(|end| path.ends_with(end))
        {
            found.push(Found { line: 1, what: PRIVATE_KEY.into(), text: None });
        }
        found.sort_by_key(|secret| secret.line);
        found
    }

    fn known_values(&self, bytes: &[u8]) -> Vec<(usize, String, String)> {
        let mut places = Vec::new();
        for found in self.any_value.iter().flat_map(|pattern| pattern.find_iter(bytes)) {
            let value = String::from_utf8_lossy(found.as_bytes()).into_owned();
            if let Some(name) = self.names.get(&value) {
                places.push((found.start(), format!("the value of {name}"), value));
            }
        }
        places
    }
}

fn shapes(bytes: &[u8]) -> Vec<(usize, String, String)> {
    let mut places = Vec::new();
    for secret in shaped_secrets(bytes) {
        let text = String::from_utf8_lossy(&bytes[secret.range.clone()]).into_owned();
        // A manual shows where a token goes with a row of these.
        if !text.to_ascii_lowercase().ends_with("xxxxxxxx") {
            places.push((secret.range.start, secret.what.to_owned(), text));
        }
    }
    places
}

fn settings(text: &str) -> Vec<Found> {
    let mut found = Vec::new();
    for (line, text) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        if let Some(secret) = secret_in_settings(text).filter(|secret| secret.len() >= SHORTEST_KEY)
        {
            found.push(Found {
                line,
                what: "a password or a key".into(),
                text: Some(secret.into()),
            });
        }
    }
    found
}
