//! Reading the file of variables that `--env-file` names.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};

use crate::text::{file, line_at};

const MAX_FILE_BYTES: usize = 1024 * 1024;
// `$NAME` is expanded, so a short file could double a value on each line. These two bound that.
const MAX_VALUE_BYTES: usize = 32 * 1024;
const MAX_EXPANSIONS: usize = 1000;

/// Reads the variables in the file at `path`.
pub(super) fn read(path: &Path) -> anyhow::Result<BTreeMap<String, String>> {
    let name = path.display();
    let text = file::read(path, MAX_FILE_BYTES)
        .with_context(|| format!("cannot read --env-file {name}"))?;
    ensure!(
        text.matches('$').count() <= MAX_EXPANSIONS,
        "{name} is over the limit of {MAX_EXPANSIONS} `$` signs; keep only dev-agent's variables in it"
    );

    let mut variables = BTreeMap::new();
    for variable in dotenvy::from_read_iter(text.as_bytes()) {
        let (key, value) = variable.map_err(|error| syntax_error(&error, path, &text))?;
        ensure!(
            value.len() <= MAX_VALUE_BYTES,
            "{name} has a value over the limit of {} KiB; keep only dev-agent's variables in it",
            MAX_VALUE_BYTES / 1024
        );
        variables.insert(key, value);
    }
    Ok(variables)
}

/// Makes an error that gives the number of the malformed line.
fn syntax_error(error: &dotenvy::Error, path: &Path, text: &str) -> anyhow::Error {
    // The library's own message would print the line, and with it a key.
    let mut place = path.display().to_string();
    if let dotenvy::Error::LineParse(line, _) = error
        && let Some(offset) = text.find(line.trim_end())
    {
        place += &format!(", line {}", line_at(text, offset));
    }
    anyhow!("{place}: write each line as NAME=value, with quotes around a value that has spaces")
}
