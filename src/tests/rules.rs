//! Rules of the core, each tried on both drivers where both have it.

use serde_json::json;

use super::flow::{agent, flow, seat};
use super::step::options;
use super::world::{World, check, setup};
use crate::core::RunRecord;
use crate::protocol::{
    Access, Attendance, Decider, Effect, Event, FlowResumption, Resumption, SendBack, Signal,
    Status, Step, StepKind, StepSetup, Word, Work, Workflow,
};

/// Makes a world with a step loop that has not started.
pub(super) fn step_loop() -> World {
    World::new(&setup(Work::Step(Box::new(options()))))
}

/// Makes a world with a workflow: a builder, the checks, `review` if there is one, and an `ask`.
pub(super) fn workflow(attendance: Attendance, review: Option<Step>) -> World {
    let build = Step::new("build", agent(Access::Write, None), Vec::new());
    let back = Some(SendBack { to: vec![0], rounds: 2, by: Decider::Rule });
    let checks = Step::new("checks", StepKind::Checks(vec![check("test"), check("lint")]), vec![0]);
    let mut steps = vec![
        Step { protect: vec!["tests/".into()], ..build },
        Step { send_back: back.clone(), ..checks },
    ];
    steps.extend(review);
    let ask = Step::new("ask", StepKind::Ask("Well?".into()), vec![steps.len() - 1]);
    steps.push(Step { send_back: back, ..ask });
    let workflow = Workflow { steps, ..Workflow::default() };
    World::new(&setup(Work::Flow(Box::new(flow(workflow, attendance)))))
}

fn both() -> [World; 2] {
    [step_loop(), workflow(Attendance::Person, None)]
}

fn is_working(record: &RunRecord) -> bool {
    record.requests().any(|request| matches!(request.effect, Effect::Work(_)))
}

fn is_checking_work(record: &RunRecord) -> bool {
    !record.tree.attempts.is_empty()
        && record.requests().any(|request| matches!(request.effect, Effect::Check(_)))
}

/// Whether the card that accepts the work is open.
pub(super) fn is_at_the_last_card(record: &RunRecord) -> bool {
    record.card.as_ref().is_some_and(|(_, card)| card.accepts_the_work())
}

fn shows(world: &World, text: &str) -> bool {
    format!("{:?}", world.card().sections).contains(text)
}

#[test]
fn a_protected_file_is_put_back_only_if_it_was_surely_the_worker_that_changed_it() {
    for crashes in [false, true] {
        let in_place =
            World::new(&setup(Work::Step(Box::new(StepSetup { nest: None, ..options() }))));
        let worlds = [
            (step_loop(), true),
            (workflow(Attendance::Person, None), !crashes),
            (in_place, false),
        ];
        for (mut world, is_sure) in worlds {
            world.approve_until(is_working).write("tests/a");
            if crashes {
                world.files.insert("code".into(), "half".into());
                world.resume();
                // The loop asks what to do about a call that was cut short.
                world.approve_until(|record| record.card.is_some() || is_checking_work(record));
            }
            world.run();
            assert!(is_sure || shows(&world, "since the edit may be yours"));
            assert_eq!(world.files.contains_key("tests/a"), !is_sure);
            assert!(world.checkout.iter().all(|files| !files.contains_key("tests/a")));
        }
    }
}

#[test]
fn an_edit_at_a_card_is_not_blamed_on_the_next_worker() {
    for mut world in both() {
        world.approve_until(is_at_the_last_card).edit("tests/a");
        world.say("revise Again.").approve_until(is_at_the_last_card);
        assert_eq!(world.record.tree.attempts.len(), 2);
        assert!(world.files.contains_key("tests/a"));
    }
}

#[test]
fn an_edit_after_a_crash_during_a_check_is_no_part_of_the_attempt() {
    for mut world in both() {
        world.approve_until(is_checking_work).edit("notes");
        world.resume();
        world.approve_until(is_at_the_last_card).say("undo").say("approve");
        assert_eq!(world.files["code"], "bug");
        assert!(world.files.contains_key("notes"));
    }
}

#[test]
fn a_signal_does_not_hide_what_the_worker_had_done() {
    for mut world in both() {
        world.approve_until(is_working).write("tests/a");
        world.note(Event::Signalled(Signal::Interrupt));
        assert_eq!(world.run().record.ending.as_ref().unwrap().exit_code, 130);
        assert!(!world.files.contains_key("tests/a"));
    }
}

#[test]
fn a_check_that_a_person_adds_must_pass_too() {
    for mut world in both() {
        world.approve_until(is_at_the_last_card);
        assert!(shows(world.say("check make test"), "test is already required"));
        world.say("check make extra").approve_until(is_at_the_last_card);
        assert!(shows(&world, "make extra: passed"));
    }
}

#[test]
fn only_a_check_that_has_not_passed_can_be_waived() {
    for mut world in both() {
        world.write("debt");
        world.approve_until(|record| {
            record.card.as_ref().is_some_and(|(_, card)| card.offers(Word::Waive))
                && record.checks.runs.iter().any(|run| run.passed())
                && !record.tree.attempts.is_empty()
        });
        assert!(shows(world.say("waive test slow"), "Name a check that has not passed: lint"));
        world.say("waive lint old debt").approve_until(is_at_the_last_card);
        assert!(shows(&world, "lint: old debt"));
    }
}

#[test]
fn after_an_undo_no_builder_starts_until_the_person_says_so() {
    let mut world = workflow(Attendance::Person, None);
    world.approve_until(is_at_the_last_card).say("undo").say("approve");
    assert!(shows(&world, "`checks` failed after the undo"));
    assert_eq!(world.record.spend.workers().calls, 1);
    world.say("revise Differently.").say("approve");
    assert!(world.landed.is_some());
}

#[test]
fn no_agent_is_called_past_the_ceiling_on_cost() {
    let options = StepSetup { max_cost: Some(1.0), ..options() };
    let mut world = World::new(&setup(Work::Step(Box::new(options))));
    world.approve_until(is_at_the_last_card).say("revise Again.");
    let ending = world.record.ending.clone().unwrap();
    assert!(
        ending.exit_code == 1 && format!("{:?}", ending.report).contains("a higher --max-cost")
    );
    let flow = FlowResumption { max_cost: Some(2.0), ..FlowResumption::default() };
    world.note(Event::Resumed(Resumption { flow, ..Resumption::default() }));
    world.approve_until(is_working);
}

#[test]
fn an_open_blocker_never_lands_unattended() {
    let panel = |agree, require_repro| {
        let seats = vec![seat("one"), seat("two")];
        let kind = StepKind::Panel {
            seats,
            access: Access::Read,
            agree,
            synthesise: false,
            require_repro,
        };
        Step::new("review", kind, vec![1])
    };
    let judged = Some(SendBack { to: vec![0], rounds: 2, by: Decider::Judge });
    let reviews = [
        (Step { optional: true, ..panel(2, false) }, "changes-requested"),
        (panel(1, false), "changes-requested"),
        (Step { send_back: judged, ..panel(1, false) }, "changes-requested"),
        (panel(2, true), "approve"),
    ];
    for attendance in
        [Attendance::Unattended, Attendance::Preset { approved: true, note: String::new() }]
    {
        for (review, verdict) in &reviews {
            let mut world = workflow(attendance.clone(), Some(review.clone()));
            let findings = [json!({ "severity": "blocker", "summary": "It loses data." })];
            world.replies = [json!({}), json!({ "verdict": verdict, "findings": findings })].into();
            let ending = world.run().record.ending.clone().unwrap();
            assert_eq!((ending.status, &world.landed), (Status::Paused, &None), "{review:?}");
            world.resume();
            assert!(shows(world.run(), "It loses data."));
        }
    }
}
