//! The `[[steps]]`: the keys that every kind of step has, and those that tie one step to another.

use std::path::{Component, Path};

use super::field::{Field, Table, all};
use super::graph::Ancestry;
use super::implicit::last_sure_ask;
use super::kind::Context;
use super::node::{self, Node, distinct, named_in};
use crate::protocol::{Contract, Decider, SendBack, Step, StepIndex, StepKind, When};

/// How many tries a `send_back` allows if it names no `rounds`.
pub(super) const ROUNDS: u32 = 3;
/// The same where a judge decides, who can stop early.
const JUDGED_ROUNDS: u32 = 6;

#[rustfmt::skip]
const KEYS: [&str; 27] = [
    "id", "agent", "run", "checks", "panel", "challenge", "ask", "about", "gate", "prompt", "needs",
    "when", "optional", "timeout", "access", "reply", "require_repro", "agree", "synthesise", "consumes",
    "writes", "protect", "protect_from", "send_back", "max_returns", "reviewed_by", "rounds",
];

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

/// Reads the array `steps`.
pub(super) fn read<'a>(field: Field<'a>, context: &Context<'a>) -> Option<Vec<Step>> {
    let items = field.within_limit(field.items())?;
    field.require(!items.is_empty(), "add a step under [[steps]]")?;
    let tables: Vec<_> = items.into_iter().filter_map(|item| item.table(&KEYS)).collect();
    let nodes = node::read(&tables);
    let needs: Vec<_> = nodes.iter().map(|node| node.needs.as_slice()).collect();
    let ancestry = Ancestry::new(&needs);
    let reader = Reader { nodes, ancestry, context };
    let steps = all((0..reader.nodes.len()).map(|index| reader.step(index)))?;
    reader.check_against_the_last_ask(&steps);
    Some(steps)
}

impl<'a> Reader<'_, 'a> {
    fn step(&self, index: StepIndex) -> Option<Step> {
        let Node { id, table, is_review, .. } = &self.nodes[index];
        let timeout_ms = table.get("timeout").and_then(Field::timeout);
        if *is_review {
            return self.review(index, timeout_ms);
        }
        self.check_for_a_cycle(index);
        if let (Some(rounds), None) = (table.get("rounds"), table.get("reviewed_by")) {
            rounds.note_at_key("`rounds` goes inside `send_back`, or beside `reviewed_by`");
        }

        let Some(kind) = self.context.kind(id, table, timeout_ms) else {
            // A step of no known kind has its other keys checked all the same.
            self.step_of_kind(index, StepKind::Ask(String::new()));
            return None;
        };
        let mut step = self.step_of_kind(index, kind);
        check_the_keys_for_writing(&step, table);
        check_the_decider(&step, table);

        if step.is_builder() || !step.writes.is_empty() {
            step.protect.extend(self.context.binding.protect.iter().cloned());
        }
        if step.prompt.is_empty() && step.contract() == Some(Contract::Findings) {
            step.prompt = "Review the change that was made for this task.".into();
        }
        Some(step)
    }

    /// Reads the keys that do not depend on the step's `kind`.
    fn step_of_kind(&self, index: StepIndex, kind: StepKind) -> Step {
        let Node { id, table, follows, needs, .. } = &self.nodes[index];
        let context = self.context;
        let steps_in =
            |key, reach| table.get(key).map(|field| self.steps_within(reach, field, index));
        Step {
            about: context.text(table.get("about")),
            gate: context.text(table.get("gate")),
            prompt: context.text(table.get("prompt")),
            when: table.get("when").and_then(|field| self.when(field, index)),
            optional: context.is_on(table.get("optional")),
            writes: globs(table.get("writes")),
            protect: globs(table.get("protect")),
            protect_from: steps_in("protect_from", Reach::Earlier).unwrap_or_default(),
            consumes: steps_in("consumes", Reach::EarlierOrLater)
                .unwrap_or_else(|| follows.clone()),
            send_back: table.get("send_back").and_then(|field| self.send_back(field, index)),
            max_returns: table.get("max_returns").and_then(|field| context.count(field)),
            ..Step::new(id, kind, needs.clone())
        }
    }

    /// The panel that `reviewed_by` stands for.
    fn review(&self, index: StepIndex, timeout_ms: Option<u64>) -> Option<Step> {
        let Node { id, table, .. } = &self.nodes[index];
        let context = self.context;
        let author = index - 1;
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

    /// The steps that `field` of `step` names. One that is out of `reach` is a mistake.
    fn steps_within(&self, reach: Reach, field: Field<'a>, step: StepIndex) -> Vec<StepIndex> {
        let mut steps = Vec::new();
        for (item, other) in named_in(&self.nodes, field) {
            let is_earlier = self.ancestry.precedes(other, step);
            let is_within_reach = match reach {
                Reach::Earlier => is_earlier,
                Reach::EarlierOrItself => is_earlier || other == step,
                Reach::EarlierOrLater => is_earlier || self.ancestry.precedes(step, other),
            };
            if is_within_reach {
                steps.push(other);
            } else {
                item.note(format!(
                    "`{}` does not come before `{}`; name a step that does",
                    self.nodes[other].id, self.nodes[step].id
                ));
            }
        }
        distinct(steps)
    }

    fn when(&self, field: Field<'a>, index: StepIndex) -> Option<When> {
        let table = field.table(&["step", "is"])?;
        let results = [("pass", true), ("fail", false)];
        let passed =
            table.need("is", "\"pass\"").and_then(|result| result.word("result", &results));
        let step_field = table.need("step", "\"NAME\"")?;
        // It takes one name, and no list.
        step_field.text()?;
        let step = self.steps_within(Reach::Earlier, step_field, index).pop()?;
        Some(When { step, passed: passed? })
    }

    fn send_back(&self, field: Field<'a>, index: StepIndex) -> Option<SendBack> {
        let table = field.table(&["to", "rounds", "by"])?;
        let by = table.get("by").and_then(|field| self.decider(field)).unwrap_or_default();
        let default_rounds = if by == Decider::Judge { JUDGED_ROUNDS } else { ROUNDS };
        let rounds = table.get("rounds").and_then(|field| self.context.count(field));

        let targets = table.need("to", "\"STEP\"")?;
        if targets.items().is_empty() {
            targets.note("name the step that the work goes back to");
        }
        let to = self.steps_within(Reach::EarlierOrItself, targets, index);
        Some(SendBack { to, rounds: rounds.unwrap_or(default_rounds), by })
    }

    fn decider(&self, field: Field<'a>) -> Option<Decider> {
        let decider = field.variant("decider")?;
        if decider == Decider::Supervisor && !self.context.has_supervisor {
            return field.refuse("there is no supervisor; add [supervisor] with its `seat`");
        }
        Some(decider)
    }

    /// Every cycle has a step that needs itself or one below it, and that is where it is reported.
    fn check_for_a_cycle(&self, index: StepIndex) {
        let Node { id, table, follows, .. } = &self.nodes[index];
        let mut later_steps = follows.iter().copied().filter(|other| *other >= index);
        if let Some(other) = later_steps.find(|other| self.ancestry.precedes(index, *other))
            && let Some(field) = table.get("needs")
        {
            let other = &self.nodes[other].id;
            field.note(format!(
                "a cycle: `{id}` needs `{other}`, which waits for `{id}`; to go back, use `send_back`"
            ));
        }
    }

    /// What is approved is what lands, so a builder is either before that question or after it.
    fn check_against_the_last_ask(&self, steps: &[Step]) {
        let Some(ask) = last_sure_ask(steps, &self.ancestry) else { return };
        let question = &steps[ask].id;
        for (index, step) in steps.iter().enumerate() {
            if !step.is_builder() || self.ancestry.precedes(index, ask) {
                continue;
            }
            let field = self.nodes[index].table.whole;
            if !self.ancestry.precedes(ask, index) {
                field.note(format!(
                    "`{question}` would not wait for this builder; add this step to the `needs` of `{question}`"
                ));
            } else if step.writes.is_empty() {
                field.note(format!(
                    "this step runs after `{question}`, so its edits cannot land; move it earlier, \
                     or list the notes that it writes in `writes`"
                ));
            }
        }
    }
}

fn check_the_keys_for_writing(step: &Step, table: &Table<'_>) {
    if step.is_builder() || matches!(step.kind, StepKind::Run(_)) {
        return;
    }
    for key in ["writes", "protect", "protect_from"] {
        if let Some(field) = table.get(key) {
            field.note_at_key(format!("`{key}` is only for `run`, or an agent with write access"));
        }
    }
}

fn check_the_decider(step: &Step, table: &Table<'_>) {
    let (Some(field), Some(send_back)) = (table.get("send_back"), &step.send_back) else { return };
    match send_back.by {
        Decider::Judge if step.contract() != Some(Contract::Findings) => field
            .note("a judge needs findings to choose from; use a panel, or `reply = \"findings\"`"),
        Decider::Supervisor if step.is_ask() => {
            field.note("the person decides at an `ask`; drop `by`");
        }
        _ => {}
    }
}

fn globs(field: Option<Field<'_>>) -> Vec<String> {
    field.map(Field::items).unwrap_or_default().into_iter().filter_map(glob).collect()
}

fn glob(item: Field<'_>) -> Option<String> {
    let glob = item.text()?.trim_start_matches("./");
    let is_inside = Path::new(glob).components().all(|part| matches!(part, Component::Normal(_)));
    if !is_inside || glob.is_empty() {
        return item.refuse("write a path inside the repository, such as \"test/**\"");
    }
    item.accept(globset::Glob::new(glob).map_err(|error| error.kind().to_string()))?;
    Some(glob.to_owned())
}
