//! The inputs of one run of a workflow, and the ticket among them.

use std::path::Path;

use anyhow::{Result, bail};

use super::team::{Purpose, Team};
use crate::flow::file::{InputType, Value, Values};
use crate::flow::ticket::{self, Ticket};
use crate::git::Git;
use crate::protocol::{IssueRef, StartPoint};
use crate::task::input_files;
use crate::task::usage::Usage;

/// The input that, where a file has it, gives the commit its subject.
const TITLE: &str = "title";

/// The inputs, with their files read.
pub(super) struct Inputs {
    pub(super) values: Values,
    /// The first ticket, which is the one whose front matter counts. It is empty if there is none.
    pub(super) ticket: Ticket,
    /// That ticket's absolute path, or its issue's address.
    pub(super) address: Option<String>,
}

/// Finds a value for each input, from `first`, the options and the file's defaults.
pub(super) fn values(team: &Team<'_>, first: Option<&str>) -> Result<Values> {
    let inputs = &team.file.inputs;
    let mut given = team.options.inputs.clone();
    if let Some(value) = first {
        let Some(input) = inputs.0.first() else {
            let name = &team.source.name;
            bail!(Usage::new(format!("{name} has no input; drop `{value}`, or add [inputs]")));
        };
        given.insert(0, (input.name.clone(), value.to_owned()));
    }
    Ok(inputs.fill(team.values.clone(), &given).map_err(Usage::new)?)
}

impl Inputs {
    /// Puts each ticket's text in place of its name, and makes each path hold in the worktree.
    pub(super) fn read(team: &Team<'_>, mut values: Values, start: &StartPoint) -> Result<Self> {
        let git = Git::new(&team.repo, team.environment());
        let mut first_ticket = None;
        for input in &team.file.inputs.0 {
            let Some(Value::Text(text)) = values.get_mut(&input.name) else { continue };
            if text.is_empty() {
                continue;
            }
            let is_typed = team.purpose == Purpose::TypedTask && IssueRef::parse(text).is_none();
            match input.kind {
                InputType::Path => {
                    *text = input_files::path(text, &team.repo, &start.commit, &git)?;
                }
                InputType::Ticket if is_typed => {
                    first_ticket.get_or_insert((Ticket::of_task(text), None));
                }
                InputType::Ticket => {
                    let hidden_text = team.hidden_ticket(Path::new(text));
                    let (ticket, address) =
                        input_files::ticket(text, hidden_text, &team.repo, team.settings)?;
                    *text = ticket.text();
                    first_ticket.get_or_insert((ticket, Some(address)));
                }
                _ => {}
            }
        }
        let (ticket, address) = first_ticket.unwrap_or_default();
        Ok(Self { values, ticket, address })
    }

    /// The ticket's file, unless it is an issue or was typed.
    pub(super) fn ticket_file(&self) -> Option<&Path> {
        self.address.as_deref().filter(|address| IssueRef::parse(address).is_none()).map(Path::new)
    }

    /// What the run is to do: its inputs in brief, or else what the workflow says of itself.
    pub(super) fn task(&self, team: &Team<'_>) -> String {
        if let Some(brief) = team.file.inputs.brief(&self.values)
            && !brief.is_empty()
        {
            return brief;
        }
        if team.file.about.is_empty() { team.source.name.clone() } else { team.file.about.clone() }
    }

    /// The commit's subject: the `title` input, or else the ticket's title, or else one from the task.
    pub(super) fn title(&self, task: &str) -> String {
        if let Some(Value::Text(given)) = self.values.get(TITLE) {
            let title = ticket::title(given);
            if !title.is_empty() {
                return title;
            }
        }
        if self.ticket.title.is_empty() { ticket::title(task) } else { self.ticket.title.clone() }
    }
}
