//! A workflow file's top level, and the two readings of it.

use super::field::{self, Field, Table};
use super::input::{Inputs, Values};
use super::kind::Context;
use super::mistake::{MistakeLog, Mistakes, unknown};
use super::seat::{SeatChoices, Seats};
use super::template::Templates;
use super::{implicit, steps};
use crate::protocol::{Ceilings, Check, Command, Engine, Seat, Supervisor, Workflow};

/// The most bytes that a workflow's file may have.
pub(crate) const FILE_LIMIT: usize = 256 * 1024;

const VERSION: i64 = 1;
const KEYS: [&str; 9] = [
    "version",
    "about",
    "timeout",
    "max_calls",
    "max_steps",
    "inputs",
    "seats",
    "supervisor",
    "steps",
];

/// A file that has no mistake, with its seats filled.
#[derive(Debug)]
pub(crate) struct WorkflowFile {
    pub(crate) text: String,
    pub(crate) about: String,
    pub(crate) inputs: Inputs,
    pub(crate) ceilings: Ceilings,
    seats: Seats,
}

/// What one run brings to a file.
pub(crate) struct Binding {
    /// One for every input.
    pub(crate) values: Values,
    /// What `checks = true` stands for.
    pub(crate) checks: Vec<Check>,
    /// What no builder may change.
    pub(crate) protect: Vec<String>,
}

impl WorkflowFile {
    /// Reads a workflow's file and finds all its mistakes. `text` must have `\n` line ends and no BOM.
    pub(crate) fn parse(text: &str, choices: &SeatChoices<'_>) -> Result<Self, Mistakes> {
        let log = MistakeLog::new(text);
        let document = field::document(&log)?;
        let top = top_table(Field::root(&document, &log)).ok_or_else(|| log.mistakes())?;

        let file = Self {
            text: text.to_owned(),
            about: top.get("about").and_then(Field::text).unwrap_or_default().trim().to_owned(),
            inputs: Inputs::read(top.get("inputs")),
            ceilings: ceilings(&top),
            seats: Seats::read(top.get("seats"), choices),
        };
        // The steps are read only for the mistakes that this notes.
        file.workflow(&top, &file.placeholders());
        log.finish(file)
    }

    /// Returns each name under `[seats]`, with its seats.
    pub(crate) fn panels(&self) -> impl Iterator<Item = (&str, &[Seat])> {
        self.seats.panels()
    }

    /// Makes up a binding with which the steps can be read before any input is known.
    pub(crate) fn placeholders(&self) -> Binding {
        let check = Check::new("check", Command::new(["true"]));
        Binding { values: self.inputs.placeholders(), checks: vec![check], protect: Vec::new() }
    }

    /// Fails, with a suggestion, if the file has no seat `name`.
    pub(crate) fn find_seat(&self, name: &str) -> Result<(), String> {
        let names = self.seats.names();
        if names.contains(&name) {
            Ok(())
        } else {
            Err(unknown("seat in this workflow", name, &names))
        }
    }

    /// Returns the workflow for one run, with the values and checks of `binding` filled in.
    pub(crate) fn bind(&self, binding: &Binding) -> Result<Workflow, Mistakes> {
        let log = MistakeLog::new(&self.text);
        let document = field::document(&log)?;
        let top = top_table(Field::root(&document, &log)).ok_or_else(|| log.mistakes())?;
        log.finish(self.workflow(&top, binding))
    }

    /// Reads the steps and the supervisor. The result means nothing if a mistake was noted.
    fn workflow<'a>(&'a self, top: &Table<'a>, binding: &'a Binding) -> Workflow {
        let context = Context {
            inputs: &self.inputs,
            seats: &self.seats,
            binding,
            templates: Templates::new(&binding.values),
            timeout_ms: top.get("timeout").and_then(Field::timeout),
            has_supervisor: top.get("supervisor").is_some(),
        };
        let steps = match top.get("steps") {
            Some(field) => steps::read(field, &context),
            None => top.whole.refuse("add a step under [[steps]]"),
        };
        let mut steps = steps.unwrap_or_default();
        implicit::complete(&mut steps, context.timed_checks(binding.checks.clone(), None));
        let supervisor = top.get("supervisor").and_then(|field| supervisor(field, &context));
        Workflow { about: self.about.clone(), steps, supervisor }
    }
}

/// The file's top-level table, unless its version is newer than ours.
fn top_table(root: Field<'_>) -> Option<Table<'_>> {
    if let Some(field) = root.entries()?.into_iter().find(|entry| entry.name == "version") {
        match field.as_integer() {
            Some(VERSION) => {}
            // A newer file may have keys that we do not know, so only its version is reported.
            Some(newer) if newer > VERSION => {
                return field.refuse(format!(
                    "this file is version {newer}, and this dev-agent reads version {VERSION}; upgrade dev-agent"
                ));
            }
            _ => field.note(format!("write `version = {VERSION}`")),
        }
    }
    root.table(&KEYS)
}

fn ceilings(top: &Table<'_>) -> Ceilings {
    let default = Ceilings::default();
    Ceilings {
        calls: top.get("max_calls").and_then(Field::count).unwrap_or(default.calls),
        steps: top.get("max_steps").and_then(Field::count).unwrap_or(default.steps),
        ..default
    }
}

fn supervisor<'a>(field: Field<'a>, context: &Context<'a>) -> Option<Supervisor> {
    let table = field.table(&["seat", "prompt", "visits", "session", "timeout"])?;
    let prompt = context.text(table.get("prompt"));
    let visits = table.get("visits").and_then(|field| context.count(field));
    let session = table.get("session").filter(|field| context.flag(*field) == Some(true));
    let timeout_ms = table.get("timeout").and_then(Field::timeout);
    let seat = context.seats.one(table.need("seat", "\"NAME\"")?)?;
    let seat = context.timed_seat(seat, timeout_ms);
    if let (Some(session), Engine::Custom { name, .. }) = (session, &seat.profile.engine) {
        return session.refuse(format!(
            "`{name}` cannot resume a session; turn `session` off, or choose an agent that can"
        ));
    }
    Some(Supervisor { seat, prompt, visits, session: session.is_some() })
}
