//! The wording of what a challenge showed.

use crate::protocol::{ChallengeResult, ChallengeTest, Meaning, Section, Tone, Trial};
use crate::text::{count, first_line, safe_line, truncate};

const SOURCE_LIMIT: usize = 2000;
const TESTS_LISTED: usize = 30;

impl ChallengeResult {
    /// What the challenge came to, in a sentence.
    pub(crate) fn summary(&self) -> String {
        let engine = safe_line(&self.engine);
        let counted: Vec<_> = self.tests.iter().filter(|test| test.counts()).collect();
        if counted.is_empty() {
            return format!(
                "The challenge by {engine} gave no test that counts, so it changes nothing."
            );
        }
        let rest = match self.tests.len() - counted.len() {
            0 => String::new(),
            uncounted => format!(" {} did not count.", count(uncounted, "other")),
        };
        format!(
            "{engine} challenged it with {}: {}.{rest}",
            count(counted.len(), "test"),
            self.tally(&counted)
        )
    }

    /// How the `counted` tests did, such as `1 fails, and 2 pass only with the change`.
    fn tally(&self, counted: &[&ChallengeTest]) -> String {
        let dismissed = counted.iter().filter(|test| test.dismissed).count();
        let evidence = counted.iter().filter(|test| test.meaning() == Meaning::Evidence).count();

        let mut clauses = Vec::new();
        match dismissed {
            0 => {}
            1 => clauses.push("1 was dismissed".into()),
            _ => clauses.push(format!("{dismissed} were dismissed")),
        }
        clauses.push(match self.failing().count() {
            0 if dismissed > 0 => "no other fails".to_owned(),
            0 => "none fails now".into(),
            1 => "1 fails".into(),
            failing => format!("{failing} fail"),
        });
        match evidence {
            0 => {}
            1 => clauses.push("1 passes only with the change".into()),
            _ => clauses.push(format!("{evidence} pass only with the change")),
        }
        clauses.join(", and ")
    }

    /// A line for each test, and the source of those that fail.
    pub(super) fn sections(&self) -> Vec<Section> {
        let mut lines = Vec::new();
        if let Some(problem) = &self.problem {
            lines.push(safe_line(&first_line(problem, 300)));
        }

        let mut tests: Vec<_> = self.tests.iter().collect();
        tests.sort_by_key(|test| !test.is_an_objection());
        for test in tests.iter().take(TESTS_LISTED) {
            lines.push(safe_line(&format!("{}: {}", test.test, test.outcome())));
            let max_lines = if test.is_an_objection() { usize::MAX } else { 1 };
            for line in test.message.lines().take(max_lines) {
                lines.push(safe_line(&format!("  {line}")));
            }
        }
        if tests.len() > TESTS_LISTED {
            lines.push(format!("and {} more", tests.len() - TESTS_LISTED));
        }

        let mut sections = vec![Section::new("The challenge", Tone::Plain, lines)];
        for file in self.failing_files() {
            let heading = format!("The challenger's {}", safe_line(&file.path));
            sections.push(Section::quote(heading, &truncate(&file.text, SOURCE_LIMIT)));
        }
        sections
    }
}

impl ChallengeTest {
    fn counts(&self) -> bool {
        matches!(self.new, Trial::Passed | Trial::Failed)
    }

    /// How it did on both versions, in a few words.
    pub(super) fn outcome(&self) -> &'static str {
        match (self.old, self.new) {
            (_, Trial::Failed) if self.dismissed => "fails, and was dismissed",
            (Trial::Passed, Trial::Failed) => "passes without the change, and fails with it",
            (Trial::Failed, Trial::Failed) => "fails with and without the change",
            (_, Trial::Failed) => "fails with the change",
            (Trial::Failed, Trial::Passed) => "fails without the change, and passes with it",
            (Trial::Passed, Trial::Passed) => "passes with and without the change",
            (_, Trial::Passed) => "passes, and has no steady result without the change",
            (_, Trial::Flaky) => "is flaky, so it counts for nothing",
            (_, Trial::DidNotBuild) => "does not build, so it counts for nothing",
            (_, Trial::MissingName) => "uses a name that never existed, so it counts for nothing",
            (_, Trial::NotRun) => "was not run by any check, so it counts for nothing",
        }
    }
}
