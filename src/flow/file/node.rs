//! The first pass over the `[[steps]]`: their names, and which needs which.

use std::collections::BTreeSet;

use super::field::{Field, Table};
use super::mistake::{is_name, unknown};
use crate::protocol::StepIndex;

/// A step before its other keys are read. One with `reviewed_by` makes two: itself, and its review.
pub(super) struct Node<'t, 'a> {
    pub(super) id: String,
    pub(super) table: &'t Table<'a>,
    pub(super) is_review: bool,
    /// The steps that the file says it comes after.
    pub(super) follows: Vec<StepIndex>,
    /// The same, with each step that is reviewed replaced by its review.
    pub(super) needs: Vec<StepIndex>,
}

impl<'t, 'a> Node<'t, 'a> {
    fn new(id: String, table: &'t Table<'a>) -> Self {
        Self { id, table, is_review: false, follows: Vec::new(), needs: Vec::new() }
    }
}

/// Makes the nodes for the steps in `tables`, and links them.
pub(super) fn read<'t, 'a>(tables: &'t [Table<'a>]) -> Vec<Node<'t, 'a>> {
    let mut nodes = Vec::new();
    for table in tables {
        let id = table.need("id", "\"NAME\"").and_then(Field::text).unwrap_or_default();
        add(&mut nodes, Node::new(id.to_owned(), table));
        if table.get("reviewed_by").is_some() {
            add(&mut nodes, Node { is_review: true, ..Node::new(format!("{id}-review"), table) });
        }
    }

    for index in 0..nodes.len() {
        let follows = predecessors(&nodes, index);
        nodes[index].needs = distinct(follows.iter().map(|step| awaited(&nodes, *step, index)));
        nodes[index].follows = distinct(follows);
    }
    nodes
}

/// Appends `node`, and notes it if its id is taken or malformed.
fn add<'t, 'a>(nodes: &mut Vec<Node<'t, 'a>>, node: Node<'t, 'a>) {
    let id = &node.id;
    if let Some(field) = node.table.get("id")
        && field.as_text().is_some()
    {
        if nodes.iter().any(|other| other.id == *id) {
            field.note(format!("two steps are called `{id}`; rename one"));
        }
        if !is_name(id, "_-") {
            field.note("name a step with letters, digits, `_` or `-`");
        }
    }
    nodes.push(node);
}

/// The steps that the node at `index` names in `needs`, or else the step above it.
fn predecessors(nodes: &[Node<'_, '_>], index: StepIndex) -> Vec<StepIndex> {
    if !nodes[index].is_review
        && let Some(field) = nodes[index].table.get("needs")
    {
        return named_in(nodes, field).into_iter().map(|(_, step)| step).collect();
    }
    let above = nodes[..index].iter().rposition(|node| !node.is_review);
    above.into_iter().collect()
}

/// What `follower` waits for when it follows `step`: the review of `step` if it has one.
fn awaited(nodes: &[Node<'_, '_>], step: StepIndex, follower: StepIndex) -> StepIndex {
    let next = step + 1;
    let is_reviewed = nodes.get(next).is_some_and(|node| node.is_review);
    if is_reviewed && next != follower { next } else { step }
}

/// Returns the steps that `field` names, each with the item that names it.
pub(super) fn named_in<'a>(
    nodes: &[Node<'_, 'a>],
    field: Field<'a>,
) -> Vec<(Field<'a>, StepIndex)> {
    let ids: Vec<_> = nodes.iter().map(|node| node.id.as_str()).collect();
    let mut steps = Vec::new();
    for item in field.within_limit(field.items()).unwrap_or_default() {
        let Some(name) = item.text() else { continue };
        match ids.iter().position(|id| *id == name) {
            Some(step) => steps.push((item, step)),
            None => item.note(unknown("step", name, &ids)),
        }
    }
    steps
}

/// Sorts `steps`, and drops repeats.
pub(super) fn distinct(steps: impl IntoIterator<Item = StepIndex>) -> Vec<StepIndex> {
    steps.into_iter().collect::<BTreeSet<_>>().into_iter().collect()
}
