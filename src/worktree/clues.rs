//! Signs, in what a check printed or in its code, that it failed for being in a copy.

use std::fs;
use std::path::Path;

use crate::text::{around_mentions, assignment, has_the_word};

/// A path below the checkout with one of these in it is something that a copy borrows.
const BORROWED: [&str; 4] = ["/site-packages", "/bin/python", "/node_modules/", "/target/"];
/// A larger file is not searched for the names of variables.
const SETTINGS_LIMIT: u64 = 1 << 20;

/// Whether `text` has the path of `checkout`, or of one of the project's own files there.
pub(crate) fn names_the_checkout(text: &str, checkout: &Path) -> bool {
    // A path such as `/app` is as likely to be a web server's.
    if checkout.iter().count() <= 2 {
        return false;
    }
    for spelling in spellings(checkout) {
        for after in around_mentions(text, &spelling).into_iter().skip(1) {
            let rest_of_the_path = after.split(char::is_whitespace).next().unwrap_or_default();
            if !BORROWED.iter().any(|part| rest_of_the_path.contains(part)) {
                return true;
            }
        }
    }
    false
}

/// The ways to write `folder` in a script, as with `$HOME/shop`.
fn spellings(folder: &Path) -> Vec<String> {
    let mut spellings = vec![folder.display().to_string()];
    for (name, value) in std::env::vars_os() {
        let Ok(rest) = folder.strip_prefix(&value) else { continue };
        if !rest.as_os_str().is_empty() && rest.is_relative() {
            let name = name.display();
            spellings.push(format!("${name}/{}", rest.display()));
            spellings.push(format!("${{{name}}}/{}", rest.display()));
        }
    }
    spellings
}

/// Whether `text` has the name of `file`, or that of a variable which only this file sets.
pub(crate) fn names_the_file(text: &str, file: &Path) -> bool {
    if has_the_word(text, &file.file_name().unwrap_or_default().to_string_lossy()) {
        return true;
    }
    let is_small = file.metadata().is_ok_and(|metadata| metadata.len() <= SETTINGS_LIMIT);
    if !is_small {
        return false;
    }
    let settings = fs::read_to_string(file).unwrap_or_default();
    settings.lines().filter_map(assignment).any(|(name, _)| {
        // `PORT` or `DEBUG` may be in any output.
        name.contains('_') && std::env::var_os(name).is_none() && has_the_word(text, name)
    })
}
