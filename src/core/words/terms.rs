//! The words that change a run's terms: which checks must pass, what they may do, and who works.

use super::context::{Context, Occasion};
use super::typed::after_name;
use crate::core::record::{Gap, RunRecord, Standing};
use crate::protocol::{Choice, Decision, Grant, Seating, Waiver, Word};
use crate::view::format::list;

/// What `in-place` does.
pub(crate) const IN_PLACE: &str =
    "go on in your checkout, where your own edits can mix with the agent's";

/// Offers `waive` while some check stands in the way.
pub(super) fn offer_waive(context: &Context<'_>) -> Option<Choice> {
    let record = context.record;
    let options = record.waivable();
    if options.is_empty() {
        return None;
    }
    let failed = record.checklist().failed();
    let was_red = failed.iter().any(|name| record.checks.was_red_before(name));
    let is_blocked = !failed.is_empty() || context.has_a_setup_fault() || record.is_a_workflow();
    let likely = was_red || (context.is_stuck() && is_blocked);
    Some(Choice { likely, options, ..Choice::other(Word::Waive, "stop requiring a check") })
}

/// Waives a check. `text` is its name, and then the reason.
pub(super) fn waive(record: &RunRecord, text: &str) -> Decision {
    let names = record.waivable();
    let Some((check, reason)) = after_name(text, &names) else {
        return Decision::Refused(format!("Name a check that has not passed: {}.", list(&names)));
    };
    if reason.is_empty() {
        return Decision::Refused(format!("A waiver needs a reason: waive {check} REASON"));
    }
    if record.checklist().required.iter().all(|required| required.name == check) {
        let reason = "At least one check must still pass. Add another with `check COMMAND` first.";
        return Decision::Refused(reason.into());
    }
    Decision::Waived(Waiver { check: check.into(), reason: reason.into() })
}

/// Offers `known` while tests fail that fail on the base too.
pub(super) fn offer_known(context: &Context<'_>) -> Option<Choice> {
    let record = context.record;
    let checklist = record.checklist();
    if checklist.old_failures().is_empty() || record.proof.concessions.known_failures {
        return None;
    }
    let likely = checklist.red_runs().any(|run| run.old_failures.are_all);
    let help = "stop counting the tests that fail without the change too";
    Some(Choice { likely, ..Choice::other(Word::Known, help) })
}

/// Offers `check` always. It is in sight if no check is required, or the run is stuck on one that
/// is not set up.
pub(super) fn offer_check(context: &Context<'_>) -> Option<Choice> {
    let has_none = context.record.checklist().required.is_empty();
    let likely = has_none || (context.is_stuck() && context.has_a_setup_fault());
    Some(Choice { likely, ..Choice::other(Word::Check, "require another check") })
}

/// Requires the check that `text` names, or whose command it is.
pub(super) fn check(record: &RunRecord, text: &str) -> Decision {
    let new_check = match record.checks.meant_by(text) {
        Ok(check) => check,
        Err(reason) => return Decision::Refused(reason),
    };
    for required in record.checklist().required {
        let runs_the_same =
            required.check.is_some_and(|check| check.command.runs_as(&new_check.command));
        if required.name == new_check.name || runs_the_same {
            return Decision::Refused(format!("{} is already required.", required.name));
        }
    }
    Decision::Added(new_check)
}

/// Offers `allow` where the sandbox has stopped a command, or may be why one fails.
pub(super) fn offer_allow(context: &Context<'_>) -> Option<Choice> {
    let record = context.record;
    let grants = record.grants_needed();
    let likely = !grants.is_empty()
        || record.checks.has_a_refusal()
        || context.occasion == Occasion::Refusal;
    // A check can fail for the lack of something, and not say so.
    let may_help = (record.standing() == Standing::Failed || context.is_stuck())
        && !record.sandbox.rules().off;
    if !likely && !may_help {
        return None;
    }
    let help = "let this repository's checks use that path or variable, from now on";
    let options = grants.iter().map(|grant| grant.subject().to_owned()).collect();
    Some(Choice { likely, options, ..Choice::other(Word::Allow, help) })
}

/// Lets this repository's checks use the path or the variable in `text`.
pub(super) fn allow(record: &RunRecord, text: &str) -> Decision {
    let typed = match Grant::parse(text) {
        Ok(grant) => grant,
        Err(reason) => return Decision::Refused(reason),
    };

    // Grant what was refused, and no more: a store of credentials is first opened only for reading.
    let refused_grant =
        record.grants_needed().into_iter().find(|grant| grant.subject() == typed.subject());
    if let Some(grant) = refused_grant {
        return Decision::Allowed(grant);
    }
    match typed {
        // More likely it is a relative path, which must not be kept as a variable's name.
        Grant::Variable(name) if !name.contains(char::is_uppercase) => {
            Decision::Refused(Grant::HOW_TO_WRITE_ONE.into())
        }
        grant => Decision::Allowed(grant),
    }
}

/// Offers `in-place` where a check fails in the worktree, and moving would leave no work behind.
pub(super) fn offer_in_place(context: &Context<'_>) -> Option<Choice> {
    let record = context.record;
    // A check can be tied to its path, and not say so.
    let may_help = context.has_a_setup_fault() || record.standing() == Standing::Failed;
    if !may_help || !record.tree.workplace.may_go_in_place() {
        return None;
    }
    let likely =
        record.checks.setup_faults.values().any(|(_, fault)| fault.is_tied_to_the_checkout);
    Some(Choice { likely, ..Choice::other(Word::InPlace, IN_PLACE) })
}

/// Offers `accept` where no verdict can be had: there is no check, or the proof could not be made.
pub(super) fn offer_accept(context: &Context<'_>) -> Option<Choice> {
    let record = context.record;
    let is_the_last_card = matches!(context.occasion, Occasion::Review | Occasion::Proposal);
    match record.standing() {
        Standing::NotEstablished(Gap::ProofFailed(_)) if is_the_last_card => {
            Some(Choice::likely(Word::Accept, "accept the work as it is, recorded as not proven"))
        }
        // With no check the step loop has no last card, so any card will do.
        Standing::NotEstablished(Gap::NoCheck) if is_the_last_card || !record.is_a_workflow() => {
            let likely = context.is_stuck() && context.can_revise;
            let help = "end the run with the work as it is, recorded as unchecked";
            Some(Choice { likely, ..Choice::other(Word::Accept, help) })
        }
        _ => None,
    }
}

/// Offers `let-test` while some builder cannot run a required check itself.
pub(super) fn offer_let_test(context: &Context<'_>) -> Option<Choice> {
    if seating_that_can_test(context.record).is_empty() {
        return None;
    }
    let likely = context.occasion == Occasion::Plan || !context.record.is_a_workflow();
    let help = "let the agent run the checks itself, with your rights and no sandbox";
    Some(Choice { likely, ..Choice::other(Word::LetTest, help) })
}

/// Lets the builders run the required checks themselves.
pub(super) fn let_test(record: &RunRecord, _: &str) -> Decision {
    Decision::Recast(seating_that_can_test(record))
}

/// Returns the builders that cannot run some required check, as they would be if they could.
fn seating_that_can_test(record: &RunRecord) -> Seating {
    let builders = match (&record.roster.builders, record.turns.current.seat()) {
        (Some(builders), _) => builders.clone(),
        (None, Some(seat)) => vec![seat.to_owned()],
        (None, None) => Vec::new(),
    };
    let mut seating = Seating::new();
    for (seat, before) in &record.roster.seats {
        if !builders.contains(seat) || before.has_a_sandbox() {
            continue;
        }
        let mut profile = before.clone();
        for check in record.checklist().checks() {
            let command = check.command.to_string();
            if !profile.commands.contains(&command) {
                profile.commands.push(command);
            }
        }
        if profile != *before {
            seating.insert(seat.clone(), profile);
        }
    }
    seating
}

/// Offers `worker` where there is an agent to switch to, and a builder's seat for it.
pub(super) fn offer_worker(context: &Context<'_>) -> Option<Choice> {
    let roster = &context.record.roster;
    if roster.engines.is_empty() || roster.builders.as_ref().is_some_and(Vec::is_empty) {
        return None;
    }
    let help = format!("change who works from now on: {}", roster.engine_names().join(", "));
    Some(Choice { likely: context.record.turns.was_refused(), ..Choice::other(Word::Worker, help) })
}

/// Gives the builders' seats to the agent called `name`.
pub(super) fn worker(record: &RunRecord, name: &str) -> Decision {
    let roster = &record.roster;
    let replacement = match roster.engine(name) {
        Ok(profile) => profile,
        Err(reason) => return Decision::Refused(reason),
    };
    let mut seating = Seating::new();
    for seat in roster.seats_for(&replacement.engine) {
        // A seat that has this engine already keeps its model, and what it was allowed.
        let profile = match roster.seats.get(&seat) {
            Some(own) if own.engine == replacement.engine && own.installed => own,
            _ => replacement,
        };
        seating.insert(seat, profile.clone());
    }
    Decision::Recast(seating)
}
