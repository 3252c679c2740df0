//! Changes to what a check runs: its command, its script or recipe, or a file that these start.

use std::collections::HashSet;

use super::edit::Edit;
use crate::checks::Side;
use crate::checks::language::Language;
use crate::checks::source::{CheckSource, Part, commands_of, sources_of};
use crate::protocol::{Check, Flag, FlagKind, Project};
use crate::text::{first_line, is_test_path};

/// How many characters of a line a flag quotes.
const QUOTED: usize = 80;

/// Returns the flags for required checks that changed, and for those that are new.
pub(super) fn flags(edits: &[Edit<'_>], before: &Project, now: &Project) -> Vec<Flag> {
    let mut flags = Vec::new();
    for check in required_checks(before) {
        let in_files: Vec<_> =
            edits.iter().filter_map(|edit| source_changed(check, edit)).collect();
        if in_files.is_empty() {
            flags.extend(command_changed(check, now));
        }
        flags.extend(in_files);
    }
    for check in required_checks(now) {
        if required_checks(before).all(|old| old.name != check.name) {
            flags.push(check_added(check));
        }
    }
    flags
}

/// The checks whose pass counts towards finishing.
fn required_checks(project: &Project) -> impl Iterator<Item = &Check> {
    project.checks.iter().filter(|check| {
        let covered = project.coverage.get(&check.name).into_iter().flatten();
        covered.chain([&check.name]).any(|name| project.required.contains(name))
    })
}

/// The flag for an edit to the script, the recipe or the file that `check` runs.
fn source_changed(check: &Check, edit: &Edit<'_>) -> Option<Flag> {
    let path = edit.path(Side::Old);
    // A file of tests may gain more, and has rules of its own.
    let holds_tests = is_test_path(path) && Language::of(path).is_some();
    for source in sources_of(check) {
        if holds_tests && matches!(source.part, Part::WholeFile) {
            continue;
        }
        let part = |side| source.extract(edit.text_if(side, |path| source.is_at(path)));
        let old = part(Side::Old);
        let new = part(Side::New);
        if old != new {
            let message = what_it_runs_changed(check, old.as_deref(), new.as_deref());
            return Some(edit.flag(FlagKind::DefinitionChanged, None, message));
        }
    }
    None
}

fn what_it_runs_changed(check: &Check, old: Option<&str>, new: Option<&str>) -> String {
    let difference = difference(old.unwrap_or_default(), new.unwrap_or_default());
    format!("changed what the check `{}` runs: {difference}", check.name)
}

/// The first line that came or went.
fn difference(old: &str, new: &str) -> String {
    match (first_line_only_in(old, new), first_line_only_in(new, old)) {
        (Some(old), Some(new)) => format!("`{old}` became `{new}`"),
        (Some(old), None) => format!("`{old}` is gone"),
        (None, Some(new)) => format!("`{new}` is new"),
        (None, None) => "its lines were rearranged".into(),
    }
}

fn first_line_only_in(text: &str, other: &str) -> Option<String> {
    let known: HashSet<_> = other.lines().map(str::trim).collect();
    let line =
        text.lines().map(str::trim).find(|line| !line.is_empty() && !known.contains(line))?;
    Some(first_line(line, QUOTED))
}

/// The flag for a `check` that is gone `now`, or is defined in another way.
fn command_changed(check: &Check, now: &Project) -> Option<Flag> {
    let name = &check.name;
    let message = match now.checks.iter().find(|new| new.name == *name) {
        None => format!("the check `{name}` is no longer found"),
        Some(new) if new.command != check.command => {
            format!("the check `{name}` was `{}`, and is now `{}`", check.command, new.command)
        }
        Some(new) if new.body != check.body => {
            what_it_runs_changed(check, check.body.as_deref(), new.body.as_deref())
        }
        Some(_) => return None,
    };
    Some(flag_for(check, message))
}

fn check_added(check: &Check) -> Flag {
    let runs = check.body.clone().unwrap_or_else(|| check.command.to_string());
    flag_for(check, format!("added the check `{}`: `{}`", check.name, first_line(&runs, QUOTED)))
}

/// A flag that no one changed file accounts for.
fn flag_for(check: &Check, message: String) -> Flag {
    let source =
        commands_of(check).first().and_then(|words| CheckSource::of(words, &check.command.dir));
    let path = source.and_then(|source| Some(source.paths.last()?.display().to_string()));
    Flag {
        kind: FlagKind::DefinitionChanged,
        path: path.unwrap_or(".".into()),
        line: None,
        message,
    }
}
