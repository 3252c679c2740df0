//! The top of the file, and the two readings of it.

use super::field::{self, Field, Table};
use super::input::{Inputs, Values};
use super::kind::Context;
use super::mistake::{MistakeLog, Mistakes, unknown};
use super::seat::{SeatChoices, Seats};
use super::template::Templates;
use super::{implicit, steps};
use crate::protocol::{Ceilings, Check, Command, Engine, Seat, Supervisor, Workflow};
use crate::text::parse_timeout;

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
    /// `text` has no BOM, and `\n` line ends.
    pub(crate) fn parse(text: &str, choices: &SeatChoices<'_>) -> Result<Self, Mistakes> {
        let log = MistakeLog::new(text);
        let document = field::document(&log)?;
        let top = top(Field::root(&document, &log)).ok_or_else(|| log.mistakes())?;
        let (count, usual) = (|key| top.get(key).and_then(Field::count), Ceilings::default());
        let file = Self {
            text: text.to_owned(),
            about: top.get("about").and_then(Field::text).unwrap_or_default().trim().to_owned(),
            inputs: Inputs::read(top.get("inputs")),
            ceilings: Ceilings {
                calls: count("max_calls").unwrap_or(usual.calls),
                steps: count("max_steps").unwrap_or(usual.steps),
                ..usual
            },
            seats: Seats::read(top.get("seats"), choices),
        };
        file.workflow(&top, &file.placeholders());
        log.finish(file)
    }

    /// Each name under `[seats]`, and who sits there.
    pub(crate) fn panels(&self) -> impl Iterator<Item = (&str, &[Seat])> {
        self.seats.panels()
    }

    /// Enough to look at the steps with, before any input is known.
    pub(crate) fn placeholders(&self) -> Binding {
        let check = Check::new("check", Command::new(["true"]));
        Binding { values: self.inputs.placeholders(), checks: vec![check], protect: Vec::new() }
    }

    /// Says so if the file has no such seat.
    pub(crate) fn find_seat(&self, name: &str) -> Result<(), String> {
        let names = self.seats.names();
        names.contains(&name).then_some(()).ok_or_else(|| unknown("seat here", name, &names))
    }

    pub(crate) fn bind(&self, binding: &Binding) -> Result<Workflow, Mistakes> {
        let log = MistakeLog::new(&self.text);
        let document = field::document(&log)?;
        let top = top(Field::root(&document, &log)).ok_or_else(|| log.mistakes())?;
        log.finish(self.workflow(&top, binding))
    }

    /// It means nothing if a mistake was noted.
    fn workflow<'a>(&'a self, top: &Table<'a>, binding: &'a Binding) -> Workflow {
        let context = Context {
            inputs: &self.inputs,
            seats: &self.seats,
            binding,
            templates: Templates::new(&binding.values),
            timeout_ms: top.get("timeout").and_then(timeout),
            has_supervisor: top.get("supervisor").is_some(),
        };
        let written = top.get("steps").or_else(|| top.whole.refuse("add a step under [[steps]]"));
        let mut steps = written.and_then(|it| steps::read(it, &context)).unwrap_or_default();
        implicit::complete(&mut steps, context.timed_checks(binding.checks.clone(), None));
        let supervisor = top.get("supervisor").and_then(|field| supervisor(field, &context));
        Workflow { about: self.about.clone(), steps, supervisor }
    }
}

/// A newer file may have keys that we do not know, so only its version is reported.
fn top(root: Field<'_>) -> Option<Table<'_>> {
    if let Some(field) = root.entries()?.into_iter().find(|entry| entry.name == "version") {
        match field.as_integer() {
            Some(VERSION) => {}
            Some(newer) if newer > VERSION => field.refuse(format!(
                "this file is version {newer}, and this dev-agent reads version {VERSION}; upgrade it"
            ))?,
            _ => field.refuse(format!("write `version = {VERSION}`")).unwrap_or_default(),
        }
    }
    root.table(&KEYS)
}

pub(super) fn timeout(field: Field<'_>) -> Option<u64> {
    let text = field.as_text().or_else(|| field.expected("a time with its unit, such as \"15m\""));
    field.accept(parse_timeout(text?))
}

fn supervisor<'a>(field: Field<'a>, context: &Context<'a>) -> Option<Supervisor> {
    let table = field.table(&["seat", "prompt", "visits", "session", "timeout"])?;
    let prompt = context.text(table.get("prompt"));
    let visits = table.get("visits").and_then(|field| context.count(field));
    let session = table.get("session").filter(|field| context.flag(*field) == Some(true));
    let timeout_ms = table.get("timeout").and_then(timeout);
    let seat = context.timed_seat(context.seats.one(table.need("seat", "\"NAME\"")?)?, timeout_ms);
    if let (Some(session), Engine::Custom { name, .. }) = (session, &seat.profile.engine) {
        return session.refuse(format!(
            "`{name}` cannot resume a session; turn `session` off, or choose an agent that can"
        ));
    }
    Some(Supervisor { seat, prompt, visits, session: session.is_some() })
}
