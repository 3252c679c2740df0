//! Having the tests run in the four combinations, and telling people and agents what they showed.

use super::{Checklist, Go, RunRecord, Scope};
use crate::protocol::*;
use crate::text::{count, safe_line};

pub(crate) const LACKS_PROOF: &str =
    "Proof is required, and no test fails without this change and passes with it.";
pub(crate) const PROBE_HELP: &str = "find the hunks that no test needs";
const TESTS_NAMED: usize = 5;

impl Checklist<'_> {
    /// What a proof of these checks may run, if the run makes any.
    pub(crate) fn proof_request(&self) -> Option<ProofRequest> {
        let request = self.record.proof_request(self.checks());
        (self.record.proof.mode != Proving::Off && !request.checks.is_empty()).then_some(request)
    }
}

impl Scope<'_> {
    /// Makes the extra runs for the current tree, unless they have been made. One that cannot be made
    /// stops nothing: the text flags then decide.
    pub(crate) fn prove(self, request: &ProofRequest) -> Go<()> {
        let name = Key::Proof.then(Key::Nth(self.record.checks.generation as usize));
        if self.has(&name) || !self.record.has_proven(request) {
            self.outcome(&name, || {
                Ok(Request::new("proof", Effect::Prove(request.clone()), self.authority))
            })?;
        }
        Ok(())
    }

    pub(crate) fn probe(self, request: ProofRequest) -> Go<()> {
        self.outcome(Key::Probe, || {
            Ok(Request::new("probe", Effect::Probe(request), self.authority))
        })
        .map(drop)
    }
}

impl RunRecord {
    /// What a builder or a reviewer is told of the evidence, if it has a fault.
    pub(crate) fn doubts_for_an_agent(&self) -> String {
        let doubts = self.evidence().map(Evidence::doubts).unwrap_or_default();
        let lacking = (self.evidence().is_some() && self.lacks_proof())
            .then(|| format!("{LACKS_PROOF} Add one."));
        doubts.into_iter().chain(lacking).collect::<Vec<_>>().join("\n")
    }
}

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
