//! A runner whose effects, model and person all follow the dice.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::core::Driver;
use crate::core::Next;
use crate::protocol::*;
use crate::step::StepDriver;

pub(super) struct World {
    pub(super) driver: StepDriver,
    pub(super) journal: Vec<String>,
    /// The tree that a person's last yes to `FINISH` was for.
    pub(super) accepted: Option<TreeId>,
    dice: Vec<u8>,
    /// No more faults, edits or signals, and a model that is always down.
    calm: bool,
    tree: u32,
    /// Kept apart from the driver's own account, to judge it by.
    required: BTreeSet<String>,
    passed_on: BTreeMap<String, u32>,
}

impl World {
    pub(super) fn new(mut dice: Vec<u8>) -> Self {
        let seed = dice.pop().unwrap();
        let model =
            Router::Model { provider: "local".into(), model: "m".into(), accept_rounding: false };
        let options = StepSetup {
            worker: (seed & 1 == 0).then_some(Agent::Codex),
            profiles: PerAgent::from_fn(|agent| WorkerProfile::new(agent.into())),
            max_iterations: 8,
            max_cost: None,
            github_token: false,
            terminal: true,
            trace: "traces/run.jsonl".into(),
        };
        let setup = Setup {
            id: "run".into(),
            repo: "/repo".into(),
            task: if seed & 6 == 0 { "https://github.com/a/b/issues/1" } else { "Fix add" }.into(),
            router: if seed & 8 == 0 { Router::Rules } else { model },
            config: RepoConfig::default(),
            allow: if seed & 16 == 0 { vec![Allow::Reads, Allow::Checks] } else { Vec::new() },
            prompt_timeout_ms: 1,
            notes: Vec::new(),
            banner: None,
            work: Work::Step(Box::new(options.clone())),
        };
        Self {
            driver: StepDriver::new(&setup, &options),
            journal: Vec::new(),
            accepted: None,
            dice,
            calm: false,
            tree: 0,
            required: ["test", "lint"].map(String::from).into(),
            passed_on: BTreeMap::new(),
        }
    }

    pub(super) fn has_dice(&self) -> bool {
        !self.dice.is_empty()
    }

    pub(super) fn calm_down(&mut self) {
        self.calm = true;
    }

    pub(super) fn unproven(&self) -> Vec<String> {
        self.required
            .iter()
            .filter(|name| self.passed_on.get(*name) != Some(&self.tree))
            .cloned()
            .collect()
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        Snapshot { serial: self.tree, tree: TreeId(self.tree.to_string()) }
    }

    fn roll(&mut self, sides: usize) -> usize {
        usize::from(self.dice.pop().unwrap_or(1)) % sides
    }

    fn one_in(&mut self, sides: usize) -> bool {
        !self.calm && self.roll(sides) == 0
    }

    fn record(&mut self, event: Event) {
        let entry = Entry { at: Timestamp::UNIX_EPOCH, ms: self.journal.len() as u64, event };
        self.journal.push(serde_json::to_string(&entry).unwrap());
        self.driver.apply(&entry);
    }

    fn resume(&mut self) {
        self.tree += u32::from(self.one_in(3));
        self.record(Event::Resumed(Resumption { terminal: true, ..Resumption::default() }));
    }

    /// Does what the driver wants next. A run that closes unfinished is resumed.
    pub(super) fn step(&mut self) -> Option<Event> {
        let id = Id(self.journal.len() as u32);
        match self.driver.next() {
            Next::Wait => panic!("it waits for nothing"),
            Next::Record(decision) => {
                match &decision {
                    Decision::Waived(waiver) => self.required.remove(&waiver.check),
                    Decision::Added(check) => self.required.insert(check.name.clone()),
                    _ => false,
                };
                self.record(Event::Decided(decision));
            }
            Next::Ask(card) => {
                let reply = self.reply_to(&card);
                self.answer(card, reply);
            }
            Next::Do(request) => {
                self.record(Event::Began(id, request.clone()));
                let outcome = self.perform(&request.effect);
                let killed = self.one_in(40);
                self.record(Event::Ended(id, if killed { Outcome::Interrupted } else { outcome }));
                if killed {
                    self.resume();
                }
            }
            Next::End(ending) => {
                self.record(Event::Closed(ending.clone()));
                match ending.status {
                    Status::Finished => self.dice.clear(),
                    _ => self.resume(),
                }
                return Some(Event::Closed(ending));
            }
        }
        None
    }

    pub(super) fn answer(&mut self, card: Card, reply: Reply) {
        let id = Id(self.journal.len() as u32);
        self.tree += u32::from(self.one_in(16));
        let is_yes = matches!(reply, Reply::Said(Said { word: Word::Approve, .. }));
        let is_void =
            is_yes && card.tree.as_ref().is_some_and(|tree| *tree != self.snapshot().tree);
        self.accepted =
            card.tree.clone().filter(|_| is_yes && !is_void && card.title.starts_with("FINISH"));
        self.record(Event::Asked(id, card));
        self.record(Event::Answered(id, if is_void { Reply::Void } else { reply }));
    }

    fn reply_to(&mut self, card: &Card) -> Reply {
        let word = match card.choices.len() {
            0 => Word::Text,
            _ if card.offers(Word::Approve) && !self.one_in(3) => Word::Approve,
            choices => card.choices[self.roll(choices)].word,
        };
        let texts: &[&str] = match word {
            Word::Waive => &["lint flaky", "test red", "make", "make extra slow"],
            Word::Check => &["make extra", "lint", "a | b"],
            Word::Reject | Word::Text => &["", "Mind the sign."],
            Word::Revise | Word::Edit => &["Mind the sign.", "Keep it short."],
            _ => &[""],
        };
        Reply::Said(Said { word, text: texts[self.roll(texts.len())].into() })
    }

    fn perform(&mut self, effect: &Effect) -> Outcome {
        let ran = |exit| {
            let (output, leftovers) = (String::new(), Vec::new());
            Outcome::Ran(CommandReport {
                exit,
                output,
                log: None,
                leftovers,
                setup_fault: None,
                changed_meanwhile: Vec::new(),
            })
        };
        match effect {
            Effect::Evaluate(_) if !self.calm && !self.one_in(8) => self.evaluation(),
            Effect::Evaluate(_) => Outcome::Failed("down".into()),
            Effect::Survey(request) if request.so_far.is_none() || !self.one_in(30) => {
                self.survey()
            }
            _ if self.one_in(20) => Outcome::Failed("broken".into()),
            Effect::Survey(_) => self.survey(),
            Effect::Search { .. } => {
                Outcome::Found(vec![Hit { path: "add.js".into(), line: None }])
            }
            Effect::Read { .. } => Outcome::Read("text".into()),
            Effect::ReadIssue { issue, .. } => Outcome::Issue(Issue {
                url: issue.to_string(),
                title: "Add".into(),
                body: "It subtracts.".into(),
                comments: Vec::new(),
                comments_omitted: 0,
            }),
            Effect::Check(check) => {
                let exits = [Exit::Code(1), Exit::TimedOut, Exit::Cancelled];
                let exit = exits.get(self.roll(12)).cloned().unwrap_or(Exit::Code(0));
                match &exit {
                    Exit::Code(0) => self.passed_on.insert(check.name.clone(), self.tree),
                    Exit::Cancelled => None,
                    _ => self.passed_on.remove(&check.name),
                };
                self.tree += u32::from(self.one_in(12));
                ran(exit)
            }
            Effect::Work(_) => {
                self.tree += u32::from(!self.one_in(8));
                let fault = WorkerFault { kind: FaultKind::UsageLimit, message: "limit".into() };
                let report = WorkerReport::of_fault(Exit::Code(0), fault);
                let fault = report.fault.clone().filter(|_| self.one_in(8));
                Outcome::Worked(WorkerReport { fault, text: "All tests pass.".into(), ..report })
            }
            Effect::Undo { .. } => {
                self.tree += 1;
                Outcome::Undone(UndoReport::default())
            }
            _ => ran(Exit::Code(0)),
        }
    }

    fn survey(&self) -> Outcome {
        let check = |name: &str| Check {
            name: name.into(),
            command: Command::new(["make", name]),
            body: None,
        };
        let (checks, required) =
            (vec![check("test"), check("lint")], vec!["test".into(), "lint".into()]);
        let file =
            FileChange { path: "add.js".into(), kind: ChangeKind::Modified, added: 1, removed: 1 };
        Outcome::Surveyed(Box::new(Survey {
            latest: Changes { files: vec![file], total_files: 1, added: 1, removed: 1 },
            inspection: Some(Inspection {
                layout: Layout { top_level_files: vec!["AGENTS.md".into()], ..Layout::default() },
                project: Project { checks, required, ..Project::default() },
            }),
            ..Survey::of(self.snapshot())
        }))
    }

    fn evaluation(&mut self) -> Outcome {
        let choice = Action::ALL.get(self.roll(12)).unwrap_or(&Action::Finish).name().to_owned();
        let probabilities = [(choice.clone(), [0.9, 0.9, 0.5][self.roll(3)])].into();
        let next = Answer::Choice { choice, probabilities, confidence: Some(0.9) };
        let mut answers = BTreeMap::from([("nextAction".to_owned(), next)]);
        for (name, odds) in
            [("taskComplete", 2), ("needsMoreInformation", 9), ("needsTesting", 3), ("stuck", 9)]
        {
            answers.insert(name.into(), Answer::Noul(f64::from(u8::from(self.one_in(odds)))));
        }
        Outcome::Evaluated(Evaluation {
            provider: "local".into(),
            requested_model: "m".into(),
            served_model: None,
            answers,
            raw_answers: serde_json::Value::Null,
            latency_ms: 0,
            usage: Usage::default(),
        })
    }
}
