//! Properties of the driver, against a model, a person and a world that may each do anything.

mod world;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::world::World;
use crate::core::Driver;
use crate::core::Next;
use crate::protocol::{Action, Card, Effect, Event, Reply, Said, Status, Word};

fn dice() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(any::<u8>(), 10..200)
}

/// What a person who wants something done would say.
fn determined(card: &Card) -> Said {
    let gets_on = !card.runs.is_empty() || card.title.starts_with("FINISH");
    let actions =
        [Action::Finish, Action::CallCodex, Action::RunTests, Action::ReadIssue, Action::ReadFile];
    let [finish, codex, test, issue, read] = actions.map(Word::Action);
    let wanted =
        [finish, Word::Revise, codex, test, issue, read, Word::Extend, Word::Approve, Word::Text];
    let word =
        gets_on.then_some(Word::Approve).into_iter().chain(wanted).find(|word| card.offers(*word));
    Said { word: word.expect("the card is a dead end"), text: "Go on.".into() }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn replaying_any_prefix_gives_the_live_state(dice in dice()) {
        let mut world = World::new(dice);
        let mut replayed = world.driver.clone();
        let mut read = 0;
        while world.has_dice() {
            world.step();
            for line in &world.journal[read..] {
                replayed.apply(&serde_json::from_str(line).unwrap());
            }
            read = world.journal.len();
            prop_assert!(replayed == world.driver, "they differ after {:?}", world.journal.last());
        }
    }

    #[test]
    fn a_person_can_always_reach_a_worker_a_check_or_the_end(dice in dice()) {
        let mut world = World::new(dice);
        while world.has_dice() {
            world.step();
        }
        world.calm_down();
        let reached = (0..100).any(|_| match world.driver.next() {
            Next::Do(request) if matches!(request.effect, Effect::Work(_) | Effect::Check(_)) => true,
            Next::End(ending) if ending.status == Status::Finished => true,
            Next::Ask(card) => {
                let reply = Reply::Said(determined(&card));
                world.answer(card, reply);
                false
            }
            _ => {
                world.step();
                false
            }
        });
        prop_assert!(reached, "{:#?}", &world.journal[world.journal.len() - 8..]);
    }
}

/// Not a `proptest!`, so that it can also assert that enough runs do finish.
#[test]
fn a_run_finishes_only_on_proof_and_a_yes() {
    let config = ProptestConfig {
        cases: 120,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let finished = std::cell::Cell::new(0);
    let property = |dice| {
        let mut world = World::new(dice);
        while world.has_dice() {
            let Some(Event::Closed(ending)) = world.step() else { continue };
            prop_assert_eq!(ending.proof.is_some(), ending.status == Status::Finished);
            if let Some(proof) = ending.proof {
                finished.set(finished.get() + 1);
                prop_assert_eq!(world.unproven(), Vec::<String>::new());
                prop_assert!(!proof.passed.is_empty());
                prop_assert_eq!(world.accepted.as_ref(), Some(&proof.snapshot.tree));
                prop_assert_eq!(world.snapshot().tree, proof.snapshot.tree);
                break;
            }
        }
        Ok(())
    };
    proptest::test_runner::TestRunner::new(config).run(&dice(), property).unwrap();
    assert!(finished.get() >= 10, "only {} runs finished", finished.get());
}
