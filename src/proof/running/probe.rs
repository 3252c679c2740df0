//! Taking back one hunk of the code side at a time, to see whether any test misses it.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use similar::{DiffOp, DiffTag};

use super::change::Change;
use super::copies::Copies;
use super::inputs::Inputs;
use crate::checks::runners::is_a_test;
use crate::proof::reading::{SplitFile, Version, diff_lines};
use crate::protocol::Combination::{NewCodeNewTests, OldCodeNewTests};
use crate::protocol::{Probe, ProbedHunk};
use crate::text::first_line;

const BUDGET: Duration = Duration::from_mins(5);
/// Without a hunk, a loop may never end. So the tests get this many times what they took with it.
const TIMEOUT_FACTOR: u32 = 5;
const SHORTEST_WAIT: Duration = Duration::from_secs(20);
const HUNKS_LISTED: usize = 500;
/// Changes that are no further apart than twice this many lines are one hunk.
const CONTEXT: usize = 3;

/// One hunk, and its file as it would be without it.
struct Trial<'a> {
    hunk: ProbedHunk,
    name: &'a Path,
    without: Version,
}

/// Finds the hunks that no test needs, in a change whose required checks have passed.
pub(crate) fn probe(inputs: &Inputs<'_>) -> Result<Probe> {
    let change = Change::of(inputs)?;
    let mut copies = Copies::new(inputs, &change)?;
    Ok(probe_on(&mut copies))
}

/// Does what [`probe`] does, on copies that may exist already.
pub(crate) fn probe_on(copies: &mut Copies<'_>) -> Probe {
    let code_files = copies.change.reading.sides.code_files();
    let mut trials: Vec<_> = code_files.flat_map(trials_in).take(HUNKS_LISTED).collect();
    let stopped = try_each(copies, &mut trials).err().map(|error| format!("{error:#}"));
    Probe { hunks: trials.into_iter().map(|trial| trial.hunk).collect(), stopped }
}

fn trials_in(split: &SplitFile) -> Vec<Trial<'_>> {
    let old = split.text(OldCodeNewTests).unwrap_or_default();
    let new = split.text(NewCodeNewTests).unwrap_or_default();
    let hunks = diff_lines(old, new).grouped_ops(CONTEXT);
    if split.file.old.is_none() || split.file.new.is_none() || hunks.is_empty() {
        let without = split.version(OldCodeNewTests).clone();
        return vec![Trial::new(split, 0, "the whole file", without)];
    }
    let old_lines: Vec<_> = old.split_inclusive('\n').collect();
    let new_lines: Vec<_> = new.split_inclusive('\n').collect();
    hunks.iter().filter_map(|ops| Trial::of_hunk(split, ops, &old_lines, &new_lines)).collect()
}

impl<'a> Trial<'a> {
    fn new(split: &'a SplitFile, line_index: usize, text: &str, without: Version) -> Self {
        let hunk = ProbedHunk {
            path: split.file.path.clone(),
            line: line_index as u32 + 1,
            text: first_line(text, 80),
            needed: None,
        };
        Self { hunk, name: &split.file.name, without }
    }

    fn of_hunk(split: &'a SplitFile, ops: &[DiffOp], old: &[&str], new: &[&str]) -> Option<Self> {
        let first = ops.iter().find(|op| op.tag() != DiffTag::Equal)?;
        let last = ops.iter().rfind(|op| op.tag() != DiffTag::Equal)?;
        let start = first.new_range().start;
        let end = last.new_range().end;
        let old_hunk = old.get(first.old_range().start..last.old_range().end)?;
        let new_hunk = new.get(start..end)?;

        let lines_without = [&new[..start], old_hunk, &new[end..]].concat();
        let without = lines_without.concat();
        let shown = if new_hunk.is_empty() { old_hunk } else { new_hunk };
        Some(Self::new(split, start, &shown.concat(), Version::Mixed(without)))
    }
}

/// Fills in whether each hunk is needed. An error is why the rest were not tried.
fn try_each(copies: &mut Copies<'_>, trials: &mut [Trial<'_>]) -> Result<()> {
    if trials.is_empty() {
        return Ok(());
    }
    let start = Instant::now();
    ensure!(tests_pass(copies, None, Duration::MAX)?, "the tests do not pass on a copy");
    let timeout = (start.elapsed() * TIMEOUT_FACTOR).max(SHORTEST_WAIT);
    let minutes = BUDGET.as_secs() / 60;
    for trial in trials {
        ensure!(start.elapsed() < BUDGET, "the {minutes} minutes for probing ran out");
        trial.hunk.needed = Some(!tests_pass(copies, Some(trial), timeout)?);
    }
    Ok(())
}

/// Whether the tests pass on the new code, less the hunk of `trial` if there is one.
fn tests_pass(
    copies: &mut Copies<'_>,
    trial: Option<&Trial<'_>>,
    timeout: Duration,
) -> Result<bool> {
    let Inputs { request, job, announce, .. } = copies.inputs;
    let tests: Vec<_> = request.checks.iter().filter(|check| is_a_test(check)).collect();
    ensure!(!tests.is_empty(), "no required check runs tests");
    let known: Vec<_> = tests.iter().map(|check| copies.known_failures(check)).collect();

    let (versions, place) = match trial {
        Some(Trial { hunk, name, without }) => {
            (vec![(*name, without.clone())], format!("without {}:{}", hunk.path, hunk.line))
        }
        None => (Vec::new(), "on a copy".to_owned()),
    };
    let copy = copies.altered(NewCodeNewTests, &versions)?;

    let timeout_ms = u64::try_from(timeout.as_millis()).unwrap_or(u64::MAX);
    let mut passed = true;
    for (check, known) in tests.into_iter().zip(known) {
        let mut check = check.clone();
        check.command.timeout_ms = check.command.timeout_ms.min(timeout_ms);
        announce(&check.command, &place);
        passed = if known.is_empty() {
            copy.run_as_written(&check, job).passed()
        } else {
            let mut results =
                copy.run_with_a_report(&check, None, job)?.results.unwrap_or_default();
            results.leave_out(&known);
            results.green
        };
        if !passed {
            break;
        }
    }
    ensure!(!job.is_cancelled(), "it was cancelled");
    Ok(passed)
}
