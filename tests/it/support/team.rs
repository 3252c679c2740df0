//! Scripted custom engines for a workflow's seats, and the replies that they give.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Ran, Sandbox};

/// Mends the bug of [`Sandbox::with_bug`].
pub const MEND: &str = r#"echo 'add() { echo $(($1 + $2)); }' >add.sh"#;

/// The flags of `run` that choose the step loop.
pub const STEP_LOOP: &[&str] = &["--allow", "reads,checks"];
/// The flags of `run` that choose a workflow with one seat.
pub const WORKFLOW_OF_ONE: &[&str] = &["--worktree"];
/// The flags of each driver, for a test that must hold in both.
pub const DRIVERS: [&[&str]; 2] = [STEP_LOOP, WORKFLOW_OF_ONE];

/// The smallest file that is a PNG: one pixel.
pub const PIXEL: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC";

/// The bytes of [`PIXEL`].
pub fn pixel() -> Vec<u8> {
    base64::Engine::decode(&base64::prelude::BASE64_STANDARD, PIXEL).unwrap()
}

/// A script that prints `reply`.
pub fn say(reply: impl ToString) -> String {
    format!("printf '%s\\n' '{}'", reply.to_string().replace('\'', r"'\''"))
}

/// A review that asks for changes, or with no finding approves. Each is `(severity, summary)`.
pub fn review(findings: &[(&str, &str)]) -> Value {
    let verdict = if findings.is_empty() { "approve" } else { "changes-requested" };
    let findings = findings.iter().map(|(severity, summary)| {
        json!({ "severity": severity, "summary": summary, "file": "add.sh", "repro": "add 1 1" })
    });
    json!({ "verdict": verdict, "findings": findings.collect::<Vec<_>>() })
}

/// A script that approves.
pub fn approving() -> String {
    say(review(&[]))
}

/// A script that ends only once `name` has run it too, so that the two must overlap.
pub fn meet(own: &str, name: &str) -> String {
    format!(
        "touch \"$SANDBOX/here-{own}\"; n=0\n\
         until [ -e \"$SANDBOX/here-{name}\" ]; do n=$((n + 1)); [ $n -lt 1200 ] || exit 9; sleep 0.05; done"
    )
}

impl Sandbox {
    /// A custom engine that runs one script a call, and the last one from then on.
    pub fn engine(&self, name: &str, calls: &[&str]) {
        let mut cases = String::new();
        for (script, call) in calls.iter().zip(1..) {
            let pattern = if call == calls.len() { "*".to_owned() } else { call.to_string() };
            cases += &format!("{pattern}) {script}\n;;\n");
        }
        // Making a folder is atomic, so calls at one time get a number each.
        let script = format!(
            "call=1; until mkdir \"$SANDBOX/{name}-$call\" 2>/dev/null; do call=$((call + 1)); done\n\
             prompt=\"$SANDBOX/{name}-$call/prompt\"; cat >\"$prompt\"\n\
             case $call in\n{cases}esac"
        );
        let program = format!("engine-{name}");
        self.program(&program, &script);

        let path = self.root.join("home/.config/dev-agent/config.toml");
        let config = fs::read_to_string(path).unwrap_or_default();
        let table = format!("[engines.{name}]");
        if !config.contains(&table) {
            self.user_config(&format!("{config}\n{table}\ncommand = [\"{program}\"]\n"));
        }
    }

    /// Where the run that is saved in the folder `run` has its worktree.
    pub fn worktree_of(&self, run: &Path) -> PathBuf {
        self.root.join("home/dev-agent-worktrees").join(run.file_name().unwrap())
    }

    /// How many times the scripted `engine` has been called.
    pub fn calls(&self, engine: &str) -> usize {
        (1..).take_while(|call| self.root.join(format!("{engine}-{call}")).exists()).count()
    }

    /// The prompt that the scripted `engine` got in a call, counted from 1.
    #[track_caller]
    pub fn prompt_of(&self, engine: &str, call: usize) -> String {
        fs::read_to_string(self.root.join(format!("{engine}-{call}/prompt"))).unwrap()
    }

    /// Writes a file outside the repository, and gives its path.
    pub fn beside(&self, name: &str, text: impl ToString) -> String {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text.to_string()).unwrap();
        path.display().to_string()
    }

    /// Runs "Fix add" with `engine`, by `driver`. Either way, two yeses see a good fix through.
    pub fn task(&self, driver: &[&str], engine: &str, flags: &[&str], answers: &[&str]) -> Ran {
        self.answering(&[&["run", "Fix add", "--worker", engine], driver, flags].concat(), answers)
    }

    /// Has the engine `b` deliver the ticket "Fix add" on its own.
    pub fn deliver_alone(&self, flags: &[&str], answers: &[&str]) -> Ran {
        let ticket = self.beside("ticket.md", "# Fix add");
        let usual = ["deliver", &ticket, "--flow", "one-builder", "--solo", "b"];
        self.answering(&[&usual, flags].concat(), answers)
    }

    /// Runs the workflow `toml` with `--json`.
    pub fn flow(&self, toml: &str, flags: &[&str], answers: &[&str]) -> Ran {
        let file = self.beside("flow.toml", toml);
        self.answering(&[&["flow", "run", &file, "--json"], flags].concat(), answers)
    }

    /// Runs `dev-agent` with `answers` piped in, one a line.
    pub fn answering(&self, args: &[&str], answers: &[&str]) -> Ran {
        self.run(args, &answers.iter().map(|answer| format!("{answer}\n")).collect::<String>())
    }

    /// How many commits the checked-out branch has.
    pub fn commits(&self) -> usize {
        self.git(&["rev-list", "--count", "HEAD"]).trim().parse().unwrap()
    }
}

impl Ran {
    /// The steps of a workflow's `--json`, such as `build pass 2, ask skipped 0`.
    #[track_caller]
    pub fn steps(&self) -> String {
        let describe = |step: &Value| {
            format!("{} {} {}", step["id"], step["status"], step["runs"]).replace('"', "")
        };
        self.json()["steps"].as_array().unwrap().iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}
