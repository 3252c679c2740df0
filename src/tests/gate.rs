//! What the gate refuses, whatever a driver asks for.

use jiff::Timestamp;

use super::rules::{is_at_the_last_card, step_loop, workflow};
use super::world::{World, check};
use crate::core::{Due, Standing};
use crate::protocol::{
    Allow, Attendance, Authority, Card, Cause, Destination, Effect, Entry, Event, FlowResumption,
    GitRemote, Id, LandRequest, Proposal, PullEffect, PullTerms, Reply, Request, Resumption, Route,
    Signal, Snapshot, Status, Word,
};
use crate::run::Gate;

const CARD: Id = Id(1);

fn admits(world: &World, effect: Effect, authority: Authority) -> bool {
    world.gate.admits(&Request::new("", effect, authority), &world.record)
}

/// A world in which a card for the check `test` got `reply`, and then `later` happened.
fn after(reply: Reply, later: &[Event]) -> World {
    let card = Card { runs: vec![Effect::Check(check("test"))], ..Card::default() };
    let mut world = step_loop();
    for event in [Event::Asked(CARD, card), Event::Answered(CARD, reply)].iter().chain(later) {
        world.gate.apply(event, &world.record);
        world.record.apply(&Entry { at: Timestamp::default(), ms: 0, event: event.clone() });
    }
    world
}

#[test]
fn a_yes_admits_what_the_card_showed_and_nothing_else() {
    let world = after(Reply::Said(Word::Approve.into()), &[]);
    assert!(admits(&world, Effect::Check(check("test")), Authority::Card(CARD)));
    assert!(!admits(&world, Effect::Check(check("deploy")), Authority::Card(CARD)));
    let standing = [Allow::Reads, Allow::Checks].map(Authority::Standing);
    for claim in [Authority::Card(Id(2)), Authority::Observe, Authority::Protect, Authority::Plan]
        .into_iter()
        .chain(standing)
    {
        assert!(!admits(&world, Effect::Check(check("test")), claim), "{claim:?}");
    }
}

#[test]
fn only_a_yes_counts_and_only_once() {
    let effect = Effect::Check(check("test"));
    let claim = Authority::Card(CARD);
    for reply in [Reply::Void, Reply::Withdrawn, Reply::Said(Word::Reject.into())] {
        assert!(!admits(&after(reply, &[]), effect.clone(), claim));
    }
    for later in [
        Event::Began(Id(2), Request::new("", effect.clone(), claim)),
        Event::Resumed(Resumption::default()),
        Event::Signalled(Signal::Terminate),
        Event::Asked(Id(2), Card::default()),
    ] {
        assert!(!admits(
            &after(Reply::Said(Word::Approve.into()), &[later]),
            effect.clone(),
            claim
        ));
    }
}

/// Whether the gate lets the plan land `snapshot`.
fn may_land(world: &World, snapshot: Option<&Snapshot>) -> bool {
    let request = LandRequest {
        snapshot: snapshot.unwrap().clone(),
        base: world.record.tree.base.clone(),
        message: String::new(),
        to: Destination::Current,
        branch: None,
        published: None,
    };
    admits(world, Effect::Land(request), Authority::Plan)
}

#[test]
fn a_tree_that_is_red_or_has_not_been_weighed_neither_lands_nor_ends_well() {
    let mut whole = workflow(Attendance::Unattended, None);
    let good_ending = whole.run().record.ending.clone().unwrap();
    assert_eq!(good_ending.status, Status::Pass);

    for (has_debt, held_at) in [(true, Standing::Failed), (false, Standing::Pending(Due::Proof))] {
        let mut world = workflow(Attendance::Unattended, None);
        if has_debt {
            world.write("debt");
        }
        world.approve_until(|record| record.standing() == held_at);
        assert!(!may_land(&world, world.record.tree.current()));
        assert!(!Gate::admits_ending(&good_ending, &world.record));
    }
}

#[test]
fn a_plan_lands_only_the_tree_that_was_approved() {
    let mut world = workflow(Attendance::Person, None);
    world.approve_until(is_at_the_last_card);
    assert!(!may_land(&world, world.record.tree.current()));
    world.answer(Word::Approve.into());
    assert!(may_land(&world, world.record.tree.current()));
    assert!(!may_land(&world, world.record.tree.so_far.as_ref().map(|span| &span.from)));
    world.write("notes");
    world.run();
    assert!(!may_land(&world, world.record.tree.current()));
}

#[test]
fn a_plan_takes_back_no_edit_of_the_person() {
    let mut world = workflow(Attendance::Person, None);
    world.approve_until(is_at_the_last_card).write("tests/a");
    world.say("revise Again.");
    for stretch in world.record.tree.stretches.iter().filter(|stretch| stretch.span.moved()) {
        let undo = |only: &[String]| Effect::Undo {
            spans: vec![stretch.span.clone()],
            only: only.to_vec(),
        };
        assert_eq!(admits(&world, undo(&[]), Authority::Plan), stretch.cause == Cause::Worker);
        assert!(!admits(&world, undo(&["tests/".into()]), Authority::Protect));
    }
}

#[test]
fn a_plan_sends_only_the_commit_and_the_text_that_were_approved() {
    let remote = GitRemote { name: "origin".into(), address: "there".into(), repository: None };
    let route =
        Route { push: remote.clone(), head: "fix".into(), target: remote, base: "main".into() };
    let terms = PullTerms {
        route: route.clone(),
        draft: false,
        watch: None,
        template: String::new(),
        carried: Vec::new(),
        carried_work: None,
        history: None,
        filing: None,
        sent: None,
    };
    let may =
        |world: &World, effect| admits(world, Effect::Pull(Box::new(effect)), Authority::Plan);
    let push = |route: &Route, commit: &str| PullEffect::Push {
        route: route.clone(),
        commit: commit.into(),
        branch: "fix".into(),
        filing: None,
    };
    let send = |proposal: &Proposal| PullEffect::Send {
        proposal: proposal.clone(),
        commit: String::new(),
        sent: None,
    };

    let mut world = workflow(Attendance::Person, None);
    let flow = FlowResumption { pull: Some(Box::new(terms)), ..FlowResumption::default() };
    world.note(Event::Resumed(Resumption { flow, ..Resumption::default() }));
    world.approve_until(is_at_the_last_card);
    let shown = *world.card().proposal.clone().unwrap();
    assert!(!may(&world, send(&shown)));
    world.say("approve");
    let landed = world.record.pull.commit.clone().unwrap();
    assert!(may(&world, send(&shown)) && may(&world, push(&route, &landed)));
    assert!(!may(&world, send(&Proposal { body: "Other.".into(), ..shown })));
    assert!(!may(&world, push(&route, "another")));
    assert!(!may(&world, push(&Route { head: "main".into(), ..route }, &landed)));
}
