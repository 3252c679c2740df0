//! The two requests: GET shows the run, and POST answers its card.

use std::sync::Arc;

use axum::extract::rejection::FormRejection;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Form, Router};
use serde::Deserialize;
use tokio::sync::watch;

use super::guard;
use super::html::Document;
use super::state::PageState;
use crate::protocol::{Id, Reply, Said, Section, Tone, Word};
use crate::ui::ui_channel::ANSWER_BYTES;
use crate::view::{Input, Port, parse_answer};

pub(super) struct PageContext {
    /// A slash and the token.
    pub(super) path: String,
    pub(super) state: watch::Sender<PageState>,
    pub(super) port: Port,
}

pub(super) fn router(page: PageContext) -> Router {
    let page = Arc::new(page);
    Router::new()
        .route("/{token}", get(show).post(answer))
        .layer(DefaultBodyLimit::max(ANSWER_BYTES))
        .layer(middleware::from_fn_with_state(page.clone(), guarded))
        .with_state(page)
}

/// Runs before any body is read.
async fn guarded(State(page): State<Arc<PageContext>>, request: Request, next: Next) -> Response {
    let mut response = match guard::admit(request.headers(), request.uri().path(), &page.path) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in [
        ("cache-control", "no-store"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        // With `no-referrer`, our own forms would send `Origin: null`.
        ("referrer-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn show(State(page): State<Arc<PageContext>>) -> Response {
    let (mut document, card, edited) = {
        let state = page.state.borrow();
        (
            Document::new(&state, &page.path),
            state.open_card().cloned(),
            state.view.being_edited().cloned(),
        )
    };
    if let Some((id, card)) = card {
        page.port.send(Input::Present);
        let (port, span) = (page.port.clone(), card.diff.clone());
        let diff = tokio::task::spawn_blocking(move || span.map(|span| port.diff(&span))).await;
        document.ask(id, &card, diff.unwrap_or_else(|error| Some(Err(error.to_string()))));
    } else if let Some(span) = edited {
        let port = page.port.clone();
        if let Ok(Ok(diff)) = tokio::task::spawn_blocking(move || port.live_diff(&span)).await {
            document.follow(diff);
        }
    }
    page.send(StatusCode::OK, &document)
}

#[derive(Deserialize)]
struct Answer {
    card: Id,
    word: String,
    #[serde(default)]
    text: String,
}

type Refusal = (StatusCode, String);

/// The reply holds no card, so that a second click cannot land on the next one.
async fn answer(
    State(page): State<Arc<PageContext>>,
    form: Result<Form<Answer>, FormRejection>,
) -> Response {
    let taken = match form {
        Ok(Form(answer)) => page.deliver(answer).await,
        Err(fault) if fault.status() == StatusCode::PAYLOAD_TOO_LARGE => {
            Err((fault.status(), format!("That is over {} MiB. Shorten it.", ANSWER_BYTES >> 20)))
        }
        Err(fault) => Err((fault.status(), "That is not an answer. Use the page's form.".into())),
    };
    let mut document = Document::new(&page.state.borrow(), &page.path);
    let (status, heading, tone, line) = match taken {
        Ok(Word::Text) => (StatusCode::OK, "Taken", Tone::Good, "You answered.".into()),
        Ok(word) => (StatusCode::OK, "Taken", Tone::Good, format!("You said {}.", word.spelling())),
        Err((status, why)) => (status, "Your answer was not taken", Tone::Bad, why),
    };
    document.tell(&Section::new(heading, tone, [line]));
    page.send(status, &document)
}

impl PageContext {
    /// Hands an answer to the runner, and waits to hear whether it was the one that counted.
    async fn deliver(&self, answer: Answer) -> Result<Word, Refusal> {
        let mut claimed = Err(too_late());
        self.state.send_modify(|state| {
            claimed = read(state, &answer);
            state.sent = claimed.is_ok().then_some(answer.card).or(state.sent);
        });
        let said = claimed?;
        let as_recorded = Said { text: self.port.masker().mask(&said.text), ..said };
        self.port.send(Input::Answer(answer.card, said));
        let mut state = self.state.subscribe();
        let settled = state.wait_for(|it| it.is_closed || it.replies.contains_key(&answer.card));
        match settled.await.ok().and_then(|state| state.replies.get(&answer.card).cloned()) {
            Some(Reply::Said(first)) if first == as_recorded => Ok(first.word),
            Some(Reply::Void) => Err((
                StatusCode::CONFLICT,
                "The files changed after you were asked, so your approval does not count.".into(),
            )),
            _ => Err(too_late()),
        }
    }

    fn send(&self, status: StatusCode, document: &Document) -> Response {
        self.state.send_modify(|state| state.is_watched = document.reloads());
        match document.render() {
            Ok(html) => (status, html).into_response(),
            Err(error) => {
                let why = format!("The page cannot be drawn; answer in the terminal. {error:#}\n");
                (StatusCode::INTERNAL_SERVER_ERROR, why).into_response()
            }
        }
    }
}

fn read(state: &PageState, answer: &Answer) -> Result<Said, Refusal> {
    let (_, card) = state.open_card().filter(|(id, _)| *id == answer.card).ok_or_else(too_late)?;
    let word = if card.offers(Word::Text) { "" } else { &answer.word };
    // A browser sends every line break as CRLF.
    let line = format!("{word} {}", answer.text.replace("\r\n", "\n"));
    parse_answer(card, &line).map_err(|why| (StatusCode::UNPROCESSABLE_ENTITY, why))
}

fn too_late() -> Refusal {
    (StatusCode::CONFLICT, "That question is no longer open. The first answer counts.".into())
}
