//! Acting on the diff under the cursor.

use super::content::DiffPosition;
use super::layout::{Areas, text_area};
use super::state::{Pane, Request, State};
use crate::protocol::Word;

/// From this many columns on, the two sides stand next to each other unless the person says not.
const SPLIT_WIDTH: u16 = 120;
const LEAST_SPLIT_WIDTH: u16 = 60;

/// A `drop` or a `comment` was sent from the diff, so the person stays there while its card returns.
pub(super) struct Stay {
    /// The title of the card that was answered.
    pub(super) title: String,
    /// The name of the diff that was in sight.
    pub(super) scope: &'static str,
}

impl State {
    /// Suits the diff to the room that it has.
    pub(super) fn fit_the_diff(&mut self) {
        let areas = Areas::of(self);
        let area = match areas.companion {
            Some(companion) => companion,
            None if self.pane == Pane::Diff => areas.pane,
            None => return,
        };
        let width = text_area(area).width;
        let is_split =
            self.wants_split.unwrap_or(width >= SPLIT_WIDTH) && width >= LEAST_SPLIT_WIDTH;
        if let Some(page) = self.diffs.page_mut() {
            page.split(is_split);
        }
    }

    /// Opens what the diff's cursor is on, and asks for more of a file's lines if that takes them.
    pub(super) fn open_under_the_cursor(&mut self) {
        let widening = self.diffs.page_mut().and_then(|page| page.open());
        if let Some(widening) = widening
            && let Some(span) = self.diffs.span()
        {
            self.requests.push(Request::Widen(span.clone(), widening));
        }
    }

    /// Makes `drop` and `comment` start from the place under the cursor, while the diff has the keys.
    pub(super) fn aim_at_cursor(&mut self) {
        let position = match self.diffs.page() {
            Some(page) if self.pane == Pane::Diff => page.position(),
            _ => None,
        };
        let span = self.diffs.span();
        let scope = span.and_then(|span| self.view.drop_scope(span));
        let is_current =
            span.map(|span| &span.to.tree) == self.view.whole_run.as_ref().map(|run| &run.to.tree);

        let Some(prompt) = &mut self.prompt else { return };
        for choice in &mut prompt.card.choices {
            match (choice.word, &position) {
                (Word::Drop, Some(position)) => {
                    choice.draft = drop_draft(position, scope);
                    choice.help = match choice.draft.as_str() {
                        "" => "to drop from here, first press = for the whole run's diff".into(),
                        place => format!("take back {place}"),
                    };
                }
                (Word::Comment, Some(position)) => {
                    choice.draft = comment_draft(position, is_current);
                }
                (Word::Drop | Word::Comment, None) => choice.draft.clear(),
                _ => {}
            }
        }
    }

    /// Keeps the person in the diff if the `word` that they are sending is about a part of it.
    pub(super) fn prepare_to_stay(&mut self, word: Word) {
        self.stay = None;
        if !word.is_about_a_part() || self.pane != Pane::Diff {
            return;
        }
        if let Some(prompt) = &self.prompt
            && let Some(scope) = self.diffs.name()
        {
            self.stay = Some(Stay { title: prompt.card.title.clone(), scope });
        }
        if word == Word::Drop {
            self.diffs.keep_the_place();
        }
    }
}

/// The argument of `drop` for `position`. It is empty in a diff that `drop` has no `scope` for.
fn drop_draft(DiffPosition { path, line }: &DiffPosition, scope: Option<&str>) -> String {
    let Some(scope) = scope else { return String::new() };
    match line {
        Some(line) => format!("{scope}{path}:{}", line.in_hunk),
        None => format!("{scope}{path}"),
    }
}

/// How a comment on `position` starts. A line's number holds only if the diff `is_current`.
fn comment_draft(DiffPosition { path, line }: &DiffPosition, is_current: bool) -> String {
    match line {
        Some(line) if is_current => format!("{path}:{} ", line.number),
        _ => format!("{path} "),
    }
}
