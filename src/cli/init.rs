//! `init`: what was detected, written down as a `dev-agent.toml` to edit.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::output;
use crate::checks;
use crate::config::repo::FILE_NAME;
use crate::protocol::{Check, Project, RepoConfig};
use crate::task::project_folder;
use crate::text::{count, plain_line, safe_line};

/// How many of CI's commands are offered, where no check is detected.
const MAX_CI_COMMANDS: usize = 12;
const OPENING: &str =
    "# How dev-agent checks this project. `dev-agent doctor` shows what is in effect.
version = 1

# An agent's change to these paths is put back.
# protect = [\"tests/fixtures/**\"]

# Ignored files that a workflow's worktree needs.
# copy = [\".env.test\"]
";

/// The `init` command.
pub(super) fn run() -> Result<ExitCode> {
    let folder = project_folder(&[])?;
    let project = checks::detect(&folder, &RepoConfig::default());
    let mut ci_commands = Vec::new();
    if project.required.is_empty() {
        ci_commands = checks::commands_in_ci(&folder);
        ci_commands.truncate(MAX_CI_COMMANDS);
    }

    let path = folder.join(FILE_NAME);
    create(&path, &contents(&project, &ci_commands))?;
    let shown_path = safe_line(&path.display().to_string());
    output::line(&format!("Wrote {shown_path}. {}", advice(&project, &ci_commands)))?;
    Ok(ExitCode::SUCCESS)
}

fn create(path: &Path, contents: &str) -> Result<()> {
    let written = File::create_new(path).and_then(|mut file| file.write_all(contents.as_bytes()));
    if written.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
        bail!(
            "{} is there already, and was left as it is; edit it, or remove it first",
            path.display()
        );
    }
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// What the person should do with the new file.
fn advice(project: &Project, ci_commands: &[String]) -> String {
    if !project.required.is_empty() {
        let checks = count(project.required.len(), "check");
        return format!(
            "It requires {checks}. Commit it, since workflows read only what is committed."
        );
    }
    if ci_commands.is_empty() {
        return "No check was detected, so add the command that runs your tests.".into();
    }
    let mut advice = String::from(
        "No check was detected. CI runs these, which the file has as comments; keep those that must pass:",
    );
    for command in ci_commands {
        advice += &format!("\n  {}", safe_line(command));
    }
    advice
}

fn contents(project: &Project, ci_commands: &[String]) -> String {
    let mut blocks = vec![OPENING.to_owned()];

    let installs = project.install.iter().filter(|command| command.dir.as_os_str().is_empty());
    let installs: Vec<_> = installs.map(|command| quoted(&command.to_string())).collect();
    if !installs.is_empty() {
        blocks.push(commented(&format!(
            "The install is detected. This would replace it.\nsetup = [{}]",
            installs.join(", ")
        )));
    }

    blocks.push(commented("Each check must pass, whatever has changed. They replace detection."));
    for note in &project.notes {
        blocks.push(commented(&plain_line(note)));
    }
    let (required, optional): (Vec<_>, Vec<_>) =
        project.checks.iter().partition(|check| project.required.contains(&check.name));
    for check in required {
        blocks.push(table(check));
    }
    for check in optional {
        blocks.push(commented(&format!("Also found, and not required.\n{}", table(check))));
    }

    for line in ci_commands {
        let run = if Check::from_line(line).is_ok() {
            quoted(line)
        } else {
            format!("[\"sh\", \"-c\", {}]", quoted(line))
        };
        blocks.push(commented(&format!("CI runs this.\n[[checks]]\nrun = {run}")));
    }
    if project.checks.is_empty() && ci_commands.is_empty() {
        blocks.push(commented("[[checks]]\nname = \"test\"\nrun = \"./run-tests\""));
    }
    blocks.join("\n")
}

/// A check as an item of `[[checks]]`.
fn table(check: &Check) -> String {
    let name = quoted(&check.name);
    let run = quoted(&check.command.to_string());
    let mut table = format!("[[checks]]\nname = {name}\nrun = {run}\n");
    let dir = check.command.dir.display().to_string();
    if !dir.is_empty() {
        table += &format!("dir = {}\n", quoted(&dir));
    }
    table
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn commented(text: &str) -> String {
    text.lines().map(|line| format!("# {line}\n")).collect()
}
