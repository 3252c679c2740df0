//! Acting on the diff under the cursor.

use super::layout::{Areas, text_area};
use super::state::{Pane, Request, State};
use crate::protocol::{ONLY_WHAT_IS_NEW, Word};

/// From this many columns on, the two sides stand next to each other unless the person says not.
const SPLIT_WIDTH: u16 = 120;
const LEAST_SPLIT_WIDTH: u16 = 60;

/// A `drop` or a `comment` was sent from the diff, so the person stays there while its card returns.
pub(super) struct Stay {
    pub(super) title: String,
    pub(super) scope: &'static str,
}

impl State {
    /// Suits the diff to the room that it has.
    pub(super) fn fit_the_diff(&mut self) {
        let areas = Areas::of(self);
        let Some(area) = areas.companion.or((self.pane == Pane::Diff).then_some(areas.pane)) else {
            return;
        };
        let width = text_area(area).width;
        let is_split =
            self.wants_split.unwrap_or(width >= SPLIT_WIDTH) && width >= LEAST_SPLIT_WIDTH;
        self.diffs.page_mut().into_iter().for_each(|page| page.split(is_split));
    }

    pub(super) fn open_under_the_cursor(&mut self) {
        let (span, widening) =
            (self.diffs.span().cloned(), self.diffs.page_mut().and_then(|it| it.open()));
        self.requests
            .extend(span.zip(widening).map(|(span, widening)| Request::Widen(span, widening)));
    }

    /// Makes `drop` and `comment` start from the place under the cursor, while the diff has the keys.
    pub(super) fn aim(&mut self) {
        let pointed =
            self.diffs.page().and_then(|page| page.pointed()).filter(|_| self.pane == Pane::Diff);
        let span = self.diffs.span();
        let is_whole = span.is_some_and(|span| self.view.is_whole_run(span));
        // A drop takes what is shown, and it knows only these two diffs.
        let scope = match span {
            _ if is_whole => Some(""),
            Some(span) if self.view.is_what_is_new(span) => Some(ONLY_WHAT_IS_NEW),
            _ => None,
        };
        let is_current =
            span.map(|it| &it.to.tree) == self.view.whole_run.as_ref().map(|it| &it.to.tree);
        for choice in self.prompt.iter_mut().flat_map(|prompt| &mut prompt.card.choices) {
            let place = pointed.as_ref().map(|it| (&it.path, it.lines));
            choice.draft = match (choice.word, place) {
                (Word::Drop, Some((path, None))) if let Some(scope) = scope => {
                    format!("{scope}{path}")
                }
                (Word::Drop, Some((path, Some((_, hunk))))) if let Some(scope) = scope => {
                    format!("{scope}{path}:{hunk}")
                }
                (Word::Comment, Some((path, Some((line, _))))) if is_current => {
                    format!("{path}:{line} ")
                }
                (Word::Comment, Some((path, _))) => format!("{path} "),
                (Word::Drop | Word::Comment, _) => String::new(),
                _ => continue,
            };
            if choice.word == Word::Drop && pointed.is_some() {
                choice.help = match choice.draft.as_str() {
                    "" => "to drop from here, first press = for the whole run's diff".into(),
                    place => format!("take back {place}"),
                };
            }
        }
    }

    pub(super) fn sent(&mut self, word: Word) {
        let is_about_a_part = word.is_about_a_part() && self.pane == Pane::Diff;
        let title =
            self.prompt.as_ref().filter(|_| is_about_a_part).map(|it| it.card.title.clone());
        self.stay = title.zip(self.diffs.name()).map(|(title, scope)| Stay { title, scope });
        if is_about_a_part && word == Word::Drop {
            self.diffs.keep_the_place();
        }
    }
}
