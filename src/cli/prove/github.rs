//! `prove --github`: a verdict as GitHub Actions shows it.

use std::io::Write;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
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
    done.map_err(|error| match format!("{error:#}") {
        message if message.contains(['\n', '#']) => {
            anyhow!(message.replace('\n', " ").replace("##[", "# #["))
        }
        _ => error,
    })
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

fn annotations(Outcome { proved, root, .. }: &Outcome) -> Vec<String> {
    let evidence = &proved.evidence;
    let prefix =
        top_level(root).and_then(|top| root.strip_prefix(top).ok()).unwrap_or(Path::new(""));
    let place = |path: &str, line| Some((prefix.join(path).display().to_string(), line));
    let mut all = Vec::new();
    for check in evidence.checks.iter().filter(|check| check.status == Verdict::Failed) {
        let failures: Vec<_> = check.failures.iter().collect();
        for (failure, found) in failures.iter().zip(locate(&failures, root)) {
            let at = found.and_then(|(path, line)| place(&path, Some(line)));
            let message = failure.lines().collect::<Vec<_>>().join("\n");
            all.push(annotation("error", &format!("{} fails", check.name), at, &message));
        }
        if failures.is_empty() {
            all.push(annotation("error", &format!("{} fails", check.name), None, &check.command));
        }
    }
    for concern in &evidence.concerns {
        let at = concern.path.as_ref().and_then(|path| place(path, concern.line));
        all.push(annotation("warning", "The pass is doubtful", at, &concern.lines().join("\n")));
    }
    for gap in &evidence.not_established {
        all.push(annotation("warning", "Not established", None, &gap.to_string()));
    }
    all.push(annotation(
        "notice",
        &format!("Verdict: {}", evidence.verdict.name()),
        None,
        &evidence.summary(),
    ));
    all
}

fn annotation(
    level: &str,
    title: &str,
    place: Option<(String, Option<u32>)>,
    message: &str,
) -> String {
    let mut properties = Vec::new();
    if let Some((path, line)) = place {
        properties.push(format!("file={}", as_a_property(&path)));
        properties.extend(line.map(|line| format!("line={line}")));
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

/// Does nothing unless the job is for a pull request.
fn comment(markdown: &str, outcome: &Outcome, settings: &Settings) -> Result<()> {
    let Some(path) = env::var_os("GITHUB_EVENT_PATH") else { return Ok(()) };
    let event: Value = serde_json::from_str(&file::read(Path::new(&path), EVENT_LIMIT)?)?;
    let Some(number) = event["pull_request"]["number"].as_u64() else { return Ok(()) };
    let address = format!("{}/{}", env::var("GITHUB_SERVER_URL")?, env::var("GITHUB_REPOSITORY")?);
    let repository =
        ForgeRepo::parse(&address).with_context(|| format!("{address} is no repository"))?;
    // Each project of a monorepo has a comment of its own.
    let top = top_level(&outcome.root).unwrap_or(&outcome.root);
    let project = outcome.root.strip_prefix(top).unwrap_or(top).to_string_lossy();
    let connection = Connection::to(&repository, settings, &Job::quiet(settings.masker()))?;
    connection.keep_a_comment(number, &format!("proof {}", hex::encode(&*project)), markdown)
}
