//! Reading a folder of tickets.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::filing::DONE;
use super::order::{Order, Written};
use super::scheduler::TICKETS_LIMIT;
use crate::flow::ticket::{TICKET_LIMIT, Ticket};
use crate::task::usage::Usage;
use crate::text;

/// The tickets in `folder`, and which of them wait for which.
pub(super) fn read_order(folder: &Path) -> Result<Order> {
    let open = with_dependencies(folder, open_tickets(folder)?);
    let done_folder = folder.join(DONE);
    let done = with_dependencies(&done_folder, file_names(&done_folder));
    let order = Order::new(&open, &done, |value| folder.join(value).is_file());
    Ok(order.map_err(Usage::new)?)
}

fn with_dependencies(folder: &Path, names: Vec<String>) -> Written {
    let mut written = Written::new();
    for name in names {
        // A ticket that cannot be read says so when its turn comes.
        let needs = depends_on(&folder.join(&name)).unwrap_or_default();
        written.insert(name, needs);
    }
    written
}

fn depends_on(path: &Path) -> Option<Vec<String>> {
    let text = text::file::read(path, TICKET_LIMIT).ok()?;
    Some(Ticket::parse(&text, |_| false).ok()?.depends_on)
}

fn file_names(folder: &Path) -> Vec<String> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

/// The names of the tickets in `folder`.
fn open_tickets(folder: &Path) -> Result<Vec<String>> {
    let shown = folder.display();
    ensure!(
        !folder.join(DONE).symlink_metadata().is_ok_and(|done| !done.is_dir()),
        Usage::new(format!(
            "{shown}/{DONE} is for delivered tickets, but is a file or a link; rename it"
        ))
    );
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {shown}"))? {
        let path = entry.with_context(|| format!("cannot list {shown}"))?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !is_a_tickets_name(&name) || !path.is_file() {
            continue;
        }
        ensure!(
            path.to_str().is_some(),
            Usage::new(format!("{name} is not a UTF-8 name; rename it"))
        );
        names.push(name.into_owned());
        ensure!(
            names.len() <= TICKETS_LIMIT,
            Usage::new(format!("{shown} has over {TICKETS_LIMIT} tickets; split it"))
        );
    }
    Ok(names)
}

fn is_a_tickets_name(name: &str) -> bool {
    let lower = name.to_lowercase();
    lower.ends_with(".md") && !lower.starts_with('.') && lower != "readme.md"
}
