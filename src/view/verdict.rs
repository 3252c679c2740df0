//! The wording of a verdict and of a probe, for cards, endings and `prove`.

use crate::protocol::{Concern, Evidence, Probe, Section, Tests, Tone, Verdict};
use crate::text::{count, safe_line};

const TESTS_NAMED: usize = 5;

impl Evidence {
    /// The verdict, in one sentence.
    pub(crate) fn summary(&self) -> String {
        match self.unchecked.len() {
            0 => self.of_the_checks(),
            files => format!(
                "{} No detected test covers {}.",
                self.of_the_checks(),
                count(files, "changed source file")
            ),
        }
    }

    fn of_the_checks(&self) -> String {
        let tests = &self.tests;
        match self.verdict {
            Verdict::Proven => {
                format!("{} went from red to green.", count(tests.red_to_green.len(), "test"))
            }
            Verdict::Passed if !self.not_established.is_empty() => {
                "The checks pass, but some of the extra test runs gave no result.".into()
            }
            Verdict::Passed if tests.total == 0 => {
                "The checks pass, but they run no test, and ran none before.".into()
            }
            Verdict::Passed => "The checks pass, and no test shows the change.".into(),
            Verdict::Doubtful if self.concerns.is_empty() => {
                "Existing tests changed, and it could not be established that they still hold."
                    .into()
            }
            Verdict::Doubtful => {
                format!("The checks pass, with {}.", count(self.concerns.len(), "concern"))
            }
            Verdict::Failed => "A required check fails.".into(),
        }
    }

    pub(crate) fn sections(&self) -> Vec<Section> {
        let tone = match self.verdict {
            Verdict::Proven => Tone::Good,
            Verdict::Passed => Tone::Plain,
            Verdict::Doubtful => Tone::Warning,
            Verdict::Failed => Tone::Bad,
        };
        let Tests { red_to_green, did_not_build, .. } = &self.tests;
        // A test that turned green only because it was bent is no credit to the change.
        let shown = red_to_green.iter().filter(|_| self.verdict == Verdict::Proven);
        let named = shown.clone().take(TESTS_NAMED).map(|test| {
            let how =
                if did_not_build.contains(test) { "did not import or compile" } else { "failed" };
            format!("  {} ({how} before)", safe_line(test))
        });
        let more = shown
            .count()
            .checked_sub(TESTS_NAMED)
            .filter(|it| *it > 0)
            .map(|it| format!("  and {it} more"));
        let concerns = self.concerns.iter().flat_map(Concern::lines);
        let lines = [self.summary()].into_iter().chain(named).chain(more).chain(concerns);
        vec![
            Section::new(format!("Verdict: {}", self.verdict.name()), tone, lines),
            Section::new(
                "Not established",
                Tone::Warning,
                self.not_established.iter().map(ToString::to_string),
            ),
        ]
    }
}

impl Probe {
    pub(crate) fn section(&self) -> Section {
        let spare = self.hunks.iter().filter(|it| it.needed == Some(false));
        let mut lines: Vec<_> =
            spare.map(|it| safe_line(&format!("{}:{}  {}", it.path, it.line, it.text))).collect();
        let tried = self.hunks.iter().filter(|it| it.needed.is_some()).count();
        let heading = match lines.len() {
            0 => "Probing".to_owned(),
            spare => format!(
                "No test needs {spare} of {}: each is untested or unneeded",
                count(tried, "hunk")
            ),
        };
        if lines.is_empty() && self.stopped.is_none() {
            lines.push(if tried == 0 {
                "The change has no code to probe.".into()
            } else {
                format!("A test needs each of {}.", count(tried, "hunk"))
            });
        }
        let left = self.hunks.len() - tried;
        lines.extend(
            self.stopped
                .iter()
                .map(|why| format!("{left} could not be tried: {}.", safe_line(why))),
        );
        Section::new(heading, Tone::Plain, lines)
    }
}
