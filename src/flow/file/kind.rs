//! What a step does, and the names that its keys may use.

use super::field::{Field, Table, all};
use super::input::{Inputs, Value};
use super::seat::Seats;
use super::template::Templates;
use super::workflow_file::Binding;
use crate::protocol::{Access, Check, Command, Contract, Seat, StepKind};
use crate::text;

const KINDS: [&str; 6] = ["agent", "run", "checks", "panel", "challenge", "ask"];

/// The keys that only some kinds of step take, each with those kinds.
const RESTRICTED_KEYS: [(&str, &[&str]); 10] = [
    ("prompt", &["agent", "panel"]),
    ("access", &["agent", "panel"]),
    ("consumes", &["agent", "panel"]),
    ("require_repro", &["agent", "panel"]),
    ("reply", &["agent"]),
    ("reviewed_by", &["agent"]),
    ("agree", &["panel"]),
    ("synthesise", &["panel"]),
    ("timeout", &["agent", "run", "checks", "panel", "challenge"]),
    ("optional", &["agent", "run", "checks", "panel"]),
];
const ACCESS: [(&str, Access); 3] =
    [("read", Access::Read), ("scratch", Access::Scratch), ("write", Access::Write)];

/// All that a step can refer to, except other steps.
pub(super) struct Context<'a> {
    pub(super) inputs: &'a Inputs,
    pub(super) seats: &'a Seats,
    pub(super) binding: &'a Binding,
    pub(super) templates: Templates<'a>,
    /// The file's `timeout`, for the steps that set none.
    pub(super) timeout_ms: Option<u64>,
    pub(super) has_supervisor: bool,
}

impl<'a> Context<'a> {
    /// Renders the template in `field`. It is empty if the field is absent or has a mistake.
    pub(super) fn text(&self, field: Option<Field<'a>>) -> String {
        field.and_then(|field| self.templates.render(field)).unwrap_or_default()
    }

    /// Reads a number, or the name of a `count` input.
    pub(super) fn count(&self, field: Field<'_>) -> Option<u32> {
        let Some(name) = field.as_text() else { return field.count() };
        match self.value(field, name)? {
            Value::Count(count) => Some(*count),
            _ => field.expected("a number, or the name of an input of type count"),
        }
    }

    /// Reads `true`, `false`, or the name of a `flag` input.
    pub(super) fn flag(&self, field: Field<'_>) -> Option<bool> {
        let Some(name) = field.as_text() else { return field.flag() };
        match self.value(field, name)? {
            Value::Flag(flag) => Some(*flag),
            _ => field.expected("true, false, or the name of an input of type flag"),
        }
    }

    /// Reads a flag that is off unless `field` is there and turns it on.
    pub(super) fn is_on(&self, field: Option<Field<'_>>) -> bool {
        field.and_then(|field| self.flag(field)).unwrap_or_default()
    }

    /// The value of the input `name`, which `field` refers to.
    fn value(&self, field: Field<'_>, name: &str) -> Option<&Value> {
        if name.parse::<i64>().is_ok() || name.parse::<bool>().is_ok() {
            return field.refuse(format!("write {name} without quotes"));
        }
        let input = field.accept(self.inputs.find(name))?;
        self.binding.values.get(&input.name)
    }

    /// Gives `seat` the step's timeout, or else the file's, if there is one.
    pub(super) fn timed_seat(&self, mut seat: Seat, timeout_ms: Option<u64>) -> Seat {
        seat.profile.timeout_ms = timeout_ms.or(self.timeout_ms).unwrap_or(seat.profile.timeout_ms);
        seat
    }

    /// Gives each of `checks` the step's timeout, or else the file's, if there is one.
    pub(super) fn timed_checks(&self, checks: Vec<Check>, timeout_ms: Option<u64>) -> Vec<Check> {
        checks.into_iter().map(|check| self.timed_check(check, timeout_ms)).collect()
    }

    fn timed_check(&self, mut check: Check, timeout_ms: Option<u64>) -> Check {
        let command = &mut check.command;
        command.timeout_ms = timeout_ms.or(self.timeout_ms).unwrap_or(command.timeout_ms);
        check
    }

    /// Reads what the step `id` does.
    pub(super) fn kind(
        &self,
        id: &str,
        table: &Table<'a>,
        timeout_ms: Option<u64>,
    ) -> Option<StepKind> {
        let field = kind_field(table)?;
        note_keys_of_other_kinds(table, field.name);
        match field.name {
            "agent" => self.agent(field, table, timeout_ms),
            "panel" => self.panel(field, Some(table), timeout_ms),
            "challenge" => {
                Some(StepKind::Challenge(self.timed_seat(self.seats.one(field)?, timeout_ms)))
            }
            "checks" => Some(StepKind::Checks(self.timed_checks(self.checks(field)?, timeout_ms))),
            "run" => {
                let check = Check::new(id.to_owned(), command(field)?);
                Some(StepKind::Run(self.timed_check(check, timeout_ms)))
            }
            _ => {
                let question = self.templates.render(field)?;
                field.require(!question.is_empty(), "write the question, such as \"Land it?\"")?;
                Some(StepKind::Ask(question))
            }
        }
    }

    fn agent(
        &self,
        field: Field<'_>,
        table: &Table<'_>,
        timeout_ms: Option<u64>,
    ) -> Option<StepKind> {
        // Every key is read before the first `?`, so that each notes its own mistake.
        let access = match table.get("access") {
            Some(access) => access.word("access", &ACCESS),
            None => Some(Access::Write),
        };
        let reply = match table.get("reply") {
            Some(reply) => reply.variant("reply").map(Some),
            None => Some(None),
        };
        let require_repro =
            table.get("require_repro").filter(|field| self.flag(*field) == Some(true));
        let seat = self.seats.one(field);

        let reply = reply?;
        if let Some(require_repro) = require_repro {
            let is_review = reply == Some(Contract::Findings);
            require_repro.require(is_review, "`require_repro` needs `reply = \"findings\"`")?;
        }
        Some(StepKind::Agent {
            seat: self.timed_seat(seat?, timeout_ms),
            access: access?,
            reply,
            require_repro: require_repro.is_some(),
        })
    }

    /// Reads the panel that `field` names, with its options from `table`, or else the defaults.
    pub(super) fn panel(
        &self,
        field: Field<'_>,
        table: Option<&Table<'_>>,
        timeout_ms: Option<u64>,
    ) -> Option<StepKind> {
        let get = |key| table?.get(key);
        let access =
            get("access").and_then(|access| access.word("access for a panel", &ACCESS[..2]));
        let synthesise = self.is_on(get("synthesise"));
        let require_repro = self.is_on(get("require_repro"));
        let agree_field = get("agree");
        let agree_in_file = agree_field.and_then(|agree| self.count(agree));
        let panel = self.seats.panel(field)?;

        let mut agree = panel.seats.len();
        if let (Some(agree_field), Some(count)) = (agree_field, agree_in_file) {
            let count = count as usize;
            let size = panel.nominal_size();
            if count > size {
                let seats = text::count(size, "seat");
                return agree_field
                    .refuse(format!("`agree` is {count}, but the panel has only {seats}"));
            }
            agree = agree.min(count);
        }
        Some(StepKind::Panel {
            agree,
            seats: panel.seats.into_iter().map(|seat| self.timed_seat(seat, timeout_ms)).collect(),
            access: access.unwrap_or(Access::Read),
            synthesise,
            require_repro,
        })
    }

    fn checks(&self, field: Field<'_>) -> Option<Vec<Check>> {
        let expected = "true, or the name of an input of type list";
        let lines = match field.as_text() {
            Some(name) => match self.value(field, name)? {
                Value::List(lines) => lines.as_slice(),
                _ => return field.expected(expected),
            },
            None if field.as_flag() == Some(true) => &[],
            None => return field.expected(expected),
        };

        // An empty list stands for the repository's checks, as `true` does.
        let mut checks = Vec::new();
        for check in all(lines.iter().map(|line| field.accept(Check::from_line(line))))? {
            if !checks.contains(&check) {
                checks.push(check);
            }
        }
        if checks.is_empty() {
            checks.clone_from(&self.binding.checks);
        }
        field.require(
            !checks.is_empty(),
            "there is no check to run; commit a dev-agent.toml with [[checks]], or give the ticket \
             a `check`",
        )?;
        Some(checks)
    }
}

/// The one key of `table` that names the step's kind.
fn kind_field<'a>(table: &Table<'a>) -> Option<Field<'a>> {
    let fields: Vec<_> = KINDS.iter().filter_map(|kind| table.get(kind)).collect();
    match fields[..] {
        [field] => Some(field),
        [] => table.whole.refuse(format!("give this step one of {}", KINDS.join(", "))),
        [first, second, ..] => {
            second.note_at_key(format!(
                "a step has one kind, and this one has `{}` too; make two steps",
                first.name
            ));
            None
        }
    }
}

fn note_keys_of_other_kinds(table: &Table<'_>, kind: &str) {
    for (key, kinds) in RESTRICTED_KEYS {
        if !kinds.contains(&kind)
            && let Some(field) = table.get(key)
        {
            let kinds = kinds.join(", ");
            field.note_at_key(format!("`{key}` is only for these kinds of step: {kinds}"));
        }
    }
}

/// Reads a command. It is never a template, so that no input can become part of one.
fn command(field: Field<'_>) -> Option<Command> {
    if let Some(line) = field.as_text() {
        return field.accept(Command::parse(line));
    }
    let words = field.texts()?;
    match words.first() {
        Some(program) if !program.trim().is_empty() => Some(Command::new(words)),
        _ => field.expected("a command, such as [\"npm\", \"test\"]"),
    }
}
