//! The files that a person names on the command line. One that cannot be used exits 2.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;

use crate::backlog::{DONE, Order, TICKETS_LIMIT, Written};
use crate::cli::failure::Usage;
use crate::config::Settings;
use crate::flow::ticket::{TICKET_LIMIT, Ticket};
use crate::git::Git;
use crate::job::Job;
use crate::protocol::{IssueRef, Outcome};
use crate::{forge, text};

const JSON_LIMIT: usize = 1024 * 1024;

pub(super) fn read_text(path: &Path, limit: usize) -> Result<String> {
    text::file::read(path, limit)
        .map_err(|error| anyhow!(Usage::bare(format!("cannot read {}: {error}", path.display()))))
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path, form: &str) -> Result<T> {
    serde_json::from_str(&read_text(path, JSON_LIMIT)?).map_err(|error| {
        anyhow!(Usage::bare(format!("{}: {error}; write it as {form}", path.display())))
    })
}

/// The ticket, and its absolute path or its address. `if_missing` stands in for a file.
pub(super) fn ticket(
    given: &str,
    if_missing: Option<String>,
    repo: &Path,
    settings: &Settings,
) -> Result<(Ticket, String)> {
    if let Some(issue) = IssueRef::parse(given) {
        let job = Job::quiet(settings.masker());
        return match forge::read(settings, &issue, true, &job) {
            Outcome::Issue(read) => Ok((Ticket::of_issue(&read), issue.to_string())),
            Outcome::Failed(cause) => bail!(cause),
            _ => bail!("reading {issue} was interrupted; try again"),
        };
    }
    let path = Path::new(given);
    ensure!(
        path.exists() || if_missing.is_some(),
        Usage::bare(format!(
            "`{given}` is not a ticket; give a Markdown file, or an address such as \
             https://github.com/OWNER/REPO/issues/7"
        ))
    );
    let text = if_missing.map_or_else(|| read_text(path, TICKET_LIMIT), Ok)?;
    let ticket = Ticket::parse(&text, |file| repo.join(file).is_file());
    let ticket = ticket.map_err(|cause| Usage::bare(format!("{given}: {cause}")))?;
    if let Some(test) = ticket.tests.iter().find(|test| !repo.join(test).exists()) {
        let repo = repo.display();
        bail!(Usage::bare(format!(
            "{given}: its test {test} is not in {repo}; write and commit it"
        )));
    }
    Ok((ticket, path.canonicalize().unwrap_or_else(|_| path.into()).display().to_string()))
}

/// The tickets in `folder`, and which of them wait for which.
pub(super) fn backlog_in(folder: &Path) -> Result<Order> {
    // A ticket that cannot be read says so when its turn comes.
    let needs =
        |path: &Path| Ticket::parse(&text::file::read(path, TICKET_LIMIT).ok()?, |_| false).ok();
    let read = |folder: &Path, names: Vec<String>| -> Written {
        let with_needs = |name| (needs(&folder.join(&name)).unwrap_or_default().depends_on, name);
        names.into_iter().map(with_needs).map(|(needs, name)| (name, needs)).collect()
    };
    let (open, done) = (read(folder, tickets_in(folder)?), folder.join(DONE));
    let entries = fs::read_dir(&done).into_iter().flatten().flatten();
    let done_names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let done = read(&done, done_names.collect());
    Ok(Order::new(&open, &done, |value| folder.join(value).is_file()).map_err(Usage::bare)?)
}

/// The names of the tickets in `folder`, in order.
fn tickets_in(folder: &Path) -> Result<Vec<String>> {
    let (mut names, shown) = (Vec::new(), folder.display());
    ensure!(
        !folder.join(DONE).symlink_metadata().is_ok_and(|done| !done.is_dir()),
        Usage::bare(format!(
            "{shown}/{DONE} is for delivered tickets, but is a file or a link; rename it"
        ))
    );
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {shown}"))? {
        let path = entry.with_context(|| format!("cannot list {shown}"))?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let lower = name.to_lowercase();
        if lower.ends_with(".md")
            && !lower.starts_with('.')
            && lower != "readme.md"
            && path.is_file()
        {
            ensure!(
                path.to_str().is_some(),
                Usage::bare(format!("{name} is not a UTF-8 name; rename it"))
            );
            names.push(name.into_owned());
        }
        ensure!(
            names.len() <= TICKETS_LIMIT,
            Usage::bare(format!("{shown} has over {TICKETS_LIMIT} tickets; split it"))
        );
    }
    names.sort();
    Ok(names)
}

/// A `path` input, in a form that holds in the worktree too.
pub(super) fn path(given: &str, repo: &Path, commit: &str, git: &Git) -> Result<String> {
    let path = Path::new(given).canonicalize();
    let path = path.map_err(|error| Usage::bare(format!("cannot find {given}: {error}")))?;
    let Ok(inside) = path.strip_prefix(repo) else { return Ok(path.display().to_string()) };
    let inside = if path == repo { ".".into() } else { inside.display().to_string() };
    ensure!(
        path == repo || git.read(&["cat-file", "-e", &format!("{commit}:./{inside}")], 1).is_ok(),
        Usage::bare(format!("{given} is not committed, so the run would not see it; commit it"))
    );
    Ok(inside)
}
