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

use super::board::Board;
use super::guard;
use super::html::Document;
use crate::protocol::{Id, Reply, Said, Section, Tone, Word};
use crate::ui::link::ANSWER_BYTES;
use crate::view::{Input, Port, parse_answer};

pub(super) struct Site {
    /// A slash and the token.
    pub(super) path: String,
    pub(super) board: watch::Sender<Board>,
    pub(super) port: Port,
}

pub(super) fn router(site: Site) -> Router {
    let site = Arc::new(site);
    Router::new()
        .route("/{token}", get(show).post(answer))
        .layer(DefaultBodyLimit::max(ANSWER_BYTES))
        .layer(middleware::from_fn_with_state(site.clone(), guarded))
        .with_state(site)
}

/// Runs before any body is read.
async fn guarded(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let mut response = match guard::admit(request.headers(), request.uri().path(), &site.path) {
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

async fn show(State(site): State<Arc<Site>>) -> Response {
    let (mut document, card) = {
        let board = site.board.borrow();
        (Document::new(&board, &site.path), board.open_card().cloned())
    };
    if let Some((id, card)) = card {
        site.port.send(Input::Present);
        let (port, span) = (site.port.clone(), card.diff.clone());
        let diff = tokio::task::spawn_blocking(move || span.map(|span| port.diff(&span))).await;
        document.ask(id, &card, diff.unwrap_or_else(|error| Some(Err(error.to_string()))));
    }
    site.send(StatusCode::OK, &document)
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
    State(site): State<Arc<Site>>,
    form: Result<Form<Answer>, FormRejection>,
) -> Response {
    let taken = match form {
        Ok(Form(answer)) => site.deliver(answer).await,
        Err(fault) if fault.status() == StatusCode::PAYLOAD_TOO_LARGE => {
            Err((fault.status(), format!("That is over {} MiB. Shorten it.", ANSWER_BYTES >> 20)))
        }
        Err(fault) => Err((fault.status(), "That is no answer. Use the page's form.".into())),
    };
    let mut document = Document::new(&site.board.borrow(), &site.path);
    let (status, heading, tone, line) = match taken {
        Ok(Word::Text) => (StatusCode::OK, "Taken", Tone::Good, "You answered.".into()),
        Ok(word) => (StatusCode::OK, "Taken", Tone::Good, format!("You said {}.", word.spelling())),
        Err((status, why)) => (status, "Your answer was not taken", Tone::Bad, why),
    };
    document.tell(&Section::new(heading, tone, [line]));
    site.send(status, &document)
}

impl Site {
    /// Hands an answer to the runner, and waits to hear whether it was the one that counted.
    async fn deliver(&self, answer: Answer) -> Result<Word, Refusal> {
        let mut claimed = Err(too_late());
        self.board.send_modify(|board| {
            claimed = read(board, &answer);
            board.sent = claimed.is_ok().then_some(answer.card).or(board.sent);
        });
        let said = claimed?;
        let as_recorded = Said { text: self.port.masker().mask(&said.text), ..said };
        self.port.send(Input::Answer(answer.card, said));
        let mut board = self.board.subscribe();
        let settled = board.wait_for(|it| it.is_closed || it.replies.contains_key(&answer.card));
        match settled.await.ok().and_then(|board| board.replies.get(&answer.card).cloned()) {
            Some(Reply::Said(first)) if first == as_recorded => Ok(first.word),
            Some(Reply::Void) => Err((
                StatusCode::CONFLICT,
                "The files changed before your yes, so it is void.".into(),
            )),
            _ => Err(too_late()),
        }
    }

    fn send(&self, status: StatusCode, document: &Document) -> Response {
        self.board.send_modify(|board| board.is_watched = document.reloads());
        match document.render() {
            Ok(page) => (status, page).into_response(),
            Err(error) => {
                let why = format!("The page cannot be drawn; answer in the terminal. {error:#}\n");
                (StatusCode::INTERNAL_SERVER_ERROR, why).into_response()
            }
        }
    }
}

fn read(board: &Board, answer: &Answer) -> Result<Said, Refusal> {
    let (_, card) = board.open_card().filter(|(id, _)| *id == answer.card).ok_or_else(too_late)?;
    let word = if card.offers(Word::Text) { "" } else { &answer.word };
    // A browser sends every line break as CRLF.
    let line = format!("{word} {}", answer.text.replace("\r\n", "\n"));
    parse_answer(card, &line).map_err(|why| (StatusCode::UNPROCESSABLE_ENTITY, why))
}

fn too_late() -> Refusal {
    (StatusCode::CONFLICT, "That question is no longer open. The first answer counts.".into())
}
