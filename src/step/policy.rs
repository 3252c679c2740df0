//! Fixed rules over the model's suggestion. The first that applies decides.

use super::facts::Facts;
use crate::core::{NO_CHECKS, TOO_MANY_CHECKS};
use crate::protocol::{Action, Agent, Assessment, CompletionReview, PolicyChoice, Reason};
use crate::text::count;
use crate::view::format::list;

const COMPLETE: f64 = 0.95;
const TESTING: f64 = 0.8;
const ASKING: f64 = 0.9;
const CLEAR_PROBABILITY: f64 = 0.55;
const CLEAR_CONFIDENCE: f64 = 0.35;

struct Ruling(Action, Reason, Option<CompletionReview>);

fn ask(reason: impl Into<String>) -> Ruling {
    Ruling(Action::AskUser, Reason::Rule(reason.into()), None)
}

fn select(action: Action, reason: impl Into<String>) -> Ruling {
    Ruling(action, Reason::Rule(reason.into()), None)
}

pub(crate) fn decide(facts: &Facts, assessment: &Assessment) -> PolicyChoice {
    let requested = assessment.next_action.choice;
    let Ruling(selected, reason, completion_review) = rule(facts, assessment);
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
    let clear = doubt.is_none();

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
        return match (doubt, next) {
            (Some(doubt), _) => ask(doubt),
            (_, Action::AskUser) => ask("The issue could not be read. Paste what it asks for."),
            _ if requested == Action::AskUser => {
                ask("The model needs your input before it starts.")
            }
            (_, Action::ReadIssue) => select(next, "The issue is read before anything else."),
            _ => select(next, "The repository's instructions are read before any work."),
        };
    }
    if assessment.task_complete.probability >= COMPLETE && facts.passed {
        return select(Action::Finish, "The task looks done, and every required check has passed.");
    }
    let worker = requested.agent();
    if let Some(chosen) = facts.chosen_worker
        && worker.is_some_and(|worker| worker != chosen)
    {
        return Ruling(Action::AskUser, only_worker(chosen), None);
    }
    let first_worker_on_issue = clear && worker.is_some() && facts.fresh_issue;
    if assessment.needs_testing.probability >= TESTING && !facts.passed && !first_worker_on_issue {
        let repairs = clear && worker.is_some() && worker == facts.repairer;
        if repairs && facts.failed && facts.failed_after_worker && !facts.omitted {
            return select(requested, "The same worker may fix the check that failed.");
        }
        return gate(facts);
    }
    match requested {
        Action::Finish if facts.passed => Ruling(
            Action::AskUser,
            Reason::Rule("The checks passed, but the model is not sure that the task is done. Type `finish` if \
             it is, or say what is missing."
                .into()),
            clear.then_some(CompletionReview::JevFinish),
        ),
        Action::Finish => gate(facts),
        _ if !clear => ask(doubt.unwrap_or_default()),
        Action::RunTests if facts.passed => Ruling(
            Action::AskUser,
            Reason::Rule("Every required check has already passed. Type `finish`, or say what is missing."
                .into()),
            Some(CompletionReview::ValidationComplete),
        ),
        Action::ReadFile if facts.passed_after_worker => Ruling(
            requested,
            Reason::Rule("The work has passed its checks, so you may type `finish` in place of this read."
                .into()),
            Some(CompletionReview::ValidatedInspection),
        ),
        _ => Ruling(requested, Reason::NoObjection, None),
    }
}

/// Why a call to the other worker is refused, once a person has `chosen` one.
pub(super) fn only_worker(chosen: Agent) -> Reason {
    Reason::Rule(format!("This run uses only {0}. Type `{0}` to call it.", chosen.name()))
}

/// What stands between the work and its proof.
fn gate(facts: &Facts) -> Ruling {
    if facts.omitted {
        ask(TOO_MANY_CHECKS)
    } else if !facts.has_checks {
        ask(NO_CHECKS)
    } else if facts.failed {
        ask(format!("A required check failed ({}), so the work is not proven.", list(&facts.red)))
    } else if facts.unrun.is_empty() {
        select(Action::RunTests, "No check has run on the current files.")
    } else {
        let (checks, names) = (count(facts.unrun.len(), "check"), list(&facts.unrun));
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
