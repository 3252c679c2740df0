//! The diffs on offer, which of them is shown, and those that have been loaded.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::diff::{DiffPage, DiffPosition};
use crate::protocol::Span;
use crate::ui::wording::SINCE;
use crate::view::{Annotation, StepRow, View};

/// Between two looks at an agent's edits, we wait this many times as long as the last one took.
const REST_FACTOR: u32 = 5;
const MIN_REST: Duration = Duration::from_millis(500);

/// Every diff that the Diff pane can show at the moment.
#[derive(Default)]
pub(crate) struct Diffs {
    /// Each diff with its name. The first is shown unless the person chooses another.
    scopes: Vec<(&'static str, Span)>,
    chosen: usize,
    /// A page that is absent here has not been asked for, and `None` is on its way.
    pages: HashMap<Span, Option<DiffPage>>,
    /// While an agent edits, this takes the place of them all.
    live: Option<Live>,
    /// Where the next page to load is to open, and how many rows stood above that.
    bookmark: Option<(DiffPosition, usize)>,
}

/// The diff of an agent's edits so far, which is read again and again.
struct Live {
    /// The change before the agent began.
    span: Span,
    page: Option<DiffPage>,
    /// When to look again. Absent while a look is under way.
    due: Option<Instant>,
}

impl Diffs {
    /// Works out which diffs `view` offers, with that of the step that the person has `opened`.
    pub(crate) fn offer(&mut self, view: &View, opened: Option<&StepRow>) {
        let step = opened.and_then(|step| step.diff.as_ref());
        let edited = if step.is_none() { view.being_edited() } else { None };
        if self.live.as_ref().map(|live| &live.span) != edited {
            let due = Some(Instant::now());
            self.live = edited.map(|span| Live { span: span.clone(), page: None, due });
        }

        let scopes = scopes_of(view, step);
        if scopes != self.scopes {
            self.pages.retain(|span, _| scopes.iter().any(|(_, kept)| kept == span));
            self.scopes = scopes;
            self.chosen = 0;
        }
        for (span, page) in &mut self.pages {
            if let Some(page) = page {
                page.annotate(view.annotations_for(span));
            }
        }
    }

    /// Goes back to the diff that is shown by default.
    pub(crate) fn choose_first(&mut self) {
        self.chosen = 0;
    }

    /// Shows the next diff on offer, or the first after the last.
    pub(crate) fn choose_next(&mut self) {
        self.chosen = (self.chosen + 1) % self.scopes.len().max(1);
    }

    /// Shows the diff called `name`, or the first if there is none.
    pub(crate) fn choose(&mut self, name: &str) {
        self.chosen = self.scopes.iter().position(|(known, _)| *known == name).unwrap_or(0);
    }

    /// Remembers where the cursor is, so that the next diff to load opens at the same place.
    pub(crate) fn keep_the_place(&mut self) {
        self.bookmark =
            self.page().and_then(|page| Some((page.position()?, page.pager.above_the_cursor())));
    }

    /// The span of the page in sight, unless that page is live.
    pub(crate) fn span(&self) -> Option<&Span> {
        if self.live.is_some() {
            return None;
        }
        self.scopes.get(self.chosen).map(|(_, span)| span)
    }

    /// The page of `span`, if it has been loaded.
    pub(crate) fn page_of(&mut self, span: &Span) -> Option<&mut DiffPage> {
        self.pages.get_mut(span)?.as_mut()
    }

    /// What the diff in sight is called, such as `whole run`.
    pub(crate) fn name(&self) -> Option<&'static str> {
        if self.live.is_some() {
            return Some("whole run, live");
        }
        self.scopes.get(self.chosen).map(|(name, _)| *name)
    }

    /// What [`Self::choose_next`] would show, if that is another diff.
    pub(crate) fn next_name(&self) -> Option<&'static str> {
        if self.scopes.len() < 2 || self.live.is_some() {
            return None;
        }
        let (name, _) = self.scopes[(self.chosen + 1) % self.scopes.len()];
        Some(name)
    }

    /// The page in sight, once it has been loaded.
    pub(crate) fn page(&self) -> Option<&DiffPage> {
        match &self.live {
            Some(live) => live.page.as_ref(),
            None => self.pages.get(&self.scopes.get(self.chosen)?.1)?.as_ref(),
        }
    }

    /// As [`Self::page`], for changing it.
    pub(crate) fn page_mut(&mut self) -> Option<&mut DiffPage> {
        match &mut self.live {
            Some(live) => live.page.as_mut(),
            None => self.pages.get_mut(&self.scopes.get(self.chosen)?.1)?.as_mut(),
        }
    }

    /// The span of the live diff, if it is time to read it again. It then counts as being read.
    pub(crate) fn next_live_load(&mut self, now: Instant) -> Option<Span> {
        let live = self.live.as_mut()?;
        live.due.take_if(|due| *due <= now)?;
        Some(live.span.clone())
    }

    /// Takes in a new look at the live diff, and keeps the person's place. A look that failed, as
    /// when a file went while it was read, leaves the last page standing.
    pub(crate) fn live_loaded(&mut self, span: &Span, page: Option<DiffPage>, took: Duration) {
        let Some(live) = self.live.as_mut().filter(|live| live.span == *span) else { return };
        live.due = Some(Instant::now() + MIN_REST.max(took * REST_FACTOR));
        let Some(mut page) = page else { return };
        if let Some(old) = live.page.take() {
            page.split(old.is_split());
            if old.pager.cursor() > 0
                && let Some(position) = old.position()
            {
                page.go_to(&position, old.pager.above_the_cursor());
            }
        }
        live.page = Some(page);
    }

    /// The diff to load now, if any, and what stands beside its lines. It then counts as loading.
    pub(crate) fn next_load(&mut self, view: &View) -> Option<(Span, Vec<Annotation>)> {
        let (_, span) = self.scopes.get(self.chosen)?;
        if self.pages.contains_key(span) {
            return None;
        }
        self.pages.insert(span.clone(), None);
        Some((span.clone(), view.annotations_for(span)))
    }

    /// Takes in the page of `span`, unless that diff is no longer on offer.
    pub(crate) fn loaded(&mut self, span: &Span, mut page: DiffPage) {
        let Some(slot) = self.pages.get_mut(span) else { return };
        if let Some((position, above)) = self.bookmark.take() {
            page.go_to(&position, above);
        }
        *slot = Some(page);
    }
}

/// The different diffs of `view`, each with its name, the most specific first.
fn scopes_of(view: &View, step: Option<&Span>) -> Vec<(&'static str, Span)> {
    let card = view.card.as_ref().and_then(|(_, card)| card.diff.as_ref());
    let since = view.card.as_ref().and_then(|(_, card)| card.since.as_ref());
    let attempt = view.attempt.as_ref();
    let whole_run = view.whole_run.as_ref();
    let names =
        [("whole run", whole_run), (SINCE, since), ("this attempt", attempt), ("this step", step)];
    // At a card with a diff, the whole run comes before the last attempt.
    let order = if card.is_some() {
        [step, since, card, whole_run, attempt]
    } else {
        [step, since, card, attempt, whole_run]
    };

    let mut scopes: Vec<(_, Span)> = Vec::new();
    for span in order.into_iter().flatten() {
        let is_same_diff = |other: &Span| other.trees() == span.trees();
        if scopes.iter().any(|(_, earlier)| is_same_diff(earlier)) {
            continue;
        }
        let name = names.iter().find(|(_, named)| named.is_some_and(is_same_diff));
        scopes.push((name.map_or("this card", |(name, _)| name), span.clone()));
    }
    scopes
}
