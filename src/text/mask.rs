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

pub(crate) const REDACTED: &str = "[REDACTED]";

/// A shorter value is a placeholder such as `x`, and masking it would garble ordinary text.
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

/// Mask before cutting: half a key is no longer recognised.
#[derive(Clone)]
pub(crate) struct Masker {
    /// Longest first, so that a key which starts with another is masked whole.
    keys: Arc<[String]>,
    any_key: Option<Regex>,
    /// A key or a credential. Its groups are the parts of a match that stay.
    secret: Regex,
}

impl Masker {
    pub(crate) fn new(keys: impl IntoIterator<Item = String>) -> Self {
        let mut keys: Vec<String> = keys.into_iter().map(|key| key.trim().to_owned()).collect();
        keys.retain(|key| key.len() >= SHORTEST_KEY);
        keys = keys.iter().flat_map(|key| spellings(key)).collect();
        keys.sort_by_key(|key| std::cmp::Reverse(key.len()));
        let escaped: String = keys.iter().map(|key| secret::pattern_for(key) + "|").collect();
        let escaped = escaped + &keys.iter().filter_map(|key| shortened(key)).collect::<String>();
        // A token can stand in a user's place, but in `ssh://git@host` the name is no secret.
        let login =
            format!("(https?://)(?:{LOGIN}*:{LOGIN}*|{TOKEN}+)(@)|(://){LOGIN}*:{LOGIN}*(@)");
        let query = format!("([?&]{PARAMETER}=)(?:{TOKEN}|/){{{SHORTEST_KEY},}}");
        let secret = compile(&format!("{escaped}(?-u:{login}|{query})"));
        Self { keys: keys.into(), any_key: escaped.strip_suffix('|').map(compile), secret }
    }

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

    /// For a patch that must still apply. Addresses stay whole, and so does a key that the old side has.
    pub(crate) fn mask_patch(&self, patch: &str) -> String {
        let patch = self.mask_keys(patch);
        let lines: Vec<_> = patch.split_inclusive('\n').collect();
        let mut masked = Vec::new();
        for run in lines.chunk_by(|one, next| one.starts_with('+') == next.starts_with('+')) {
            let bytes = run.concat().into_bytes();
            let is_added = bytes.starts_with(b"+");
            masked.extend_from_slice(&if is_added {
                without_shapes(&bytes)
            } else {
                Cow::from(&bytes)
            });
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
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    match field.is_array() && COMMANDS.contains(&name.as_str()) {
                        true => super::redact_json(field, &|word| self.mask_keys(word)),
                        false => self.mask_json(field),
                    }
                }
            }
            Value::String(text) => *text = self.mask(text),
            _ => {}
        }
    }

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

    /// Every credential in an address needs one of two signs, which are far quicker to look for.
    fn pattern_for(&self, bytes: &[u8]) -> Option<&Regex> {
        let has_sign = bytes.contains(&b'=') || bytes.contains(&b'@');
        if has_sign { Some(&self.secret) } else { self.any_key.as_ref() }
    }

    /// How much of `bytes` would be masked the same way whatever follows.
    fn settled(&self, bytes: &[u8]) -> usize {
        let from_end = |length| bytes.len().saturating_sub(length);
        let begins_a_key = |start: &usize| {
            let tail = &bytes[*start..];
            self.keys.iter().any(|key| key.len() > tail.len() && key.as_bytes().starts_with(tail))
        };
        let key =
            (from_end(self.keys.first().map_or(0, String::len))..bytes.len()).find(begins_a_key);
        let address = UNFINISHED.find_at(bytes, from_end(LONGEST_CREDENTIAL)).map(|it| it.start());
        let starts = [key, address, unfinished_shape(bytes)].into_iter().flatten();
        let Some(open) = starts.min().filter(|open| *open < bytes.len()) else {
            return bytes.len();
        };
        // A secret that is cut in two would not be recognised.
        let known =
            self.pattern_for(bytes).into_iter().flat_map(|pattern| pattern.find_iter(bytes));
        let shaped = shaped_secrets(bytes).into_iter().map(|secret| secret.range);
        match known.map(|found| found.range()).chain(shaped).find(|range| range.contains(&open)) {
            Some(across) if across.len() > LONGEST_CREDENTIAL => across.end,
            Some(across) => across.start,
            None => open,
        }
    }
}

/// `key` as it is, in JSON, and as Python or JavaScript quote it.
fn spellings(key: &str) -> BTreeSet<String> {
    let in_json = Value::from(key).to_string();
    let in_json = in_json[1..in_json.len() - 1].to_owned();
    let quoted = key.replace('\\', r"\\");
    [key.to_owned(), in_json, quoted.replace('\'', r"\'"), quoted].into()
}

/// Alternatives for a long `key` that a test runner has cut short with three dots.
fn shortened(key: &str) -> Option<String> {
    const PART: &str = r#"(?-u:[^\s'"\\]*)"#;
    if key.len() < 3 * END_LENGTH {
        return None;
    }
    let start = regex::escape(key.get(..END_LENGTH)?);
    let end = regex::escape(key.get(key.len() - END_LENGTH..)?);
    Some(format!(r"{start}{PART}\.\.\.{PART}|\.\.\.{PART}{end}|"))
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

/// It knows no value, and masks only addresses and shapes.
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
    pub(crate) fn push(&mut self, chunk: &[u8], mut emit: impl FnMut(&[u8])) {
        self.held.extend_from_slice(chunk);
        let settled = self.masker.settled(&self.held);
        emit(&self.masker.replace(&self.held[..settled]));
        self.held.drain(..settled);
    }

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
                let (mut stream, mut output) = (masker.stream(), Vec::new());
                for chunk in text.as_bytes().chunks(size) {
                    stream.push(chunk, |bytes| output.extend_from_slice(bytes));
                }
                stream.finish(|bytes| output.extend_from_slice(bytes));
                assert_eq!(String::from_utf8(output).unwrap(), expected, "chunks of {size}");
            }
        }
    }
}
