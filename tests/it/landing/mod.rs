//! Tests of a workflow's worktree, its landing, and what can be done with its run afterwards. They
//! start from a [`Team`], which is a sandbox with scripted agents.

mod bytes;
mod checkout;
mod faults;
mod gaps;
mod hooks;
mod isolation;
mod kills;
mod layouts;
mod message;
mod moved;
mod saved;
mod warm;
mod worktree;

use std::fs;
use std::path::PathBuf;

use crate::support::{Ran, Sandbox};

const YES: &str = "approve\napprove\napprove\n";
/// Approves the plan, and pauses at the question.
const UP_TO_THE_QUESTION: &str = "approve\nstop\n";

const BUILD_AND_TEST: &str = r#"
about = "Build and test."
inputs.brief = { type = "ticket" }
seats.builder = "builder"

[[steps]]
id = "build"
agent = "builder"
prompt = "{{ brief }}"

[[steps]]
id = "test"
checks = true
"#;

/// A sandbox with a workflow whose builder is a shell script.
struct Team(Sandbox);

impl std::ops::Deref for Team {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Team {
    /// In [`Sandbox::with_bug`].
    fn building(script: &str) -> Self {
        Self::new(Sandbox::with_bug(), script)
    }

    fn new(sandbox: Sandbox, script: &str) -> Self {
        let team = Self(sandbox);
        let engines = ["builder", "reader"];
        team.user_config(
            &engines.map(|engine| format!("engines.{engine}.command = [\"{engine}\"]\n")).concat(),
        );
        team.builds(script);
        team.beside("flow.toml", BUILD_AND_TEST);
        team.beside("ticket.md", "# Fix add\n\nIt subtracts.\n");
        team
    }

    fn builds(&self, script: &str) {
        let record = "cat >\"$SANDBOX/prompt\"; echo >>\"$SANDBOX/built\"";
        self.program("builder", &format!("{record}\n{script}\necho Done."));
    }

    /// How many lines scripts have added to a file beside the repository.
    fn count(&self, name: &str) -> usize {
        fs::read_to_string(self.root.join(name)).map_or(0, |text| text.lines().count())
    }

    fn arguments(&self, flags: &[&str]) -> Vec<String> {
        let files =
            ["flow.toml", "ticket.md"].map(|name| self.root.join(name).display().to_string());
        let words = ["flow", "run", &files[0], &files[1]];
        words.iter().chain(flags).map(|word| word.to_string()).collect()
    }

    fn deliver(&self, flags: &[&str], input: &str) -> Ran {
        self.run(&self.arguments(flags).iter().map(String::as_str).collect::<Vec<_>>(), input)
    }

    fn unattended(&self) -> Ran {
        self.deliver(&["--unattended"], "")
    }

    fn resume(&self, flags: &[&str], input: &str) -> Ran {
        self.run(&[&["resume"], flags].concat(), input)
    }

    fn hook(&self, name: &str, script: &str) {
        self.program(name, script);
        self.sh(&format!("mkdir -p .git/hooks; mv \"$SANDBOX/bin/{name}\" .git/hooks/"));
    }

    /// Commits `line` at the top of `dev-agent.toml`.
    fn configure(&self, line: &str) {
        self.prepend_config(line);
        self.sh("git add dev-agent.toml; git commit -q --amend --no-edit --no-verify");
    }

    fn worktree(&self) -> PathBuf {
        self.worktree_of(self.runs().last().unwrap())
    }

    fn run_branch(&self) -> String {
        format!("dev-agent/{}", &self.journal()[0]["id"].as_str().unwrap()[..8])
    }

    /// The subjects of a branch's commits, oldest first.
    fn log(&self, branch: &str) -> String {
        self.sh(&format!("git log --reverse --format=%s {branch} --")).replace('\n', ", ")
    }

    /// No worktree and no branch of a run is left.
    #[track_caller]
    fn is_tidy(&self) {
        assert_eq!(self.sh("git branch --list 'dev-agent/*'"), "");
        assert!(!self.sh("git worktree list").contains("dev-agent-worktrees"));
        assert!(self.runs().iter().all(|run| !self.worktree_of(run).exists()));
    }
}
