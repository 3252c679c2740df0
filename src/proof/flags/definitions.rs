//! Changes to what a check runs: its command, its script or recipe, or a file that these start.

use std::collections::HashSet;
use std::path::Path;

use super::edit::Edit;
use crate::checks::Side;
use crate::checks::language::Language;
use crate::checks::source::{CheckSource, Part, commands_of};
use crate::protocol::{Check, Flag, FlagKind, Project};
use crate::text::{first_line, is_test_path};

const QUOTED: usize = 80;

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
    let is_new = |check: &&Check| !required_checks(before).any(|old| old.name == check.name);
    flags.extend(required_checks(now).filter(is_new).map(|check| {
        let runs = check.body.clone().unwrap_or_else(|| check.command.to_string());
        flag_for(
            check,
            format!("added the check `{}`: `{}`", check.name, first_line(&runs, QUOTED)),
        )
    }));
    flags
}

/// The checks whose pass counts towards finishing.
fn required_checks(project: &Project) -> impl Iterator<Item = &Check> {
    project.checks.iter().filter(|check| {
        let covered = project.coverage.get(&check.name).into_iter().flatten();
        covered.chain([&check.name]).any(|name| project.required.contains(name))
    })
}

fn source_changed(check: &Check, edit: &Edit<'_>) -> Option<Flag> {
    let commands = commands_of(check);
    let mut sources =
        commands.iter().filter_map(|words| CheckSource::of(words, &check.command.dir));
    sources.find_map(|source| {
        let is_source = |path: &str| source.paths.iter().any(|known| known == Path::new(path));
        let is_whole_file = matches!(source.part, Part::WholeFile);
        // A file of tests may gain more, and has rules of its own.
        let path = edit.path(Side::Old);
        if is_whole_file && is_test_path(path) && Language::of(path).is_some() {
            return None;
        }
        let [old, new] =
            [Side::Old, Side::New].map(|side| source.extract(edit.text_if(side, is_source)));
        if old == new {
            return None;
        }
        let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
        let message =
            format!("changed what the check `{}` runs: {}", check.name, difference(&old, &new));
        Some(edit.flag(FlagKind::DefinitionChanged, None, message))
    })
}

/// The first line that came or went.
fn difference(old: &str, new: &str) -> String {
    let only_in = |text: &str, other: &str| {
        let known: HashSet<_> = other.lines().map(str::trim).collect();
        let mut lines = text.lines().map(str::trim);
        lines
            .find(|line| !line.is_empty() && !known.contains(line))
            .map(|line| first_line(line, QUOTED))
    };
    match (only_in(old, new), only_in(new, old)) {
        (Some(old), Some(new)) => format!("`{old}` became `{new}`"),
        (Some(old), None) => format!("`{old}` is gone"),
        (None, Some(new)) => format!("`{new}` is new"),
        (None, None) => "its lines were rearranged".into(),
    }
}

fn command_changed(check: &Check, now: &Project) -> Option<Flag> {
    let name = &check.name;
    let message = match now.checks.iter().find(|new| new.name == *name) {
        None => format!("the check `{name}` is no longer found"),
        Some(new) if new.command != check.command => {
            format!("the check `{name}` was `{}`, and is now `{}`", check.command, new.command)
        }
        Some(new) if new.body != check.body => {
            let [old, new] = [check, new].map(|check| check.body.as_deref().unwrap_or_default());
            format!("changed what the check `{name}` runs: {}", difference(old, new))
        }
        Some(_) => return None,
    };
    Some(flag_for(check, message))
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
