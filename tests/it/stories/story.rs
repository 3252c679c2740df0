//! One story: a run from its start to its pass, with all that the seed puts in its way.

use std::path::PathBuf;

use fastrand::Rng;
use nix::sys::signal::Signal;
use serde_json::Value;

use super::invariants::{
    Owners, assert_check_passes_in_a_clone, assert_nothing_stray_came_back, commit_of_checkout,
};
use super::person::{Action, COMMIT, Person, Place, merge_by_hand};
use super::project::{self, CARELESS, LIBRARY, RIGHT, USES_LIBRARY, WRONG, append};
use super::session::{Card, Moment, Pipes, Role, Session, Stage};
use crate::support::{KILL_AFTER, LOOP, Ran, Sandbox};

/// After so many moments everybody helps the run along, so that most stories end in a pass.
const EVENTFUL_MOMENTS: usize = 12;
const MOST_MOMENTS: usize = 70;
const MOST_PROCESSES: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Driver {
    StepLoop,
    Workflow,
}

/// A run, the person who works beside it, and the seeded choices of both.
pub struct Story {
    seed: u64,
    rng: Rng,
    driver: Driver,
    sandbox: Sandbox,
    pipes: Pipes,
    person: Person,
    moments: usize,
    owners: Owners,
    is_in_a_step: bool,
    /// The last process ended by itself, and no other has begun.
    is_paused: bool,
    /// The person has done nothing since the last answer.
    is_as_answered: bool,
    events: Vec<String>,
}

impl Story {
    /// Sets up the story of `seed`. The same seed always gives the same story.
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let add = if rng.bool() { RIGHT } else { WRONG };
        let sandbox = project::create(add);
        let person = Person::new(&mut rng);
        Self {
            seed,
            rng,
            driver: if seed.is_multiple_of(2) { Driver::StepLoop } else { Driver::Workflow },
            pipes: Pipes::new(&sandbox),
            owners: Owners::new(&sandbox),
            sandbox,
            person,
            moments: 0,
            is_in_a_step: false,
            is_paused: false,
            is_as_answered: false,
            events: vec![format!("add.sh holds {add}")],
        }
    }

    /// Plays the story, and returns whether the run passed. Panics if an invariant breaks.
    pub fn tell(mut self) -> bool {
        let mut args = self.first_arguments();
        self.meddle(20);
        for _ in 0..MOST_PROCESSES {
            let ran = self.run_process(&args);
            self.check_files();
            // A resume exits 1 if the run had passed just before a kill.
            if matches!(ran.code, Some(0 | 1)) {
                let shown = self.sandbox.run(&["show", "--json"], "").exits(0).json();
                if shown["status"] == "finished" || shown["status"] == "pass" {
                    self.check_pass(&shown);
                    self.perhaps_undo(80);
                    return true;
                }
            }
            self.between_processes(&ran);
            args = vec!["resume"];
        }
        self.print();
        false
    }

    fn check_files(&mut self) {
        self.record_shown_change();
        self.person.lines.assert_none_is_lost(&self.sandbox);
        self.owners.assert_every_byte_has_an_owner(&self.sandbox);
        if self.driver == Driver::StepLoop {
            assert_nothing_stray_came_back(&self.sandbox);
        }
    }

    fn record_shown_change(&mut self) {
        self.owners.record_shown(&self.sandbox.run(&["show", "--diff"], "").stdout);
    }

    fn first_arguments(&mut self) -> Vec<&'static str> {
        match self.driver {
            Driver::StepLoop => {
                let allow = self.pick(&["reads", "reads,checks"]);
                [&LOOP[..], &["--max-iterations", "99", "--allow", allow]].concat()
            }
            Driver::Workflow => {
                let flags = self.pick(&[&[][..], &[], &["--unattended"], &["--land", "branch"]]);
                [&["flow", "run", "../flow.toml", "../ticket.md"], flags].concat()
            }
        }
    }

    /// Runs one process until it ends or is ended.
    fn run_process(&mut self, args: &[&str]) -> Ran {
        // A journal appears only once its first two lines are written.
        let writes = if self.goes_wrong(15) { self.rng.u8(3..45).to_string() } else { "no".into() };
        self.events.push(format!("{KILL_AFTER}={writes} dev-agent {}", args.join(" ")));
        self.sandbox.set(KILL_AFTER, writes);
        self.is_paused = false;
        let mut session = Session::start(&self.sandbox, args);
        self.sandbox.set(KILL_AFTER, "no");

        loop {
            let moment = session.next_moment(&mut self.pipes);
            self.note(&moment);
            self.record_shown_change();
            if matches!(moment, Moment::Exit) {
                break;
            }

            if matches!(moment, Moment::Step(Role::Check, Stage::Begins)) && self.goes_wrong(25) {
                self.act(Person::take_detour, true);
            } else {
                self.meddle(15);
            }

            let odds = if self.is_in_a_step { 14 } else { 4 };
            if self.goes_wrong(odds) || self.moments >= MOST_MOMENTS {
                let signal = self.pick(&[Signal::SIGKILL, Signal::SIGINT]);
                self.events.push(format!("  {signal}"));
                session.signal(signal);
                break;
            }
            match moment {
                Moment::Card(card) => session.answer(self.answer(&card)),
                Moment::Step(role, stage) => self.release(role, stage),
                Moment::Exit => {}
            }
        }

        self.is_in_a_step = false;
        let ran = session.finish(&mut self.pipes);
        let ending = ran.stdout.lines().skip_while(|line| !line.contains(" status: ")).take(2);
        self.events.push(format!("exit {:?} {}", ran.code, ending.collect::<String>()));
        ran.never_says("panicked");
        ran
    }

    fn note(&mut self, moment: &Moment) {
        self.moments += 1;
        match moment {
            Moment::Card(card) => self.events.push(format!("card {}", card.name)),
            Moment::Step(role, stage) => {
                self.events.push(format!("{role:?} {stage:?}").to_lowercase());
                self.is_in_a_step = true;
            }
            Moment::Exit => {}
        }
    }

    fn answer(&mut self, card: &Card) -> &'static str {
        let mut candidates = Vec::new();
        if self.goes_wrong(15) {
            candidates.push(self.pick(&["revise Again.", "undo", "stop"]));
        }
        let usual: &[_] = match card.name.as_str() {
            "ASK_USER" => &["finish", "revise Again.", "test", "codex"],
            "WORKTREE" => &[self.pick(&["revise", "apply", "discard", "continue"]), "apply"],
            _ => &["approve", "extend", "revise Again."],
        };
        candidates.extend(usual.iter().copied());

        let is_offered = |line: &&str| card.words.iter().any(|word| line.starts_with(word));
        let line = candidates.into_iter().find(is_offered);
        let line = line.unwrap_or(if card.words.is_empty() { "Go on." } else { "stop" });
        if line == "apply" {
            // The card has said that it writes these.
            for path in ["add.sh", "work.txt", "lib.sh"] {
                self.owners.record_shown(&format!(
                    "+++ b/{path}\n+<<<<<<< yours\n+=======\n+>>>>>>> agent"
                ));
            }
        }
        self.events.push(format!("  > {line}"));
        self.is_as_answered = true;
        line
    }

    fn release(&mut self, role: Role, stage: Stage) {
        let order = match (role, stage) {
            (Role::Worker, Stage::Begins) => self.worker_script(),
            (Role::Check, Stage::Begins) if self.goes_wrong(35) => {
                format!("echo ran >report.txt; {} 2>/dev/null", self.pick(&CARELESS))
            }
            _ => String::new(),
        };
        if !order.is_empty() {
            self.events.push(format!("  it runs: {order}"));
        }
        if stage == Stage::Ends {
            self.is_in_a_step = false;
        }
        self.pipes.order(&order);
    }

    /// Returns the script that the worker runs in one call.
    fn worker_script(&mut self) -> String {
        let add = if self.goes_wrong(60) { self.pick(&[WRONG, USES_LIBRARY]) } else { RIGHT };
        let resolve = r#"text=$(grep -v '^[<=>]\{7\}' add.sh); echo "$text" >add.sh"#;
        let worked = format!("Worked at {}.", self.moments);
        let mut script =
            vec![resolve.to_owned(), append(add, "add.sh"), append(&worked, "work.txt")];
        while self.goes_wrong(50) {
            script.push(self.pick(&CARELESS).to_owned());
        }
        if self.goes_wrong(25) {
            let library = append(LIBRARY, "lib.sh");
            let rule = append("None.", "guarded/rules.txt");
            script.push(self.pick(&[&library[..], &rule, "git commit -qam Work"]).to_owned());
        }
        script.join("; ")
    }

    /// The person may end a detour, and does more for as long as these odds in a hundred come up.
    fn meddle(&mut self, odds: u8) {
        if !self.goes_wrong(25)
            && let Some(action) = self.person.come_back()
        {
            self.perform(&action);
        }
        while self.goes_wrong(odds) {
            self.act(Person::act, self.is_paused);
        }
    }

    /// The person does what `choose` gives, in a workflow's worktree too if they `may_go_there`.
    fn act(&mut self, choose: fn(&mut Person, &mut Rng, &Place<'_>) -> Action, may_go_there: bool) {
        let folder = match self.worktree() {
            Some(worktree) if may_go_there && self.rng.u8(..4) > 0 => worktree,
            _ => self.sandbox.repo.clone(),
        };
        let place = Place { folder: &folder, is_checkout: folder == self.sandbox.repo };
        let action = choose(&mut self.person, &mut self.rng, &place);
        self.perform(&action);
    }

    fn perform(&mut self, Action { folder, script }: &Action) {
        let place = if *folder == self.sandbox.repo { "checkout" } else { "worktree" };
        self.events.push(format!("  in the {place}: {}", script.lines().next().unwrap()));
        // Git may refuse, as it does a switch with an edit in the way.
        self.owners.person_does(&self.sandbox, || drop(self.sandbox.shell(folder, script)));
        self.is_as_answered = false;
    }

    fn between_processes(&mut self, ran: &Ran) {
        self.is_paused = ran.code.is_some();
        if self.moments <= EVENTFUL_MOMENTS {
            self.act(Person::act, self.is_paused);
        }
        self.meddle(50);
        let advice =
            ran.stdout.split_once("`git merge ").and_then(|(_, rest)| rest.split_once('`'));
        if let Some(folder) = self.worktree()
            && let Some((branch, _)) = advice
        {
            self.perform(&Action { folder, script: merge_by_hand(branch) });
        } else if ran.code == Some(3) && !self.goes_wrong(50) {
            self.perform(&Action { folder: self.sandbox.repo.clone(), script: COMMIT.into() });
        }
        self.perhaps_undo(10);
    }

    /// Runs `undo` with these odds in a hundred, and gives no yes if it asks for one.
    fn perhaps_undo(&mut self, odds: u8) {
        if self.driver == Driver::StepLoop && self.rng.u8(..100) < odds {
            self.events.push("dev-agent undo".into());
            self.is_as_answered = false;
            self.sandbox.run(&["undo"], "").never_says("panicked");
            self.check_files();
        }
    }

    fn check_pass(&self, shown: &Value) {
        let commit = match (self.driver, shown["workflow"]["commit"].as_str()) {
            (Driver::Workflow, Some(commit)) => commit.to_owned(),
            // The person has stashed all the work, so nothing landed.
            (Driver::Workflow, None) => return assert_eq!(shown["changes"]["totalFiles"], 0),
            // An edit between the last yes and a resume is the person's own risk, if `verify` tells.
            _ if !self.is_as_answered && self.sandbox.run(&["verify"], "").code != Some(0) => {
                return;
            }
            _ => commit_of_checkout(&self.sandbox),
        };
        assert_check_passes_in_a_clone(&self.sandbox, &commit);
    }

    fn print(&self) {
        println!("The story of seed {}:\n    {}\n", self.seed, self.events.join("\n    "));
    }

    fn worktree(&self) -> Option<PathBuf> {
        let worktree = self.sandbox.worktree_of(self.sandbox.runs().last()?);
        worktree.join("test.sh").exists().then_some(worktree)
    }

    /// Whether something gets in the run's way, with these odds in a hundred.
    fn goes_wrong(&mut self, odds: u8) -> bool {
        self.moments < EVENTFUL_MOMENTS && self.rng.u8(..100) < odds
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *self.rng.choice(choices).unwrap()
    }
}

impl Drop for Story {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.print();
        }
    }
}
