//! Properties of the step loop, against a model, a person and a world that may each do anything.

use std::cell::Cell;

use super::world::{World, driver, for_any_dice, setup};
use crate::protocol::{
    Action, Agent, Allow, Card, Effect, PerAgent, Proof, Router, Said, Setup, Status, StepSetup,
    Word, Work, WorkerProfile,
};

/// Makes the set-up of a step loop, with ordinary options.
pub(super) fn options() -> StepSetup {
    StepSetup {
        read_only: false,
        plans_first: false,
        nest: Some("repo".into()),
        worker: None,
        profiles: PerAgent::from_fn(|agent| WorkerProfile::new(agent.into())),
        max_iterations: 8,
        max_cost: None,
        github_token: false,
        terminal: true,
        trace: "traces/run.jsonl".into(),
    }
}

/// A run that is resumed whenever it closes unfinished, until it finishes or the dice are used up.
fn played(mut dice: Vec<u8>) -> (Setup, World) {
    let seed = dice.pop().unwrap();
    let worker = (seed & 1 == 0).then_some(Agent::Codex);
    let nest = if seed & 96 == 0 { None } else { options().nest };
    let mut setup = setup(Work::Step(Box::new(StepSetup { worker, nest, ..options() })));
    if seed & 6 == 0 {
        setup.task = "https://github.com/a/b/issues/1".into();
    }
    if seed & 8 == 0 {
        setup.router =
            Router::Model { provider: "local".into(), model: "m".into(), accept_rounding: false };
    }
    if seed & 16 == 0 {
        setup.allow = vec![Allow::Reads, Allow::Checks];
    }
    let mut world = World { dice, ..World::new(&setup) };
    while !world.dice.is_empty() {
        match world.run().record.ending.as_ref().map(|ending| ending.status) {
            Some(Status::Finished) => break,
            Some(_) => {
                world.edit_one_in(3);
                world.resume();
            }
            None => world.answer_anyhow(),
        }
    }
    (setup, world)
}

/// Returns what a person who wants something done would say at `card`.
pub(super) fn determined(card: &Card) -> Said {
    let mut preferences = vec![
        Word::Action(Action::Finish),
        Word::Accept,
        Word::Revise,
        Word::Action(Action::CallCodex),
        Word::Action(Action::RunTests),
        Word::Action(Action::ReadIssue),
        Word::Action(Action::ReadFile),
        Word::Extend,
        Word::Approve,
        Word::Apply,
        Word::Continue,
        Word::Text,
    ];
    let a_yes_makes_progress = !card.runs.is_empty() || card.title.starts_with("FINISH");
    if a_yes_makes_progress {
        preferences.insert(0, Word::Approve);
    }
    let word = preferences.into_iter().find(|word| card.offers(*word));
    Said { word: word.expect("the card is a dead end"), text: "Go on.".into() }
}

#[test]
fn a_replay_shows_and_does_what_the_live_run_does() {
    for_any_dice(32, |dice| {
        let (setup, live) = played(dice);
        let mut replayed = driver(&setup);
        for line in &live.journal {
            replayed.apply(&serde_json::from_str(line).unwrap());
        }
        assert_eq!(replayed.view(), live.driver.view());
        assert_eq!(format!("{:?}", replayed.next()), format!("{:?}", live.driver.next()));
    });
}

/// Plays a determined person for a limited number of steps.
fn reaches_a_worker_a_check_or_the_end(world: &mut World) -> bool {
    for _ in 0..200 {
        match world.record.ending.as_ref().map(|ending| ending.status) {
            Some(Status::Finished) => return true,
            Some(_) => world.resume(),
            None if world.record.card.is_some() => world.answer(determined(world.card())),
            None => {
                world.step();
            }
        }
        let mut requests = world.record.requests();
        if requests.any(|request| matches!(request.effect, Effect::Work(_) | Effect::Check(_))) {
            return true;
        }
    }
    false
}

#[test]
fn a_person_can_always_reach_a_worker_a_check_or_the_end() {
    for_any_dice(32, |dice| {
        let (_, mut world) = played(dice);
        let reached = reaches_a_worker_a_check_or_the_end(&mut world);
        assert!(reached, "{:#?}", &world.journal[world.journal.len() - 8..]);
    });
}

#[test]
fn a_run_finishes_only_on_proof_and_a_yes() {
    let finished = Cell::new(0);
    for_any_dice(100, |dice| {
        let (_, world) = played(dice);
        let Some(ending) = &world.record.ending else { return };
        assert_eq!(ending.proof.is_some(), ending.status == Status::Finished);
        let Some(Proof { snapshot, passed, .. }) = &ending.proof else { return };
        finished.set(finished.get() + 1);
        assert!(world.has_proven(&["test", "lint"], &snapshot.tree) && !passed.is_empty());
        assert_eq!(world.accepted.as_ref(), Some(&snapshot.tree));
        let checkout = world.record.tree.workplace.checkout();
        assert!(checkout.is_none_or(|checkout| checkout.tree == snapshot.tree));
    });
    assert!(finished.get() >= 10, "only {} runs finished", finished.get());
}
