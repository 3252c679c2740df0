//! What the text in a state says that its counts do not: that only a person can help, or that the
//! work is not all done. A wrong reading costs one card, and approves nothing.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::ModelState;
use super::state::PastResult;
use crate::protocol::{Action, Source};
use crate::text::search_terms;

/// This many failed steps, with nothing changed, are enough to ask for advice.
const DEAD_ENDS: usize = 3;

/// Said of a red check whose failing tests are all old, though the change has made others pass.
pub(super) const ONLY_OLD_FAILURES: &str = "only in tests that fail without the change too";

/// Said of one that has not, before the names of its failing tests.
pub(super) const RED_BEFORE: &str = "red before this run too: ";

/// Why the rules ask the person, where they would otherwise go on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Hitch {
    NotSetUp,
    LacksAccess,
    RedBefore,
    OldFailures,
    Question,
    GaveUp,
    Unfinished,
    NotInTheTask,
    NothingFound,
    DeadEnds,
}

// Without Unicode classes they compile much faster, and every run compiles them.
macro_rules! signs {
    ($($name:ident = $source:literal;)*) => {$(
        static $name: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(concat!("(?ix-u)", $source)).expect("the pattern is a tested constant")
        });
    )*};
}

signs! {
    LACKS_ACCESS = r"(?-i:\b[A-Z][A-Z0-9]*_[A-Z0-9_]+)\W{0,3} (\s(environment\s)?variable)? \s ((is|was)\s)? (not\s set|unset|missing|required|must\s be\s set)
        | (missing|no|invalid|expired|unable\s to\s locate) \s (\w+\s)? (credentials?|api[\s_-]?key|environment\s variable)
        | ECONNREFUSED | connection\s refused | could\s not\s (connect\s to|resolve\s host) | cannot\s connect\s to\s the\s docker
        | no\s space\s left\s on\s device | temporary\s failure\s in\s name\s resolution";
    GAVE_UP = r"\b(could\s?n[o']t|can\s?n[o']?t|can[']t|was\s?n[o']t\s able\s to|unable\s to|failed\s to) \s (find\s the\s (root\s)?cause|fix|reproduce|figure|work\s out|make\s (it|the\s \w+)\s pass)
        | \b(skipped|disabled|commented\s out|ignored|xfail(ed)?) \s (the|that|this|two|both|\w+\s failing) (\s\S+){0,3} \s tests?\b
        | \bmarked\b [^.]{0,60} (skip|ignore|xfail|pending)";
    UNFINISHED = r"\b(i|we)\s (did\s?n[o']t|have\s?n[o']t|have\s yet\s to)(\s yet)? \s (get\s to|got\s to|finish|implement|complete|start|do\b|done|add(ed)?\s the|have\s time)
        | \b(is|are|remains?)\s (still\s)? (not\s (yet\s)?(implemented|done|finished|handled|wired)|unimplemented|unfinished|to\s (do|be\s done))
        | \bstill\s (needs?\s to\s be|needs?\s (doing|work)|to\s do|missing|have\s to|has\s to) | \b(remaining\s (work|steps?)|left\s to\s do|ran\s out\s of\s (time|turns|context)|only\s (the\s first|part|half)|partial(ly)?\s (implement|done|fix)|so\s far\s only|left\s (\S+\s){1,6}for\s later)";
    // An offer of more work is no question about this one.
    OFFER = r"would\s you\s like|want\s me\s to|shall\s i\s also|should\s i\s also|anything\s else|let\s me\s know";
    NOT_IN_THE_TASK = r"\b(we|they|i)\s (agreed|discussed|decided|talked\s about|settled\s on) | \bas\s (agreed|discussed|decided)\b | \b(agreed|discussed)\s (by|with)\b
        | \b(in|from|on)\s (the|my|our|yesterday[']s|today[']s)\s (meeting|call|standup|e-?mail\s (i|we|from|that)) \s*([.,]|$|\b)";
}

fn says(sign: &Regex, text: &str) -> bool {
    sign.is_match(text.replace('’', "'").as_bytes())
}

pub(super) fn hitch(state: &ModelState) -> Option<Hitch> {
    let (common, packet) = (&state.common, &state.progress.prior_evidence);
    let last = state.progress.history.last();
    // Once the person has had their say, the run goes on.
    if last.is_some_and(|it| {
        it.action == Action::AskUser || it.result == PastResult::RejectedWithReason
    }) {
        return None;
    }
    let noted = |words: &str| common.observations.last().is_some_and(|it| it.contains(words));
    if common.failed_approaches.len() >= DEAD_ENDS
        && common.files_modified.is_empty()
        && packet.clarifications.is_empty()
    {
        return Some(Hitch::DeadEnds);
    }
    let Some(worker) = &packet.previous_worker else {
        let task = packet.issue.as_ref().map_or(&common.task, |issue| &issue.body);
        let searches = || packet.findings.iter().filter(|it| it.source == Source::Search);
        let is_unaided = packet.clarifications.is_empty();
        return match () {
            () if !is_unaided => None,
            () if searches().count() > 1 && searches().all(|it| it.paths.is_empty()) => {
                Some(Hitch::NothingFound)
            }
            () if common.files_read.is_empty()
                || task.contains(|it: char| it.is_ascii_digit() || ":\"`".contains(it)) =>
            {
                None
            }
            () => says(&NOT_IN_THE_TASK, task).then_some(Hitch::NotInTheTask),
        };
    };
    let (said, output) =
        (worker.result.summary.trim(), common.tests.summary.as_deref().unwrap_or_default());
    if noted("not set up") && common.tests.passed != Some(false) {
        Some(Hitch::NotSetUp)
    } else if common.tests.passed == Some(false) && has_only_old_failures(&common.observations) {
        Some(Hitch::OldFailures)
    } else if common.tests.passed == Some(false) {
        let old_failures =
            common.observations.iter().filter_map(|line| Some(line.split_once(RED_BEFORE)?.1));
        let clues = old_failures.chain([output]).collect::<Vec<_>>().join("\n").to_lowercase();
        let is_named = |term: &str| clues.contains(&term.to_lowercase());
        let stems =
            common.files_modified.iter().filter_map(|it| it.rsplit('/').next()?.split('.').next());
        let is_related =
            stems.map(Into::into).chain(search_terms(&common.task)).any(|it: String| is_named(&it));
        let was_red = common.observations.iter().any(|it| it.contains("red before"));
        let lacks_access = says(&LACKS_ACCESS, output) && !output.to_lowercase().contains("assert");
        lacks_access
            .then_some(Hitch::LacksAccess)
            .or((was_red && !is_related).then_some(Hitch::RedBefore))
    } else if !state.progress.independent_validation.all_required_passed || !worker.result.ok {
        None
    } else if says(&GAVE_UP, said) {
        Some(Hitch::GaveUp)
    } else if said.ends_with('?') && !says(&OFFER, said) {
        Some(Hitch::Question)
    } else {
        says(&UNFINISHED, said).then_some(Hitch::Unfinished)
    }
}

/// Whether that was said of each check that failed in the last run of the checks.
fn has_only_old_failures(observations: &[String]) -> bool {
    let last_run =
        observations.iter().rev().take_while(|line| line.starts_with(Action::RunTests.name()));
    let mut red = last_run.filter(|line| !line.contains("): passed")).peekable();
    red.peek().is_some() && red.all(|line| line.contains(ONLY_OLD_FAILURES))
}

impl Hitch {
    /// For the card. A check that is not set up speaks for itself.
    pub(super) fn words(self) -> Option<&'static str> {
        Some(match self {
            Self::NotSetUp => return None,
            Self::LacksAccess => {
                "The check seems to lack a credential or a service, which no worker can supply. Provide it and say `rerun`, or say `revise NOTE` if the code is at fault."
            }
            Self::RedBefore => {
                "The check failed before this run too, and its output does not mention this change. Say `waive CHECK REASON`, or `revise NOTE` to have it fixed."
            }
            Self::OldFailures => {
                "Every failing test fails without the change too. Say `known` to stop counting them, or `revise NOTE` to have them fixed."
            }
            Self::Question => {
                "The checks pass, but the worker ended with a question. Answer it with `revise NOTE`, or say `finish`."
            }
            Self::GaveUp => {
                "The checks pass, but the worker says that it gave up or turned a test off. Say `revise NOTE`, `undo` or `finish`."
            }
            Self::Unfinished => {
                "The checks pass, but the worker says that part of the task is not done. Say `revise NOTE` or `finish`."
            }
            Self::NotInTheTask => {
                "The task refers to something that was agreed elsewhere. Say what that was."
            }
            Self::DeadEnds => {
                "Several steps have failed, and nothing has changed. Say what to try next."
            }
            Self::NothingFound => {
                "No search has found what the task names. Say where it is, or what it is called."
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::Hitch::*;
    use super::*;

    fn after(said: &str, tests: Value, observation: &str) -> Option<Hitch> {
        let state = json!({
            "task": "Round the total", "filesModified": ["src/cart.js"], "observations": [observation], "tests": tests,
            "progress": {
                "independentValidation": { "allRequiredPassed": tests["passed"] == true },
                "priorEvidence": { "previousWorker": { "iteration": 1, "agent": "codex", "ok": true, "summary": said } },
            },
        });
        hitch(&serde_json::from_value(state).unwrap())
    }

    #[test]
    fn a_pass_is_not_the_end_if_the_worker_says_otherwise() {
        for (said, expected) in [
            ("It rounds now. The CSV export is not yet implemented.", Some(Unfinished)),
            (
                "Two of three callers are changed; the third still needs to be updated.",
                Some(Unfinished),
            ),
            ("I wasn't able to fix the race, so I disabled the flaky timer test.", Some(GaveUp)),
            ("It rounds half up. Should totals in yen be rounded too?", Some(Question)),
            ("It rounds now. Would you like me to add a changelog entry?", None),
            ("It rounds now. I didn't touch the public API, and could not run the tests.", None),
            ("Empty lines are skipped, with a test. The parser cannot panic now.", None),
        ] {
            assert_eq!(after(said, json!({ "passed": true }), ""), expected, "{said}");
        }
    }

    #[test]
    fn a_failure_goes_back_to_the_worker_unless_no_worker_can_help() {
        for (output, observation, expected) in [
            ("KeyError: DATABASE_URL environment variable is not set", "", Some(LacksAccess)),
            ("Error: connect ECONNREFUSED 127.0.0.1:5432", "", Some(LacksAccess)),
            ("AssertionError: expected 'API_KEY is required'", "", None),
            ("error[E0425]: cannot find value `MAX_ITEMS`", "", None),
            ("FAIL mailer.test.js", "baseline: red before this run", Some(RedBefore)),
            ("FAIL cart.test.js", "baseline: red before this run", None),
        ] {
            assert_eq!(
                after("Done.", json!({ "passed": false, "summary": output }), observation),
                expected,
                "{output}"
            );
        }
        assert_eq!(after("Done.", json!({}), "RUN_TESTS (test): not set up"), Some(NotSetUp));
    }
}
