//! `prove --github`: a verdict as GitHub Actions shows it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use uuid::Uuid;

use super::report::{self, Outcome};
use crate::cli::output;
use crate::config::Settings;
use crate::forge::Connection;
use crate::job::Job;
use crate::proof::locate;
use crate::protocol::{ForgeRepo, Verdict};
use crate::run::top_level;
use crate::text::{file, safe, truncate};

const EVENT_LIMIT: usize = 32 << 20;
const MESSAGE_LIMIT: usize = 4000;

/// Does `work` while the runner takes no line of ours for a command, since outside text is among them.
pub(super) fn as_plain_text<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let token = Uuid::new_v4().simple();
    output::line(&format!("::stop-commands::{token}"))?;
    let done = work();
    output::line(&format!("::{token}::"))?;
    // An error is printed after this, so it must be one line with no command in it.
    if let Err(error) = &done {
        let message = format!("{error:#}");
        if message.contains(['\n', '#']) {
            bail!(message.replace('\n', " ").replace("##[", "# #["));
        }
    }
    done
}

/// Writes the log, the annotations and the summary, and comments where the token allows.
pub(super) fn publish(outcome: &Outcome, settings: &Settings) -> Result<()> {
    as_plain_text(|| report::print_text(outcome))?;
    for annotation in annotations(outcome) {
        output::line(&annotation)?;
    }
    let markdown = report::markdown(outcome);
    if let Some(path) = env::var_os("GITHUB_STEP_SUMMARY") {
        let summary = fs::File::options().append(true).create(true).open(&path);
        summary
            .and_then(|mut summary| writeln!(summary, "{markdown}"))
            .with_context(|| format!("cannot write the job's summary to {}", path.display()))?;
    }
    if let Err(error) = comment(&markdown, outcome, settings) {
        let why =
            settings.masker().mask(&format!("No comment was left on the pull request: {error:#}"));
        output::line(&annotation("notice", "dev-agent", None, &why))?;
    }
    Ok(())
}

/// Where in the repository an annotation is shown.
struct Place {
    path: PathBuf,
    line: Option<u32>,
}

fn annotations(outcome: &Outcome) -> Vec<String> {
    let evidence = &outcome.proved.evidence;
    let project = project_path(&outcome.root);
    let mut annotations = Vec::new();
    for check in evidence.checks.iter().filter(|check| check.status == Verdict::Failed) {
        let title = format!("{} fails", check.name);
        let failures: Vec<_> = check.failures.iter().collect();
        for (failure, location) in failures.iter().zip(locate(&failures, &outcome.root)) {
            let place =
                location.map(|(path, line)| Place { path: project.join(path), line: Some(line) });
            let message = failure.lines().collect::<Vec<_>>().join("\n");
            annotations.push(annotation("error", &title, place, &message));
        }
        if failures.is_empty() {
            annotations.push(annotation("error", &title, None, &check.command));
        }
    }
    for concern in &evidence.concerns {
        let place = concern
            .path
            .as_ref()
            .map(|path| Place { path: project.join(path), line: concern.line });
        let message = concern.lines().join("\n");
        annotations.push(annotation("warning", "The pass is doubtful", place, &message));
    }
    for gap in &evidence.not_established {
        annotations.push(annotation("warning", "Not established", None, &gap.to_string()));
    }
    let title = format!("Verdict: {}", evidence.verdict.name());
    annotations.push(annotation("notice", &title, None, &evidence.summary()));
    annotations
}

/// The path of the project at `root` from the top of its repository.
fn project_path(root: &Path) -> &Path {
    let top = top_level(root).unwrap_or(root);
    root.strip_prefix(top).unwrap_or(Path::new(""))
}

fn annotation(level: &str, title: &str, place: Option<Place>, message: &str) -> String {
    let mut properties = Vec::new();
    if let Some(place) = place {
        properties.push(format!("file={}", as_a_property(&place.path.display().to_string())));
        if let Some(line) = place.line {
            properties.push(format!("line={line}"));
        }
    }
    properties.push(format!("title={}", as_a_property(title)));
    format!("::{level} {}::{}", properties.join(","), as_data(&truncate(message, MESSAGE_LIMIT)))
}

fn as_data(text: &str) -> String {
    safe(text).replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn as_a_property(text: &str) -> String {
    as_data(text).replace(':', "%3A").replace(',', "%2C")
}

/// Keeps one comment with the verdict up to date, if the job is for a pull request.
fn comment(markdown: &str, outcome: &Outcome, settings: &Settings) -> Result<()> {
    let Some(path) = env::var_os("GITHUB_EVENT_PATH") else { return Ok(()) };
    let event: Value = serde_json::from_str(&file::read(Path::new(&path), EVENT_LIMIT)?)?;
    let Some(number) = event["pull_request"]["number"].as_u64() else { return Ok(()) };
    let address = format!("{}/{}", env::var("GITHUB_SERVER_URL")?, env::var("GITHUB_REPOSITORY")?);
    let repository =
        ForgeRepo::parse(&address).with_context(|| format!("{address} is no repository"))?;
    // Each project of a monorepo has a comment of its own.
    let project = project_path(&outcome.root).to_string_lossy();
    let connection = Connection::to(&repository, settings, &Job::quiet(settings.masker()))?;
    connection.keep_a_comment(number, &format!("proof {}", hex::encode(&*project)), markdown)
}
