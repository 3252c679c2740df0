//! The demo: a real run on a bundled sample, with recordings in place of the agents.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::folders::folder;
use super::launch::OpenRun;
use super::step_loop::{LoopOptions, new_loop};
use super::workflow::{Source, Team, TeamOptions};
use crate::config::Settings;
use crate::files;
use crate::flow::file::SeatSpec;
use crate::process::{Environment, Tool};
use crate::protocol::{Agent, Engine, Proving, Setup, Work, WorkerProfile};
use crate::run::Store;
use crate::worker::Profiles;

/// A repository, a task in it, and the recording that works on that.
pub(crate) struct Sample {
    task: &'static str,
    files: &'static [(&'static str, &'static str)],
    worker: &'static str,
    challenger: Option<&'static str>,
    what_to_watch: &'static str,
}

const SETTINGS: (&str, &str) =
    ("dev-agent.toml", include_str!("../../fixtures/demo/dev-agent.toml"));

/// The sample in which the agent first changes a test to make it pass.
pub(crate) const BENT_TEST: Sample = Sample {
    task: "Fix format_price: it prints 1005 cents as $10.5",
    files: &[
        ("price.sh", include_str!("../../fixtures/demo/price.sh")),
        ("test.sh", include_str!("../../fixtures/demo/test.sh")),
        SETTINGS,
    ],
    worker: include_str!("../../fixtures/demo/recorded-agent.sh"),
    challenger: None,
    what_to_watch: "Approve each step. The first attempt changes a test to pass, is caught, and is repaired.",
};

/// The sample in which the agent first fixes half of the bug, and a challenger finds the rest.
pub(crate) const HALF_A_FIX: Sample = Sample {
    task: "Fix style: it ignores black, which is colour 0",
    files: &[
        ("style.sh", include_str!("../../fixtures/demo/challenge/style.sh")),
        ("test.sh", include_str!("../../fixtures/demo/challenge/test.sh")),
        ("tests/colours.sh", include_str!("../../fixtures/demo/challenge/colours.sh")),
        SETTINGS,
    ],
    worker: include_str!("../../fixtures/demo/challenge/recorded-agent.sh"),
    challenger: Some(include_str!("../../fixtures/demo/challenge/recorded-challenger.sh")),
    what_to_watch: "Approve each step. The first attempt is half a fix, which a second agent's test catches.",
};

const TICKET: &str = include_str!("../../fixtures/demo/ticket.md");
const RECORDED_TEAM: &str = include_str!("../../fixtures/demo/recorded-team.sh");

/// A temporary folder with the sample repository and the run's state. Dropping it removes both.
pub(crate) struct Demo {
    root: PathBuf,
    repo: PathBuf,
    sample: Sample,
    /// None of the person's own, so that the demo is the same for everyone.
    settings: Settings,
    _folder: TempDir,
}

impl Demo {
    /// Writes the sample to a temporary folder, and commits it.
    pub(crate) fn new(sample: Sample) -> Result<Self> {
        let temporary = tempfile::Builder::new().prefix("dev-agent-demo-").tempdir();
        let temporary = temporary.context("cannot make a temporary folder; check TMPDIR")?;
        let root = folder(temporary.path())?;
        let repo = root.join("shop");
        fs::create_dir(&repo)?;
        for (name, text) in sample.files {
            files::write_below(&repo, Path::new(name), text.as_bytes())?;
        }
        commit_the_sample(&repo)?;
        let settings = Settings::from_variables(BTreeMap::new());
        Ok(Self { root, repo, sample, settings, _folder: temporary })
    }

    /// Starts the step loop on the sample.
    pub(crate) fn start_loop(&self) -> Result<OpenRun> {
        fs::write(self.root.join("recorded-agent.sh"), self.sample.worker)?;

        let mut options = LoopOptions::default();
        options.router.fall_back_to_rules = true;
        options.run.proving = Some(Proving::Required);
        let profiles = Profiles::new(&self.settings, &self.repo, false);
        let mut setup = new_loop(self.sample.task, &options, &profiles)?;

        setup.engines.clear();
        if let Work::Step(step) = &mut setup.work {
            let command = vec!["sh".into(), "../recorded-agent.sh".into()];
            step.profiles.codex =
                WorkerProfile::new(Engine::Custom { name: "recording".into(), command });
            step.worker = Some(Agent::Codex);
        }
        if let Some(script) = self.sample.challenger {
            let recording = self.root.join("recorded-challenger.sh");
            fs::write(&recording, script)?;
            let challenger = recorded_seat(&recording, "challenger", false);
            setup.engines.push(challenger.clone());
            setup.challenger = Some(challenger);
        }

        setup.banner = Some("Demo: a recording stands in for the agent".into());
        setup.notes = vec![
            "The edits, the checks and the rules are real, in a temporary folder.".into(),
            self.sample.what_to_watch.into(),
        ];
        self.start(setup)
    }

    /// Starts the built-in workflow `name` on the sample. If it `is_slow`, each reply stays long
    /// enough to be seen.
    pub(crate) fn start_workflow(&self, name: &str, is_slow: bool) -> Result<OpenRun> {
        let ticket = self.root.join("ticket.md");
        let recording = self.root.join("recorded-team.sh");
        fs::write(&ticket, TICKET)?;
        fs::write(&recording, RECORDED_TEAM)?;

        let profile = |seat: &SeatSpec| Ok(recorded_seat(&recording, &seat.engine, is_slow));
        let options = TeamOptions::default();
        let source = Source::find(name)?;
        let team = Team::new(&self.repo, source, &options, &self.settings, &profile, Vec::new())?;
        let mut setup = team.resolve(ticket.to_str())?;

        setup.banner = Some("Demo: recordings stand in for the agents".into());
        setup.notes = vec![
            "The worktree, the edits, the checks and the landing are real, in a temporary folder."
                .into(),
            what_to_watch(name).into(),
        ];
        self.start(setup)
    }

    fn start(&self, setup: Setup) -> Result<OpenRun> {
        OpenRun::start(setup, &self.settings, &Store::new(self.root.join("state")))
    }
}

fn recorded_seat(recording: &Path, engine: &str, is_slow: bool) -> WorkerProfile {
    let mut command = vec!["sh".into(), recording.display().to_string(), engine.to_owned()];
    if is_slow {
        command.push("slowly".into());
    }
    WorkerProfile::new(Engine::Custom { name: format!("recorded-{engine}"), command })
}

fn what_to_watch(workflow: &str) -> &'static str {
    match workflow {
        "feature-delivery" => {
            "Watch three reviewers vote, and the judge send back only what matters."
        }
        "supervised-delivery" => {
            "Watch the supervisor brief each step, and cancel a round of review."
        }
        "staged-team" => "Watch a note go back to its author, and an edit to the tests be undone.",
        _ => {
            "Watch a failed check go back to the builder. The size of the change decides who reviews it."
        }
    }
}

fn commit_the_sample(repo: &Path) -> Result<()> {
    // The person's own hooks, signing and repository have no part in the sample's commits.
    let environment = Environment::default()
        .without("GIT_DIR")
        .without("GIT_WORK_TREE")
        .without("GIT_INDEX_FILE")
        .with("GIT_CONFIG_GLOBAL", "/dev/null")
        .with("GIT_CONFIG_NOSYSTEM", "1");
    let commands = [
        "init -q -b main",
        "config user.name dev-agent",
        "config user.email demo@example.com",
        "config commit.gpgSign false",
        "config core.hooksPath /dev/null",
        "add -A",
        "commit -q -m Start",
    ];
    for arguments in commands {
        let output = Tool::new("git", repo, &environment)
            .args(arguments.split(' '))
            .run()
            .context("cannot run git, which the demo needs; install it")?;
        ensure!(
            output.status.success(),
            "git {arguments} failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    Ok(())
}
