//! `demo`: the real loop on a bundled sample, with a recording in place of the agent.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::args::{LoopFlags, WithoutKey, folder};
use super::{flow, report, run};
use crate::config::Settings;
use crate::flow::built_in;
use crate::launch::OpenRun;
use crate::process::{Environment, Tool};
use crate::protocol::{Agent, Engine, Proving, Section, Setup, Tone, Work, WorkerProfile};
use crate::run::Store;
use crate::ui::FrontEnds;
use crate::worker::Profiles;

const TASK: &str = "Fix format_price: it prints 1005 cents as $10.5";
const SAMPLE: [(&str, &str); 3] = [
    ("price.sh", include_str!("../../fixtures/demo/price.sh")),
    ("test.sh", include_str!("../../fixtures/demo/test.sh")),
    ("dev-agent.toml", include_str!("../../fixtures/demo/dev-agent.toml")),
];
const RECORDING: &str = include_str!("../../fixtures/demo/recorded-worker.sh");

#[derive(Args)]
pub(super) struct DemoArgs {
    /// Print static text, and read one answer a line
    #[arg(long)]
    plain: bool,
    /// Show a built-in workflow instead of a single run
    #[arg(long, value_name = "NAME", value_parser = built_in::ALL.map(|(name, _)| name))]
    flow: Option<String>,
    /// Ask in a browser too, at an address on this machine
    #[arg(long, requires = "flow")]
    page: bool,
}

pub(super) fn run(args: &DemoArgs) -> Result<ExitCode> {
    let temporary = tempfile::Builder::new().prefix("dev-agent-demo-").tempdir();
    let temporary = temporary.context("cannot make a temporary folder; check TMPDIR")?;
    let root = folder(temporary.path())?;
    let repo = root.join("shop");
    lay_out_sample(&repo)?;
    let settings = Settings::from_variables(BTreeMap::new());
    let front_ends = FrontEnds { plain: args.plain, page: args.page };
    let (setup, real) = match &args.flow {
        Some(name) => (
            flow::rehearsal(name, &root, repo, &settings, front_ends)?,
            format!("dev-agent flow run {name} TICKET.md"),
        ),
        None => (step_loop(&root, repo, &settings)?, "dev-agent run \"TASK\"".into()),
    };
    let run = OpenRun::start(setup, &settings, &Store::new(root.join("state")))?;
    let ending = run.drive(front_ends)?;
    let next = [
        "The demo's folder is removed. In a repository of your own:".into(),
        format!("{:1$}   see what is set up", "dev-agent doctor", real.len()),
        format!("{real}   hand over a task"),
    ];
    report::print_ending(&ending, Section::new("Next", Tone::Plain, next), args.plain);
    Ok(ExitCode::from(ending.exit_code))
}

fn step_loop(root: &Path, repo: PathBuf, settings: &Settings) -> Result<Setup> {
    fs::write(root.join("recorded-worker.sh"), RECORDING)?;
    let flags = LoopFlags::default();
    let profiles = Profiles::new(settings, &repo, false);
    let mut setup = run::new_loop(TASK.into(), &flags, &profiles, WithoutKey::UseRules)?;
    setup.engines.clear();
    if let Work::Step(step) = &mut setup.work {
        let command = vec!["sh".into(), "../recorded-worker.sh".into()];
        step.profiles.codex =
            WorkerProfile::new(Engine::Custom { name: "recording".into(), command });
        step.worker = Some(Agent::Codex);
    }
    setup.config.proving = Proving::Required;
    setup.banner = Some("Demo: a recorded worker stands in for the agent".into());
    setup.notes = vec![
        "The edits, the checks and the rules are real, in a temporary folder.".into(),
        "Approve each step. The first attempt changes a test to pass, is caught, and is repaired."
            .into(),
    ];
    Ok(setup)
}

fn lay_out_sample(repo: &Path) -> Result<()> {
    fs::create_dir(repo)?;
    SAMPLE.iter().try_for_each(|(name, text)| fs::write(repo.join(name), text))?;
    // The person's own hooks, signing and repository have no part in the sample's commits.
    let environment = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"]
        .into_iter()
        .fold(Environment::default(), Environment::without)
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
        let output = Tool::new("git", repo, &environment).args(arguments.split(' ')).run();
        let output = output.context("cannot run git, which the demo needs; install it")?;
        ensure!(
            output.status.success(),
            "git {arguments} failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    Ok(())
}
