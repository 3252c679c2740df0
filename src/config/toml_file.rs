//! What `config.toml` and `dev-agent.toml` share: a version, located errors, commands, timeouts.

use std::fmt;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use serde::de::{self, DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::protocol::Command;
use crate::text::{file, line_at, parse_timeout};

const VERSION: i64 = 1;
const MAX_BYTES: usize = 256 * 1024;

/// Reads a file that may be absent. `misplaced` says where a top-level key belongs instead.
pub(super) fn load<T: DeserializeOwned>(
    path: &Path,
    misplaced: fn(&str) -> Option<&'static str>,
) -> anyhow::Result<Option<T>> {
    let name = path.display();
    match path.metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Ok(metadata) if !metadata.is_file() => bail!("{name} is not a file; remove or rename it"),
        _ => {}
    }
    let text = file::read(path, MAX_BYTES).with_context(|| format!("cannot read {name}"))?;

    let table: toml::Table = parse(&text, path)?;
    check_version(&table, path)?;
    for key in table.keys() {
        if let Some(advice) = misplaced(key) {
            bail!("{name} cannot set `{key}`: {advice}");
        }
    }
    parse(&text, path).map(Some)
}

fn parse<T: DeserializeOwned>(text: &str, path: &Path) -> anyhow::Result<T> {
    let name = path.display();
    // The library's own message quotes the line, which could hold a key that was pasted there.
    toml::from_str(text).map_err(|error| {
        let cause = in_plain_words(error.message());
        match error.span() {
            Some(span) => anyhow!("{name}, line {}: {cause}", line_at(text, span.start)),
            None => anyhow!("{name}: {cause}"),
        }
    })
}

/// Replaces the parser's `message` for a missing list, which does not say how to write one.
fn in_plain_words(message: &str) -> &str {
    if message == "invalid type: map, expected a sequence" {
        "this must be a list; for a list of tables, double the brackets, as in [[checks]]"
    } else if message.ends_with("expected a sequence") {
        r#"this must be a list; put its values in brackets, as in ["one", "two"]"#
    } else {
        message
    }
}

fn check_version(table: &toml::Table, path: &Path) -> anyhow::Result<()> {
    let name = path.display();
    let Some(version) = table.get("version") else { return Ok(()) };
    let Some(version @ 1..) = version.as_integer() else {
        bail!("{name}: write `version = {VERSION}`");
    };
    ensure!(
        version <= VERSION,
        "{name} is version {version}, and this dev-agent reads version {VERSION}; upgrade dev-agent"
    );
    Ok(())
}

/// A command, as an array of words or as a line to split.
#[derive(Clone)]
pub(super) struct CommandLine(pub(super) Command);

impl<'de> Deserialize<'de> for CommandLine {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CommandLineVisitor)
    }
}

struct CommandLineVisitor;

impl<'de> Visitor<'de> for CommandLineVisitor {
    type Value = CommandLine;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(r#"a command such as "npm test" or ["npm", "test"]"#)
    }

    fn visit_str<E: de::Error>(self, line: &str) -> Result<CommandLine, E> {
        Command::parse(line).map(CommandLine).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, words: A) -> Result<CommandLine, A::Error> {
        let words = Vec::<String>::deserialize(de::value::SeqAccessDeserializer::new(words))?;
        if words.first().is_none_or(|program| program.trim().is_empty()) {
            return Err(de::Error::invalid_length(0, &self));
        }
        Ok(CommandLine(Command::new(words)))
    }
}

/// Reads a timeout such as `"15m"` as milliseconds.
pub(super) fn timeout<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let text = String::deserialize(deserializer)
        .map_err(|_| de::Error::custom(r#"write a timeout with its unit, such as "15m""#))?;
    parse_timeout(&text).map(Some).map_err(de::Error::custom)
}
