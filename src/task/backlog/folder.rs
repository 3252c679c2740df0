//! Reading a folder of tickets.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::filing::DONE;
use super::order::{Dependencies, Order};
use super::scheduler::TICKETS_LIMIT;
use crate::flow::ticket::{TICKET_LIMIT, Ticket};
use crate::task::backlog_record::WaitingTicket;
use crate::task::input_files::address_of;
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

fn with_dependencies(folder: &Path, names: Vec<String>) -> Dependencies {
    let mut dependencies = Dependencies::new();
    for name in names {
        // A ticket that cannot be read says so when its turn comes.
        let needs = read(&folder.join(&name)).unwrap_or_default().depends_on;
        dependencies.insert(name, needs);
    }
    dependencies
}

fn read(path: &Path) -> Option<Ticket> {
    let text = text::file::read(path, TICKET_LIMIT).ok()?;
    Ticket::parse(&text, |_| false).ok()
}

/// The ticket `name` of `folder`, as the inbox lists it until it has a run.
pub(super) fn waiting_ticket(folder: &Path, name: &str, needs: &[String]) -> WaitingTicket {
    let path = folder.join(name);
    let open = needs.iter().map(|need| folder.join(need)).filter(|need| need.exists());
    WaitingTicket {
        address: address_of(&path),
        title: read(&path).map_or_else(|| name.to_owned(), |ticket| ticket.title),
        needs: open.map(|need| address_of(&need)).collect(),
    }
}

/// Patterns, as `protect` takes them, for the other tickets in the folder of `own`.
pub(super) fn patterns_for_the_others(own: &Path, repo: &Path) -> Vec<String> {
    let Some(folder) = own.parent() else { return Vec::new() };
    let Some(own_name) = own.file_name() else { return Vec::new() };
    let Ok(inside) = folder.strip_prefix(repo) else { return Vec::new() };
    let prefix = text::literal_glob(&inside.join("").to_string_lossy());

    let mut patterns = BTreeSet::new();
    for name in file_names(folder) {
        if is_a_tickets_name(&name) && *name != *own_name {
            patterns.insert(format!("{prefix}{}", pattern_for(&name, &own_name.to_string_lossy())));
        }
    }
    patterns.into_iter().collect()
}

/// Matches `name` and not `own`. It goes by the first letter that differs, so that a few patterns
/// cover thousands of tickets.
fn pattern_for(name: &str, own: &str) -> String {
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    for (at, letter) in stem.char_indices() {
        let start = &stem[..at + letter.len_utf8()];
        if start != stem && !own.starts_with(start) {
            return format!("{}*.{extension}", text::literal_glob(start));
        }
    }
    text::literal_glob(name)
}

fn file_names(folder: &Path) -> Vec<String> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

/// The names of the tickets in `folder`.
fn open_tickets(folder: &Path) -> Result<Vec<String>> {
    let folder_name = folder.display();
    ensure!(
        !folder.join(DONE).symlink_metadata().is_ok_and(|done| !done.is_dir()),
        Usage::new(format!(
            "{folder_name}/{DONE} is for delivered tickets, but is a file or a link; rename it"
        ))
    );
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {folder_name}"))? {
        let path = entry.with_context(|| format!("cannot list {folder_name}"))?.path();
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
            Usage::new(format!("{folder_name} has over {TICKETS_LIMIT} tickets; split it"))
        );
    }
    Ok(names)
}

fn is_a_tickets_name(name: &str) -> bool {
    let lower = name.to_lowercase();
    lower.ends_with(".md") && !lower.starts_with('.') && lower != "readme.md"
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const NAME: &str = r"[01aé *\[.]{1,4}\.(md|MD)";

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn a_pattern_matches_its_ticket_and_never_the_builders_own(name in NAME, own in NAME) {
            prop_assume!(name != own);
            let pattern = text::globs(&[format!("tickets/{}", pattern_for(&name, &own))]).unwrap();
            let matches = |name: &str| pattern.is_match(format!("tickets/{name}"));
            prop_assert!(matches(&name) && !matches(&own));
        }
    }
}
