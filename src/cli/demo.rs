//! `demo`: the real loop on a bundled sample, with a recording in place of the agent.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::args::{LoopFlags, folder};
use super::flow;
use super::orchestrate::{Launch, report};
use crate::config::Settings;
use crate::flow::built_in;
use crate::process::{Environment, Tool};
use crate::protocol::{Agent, Ending, Engine, Section, Tone, WorkerProfile};
use crate::run::Store;
use crate::ui::FrontEnds;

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
    /// Rehearse a built-in workflow, and not the step loop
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
    let (ending, real) = match &args.flow {
        Some(name) => (
            flow::rehearse(name, &root, repo, FrontEnds { plain: args.plain, page: args.page })?,
            format!("dev-agent flow run {name} TICKET.md"),
        ),
        None => (step_loop(&root, repo, args.plain)?, "dev-agent run \"TASK\"".into()),
    };
    let next = [
        "The demo's folder is removed. In a repository of your own:".into(),
        format!("{:1$}   see what is set up", "dev-agent doctor", real.len()),
        format!("{real}   hand over a task"),
    ];
    Ok(report(&ending, Section::new("Next", Tone::Plain, next)))
}

fn step_loop(root: &Path, repo: PathBuf, plain: bool) -> Result<Ending> {
    fs::write(root.join("recorded-worker.sh"), RECORDING)?;

    let mut flags = LoopFlags::default();
    flags.screen.plain = plain;
    let mut launch =
        Launch::new(repo, TASK.into(), &flags, Settings::from_variables(BTreeMap::new()), true)?;
    let command = vec!["sh".into(), "../recorded-worker.sh".into()];
    launch.options.profiles.codex =
        WorkerProfile::new(Engine::Custom { name: "recording".into(), command });
    launch.options.worker = Some(Agent::Codex);
    launch.setup.banner = Some("Demo: a recorded worker stands in for the agent".into());
    launch.setup.notes = vec![
        "The edits, the checks and the rules are real, in a temporary folder.".into(),
        "Approve each step to see a fix fail its test, and then be repaired.".into(),
    ];
    Ok(launch.run(&Store::new(root.join("state")))?.1)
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
