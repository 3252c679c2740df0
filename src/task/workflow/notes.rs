//! What a workflow's first card tells a person, besides its plan.

use super::inputs::Inputs;
use super::team::{Purpose, Team};
use crate::flow::{family, lint, ticket};
use crate::protocol::{Decider, StepKind, Workflow};

/// What a person should know about the seats, the judge and the steps.
pub(super) fn on_the_workflow(team: &Team<'_>, workflow: &Workflow) -> Vec<String> {
    let mut notes = team.seating_notes.clone();
    notes.extend(lint::warnings(workflow));
    notes.extend(family::warnings(workflow));

    let mut send_backs = workflow.steps.iter().filter_map(|step| step.send_back.as_ref());
    let has_a_judge = send_backs.any(|send_back| send_back.by == Decider::Judge);
    if has_a_judge && let Some(note) = &team.judging.note {
        notes.push(note.clone());
    }

    let has_checks = workflow.steps.iter().any(|step| matches!(step.kind, StepKind::Checks(_)));
    if !has_checks {
        notes.push(
            "This repository has no checks, so only the workflow's own steps check the change. \
             You can add [[checks]] to dev-agent.toml."
                .into(),
        );
    }
    notes
}

/// Says which of a ticket's `depends_on` are not obeyed. Only a folder's backlog obeys any.
pub(super) fn on_dependencies(inputs: &Inputs, purpose: Purpose) -> Vec<String> {
    let mut notes = Vec::new();
    for value in &inputs.ticket.depends_on {
        let Some(name) = ticket::file_name_in(value) else {
            notes.push(ticket::ignored_dependency(value));
            continue;
        };
        let is_open = inputs.ticket_file().is_some_and(|file| file.with_file_name(name).exists());
        if is_open && purpose != Purpose::Folder {
            notes.push(format!(
                "It depends on {name}, which is not done. Deliver their folder to keep the order."
            ));
        }
    }
    notes
}
