//! A repository's `dev-agent.toml`. It says how the project is checked, and nothing about who
//! works on it or what they may do.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::toml_file::{self, CommandLine};
use super::user::{check_sandbox, only_a_variable};
use crate::protocol::{Check, Concessions, Proving, RepoConfig, SandboxRules};
use crate::text::utf16_len;

/// The name of a repository's own settings file.
pub(crate) const FILE_NAME: &str = "dev-agent.toml";

const MAX_NAME_LENGTH: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RepoFile {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    checks: Vec<CheckTable>,
    setup: Vec<CommandLine>,
    copy: Vec<String>,
    protect: Vec<String>,
    neighbours: Vec<PathBuf>,
    not_needed: Vec<PathBuf>,
    signoff: bool,
    in_place: bool,
    proof: Option<bool>,
    require_proof: bool,
    known_failures: bool,
    sandbox: SandboxRules,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CheckTable {
    name: Option<String>,
    run: CommandLine,
    junit: Option<String>,
    #[serde(default)]
    dir: PathBuf,
    #[serde(default, deserialize_with = "toml_file::timeout")]
    timeout: Option<u64>,
}

/// Reads the settings of `repo`, which may have no file. Any `--check` lines replace its checks.
pub(crate) fn load(repo: &Path, cli_checks: &[String]) -> anyhow::Result<RepoConfig> {
    let path = repo.join(FILE_NAME);
    let file: RepoFile = toml_file::load(&path, misplaced)?.unwrap_or_default();
    let mut config = file.resolve(repo).with_context(|| path.display().to_string())?;
    if !cli_checks.is_empty() {
        config.checks.clear();
    }
    for line in cli_checks {
        let check = Check::from_line(line).map_err(|cause| anyhow!("--check: {cause}"))?;
        if !config.checks.contains(&check) {
            config.checks.push(check);
        }
    }
    Ok(config)
}

/// Says where `key` belongs, if it is a setting that a repository may not make.
fn misplaced(key: &str) -> Option<&'static str> {
    match key {
        "provider" | "model" | "accept_rounding" | "worker" | "solo" | "allow" | "workers"
        | "engines" | "trusted_reviewers" => {
            Some("each user chooses that, in ~/.config/dev-agent/config.toml")
        }
        _ => only_a_variable(key),
    }
}

impl RepoFile {
    fn resolve(self, repo: &Path) -> anyhow::Result<RepoConfig> {
        let mut checks = Vec::new();
        for table in self.checks {
            checks.push(table.resolve(repo)?);
        }
        let mut names = BTreeSet::new();
        for Check { name, .. } in &checks {
            ensure!(names.insert(name), "two checks are named `{name}`; give each its own `name`");
        }
        for path in &self.neighbours {
            ensure!(
                path.starts_with("..") && path.file_name().is_some(),
                "`neighbours` has {path:?}; write a path beside the project, such as \"../library\""
            );
        }
        check_sandbox(&self.sandbox)?;

        let proving = match (self.proof, self.require_proof) {
            (Some(false), true) => {
                bail!("`require_proof` conflicts with `proof = false`; remove one of them")
            }
            (Some(false), false) => Proving::Off,
            (_, true) => Proving::Required,
            (_, false) => Proving::On,
        };
        Ok(RepoConfig {
            proving,
            concessions: Concessions { known_failures: self.known_failures, intended: Vec::new() },
            checks,
            setup: self.setup.into_iter().map(|line| line.0).collect(),
            copy: globs("copy", &self.copy)?,
            protect: globs("protect", &self.protect)?,
            neighbours: self.neighbours,
            not_needed: self.not_needed,
            signoff: self.signoff,
            in_place: self.in_place,
            sandbox: self.sandbox,
        })
    }
}

impl CheckTable {
    fn resolve(self, repo: &Path) -> anyhow::Result<Check> {
        let mut command = self.run.0;
        let name = match self.name {
            Some(name) => name.trim().to_owned(),
            None => command.to_string(),
        };
        ensure!(
            (1..=MAX_NAME_LENGTH).contains(&utf16_len(&name)) && !name.contains(char::is_control),
            "give the check that runs `{command}` a one-line `name` of at most {MAX_NAME_LENGTH} \
             characters"
        );
        ensure!(
            is_inside(&self.dir, repo)?,
            "check `{name}` has dir = {:?}, which leaves the repository; give a folder inside it",
            self.dir
        );

        command.dir = self.dir.components().filter(|part| *part != Component::CurDir).collect();
        command.timeout_ms = self.timeout.unwrap_or(command.timeout_ms);
        let junit = self.junit.map(|pattern| glob("junit", &pattern)).transpose()?;
        Ok(Check { junit, ..Check::new(name, command) })
    }
}

/// Whether the relative path `dir` stays in `repo`, even once links are followed.
fn is_inside(dir: &Path, repo: &Path) -> anyhow::Result<bool> {
    // A folder that does not exist yet may be one that set-up creates.
    let deepest = repo.join(dir).ancestors().find_map(|folder| folder.canonicalize().ok());
    let root = repo.canonicalize()?;
    Ok(is_downward(dir) && deepest.is_some_and(|folder| folder.starts_with(root)))
}

/// Whether `path` is relative, and has no `..`.
fn is_downward(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

fn globs(key: &str, patterns: &[String]) -> anyhow::Result<Vec<String>> {
    patterns.iter().map(|pattern| glob(key, pattern)).collect()
}

/// Checks a pattern that was given for the setting `key`, and drops any leading `./`.
fn glob(key: &str, pattern: &str) -> anyhow::Result<String> {
    let glob = pattern.trim_start_matches("./");
    ensure!(
        !glob.is_empty() && is_downward(Path::new(glob)),
        "`{key}` has {pattern:?}; write a path from the repository's root, such as \"test/**\""
    );
    if let Err(error) = globset::Glob::new(glob) {
        bail!("`{key}` has {pattern:?}: {}", error.kind());
    }
    Ok(glob.to_owned())
}
