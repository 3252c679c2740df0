//! The diffs on offer, which of them is shown, and those that have been loaded.

use std::collections::HashMap;

use super::diff::DiffPage;
use crate::protocol::{Flag, FlagKind, Span};
use crate::view::{StepRow, View};

#[derive(Default)]
pub(crate) struct Diffs {
    /// The first is the one to show unless the person chooses another.
    scopes: Vec<(&'static str, Span)>,
    chosen: usize,
    /// A page that is absent here has not been asked for, and `None` is on its way.
    pages: HashMap<Span, Option<DiffPage>>,
}

impl Diffs {
    pub(crate) fn offer(&mut self, view: &View, opened: Option<&StepRow>) {
        let step = opened.and_then(|step| step.diff.as_ref());
        let card = view.card.as_ref().and_then(|(_, card)| card.diff.as_ref());
        let (attempt, whole_run) = (view.attempt.as_ref(), view.whole_run.as_ref());
        let same = |one: &Span, other: &Span| {
            (&one.from.tree, &one.to.tree) == (&other.from.tree, &other.to.tree)
        };
        let names = [("whole run", whole_run), ("this attempt", attempt), ("this step", step)];
        let mut scopes: Vec<(_, Span)> = Vec::new();
        for span in [step, card, attempt, whole_run].into_iter().flatten() {
            if !scopes.iter().any(|(_, known)| same(known, span)) {
                let name = names.iter().find(|(_, named)| named.is_some_and(|it| same(it, span)));
                scopes.push((name.map_or("this card", |(name, _)| name), span.clone()));
            }
        }
        if scopes != self.scopes {
            self.pages.retain(|span, _| scopes.iter().any(|(_, kept)| kept == span));
            (self.scopes, self.chosen) = (scopes, 0);
        }
    }

    pub(crate) fn choose_first(&mut self) {
        self.chosen = 0;
    }

    pub(crate) fn choose_next(&mut self) {
        self.chosen = (self.chosen + 1) % self.scopes.len().max(1);
    }

    pub(crate) fn name(&self) -> Option<&'static str> {
        self.scopes.get(self.chosen).map(|(name, _)| *name)
    }

    /// What [`Self::choose_next`] would show, if that is another diff.
    pub(crate) fn next_name(&self) -> Option<&'static str> {
        (self.scopes.len() > 1).then(|| self.scopes[(self.chosen + 1) % self.scopes.len()].0)
    }

    pub(crate) fn page(&self) -> Option<&DiffPage> {
        self.pages.get(&self.scopes.get(self.chosen)?.1)?.as_ref()
    }

    pub(crate) fn page_mut(&mut self) -> Option<&mut DiffPage> {
        self.pages.get_mut(&self.scopes.get(self.chosen)?.1)?.as_mut()
    }

    /// The diff to load now, if any, and the flags to put in it.
    pub(crate) fn wanted(&mut self, view: &View) -> Option<(Span, Vec<Flag>)> {
        let (_, span) = self.scopes.get(self.chosen)?;
        if self.pages.contains_key(span) {
            return None;
        }
        self.pages.insert(span.clone(), None);
        // A flag counts lines in the whole run's diff, which holds for another diff only on a side
        // that the two share.
        let place = |flag: &Flag| {
            let shared = view.whole_run.as_ref().is_some_and(|run| match flag.kind {
                FlagKind::TestDeleted | FlagKind::AssertionRemoved => {
                    run.from.tree == span.from.tree
                }
                FlagKind::DefinitionChanged | FlagKind::SkipAdded => run.to.tree == span.to.tree,
            });
            Flag { line: flag.line.filter(|_| shared), ..flag.clone() }
        };
        Some((span.clone(), view.flags.iter().map(place).collect()))
    }

    pub(crate) fn loaded(&mut self, span: &Span, page: DiffPage) {
        if let Some(slot) = self.pages.get_mut(span) {
            *slot = Some(page);
        }
    }
}
