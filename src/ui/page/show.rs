//! A GET of a run's page: the whole document, an update, one file of its diff, or an image.

use std::sync::Arc;

use axum::Form;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use tokio::task::spawn_blocking;

use super::change::{Change, OneFile};
use super::context::PageContext;
use super::html::Document;
use crate::protocol::{Card, Id, Span, Word, image_format};
use crate::view::{Input, Port, Until, View};

/// What may follow the address. All of it is optional.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PageQuery {
    /// Waits until the page is newer than this version.
    pub(super) after: Option<u64>,
    /// Or until the list beside the run is not of this version.
    others: Option<u64>,
    /// The card that the browser shows.
    card: Option<Id>,
    /// On a list: the run to open.
    pub(super) run: Option<String>,
    /// On a list: the list itself, even if a run waits.
    pub(super) list: bool,
    /// Only says that the person is there.
    present: bool,
    /// The whole change, where what is new in it would come first.
    whole: bool,
    /// One file alone, with more `context`, or as the `image` from before (0) or after (1).
    file: Option<usize>,
    context: usize,
    image: Option<usize>,
    /// The tree that `file` counts in.
    tree: Option<String>,
}

impl PageQuery {
    /// The diff of `card` that is asked for.
    fn span_of<'a>(&self, card: &'a Card) -> Option<&'a Span> {
        if self.whole { card.diff.as_ref() } else { card.first_diff() }
    }

    /// The index of the one file that is asked for, if it counts in the diff of `span`.
    fn file_in(&self, span: &Span) -> Option<usize> {
        if self.tree == Some(span.to.tree.to_string()) { self.file } else { None }
    }
}

/// Serves the page of a live run.
pub(super) async fn run_page(page: Arc<PageContext>, Form(query): Form<PageQuery>) -> Response {
    if let Some(version) = query.after {
        let has_news =
            page.has_news(version).await || has_news_of_others(&page, query.others).await;
        if !has_news {
            let left = [("x-time-left-ms", page.port.time_left().as_millis().to_string())];
            return (StatusCode::NO_CONTENT, left).into_response();
        }
    } else {
        page.port.send(Input::Present);
    }
    if query.present {
        return StatusCode::NO_CONTENT.into_response();
    }
    // Reading a diff runs git, which must not hold up an answer.
    spawn_blocking(move || draw(&page, &query))
        .await
        .unwrap_or(StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

/// Serves the page of a run that has ended. `document` has all but its change, which is `span`.
pub(super) fn saved_run_page(
    mut document: Document,
    run: &str,
    port: Port,
    span: &Span,
    query: &PageQuery,
) -> Response {
    let Ok(page) = PageContext::new(port, None) else { return document.respond(StatusCode::OK) };
    if query.image.is_some() {
        return image(&page, span, query).unwrap_or(StatusCode::NOT_FOUND.into_response());
    }
    let mut change = change(&page, &View::default(), &Card::default(), span, query);
    change.query += &format!("&run={run}");
    document.diff = Some(change);
    document.respond(StatusCode::OK)
}

/// Whether the list beside the run has changed since it was `shown`.
async fn has_news_of_others(page: &PageContext, shown: Option<u64>) -> bool {
    let Some(home) = page.home.clone() else { return false };
    let Some(shown) = shown else { return false };
    let run = page.state.borrow().view.run.clone();
    spawn_blocking(move || home.beside_a_run(&run).version != shown).await.unwrap_or(false)
}

fn draw(page: &PageContext, query: &PageQuery) -> Response {
    if query.image.is_none() {
        return page.respond(StatusCode::OK, &document(page, query));
    }
    let card = page.state.borrow().open_card().map(|(_, card)| card.clone()).unwrap_or_default();
    let image = query.span_of(&card).and_then(|span| image(page, span, query));
    image.unwrap_or(StatusCode::NOT_FOUND.into_response())
}

fn document(page: &PageContext, query: &PageQuery) -> Document {
    let state = page.state.borrow();
    let mut document = Document::new(&state, &page.path);
    let view = state.view.clone();
    let card = state.open_card().cloned();
    // The runner must not wait for this lock while the list and the diff are read.
    drop(state);

    document.is_an_update = query.after.is_some();
    document.was_answered_elsewhere =
        query.card.is_some_and(|shown| page.state.borrow().was_answered_elsewhere(shown));
    if let Some(card) = &card {
        document.ask(card, view.patience_ms, page.port.time_left());
    }
    if let Some(home) = &page.home {
        document.belong_to(home);
        document.list = Some(home.beside_a_run(&view.run));
    }

    let card = card.map(|(_, card)| card).unwrap_or_default();
    if let Some(span) = query.span_of(&card) {
        document.diff = Some(change(page, &view, &card, span, query));
    } else if let Some(span) = view.being_edited()
        && let Ok(review) = page.port.review(span, Until::Now)
    {
        document.diff = Some(Change::new(&review, &[], None));
    }
    document.link_to_the_notes();
    document
}

/// The diff of `span`, with what `card` allows to be done with its parts.
fn change(page: &PageContext, view: &View, card: &Card, span: &Span, query: &PageQuery) -> Change {
    let mut review = match page.review(span) {
        Ok(review) => review,
        Err(cause) => return Change::failed(&cause),
    };
    let only = query.file_in(span).map(|index| OneFile { index, context: query.context });
    if let Some(OneFile { index, context }) = only
        && context > 0
        && let Some(file) = review.files.get_mut(index)
    {
        *file = Arc::new(page.port.widened(span, file, context));
    }

    let mut change = Change::new(&review, &view.annotations_for(span), only);
    change.query = format!("whole={}&tree={}", query.whole, span.to.tree);
    change.has_since = card.since.is_some();
    change.is_since = card.since.as_ref() == Some(span);
    change.words =
        [Word::Drop, Word::Comment].into_iter().filter(|word| card.offers(*word)).collect();
    change.tree = span.to.tree.to_string();
    change.drop_scope = view.drop_scope(span);
    change
}

/// One side of an image in the diff of `span`.
fn image(page: &PageContext, span: &Span, query: &PageQuery) -> Option<Response> {
    let index = query.file_in(span)?;
    let review = page.review(span).ok()?;
    let diff = &review.files.get(index)?.diff;
    let bytes = match query.image? {
        0 => page.port.file(&span.from, diff.old_path())?,
        1 => page.port.file(&span.to, &diff.change.path)?,
        _ => return None,
    };
    // Only formats that can hold no script are served, as what their bytes say that they are.
    let content_type = format!("image/{}", image_format(&bytes)?);
    Some(([(CONTENT_TYPE, content_type)], bytes).into_response())
}
