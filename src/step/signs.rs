//! What the text in a state says that its counts do not: that only a person can help, or that the
//! work is not all done. A wrong reading costs one card, and approves nothing.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::ModelState;
use super::state::{CommonState, PastResult};
use crate::protocol::{Action, Source};
use crate::text::search_terms;

/// This many failed steps, with nothing changed, are enough to ask for advice.
const DEAD_ENDS: usize = 3;

/// Marks a failed check whose failing tests all failed before, though the change made others pass.
pub(super) const ONLY_OLD_FAILURES: &str = "only in tests that fail without the change too";

/// Marks such a check where the change made no other test pass. The failing tests' names follow.
pub(super) const RED_BEFORE: &str = "red before this run too: ";

/// Something that the text of a state reveals, and that keeps the rules from going on as usual.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Problem {
    /// A check could not start.
    NotSetUp,
    /// A check lacks a credential or a service.
    LacksAccess,
    /// A check failed before the run too, and its output does not mention the change.
    RedBefore,
    /// Every failing test fails without the change too.
    OldFailures,
    /// The worker ended with a question.
    Question,
    /// The worker says that it gave up, or turned a test off.
    GaveUp,
    /// The worker says that part of the task is not done.
    Unfinished,
    /// The task refers to something that was agreed elsewhere.
    NotInTheTask,
    /// No search has found anything.
    NothingFound,
    /// Several steps have failed, and nothing has changed.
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

fn shows(text: &str, sign: &Regex) -> bool {
    sign.is_match(text.replace('’', "'").as_bytes())
}

/// Looks through the task, the checks' output and the worker's last words for a [`Problem`].
pub(super) fn find_problem(state: &ModelState) -> Option<Problem> {
    let common = &state.common;
    let packet = &state.progress.prior_evidence;

    // Once the person has had their say, the run goes on.
    if let Some(last) = state.progress.history.last()
        && (last.action == Action::AskUser || last.result == PastResult::RejectedWithReason)
    {
        return None;
    }
    if common.failed_approaches.len() >= DEAD_ENDS
        && common.files_modified.is_empty()
        && packet.clarifications.is_empty()
    {
        return Some(Problem::DeadEnds);
    }
    let Some(worker) = &packet.previous_worker else {
        return problem_with_the_task(state);
    };

    if common.tests.passed == Some(false) {
        return problem_with_a_failed_check(common);
    }
    if common.observations.last().is_some_and(|line| line.contains("not set up")) {
        return Some(Problem::NotSetUp);
    }
    if state.progress.independent_validation.all_required_passed && worker.result.ok {
        return problem_in_the_summary(worker.result.summary.trim());
    }
    None
}

/// Looks for a reason not to call the first worker yet.
fn problem_with_the_task(state: &ModelState) -> Option<Problem> {
    let packet = &state.progress.prior_evidence;
    if !packet.clarifications.is_empty() {
        return None;
    }

    let searches: Vec<_> =
        packet.findings.iter().filter(|finding| finding.source == Source::Search).collect();
    if searches.len() > 1 && searches.iter().all(|search| search.paths.is_empty()) {
        return Some(Problem::NothingFound);
    }

    let task = match &packet.issue {
        Some(issue) => &issue.body,
        None => &state.common.task,
    };
    let gives_details = task.chars().any(|c| c.is_ascii_digit() || ":\"`".contains(c));
    if state.common.files_read.is_empty() || gives_details {
        return None;
    }
    shows(task, &NOT_IN_THE_TASK).then_some(Problem::NotInTheTask)
}

/// Looks for a reason why a failed check is not the worker's to fix.
fn problem_with_a_failed_check(common: &CommonState) -> Option<Problem> {
    if has_only_old_failures(&common.observations) {
        return Some(Problem::OldFailures);
    }
    let output = common.tests.summary.as_deref().unwrap_or_default();
    if shows(output, &LACKS_ACCESS) && !output.to_lowercase().contains("assert") {
        return Some(Problem::LacksAccess);
    }
    let was_red = common.observations.iter().any(|line| line.contains("red before"));
    if was_red && !failure_mentions_the_work(common, output) {
        return Some(Problem::RedBefore);
    }
    None
}

/// Whether a check's `output`, or the name of a test that failed before, has the name of a changed
/// file or a word of the task in it.
fn failure_mentions_the_work(common: &CommonState, output: &str) -> bool {
    let mut texts = Vec::new();
    for line in &common.observations {
        if let Some((_, test_names)) = line.split_once(RED_BEFORE) {
            texts.push(test_names);
        }
    }
    texts.push(output);
    let text = texts.join("\n").to_lowercase();

    let is_mentioned = |term: &str| text.contains(&term.to_lowercase());
    common.files_modified.iter().filter_map(|path| file_stem(path)).any(is_mentioned)
        || search_terms(&common.task).iter().any(|term| is_mentioned(term))
}

/// Returns the file's name up to its first dot.
fn file_stem(path: &str) -> Option<&str> {
    path.rsplit('/').next()?.split('.').next()
}

/// Looks for a sign, in a worker's last words, that the task is not done though the checks pass.
fn problem_in_the_summary(summary: &str) -> Option<Problem> {
    if shows(summary, &GAVE_UP) {
        Some(Problem::GaveUp)
    } else if summary.ends_with('?') && !shows(summary, &OFFER) {
        Some(Problem::Question)
    } else if shows(summary, &UNFINISHED) {
        Some(Problem::Unfinished)
    } else {
        None
    }
}

/// Whether some checks failed in the last run of the checks, each marked [`ONLY_OLD_FAILURES`].
fn has_only_old_failures(observations: &[String]) -> bool {
    let last_run =
        observations.iter().rev().take_while(|line| line.starts_with(Action::RunTests.name()));
    let mut failures = last_run.filter(|line| !line.contains("): passed")).peekable();
    failures.peek().is_some() && failures.all(|line| line.contains(ONLY_OLD_FAILURES))
}

impl Problem {
    /// Returns what the card says about the problem, and what the person can do.
    pub(super) fn advice(self) -> Option<&'static str> {
        Some(match self {
            // The check's own set-up fault is on the card already.
            Self::NotSetUp => return None,
            Self::LacksAccess => {
                "The check seems to lack a credential or a service, which no agent can supply. Provide it and say `rerun`, or say `revise NOTE` if the code is at fault."
            }
            Self::RedBefore => {
                "The check failed before this run too, and its output does not mention this change. Say `waive CHECK REASON`, or `revise NOTE` to have it fixed."
            }
            Self::OldFailures => {
                "Every failing test fails without the change too. Say `known` to stop counting them, or `revise NOTE` to have them fixed."
            }
            Self::Question => {
                "The checks pass, but the agent ended with a question. Answer it with `revise NOTE`, or say `finish`."
            }
            Self::GaveUp => {
                "The checks pass, but the agent says that it gave up or turned a test off. Say `revise NOTE`, `undo` or `finish`."
            }
            Self::Unfinished => {
                "The checks pass, but the agent says that part of the task is not done. Say `revise NOTE` or `finish`."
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

    use super::Problem::{GaveUp, LacksAccess, NotSetUp, Question, RedBefore, Unfinished};
    use super::*;

    fn problem_after(summary: &str, tests: Value, observation: &str) -> Option<Problem> {
        let state = json!({
            "task": "Round the total", "filesModified": ["src/cart.js"], "observations": [observation], "tests": tests,
            "progress": {
                "independentValidation": { "allRequiredPassed": tests["passed"] == true },
                "priorEvidence": { "previousWorker": { "iteration": 1, "agent": "codex", "ok": true, "summary": summary } },
            },
        });
        find_problem(&serde_json::from_value(state).unwrap())
    }

    #[test]
    fn a_pass_is_not_the_end_if_the_worker_says_otherwise() {
        for (summary, expected) in [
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
            assert_eq!(
                problem_after(summary, json!({ "passed": true }), ""),
                expected,
                "{summary}"
            );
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
            let tests = json!({ "passed": false, "summary": output });
            assert_eq!(problem_after("Done.", tests, observation), expected, "{output}");
        }
        assert_eq!(
            problem_after("Done.", json!({}), "RUN_TESTS (test): not set up"),
            Some(NotSetUp)
        );
    }
}
