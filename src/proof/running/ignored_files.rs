//! Whether the change makes the checks depend on one of the person's ignored files, which a fresh clone
//! would lack.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::copies::Copies;
use crate::checks::language::Language;
use crate::checks::runners::{Results, TestId};
use crate::git;
use crate::proof::reading::ChangedFile;
use crate::protocol::Combination::{NewCodeNewTests, OldCodeOldTests};
use crate::protocol::{Check, Concern, ConcernKind};
use crate::text::has_the_word;
use crate::view::format::some_of;
use crate::worktree::{Without, holds_dependencies};

/// How many of the files are tried one by one, at a cost of up to four runs each.
const MOST_TRIED_ALONE: usize = 10;

/// Returns a concern if a check fails without the ignored files that the change newly names, and
/// the base does the same with and without them.
pub(super) fn try_without_newly_named(copies: &mut Copies<'_>) -> Option<Concern> {
    let mut suspects = copies.ignored.clone();
    suspects.retain(|path| is_a_suspect(path, copies));
    if suspects.is_empty() || copies.needs_written.is_some() {
        return None;
    }
    let usual = copies.without();
    let concern = find_a_new_need(copies, &suspects, &usual);
    copies.use_copies_without(&usual);
    concern.unwrap_or_else(|error| {
        let message = format!("the checks could not be run without ignored files ({error:#})");
        Some(Concern::new(ConcernKind::NotInCommit, message))
    })
}

fn find_a_new_need(
    copies: &mut Copies<'_>,
    suspects: &[PathBuf],
    usual: &Without,
) -> Result<Option<Concern>> {
    copies.use_copies_without(&Without { absent: suspects.to_vec(), ..usual.clone() });
    let Some(check) = first_failing_check(copies)? else { return Ok(None) };
    if base_is_the_same_on(copies, check, usual)? {
        return Ok(Some(needs_ignored_files(check, suspects)));
    }

    // One that the base needs too must not hide another that only the change needs.
    if suspects.len() > 1 {
        for suspect in suspects.iter().take(MOST_TRIED_ALONE) {
            if let Some(concern) = find_a_new_need(copies, std::slice::from_ref(suspect), usual)? {
                return Ok(Some(concern));
            }
        }
    }
    Ok(None)
}

/// Finds a required check that fails twice on the present copy.
fn first_failing_check<'a>(copies: &mut Copies<'a>) -> Result<Option<&'a Check>> {
    let inputs = copies.inputs;
    for check in &inputs.request.checks {
        let first = copies.run(check, NewCodeNewTests)?;
        if first.passed() {
            continue;
        }
        if !copies.run(check, NewCodeNewTests)?.passed() {
            return Ok(Some(check));
        }
        copies.remember_failure(check, &first);
    }
    Ok(None)
}

fn is_a_suspect(path: &Path, copies: &Copies<'_>) -> bool {
    let full = copies.inputs.copier.snapshots.top().join(path);
    if holds_dependencies(&full) || git::is_a_cache(path) || git::is_built(&full) {
        return false;
    }
    let mut changed = copies.change.reading.sides.files.iter();
    changed.any(|split| newly_names(&split.file, path))
}

/// Whether `file` names the ignored `path` somewhere that it did not before.
fn newly_names(file: &ChangedFile, path: &Path) -> bool {
    let old = file.old.as_deref().unwrap_or_default();
    let new = file.new.as_deref().unwrap_or_default();
    let stem = path.file_prefix().unwrap_or_default().to_string_lossy();
    if !has_the_word(new, &stem) {
        return false;
    }
    if !has_the_word(old, &stem) {
        return true;
    }
    // The stem is a word of this file already, such as `rules`. Each suspect costs a run of the
    // checks, so a new line must use it as a path or a module.
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_a_module = Language::of(&name).is_some();
    let paths = [format!("{stem}/"), format!("/{stem}"), format!("\"{stem}"), format!("'{stem}")];
    let old_lines: HashSet<_> = old.lines().collect();
    new.lines().filter(|line| !old_lines.contains(line) && has_the_word(line, &stem)).any(|line| {
        is_a_module
            || (name != stem && line.contains(&*name))
            || paths.iter().any(|path| line.contains(path))
    })
}

/// Whether `check` does the same on the base in the present copy, and in one that is `without`
/// other things.
fn base_is_the_same_on(copies: &mut Copies<'_>, check: &Check, without: &Without) -> Result<bool> {
    let on_this_copy = copies.run(check, OldCodeOldTests)?.results.map(RunSummary::of);
    copies.use_copies_without(without);
    let on_the_other = copies.run(check, OldCodeOldTests)?.results.map(RunSummary::of);
    Ok(on_this_copy == on_the_other)
}

/// What two runs have in common if they went the same way.
#[derive(PartialEq)]
enum RunSummary {
    /// With whether each test failed.
    ByTest {
        green: bool,
        failed: BTreeMap<TestId, bool>,
    },
    AsAWhole {
        green: bool,
        complaint: String,
    },
}

impl RunSummary {
    fn of(results: Results) -> Self {
        let Results { green, tests, complaint, .. } = results;
        let Some(tests) = tests else { return Self::AsAWhole { green, complaint } };
        let failed = tests.into_iter().map(|(id, state)| (id, state.is_failed())).collect();
        Self::ByTest { green, failed }
    }
}

fn needs_ignored_files(check: &Check, files: &[PathBuf]) -> Concern {
    let names = files.iter().map(|path| path.display().to_string());
    let message = format!(
        "`{}` passes only with files that git ignores, which it did not need before. \
         It needs at least one of: {}",
        check.name,
        some_of(names, files.len())
    );
    Concern::new(ConcernKind::NotInCommit, message)
}
