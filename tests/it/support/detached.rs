//! Runs in the background, as a script sees them.

use serde_json::Value;

use super::{Ran, Sandbox, wait_until};

/// A run that was started with `--detach`. Dropping it stops the run.
pub struct Detached<'a> {
    sandbox: &'a Sandbox,
    pub id: String,
}

impl Sandbox {
    /// Runs `dev-agent` with `args` and `--detach`, and returns the run that it started.
    #[track_caller]
    pub fn detach(&self, args: &[&str]) -> Detached<'_> {
        let ran = self.run(&[args, &["--detach"]].concat(), "");
        self.detached(ran.exits(0).stdout.trim())
    }

    /// Takes charge of the run `id`, which is already in the background.
    pub fn detached(&self, id: &str) -> Detached<'_> {
        Detached { sandbox: self, id: id.to_owned() }
    }

    /// The inbox's table, a line for each task.
    pub fn tasks(&self) -> Vec<String> {
        self.run(&["inbox"], "").exits(0).stdout.lines().map(str::to_owned).collect()
    }

    /// The rows of `inbox --json`.
    pub fn inbox(&self) -> Vec<Value> {
        self.run(&["inbox", "--json"], "").json().as_array().unwrap().clone()
    }
}

impl Detached<'_> {
    /// This run's row of `inbox --json`, or null if it has none.
    pub fn row(&self) -> Value {
        self.sandbox.inbox().into_iter().find(|row| row["id"] == *self.id).unwrap_or_default()
    }

    /// Waits for the card whose title holds `title`.
    #[track_caller]
    pub fn card(&self, title: &str) -> Value {
        let mut card = Value::Null;
        wait_until(&format!("the run asks {title}"), || {
            card = self.row()["waiting"].take();
            card["title"].as_str().is_some_and(|text| text.contains(title))
        });
        card
    }

    /// Answers `card` with `words`, through `dev-agent answer`.
    pub fn say(&self, card: &Value, words: &[&str]) -> Ran {
        let number = card["card"].to_string();
        let command = ["answer", &self.id, "--card", &number];
        self.sandbox.run(&[&command, words].concat(), "")
    }

    /// Waits for the card whose title holds `title`, and approves it.
    #[track_caller]
    pub fn approve(&self, title: &str) {
        self.say(&self.card(title), &["approve"]).exits(0);
    }

    /// Waits until the run has ended and cleared up, and asserts its status.
    #[track_caller]
    pub fn ends_as(&self, status: &str) {
        wait_until("the run ends", || self.row()["status"] != "running");
        assert_eq!(self.row()["status"], status, "{}", self.row());
        // It holds its journal until it has cleared up.
        let journal = self.sandbox.runs()[0].with_file_name(&self.id).join("journal.jsonl");
        std::fs::File::open(journal).unwrap().lock_shared().unwrap();
    }
}

impl Drop for Detached<'_> {
    fn drop(&mut self) {
        self.sandbox.run(&["answer", &self.id, "stop"], "");
    }
}
