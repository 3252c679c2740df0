//! A resume after any line of any journal in `fixtures/runs` reaches the run's end, and pays for no
//! call twice.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::step::determined;
use super::world::World;
use crate::core::RunRecord;
use crate::protocol::{
    Decision, Effect, Entry, Event, FlowDecision, Outcome, Place, Request, Slot, StepDecision, Word,
};
use crate::run::journal;

#[test]
fn a_stored_run_resumes_to_its_end_and_pays_for_no_call_twice_after_some_lines() {
    resume_after_one_line_in(13);
}

#[test]
#[ignore = "a long sweep"]
fn a_stored_run_resumes_to_its_end_and_pays_for_no_call_twice_after_every_line() {
    resume_after_one_line_in(1);
}

fn resume_after_one_line_in(stride: usize) {
    for path in journals() {
        let journal::Journal { setup, entries, .. } = journal::read(&path).unwrap();
        let project = RunRecord::of(&setup, &entries).checks.first_project.unwrap();
        for count in (1..=entries.len()).rev().step_by(stride) {
            let place = format!("{}, after line {}", path.display(), count + 1);
            let mut world = World::after(&setup, &entries[..count]);
            world.project = project.clone();
            let calls_before = answered_calls(&entries[..count]).len();
            resume_to_the_end(&mut world, &place);

            let all = world.journal.iter().map(|line| serde_json::from_str(line).unwrap());
            let calls = answered_calls(&all.collect::<Vec<_>>());
            let (paid, later) = calls.split_at(calls_before);
            for call in later {
                assert!(!paid.iter().any(|paid| call.repeats(paid)), "{place}: {:?}", call.slot);
            }
        }
    }
}

fn journals() -> Vec<PathBuf> {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/runs");
    let paths = ignore::Walk::new(samples).map(|entry| entry.unwrap().into_path());
    let journals: Vec<_> =
        paths.filter(|path| path.extension() == Some("jsonl".as_ref())).collect();
    assert!(!journals.is_empty());
    journals
}

/// Resumes the run with a person who wants it done.
fn resume_to_the_end(world: &mut World, place: &str) {
    let is_complete =
        |world: &World| world.record.ending.as_ref().is_some_and(|end| end.status.is_complete());
    if is_complete(world) {
        return;
    }
    world.resume();
    for _ in 0..50 {
        let Some((_, card)) = world.run().record.card.clone() else { break };
        let is_a_yes = card.accepts_the_work() && card.offers(Word::Approve);
        world.answer(if is_a_yes { Word::Approve.into() } else { determined(&card) });
    }
    assert!(is_complete(world), "{place}: {:?} {:?}", world.record.ending, world.record.card);
}

/// A call that an agent answered.
struct Call {
    slot: Option<Slot>,
    /// How often its step, its visit or an iteration had begun before it.
    round: usize,
    seat: Option<String>,
    prompt: String,
}

impl Call {
    fn repeats(&self, earlier: &Self) -> bool {
        let has_the_same_place = self.slot == earlier.slot && self.round == earlier.round;
        self.seat == earlier.seat && (has_the_same_place || self.prompt == earlier.prompt)
    }
}

fn answered_calls(entries: &[Entry]) -> Vec<Call> {
    let mut rounds: BTreeMap<Place, usize> = BTreeMap::new();
    let mut running = BTreeMap::new();
    let mut answered = Vec::new();
    for entry in entries {
        match &entry.event {
            Event::Decided(decision) => {
                if let Some(place) = next_round_at(decision) {
                    *rounds.entry(place).or_default() += 1;
                }
            }
            Event::Began(id, Request { effect: Effect::Work(work), slot, seat, .. }) => {
                let place = slot.as_ref().map_or(Place::Turn, |slot| slot.place);
                let round = rounds.get(&place).copied().unwrap_or_default();
                let prompt = work.prompt.clone();
                running.insert(id, Call { slot: slot.clone(), round, seat: seat.clone(), prompt });
            }
            Event::Ended(id, Outcome::Worked(report)) if report.fault.is_none() => {
                answered.extend(running.remove(id));
            }
            _ => {}
        }
    }
    answered
}

fn next_round_at(decision: &Decision) -> Option<Place> {
    match decision {
        Decision::Flow(FlowDecision::Started(step)) => Some(Place::Step(*step)),
        Decision::Flow(FlowDecision::Visited(_)) => Some(Place::Visit),
        Decision::Step(StepDecision::Settled { .. }) => Some(Place::Turn),
        _ => None,
    }
}
