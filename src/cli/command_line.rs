//! The whole command line, and what is said when it cannot be parsed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::error::{ContextKind, ErrorKind};
use clap::{Args, CommandFactory, Parser};

use super::flags::{LoopFlags, task_from_words};
use super::{
    answer, completions, demo, doctor, eval, flow, hook, inbox, output, pr, prove, prune, resume,
    run, runs, show, suggest, undo, verify,
};
use crate::task::{Usage, folder};

const EXAMPLES: &str = "Examples:
  dev-agent demo                       try it on a sample, with no agent
  dev-agent run \"Fix the cart total\"   work on a task in this repository
  dev-agent deliver ticket.md          have a team take a ticket to a commit
  dev-agent prove                      see whether the tests prove your change
  dev-agent hook install               prove each turn of your own agent";

/// The commands come first. Few people need the Node tool's form, so its flags are in [`NODE_HELP`].
const HELP: &str = "{about}

{usage-heading} dev-agent <COMMAND>
       dev-agent              open the inbox
       dev-agent --version

Commands:
{subcommands}{after-help}

For scripts that were written for the older dev-agent in Node.js:
  dev-agent <REPO> <TASK>... [--orchestrate]
  dev-agent help node                  list its flags
";

/// What `help node` prints.
const NODE_HELP: &str =
    "Print one decision, or run the task with --orchestrate, as the Node tool did

{usage-heading} dev-agent <REPO> <TASK>... [OPTIONS]

Arguments:
{positionals}

Options:
{options}
";

/// Hand work to coding agents and stay in charge.
#[derive(Parser)]
#[command(
    name = "dev-agent",
    version,
    after_help = EXAMPLES,
    help_template = HELP,
    override_usage = "dev-agent <COMMAND>\n       dev-agent <REPO> <TASK>... [OPTIONS]",
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    args_override_self = true
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) subcommand: Option<Subcommand>,
    #[command(flatten)]
    pub(super) direct: DirectArgs,
}

#[derive(clap::Subcommand)]
pub(super) enum Subcommand {
    /// Have one agent work on a task in this repository, a step at a time
    Run(run::RunArgs),
    /// Have a team of agents build, check, review and land a ticket, or a backlog
    Deliver(Box<flow::DeliverArgs>),
    /// Say whether the tests prove a change, whoever made it
    Prove(prove::ProveArgs),
    /// Prove each turn of Claude Code, Codex or Gemini, inside its own session
    Hook(hook::HookArgs),
    /// Open a pull request for a finished run or a proof, and follow its CI and reviews
    Pr(pr::PrArgs),
    /// Run, check, list or show workflows
    Flow(flow::FlowArgs),
    /// Try it on a bundled sample, with no key, agent or network
    Demo(demo::DemoArgs),
    /// Continue a run that stopped or was killed
    Resume(resume::ResumeArgs),
    /// Show every run of every repository, with those that need you first
    Inbox(inbox::InboxArgs),
    /// Answer a run's card, or stop the run, from anywhere
    Answer(answer::AnswerArgs),
    /// List the saved runs, newest first
    Runs(runs::RunsArgs),
    /// Show a run's timeline, checks, change and cost
    Show(show::ShowArgs),
    /// Take back a run's edits, except where a file was edited since
    Undo(undo::UndoArgs),
    /// Exit 0 only if this is exactly the tree that a run checked and a person accepted
    Verify(verify::VerifyArgs),
    /// Remove old runs, with their logs and snapshots
    Prune(prune::PruneArgs),
    /// Say whether a run can start here, and show each setting with its source
    Doctor(doctor::DoctorArgs),
    /// Write the checks that are detected here to a new dev-agent.toml
    Init,
    /// Score a decision model on cases whose right answers are known
    Eval(eval::EvalArgs),
    /// Print a shell's completion script
    Completions(completions::CompletionsArgs),
    /// Print the man page
    Man,
}

// The form without a command. Clap would take a doc comment here for help text.
#[derive(Args)]
pub(super) struct DirectArgs {
    /// The folder to work in. Write one that is named like a command as ./demo
    #[arg(required = true)]
    repo: Option<PathBuf>,
    /// What to do, or an issue's address
    #[arg(required = true)]
    task: Vec<String>,
    /// Run the task, a step at a time. Without it, one decision is printed and nothing runs
    #[arg(long, conflicts_with_all = ["json", "no_trace"])]
    pub(super) orchestrate: bool,
    /// Print the decision, or the error, as one line of JSON
    #[arg(long)]
    pub(super) json: bool,
    /// Write no trace of the decision
    #[arg(long)]
    pub(super) no_trace: bool,
    #[command(flatten)]
    pub(super) flags: LoopFlags,
}

impl DirectArgs {
    /// The folder and the task, once every usage error is ruled out.
    pub(super) fn repo_and_task(&self) -> Result<(PathBuf, String)> {
        let task = task_from_words(&self.task)?;
        self.flags.rule_out_mistakes()?;
        let repo = self.repo.as_deref().unwrap_or(Path::new("."));
        // A word with no slash or dot in it was hardly meant as a path.
        if let Some(word) = repo.to_str()
            && !word.contains(['/', '.'])
            && !repo.exists()
        {
            let meant = suggest::meant_by(word, &self.task, &Cli::command());
            bail!("{word} is not a directory, and not a command. {meant}");
        }
        Ok((folder(repo)?, task))
    }
}

/// Parses the arguments. It gives `None` once help or the version has been printed.
pub(super) fn parse(arguments: &[OsString]) -> Result<Option<Cli>> {
    // Answered before the parser is built, since scripts ask for it often.
    if matches!(arguments, [only] if only == "--version" || only == "-V") {
        output::line(env!("CARGO_PKG_VERSION"))?;
        return Ok(None);
    }
    if matches!(arguments, [help, topic] if help == "help" && topic == "node") {
        let mut command = Cli::command().help_template(NODE_HELP).disable_version_flag(true);
        output::write(&command.render_help().to_string())?;
        return Ok(None);
    }
    let error = match Cli::try_parse_from(["dev-agent".into()].iter().chain(arguments)) {
        Ok(cli) => return Ok(Some(cli)),
        Err(error) => error,
    };
    let first = arguments.first().and_then(|first| first.to_str()).unwrap_or_default();
    if error.kind() == ErrorKind::DisplayHelp && (arguments.len() == 1 || is_a_command(first)) {
        output::write(&error.render().to_string())?;
        return Ok(None);
    }
    bail!(explain(&error, first))
}

fn is_a_command(word: &str) -> bool {
    word == "help" || Cli::command().find_subcommand(word).is_some()
}

/// What to tell a person whose command line, which starts with `first`, gave this error.
fn explain(error: &clap::Error, first: &str) -> Usage {
    if matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) {
        return Usage::with_usage_line("--help and --version take no other argument");
    }
    let is_a_folder = Path::new(first).is_dir();
    if lacks_only_a_task(error) && !is_a_command(first) && !first.starts_with('-') {
        let fault =
            if is_a_folder { "is a folder, and no task follows it" } else { "is not a command" };
        let meant = suggest::meant_by(first, &[], &Cli::command());
        return Usage::with_usage_line(format!("`{first}` {fault}. {meant}"));
    }
    let rendered = error.render().to_string();
    let mut message = rendered.trim_start_matches("error: ").trim_end().to_owned();
    if is_a_folder && is_a_command(first) {
        message += &format!("\n\n`{first}` is a command. For the folder, write ./{first}");
    }
    let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string);
    if matches!(flag.as_deref(), Some("--agent" | "--engine")) {
        return Usage::new("to choose the agent, give --worker, or --solo for a whole team");
    }
    let has_a_usage_line = error.get(ContextKind::Usage).is_some();
    if has_a_usage_line { Usage::new(message) } else { Usage::with_usage_line(message) }
}

fn lacks_only_a_task(error: &clap::Error) -> bool {
    let missing = error.get(ContextKind::InvalidArg).map(ToString::to_string);
    error.kind() == ErrorKind::MissingRequiredArgument && missing.as_deref() == Some("<TASK>...")
}
