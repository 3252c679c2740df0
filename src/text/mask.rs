//! Replacing secrets wherever text enters the program: the values that we know, those that have a
//! known shape, and the credentials in any address.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, LazyLock};

use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::secret;
use super::shapes::{shaped_secrets, unfinished_shape};

/// The text that is shown in place of a secret.
pub(crate) const REDACTED: &str = "[REDACTED]";

/// The least length of a value that is masked. A shorter one is a placeholder such as `x`, and masking
/// it would garble ordinary text.
pub(crate) const SHORTEST_KEY: usize = 6;
/// This much of either end of a key tells it from other text.
const END_LENGTH: usize = 8;
/// How much of a stream is held back while it could still turn out to be a credential.
const LONGEST_CREDENTIAL: usize = 8 * 1024;

/// A character of a user name or a password. Without quotes and backslashes, JSON stays valid.
const LOGIN: &str = r#"[^\x00-\x20/"'`\\<>\[\]{}]"#;
const TOKEN: &str = r"[\w.%~+=-]";
const PARAMETER: &str = r"(?:[\w-]*(?i:token|secret|password|signature|api_?key)|sig)";

/// The stored fields that say what runs. It must run as it was typed, after a resume too.
const COMMANDS: [&str; 4] = ["argv", "args", "command", "commands"];

/// The end of a chunk that more output could turn into an address with a credential.
static UNFINISHED: LazyLock<Regex> = LazyLock::new(|| {
    let address = format!("(?:h|ht|htt|https?)?(?::|:/|://{LOGIN}*)?");
    compile(&format!(r"(?-u)(?:{address}|[?&](?:{TOKEN}|/)*)\z"))
});

/// Replaces the secrets in text with [`REDACTED`].
///
/// Mask text before shortening it, because half a key is no longer recognised.
#[derive(Clone)]
pub(crate) struct Masker {
    /// Longest first, so that a key which starts with another is masked whole.
    keys: Arc<[String]>,
    any_key: Option<Regex>,
    /// A key or a credential. Its groups are the parts of a match that stay.
    secret: Regex,
}

impl Masker {
    /// Makes a masker that hides `keys`, as well as the secrets that it can tell by their form.
    pub(crate) fn new(keys: impl IntoIterator<Item = String>) -> Self {
        let mut all_spellings = Vec::new();
        for key in keys {
            let key = key.trim();
            if key.len() >= SHORTEST_KEY {
                all_spellings.extend(spellings(key));
            }
        }
        all_spellings.sort_by_key(|key| std::cmp::Reverse(key.len()));

        let mut alternatives: Vec<_> =
            all_spellings.iter().map(|key| secret::pattern_for(key)).collect();
        alternatives.extend(all_spellings.iter().filter_map(|key| pattern_for_shortened(key)));
        let any_key =
            if alternatives.is_empty() { None } else { Some(compile(&alternatives.join("|"))) };

        alternatives.push(pattern_for_credentials());
        Self { keys: all_spellings.into(), any_key, secret: compile(&alternatives.join("|")) }
    }

    /// Returns `text` with every secret replaced.
    pub(crate) fn mask(&self, text: &str) -> String {
        self.decode(text.as_bytes())
    }

    /// Masks bytes and turns them into text.
    pub(crate) fn decode(&self, bytes: &[u8]) -> String {
        String::from_utf8_lossy(&self.replace(bytes)).into()
    }

    /// Masks only the values that we know, for text that must still work: a command or a manifest.
    pub(crate) fn mask_keys(&self, text: &str) -> String {
        self.keys.iter().fold(text.to_owned(), |text, key| text.replace(key, REDACTED))
    }

    /// Masks a patch so that it still applies. Addresses stay whole, and a secret that is known only
    /// by its shape is masked only in added lines.
    pub(crate) fn mask_patch(&self, patch: &str) -> String {
        let patch = self.mask_keys(patch);
        let lines: Vec<_> = patch.split_inclusive('\n').collect();
        let mut masked = Vec::new();
        for run in lines.chunk_by(|one, next| one.starts_with('+') == next.starts_with('+')) {
            let bytes = run.concat().into_bytes();
            if bytes.starts_with(b"+") {
                masked.extend_from_slice(&without_shapes(&bytes));
            } else {
                masked.extend_from_slice(&bytes);
            }
        }
        String::from_utf8_lossy(&masked).into()
    }

    /// Masks every string in `value`, but only the keys in a command.
    pub(crate) fn mask_all<T: Serialize + DeserializeOwned>(
        &self,
        value: T,
    ) -> serde_json::Result<T> {
        let mut json = serde_json::to_value(value)?;
        self.mask_json(&mut json);
        serde_json::from_value(json)
    }

    fn mask_json(&self, value: &mut Value) {
        match value {
            Value::Array(items) => {
                for item in items {
                    self.mask_json(item);
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    if field.is_array() && COMMANDS.contains(&name.as_str()) {
                        super::redact_json(field, &|word| self.mask_keys(word));
                    } else {
                        self.mask_json(field);
                    }
                }
            }
            Value::String(text) => *text = self.mask(text),
            _ => {}
        }
    }

    /// Starts masking output that arrives in chunks.
    pub(crate) fn stream(&self) -> StreamMasker {
        StreamMasker { masker: self.clone(), held: Vec::new() }
    }

    fn replace<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let masked = match self.pattern_for(bytes) {
            Some(pattern) => pattern.replace_all(bytes, b"${1}${3}${5}[REDACTED]${2}${4}"),
            None => Cow::Borrowed(bytes),
        };
        match without_shapes(&masked) {
            Cow::Owned(bytes) => Cow::Owned(bytes),
            Cow::Borrowed(_) => masked,
        }
    }

    /// Returns the quickest pattern that finds all the keys and credentials that `bytes` can hold.
    fn pattern_for(&self, bytes: &[u8]) -> Option<&Regex> {
        // Every credential in an address needs one of these, which are far quicker to look for.
        let may_hold_a_credential = bytes.contains(&b'=') || bytes.contains(&b'@');
        if may_hold_a_credential { Some(&self.secret) } else { self.any_key.as_ref() }
    }

    /// Returns how much of `bytes` would be masked the same way whatever follows.
    fn settled_length(&self, bytes: &[u8]) -> usize {
        let starts =
            [self.unfinished_key(bytes), unfinished_address(bytes), unfinished_shape(bytes)];
        let cut = starts.into_iter().flatten().min().unwrap_or(bytes.len());
        if cut >= bytes.len() {
            return bytes.len();
        }

        // A secret that is cut in two would not be recognised.
        let matches =
            self.pattern_for(bytes).into_iter().flat_map(|pattern| pattern.find_iter(bytes));
        let shapes = shaped_secrets(bytes).into_iter().map(|secret| secret.range);
        let mut secrets = matches.map(|found| found.range()).chain(shapes);
        match secrets.find(|secret| secret.contains(&cut)) {
            Some(secret) if secret.len() > LONGEST_CREDENTIAL => secret.end,
            Some(secret) => secret.start,
            None => cut,
        }
    }

    /// Finds where an end of `bytes` starts that more output could turn into a known key.
    fn unfinished_key(&self, bytes: &[u8]) -> Option<usize> {
        let longest_key = self.keys.first().map_or(0, String::len);
        (bytes.len().saturating_sub(longest_key)..bytes.len()).find(|start| {
            let tail = &bytes[*start..];
            self.keys.iter().any(|key| key.len() > tail.len() && key.as_bytes().starts_with(tail))
        })
    }
}

/// Finds where an end of `bytes` starts that more output could turn into an address with a credential.
fn unfinished_address(bytes: &[u8]) -> Option<usize> {
    let from = bytes.len().saturating_sub(LONGEST_CREDENTIAL);
    UNFINISHED.find_at(bytes, from).map(|address| address.start())
}

/// Returns the pattern for a credential in an address: in its login, or in its query.
fn pattern_for_credentials() -> String {
    // A token can stand in a user's place, but in `ssh://git@host` the name is no secret.
    let login = format!("(https?://)(?:{LOGIN}*:{LOGIN}*|{TOKEN}+)(@)|(://){LOGIN}*:{LOGIN}*(@)");
    let query = format!("([?&]{PARAMETER}=)(?:{TOKEN}|/){{{SHORTEST_KEY},}}");
    format!("(?-u:{login}|{query})")
}

/// Returns `key` as it is, in JSON, and as Python or JavaScript quote it.
fn spellings(key: &str) -> BTreeSet<String> {
    let in_json = Value::from(key).to_string();
    let in_json = in_json[1..in_json.len() - 1].to_owned();
    let quoted = key.replace('\\', r"\\");
    [key.to_owned(), in_json, quoted.replace('\'', r"\'"), quoted].into()
}

/// Returns the pattern for a long `key` that a test runner has cut short with three dots.
fn pattern_for_shortened(key: &str) -> Option<String> {
    const PART: &str = r#"(?-u:[^\s'"\\]*)"#;
    if key.len() < 3 * END_LENGTH {
        return None;
    }
    let start = regex::escape(key.get(..END_LENGTH)?);
    let end = regex::escape(key.get(key.len() - END_LENGTH..)?);
    Some(format!(r"{start}{PART}\.\.\.{PART}|\.\.\.{PART}{end}"))
}

fn without_shapes(bytes: &[u8]) -> Cow<'_, [u8]> {
    let secrets = shaped_secrets(bytes);
    if secrets.is_empty() {
        return Cow::Borrowed(bytes);
    }
    let mut masked = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    for secret in secrets {
        masked.extend_from_slice(&bytes[copied..secret.range.start]);
        masked.extend_from_slice(REDACTED.as_bytes());
        copied = secret.range.end;
    }
    masked.extend_from_slice(&bytes[copied..]);
    Cow::Owned(masked)
}

fn compile(pattern: &str) -> Regex {
    let compiled = RegexBuilder::new(pattern).size_limit(usize::MAX).build();
    compiled.expect("it holds only escaped literals and tested constants")
}

/// The default masker knows no key, and masks only addresses and shapes.
impl Default for Masker {
    fn default() -> Self {
        static KEYLESS: LazyLock<Masker> = LazyLock::new(|| Masker::new([]));
        KEYLESS.clone()
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Masker")
    }
}

/// Masks output that arrives in chunks, by holding back an end that could begin a secret.
pub(crate) struct StreamMasker {
    masker: Masker,
    held: Vec<u8>,
}

impl StreamMasker {
    /// Takes in `chunk`, and passes `emit` the masked output that no longer needs to be held back.
    pub(crate) fn push(&mut self, chunk: &[u8], mut emit: impl FnMut(&[u8])) {
        self.held.extend_from_slice(chunk);
        let settled = self.masker.settled_length(&self.held);
        emit(&self.masker.replace(&self.held[..settled]));
        self.held.drain(..settled);
    }

    /// Ends the stream, and passes `emit` the masked output that was still held back.
    pub(crate) fn finish(self, mut emit: impl FnMut(&[u8])) {
        emit(&self.masker.replace(&self.held));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_as_a_test_runner_prints_it_and_a_longer_word_is_not() {
        let masker = Masker::new(
            [r#"a1"b\2c3"#, "0123456789abcdefghijklmnopqrst", "walrus"].map(Into::into),
        );
        for text in [r#"'a1"b\\2c3'"#, "'0123456789ab...klmnopqrst'", "'...klmnopqrst'", "'walrus'"]
        {
            assert_eq!(masker.mask(text), "'[REDACTED]'");
        }
        assert_eq!(masker.mask("walruses..."), "walruses...");
    }

    #[test]
    fn chunks_of_any_size_are_masked_like_the_whole() {
        let masker = Masker::new(["sk-abcdef", "sk-abcdef-long", "x", "ends-in-h"].map(Into::into));
        let plain =
            r#"ssh://git@a/b@1 http://a:80/@b https://a?to=b@c "http://a:${B}@c" a&token=$B"#;
        let token = format!("is ghp_{}.", "a1".repeat(18));
        let key = |line: &str| {
            format!("-----BEGIN PRIVATE KEY-----\n{line}\n{line}\n-----END PRIVATE KEY-----\nafter")
        };
        for (text, expected) in [
            (&*token, "is #."),
            (&key(&"MIIEv9hs".repeat(8)), &key("#")),
            ("x sk-sk-abcdef-long é sk-abcdefsk-abcdef-lo ends-in-h", "x sk-# é ##-lo #"),
            ("origin\thttps://me:pé%40@s!@a.io/b@1 (fetch)", "origin\thttps://#@a.io/b@1 (fetch)"),
            ("https://ghp_1@a http://me@a.io:sk-abcdef@b", "https://#@a http://#@b"),
            (r#"["redis://:pw@a","x://b:c@d"]"#, r#"["redis://#@a","x://#@d"]"#),
            (
                "a.io?access_token=abc/def&b=1&X-Signature=abcdef",
                "a.io?access_token=#&b=1&X-Signature=#",
            ),
            (plain, plain),
        ] {
            let expected = expected.replace('#', REDACTED);
            assert_eq!([masker.mask(text), masker.mask(&expected)], [&*expected; 2]);
            for size in 1..text.len() {
                let mut stream = masker.stream();
                let mut output = Vec::new();
                for chunk in text.as_bytes().chunks(size) {
                    stream.push(chunk, |bytes| output.extend_from_slice(bytes));
                }
                stream.finish(|bytes| output.extend_from_slice(bytes));
                assert_eq!(String::from_utf8(output).unwrap(), expected, "chunks of {size}");
            }
        }
    }
}
