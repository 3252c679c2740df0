//! Reading the values in a ticket's front matter. Where a list is expected, one item will do.

use std::path::{Component, Path};

use serde_json::Value;

use crate::protocol::{Check, Command};

/// Reads a single piece of text.
pub(super) fn text(value: Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.trim().to_owned()),
        _ => Err(format!("{value} is not text; put it in quotes")),
    }
}

/// Reads a list of paths inside the repository, and normalises each.
pub(super) fn paths(value: Value) -> Result<Vec<String>, String> {
    items(value).into_iter().map(path).collect()
}

/// Reads a list of commands, each a line or a list of words.
pub(super) fn checks(value: Value) -> Result<Vec<Check>, String> {
    items(value).into_iter().map(check).collect()
}

/// Reads a list of names, which commas may separate too. An item that is not text is left out.
pub(super) fn names(value: Value) -> Vec<String> {
    let mut names = Vec::new();
    for list in items(value).into_iter().filter_map(|item| text(item).ok()) {
        names.extend(list.split(',').map(|name| name.trim().to_owned()));
    }
    names.retain(|name| !name.is_empty());
    names
}

fn items(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        item => vec![item],
    }
}

fn path(value: Value) -> Result<String, String> {
    let text = text(value)?;
    normalise(&text).ok_or_else(|| {
        format!("`{text}` is not a path inside the repository; write one such as test/a.js")
    })
}

/// Turns `./a//b` into `a/b`. Returns nothing for a path that is empty, absolute or has a `..`.
fn normalise(path: &str) -> Option<String> {
    let mut names = Vec::new();
    for component in Path::new(path).components() {
        match component {
            Component::CurDir => {}
            Component::Normal(name) => names.push(name.to_str()?),
            _ => return None,
        }
    }
    if names.is_empty() { None } else { Some(names.join("/")) }
}

fn check(value: Value) -> Result<Check, String> {
    let line = match value {
        Value::Array(words) => {
            let words = words.into_iter().map(text).collect::<Result<Vec<_>, _>>()?;
            Command::new(words).to_string()
        }
        line => text(line)?,
    };
    if line.starts_with('-') || line.contains('\n') {
        return Err(format!(
            "`{line}` is not one command; make each item a whole command, as in [npm test, make]"
        ));
    }
    Check::from_line(&line)
}
