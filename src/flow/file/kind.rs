//! What a step does, and the names that its keys may use.

use super::field::{Field, Table, all};
use super::input::{Inputs, Value};
use super::seat::{Panel, Seats};
use super::template::Templates;
use super::workflow_file::Binding;
use crate::protocol::{Access, Check, Command, Contract, Seat, StepKind};

const KINDS: [&str; 6] = ["agent", "run", "checks", "panel", "challenge", "ask"];

/// The keys that only some kinds take.
const OWNERS: [(&str, &[&str]); 10] = [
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
const CONTRACTS: [(&str, Contract); 5] = [
    ("findings", Contract::Findings),
    ("requirements", Contract::Requirements),
    ("resolutions", Contract::Resolutions),
    ("gaps", Contract::Gaps),
    ("report", Contract::Report),
];

/// All that a step can refer to, but for other steps.
pub(super) struct Context<'a> {
    pub(super) inputs: &'a Inputs,
    pub(super) seats: &'a Seats,
    pub(super) binding: &'a Binding,
    pub(super) templates: Templates<'a>,
    /// The file's own.
    pub(super) timeout_ms: Option<u64>,
    pub(super) has_supervisor: bool,
}

impl<'a> Context<'a> {
    pub(super) fn text(&self, field: Option<Field<'a>>) -> String {
        field.and_then(|field| self.templates.render(field)).unwrap_or_default()
    }

    /// A number, or the name of a `count` input.
    pub(super) fn count(&self, field: Field<'_>) -> Option<u32> {
        let Some(name) = field.as_text() else { return field.count() };
        match self.value(field, name)? {
            Value::Count(count) => Some(*count),
            _ => field.expected("a number, or the name of an input of type count"),
        }
    }

    /// `true`, `false`, or the name of a `flag` input.
    pub(super) fn flag(&self, field: Field<'_>) -> Option<bool> {
        let Some(name) = field.as_text() else { return field.flag() };
        match self.value(field, name)? {
            Value::Flag(flag) => Some(*flag),
            _ => field.expected("true, false, or the name of an input of type flag"),
        }
    }

    pub(super) fn is_on(&self, field: Option<Field<'_>>) -> bool {
        field.and_then(|field| self.flag(field)).unwrap_or_default()
    }

    fn value(&self, field: Field<'_>, name: &str) -> Option<&Value> {
        if name.parse::<i64>().is_ok() || name.parse::<bool>().is_ok() {
            return field.refuse(format!("write {name} without quotes"));
        }
        self.binding.values.get(&field.accept(self.inputs.find(name))?.name)
    }

    pub(super) fn timed_seat(&self, mut seat: Seat, timeout_ms: Option<u64>) -> Seat {
        seat.profile.timeout_ms = timeout_ms.or(self.timeout_ms).unwrap_or(seat.profile.timeout_ms);
        seat
    }

    pub(super) fn timed_checks(&self, checks: Vec<Check>, timeout_ms: Option<u64>) -> Vec<Check> {
        checks.into_iter().map(|check| self.timed_check(check, timeout_ms)).collect()
    }

    fn timed_check(&self, mut check: Check, timeout_ms: Option<u64>) -> Check {
        let command = &mut check.command;
        command.timeout_ms = timeout_ms.or(self.timeout_ms).unwrap_or(command.timeout_ms);
        check
    }

    pub(super) fn kind(
        &self,
        id: &str,
        table: &Table<'a>,
        timeout_ms: Option<u64>,
    ) -> Option<StepKind> {
        let field = match KINDS.iter().filter_map(|kind| table.get(kind)).collect::<Vec<_>>()[..] {
            [only] => only,
            [] => table.whole.refuse(format!("give this step one of {}", KINDS.join(", ")))?,
            [first, second, ..] => second.refuse_key(format!(
                "a step has one kind, and this one has `{}` too; make two steps",
                first.name
            ))?,
        };
        for (key, owners) in OWNERS.iter().filter(|(_, owners)| !owners.contains(&field.name)) {
            let message = format!("`{key}` is only for these kinds of step: {}", owners.join(", "));
            table.get(key).and_then(|stray| stray.refuse_key::<()>(message));
        }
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
        let access =
            table.get("access").map_or(Some(Access::Write), |it| it.word("access", &ACCESS));
        let reply =
            table.get("reply").map_or(Some(None), |it| it.word("reply", &CONTRACTS).map(Some));
        let repro = table.get("require_repro").filter(|field| self.flag(*field) == Some(true));
        let seat = self.seats.one(field);
        if let Some(repro) = repro {
            let is_review = reply? == Some(Contract::Findings);
            repro.require(is_review, "`require_repro` needs `reply = \"findings\"`")?;
        }
        let seat = self.timed_seat(seat?, timeout_ms);
        Some(StepKind::Agent {
            seat,
            access: access?,
            reply: reply?,
            require_repro: repro.is_some(),
        })
    }

    /// With no `table`, it has every default.
    pub(super) fn panel(
        &self,
        field: Field<'_>,
        table: Option<&Table<'_>>,
        timeout_ms: Option<u64>,
    ) -> Option<StepKind> {
        let get = |key| table?.get(key);
        let access = get("access").and_then(|it| it.word("access for a panel", &ACCESS[..2]));
        let (synthesise, require_repro) =
            (self.is_on(get("synthesise")), self.is_on(get("require_repro")));
        let agree = get("agree").and_then(|it| Some((it, self.count(it)? as usize)));
        let Panel { seats, written } = self.seats.panel(field)?;
        if let Some((field, agree)) = agree {
            let most = written.max(seats.len());
            field.require(agree <= most, format!("{agree} cannot agree in a panel of {most}"))?;
        }
        Some(StepKind::Panel {
            agree: agree.map_or(seats.len(), |(_, agree)| agree.min(seats.len())),
            seats: seats.into_iter().map(|seat| self.timed_seat(seat, timeout_ms)).collect(),
            access: access.unwrap_or(Access::Read),
            synthesise,
            require_repro,
        })
    }

    fn checks(&self, field: Field<'_>) -> Option<Vec<Check>> {
        let expected = "true, or the name of an input of type list";
        let lines = match field.as_text().map(|name| self.value(field, name)) {
            Some(Some(Value::List(lines))) => lines.as_slice(),
            Some(None) => return None,
            None if field.as_flag() == Some(true) => &[],
            _ => return field.expected(expected),
        };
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

/// Never a template, so that no input can become part of a command.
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
