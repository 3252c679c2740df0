//! The diffs on offer, which of them is shown, and those that have been loaded.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::diff::{DiffPage, Pointed};
use crate::protocol::Span;
use crate::ui::wording::SINCE;
use crate::view::{Annotation, StepRow, View};

/// Between two looks at an agent's edits, we wait this many times as long as the last one took.
const REST: u32 = 5;
const LEAST_REST: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Diffs {
    /// The first is the one to show unless the person chooses another.
    scopes: Vec<(&'static str, Span)>,
    chosen: usize,
    /// A page that is absent here has not been asked for, and `None` is on its way.
    pages: HashMap<Span, Option<DiffPage>>,
    /// While an agent edits, this takes the place of them all.
    live: Option<Live>,
    /// Where the next page to load is to open, and how many rows stood above that.
    bookmark: Option<(Pointed, usize)>,
}

struct Live {
    /// The change before the agent began.
    span: Span,
    page: Option<DiffPage>,
    /// When to look again. Absent while a look is under way.
    due: Option<Instant>,
}

impl Diffs {
    pub(crate) fn offer(&mut self, view: &View, opened: Option<&StepRow>) {
        let step = opened.and_then(|step| step.diff.as_ref());
        let edited = view.being_edited().filter(|_| step.is_none());
        if self.live.as_ref().map(|live| &live.span) != edited {
            let due = Some(Instant::now());
            self.live = edited.map(|span| Live { span: span.clone(), page: None, due });
        }
        let card = view.card.as_ref().and_then(|(_, card)| card.diff.as_ref());
        let since = view.card.as_ref().and_then(|(_, card)| card.since.as_ref());
        let (attempt, whole_run) = (view.attempt.as_ref(), view.whole_run.as_ref());
        let same = |one: &Span, other: &Span| {
            (&one.from.tree, &one.to.tree) == (&other.from.tree, &other.to.tree)
        };
        let names = [
            ("whole run", whole_run),
            (SINCE, since),
            ("this attempt", attempt),
            ("this step", step),
        ];
        let mut scopes: Vec<(_, Span)> = Vec::new();
        for span in [step, since, card, whole_run.filter(|_| card.is_some()), attempt, whole_run]
            .into_iter()
            .flatten()
        {
            if !scopes.iter().any(|(_, known)| same(known, span)) {
                let name = names.iter().find(|(_, named)| named.is_some_and(|it| same(it, span)));
                scopes.push((name.map_or("this card", |(name, _)| name), span.clone()));
            }
        }
        if scopes != self.scopes {
            self.pages.retain(|span, _| scopes.iter().any(|(_, kept)| kept == span));
            (self.scopes, self.chosen) = (scopes, 0);
        }
        for (span, page) in &mut self.pages {
            page.iter_mut().for_each(|page| page.annotate(view.annotations_for(span)));
        }
    }

    pub(crate) fn choose_first(&mut self) {
        self.chosen = 0;
    }

    pub(crate) fn choose_next(&mut self) {
        self.chosen = (self.chosen + 1) % self.scopes.len().max(1);
    }

    pub(crate) fn choose(&mut self, name: &str) {
        self.chosen = self.scopes.iter().position(|(known, _)| *known == name).unwrap_or(0);
    }

    /// The change is about to be another, and the person is to stay where they are in it.
    pub(crate) fn keep_the_place(&mut self) {
        self.bookmark =
            self.page().and_then(|page| Some((page.pointed()?, page.pager.above_the_cursor())));
    }

    /// That of the page in sight, unless that is live.
    pub(crate) fn span(&self) -> Option<&Span> {
        self.scopes.get(self.chosen).map(|(_, span)| span).filter(|_| self.live.is_none())
    }

    pub(crate) fn page_of(&mut self, span: &Span) -> Option<&mut DiffPage> {
        self.pages.get_mut(span)?.as_mut()
    }

    pub(crate) fn name(&self) -> Option<&'static str> {
        let live = self.live.as_ref().map(|_| "whole run, live");
        live.or(self.scopes.get(self.chosen).map(|(name, _)| *name))
    }

    /// What [`Self::choose_next`] would show, if that is another diff.
    pub(crate) fn next_name(&self) -> Option<&'static str> {
        (self.scopes.len() > 1 && self.live.is_none())
            .then(|| self.scopes[(self.chosen + 1) % self.scopes.len()].0)
    }

    pub(crate) fn page(&self) -> Option<&DiffPage> {
        match &self.live {
            Some(live) => live.page.as_ref(),
            None => self.pages.get(&self.scopes.get(self.chosen)?.1)?.as_ref(),
        }
    }

    pub(crate) fn page_mut(&mut self) -> Option<&mut DiffPage> {
        match &mut self.live {
            Some(live) => live.page.as_mut(),
            None => self.pages.get_mut(&self.scopes.get(self.chosen)?.1)?.as_mut(),
        }
    }

    /// The span to look at again, if it is time to.
    pub(crate) fn live_wanted(&mut self, now: Instant) -> Option<Span> {
        let live = self.live.as_mut()?;
        live.due.take_if(|due| *due <= now).map(|_| live.span.clone())
    }

    /// A look that failed, as when a file went while it was read, leaves the last page standing.
    pub(crate) fn live_loaded(&mut self, span: &Span, page: Option<DiffPage>, took: Duration) {
        let Some(live) = self.live.as_mut().filter(|live| live.span == *span) else { return };
        live.due = Some(Instant::now() + LEAST_REST.max(took * REST));
        let Some(mut page) = page else { return };
        if let Some(old) = live.page.take() {
            page.split(old.is_split());
            old.pointed()
                .iter()
                .filter(|_| old.pager.cursor() > 0)
                .for_each(|it| page.go_to(it, old.pager.above_the_cursor()));
        }
        live.page = Some(page);
    }

    /// The diff to load now, if any, and what stands beside its lines.
    pub(crate) fn wanted(&mut self, view: &View) -> Option<(Span, Vec<Annotation>)> {
        let (_, span) = self.scopes.get(self.chosen)?;
        if self.pages.contains_key(span) {
            return None;
        }
        self.pages.insert(span.clone(), None);
        Some((span.clone(), view.annotations_for(span)))
    }

    pub(crate) fn loaded(&mut self, span: &Span, mut page: DiffPage) {
        if let Some(slot) = self.pages.get_mut(span) {
            self.bookmark.take().iter().for_each(|(pointed, above)| page.go_to(pointed, *above));
            *slot = Some(page);
        }
    }
}
