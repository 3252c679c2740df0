//! `hook`: proof inside a session of Claude Code, Codex or Gemini.

use std::ffi::OsString;
use std::io::{self, Read};
use std::panic;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};

use super::output;
use crate::config::Settings;
use crate::core::sections;
use crate::protocol::{Effect, SandboxTerms, Section, Tone};
use crate::run::{Store, top_level};
use crate::task::hook::{self, AgentCall, HookedAgent, Level, ProjectChecks, Registration, Reply};
use crate::task::project_folder;
use crate::task::proving::warm_up;
use crate::view::{describe, format};

/// A prompt can hold a whole pasted log.
const INPUT_LIMIT: u64 = 64 << 20;

#[derive(Args)]
pub(super) struct HookArgs {
    #[command(subcommand)]
    command: HookCommand,
}

#[derive(Subcommand)]
enum HookCommand {
    /// Register with your agents, and approve this repository's checks
    Install(Agents),
    /// Take the hook out of your agents' settings
    Remove(Agents),
    /// What an agent calls when a prompt is sent
    Prompt,
    /// What an agent calls when it stops
    Stop,
}

#[derive(Args)]
struct Agents {
    /// [default: those that are installed]
    #[arg(value_name = "AGENT", ignore_case = true, value_parser = agent_names())]
    named: Vec<HookedAgent>,
    /// Use the settings that this repository shares, and not your own
    #[arg(long)]
    project: bool,
}

fn agent_names() -> impl TypedValueParser<Value = HookedAgent> {
    PossibleValuesParser::new(HookedAgent::ALL.map(HookedAgent::name)).try_map(|name| {
        let is_meant = |agent: &HookedAgent| agent.name().eq_ignore_ascii_case(&name);
        HookedAgent::ALL.into_iter().find(is_meant).ok_or("it is no such agent")
    })
}

/// The `hook` command.
pub(super) fn run(args: &HookArgs) -> Result<ExitCode> {
    match &args.command {
        HookCommand::Install(agents) => install(agents)?,
        HookCommand::Remove(agents) => remove(agents)?,
        HookCommand::Prompt => answer(hook::note_the_tree),
        HookCommand::Stop => answer(hook::prove_the_turn),
    }
    Ok(ExitCode::SUCCESS)
}

/// Whether an agent is calling. It may take any exit code but 0 for an order, even that of a usage error.
pub(super) fn is_an_agents_call(arguments: &[OsString]) -> bool {
    matches!(arguments, [hook, verb, ..] if hook == "hook" && (verb == "stop" || verb == "prompt"))
}

fn answer(handle: fn(&AgentCall, &Settings) -> Result<Reply>) {
    let reply = panic::catch_unwind(|| {
        let mut input = Vec::new();
        io::stdin().take(INPUT_LIMIT).read_to_end(&mut input)?;
        let call = serde_json::from_slice(&input)
            .context("the agent's message is not the JSON of a hook")?;
        handle(&call, &Settings::load(None)?)
    });
    let masker = Settings::from_environment().cautious_masker();
    let reply = match reply {
        Ok(Ok(reply)) => reply,
        Ok(Err(error)) => Reply::telling(&masker.mask(&format!("no verdict: {error:#}"))),
        Err(_) => {
            Reply::telling("no verdict, because of a bug in dev-agent; run `dev-agent prove`")
        }
    };
    if let Some(reply) = reply.to_json() {
        let _the_agent_has_gone = output::json(&reply);
    }
}

fn install(agents: &Agents) -> Result<()> {
    let settings = Settings::load(None)?;
    let store = Store::of(&settings)?;
    store.refuse_an_agent("hook install")?;
    let root = project_folder(&[])?;
    let mut chosen = agents.named.clone();
    if chosen.is_empty() {
        chosen.extend(HookedAgent::ALL.into_iter().filter(|agent| agent.is_installed()));
    }
    ensure!(
        !chosen.is_empty(),
        "none of claude, codex and gemini is installed; install one, or name it"
    );
    let level = if agents.project { project_level(&root)? } else { Level::User };
    let checks = ProjectChecks::of(&root)?;

    // Nothing is written until every file has been read.
    let mut registrations = Vec::new();
    for agent in chosen {
        let mut registration = Registration::read(agent, level)?;
        registration.add()?;
        registrations.push(registration);
    }
    let mut files = Vec::new();
    let mut remaining_steps = Vec::new();
    for registration in &registrations {
        let path = format::from_home(&registration.path);
        if registration.save()? {
            files.push(format!("{}: added to {path}", registration.agent.name()));
            remaining_steps.push(registration.agent.what_is_left());
        } else {
            files.push(format!("{}: already in {path}", registration.agent.name()));
        }
    }
    let mut report = vec![Section::new("The hook", Tone::Good, files)];
    report.extend(approve(&checks, &settings, &store)?);
    report.push(Section::new("Still to do", Tone::Plain, remaining_steps));
    output::prose(&report)
}

/// Approves `checks` if there are any, and says what that covers.
fn approve(checks: &ProjectChecks, settings: &Settings, store: &Store) -> Result<Vec<Section>> {
    let root = &checks.root;
    if top_level(root).is_none() || checks.required.is_empty() {
        let line = "No checks are approved, since this folder is not a git repository with checks. Run \
                    `dev-agent hook install` in each repository that you want proven. `dev-agent init` helps to add a check.";
        return Ok(vec![Section::new("", Tone::Warning, [line])]);
    }
    checks.approve(store)?;
    let mut lines: Vec<_> =
        checks.required.iter().flat_map(|check| describe(&Effect::Check(check.clone()))).collect();
    for install in &checks.install {
        lines.push(format!("A copy that lacks the dependencies runs: {install}"));
    }
    let terms = store.sandbox_terms(SandboxTerms::new(&checks.config, false), root, settings)?;
    let mut warnings = sections::gaps_in_the_sandbox(&terms, &checks.required);
    if let Err(error) = warm_up(root, &checks.config, settings) {
        warnings.push(format!("The first copy could not be made: {error:#}"));
    }
    let heading = format!(
        "Approved in {}, to run on a copy after each turn that changes files",
        format::from_home(root)
    );
    Ok(vec![Section::new(heading, Tone::Good, lines), Section::new("", Tone::Warning, warnings)])
}

fn remove(agents: &Agents) -> Result<()> {
    let store = Store::of(&Settings::load(None)?)?;
    store.refuse_an_agent("hook remove")?;
    let root = project_folder(&[])?;
    let levels = match project_level(&root) {
        project if agents.project => vec![project?],
        Ok(project) => vec![Level::User, project],
        Err(_) => vec![Level::User],
    };
    let chosen = if agents.named.is_empty() { &HookedAgent::ALL } else { &agents.named[..] };
    let mut registrations = Vec::new();
    for level in levels {
        for agent in chosen {
            if Registration::may_exist(*agent, level) {
                registrations.push(Registration::read(*agent, level)?);
            }
        }
    }
    let mut lines = Vec::new();
    for mut registration in registrations {
        registration.remove();
        if registration.save()? {
            lines.push(format!("Removed the hook from {}.", format::from_home(&registration.path)));
        }
    }
    if lines.is_empty() {
        lines.push("The hook was not registered.".into());
    }
    if agents.named.is_empty() && hook::withdraw(&root, &store)? {
        lines.push("This repository's checks are no longer approved for hooks.".into());
    }
    output::sections(&[Section::new("", Tone::Plain, lines)])
}

fn project_level(root: &Path) -> Result<Level<'_>> {
    let top = top_level(root).context("this is not in a git repository, so leave out --project")?;
    Ok(Level::Project(top))
}
