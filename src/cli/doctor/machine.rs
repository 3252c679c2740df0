//! The programs that a run would start: workers, git and checks. No check is run.

use std::path::Path;
use std::thread;

use super::finding::{Finding, Health};
use crate::config::{self, Source, WorkerSettings};
use crate::git::Git;
use crate::job::Job;
use crate::process::Environment;
use crate::protocol::{Check, Engine, Router, WorkerFault, WorkerProfile};
use crate::view::{describe_context, format};
use crate::worker::{self, Overrides, Profiles};
use crate::{checks, text};

const MAX_GIT_OUTPUT: usize = 4096;

/// A worker's version or fault, with what it was run with and what the user set for it.
type Probed = (Result<String, WorkerFault>, WorkerProfile, WorkerSettings);

pub(super) fn workers(
    profiles: &Profiles<'_>,
    chosen: Option<&Engine>,
    router: &Router,
    environment: &Environment,
) -> Vec<Finding> {
    let settings = profiles.settings;
    let job = Job::quiet(settings.masker());
    let probe = |engine: Engine| {
        let own = settings.worker_settings(engine.name());
        let profile = profiles.of(engine, &Overrides::default());
        (worker::probe(&profile, environment, &job), profile, own)
    };
    let probed: Vec<Probed> = thread::scope(|scope| {
        let probes: Vec<_> = settings.engines().map(|it| scope.spawn(|| probe(it))).collect();
        probes.into_iter().map(|probe| probe.join().expect("a probe does not panic")).collect()
    });
    // As `run` chooses: the two usual engines come first, and another stands in if neither is there.
    let is_usual = |engine: &Engine| Engine::from(engine.slot()) == *engine;
    let mut installed = probed.iter().map(|(_, it, _)| it).filter(|it| it.installed);
    let first = installed.find(|it| it.engine.command().is_none()).map(|it| it.engine.clone());
    let only = chosen.cloned().or(first.filter(|it| !is_usual(it)));
    let may_be_called = |engine: &Engine| only.as_ref().map_or(is_usual(engine), |it| it == engine);
    let is_stuck = *router != Router::Mock
        && !probed.iter().any(|(result, it, _)| result.is_ok() && may_be_called(&it.engine));
    let finding = |(result, profile, own): Probed| {
        let (name, is_configured) = (profile.engine.name(), own != WorkerSettings::default());
        let is_custom = profile.engine.command().is_some();
        let context = describe_context(&profile).filter(|_| result.is_ok());
        let details: Vec<_> =
            commands_hint(&profile).filter(|_| result.is_ok()).into_iter().chain(context).collect();
        let finding = match result {
            Ok(path) if is_custom => Finding::ok(name, path).set_by(Source::UserConfig),
            Ok(version) => Finding::ok(name, describe(&version, &profile))
                .set_by(if is_configured { Source::UserConfig } else { Source::Default }),
            Err(fault) if is_stuck && may_be_called(&profile.engine) => {
                Finding::new(Health::Fault, name, fault.message)
            }
            Err(fault) if profile.installed || is_configured || is_custom => {
                Finding::new(Health::Warning, name, fault.message)
            }
            Err(_) => Finding::ok(name, "not installed, and not needed"),
        };
        finding.with_notes(details)
    };
    probed.into_iter().map(finding).collect()
}

/// Whether it can run the tests itself, and what would let it.
fn commands_hint(profile: &WorkerProfile) -> Option<String> {
    let hint = match profile.engine {
        _ if profile.has_a_sandbox() => "Runs commands in its sandbox.",
        _ if !profile.commands.is_empty() || profile.engine.command().is_some() => return None,
        Engine::Claude => {
            "Runs no commands, since its sandbox needs bubblewrap and socat to work. Install them, \
             or say `let-test` at its card."
        }
        _ => "Runs no commands, since it has no sandbox. `let-test` at its card allows the checks.",
    };
    Some(hint.into())
}

fn describe(version: &str, profile: &WorkerProfile) -> String {
    let listed = |label, items: &[String]| {
        (!items.is_empty()).then(|| format!("{label} {}", format::list(items)))
    };
    let parts = [
        profile.model.as_ref().map(|model| format!("model {model}")),
        profile.effort.as_ref().map(|effort| format!("effort {effort}")),
        Some(format!("timeout {}", format::limit(profile.timeout_ms))),
        listed("args", &profile.args),
        listed("pass_env", &profile.pass_env),
        listed("commands", &profile.commands),
        profile.billed_to.as_ref().map(|key| format!("billed to {key}")),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    format!("{version} takes our flags; {}", parts.join("; "))
}

pub(super) fn repository(repo: &Path, environment: &Environment) -> Vec<Finding> {
    let mut findings = vec![Finding::ok("folder", repo.display()), git(repo, environment)];
    let config = match config::repo::load(repo, &[]) {
        Ok(config) => config,
        Err(error) => {
            findings.push(Finding::new(Health::Fault, "checks", error));
            return findings;
        }
    };
    let project = checks::detect(repo, &config);
    let origin = if config.checks.is_empty() { "detected" } else { config::repo::FILE_NAME };
    let is_required = |check: &Check| project.required.contains(&check.name);
    let (required, optional): (Vec<_>, Vec<_>) =
        project.checks.iter().partition(|it| is_required(it));
    let mut programs = Vec::new();
    for check in required.into_iter().chain(optional) {
        let program = check.command.argv.first().map_or("", String::as_str);
        if !programs.contains(&program) {
            programs.push(program);
            let health = if is_required(check) { Health::Fault } else { Health::Warning };
            findings.extend(missing(&repo.join(&check.command.dir), program, health));
        }
        let need = match project.folder_of(&check.name) {
            Some(folder) => format!("required for a change in {}", folder.display()),
            None => if is_required(check) { "required" } else { "optional" }.into(),
        };
        findings.push(Finding::ok(&check.name, format!("{}  ({origin}, {need})", check.command)));
    }
    if project.required.is_empty() {
        let remedy = "none is required, so no run can be proven; run `dev-agent init`, add [[checks]] to dev-agent.toml, or \
            use --check";
        findings.push(Finding::new(Health::Warning, "checks", remedy));
    }
    let others = project.missing_tools.iter().filter(|it| !programs.contains(&it.as_str()));
    findings.extend(others.filter_map(|it| missing(repo, it, Health::Fault)));
    findings.extend(project.install.iter().map(
        |command| match command.dir.as_os_str().is_empty() {
            true => Finding::ok("install", command),
            false => Finding::ok("install", format!("{command}  (in {})", command.dir.display())),
        },
    ));
    for (name, globs) in [("protect", &config.protect), ("copy", &config.copy)] {
        findings.extend((!globs.is_empty()).then(|| Finding::ok(name, format::list(globs))));
    }
    findings.extend(project.notes.iter().map(|note| Finding::new(Health::Warning, "note", note)));
    findings
}

fn git(repo: &Path, environment: &Environment) -> Finding {
    let git = Git::new(repo, environment.clone());
    let version = match git.read(&["--version"], MAX_GIT_OUTPUT) {
        Ok(output) => text::first_line(&String::from_utf8_lossy(&output.bytes), 100),
        Err(error) => return Finding::new(Health::Fault, "git", error),
    };
    if let Err(error) = crate::git::require_a_recent_git(&git) {
        return Finding::new(Health::Fault, "git", error);
    }
    match git.read(&["rev-parse", "--show-toplevel"], MAX_GIT_OUTPUT) {
        Ok(_) => Finding::ok("git", version),
        Err(error) if error.is_outside_a_repository() => Finding::ok(
            "git",
            format!("{version}; the folder is not a git repository, which works too"),
        ),
        Err(error) => Finding::new(Health::Fault, "git", error),
    }
}

fn missing(dir: &Path, program: &str, health: Health) -> Option<Finding> {
    // A program that is given by its path may be one that the install creates.
    let (is_found, health) = match program.contains('/') {
        true => (dir.join(program).exists(), Health::Warning),
        false => (which::which(program).is_ok(), health),
    };
    let detail = format!("{program} is not found, so no check that uses it can start; install it");
    (!is_found).then(|| Finding::new(health, "tool", detail))
}
