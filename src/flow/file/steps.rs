//! The `[[steps]]`: their names, their order, and the keys that tie one to another.

use std::path::{Component, Path};

use super::field::{Field, Table, all};
use super::graph::Ancestry;
use super::implicit::last_sure_ask;
use super::kind::Context;
use super::mistake::{is_name, unknown};
use super::workflow_file::timeout;
use crate::protocol::{Contract, Decider, SendBack, Step, StepIndex, StepKind, When};

pub(super) const ROUNDS: u32 = 3;
const JUDGED_ROUNDS: u32 = 6;

#[rustfmt::skip]
const KEYS: [&str; 27] = [
    "id", "agent", "run", "checks", "panel", "challenge", "ask", "about", "gate", "prompt", "needs",
    "when", "optional", "timeout", "access", "reply", "require_repro", "agree", "synthesise", "consumes",
    "writes", "protect", "protect_from", "send_back", "max_returns", "reviewed_by", "rounds",
];
const DECIDERS: [(&str, Decider); 3] =
    [("rule", Decider::Rule), ("judge", Decider::Judge), ("supervisor", Decider::Supervisor)];

/// A step before its keys are read. One with `reviewed_by` makes two of these.
struct Node<'t, 'a> {
    id: String,
    table: &'t Table<'a>,
    is_review: bool,
    /// As written, where a name stands for the step without its review.
    follows: Vec<StepIndex>,
    needs: Vec<StepIndex>,
}

/// The steps that a key may name.
#[derive(Clone, Copy)]
enum Reach {
    Earlier,
    EarlierOrItself,
    /// A later step has a reply from the round before.
    EarlierOrLater,
}

struct Reader<'t, 'a> {
    nodes: Vec<Node<'t, 'a>>,
    ancestry: Ancestry,
    context: &'t Context<'a>,
}

pub(super) fn read<'a>(field: Field<'a>, context: &Context<'a>) -> Option<Vec<Step>> {
    let items = field.within_limit(field.items())?;
    field.require(!items.is_empty(), "add a step under [[steps]]")?;
    let tables: Vec<_> = items.into_iter().filter_map(|item| item.table(&KEYS)).collect();
    let nodes = nodes(&tables);
    let ancestry = Ancestry::new(&nodes.iter().map(|node| &node.needs[..]).collect::<Vec<_>>());
    let reader = Reader { nodes, ancestry, context };
    let steps = all((0..reader.nodes.len()).map(|index| reader.step(index)))?;
    reader.check_against_the_last_ask(&steps);
    Some(steps)
}

fn nodes<'t, 'a>(tables: &'t [Table<'a>]) -> Vec<Node<'t, 'a>> {
    let mut nodes: Vec<Node<'_, '_>> = Vec::new();
    for table in tables {
        let field = table.need("id", "\"NAME\"");
        let id = field.and_then(Field::text).unwrap_or_default();
        let review = table.get("reviewed_by").map(|_| format!("{id}-review"));
        for (position, id) in [id.to_owned()].into_iter().chain(review).enumerate() {
            if let Some(field) = field.filter(|field| field.as_text().is_some()) {
                let is_new = nodes.iter().all(|node| node.id != id);
                field.require(is_new, format!("two steps are called `{id}`; rename one"));
                field.require(is_name(&id, "_-"), "name a step with letters, digits, `_` or `-`");
            }
            let (follows, needs) = Default::default();
            nodes.push(Node { id, table, is_review: position > 0, follows, needs });
        }
    }
    for index in 0..nodes.len() {
        let above = (0..index).rev().find(|above| !nodes[*above].is_review);
        let written = nodes[index].table.get("needs").filter(|_| !nodes[index].is_review);
        let follows: Vec<_> = match written {
            Some(field) => named(&nodes, field).into_iter().map(|(_, step)| step).collect(),
            None => above.into_iter().collect(),
        };
        let with_review = |step: &StepIndex| {
            let is_reviewed = nodes.get(step + 1).is_some_and(|next| next.is_review);
            step + usize::from(is_reviewed && step + 1 != index)
        };
        nodes[index].needs = distinct(follows.iter().map(with_review));
        nodes[index].follows = distinct(follows.into_iter());
    }
    nodes
}

/// The steps that `field` names, each with its place.
fn named<'a>(nodes: &[Node<'_, 'a>], field: Field<'a>) -> Vec<(Field<'a>, StepIndex)> {
    let ids: Vec<_> = nodes.iter().map(|node| node.id.as_str()).collect();
    let find = |item: Field<'a>| {
        let name = item.text()?;
        let found = ids.iter().position(|id| *id == name);
        Some((item, found.or_else(|| item.refuse(unknown("step", name, &ids)))?))
    };
    field.within_limit(field.items()).into_iter().flatten().filter_map(find).collect()
}

fn distinct(steps: impl Iterator<Item = StepIndex>) -> Vec<StepIndex> {
    steps.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

impl<'a> Reader<'_, 'a> {
    fn step(&self, index: StepIndex) -> Option<Step> {
        let (Node { id, table, follows, needs, is_review }, context) =
            (&self.nodes[index], self.context);
        let timeout_ms = table.get("timeout").and_then(timeout);
        if *is_review {
            return self.review(index, timeout_ms);
        }
        self.check_for_a_cycle(index);
        let kind = context.kind(id, table, timeout_ms);
        let reach = |key, reach| table.get(key).map(|field| self.within(reach, field, index));
        // A step of no known kind has its other keys checked all the same.
        let stand_in = || StepKind::Ask(String::new());
        let mut step = Step {
            about: context.text(table.get("about")),
            gate: context.text(table.get("gate")),
            prompt: context.text(table.get("prompt")),
            when: table.get("when").and_then(|field| self.when(field, index)),
            optional: context.is_on(table.get("optional")),
            writes: globs(table.get("writes")),
            protect: globs(table.get("protect")),
            protect_from: reach("protect_from", Reach::Earlier).unwrap_or_default(),
            consumes: reach("consumes", Reach::EarlierOrLater).unwrap_or_else(|| follows.clone()),
            send_back: table.get("send_back").and_then(|field| self.send_back(field, index)),
            max_returns: table.get("max_returns").and_then(|field| context.count(field)),
            ..Step::new(id, kind.clone().unwrap_or_else(stand_in), needs.clone())
        };
        if let (Some(rounds), None) = (table.get("rounds"), table.get("reviewed_by")) {
            rounds.refuse_key::<()>("`rounds` goes inside `send_back`, or beside `reviewed_by`");
        }
        kind?;
        check_what_the_kind_allows(&step, table);
        if step.is_builder() || !step.writes.is_empty() {
            step.protect.extend(context.binding.protect.iter().cloned());
        }
        if step.prompt.is_empty() && step.contract() == Some(Contract::Findings) {
            step.prompt = "Review the change that was made for this task.".into();
        }
        Some(step)
    }

    /// The panel that `reviewed_by` stands for.
    fn review(&self, index: StepIndex, timeout_ms: Option<u64>) -> Option<Step> {
        let (Node { id, table, .. }, context, author) =
            (&self.nodes[index], self.context, index - 1);
        let rounds = table.get("rounds").and_then(|field| context.count(field)).unwrap_or(ROUNDS);
        let kind = context.panel(table.get("reviewed_by")?, None, timeout_ms)?;
        let Step { id: reviewed, gate, prompt, when, optional, consumes, .. } =
            self.step(author)?;
        Some(Step {
            about: format!("Review the work of `{reviewed}`."),
            prompt: format!(
                "Review only the work of the step `{reviewed}`; later steps do the rest. Approve \
                 it if it does what its author was told, which was:\n\n{prompt}"
            ),
            gate,
            when: (when.is_some() || optional).then_some(When { step: author, passed: true }),
            optional,
            consumes: distinct(consumes.into_iter().chain([author])),
            send_back: Some(SendBack { to: vec![author], rounds, by: Decider::Rule }),
            ..Step::new(id, kind, vec![author])
        })
    }

    fn within(&self, reach: Reach, field: Field<'a>, step: StepIndex) -> Vec<StepIndex> {
        distinct(named(&self.nodes, field).into_iter().filter_map(|(item, other)| {
            let is_within = self.ancestry.precedes(other, step)
                || match reach {
                    Reach::Earlier => false,
                    Reach::EarlierOrItself => other == step,
                    Reach::EarlierOrLater => self.ancestry.precedes(step, other),
                };
            let (ours, theirs) = (&self.nodes[step].id, &self.nodes[other].id);
            let message =
                format!("`{theirs}` does not come before `{ours}`; name a step that does");
            item.require(is_within, message).map(|()| other)
        }))
    }

    fn when(&self, field: Field<'a>, index: StepIndex) -> Option<When> {
        let table = field.table(&["step", "is"])?;
        let results = [("pass", true), ("fail", false)];
        let passed = table.need("is", "\"pass\"").and_then(|it| it.word("result", &results));
        let field = table.need("step", "\"NAME\"")?;
        field.text()?;
        Some(When { step: self.within(Reach::Earlier, field, index).pop()?, passed: passed? })
    }

    fn send_back(&self, field: Field<'a>, index: StepIndex) -> Option<SendBack> {
        let table = field.table(&["to", "rounds", "by"])?;
        let by = table.get("by").and_then(|field| {
            let by = field.word("decider", &DECIDERS)?;
            let has_one = by != Decider::Supervisor || self.context.has_supervisor;
            field.require(has_one, "there is no supervisor; add [supervisor] with its `seat`")?;
            Some(by)
        });
        let usual = if by == Some(Decider::Judge) { JUDGED_ROUNDS } else { ROUNDS };
        let rounds = table.get("rounds").and_then(|field| self.context.count(field));
        let to = table.need("to", "\"STEP\"")?;
        to.require(!to.items().is_empty(), "name the step that the work goes back to");
        let to = self.within(Reach::EarlierOrItself, to, index);
        Some(SendBack { to, rounds: rounds.unwrap_or(usual), by: by.unwrap_or_default() })
    }

    /// Every cycle has a step that needs itself or one below it, and that is where it is reported.
    fn check_for_a_cycle(&self, index: StepIndex) {
        let Node { id, table, follows, .. } = &self.nodes[index];
        let closes =
            |other: &&StepIndex| **other >= index && self.ancestry.precedes(index, **other);
        if let (Some(other), Some(field)) = (follows.iter().find(closes), table.get("needs")) {
            let other = &self.nodes[*other].id;
            field.refuse::<()>(format!(
                "a cycle: `{id}` needs `{other}`, which waits for `{id}`; to go back, use `send_back`"
            ));
        }
    }

    /// What is approved is what lands, so a builder is either before that question or after it.
    fn check_against_the_last_ask(&self, steps: &[Step]) {
        let Some(ask) = last_sure_ask(steps, &self.ancestry) else { return };
        let question = &steps[ask].id;
        for (index, step) in steps.iter().enumerate() {
            let message = match self.ancestry.precedes(ask, index) {
                _ if !step.is_builder() || self.ancestry.precedes(index, ask) => continue,
                true if !step.writes.is_empty() => continue,
                true => {
                    format!("nothing lands after `{question}`; list this step's notes in `writes`")
                }
                false => {
                    format!("`{question}` would not wait for this builder; add it to its `needs`")
                }
            };
            self.nodes[index].table.whole.refuse::<()>(message);
        }
    }
}

fn check_what_the_kind_allows(step: &Step, table: &Table<'_>) {
    let stray = ["writes", "protect", "protect_from"].into_iter().filter_map(|key| table.get(key));
    for field in stray.filter(|_| !step.is_builder() && !matches!(step.kind, StepKind::Run(_))) {
        let name = field.name;
        field
            .refuse_key::<()>(format!("`{name}` is only for `run`, or an agent with write access"));
    }
    let (Some(field), Some(send_back)) = (table.get("send_back"), &step.send_back) else { return };
    match (send_back.by, &step.kind) {
        (Decider::Judge, _) if step.contract() != Some(Contract::Findings) => field.refuse::<()>(
            "a judge needs findings to choose from, so it needs a panel or `reply = \"findings\"`",
        ),
        (Decider::Supervisor, StepKind::Ask(_)) => {
            field.refuse("the person decides at an `ask`; drop `by`")
        }
        _ => None,
    };
}

fn globs(field: Option<Field<'_>>) -> Vec<String> {
    let glob = |item: Field<'_>| {
        let glob = item.text()?.trim_start_matches("./");
        let is_downward = Path::new(glob).components().all(|it| matches!(it, Component::Normal(_)));
        let message = "write a path inside the repository, such as \"test/**\"";
        item.require(is_downward && !glob.is_empty(), message)?;
        item.accept(globset::Glob::new(glob).map_err(|error| error.kind().to_string()))?;
        Some(glob.to_owned())
    };
    field.map(Field::items).into_iter().flatten().filter_map(glob).collect()
}
