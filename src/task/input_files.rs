//! The files that a person names on the command line. One that cannot be used exits 2.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;

use super::usage::Usage;
use crate::config::Settings;
use crate::flow::ticket::{TICKET_LIMIT, Ticket};
use crate::git::Git;
use crate::job::Job;
use crate::protocol::{IssueRef, Outcome};
use crate::{forge, text};

const JSON_LIMIT: usize = 1024 * 1024;

/// Reads a text file of at most `limit` bytes.
pub(super) fn read_text(path: &Path, limit: usize) -> Result<String> {
    text::file::read(path, limit)
        .map_err(|error| anyhow!(Usage::new(format!("cannot read {}: {error}", path.display()))))
}

/// Reads a JSON file. `form` tells a person how to write it, if it is wrong.
pub(super) fn read_json<T: DeserializeOwned>(path: &Path, form: &str) -> Result<T> {
    serde_json::from_str(&read_text(path, JSON_LIMIT)?).map_err(|error| {
        anyhow!(Usage::new(format!("{}: {error}; write it as {form}", path.display())))
    })
}

/// Reads the ticket that a person gave, and returns it with its absolute path or its address.
/// `hidden_text` stands in for a file that is not in the checkout.
pub(super) fn ticket(
    given: &str,
    hidden_text: Option<String>,
    repo: &Path,
    settings: &Settings,
) -> Result<(Ticket, String)> {
    if let Some(issue) = IssueRef::parse(given) {
        return Ok((ticket_of_an_issue(&issue, settings)?, issue.to_string()));
    }

    let path = Path::new(given);
    let text = match hidden_text {
        Some(text) => text,
        None if path.exists() => read_text(path, TICKET_LIMIT)?,
        None => bail!(Usage::new(format!(
            "`{given}` is not a ticket; give a Markdown file, or an address such as \
             https://github.com/OWNER/REPO/issues/7"
        ))),
    };
    let ticket = Ticket::parse(&text, |file| repo.join(file).is_file())
        .map_err(|cause| Usage::new(format!("{given}: {cause}")))?;
    if let Some(test) = ticket.tests.iter().find(|test| !repo.join(test).exists()) {
        let repo = repo.display();
        bail!(Usage::new(format!(
            "{given}: its test {test} is not in {repo}; write and commit it"
        )));
    }
    Ok((ticket, address_of(path)))
}

/// The address by which a run knows the ticket at `path`.
pub(super) fn address_of(path: &Path) -> String {
    path.canonicalize().unwrap_or_else(|_| path.to_owned()).display().to_string()
}

fn ticket_of_an_issue(issue: &IssueRef, settings: &Settings) -> Result<Ticket> {
    match forge::read(settings, issue, true, &Job::quiet(settings.masker())) {
        Outcome::Issue(issue) => Ok(Ticket::of_issue(&issue)),
        Outcome::Failed(cause) => bail!(cause),
        _ => bail!("reading {issue} was interrupted; try again"),
    }
}

/// Rewrites a `path` input so that it names the same file in the worktree. A file in the repository
/// must be in `commit`.
pub(super) fn path(given: &str, repo: &Path, commit: &str, git: &Git) -> Result<String> {
    let path = Path::new(given)
        .canonicalize()
        .map_err(|error| Usage::new(format!("cannot find {given}: {error}")))?;
    if path == repo {
        return Ok(".".into());
    }
    let Ok(inside) = path.strip_prefix(repo) else { return Ok(path.display().to_string()) };
    let inside = inside.display().to_string();
    ensure!(
        git.read(&["cat-file", "-e", &format!("{commit}:./{inside}")], 1).is_ok(),
        Usage::new(format!("{given} is not committed, so the run would not see it; commit it"))
    );
    Ok(inside)
}
