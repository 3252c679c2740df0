//! `init`: what was detected, written down as a `dev-agent.toml` to edit.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::output;
use crate::checks;
use crate::config::repo::FILE_NAME;
use crate::protocol::{Check, Project, RepoConfig};
use crate::task::project_folder;
use crate::text::{count, plain_line, safe_line};

const OFFERED: usize = 12;
const OPENING: &str =
    "# How dev-agent checks this project. `dev-agent doctor` shows what is in effect.
version = 1

# An agent's change to these paths is put back.
# protect = [\"tests/fixtures/**\"]

# Ignored files that a workflow's worktree needs.
# copy = [\".env.test\"]
";

pub(super) fn run() -> Result<ExitCode> {
    let folder = project_folder(&[])?;
    let (path, project) = (folder.join(FILE_NAME), checks::detect(&folder, &RepoConfig::default()));
    let in_ci =
        if project.required.is_empty() { checks::commands_in_ci(&folder) } else { Vec::new() };
    let mut file = match File::create_new(&path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!(
                "{} is there already, and was left as it is; edit it, or remove it first",
                path.display()
            )
        }
        file => file.with_context(|| format!("cannot write {}", path.display()))?,
    };
    file.write_all(text(&project, &in_ci).as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))?;
    let said = match (project.required.len(), &in_ci[..]) {
        (0, []) => "No check was detected, so add the command that runs your tests.".into(),
        (0, _) => {
            let lines: String =
                in_ci.iter().take(OFFERED).map(|it| format!("\n  {}", safe_line(it))).collect();
            format!(
                "No check was detected. CI runs these, which the file has as comments; keep those that must pass:{lines}"
            )
        }
        (required, _) => format!(
            "It requires {}. Commit it, since workflows read only what is committed.",
            count(required, "check")
        ),
    };
    output::line(&format!("Wrote {}. {said}", safe_line(&path.display().to_string())))?;
    Ok(ExitCode::SUCCESS)
}

fn text(project: &Project, in_ci: &[String]) -> String {
    let quoted = |text: String| toml::Value::from(text).to_string();
    let commented =
        |text: String| text.lines().map(|line| format!("# {line}\n")).collect::<String>();
    let table = |Check { name, command, .. }: &Check| {
        let dir = Some(command.dir.display().to_string()).filter(|it| !it.is_empty());
        let dir = dir.map(|it| format!("dir = {}\n", quoted(it))).unwrap_or_default();
        format!(
            "[[checks]]\nname = {}\nrun = {}\n{dir}",
            quoted(name.clone()),
            quoted(command.to_string())
        )
    };
    let mut blocks = vec![OPENING.to_owned()];
    let installs = project.install.iter().filter(|it| it.dir.as_os_str().is_empty());
    let installs: Vec<_> = installs.map(|it| quoted(it.to_string())).collect();
    if !installs.is_empty() {
        blocks.push(commented(format!(
            "The install is detected. This would replace it.\nsetup = [{}]",
            installs.join(", ")
        )));
    }
    blocks.push(commented(
        "Each check must pass, whatever has changed. They replace detection.".into(),
    ));
    blocks.extend(project.notes.iter().map(|note| commented(plain_line(note))));
    let (required, optional): (Vec<_>, Vec<_>) =
        project.checks.iter().partition(|it| project.required.contains(&it.name));
    blocks.extend(required.into_iter().map(table));
    blocks.extend(
        optional
            .into_iter()
            .map(|it| commented(format!("Also found, and not required.\n{}", table(it)))),
    );
    for line in in_ci.iter().take(OFFERED) {
        let run = if Check::from_line(line).is_ok() {
            quoted(line.clone())
        } else {
            format!("[\"sh\", \"-c\", {}]", quoted(line.clone()))
        };
        blocks.push(commented(format!("CI runs this.\n[[checks]]\nrun = {run}")));
    }
    if project.checks.is_empty() && in_ci.is_empty() {
        blocks.push(commented("[[checks]]\nname = \"test\"\nrun = \"./run-tests\"".into()));
    }
    blocks.join("\n")
}
