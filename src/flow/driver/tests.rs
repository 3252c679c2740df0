//! Properties of the driver, over any graph and whatever its steps answer.

use std::collections::BTreeMap;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};

use super::FlowDriver;
use crate::core::Driver;
use crate::core::Next;
use crate::protocol::*;

/// A runner whose agents, commands and person all follow the dice.
struct World {
    driver: FlowDriver,
    dice: std::iter::Cycle<std::vec::IntoIter<u8>>,
    entries: u32,
    in_flight: Vec<(Id, Request)>,
    tree: u32,
    /// Kept apart from the driver's own account, to judge it by.
    passed_on: BTreeMap<String, u32>,
    approved: Option<u32>,
    landed: bool,
}

fn snapshot(tree: u32) -> Snapshot {
    Snapshot { serial: tree, tree: TreeId(tree.to_string()) }
}

fn workflow(roll: &mut impl FnMut(usize) -> usize) -> Workflow {
    let seat = |name: &str| Seat { name: name.into(), profile: WorkerProfile::new(Engine::Codex) };
    let agent = |access, reply| StepKind::Agent {
        seat: seat("agent"),
        access,
        reply,
        require_repro: false,
    };
    let check = |line| Check::from_line(line).unwrap();
    let supervisor = (roll(4) == 0).then(|| Supervisor {
        seat: seat("boss"),
        prompt: String::new(),
        visits: None,
        session: false,
    });
    let mut steps = vec![Step::new("s0", agent(Access::Write, None), Vec::new())];
    for at in 1..2 + roll(5) {
        let seats = vec![seat("one"), seat("two")];
        let kind = match roll(7) {
            0 => agent(Access::Write, None),
            1 => agent(Access::Read, Some(Contract::Requirements)),
            2 => StepKind::Run(check("size")),
            3 => StepKind::Checks(vec![check("test")]),
            4 => StepKind::Ask("Well?".into()),
            _ => StepKind::Panel {
                seats,
                access: Access::Read,
                agree: 1 + roll(2),
                synthesise: roll(2) == 0,
                require_repro: false,
            },
        };
        let (need, is_ask) = (roll(at), matches!(kind, StepKind::Ask(_)));
        let deciders = [
            Decider::Rule,
            Decider::Judge,
            if supervisor.is_some() && !is_ask { Decider::Supervisor } else { Decider::Rule },
        ];
        steps.push(Step {
            when: (roll(5) == 0).then(|| When { step: need, passed: roll(2) == 0 }),
            optional: roll(4) == 0 && !is_ask,
            send_back: (roll(4) > 0).then(|| SendBack {
                to: vec![[0, need, at][roll(3)]],
                rounds: 1 + roll(3) as u32,
                by: deciders[roll(3)],
            }),
            max_returns: (roll(5) == 0).then_some(1),
            ..Step::new(&format!("s{at}"), kind, vec![need])
        });
    }
    steps.push(Step::new(
        "checks",
        StepKind::Checks(vec![check("test")]),
        (0..steps.len()).collect(),
    ));
    steps.push(Step::new("ask", StepKind::Ask("Well?".into()), vec![steps.len() - 1]));
    Workflow { about: String::new(), steps, supervisor }
}

impl World {
    fn new(dice: Vec<u8>) -> Self {
        let mut dice = dice.into_iter().cycle();
        let mut roll = |sides| usize::from(dice.next().unwrap()) % sides;
        let flow = FlowSetup {
            name: "any".into(),
            text: String::new(),
            workflow: workflow(&mut roll),
            title: "Change".into(),
            ticket: None,
            tests: Vec::new(),
            start: StartPoint::default(),
            install: Vec::new(),
            judge: Judge::Rules,
            attendance: if roll(3) == 0 { Attendance::Unattended } else { Attendance::Person },
            land: Destination::Current,
            parallel: 1 + roll(3),
            ceilings: Ceilings { steps: 80, ..Ceilings::default() },
        };
        let setup = Setup {
            id: "run".into(),
            repo: "/repo".into(),
            task: "Change it".into(),
            router: Router::Rules,
            config: RepoConfig::default(),
            allow: Vec::new(),
            prompt_timeout_ms: 1,
            notes: Vec::new(),
            banner: None,
            work: Work::Flow(Box::new(flow.clone())),
        };
        let (in_flight, passed_on) = (Vec::new(), BTreeMap::new());
        Self {
            driver: FlowDriver::new(&setup, &flow),
            dice,
            entries: 0,
            in_flight,
            tree: 0,
            passed_on,
            approved: None,
            landed: false,
        }
    }

    fn roll(&mut self, sides: usize) -> usize {
        (usize::from(self.dice.next().unwrap()) + self.entries as usize) % sides
    }

    /// Every entry goes through its stored form, so this is a replay too.
    fn record(&mut self, event: Event) {
        self.entries += 1;
        let line =
            serde_json::to_string(&Entry { at: Timestamp::UNIX_EPOCH, ms: 0, event }).unwrap();
        self.driver.apply(&serde_json::from_str(&line).unwrap());
    }

    fn run(&mut self) -> Ending {
        for _ in 0..20_000 {
            let id = Id(self.entries);
            match self.driver.next() {
                Next::Record(decision) => self.record(Event::Decided(decision)),
                Next::Ask(card) => self.answer(id, card),
                Next::Do(request) => {
                    self.record(Event::Began(id, request.clone()));
                    self.in_flight.push((id, request));
                }
                Next::Wait if self.roll(97) == 0 => self.resume(),
                Next::Wait => {
                    assert!(!self.in_flight.is_empty(), "it waits for nothing");
                    let which = self.roll(self.in_flight.len());
                    let (id, request) = self.in_flight.remove(which);
                    let outcome = self.perform(&request.effect);
                    self.record(Event::Ended(id, outcome));
                }
                Next::End(ending) => return ending,
            }
        }
        panic!("it never ends");
    }

    fn resume(&mut self) {
        for (id, _) in std::mem::take(&mut self.in_flight) {
            self.record(Event::Ended(id, Outcome::Interrupted));
        }
        self.tree += u32::from(self.roll(3) == 0);
        self.record(Event::Resumed(Resumption::default()));
    }

    fn answer(&mut self, id: Id, card: Card) {
        let offered: Vec<_> =
            card.choices.iter().map(|it| it.word).filter(|word| *word != Word::Waive).collect();
        let word = if self.roll(5) > 0 { Word::Approve } else { offered[self.roll(offered.len())] };
        if word == Word::Approve && card.tree.is_some() {
            assert_eq!(card.tree, Some(snapshot(self.tree).tree));
            let is_early = matches!(card.slot, Some(Slot { place: Place::Step(ask), .. }) if self.driver.builders_follow(ask));
            let is_proven = self.passed_on.get("test") == Some(&self.tree);
            assert!(is_early || is_proven, "a person is asked to accept unproven work");
            self.approved = Some(self.tree);
            self.tree += u32::from(self.roll(11) == 0);
        }
        self.record(Event::Asked(id, card));
        self.record(Event::Answered(id, Reply::Said(Said { word, text: "note".into() })));
    }

    fn perform(&mut self, effect: &Effect) -> Outcome {
        match effect {
            Effect::OpenWorktree => Outcome::Opened("/worktree".into()),
            Effect::Survey(_) => Outcome::Surveyed(Box::new(Survey::of(snapshot(self.tree)))),
            Effect::Fingerprint(span) => Outcome::Fingerprinted(vec![Fingerprint {
                path: "a".into(),
                mode: "100644".into(),
                sha256: span.to.tree.0.clone(),
            }]),
            Effect::Check(check) => {
                let passes = self.roll(5) > 0;
                match passes {
                    true => self.passed_on.insert(check.name.clone(), self.tree),
                    false => self.passed_on.remove(&check.name),
                };
                self.tree += u32::from(self.roll(23) == 0);
                let (exit, output) = (Exit::Code(i32::from(!passes)), String::new());
                Outcome::Ran(CommandReport {
                    exit,
                    output,
                    log: None,
                    leftovers: Vec::new(),
                    setup_fault: None,
                    changed_meanwhile: Vec::new(),
                })
            }
            Effect::Work(call) => {
                self.tree += u32::from(call.access == Access::Write || self.roll(29) == 0);
                let report = WorkerReport::of_fault(
                    Exit::Code(0),
                    WorkerFault { kind: FaultKind::Failed, message: "broken".into() },
                );
                let fault = report.fault.clone().filter(|_| self.roll(19) == 0);
                Outcome::Worked(WorkerReport {
                    fault,
                    structured: Some(self.any_reply()),
                    ..report
                })
            }
            Effect::Undo { .. } => {
                self.tree += 1;
                Outcome::Undone(UndoReport::default())
            }
            Effect::Land(request) => {
                assert_eq!(
                    self.passed_on.get("test").map(|tree| snapshot(*tree)),
                    Some(request.snapshot.clone())
                );
                if self.driver.flow.attendance == Attendance::Person {
                    assert_eq!(self.approved.map(snapshot), Some(request.snapshot.clone()));
                }
                assert!(!self.landed, "it lands twice");
                if self.roll(4) == 0 {
                    self.tree += 1;
                    return Outcome::Landed(Landing::Merged {
                        base: self.tree.to_string(),
                        tree: TreeId("other".into()),
                    });
                }
                self.landed = true;
                Outcome::Landed(Landing::Landed { commit: "c".into(), branch: "main".into() })
            }
            _ => Outcome::Kept(Vec::new()),
        }
    }

    /// An object with the fields of every contract at once, or now and then of none.
    fn any_reply(&mut self) -> Value {
        let (good, severity) = (self.roll(3) > 0, ["blocker", "major", "nit"][self.roll(3)]);
        let briefs: Vec<_> =
            (0..8).map(|step| json!({ "step": format!("s{step}"), "text": "Go." })).collect();
        let reply = json!({
            "verdict": if good { "approve" } else { "changes-requested" },
            "findings": if good { json!([]) } else { json!([{ "severity": severity, "summary": "Wrong." }]) },
            "requirements": [{ "text": "It works.", "met": good }],
            "move": if self.roll(5) == 0 { "again" } else { "go-on" }, "reason": "So.", "note": "Noted.", "briefs": briefs,
        });
        if self.roll(13) == 0 { json!({}) } else { reply }
    }
}

/// `World` asserts the second property itself, as each landing is asked for.
#[test]
fn every_workflow_ends_and_only_proven_approved_bytes_land() {
    let config = ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let landings = std::cell::Cell::new(0);
    let property = |dice| {
        let mut world = World::new(dice);
        for _ in 0..3 {
            let ending = world.run();
            prop_assert!(!world.driver.view().steps.is_empty());
            prop_assert_eq!(ending.flow.unwrap().commit.is_some(), world.landed);
            if ending.status == Status::Pass {
                landings.set(landings.get() + u32::from(world.landed));
                break;
            }
            world.resume();
        }
        Ok(())
    };
    TestRunner::new(config).run(&prop::collection::vec(any::<u8>(), 40..100), property).unwrap();
    assert!(landings.get() >= 100, "only {} runs landed", landings.get());
}
