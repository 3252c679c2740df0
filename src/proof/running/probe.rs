//! Taking back one hunk of the code side at a time, to see whether any test misses it.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use similar::{DiffTag, TextDiff};

use super::{Labs, Prover};
use crate::checks::runners::is_a_test;
use crate::proof::reading::Version;
use crate::protocol::Combination::*;
use crate::protocol::{Check, Command, Probe, ProbedHunk};
use crate::text::first_line;

const BUDGET: Duration = Duration::from_mins(5);
/// Without a hunk, a loop may never end.
const PATIENCE: u32 = 5;
const SHORTEST_WAIT: Duration = Duration::from_secs(20);
const HUNKS_LISTED: usize = 500;

impl Labs<'_> {
    pub(crate) fn probe(&mut self) -> Probe {
        let mut trials = Vec::new();
        for split in self.change.sides.0.iter().filter(|it| it.changes_code()) {
            let [old, new] =
                [OldCodeNewTests, NewCodeNewTests].map(|it| split.text(it).unwrap_or_default());
            let hunk = |line: usize, text: &str| ProbedHunk {
                path: split.file.path.clone(),
                line: line as u32 + 1,
                text: first_line(text, 80),
                needed: None,
            };
            let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
            let (groups, name) = (diff.grouped_ops(3), &split.file.name);
            let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
            if split.file.old.is_none() || split.file.new.is_none() || groups.is_empty() {
                trials.push((
                    hunk(0, "the whole file"),
                    name,
                    split.version(OldCodeNewTests).clone(),
                ));
                continue;
            }
            for ops in groups {
                let changed: Vec<_> = ops.iter().filter(|op| op.tag() != DiffTag::Equal).collect();
                let Some((first, last)) = changed.first().zip(changed.last()) else { continue };
                let (was, now) = (
                    first.old_range().start..last.old_range().end,
                    first.new_range().start..last.new_range().end,
                );
                let parts = new.get(..now.start).zip(old.get(was)).zip(new.get(now.end..));
                let Some(((before, was), after)) = parts else { continue };
                let shown = if now.is_empty() { was.concat() } else { new[now.clone()].concat() };
                trials.push((
                    hunk(now.start, &shown),
                    name,
                    Version::Mixed([before, was, after].concat().concat()),
                ));
            }
        }
        trials.truncate(HUNKS_LISTED);
        let mut try_each = || {
            let start = Instant::now();
            ensure!(
                trials.is_empty() || self.passes(None, "on a copy", None)?,
                "the tests do not pass on a copy"
            );
            let patience = (start.elapsed() * PATIENCE).max(SHORTEST_WAIT);
            for (hunk, name, version) in &mut trials {
                ensure!(
                    start.elapsed() < BUDGET,
                    "the {} minutes for probing ran out",
                    BUDGET.as_secs() / 60
                );
                let place = format!("without {}:{}", hunk.path, hunk.line);
                hunk.needed = Some(!self.passes(Some((name, version)), &place, Some(patience))?);
            }
            Ok(())
        };
        let stopped = try_each().err().map(|error: anyhow::Error| format!("{error:#}"));
        Probe { hunks: trials.into_iter().map(|(hunk, ..)| hunk).collect(), stopped }
    }

    fn passes(
        &mut self,
        but: Option<(&std::path::Path, &Version)>,
        place: &str,
        patience: Option<Duration>,
    ) -> Result<bool> {
        let Prover { request, job, announce, .. } = self.prover;
        let tests: Vec<_> = request.checks.iter().filter(|it| is_a_test(it)).collect();
        ensure!(!tests.is_empty(), "no required check runs tests");
        let lab = self.lab(NewCodeNewTests)?;
        but.map(|(name, version)| lab.put(name, version)).transpose()?;
        let passes = tests.into_iter().all(|check| {
            let timeout_ms =
                patience.map_or(u64::MAX, |it| it.as_millis() as u64).min(check.command.timeout_ms);
            let check =
                Check { command: Command { timeout_ms, ..check.command.clone() }, ..check.clone() };
            announce(&check.command, place);
            lab.run_plainly(&check, job).report.exit.is_success()
        });
        ensure!(!job.is_cancelled(), "it was cancelled");
        Ok(passes)
    }
}
