//! Replacing the values of known keys, wherever text enters the program.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use regex::bytes::Regex;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) const REDACTED: &str = "[REDACTED]";

/// A shorter value is a placeholder such as `x`, and masking it would garble ordinary text.
const SHORTEST_KEY: usize = 6;

/// Mask before cutting: half a key is no longer recognised.
#[derive(Clone, Default)]
pub(crate) struct Masker(Option<Arc<Keys>>);

struct Keys {
    values: Vec<Vec<u8>>,
    any: Regex,
}

impl Masker {
    pub(crate) fn new(keys: impl IntoIterator<Item = String>) -> Self {
        let mut values: Vec<String> = keys.into_iter().map(|key| key.trim().to_owned()).collect();
        values.retain(|key| key.len() >= SHORTEST_KEY);
        // Longest first, so that a key which starts with another is masked whole.
        values.sort_by_key(|key| std::cmp::Reverse(key.len()));
        if values.is_empty() {
            return Self(None);
        }
        let pattern = values.iter().map(|key| regex::escape(key)).collect::<Vec<_>>().join("|");
        let any = regex::bytes::RegexBuilder::new(&pattern)
            .size_limit(usize::MAX)
            .build()
            .expect("escaped literals form a valid pattern");
        let values = values.into_iter().map(String::into_bytes).collect();
        Self(Some(Arc::new(Keys { values, any })))
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        self.decode(text.as_bytes())
    }

    /// Masks bytes and turns them into text.
    pub(crate) fn decode(&self, bytes: &[u8]) -> String {
        match &self.0 {
            Some(keys) => {
                String::from_utf8_lossy(&keys.any.replace_all(bytes, REDACTED.as_bytes())).into()
            }
            None => String::from_utf8_lossy(bytes).into(),
        }
    }

    /// Masks every string in `value`.
    pub(crate) fn mask_all<T: Serialize + DeserializeOwned>(
        &self,
        value: T,
    ) -> serde_json::Result<T> {
        if self.0.is_none() {
            return Ok(value);
        }
        let mut json = serde_json::to_value(value)?;
        super::redact_json(&mut json, &|text| self.mask(text));
        serde_json::from_value(json)
    }

    pub(crate) fn stream(&self) -> StreamMasker {
        StreamMasker { masker: self.clone(), held: Vec::new() }
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Masker")
    }
}

/// Masks output that arrives in chunks, by holding back an end that could begin a key.
pub(crate) struct StreamMasker {
    masker: Masker,
    held: Vec<u8>,
}

impl StreamMasker {
    pub(crate) fn push(&mut self, chunk: &[u8], mut emit: impl FnMut(&[u8])) {
        let Some(keys) = &self.masker.0 else { return emit(chunk) };
        let bytes = match self.held.is_empty() {
            true => Cow::Borrowed(chunk),
            false => Cow::Owned([&self.held, chunk].concat()),
        };
        let undecided = keys.unfinished_from(&bytes);
        let mut done = 0;
        for found in keys.any.find_iter(&bytes).take_while(|found| found.start() < undecided) {
            emit(&bytes[done..found.start()]);
            emit(REDACTED.as_bytes());
            done = found.end();
        }
        let keep_from = undecided.max(done);
        emit(&bytes[done..keep_from]);
        self.held = bytes[keep_from..].to_vec();
    }

    pub(crate) fn finish(self, mut emit: impl FnMut(&[u8])) {
        if let Some(keys) = &self.masker.0 {
            emit(&keys.any.replace_all(&self.held, REDACTED.as_bytes()));
        }
    }
}

impl Keys {
    /// Where the earliest tail of `bytes` starts that more input could turn into a key.
    fn unfinished_from(&self, bytes: &[u8]) -> usize {
        let longest = self.values.first().map_or(0, Vec::len);
        let begins_a_key = |tail: &[u8]| {
            self.values.iter().any(|key| key.len() > tail.len() && key.starts_with(tail))
        };
        (bytes.len().saturating_sub(longest)..bytes.len())
            .find(|&start| begins_a_key(&bytes[start..]))
            .unwrap_or(bytes.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_of_any_size_are_masked_like_the_whole() {
        let masker = Masker::new(["sk-abcdef".into(), "sk-abcdef-long".into(), "x".into()]);
        let text = "x sk-sk-abcdef-long é sk-abcdefsk-abcdef-lo sk-abcdef";
        let expected = "x sk-[REDACTED] é [REDACTED][REDACTED]-lo [REDACTED]";
        assert_eq!(masker.mask(text), expected);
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
