//! One run's page: what the runner shows on it, and what its requests share.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use axum::http::StatusCode;
use axum::response::Response;
use tokio::sync::watch;
use tokio::time::timeout;

use super::guard;
use super::html::{Document, RELOAD};
use super::list::Home;
use super::state::PageState;
use crate::job::Live;
use crate::protocol::{Id, Span};
use crate::ui::ui_channel::SETTLE;
use crate::view::{FrontEnd, Port, Review, Until, View};

/// The page of one run, as both the runner and the server's requests reach it.
pub(super) struct PageContext {
    /// A slash and the token.
    pub(super) path: String,
    /// The list that the run is one of.
    pub(super) home: Option<Home>,
    pub(super) state: watch::Sender<PageState>,
    pub(super) port: Port,
    /// The last diff that was drawn, with its marks.
    review: Mutex<Option<(Span, Review)>>,
}

impl PageContext {
    /// A page with a new token, for the run behind `port`.
    pub(super) fn new(port: Port, home: Option<Home>) -> anyhow::Result<Self> {
        let path = format!("/{}", guard::random_token()?);
        Ok(Self { path, home, state: watch::Sender::default(), port, review: Mutex::default() })
    }

    /// Waits a while for something that the page of `version` does not show.
    pub(super) async fn has_news(&self, version: u64) -> bool {
        let mut updates = self.state.subscribe();
        let change = updates.wait_for(|state| state.version != version || state.is_over());
        let has_changed = timeout(RELOAD, change).await.is_ok();
        if has_changed {
            // Short steps follow each other quickly, and a page for each would only flicker.
            let pause = updates.wait_for(|state| state.open_card().is_some() || state.is_over());
            let _ = timeout(SETTLE, pause).await;
        }
        // This wakes nobody, since no page shows it.
        self.state.send_if_modified(|state| {
            state.followed_at = Some(Instant::now());
            false
        });
        has_changed || updates.borrow().view.being_edited().is_some()
    }

    /// The diff of `span`, which is read again only if another was drawn in between.
    pub(super) fn review(&self, span: &Span) -> Result<Review, String> {
        let mut last = self.review.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((last_span, review)) = &*last
            && last_span == span
        {
            return Ok(review.clone());
        }
        let review = self.port.review(span, Until::EndOfSpan)?;
        *last = Some((span.clone(), review.clone()));
        Ok(review)
    }

    /// Responds with `document`, and notes it if the browser is likely to come back.
    pub(super) fn respond(&self, status: StatusCode, document: &Document) -> Response {
        if document.reloads() || document.is_a_reply() {
            self.state.send_modify(|state| state.followed_at = Some(Instant::now()));
        }
        document.respond(status)
    }
}

impl FrontEnd for PageContext {
    fn show(&self, view: View) {
        self.state.send_modify(|state| state.show(view));
    }

    fn live(&self, _: Id, _: Live<'_>) {}

    fn close(&self) {
        self.state.send_modify(|state| state.is_closed = true);
    }
}
