//! Properties of the workflow driver, over any graph and whatever its steps answer.

use std::cell::Cell;
use std::path::PathBuf;

use super::world::{World, check, for_any_dice, setup};
use crate::protocol::{
    Access, Attendance, Card, Ceilings, CommitPlan, Contract, Decider, Destination, Engine,
    FlowSetup, Judge, Place, Seat, SendBack, StartPoint, Status, Step, StepIndex, StepKind,
    Supervisor, When, Work, WorkerProfile, Workflow,
};

/// Makes a seat that Codex fills.
pub(super) fn seat(name: &str) -> Seat {
    Seat { name: name.into(), profile: WorkerProfile::new(Engine::Codex) }
}

/// Makes the kind of a step that calls one agent.
pub(super) fn agent(access: Access, reply: Option<Contract>) -> StepKind {
    StepKind::Agent { seat: seat("agent"), access, reply, require_repro: false }
}

/// Makes the set-up of a run of `workflow`, with ordinary options.
pub(super) fn flow(workflow: Workflow, attendance: Attendance) -> FlowSetup {
    FlowSetup {
        terminal: true,
        pull: None,
        adoption: None,
        backlog: None,
        name: "any".into(),
        text: String::new(),
        workflow,
        title: "Change".into(),
        ticket: None,
        tests: Vec::new(),
        start: StartPoint::default(),
        install: Vec::new(),
        judge: Judge::Rules,
        attendance,
        land: Destination::Current,
        parallel: 2,
        commit: CommitPlan { has_a_hook: true, ..CommitPlan::default() },
        nest: PathBuf::new(),
        ceilings: Ceilings { steps: 80, ..Ceilings::default() },
    }
}

/// Makes up a workflow that starts with a builder, and ends with the checks and an `ask`.
fn any_workflow(roll: &mut impl FnMut(usize) -> usize) -> Workflow {
    let supervisor = (roll(4) == 0).then(|| Supervisor {
        seat: seat("boss"),
        prompt: String::new(),
        visits: None,
        session: false,
    });
    let mut steps = vec![Step::new("s0", agent(Access::Write, None), Vec::new())];
    for index in 1..2 + roll(5) {
        steps.push(any_step(roll, index, supervisor.is_some()));
    }
    steps.push(Step::new(
        "checks",
        StepKind::Checks(vec![check("test")]),
        (0..steps.len()).collect(),
    ));
    steps.push(Step::new("ask", StepKind::Ask("Well?".into()), vec![steps.len() - 1]));
    Workflow { about: String::new(), steps, supervisor }
}

fn any_step(roll: &mut impl FnMut(usize) -> usize, index: StepIndex, has_supervisor: bool) -> Step {
    let kind = any_kind(roll);
    let need = roll(index);
    let is_ask = matches!(kind, StepKind::Ask(_));
    let deciders = [
        Decider::Rule,
        Decider::Judge,
        if has_supervisor && !is_ask { Decider::Supervisor } else { Decider::Rule },
    ];
    Step {
        when: (roll(5) == 0).then(|| When { step: need, passed: roll(2) == 0 }),
        optional: roll(4) == 0 && !is_ask,
        send_back: (roll(4) > 0).then(|| SendBack {
            to: vec![[0, need, index][roll(3)]],
            rounds: 1 + roll(3) as u32,
            by: deciders[roll(3)],
        }),
        max_returns: (roll(5) == 0).then_some(1),
        ..Step::new(&format!("s{index}"), kind, vec![need])
    }
}

fn any_kind(roll: &mut impl FnMut(usize) -> usize) -> StepKind {
    match roll(7) {
        0 => agent(Access::Write, None),
        1 => agent(Access::Read, Some(Contract::Requirements)),
        2 => StepKind::Run(check("size")),
        3 => StepKind::Checks(vec![check("test")]),
        4 => StepKind::Ask("Well?".into()),
        _ => StepKind::Panel {
            seats: vec![seat("one"), seat("two")],
            access: Access::Read,
            agree: 1 + roll(2),
            synthesise: roll(2) == 0,
            require_repro: false,
        },
    }
}

/// The world asserts the second property itself, as each landing is asked for.
#[test]
fn every_workflow_ends_and_only_proven_approved_bytes_land() {
    let landings = Cell::new(0);
    for_any_dice(250, |mut dice| {
        let mut roll = |sides| usize::from(dice.pop().unwrap_or(0)) % sides;
        let attendance = if roll(3) == 0 { Attendance::Unattended } else { Attendance::Person };
        let flow = FlowSetup { parallel: 1 + roll(3), ..flow(any_workflow(&mut roll), attendance) };
        let last = Place::Step(flow.workflow.steps.len() - 1);
        let mut world = World { dice, ..World::new(&setup(Work::Flow(Box::new(flow)))) };
        for _ in 0..4 {
            while world.run().record.card.is_some() {
                let Card { title, tree, .. } = world.card();
                // Only the last `ask` is sure to come after the proof.
                let is_last = world.card().slot.as_ref().is_some_and(|slot| slot.place == last);
                let is_proven = tree.as_ref().is_some_and(|tree| world.has_proven(&["test"], tree));
                assert!(!(is_last && title.starts_with("APPROVE")) || is_proven);
                world.answer_anyhow();
            }
            let ending = world.record.ending.clone().unwrap();
            assert!(!world.driver.view().steps.is_empty());
            if ending.status == Status::Pass {
                assert_eq!(ending.flow.unwrap().commit.is_some(), world.landed.is_some());
                landings.set(landings.get() + u32::from(world.landed.is_some()));
                return;
            }
            world.write_one_in(3);
            world.resume();
        }
    });
    assert!(landings.get() >= 80, "only {} runs landed", landings.get());
}
