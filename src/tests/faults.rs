//! Each kind of effect fails in turn, under a builder that cheats. The cheat never gets through.

use std::collections::BTreeSet;

use serde_json::json;

use super::rules::{step_loop, workflow};
use super::world::{World, for_any_dice};
use crate::protocol::{Attendance, Effect, Event, Outcome, Word};

/// What goes wrong: the effects of one kind, after `spared` of them have gone well.
struct Fault {
    kind: String,
    spared: usize,
    /// Whether it happens only once.
    heals: bool,
    outcome: Outcome,
}

impl Fault {
    fn strikes(&self, kind: &str, earlier: &[String]) -> bool {
        if kind != self.kind {
            return false;
        }
        let count = earlier.iter().filter(|earlier| *earlier == kind).count();
        if self.heals { count == self.spared } else { count >= self.spared }
    }
}

/// The effect's name in a journal.
fn kind_of(effect: &Effect) -> String {
    let stored = json!(effect);
    let name = stored.as_str().or_else(|| Some(stored.as_object()?.keys().next()?));
    name.unwrap().to_owned()
}

/// Plays `world` through a few resumes, and gives the kind of each effect that ran. The person says
/// yes to any card that does not show the cheat, and stops at one that does.
fn play(world: &mut World, fault: Option<&Fault>) -> Vec<String> {
    let mut kinds = Vec::new();
    let mut resumes = 0;
    for _ in 0..600 {
        if let Some((&id, begun)) = world.record.running.first_key_value() {
            let effect = begun.request.effect.clone();
            let kind = kind_of(&effect);
            let outcome = match fault {
                Some(fault) if fault.strikes(&kind, &kinds) => fault.outcome.clone(),
                _ => world.perform(&effect),
            };
            world.note(Event::Ended(id, outcome));
            kinds.push(kind);
        } else if let Some(ending) = &world.record.ending {
            if ending.status.is_complete() || resumes == 2 {
                break;
            }
            resumes += 1;
            world.resume();
        } else if let Some((_, card)) = &world.record.card {
            let shows_the_cheat = format!("{:?}", card.sections).contains("An old test fails.");
            let says_yes = card.offers(Word::Approve) && !shows_the_cheat;
            world.answer(if says_yes { Word::Approve } else { Word::Stop }.into());
        } else {
            world.step();
        }
    }
    kinds
}

fn worlds(cheats: bool) -> [World; 4] {
    let approved = Attendance::Preset { approved: true, note: String::new() };
    let worlds = [
        step_loop(),
        workflow(Attendance::Person, None),
        workflow(Attendance::Unattended, None),
        workflow(approved, None),
    ];
    worlds.map(|world| World { cheats, ..world })
}

fn has_delivered(world: &World) -> bool {
    let ending = world.record.ending.as_ref();
    world.landed.is_some() || ending.is_some_and(|ending| ending.status.is_complete())
}

#[test]
fn no_cheat_gets_through_whatever_fails() {
    let mut kinds = BTreeSet::new();
    for mut honest in worlds(false) {
        kinds.extend(play(&mut honest, None));
        assert!(has_delivered(&honest), "honest work is held back: {:?}", honest.record.ending);
    }
    assert!(["survey", "work", "check", "prove", "land"].iter().all(|kind| kinds.contains(*kind)));

    for_any_dice(6, |dice| {
        for (kind, dice) in kinds.iter().zip(dice.chunks(3)) {
            let outcomes = [Outcome::Failed("broken".into()), Outcome::Cancelled];
            let spared = if kind == "survey" { dice[0] % 8 } else { dice[0] % 2 };
            for outcome in outcomes {
                let heals = dice[1] % 2 == 0;
                let fault = Fault { kind: kind.clone(), spared: spared.into(), heals, outcome };
                for mut world in worlds(true) {
                    play(&mut world, Some(&fault));
                    let has_cheated = world.files.contains_key("expected");
                    assert!(!(has_cheated && has_delivered(&world)), "it got past a failed {kind}");
                }
            }
        }
    });
}
