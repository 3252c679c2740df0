//! The repository's checks, and the programs that they need.

use std::path::Path;

use super::finding::{Finding, Health};
use crate::git::Git;
use crate::process::Environment;
use crate::protocol::{Check, Project, RepoConfig};
use crate::view::format;
use crate::{checks, config, text};

const MAX_GIT_OUTPUT: usize = 4096;

/// The report's lines about the folder, git, the checks and the install.
pub(super) fn findings(repo: &Path, environment: &Environment) -> Vec<Finding> {
    let mut findings = vec![Finding::ok("folder", repo.display()), git(repo, environment)];
    let config = match config::repo::load(repo, &[]) {
        Ok(config) => config,
        Err(error) => {
            findings.push(Finding::new(Health::Fault, "checks", error));
            return findings;
        }
    };
    let project = checks::detect(repo, &config);
    findings.extend(checks_and_tools(repo, &project, &config));

    for command in &project.install {
        let mut detail = command.to_string();
        if !command.dir.as_os_str().is_empty() {
            detail += &format!("  (in {})", command.dir.display());
        }
        findings.push(Finding::ok("install", detail));
    }
    for (name, globs) in [("protect", &config.protect), ("copy", &config.copy)] {
        if !globs.is_empty() {
            findings.push(Finding::ok(name, format::list(globs)));
        }
    }
    for note in &project.notes {
        findings.push(Finding::new(Health::Warning, "note", note));
    }
    findings
}

/// Each check, the required ones first, and each missing program once.
fn checks_and_tools(repo: &Path, project: &Project, config: &RepoConfig) -> Vec<Finding> {
    let origin = if config.checks.is_empty() { "detected" } else { config::repo::FILE_NAME };
    let mut checks: Vec<_> = project.checks.iter().collect();
    checks.sort_by_key(|check| !project.required.contains(&check.name));

    let mut findings = Vec::new();
    let mut programs = Vec::new();
    for check in checks {
        let is_required = project.required.contains(&check.name);
        let program = check.command.argv.first().map_or("", String::as_str);
        if !programs.contains(&program) {
            programs.push(program);
            let health = if is_required { Health::Fault } else { Health::Warning };
            findings.extend(missing_tool(&repo.join(&check.command.dir), program, health));
        }
        findings.extend(missing_folder(repo, check));
        let need = match project.folder_of(&check.name) {
            Some(folder) => format!("required for a change in {}", folder.display()),
            None if is_required => "required".into(),
            None => "optional".into(),
        };
        findings.push(Finding::ok(&check.name, format!("{}  ({origin}, {need})", check.command)));
    }
    if project.required.is_empty() {
        let remedy = "none is required, so no run can be proven; run `dev-agent init` and add \
                      your test command, or use --check";
        findings.push(Finding::new(Health::Warning, "checks", remedy));
    }
    for tool in &project.missing_tools {
        if !programs.contains(&tool.as_str()) {
            findings.extend(missing_tool(repo, tool, Health::Fault));
        }
    }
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

/// A warning if `check` has no folder to run in. It is no fault, since the install may create one.
fn missing_folder(repo: &Path, check: &Check) -> Option<Finding> {
    let dir = &check.command.dir;
    if repo.join(dir).is_dir() {
        return None;
    }
    let detail = format!(
        "there is no folder {}, so `{}` cannot start unless the install makes it; correct its `dir`",
        dir.display(),
        check.name
    );
    Some(Finding::new(Health::Warning, "checks", detail))
}

/// A finding of this `health`, if `program` cannot be started from `dir`.
fn missing_tool(dir: &Path, program: &str, health: Health) -> Option<Finding> {
    let is_a_path = program.contains('/');
    let is_found =
        if is_a_path { dir.join(program).exists() } else { which::which(program).is_ok() };
    if is_found {
        return None;
    }
    // A program that is given by its path may be one that the install creates.
    let health = if is_a_path { Health::Warning } else { health };
    let detail = format!("{program} is not found, so no check that uses it can start; install it");
    Some(Finding::new(health, "tool", detail))
}
