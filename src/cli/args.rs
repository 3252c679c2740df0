//! The command line, and the rules about it that clap cannot state.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::{ContextKind, ErrorKind};
use clap::{ArgAction, Args, CommandFactory, Parser};

use super::failure::Usage;
use super::{
    answer, completions, demo, doctor, eval, flow, inbox, output, pr, prove, prune, resume, run,
    runs, show, suggest, undo, verify,
};
use crate::config::{RouterFlags, Selection, Settings};
use crate::flow::file::unknown;
use crate::process;
use crate::protocol::{Allow, Command, Engine, LimitTerms, NO_DEADLINE_MS, Proving};
use crate::step::TASK_LIMIT;
use crate::text::{parse_duration, parse_timeout, utf16_len};
use crate::ui::FrontEnds;
use crate::view::format;

const EXAMPLES: &str = "Examples:
  dev-agent demo                       try it on a sample, with no key and no agent
  dev-agent run \"Fix the cart total\"   work on a task in this repository
  dev-agent deliver ticket.md          have a team take a ticket to a commit
  dev-agent prove                      see whether the tests prove your change";

/// The commands come first. The form without one is the Node tool's, and few people need it.
const HELP: &str = "{about}

{usage-heading} {usage}

Commands:
{subcommands}{after-help}

Without a command, as in the Node dev-agent: dev-agent <REPO> <TASK>... [OPTIONS]
{positionals}
{options}";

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
    /// Work on a task in this repository, a step at a time
    Run(run::RunArgs),
    /// Have a team of agents build, check, review and land a ticket, or a backlog
    Deliver(Box<flow::DeliverArgs>),
    /// Say whether the tests prove a change, whoever made it
    Prove(prove::ProveArgs),
    /// Open a pull request for a finished run, and follow its CI and reviews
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
    /// Show each setting with its source, and what would stop a run
    Doctor(doctor::DoctorArgs),
    /// Write the checks that are detected here to a new dev-agent.toml
    Init,
    /// Score a decision provider on labelled states
    Eval(eval::EvalArgs),
    /// Print a shell's completion script
    Completions(completions::CompletionsArgs),
    /// Print the man page
    Man,
}

#[derive(Args)]
pub(super) struct DirectArgs {
    /// The folder to work in. Write one that is named like a command as ./demo
    #[arg(required = true)]
    repo: Option<PathBuf>,
    /// What to do, or an issue's address
    #[arg(required = true)]
    task: Vec<String>,
    /// Run the approval loop. Without it, one decision is printed and nothing runs
    #[arg(long, conflicts_with_all = ["json", "no_trace"])]
    pub(super) orchestrate: bool,
    /// Print the decision, or the error, as one line of JSON
    #[arg(long)]
    pub(super) json: bool,
    /// Write no trace of the decision
    #[arg(long)]
    pub(super) no_trace: bool,
    /// Accepted for compatibility: every run is saved
    #[arg(long, hide = true, requires = "orchestrate")]
    save_run: bool,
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
        if let Some(word) = repo.to_str().filter(|it| !repo.exists() && !it.contains(['/', '.'])) {
            let meant = suggest::meant_by(&[&[word.to_owned()], &self.task[..]].concat());
            bail!("{word} is not a directory, and not a command. {meant}");
        }
        Ok((folder(repo)?, task))
    }
}

/// Which decision model to ask.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Decision model")]
pub(super) struct ProviderArgs {
    /// typesafe, openrouter, cloudflare, vercel, openai, local, or rules (which needs no key)
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// The provider's model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Accept a distribution whose faults are explained by rounding to two decimals
    #[arg(long)]
    accept_rounding: bool,
    /// Decide by fixed rules that never propose a worker, whatever provider is set
    #[arg(long)]
    mock: bool,
    /// Read keys and settings from this file too
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
}

/// What to do when no provider is chosen and the default one has no key.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WithoutKey {
    UseRules,
    Fail,
}

impl ProviderArgs {
    pub(super) fn settings(&self) -> Result<Settings> {
        Settings::load(self.env_file.as_deref())
    }

    pub(super) fn select(&self, settings: &Settings, without_key: WithoutKey) -> Result<Selection> {
        settings.select(&RouterFlags {
            provider: self.provider.clone(),
            model: self.model.clone(),
            mock: self.mock,
            accept_rounding: self.accept_rounding,
            fall_back_to_rules: without_key == WithoutKey::UseRules,
        })
    }
}

/// How cards are shown.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Screen")]
pub(super) struct ScreenArgs {
    /// Print static text, and read one answer a line
    #[arg(long)]
    pub(super) plain: bool,
    /// How long a card waits for an answer [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = parse_timeout)]
    prompt_timeout: Option<u64>,
}

/// What `run`, `deliver`, `flow run` and `resume` all take.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Any run")]
pub(super) struct RunFlags {
    /// Call no more agents once they report this cost in all
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub(super) max_cost: Option<f64>,
    /// Send a change back until some test fails without it and passes with it
    #[arg(long, conflicts_with = "no_proof")]
    require_proof: bool,
    /// Do not run the tests again with the old code and the old tests
    #[arg(long)]
    no_proof: bool,
    /// Show the agents this picture (repeatable)
    #[arg(long, value_name = "FILE")]
    pub(super) image: Vec<PathBuf>,
    /// Give the agents your own model, MCP servers, subagents and hooks
    #[arg(long)]
    pub(super) own_setup: bool,
    /// At a usage limit, sleep until it resets, for up to this long, and go on
    #[arg(long, value_name = "TIME", value_parser = milliseconds)]
    wait_for_limits: Option<u64>,
    /// Work in the background and print the run's id. Answer it from the inbox
    #[arg(long, conflicts_with = "page")]
    detach: bool,
    /// Ask in a browser too, at an address on this machine
    #[arg(long)]
    pub(super) page: bool,
    /// Print one JSON object at the end, and all else on standard error
    #[arg(long)]
    pub(super) json: bool,
}

impl ScreenArgs {
    /// How long a card waits, unless that is left to the run.
    pub(super) fn patience_ms(&self) -> Option<u64> {
        self.prompt_timeout.or(process::is_in_background().then_some(NO_DEADLINE_MS))
    }
}

impl RunFlags {
    pub(super) fn limit_terms(&self) -> LimitTerms {
        LimitTerms { wait_ms: self.wait_for_limits, known: Vec::new() }
    }

    /// What the first card says of them.
    pub(super) fn limit_note(&self) -> Option<String> {
        let longest = format::limit(self.wait_for_limits.filter(|ms| *ms > 0)?);
        Some(format!(
            "At a usage limit, it waits for up to {longest} and makes the same call again."
        ))
    }

    pub(super) fn proving(&self) -> Option<Proving> {
        self.require_proof.then_some(Proving::Required).or(self.no_proof.then_some(Proving::Off))
    }

    pub(super) fn front_ends(&self, screen: &ScreenArgs) -> FrontEnds {
        FrontEnds { plain: screen.plain, page: self.page }
    }

    /// Whether the answers come from a person, and not from a pipe.
    pub(super) fn has_a_person(&self) -> bool {
        self.page || process::has_a_person()
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "The loop")]
pub(super) struct LoopFlags {
    /// Use only this engine: codex, claude, opencode, gemini, or one from config.toml
    #[arg(long, value_name = "ENGINE")]
    worker: Vec<String>,
    /// The worker's model; `default` leaves it to the worker's CLI
    #[arg(long, value_name = "NAME")]
    pub(super) worker_model: Option<String>,
    /// Let Codex's commands use the network
    #[arg(long, action = ArgAction::Count)]
    codex_network: u8,
    /// A command that must pass, in place of those detected (repeatable)
    #[arg(long, value_name = "COMMAND", value_parser = check_line)]
    pub(super) check: Vec<String>,
    /// Approve reads, checks or both in advance
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = allow())]
    pub(super) allow: Vec<Allow>,
    /// How many steps the model may take [default: 8]
    #[arg(long, value_name = "N", value_parser = iterations())]
    pub(super) max_iterations: Option<u32>,
    #[command(flatten)]
    pub(super) provider: ProviderArgs,
    #[command(flatten)]
    pub(super) screen: ScreenArgs,
}

impl LoopFlags {
    /// The engine that the flag or else `config.toml` chooses.
    pub(super) fn worker(&self, settings: &Settings) -> Result<Option<Engine>> {
        let named = self.worker.first().map(|name| engine(name, settings)).transpose()?;
        Ok(named.or_else(|| settings.worker()))
    }

    pub(super) fn rule_out_mistakes(&self) -> Result<()> {
        ensure!(self.worker.len() <= 1, Usage::new("--worker can be given only once"));
        ensure!(self.codex_network <= 1, Usage::new("--codex-network can be given only once"));
        match self.worker.first().filter(|it| !it.eq_ignore_ascii_case(Engine::Codex.name())) {
            Some(other) if self.codex_network() => {
                bail!(Usage::new(format!("--codex-network cannot be used with --worker {other}")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn codex_network(&self) -> bool {
        self.codex_network > 0
    }
}

pub(super) fn engine(name: &str, settings: &Settings) -> Result<Engine, Usage> {
    settings.engine(name).ok_or_else(|| {
        let engines: Vec<_> = settings.engines().collect();
        let known: Vec<_> = engines.iter().map(Engine::name).collect();
        let mistake = unknown("engine", name, &known);
        Usage::bare(format!("{mistake} (config.toml adds one as [engines.{name}])"))
    })
}

fn allow() -> impl TypedValueParser<Value = Allow> {
    let names = PossibleValuesParser::new(["reads", "checks"]);
    names.map(|name| if name == "reads" { Allow::Reads } else { Allow::Checks })
}

pub(super) fn iterations() -> impl TypedValueParser<Value = u32> {
    clap::value_parser!(u32).range(1..=1000)
}

fn milliseconds(text: &str) -> Result<u64, String> {
    parse_duration(text).map(|it| u64::try_from(it.as_millis()).unwrap_or(u64::MAX))
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse().ok();
    amount.filter(|usd: &f64| usd.is_finite() && *usd > 0.0).ok_or("write an amount such as 2.50")
}

pub(super) fn check_line(line: &str) -> Result<String, String> {
    Command::parse(line).map(|_| line.to_owned())
}

pub(super) fn task_from_words(words: &[String]) -> Result<String> {
    let task = words.join(" ").trim().to_owned();
    ensure!(!task.is_empty(), Usage::new("the task is empty; say what should be done"));
    ensure!(
        utf16_len(&task) <= TASK_LIMIT,
        Usage::new(format!(
            "the task is over {TASK_LIMIT} characters; put it in a file, and use `dev-agent run --file`"
        ))
    );
    Ok(task)
}

/// An existing folder, with links resolved.
pub(super) fn folder(path: &Path) -> Result<PathBuf> {
    let advice = || format!("{} is not a directory; give the path of a repository", path.display());
    let resolved = path.canonicalize().with_context(advice)?;
    ensure!(resolved.is_dir(), advice());
    ensure!(resolved.to_str().is_some(), "{} is not a UTF-8 path; rename it", resolved.display());
    Ok(resolved)
}

/// A release took `dev-agent prove TASK` for a task in the folder of that name, so the commands that
/// came later give way to such a folder.
fn as_a_task_in_a_folder(arguments: &[OsString]) -> Option<Cli> {
    let (first, rest) = arguments.split_first()?;
    let is_newer = ["prove", "inbox", "answer", "pr", "init"].iter().any(|name| first == name);
    let folder = Some(Path::new(".").join(first)).filter(|folder| is_newer && folder.is_dir())?;
    Cli::try_parse_from(["dev-agent".into(), folder.into()].iter().chain(rest)).ok()
}

/// `None` once help or the version has been printed.
pub(super) fn parse(arguments: &[OsString]) -> Result<Option<Cli>> {
    // Answered before the parser is built, since scripts ask for it often.
    if matches!(arguments, [only] if only == "--version" || only == "-V") {
        output::line(env!("CARGO_PKG_VERSION"))?;
        return Ok(None);
    }
    if let Some(parsed) = as_a_task_in_a_folder(arguments) {
        return Ok(Some(parsed));
    }
    let error = match Cli::try_parse_from(["dev-agent".into()].iter().chain(arguments)) {
        Ok(cli) => return Ok(Some(cli)),
        Err(error) => error,
    };
    let first = arguments.first().and_then(|first| first.to_str()).unwrap_or_default();
    let is_command = first == "help" || Cli::command().find_subcommand(first).is_some();
    let missing = error.get(ContextKind::InvalidArg).map(ToString::to_string);
    let lacks_only_a_task = missing.is_some_and(|it| it == "<TASK>...");
    match error.kind() {
        ErrorKind::DisplayHelp if arguments.len() == 1 || is_command => {
            output::write(&error.render().to_string())?;
            Ok(None)
        }
        ErrorKind::MissingRequiredArgument
            if !is_command && lacks_only_a_task && !first.starts_with('-') =>
        {
            let is_a_folder = Path::new(first).is_dir();
            let fault = if is_a_folder {
                "is a folder, and no task follows it"
            } else {
                "is not a command"
            };
            bail!(Usage::new(format!("`{first}` {fault}. {}", suggest::meant_by(&[first.into()]))))
        }
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => {
            bail!(Usage::new("--help and --version take no other argument"))
        }
        _ => {
            let mut message =
                error.render().to_string().trim_start_matches("error: ").trim_end().to_owned();
            if is_command && Path::new(first).is_dir() {
                message += &format!("\n\n`{first}` is a command. For the folder, write ./{first}");
            }
            let has_usage = error.get(ContextKind::Usage).is_some();
            bail!(if has_usage { Usage::bare(message) } else { Usage::new(message) })
        }
    }
}
