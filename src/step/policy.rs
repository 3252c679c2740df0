//! Fixed rules over the model's suggestion. The first that applies decides.

use super::facts::Facts;
use crate::core::{NO_CHECKS, TOO_MANY_CHECKS};
use crate::protocol::{Action, Agent, Assessment, CompletionReview, PolicyChoice, Reason};
use crate::text::count;
use crate::view::format::list;

/// From this probability on, the task counts as done.
const COMPLETE: f64 = 0.95;
/// From this probability on, the checks come next.
const TESTING: f64 = 0.8;
/// From this probability on, missing information or being stuck leads to a question.
const ASKING: f64 = 0.9;
/// A choice is clear if it reaches this probability and this confidence.
const CLEAR_PROBABILITY: f64 = 0.55;
const CLEAR_CONFIDENCE: f64 = 0.35;

/// What a rule decided, and why.
struct Ruling {
    action: Action,
    reason: Reason,
    completion_review: Option<CompletionReview>,
}

impl Ruling {
    fn new(action: Action, reason: Reason) -> Self {
        Self { action, reason, completion_review: None }
    }

    fn with_review(self, review: CompletionReview) -> Self {
        Self { completion_review: Some(review), ..self }
    }
}

fn ask(reason: impl Into<String>) -> Ruling {
    select(Action::AskUser, reason)
}

fn select(action: Action, reason: impl Into<String>) -> Ruling {
    Ruling::new(action, Reason::Rule(reason.into()))
}

/// Chooses the action to propose: the one that `assessment` suggests, unless a rule objects.
pub(crate) fn decide(facts: &Facts, assessment: &Assessment) -> PolicyChoice {
    let requested = assessment.next_action.choice;
    let Ruling { action: selected, reason, completion_review } = rule(facts, assessment);
    PolicyChoice {
        requested,
        selected,
        overridden: selected != requested,
        reason,
        completion_review,
    }
}

fn rule(facts: &Facts, assessment: &Assessment) -> Ruling {
    let requested = assessment.next_action.choice;
    let doubt = doubt(assessment);
    let is_clear = doubt.is_none();

    if facts.refresh_due {
        return ask("The tree could not be inspected. Fix the cause, then approve to look again.");
    }
    if assessment.needs_more_information.probability >= ASKING {
        return ask("Something is needed that only you can supply.");
    }
    if assessment.stuck.probability >= ASKING {
        return ask("The run is not getting anywhere. Say what to try next.");
    }
    if let Some(next) = facts.preparation {
        return match doubt {
            Some(doubt) => ask(doubt),
            None => rule_on_preparation(next, requested),
        };
    }
    if assessment.task_complete.probability >= COMPLETE && facts.passed {
        return select(Action::Finish, "The task looks done, and every required check has passed.");
    }

    let worker = requested.agent();
    if let Some(chosen) = facts.chosen_worker
        && worker.is_some_and(|worker| worker != chosen)
    {
        return Ruling::new(Action::AskUser, only_worker(chosen));
    }
    let clearly_calls_a_worker = is_clear && worker.is_some();
    let starts_on_an_issue = clearly_calls_a_worker && facts.fresh_issue;
    if assessment.needs_testing.probability >= TESTING && !facts.passed && !starts_on_an_issue {
        let is_a_repair = clearly_calls_a_worker && worker == facts.repairer;
        if is_a_repair && facts.failed && facts.failed_after_worker && !facts.checks_omitted {
            return select(requested, "The same agent may fix the check that failed.");
        }
        return rule_on_unproven_work(facts);
    }

    rule_on_the_request(facts, requested, doubt)
}

/// Rules while `next` must still be done before any work.
fn rule_on_preparation(next: Action, requested: Action) -> Ruling {
    if next == Action::AskUser {
        ask("The issue could not be read. Paste what it asks for.")
    } else if requested == Action::AskUser {
        ask("The model needs your input before it starts.")
    } else if next == Action::ReadIssue {
        select(next, "The issue is read before anything else.")
    } else {
        select(next, "The repository's instructions are read before any work.")
    }
}

/// Rules on the `requested` action itself, once nothing else has to come first.
fn rule_on_the_request(facts: &Facts, requested: Action, doubt: Option<String>) -> Ruling {
    if requested == Action::Finish {
        if !facts.passed {
            return rule_on_unproven_work(facts);
        }
        let ruling = ask(
            "The checks passed, but the model is not sure that the task is done. Type `finish` if \
             it is, or say what is missing.",
        );
        return match doubt {
            Some(_) => ruling,
            None => ruling.with_review(CompletionReview::JevFinish),
        };
    }
    if let Some(doubt) = doubt {
        return ask(doubt);
    }

    match requested {
        Action::RunTests if facts.passed => {
            ask("Every required check has already passed. Type `finish`, or say what is missing.")
                .with_review(CompletionReview::ValidationComplete)
        }
        Action::ReadFile if facts.passed_after_worker => {
            let reason =
                "The work has passed its checks, so you may type `finish` in place of this read.";
            select(requested, reason).with_review(CompletionReview::ValidatedInspection)
        }
        _ => Ruling::new(requested, Reason::NoObjection),
    }
}

/// Says why a call to the other worker is refused, once a person has `chosen` one.
pub(super) fn only_worker(chosen: Agent) -> Reason {
    Reason::Rule(format!("This run uses only {0}. Type `{0}` to call it.", chosen.name()))
}

/// Runs the checks that the work still lacks, or asks the person if that cannot help.
fn rule_on_unproven_work(facts: &Facts) -> Ruling {
    if facts.checks_omitted {
        ask(TOO_MANY_CHECKS)
    } else if !facts.has_checks {
        ask(NO_CHECKS)
    } else if facts.failed {
        let names = list(&facts.failed_checks);
        ask(format!("A required check failed ({names}), so the work is not proven."))
    } else if facts.pending_checks.is_empty() {
        select(Action::RunTests, "No check has run on the current files.")
    } else {
        let checks = count(facts.pending_checks.len(), "check");
        let names = list(&facts.pending_checks);
        select(Action::RunTests, format!("{checks} must still run on this tree: {names}."))
    }
}

/// Why the model's choice is too unsure to act on, if it is.
fn doubt(assessment: &Assessment) -> Option<String> {
    let next = &assessment.next_action;
    let why = match next.confidence {
        None => "the provider reported no confidence, so its choice cannot be trusted".into(),
        Some(_) if next.probability() < CLEAR_PROBABILITY => {
            format!("its probability is {}, under {CLEAR_PROBABILITY}", next.probability())
        }
        Some(confidence) if confidence < CLEAR_CONFIDENCE => {
            format!("its confidence is {confidence}, under {CLEAR_CONFIDENCE}")
        }
        Some(_) => return None,
    };
    Some(format!("{} is not a clear choice: {why}. Pick an action, or say more.", next.choice))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value};

    use super::*;
    use crate::step::RunState;

    #[test]
    fn every_recorded_case_is_decided_as_expected() {
        let file: Value =
            serde_json::from_str(include_str!("../../fixtures/policy-cases.json")).unwrap();
        let cases = file["cases"].as_array().unwrap();
        assert_eq!(cases.len(), 44);
        for case in cases {
            let state: RunState = from_value(case["state"].clone()).unwrap();
            let facts = Facts::of_run(&state, |agent| 2 - state.common.calls()[agent]);
            let verdict = decide(&facts, &from_value(case["assessment"].clone()).unwrap());
            let verdict = serde_json::to_value(verdict).unwrap();
            for field in ["selected", "override", "completionReview"] {
                assert_eq!(verdict[field], case["expect"][field], "{field} of {}", case["name"]);
            }
        }
    }
}
