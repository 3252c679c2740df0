//! The flags that several commands share, and the options that they stand for.

use std::convert::Infallible;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args, value_parser};

use super::log::load_settings;
use super::report::Reporting;
use crate::config::{RouterFlags, Selection, Settings};
use crate::flow::file::SeatSpec;
use crate::process;
use crate::protocol::{Allow, Command, Concessions, Engine, NO_DEADLINE_MS, Proving};
use crate::step::TASK_LIMIT;
use crate::task::proving::Subject;
use crate::task::step_loop::LoopOptions;
use crate::task::workflow::JudgeOption;
use crate::task::{self, Land, PullOptions, RunOptions, SavedRun, Usage, WorkflowOptions};
use crate::text::{parse_duration, parse_timeout, utf16_len};
use crate::ui::FrontEnds;
use crate::worker::Overrides;

/// The run that a command reads.
#[derive(Args)]
pub(super) struct RunArg {
    /// A run's id, or the start of it [default: this repository's newest]
    run: Option<String>,
}

impl SavedRun {
    /// The run that the command line names.
    pub(super) fn find(argument: &RunArg) -> Result<Self> {
        Self::named(argument.run.as_deref(), Settings::load(None)?)
    }
}

impl Subject {
    /// The run that the command line names, or else the repository's last run or proof.
    pub(super) fn find(argument: &RunArg) -> Result<Self> {
        Self::named(argument.run.as_deref(), Settings::load(None)?)
    }
}

/// Which decision model to ask.
#[derive(Args)]
#[command(next_help_heading = "Decision model")]
pub(super) struct ProviderArgs {
    /// typesafe, openrouter, cloudflare, vercel, openai, local, or rules (which needs no key)
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// The provider's model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Accept probabilities that fail to add up only because they were rounded to two decimals
    #[arg(long)]
    accept_rounding: bool,
    /// Rehearse: fixed rules choose each step and never propose an agent, whatever provider is set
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
    /// The user's settings, with those of `--env-file`.
    pub(super) fn settings(&self) -> Result<Settings> {
        load_settings(self.env_file.as_deref())
    }

    /// What these flags ask for.
    pub(super) fn router(&self, without_key: WithoutKey) -> RouterFlags {
        RouterFlags {
            provider: self.provider.clone(),
            model: self.model.clone(),
            mock: self.mock,
            accept_rounding: self.accept_rounding,
            fall_back_to_rules: without_key == WithoutKey::UseRules,
        }
    }

    /// The provider and the model that these flags and the settings choose.
    pub(super) fn select(&self, settings: &Settings, without_key: WithoutKey) -> Result<Selection> {
        settings.select(&self.router(without_key))
    }
}

/// How cards are shown.
#[derive(Args)]
#[command(next_help_heading = "Screen")]
pub(super) struct ScreenArgs {
    /// Print static text, and read one answer a line
    #[arg(long)]
    pub(super) plain: bool,
    /// How long a card waits for an answer [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = parse_timeout)]
    prompt_timeout: Option<u64>,
}

impl ScreenArgs {
    /// How long a card waits, unless that is left to the run.
    pub(super) fn prompt_timeout_ms(&self) -> Option<u64> {
        if self.prompt_timeout.is_none() && process::is_in_background() {
            return Some(NO_DEADLINE_MS);
        }
        self.prompt_timeout
    }
}

/// The doubts that a person can settle in advance.
#[derive(Args)]
pub(super) struct ConcessionFlags {
    /// The expectations in these test files change on purpose (a glob, repeatable)
    #[arg(long, value_name = "PATH", value_parser = glob)]
    intended: Vec<String>,
    /// Tests that fail without the change too do not count
    #[arg(long)]
    known_failures: bool,
}

impl ConcessionFlags {
    /// What these flags settle.
    pub(super) fn concessions(&self) -> Concessions {
        Concessions { intended: self.intended.clone(), known_failures: self.known_failures }
    }
}

/// What `run`, `deliver`, `flow run` and `resume` all take.
#[derive(Args)]
#[command(next_help_heading = "Any run")]
pub(super) struct RunFlags {
    /// Call no more agents once they report this cost in all
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Send a change back until some test fails without it and passes with it
    #[arg(long, conflicts_with = "no_proof")]
    require_proof: bool,
    /// Do not run the tests again with the old code and the old tests
    #[arg(long)]
    no_proof: bool,
    #[command(flatten)]
    concessions: ConcessionFlags,
    /// Once the checks pass, have this agent write tests against the change
    #[arg(long, value_name = "AGENT", conflicts_with = "no_proof")]
    challenge: Option<String>,
    /// Run checks with all of your rights, and with your secrets
    #[arg(long)]
    no_sandbox: bool,
    /// Show the agents this picture (repeatable)
    #[arg(long, value_name = "FILE")]
    image: Vec<PathBuf>,
    /// Give the agents your own model, MCP servers, subagents and hooks
    #[arg(long)]
    own_setup: bool,
    /// At a usage limit, sleep until it resets, for up to this long, and go on
    #[arg(long, value_name = "TIME", value_parser = milliseconds)]
    wait_for_limits: Option<u64>,
    /// Work in the background and print the run's id. Answer it from the inbox
    #[arg(long, conflicts_with = "page")]
    detach: bool,
    /// Ask in a browser too, at an address on this machine
    #[arg(long)]
    page: bool,
    /// Print one JSON object at the end, and all else on standard error
    #[arg(long)]
    json: bool,
}

impl RunFlags {
    /// What these flags and those of the screen ask of the run.
    pub(super) fn options(&self, screen: &ScreenArgs) -> RunOptions {
        let proving = if self.require_proof {
            Some(Proving::Required)
        } else if self.no_proof {
            Some(Proving::Off)
        } else {
            None
        };
        RunOptions {
            max_cost: self.max_cost,
            proving,
            concessions: self.concessions.concessions(),
            challenge: self.challenge.clone(),
            no_sandbox: self.no_sandbox,
            images: self.image.clone(),
            own_setup: self.own_setup,
            wait_for_limits_ms: self.wait_for_limits,
            prompt_timeout_ms: screen.prompt_timeout_ms(),
            has_a_page: self.page,
        }
    }

    /// How they ask for the run to be shown.
    pub(super) fn reporting(&self, screen: &ScreenArgs) -> Reporting {
        Reporting {
            front_ends: FrontEnds { plain: screen.plain, page: self.page },
            json: self.json,
        }
    }
}

/// What `run` and the form without a command both take.
#[derive(Args)]
#[command(next_help_heading = "A run with one agent")]
pub(super) struct LoopFlags {
    /// Use only this agent: codex, claude, opencode, gemini, or one from config.toml
    #[arg(long, value_name = "AGENT")]
    worker: Vec<String>,
    /// The agent's model; `default` leaves the choice to the agent
    #[arg(long, value_name = "NAME")]
    worker_model: Option<String>,
    /// Let Codex's commands use the network
    #[arg(long, action = ArgAction::Count)]
    codex_network: u8,
    /// A command that must pass, in place of those detected (repeatable)
    #[arg(long, value_name = "COMMAND", value_parser = check_line)]
    pub(super) check: Vec<String>,
    /// Approve reads, checks or both in advance
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = allow())]
    allow: Vec<Allow>,
    /// How many steps the run may take [default: 8]
    #[arg(long, value_name = "N", value_parser = iterations())]
    pub(super) max_iterations: Option<u32>,
    #[command(flatten)]
    pub(super) provider: ProviderArgs,
    #[command(flatten)]
    pub(super) screen: ScreenArgs,
}

impl LoopFlags {
    /// What these flags ask of the loop, beside what is asked of any `run`.
    pub(super) fn options(&self, run: RunOptions, without_key: WithoutKey) -> LoopOptions {
        LoopOptions {
            worker: self.worker.first().cloned(),
            overrides: Overrides {
                model: self.worker_model.clone(),
                effort: None,
                network: self.codex_network(),
            },
            checks: self.check.clone(),
            allow: self.allow.clone(),
            max_iterations: self.max_iterations,
            in_place: false,
            router: self.provider.router(without_key),
            run,
        }
    }

    /// The engine that the flag or else `config.toml` chooses.
    pub(super) fn worker(&self, settings: &Settings) -> Result<Option<Engine>> {
        task::chosen_worker(self.worker.first().map(String::as_str), settings)
    }

    /// Applies the rules about these flags that clap cannot state.
    pub(super) fn rule_out_mistakes(&self) -> Result<()> {
        ensure!(self.worker.len() <= 1, Usage::with_usage_line("--worker can be given only once"));
        ensure!(
            self.codex_network <= 1,
            Usage::with_usage_line("--codex-network can be given only once")
        );
        if self.codex_network()
            && let Some(worker) = self.worker.first()
            && !worker.eq_ignore_ascii_case(Engine::Codex.name())
        {
            bail!(Usage::with_usage_line(format!(
                "--codex-network cannot be used with --worker {worker}"
            )));
        }
        Ok(())
    }

    /// Whether Codex's commands may use the network.
    pub(super) fn codex_network(&self) -> bool {
        self.codex_network > 0
    }
}

/// What a person may set when a workflow starts, and again when it is resumed.
#[derive(Args)]
#[command(next_help_heading = "A workflow's run")]
pub(super) struct FlowRunFlags {
    /// Ask nothing, and land what passes
    #[arg(long, conflicts_with_all = ["answer", "page"])]
    unattended: bool,
    /// Answer in advance, from a file such as {"approved": true, "note": "…"}
    #[arg(long, value_name = "FILE")]
    answer: Option<PathBuf>,
    /// Put the commit on the current branch, on a branch of its own, or in a pull request [default: current]
    #[arg(long, value_name = "WHERE", value_parser = land())]
    land: Option<Land>,
    /// Leave the commit on a new branch of this name
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// The commit's whole message
    #[arg(long, value_name = "TEXT", value_parser = commit_message)]
    message: Option<String>,
    /// Pause after this many agent calls in all [default: 60]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_calls: Option<u32>,
    /// Pause after this many step runs in all [default: 500]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_steps: Option<u32>,
    #[command(flatten)]
    pull: PullFlags,
}

impl FlowRunFlags {
    /// What these flags ask of a workflow.
    pub(super) fn options(&self) -> WorkflowOptions {
        WorkflowOptions {
            unattended: self.unattended,
            answer_file: self.answer.clone(),
            land: self.land,
            branch: self.branch.clone(),
            message: self.message.clone(),
            max_calls: self.max_calls,
            max_steps: self.max_steps,
            pull: self.pull.options(),
        }
    }
}

/// What `pr` and `--land pr` both take.
#[derive(Args)]
#[command(next_help_heading = "A pull request")]
pub(super) struct PullFlags {
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
    /// Wait for CI, and have the agent fix its failures and answer the review comments
    #[arg(long)]
    watch: bool,
    /// The remote to open it on, if you have both a fork and its upstream
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
    /// The branch to merge it into [default: the one that the work began on, or else the default branch]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Watch, and pause after this many rounds of fixes in all [default: 3]
    #[arg(long, value_name = "N")]
    max_rounds: Option<u32>,
    /// Watch, and pause if CI takes longer than this after a push [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = parse_timeout)]
    ci_timeout: Option<u64>,
}

impl PullFlags {
    /// What these flags ask of a pull request.
    pub(super) fn options(&self) -> PullOptions {
        PullOptions {
            draft: self.draft,
            watch: self.watch,
            remote: self.remote.clone(),
            base: self.base.clone(),
            max_rounds: self.max_rounds,
            ci_timeout_ms: self.ci_timeout,
        }
    }
}

fn allow() -> impl TypedValueParser<Value = Allow> {
    let names = PossibleValuesParser::new(["reads", "checks"]);
    names.map(|name| if name == "reads" { Allow::Reads } else { Allow::Checks })
}

fn land() -> impl TypedValueParser<Value = Land> {
    PossibleValuesParser::new(["current", "branch", "pr"]).map(|name| match name.as_str() {
        "current" => Land::Current,
        "branch" => Land::Branch,
        _ => Land::PullRequest,
    })
}

/// Parses `--max-iterations`.
pub(super) fn iterations() -> impl TypedValueParser<Value = u32> {
    value_parser!(u32).range(1..=1000)
}

fn milliseconds(text: &str) -> Result<u64, String> {
    let duration = parse_duration(text)?;
    Ok(u64::try_from(duration.as_millis()).unwrap_or(u64::MAX))
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    match text.trim_start_matches('$').parse::<f64>() {
        Ok(usd) if usd.is_finite() && usd > 0.0 => Ok(usd),
        _ => Err("write an amount such as 2.50"),
    }
}

/// Parses `--check`. The line is kept as it was typed.
pub(super) fn check_line(line: &str) -> Result<String, String> {
    Command::parse(line)?;
    Ok(line.to_owned())
}

fn glob(text: &str) -> Result<String, String> {
    if text.trim().is_empty() || text.starts_with('/') {
        return Err("write a path from the project's folder, such as tests/test_cart.py".into());
    }
    crate::text::globs(&[text.to_owned()]).map_err(|error| error.to_string())?;
    Ok(text.to_owned())
}

/// Parses `--message`, and takes any colour out of it.
pub(super) fn commit_message(text: &str) -> Result<String, &'static str> {
    let lines = text.lines().map(|line| anstream::adapter::strip_str(line).to_string());
    let message = lines.collect::<Vec<_>>().join("\n").trim().to_owned();
    if message.is_empty() { Err("a commit needs a message; write one") } else { Ok(message) }
}

/// Parses `--judge`. Any other word than these two is a file's path.
pub(super) fn judge(text: &str) -> Result<JudgeOption, Infallible> {
    Ok(match text {
        "model" => JudgeOption::Model,
        "rules" => JudgeOption::Rules,
        path => JudgeOption::Script(path.to_owned()),
    })
}

/// Parses `NAME=VALUE`.
pub(super) fn name_and_value(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write a name, `=`, and its value")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

/// Parses `--seat`.
pub(super) fn name_and_seats(text: &str) -> Result<(String, Vec<SeatSpec>), String> {
    let (name, seats) = name_and_value(text)?;
    Ok((name, SeatSpec::panel(&seats)?))
}

/// The task that these words of the command line spell.
pub(super) fn task_from_words(words: &[String]) -> Result<String> {
    let task = words.join(" ").trim().to_owned();
    ensure!(!task.is_empty(), Usage::with_usage_line("the task is empty; say what should be done"));
    ensure!(
        utf16_len(&task) <= TASK_LIMIT,
        Usage::with_usage_line(format!(
            "the task is over {TASK_LIMIT} characters; put it in a file, and use `dev-agent run --file`"
        ))
    );
    Ok(task)
}
