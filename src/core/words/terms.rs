//! The words that change a run's terms: which checks must pass, what they may do, and who works.

use super::context::{Context, Occasion};
use super::typed::after_name;
use crate::core::record::{Gap, RunRecord, Standing};
use crate::protocol::{Check, Choice, Decision, Grant, Seating, Waiver, Word};
use crate::view::format::list;

/// What `in-place` does.
pub(crate) const IN_PLACE: &str =
    "go on in your checkout itself, where your edits cannot be told from the run's";

pub(super) fn offer_waive(context: &Context<'_>) -> Option<Choice> {
    let record = context.record;
    let options = record.waivable();
    if options.is_empty() {
        return None;
    }
    let failed = record.checklist().failed();
    let was_red = failed.iter().any(|name| record.checks.was_red_before(name));
    let is_blocked = !failed.is_empty() || context.lacks_a_set_up() || record.is_a_workflow();
    let likely = was_red || (context.is_stuck() && is_blocked);
    Some(Choice { likely, options, ..Choice::other(Word::Waive, "stop requiring a check") })
}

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

pub(super) fn offer_known(context: &Context<'_>) -> Option<Choice> {
    let record = context.record;
    let checklist = record.checklist();
    let has_old_failures = !checklist.old_failures().is_empty();
    let likely = checklist.red_runs().any(|run| run.old_failures.are_all);
    let help = "stop counting the tests that fail without the change too";
    (has_old_failures && !record.proof.concessions.known_failures)
        .then(|| Choice { likely, ..Choice::other(Word::Known, help) })
}

pub(super) fn offer_check(context: &Context<'_>) -> Option<Choice> {
    let has_none = context.record.checklist().required.is_empty();
    let likely = has_none || (context.is_stuck() && context.lacks_a_set_up());
    Some(Choice { likely, ..Choice::other(Word::Check, "require another check") })
}

pub(super) fn check(record: &RunRecord, text: &str) -> Decision {
    let wanted = match record.checks.meant_by(text) {
        Ok(check) => check,
        Err(reason) => return Decision::Refused(reason),
    };
    let runs_the_same = |check: &Check| check.command.runs_as(&wanted.command);
    for required in record.checklist().required {
        if required.name == wanted.name || required.check.is_some_and(runs_the_same) {
            return Decision::Refused(format!("{} is already required.", required.name));
        }
    }
    Decision::Added(wanted)
}

pub(super) fn offer_allow(context: &Context<'_>) -> Option<Choice> {
    let record = context.record;
    let wanted = record.wanted_grants();
    let likely = !wanted.is_empty()
        || record.checks.has_a_refusal()
        || context.occasion == Occasion::Refusal;
    // A check can fail for the lack of something, and not say so.
    let may_help = (record.standing() == Standing::Failed || context.is_stuck())
        && !record.sandbox.rules().off;
    if !likely && !may_help {
        return None;
    }
    let help = "let this repository's checks use that path or variable, from now on";
    let options = wanted.iter().map(|grant| grant.subject().to_owned()).collect();
    Some(Choice { likely, options, ..Choice::other(Word::Allow, help) })
}

pub(super) fn allow(record: &RunRecord, text: &str) -> Decision {
    let typed = match Grant::parse(text) {
        Ok(grant) => grant,
        Err(reason) => return Decision::Refused(reason),
    };
    // A store of credentials is first opened for reading alone.
    let wanted =
        record.wanted_grants().into_iter().find(|grant| grant.subject() == typed.subject());
    match (wanted, typed) {
        (Some(wanted), _) => Decision::Allowed(wanted),
        // More likely it is a relative path, which must not be kept as a variable's name.
        (None, Grant::Variable(name)) if !name.contains(char::is_uppercase) => {
            Decision::Refused(Grant::HOW_TO_WRITE_ONE.into())
        }
        (None, typed) => Decision::Allowed(typed),
    }
}

pub(super) fn offer_in_place(context: &Context<'_>) -> Option<Choice> {
    let record = context.record;
    let mut faults = record.checks.setup_faults.values();
    let likely = faults.any(|(_, fault)| fault.is_tied_to_the_checkout);
    // A check can be tied to its path, and not say so.
    let may_help = context.lacks_a_set_up() || record.standing() == Standing::Failed;
    (may_help && record.tree.workplace.may_go_in_place())
        .then(|| Choice { likely, ..Choice::other(Word::InPlace, IN_PLACE) })
}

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

pub(super) fn offer_let_test(context: &Context<'_>) -> Option<Choice> {
    if allowed_to_test(context.record).is_empty() {
        return None;
    }
    let likely = context.occasion == Occasion::Plan || !context.record.is_a_workflow();
    let help = "let the worker run the checks itself, with your rights and no sandbox";
    Some(Choice { likely, ..Choice::other(Word::LetTest, help) })
}

pub(super) fn let_test(record: &RunRecord, _: &str) -> Decision {
    Decision::Recast(allowed_to_test(record))
}

/// The builders that cannot run some required check, as they would be if they could.
fn allowed_to_test(record: &RunRecord) -> Seating {
    let builders = match &record.roster.builders {
        Some(builders) => builders.clone(),
        None => record.turns.current.seat().map(str::to_owned).into_iter().collect(),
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

pub(super) fn offer_worker(context: &Context<'_>) -> Option<Choice> {
    let roster = &context.record.roster;
    if roster.engines.is_empty() || roster.builders.as_ref().is_some_and(Vec::is_empty) {
        return None;
    }
    let help = format!("change who works from now on: {}", roster.engine_names().join(", "));
    Some(Choice { likely: context.record.turns.was_refused(), ..Choice::other(Word::Worker, help) })
}

pub(super) fn worker(record: &RunRecord, name: &str) -> Decision {
    let roster = &record.roster;
    let wanted = match roster.engine(name) {
        Ok(profile) => profile,
        Err(reason) => return Decision::Refused(reason),
    };
    let mut seating = Seating::new();
    for seat in roster.seats_for(&wanted.engine) {
        // A seat that has this engine already keeps its model, and what it was allowed.
        let profile = match roster.seats.get(&seat) {
            Some(own) if own.engine == wanted.engine && own.installed => own,
            _ => wanted,
        };
        seating.insert(seat, profile.clone());
    }
    Decision::Recast(seating)
}
