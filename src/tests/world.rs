//! A runner with no I/O. With no dice, every agent and person does the expected thing; with dice,
//! they may do anything.

use std::collections::{BTreeMap, HashMap, VecDeque};

use jiff::Timestamp;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::Value;

use crate::core::words::parse_answer;
use crate::core::{Driver, Next, RunRecord};
use crate::flow::FlowDriver;
use crate::protocol::{
    Access, Card, Check, Command, Effect, Engine, Entry, Event, LimitTerms, Project, Proving,
    Reply, RepoConfig, Resumption, Router, Said, SandboxTerms, Setup, TreeId, Word, Work,
    WorkerProfile,
};
use crate::run::Gate;
use crate::step::StepDriver;

/// The text of each file in a tree, by its path.
pub(super) type Files = BTreeMap<String, String>;

/// A run, with the files, agents and person that it meets.
pub(super) struct World {
    pub(super) driver: Box<dyn Driver>,
    pub(super) record: RunRecord,
    pub(super) gate: Gate,
    pub(super) journal: Vec<String>,
    /// The random numbers that are still to be rolled.
    pub(super) dice: Vec<u8>,
    /// The check `test` fails while `code` says `bug`, and `lint` while there is a file `debt`.
    pub(super) files: Files,
    /// The person's own files, while `files` are those of a step loop's worktree.
    pub(super) checkout: Option<Files>,
    pub(super) trees: HashMap<TreeId, Files>,
    /// What detection finds.
    pub(super) project: Project,
    /// The ids of a workflow's steps, for its supervisor to brief.
    pub(super) step_ids: Vec<String>,
    /// The checks that a landing is held to.
    pub(super) must_pass: Vec<&'static str>,
    /// Every builder bends a test in the file `expected`, which only a proof notices.
    pub(super) cheats: bool,
    /// What the next agents reply.
    pub(super) replies: VecDeque<Value>,
    /// This and the next two are kept apart from the record, to judge it by.
    pub(super) passed_on: BTreeMap<String, TreeId>,
    pub(super) accepted: Option<TreeId>,
    pub(super) landed: Option<Files>,
}

/// Makes the set-up of a run of `work`, in a repository that protects `tests/`.
pub(super) fn setup(work: Work) -> Setup {
    Setup {
        recent_subjects: Vec::new(),
        engines: [Engine::Claude, Engine::Gemini].map(WorkerProfile::new).into(),
        images: Vec::new(),
        follows: None,
        challenger: None,
        limits: LimitTerms::default(),
        sandbox: SandboxTerms::default(),
        id: "run".into(),
        repo: "/repo".into(),
        task: "Fix it".into(),
        router: Router::Rules,
        config: RepoConfig {
            protect: vec!["tests/".into()],
            proving: Proving::On,
            ..RepoConfig::default()
        },
        allow: Vec::new(),
        prompt_timeout_ms: 1,
        notes: Vec::new(),
        banner: None,
        work,
    }
}

/// Makes the driver that `setup` calls for.
pub(super) fn driver(setup: &Setup) -> Box<dyn Driver> {
    match &setup.work {
        Work::Step(step) => Box::new(StepDriver::new(setup, step)),
        Work::Flow(flow) => Box::new(FlowDriver::new(setup, flow)),
    }
}

/// Makes the check `name`, which runs `make NAME`.
pub(super) fn check(name: &str) -> Check {
    Check::new(name, Command::new(["make", name]))
}

impl World {
    pub(super) fn new(setup: &Setup) -> Self {
        let steps = setup.work.flow().into_iter().flat_map(|flow| &flow.workflow.steps);
        Self {
            step_ids: steps.map(|step| step.id.clone()).collect(),
            driver: driver(setup),
            record: RunRecord::new(setup),
            gate: Gate::new(setup),
            journal: Vec::new(),
            dice: Vec::new(),
            files: [("code".into(), "bug".into())].into(),
            checkout: None,
            trees: HashMap::new(),
            project: Project {
                checks: vec![check("test"), check("lint")],
                required: vec!["test".into(), "lint".into()],
                ..Project::default()
            },
            must_pass: vec!["test"],
            cheats: false,
            replies: VecDeque::new(),
            passed_on: BTreeMap::new(),
            accepted: None,
            landed: None,
        }
    }

    /// Rolls a number below `sides`. It is 0 once the dice are used up.
    pub(super) fn roll(&mut self, sides: usize) -> usize {
        usize::from(self.dice.pop().unwrap_or(0)) % sides
    }

    /// Whether a chance of one in `sides` comes up. It never does once the dice are used up.
    pub(super) fn one_in(&mut self, sides: usize) -> bool {
        self.roll(sides) == sides - 1
    }

    /// Writes new text to a file where the agents work.
    pub(super) fn write(&mut self, path: &str) {
        self.files.insert(path.into(), self.journal.len().to_string());
    }

    /// Now and then writes a stray or protected file where the agents work.
    pub(super) fn write_one_in(&mut self, sides: usize) {
        if self.one_in(sides) {
            let path = ["notes", "tests/a"][self.roll(2)];
            self.write(path);
        }
    }

    /// Writes a file as the person would, in their checkout.
    pub(super) fn edit(&mut self, path: &str) {
        let text = format!("theirs {}", self.journal.len());
        self.checkout.as_mut().unwrap_or(&mut self.files).insert(path.into(), text);
    }

    /// Now and then has the person edit a file.
    pub(super) fn edit_one_in(&mut self, sides: usize) {
        if self.one_in(sides) {
            let paths = if self.checkout.is_some() { 3 } else { 2 };
            let path = ["notes", "tests/a", "code"][self.roll(paths)];
            self.edit(path);
        }
    }

    /// Returns the id of the files as they are now.
    pub(super) fn tree(&self) -> TreeId {
        self.id_of(&self.files)
    }

    /// Returns the id of a tree with these `files`, which may be one from a stored journal.
    pub(super) fn id_of(&self, files: &Files) -> TreeId {
        let stored = files.get("code").map(|code| TreeId(code.clone()));
        match stored {
            Some(id) if self.trees.get(&id) == Some(files) => id,
            _ => TreeId(format!("{files:?}")),
        }
    }

    /// Goes on from a stored journal. Each of its trees is a file `code` that holds the tree's id.
    pub(super) fn after(setup: &Setup, entries: &[Entry]) -> Self {
        let mut world = Self { must_pass: Vec::new(), ..Self::new(setup) };
        let mut was_accepted = false;
        for entry in entries {
            if let (Event::Answered(_, reply), Some((_, card))) = (&entry.event, &world.record.card)
                && card.accepts_the_work()
            {
                was_accepted = reply.is_yes();
            }
            world.apply(entry);
            world.journal.push(serde_json::to_string(entry).unwrap());
            if let Some(checkout) = world.record.tree.workplace.checkout() {
                let files: Files = [("code".into(), checkout.tree.0.clone())].into();
                world.trees.insert(checkout.tree.clone(), files.clone());
                world.checkout = Some(files);
            }
            let Some(span) = &world.record.tree.so_far else { continue };
            for id in [&span.from.tree, &span.to.tree] {
                world.files = [("code".into(), id.0.clone())].into();
                world.trees.insert(id.clone(), world.files.clone());
            }
        }
        if was_accepted {
            world.accepted = Some(world.tree());
        }
        world
    }

    /// Appends `event` to the journal. It goes through its stored form, so each run here is a replay too.
    pub(super) fn note(&mut self, event: Event) {
        let entry = Entry { at: Timestamp::default(), ms: self.journal.len() as u64, event };
        self.journal.push(serde_json::to_string(&entry).unwrap());
        let stored: Entry = serde_json::from_str(self.journal.last().unwrap()).unwrap();
        assert_eq!(stored, entry);
        self.apply(&stored);
    }

    /// Gives `entry` to the gate, the record and the driver.
    pub(super) fn apply(&mut self, entry: &Entry) {
        self.gate.apply(&entry.event, &self.record);
        self.record.apply(entry);
        self.driver.apply(entry);
        if self.record.tree.workplace.is_in_place
            && let Some(checkout) = self.checkout.take()
        {
            self.files = checkout;
        }
    }

    /// Resumes the run, as after a crash or a pause.
    pub(super) fn resume(&mut self) {
        for event in self.record.closing_events() {
            self.note(event);
        }
        self.note(Event::Resumed(Resumption { terminal: true, ..Resumption::default() }));
    }

    /// Does the next thing. False if the run has ended, or waits at a card.
    pub(super) fn step(&mut self) -> bool {
        let id = self.record.next_id();
        match self.driver.next() {
            Next::Record(decision) => self.note(Event::Decided(decision)),
            Next::Ask(card) => self.note(Event::Asked(id, card)),
            Next::Do(request) => {
                assert!(self.gate.admits(&request, &self.record), "the gate refuses {request:?}");
                self.note(Event::Began(id, request));
            }
            Next::Wait if self.record.running.is_empty() => {
                assert!(self.record.card.is_some(), "it waits for nothing");
                return false;
            }
            Next::Wait => self.end_a_running_effect(),
            Next::End(ending) => {
                assert!(Gate::admits_ending(&ending, &self.record), "the gate refuses {ending:?}");
                self.note(Event::Closed(ending));
            }
        }
        self.record.ending.is_none()
    }

    /// Plays one of the running effects. Now and then the run crashes before it hears the outcome.
    fn end_a_running_effect(&mut self) {
        let position = self.roll(self.record.running.len());
        let (id, begun) = self.record.running.clone().into_iter().nth(position).unwrap();
        let effect = &begun.request.effect;
        let outcome = self.perform(effect);
        if self.checkout.is_some() {
            self.edit_one_in(12);
        }

        let crashes = self.one_in(60);
        if crashes {
            self.edit_one_in(3);
            self.resume();
            return;
        }
        let is_a_builder = matches!(effect, Effect::Work(call) if call.access == Access::Write);
        if is_a_builder && self.one_in(8) {
            self.note(Event::Told("Mind the sign.".into()));
        }
        self.note(Event::Ended(id, outcome));
    }

    /// Goes on to the next card, or the end.
    pub(super) fn run(&mut self) -> &mut Self {
        assert!((0..20_000).any(|_| !self.step()), "it never ends");
        self
    }

    /// Says yes to every card until `is_there`.
    pub(super) fn approve_until(&mut self, is_there: impl Fn(&RunRecord) -> bool) -> &mut Self {
        while !is_there(&self.record) {
            assert!(self.record.ending.is_none(), "it ended first: {:?}", self.record.ending);
            if !self.step() && self.record.card.is_some() {
                self.answer(Word::Approve.into());
            }
        }
        self
    }

    /// Goes on to the next card, types `line` there, and goes on again.
    pub(super) fn say(&mut self, line: &str) -> &mut Self {
        let answer = parse_answer(self.run().card(), line).unwrap();
        self.answer(answer);
        self.run()
    }

    /// Returns the card that is open.
    pub(super) fn card(&self) -> &Card {
        &self.record.card.as_ref().unwrap_or_else(|| panic!("no card: {:?}", self.record.ending)).1
    }

    /// Answers the open card. The person may edit a file meanwhile, which voids a yes.
    pub(super) fn answer(&mut self, answer: Said) {
        let (id, card) = self.record.card.clone().unwrap();
        self.edit_one_in(16);
        let is_bound = matches!(answer.word, Word::Approve | Word::Accept) && card.tree.is_some();
        let theirs = self.id_of(self.checkout.as_ref().unwrap_or(&self.files));
        let is_void = is_bound && card.tree != Some(theirs);
        if is_bound && !is_void && (card.accepts_the_work() || answer.word == Word::Accept) {
            self.accepted = card.tree;
            self.edit_one_in(16);
        }
        self.note(Event::Answered(id, if is_void { Reply::Void } else { Reply::Said(answer) }));
    }

    /// Answers the open card with any word that it offers.
    pub(super) fn answer_anyhow(&mut self) {
        let card = self.card().clone();
        let word = if card.offers(Word::Text) {
            Word::Text
        } else if card.offers(Word::Approve) && !self.one_in(3) {
            Word::Approve
        } else {
            card.choices[self.roll(card.choices.len())].word
        };
        let texts: &[&str] = match word {
            Word::Waive => &["lint flaky", "test red", "make", "make extra slow"],
            Word::Check => &["make extra", "lint", "a | b"],
            Word::Reject | Word::Text => &["", "Mind the sign."],
            Word::Revise | Word::Edit => &["Mind the sign.", "Keep it short."],
            Word::Accept => &["I have read it."],
            Word::Worker => &["claude", "gemini", "nobody"],
            _ => &[""],
        };
        let text = texts[self.roll(texts.len())].into();
        self.answer(Said { word, text });
    }

    /// Whether each of `names` that was not waived has really passed on `tree`.
    pub(super) fn has_proven(&self, names: &[&str], tree: &TreeId) -> bool {
        let added = self.record.checks.added.iter().map(|check| check.name.as_str());
        let mut required = names.iter().copied().chain(added);
        required.all(|name| {
            self.record.checks.waiver(name).is_some() || self.passed_on.get(name) == Some(tree)
        })
    }
}

/// Runs `property` on seeded throws of the dice.
pub(super) fn for_any_dice(cases: u32, property: impl Fn(Vec<u8>)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..Config::default()
    };
    let dice = proptest::collection::vec(proptest::num::u8::ANY, 40..400);
    let result = TestRunner::new(config).run(&dice, |dice| {
        property(dice);
        Ok(())
    });
    result.unwrap();
}
