//! A throw-away home, repository and `PATH`, sealed from the machine's own settings.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// The `dev-agent` that Cargo built for these tests.
pub const BINARY: &str = env!("CARGO_BIN_EXE_dev-agent");

/// What Codex prints when a call succeeds.
pub const CODEX_SUCCESS: &str = r#"{"type":"item.completed","item":{"id":"1","type":"agent_message","text":"Done."}}
{"type":"turn.completed","usage":{"input_tokens":100,"output_tokens":20}}"#;

/// A script for [`Sandbox::codex`] that mends the bug of [`Sandbox::with_bug`].
pub const FIX: &str = "echo 'add() { echo $(($1 + $2)); }' >add.sh";
/// A script that changes the same line as [`FIX`], and leaves the check failing.
pub const WRONG_FIX: &str = "echo 'add() { echo $(($1 * $2)); }' >add.sh";

/// Starts the loop on the rule router, with Codex as the worker.
pub const LOOP: [&str; 7] =
    [".", "Fix add", "--orchestrate", "--provider", "rules", "--worker", "codex"];

/// What `add.sh` holds in [`Sandbox::with_bug`].
pub const BUG: &str = "add() { echo $(($1 - $2)); }\n";

const GIT_CONFIG: &str =
    "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n";

/// How much faster than usual [`Sandbox::hurry`] makes time pass. Only a debug build can be told.
pub const CLOCK_RATE: u64 = if cfg!(debug_assertions) { 5 } else { 1 };

/// One test's home, repository and environment. Dropping it deletes them.
pub struct Sandbox {
    _folder: TempDir,
    /// Holds `repo`, `home`, `bin` and `tmp`, and has room for a test's own files.
    pub root: PathBuf,
    pub repo: PathBuf,
    /// The `dev-agent` that [`Self::run`] and [`Self::start`] use.
    pub binary: PathBuf,
    variables: Vec<(String, String)>,
}

impl Sandbox {
    /// An empty folder that is no git repository.
    pub fn empty() -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["repo", "home/.config/dev-agent", "bin", "tmp"] {
            fs::create_dir_all(root.join(name)).unwrap();
        }
        fs::write(root.join("home/.gitconfig"), GIT_CONFIG).unwrap();
        // Only git is taken from the machine's `PATH`, so that no installed agent is ever found.
        symlink(which::which("git").unwrap(), root.join("bin/git")).unwrap();

        let variables = default_variables(&root);
        let repo = root.join("repo");
        let binary = BINARY.into();
        let sandbox = Self { _folder: folder, root, repo, binary, variables };
        sandbox.hide_system_agents();
        // Claude has no sandbox unless a test gives it one, whatever the machine has.
        symlink(which::which("false").unwrap(), sandbox.root.join("bin/socat")).unwrap();
        sandbox
    }

    /// Shadows each agent that is installed in a system folder, since those are on `PATH`.
    fn hide_system_agents(&self) {
        for agent in ["codex", "claude", "opencode", "gemini"] {
            let system = ["/usr/bin", "/bin"].map(|folder| Path::new(folder).join(agent));
            if system.iter().any(|path| path.exists()) {
                self.program(agent, "exit 127");
            }
        }
    }

    /// A repository with `files` in its one commit.
    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let sandbox = Self::empty();
        // The template's sample hooks would be most of the files that a test writes.
        sandbox.git(&["init", "-q", "--template="]);
        for folder in [".git/hooks", ".git/info"] {
            fs::create_dir(sandbox.repo.join(folder)).unwrap();
        }
        for (path, text) in files {
            sandbox.write(path, text);
        }
        sandbox.commit();
        sandbox
    }

    /// A repository whose one check, `test`, fails until the `-` in `add.sh` becomes `+`.
    pub fn with_bug() -> Self {
        Self::with_files(&[
            ("add.sh", BUG),
            (
                "test.sh",
                ". ./add.sh\n[ \"$(add 2 3)\" = 5 ] || { echo \"2 + 3 gave $(add 2 3)\"; exit 1; }\n",
            ),
            ("dev-agent.toml", "[[checks]]\nname = \"test\"\nrun = \"sh test.sh\"\n"),
        ])
    }

    /// Writes a file in the repository, and makes its folders.
    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// Reads a file of the repository.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Moves the repository to the folder `name` beside it.
    pub fn rename_repo(&mut self, name: &str) {
        fs::rename(&self.repo, self.root.join(name)).unwrap();
        self.repo = self.root.join(name);
    }

    /// Puts `lines` at the top of `dev-agent.toml`, above its tables.
    pub fn prepend_config(&self, lines: &str) {
        self.write("dev-agent.toml", format!("{lines}\n{}", self.read("dev-agent.toml")));
    }

    /// Has the step loop work in the checkout itself.
    pub fn in_place(self) -> Self {
        self.prepend_config("in_place = true");
        self.sh("git add dev-agent.toml; git commit -q --amend --no-edit");
        self
    }

    /// The copies that a run or a proof still has.
    pub fn copies_in_use(&self) -> Vec<PathBuf> {
        let mut copies = entries(&self.root.join("home/dev-agent-worktrees"));
        copies.retain(|path| !path.ends_with("idle") && !path.ends_with("warm"));
        copies
    }

    /// Commits everything in the checkout, even if nothing has changed.
    pub fn commit(&self) {
        self.git(&["add", "-A"]);
        self.git(&[
            "-c",
            "maintenance.auto=false",
            "commit",
            "-q",
            "--allow-empty",
            "-m",
            "Change",
        ]);
    }

    /// Sets an environment variable for every program that is started from now on.
    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.variables.retain(|(known, _)| known != name);
        self.variables.push((name.to_owned(), value.into()));
    }

    /// Leaves checks in the sandbox that a user gets, in which they cannot write to `$SANDBOX`.
    pub fn confined(mut self) -> Self {
        self.variables.retain(|(name, _)| name != "DEV_AGENT_SANDBOX_WRITE");
        self
    }

    /// Shortens the fixed waits of ten seconds or more by [`CLOCK_RATE`].
    pub fn hurry(&mut self) {
        self.set("DEV_AGENT_TEST_CLOCK_RATE", CLOCK_RATE.to_string());
    }

    /// The whole environment of the programs that the sandbox starts.
    pub fn variables(&self) -> &[(String, String)] {
        &self.variables
    }

    /// Replaces the user's `config.toml`.
    pub fn user_config(&self, toml: &str) {
        fs::write(self.root.join("home/.config/dev-agent/config.toml"), toml).unwrap();
    }

    /// Puts a shell script on `PATH`.
    pub fn program(&self, name: &str, script: &str) {
        // A child writes it: a file open for writing here would be inherited by another test's
        // fork, and running it would then fail with "text file busy".
        let path = self.root.join("bin").join(name);
        // It may be a link to the real program, which must not be written through.
        let _ = fs::remove_file(&path);
        let mut writer = self.command("sh");
        writer.args(["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" >\"$0\""]).arg(&path).arg(script);
        assert!(writer.status().unwrap().success());
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// A `codex` that runs one script a call and then reports success. The prompt of call `N`,
    /// counted from 1, is kept for [`Self::prompt`].
    pub fn codex(&self, calls: &[&str]) {
        let cases = calls.iter().zip(1..).map(|(script, call)| format!("{call}) {script}\n;;\n"));
        let cases: String = cases.collect();
        self.program(
            "codex",
            &format!(
                "[ \"$1\" = --version ] && {{ echo codex-cli 0.177.3; exit; }}\n\
                 echo >>\"$SANDBOX/calls\"; call=$(($(wc -l <\"$SANDBOX/calls\")))\n\
                 cat >\"$SANDBOX/prompt-$call\"\n\
                 case $call in\n{cases}esac\n\
                 echo '{CODEX_SUCCESS}'"
            ),
        );
    }

    /// The prompt that [`Self::codex`] got in a call, counted from 1.
    pub fn prompt(&self, call: usize) -> String {
        fs::read_to_string(self.root.join(format!("prompt-{call}"))).unwrap()
    }

    /// How many times [`Self::codex`] has been called.
    pub fn worker_calls(&self) -> usize {
        fs::read_to_string(self.root.join("calls")).map_or(0, |calls| calls.lines().count())
    }

    /// `program` in the repository, with only the sandbox's variables.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        // Given a bare name and another `PATH`, the library would fork this large process to search.
        let path = self.variables.iter().find(|(name, _)| name == "PATH").map(|(_, path)| path);
        let found = which::which_in(&program, path, &self.repo);
        let mut command = Command::new(found.unwrap_or_else(|_| program.as_ref().into()));
        command.current_dir(&self.repo).env_clear().envs(self.variables.iter().cloned());
        command
    }

    /// Runs git in the repository, asserts that it succeeds, and returns its stdout.
    pub fn git(&self, args: &[&str]) -> String {
        let output = self.command("git").args(args).output().unwrap();
        assert!(
            output.status.success(),
            "git {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Runs a shell script in `folder`.
    pub fn shell(&self, folder: &Path, script: &str) -> Ran {
        self.command("sh").current_dir(folder).args(["-c", script]).output().unwrap().into()
    }

    /// Runs a shell script in the repository, asserts that it succeeds, and returns its stdout.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let ran = Ran::from(self.command("sh").args(["-ec", script]).output().unwrap());
        ran.exits(0).stdout.trim_end().to_owned()
    }

    /// Runs `dev-agent` with `input` piped in.
    pub fn run(&self, args: &[&str], input: &str) -> Ran {
        let mut command = self.command(&self.binary);
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // It may well exit without reading.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        child.wait_with_output().unwrap().into()
    }

    /// Runs [`LOOP`] with reads approved in advance, so that the first card is the worker's.
    pub fn run_loop(&self, flags: &[&str], answers: &[&str]) -> Ran {
        self.answering(&[&LOOP[..], &["--allow", "reads"], flags].concat(), answers)
    }

    /// The folders of the runs, oldest first.
    pub fn runs(&self) -> Vec<PathBuf> {
        let mut runs = entries(&self.root.join("home/.local/state/dev-agent/runs"));
        runs.retain(|run| run.join("journal.jsonl").exists());
        runs.sort_by_key(|run| json_lines(&run.join("journal.jsonl"))[0]["started"].to_string());
        runs
    }

    /// The newest run's journal, header included.
    pub fn journal(&self) -> Vec<Value> {
        json_lines(&self.runs().last().unwrap().join("journal.jsonl"))
    }

    /// The newest trace.
    pub fn trace(&self) -> Vec<Value> {
        let mut traces = entries(&self.repo.join("traces"));
        traces.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        json_lines(traces.last().unwrap())
    }
}

fn default_variables(root: &Path) -> Vec<(String, String)> {
    let at = |name: &str| root.join(name).display().to_string();
    let variables = [
        ("HOME", at("home")),
        ("TMPDIR", at("tmp")),
        ("SANDBOX", root.display().to_string()),
        // Scripted checks leave their marks here. The tests of the sandbox itself take this back.
        ("DEV_AGENT_SANDBOX_WRITE", root.display().to_string()),
        ("PATH", format!("{}:/usr/bin:/bin", at("bin"))),
        ("GIT_CONFIG_NOSYSTEM", "1".into()),
    ];
    variables.map(|(name, value)| (name.to_owned(), value)).into()
}

/// The sorted paths in `folder`, or none if it does not exist.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// The whole lines of a file, which may still be growing.
pub fn json_lines(path: &Path) -> Vec<Value> {
    let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Polls for something that should happen. The deadline only keeps a failure from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// How a process ended, and what it printed. Its assertions can be chained.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    fn all_output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "\n{}", self.all_output());
        self
    }

    /// Asserts that stdout or stderr contains `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.all_output().contains(text), "no {text:?} in:\n{}", self.all_output());
        self
    }

    /// Asserts that neither stdout nor stderr contains `text`.
    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(!self.all_output().contains(text), "{text:?} in:\n{}", self.all_output());
        self
    }

    /// Parses stdout as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}", self.all_output()))
    }
}

/// Asserts that `text` contains `part`, and shows both if it does not.
#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// Asserts that `text` does not contain `part`, and shows both if it does.
#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} in:\n{text}");
}
