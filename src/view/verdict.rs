//! The wording of a verdict and of a probe, for cards, endings and `prove`.

use crate::protocol::{Concern, ConcernKind, Evidence, Probe, Section, Tone, Verdict};
use crate::text::{count, safe_line};

/// The heading over `tests.flaky`.
pub(super) const FLAKY: &str = "Flaky: failed and passed on the same code, so no evidence";
/// The heading over `tests.old_failures`.
pub(crate) const OLD_FAILURES: &str = "These fail without the change too";
/// The heading over `tests.known_failures`.
pub(super) const KNOWN_FAILURES: &str =
    "Known failures: they fail without the change too, and do not count";
/// The heading over the concerns that `--intended` has settled.
pub(super) const INTENDED: &str = "Changed on purpose";
const TESTS_NAMED: usize = 5;

impl Evidence {
    /// The verdict, in a sentence or two.
    pub(crate) fn summary(&self) -> String {
        let summary = self.summary_of_checks();
        if self.unchecked.is_empty() {
            return summary;
        }
        let files = count(self.unchecked.len(), "changed source file");
        format!("{summary} No detected test covers {files}.")
    }

    /// Whether anyone but its author has tested the change, where a reader would want to know.
    pub(super) fn who_tested_it(&self) -> Option<String> {
        match &self.challenge {
            Some(challenge) => Some(challenge.summary()),
            None if self.verdict != Verdict::Proven => None,
            None if self.is_self_tested => Some("Nobody but its author has tested it.".into()),
            None => Some("No second agent has challenged it.".into()),
        }
    }

    fn summary_of_checks(&self) -> String {
        let tests = &self.tests;
        match self.verdict {
            Verdict::Proven => match tests.red_to_green.len() {
                1 => "1 test fails without this change and passes with it.".into(),
                number => format!("{number} tests fail without this change and pass with it."),
            },
            Verdict::Passed if let Some(reason) = &self.hollow => {
                format!(
                    "The checks pass, but the tests that turned green show nothing: {}.",
                    safe_line(reason)
                )
            }
            Verdict::Passed if !self.not_established.is_empty() => {
                "The checks pass, but some of the extra test runs gave no result.".into()
            }
            Verdict::Passed if tests.total == 0 => {
                "The checks pass, but they run no test, and ran none before.".into()
            }
            Verdict::Passed if !tests.already_green.is_empty() => match tests.already_green.len() {
                1 => "The checks pass, but the new test passes without the change too.".into(),
                number => format!(
                    "The checks pass, but the {number} new tests pass without the change too."
                ),
            },
            Verdict::Passed => "The checks pass, and no test shows the change.".into(),
            Verdict::Doubtful if self.is_caused_by_the_sandbox() => {
                "The checks pass, but the sandbox may have kept some tests from running.".into()
            }
            Verdict::Doubtful if self.concerns.is_empty() => {
                "The tests changed, and some of the extra test runs gave no result.".into()
            }
            Verdict::Doubtful => {
                format!("The checks pass, with {}.", count(self.concerns.len(), "concern"))
            }
            Verdict::Failed => "A required check fails.".into(),
        }
    }

    /// The verdict with its concerns, what is flaky, and what is not established.
    pub(crate) fn sections(&self) -> Vec<Section> {
        let tests = &self.tests;
        let mut sections = vec![self.verdict_section()];
        if let Some(challenge) = &self.challenge {
            sections.extend(challenge.sections());
        }
        let gaps = self.not_established.iter().map(ToString::to_string);
        sections.extend([
            Section::new(INTENDED, Tone::Plain, self.acknowledged.iter().flat_map(Concern::lines)),
            Section::new(OLD_FAILURES, Tone::Plain, first_few(&tests.old_failures, safe_line)),
            Section::new(
                KNOWN_FAILURES,
                Tone::Warning,
                first_few(&tests.known_failures, safe_line),
            ),
            Section::new(FLAKY, Tone::Warning, first_few(&tests.flaky, safe_line)),
            Section::new("Not established", Tone::Warning, gaps),
        ]);
        sections
    }

    fn verdict_section(&self) -> Section {
        let tone = match self.verdict {
            Verdict::Proven => Tone::Good,
            Verdict::Passed => Tone::Plain,
            Verdict::Doubtful => Tone::Warning,
            Verdict::Failed => Tone::Bad,
        };
        let mut lines = vec![self.summary()];
        // Under any other verdict, a test may have turned green only because it was weakened.
        if self.verdict == Verdict::Proven {
            let proof = first_few(&self.tests.red_to_green, |test| self.how_it_was_red(test));
            lines.extend(proof.iter().map(|line| format!("  {line}")));
        }
        lines.extend(self.who_tested_it());
        lines.extend(self.concerns.iter().flat_map(Concern::lines));
        let an_old_test_fails = self
            .concerns
            .iter()
            .any(|concern| concern.kind == ConcernKind::OldTestFails && concern.path.is_some());
        if an_old_test_fails {
            lines.push("If an expectation changes on purpose, say so with --intended PATH.".into());
        }
        Section::new(format!("Verdict: {}", self.verdict.name()), tone, lines)
    }

    fn how_it_was_red(&self, test: &str) -> String {
        let did_not_build = self.tests.did_not_build.iter().any(|name| name == test);
        let how = if did_not_build { "did not import or compile" } else { "failed" };
        format!("{} ({how} before)", safe_line(test))
    }
}

/// A line for each of the first `tests`, and one that counts the rest.
pub(crate) fn first_few(tests: &[String], line: impl Fn(&str) -> String) -> Vec<String> {
    let mut lines: Vec<_> = tests.iter().take(TESTS_NAMED).map(|test| line(test)).collect();
    if tests.len() > TESTS_NAMED {
        lines.push(format!("and {} more", tests.len() - TESTS_NAMED));
    }
    lines
}

impl Probe {
    /// The hunks that no test needs, and how many could not be tried.
    pub(crate) fn section(&self) -> Section {
        let tried = self.hunks.iter().filter(|hunk| hunk.needed.is_some()).count();
        let hunks = count(tried, "hunk");
        let mut lines = Vec::new();
        for hunk in self.hunks.iter().filter(|hunk| hunk.needed == Some(false)) {
            lines.push(safe_line(&format!("{}:{}  {}", hunk.path, hunk.line, hunk.text)));
        }
        let heading = match lines.len() {
            0 => "Probing".to_owned(),
            spare => format!("No test needs {spare} of {hunks}: each is untested or unneeded"),
        };
        if let Some(why) = &self.stopped {
            let left = self.hunks.len() - tried;
            lines.push(format!("{left} could not be tried: {}.", safe_line(why)));
        } else if tried == 0 {
            lines.push("The change has no code to probe.".into());
        } else if lines.is_empty() {
            lines.push(format!(
                "Without any one of {hunks}, a test fails. That does not show that the change is \
                 right or complete."
            ));
        }
        Section::new(heading, Tone::Plain, lines)
    }
}
