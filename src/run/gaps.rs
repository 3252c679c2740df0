//! Whether a command fails only because the worktree lacks something that the user's checkout has.
//!
//! It is run again in throw-away copies, with and without the ignored files and the neighbours. If
//! those change how it ends or silence a complaint, halving them finds which ones do.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::RunFolder;
use crate::git::{self, Worktree};
use crate::process::Environment;
use crate::protocol::{CommandReport, Exit, RepoConfig};
use crate::view::format::list;
use crate::worktree::copy_worktree;

/// The most that is copied for a comparison, smallest first.
const LIMIT: u64 = 1 << 30;
/// After this long, all that is still suspected is named.
const NARROWING: Duration = Duration::from_mins(2);

pub(super) struct Comparison<'a> {
    pub(super) worktree: &'a Worktree,
    pub(super) folder: &'a RunFolder,
    pub(super) config: &'a RepoConfig,
    pub(super) environment: &'a Environment,
    /// Runs the command in a copy of the project's folder, with its log at the last path.
    pub(super) run: &'a dyn Fn(&Path, &Environment, &Path) -> CommandReport,
}

/// How a command ended, and its lines without the numbers and places that differ from run to run.
struct Behaviour {
    exit: Exit,
    lines: BTreeSet<String>,
}

impl Behaviour {
    fn of(report: &CommandReport, top: &Path) -> Self {
        let places = top.ancestors().take_while(|it| it.parent().is_some());
        let text =
            places.fold(report.output.clone(), |text, it| text.replace(&*it.to_string_lossy(), ""));
        let words = |line: &str| {
            let words = line.split(|it: char| !it.is_alphanumeric());
            let words = words.filter(|word| !word.is_empty() && !word.contains(char::is_numeric));
            words.collect::<Vec<_>>().join(" ")
        };
        let exit = match report.exit {
            Exit::NotStarted(_) => Exit::NotStarted(String::new()),
            ref exit => exit.clone(),
        };
        Self { exit, lines: text.lines().map(words).filter(|line| !line.is_empty()).collect() }
    }
}

impl Comparison<'_> {
    /// What is missing and what to do, if the failure that was `seen` comes of a gap.
    pub(super) fn explain(&self, command: &str, seen: &CommandReport) -> Result<Option<String>> {
        if !matches!(seen.exit, Exit::Code(1..) | Exit::NotStarted(_)) {
            return Ok(None);
        }
        let said = format!("{command}\n{}", seen.output);
        let suspects = self.suspects(&said)?;
        if suspects.is_empty() {
            return Ok(None);
        }
        let (seen, with) = (Behaviour::of(seen, &self.worktree.top), self.trial(&suspects)?);
        let is_silent = seen.lines.is_empty();
        if seen.exit == with.exit && seen.lines.is_subset(&with.lines) && !is_silent {
            return Ok(None);
        }
        // Only what holds in two runs out of two counts, on either side.
        let without = self.trial(&[])?;
        let mut complaints = &(&seen.lines & &without.lines) - &with.lines;
        let mut news = if is_silent { &with.lines - &without.lines } else { BTreeSet::new() };
        let differs = |complaints: &BTreeSet<_>, news: &BTreeSet<_>| {
            with.exit != seen.exit || !complaints.is_empty() || !news.is_empty()
        };
        if without.exit != seen.exit || !differs(&complaints, &news) {
            return Ok(None);
        }
        let again = self.trial(&suspects)?;
        (complaints, news) = (&complaints - &again.lines, &news & &again.lines);
        if again.exit != with.exit || !differs(&complaints, &news) {
            return Ok(None);
        }
        let start = Instant::now();
        let is_enough = |some: &[PathBuf]| {
            start.elapsed() < NARROWING
                && self.trial(some).is_ok_and(|it| {
                    it.exit == with.exit
                        && it.lines.is_disjoint(&complaints)
                        && it.lines.is_superset(&news)
                })
        };
        Ok(Some(self.advice(&needed(&suspects, &[], &is_enough))))
    }

    /// What the checkout has and the worktree lacks. Those that `said` names come first.
    fn suspects(&self, said: &str) -> Result<Vec<PathBuf>> {
        let Self { worktree, config, .. } = self;
        let ignored = worktree.lacking_ignored()?.into_iter().map(|it| worktree.checkout.join(it));
        let not_needed: Vec<_> = config.not_needed.iter().map(|it| worktree.original(it)).collect();
        let all = ignored.chain(worktree.lacking_neighbours(said)?);
        let all = all.filter(|path| !not_needed.iter().any(|it| path.starts_with(it)));
        let mut sized: Vec<_> = all.map(|path| (git::size_beside(&path, LIMIT), path)).collect();
        sized.sort();
        let mut room = LIMIT;
        let fits = |(size, path): (Option<u64>, PathBuf)| {
            room = room.checked_sub(size?)?;
            Some(path)
        };
        let mut suspects: Vec<_> = sized.into_iter().filter_map(fits).collect();
        suspects.sort_by_key(|path| {
            !path.file_name().is_some_and(|it| said.contains(&*it.to_string_lossy()))
        });
        Ok(suspects)
    }

    fn trial(&self, extras: &[PathBuf]) -> Result<Behaviour> {
        let Self { worktree, config, .. } = self;
        let neighbours = config.neighbours.iter().map(|it| worktree.original(it));
        let extras: Vec<_> = neighbours.chain(extras.iter().cloned()).collect();
        let scratch = self.folder.scratch()?;
        let top: PathBuf = scratch
            .path()
            .join("copy")
            .iter()
            .chain(&git::nest(&worktree.checkout, &extras))
            .collect();
        let environment =
            copy_worktree(worktree, [&top, &scratch.path().join("virtualenv")], self.environment)?;
        extras.iter().try_for_each(|path| git::copy_beside(path, &worktree.checkout, &top))?;
        let report = (self.run)(
            &top.join(&worktree.start.prefix),
            &environment.writing(scratch.path()),
            &scratch.path().join("log"),
        );
        ensure!(report.exit != Exit::Cancelled, "cancelled");
        Ok(Behaviour::of(&report, &top))
    }

    fn advice(&self, missing: &[PathBuf]) -> String {
        let (config, root) = (self.config, self.worktree.original(Path::new("")));
        let seen_from_root = |path: &PathBuf| {
            let ups = root.ancestors().take_while(|it| !path.starts_with(it)).count();
            let below = root.ancestors().nth(ups).and_then(|it| path.strip_prefix(it).ok());
            format!("{}{}", "../".repeat(ups), below.unwrap_or(path).display())
        };
        let names: Vec<_> = missing.iter().map(seen_from_root).collect();
        let (outside, inside): (Vec<_>, Vec<_>) =
            names.iter().cloned().partition(|it| it.starts_with("../"));
        let shown = |paths: &[PathBuf]| paths.iter().map(|it| it.display().to_string()).collect();
        let line = |key: &str, old: Vec<String>, new: Vec<String>| match new.is_empty() {
            true => String::new(),
            false => format!("\n  {key} = {}", toml::Value::from([old, new].concat())),
        };
        format!(
            "it needs {}, which your checkout has and the worktree lacks. Put this at the top of \
             dev-agent.toml, and start again:{}{}\nIf a command makes what is missing, add that \
             command to `setup` instead. If the failure is right without it, use this:{}",
            list(&names),
            line(
                "copy",
                config.copy.clone(),
                inside.iter().map(|it| globset::escape(it)).collect()
            ),
            line("neighbours", shown(&config.neighbours), outside),
            line("not_needed", shown(&config.not_needed), names.clone()),
        )
    }
}

/// Those of `suspects` that cannot be spared, given that all of them and `given` are enough.
fn needed<T: Clone>(suspects: &[T], given: &[T], is_enough: &dyn Fn(&[T]) -> bool) -> Vec<T> {
    if suspects.len() < 2 {
        return suspects.to_vec();
    }
    let (first, second) = suspects.split_at(suspects.len() / 2);
    if let Some(half) = [first, second].into_iter().find(|half| is_enough(&[given, half].concat()))
    {
        return needed(half, given, is_enough);
    }
    let first = needed(first, &[given, second].concat(), is_enough);
    let second = needed(second, &[given, &first].concat(), is_enough);
    [first, second].concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn halving_finds_exactly_what_is_needed() {
        let all: Vec<u32> = (0..7).collect();
        for set in 1..1_u32 << all.len() {
            let wanted: Vec<_> = all.iter().copied().filter(|it| set >> it & 1 == 1).collect();
            let is_enough = |some: &[u32]| wanted.iter().all(|it| some.contains(it));
            assert_eq!(super::needed(&all, &[], &is_enough), wanted);
        }
    }
}
