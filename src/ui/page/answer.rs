//! A POST to a run's page: an answer to its card, a message to its agent, or an order to stop work.

use std::sync::Arc;

use axum::Form;
use axum::extract::rejection::FormRejection;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;

use super::context::PageContext;
use super::html::Document;
use super::state::PageState;
use crate::core::words::{Typed, after_name, as_a_message, is_a_sentence, parse_answer};
use crate::protocol::{Id, Reply, Said, Section, Tone, Word};
use crate::ui::ui_channel::ANSWER_BYTES;
use crate::view::{Input, format};

/// What the page's own forms send in place of a card's word, for a message to the agent.
const SAY: &str = "say";
/// What they send for the Stop button. The form's `card` is then the id of the work to stop.
const CANCEL: &str = "cancel";

/// The fields of any of the page's forms.
#[derive(Deserialize)]
pub(super) struct Answer {
    card: Id,
    word: String,
    /// A check or a line that was chosen, which the text follows.
    #[serde(default)]
    name: String,
    #[serde(default)]
    text: String,
}

impl Answer {
    /// All that follows the word. A browser sends every line break as CRLF.
    fn text(&self) -> String {
        format!("{} {}", self.name, self.text.replace("\r\n", "\n")).trim().to_owned()
    }
}

/// What became of a form, as the person is told it.
struct Notice {
    status: StatusCode,
    section: Section,
}

impl Notice {
    fn taken(status: StatusCode, lines: Vec<String>) -> Self {
        Self { status, section: Section::new("Taken", Tone::Good, lines) }
    }

    fn refused(status: StatusCode, reason: String) -> Self {
        Self { status, section: Section::new("Your answer was not taken", Tone::Bad, [reason]) }
    }

    fn invalid(reason: String) -> Self {
        Self::refused(StatusCode::UNPROCESSABLE_ENTITY, reason)
    }

    fn too_late() -> Self {
        let reason = "That question is no longer open. The first answer counts.";
        Self::refused(StatusCode::CONFLICT, reason.into())
    }

    fn unreadable(rejection: &FormRejection) -> Self {
        let reason = if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE {
            format!("That is over {} MiB. Shorten it.", ANSWER_BYTES >> 20)
        } else {
            "That is not an answer. Use the page's form.".into()
        };
        Self::refused(rejection.status(), reason)
    }
}

/// Acts on a form, and responds with what became of it.
pub(super) async fn receive(
    page: Arc<PageContext>,
    form: Result<Form<Answer>, FormRejection>,
) -> Response {
    let notice = match &form {
        Ok(Form(answer)) if answer.word == SAY => pass_on_message(&page, answer).await,
        Ok(Form(answer)) if answer.word == CANCEL => cancel(&page, answer.card),
        Ok(Form(answer)) => deliver(&page, answer).await,
        Err(rejection) => Notice::unreadable(rejection),
    };

    let state = page.state.borrow();
    let mut document = Document::new(&state, &page.path);
    // The response holds no card but the one that is still unanswered, so that a second click
    // cannot land on the next one.
    if let Ok(Form(answer)) = &form
        && let Some(card) = state.open_card().filter(|(id, _)| *id == answer.card)
    {
        document.ask(card, state.view.patience_ms, page.port.time_left());
        document.keep_draft(&answer.word, &answer.text);
    }
    drop(state);

    document.set_notice(&notice.section);
    if let Some(home) = &page.home {
        document.belong_to(home);
    }
    page.respond(notice.status, &document)
}

/// Sends a message to the agent, from a card or while it works.
async fn pass_on_message(page: &PageContext, answer: &Answer) -> Notice {
    let message = read_message(&page.state.borrow(), answer);
    match message {
        Ok(Typed::Answer(Said { word, text })) => {
            let word = word.spelling().into();
            deliver(page, &Answer { card: answer.card, word, name: String::new(), text }).await
        }
        Ok(Typed::Note(text)) => {
            page.port.send(Input::Note(text));
            let line = "The agent gets your message at its next turn.";
            Notice::taken(StatusCode::OK, vec![line.into()])
        }
        Err(reason) => Notice::invalid(reason),
    }
}

/// Whether a message answers the open card or waits as a note, or else why it cannot be sent.
fn read_message(state: &PageState, answer: &Answer) -> Result<Typed, String> {
    let text = answer.text();
    match state.open_card() {
        Some((_, card)) if text.split_whitespace().count() == 1 && !is_a_sentence(card, &text) => {
            Err("One word alone is not sent. Use a button, or write a sentence.".to_owned())
        }
        Some((id, card)) if *id == answer.card => as_a_message(card, &text),
        // The agent has ended while this was being typed.
        Some((_, card)) if card.takes_a_message() && !text.is_empty() => Ok(Typed::Note(text)),
        None if state.view.being_edited().is_some() && !text.is_empty() => Ok(Typed::Note(text)),
        _ => Err("No agent can take a message just now. Try again at the next card.".to_owned()),
    }
}

fn cancel(page: &PageContext, id: Id) -> Notice {
    let is_running = page.state.borrow().view.running.iter().any(|running| running.id == id);
    if !is_running {
        return Notice::refused(StatusCode::CONFLICT, "That has already ended.".into());
    }
    page.port.send(Input::Cancel(id));
    Notice::taken(StatusCode::OK, vec!["It is being stopped. Its edits so far stay.".into()])
}

/// Hands an answer to the runner, and waits to hear whether it was the one that counted.
async fn deliver(page: &PageContext, answer: &Answer) -> Notice {
    // One lock covers both the check and the claim, so only one of two requests is the first.
    let mut outcome = Err(Notice::too_late());
    page.state.send_modify(|state| outcome = claim(state, answer));
    let (status, said) = match outcome {
        Ok(Claim::First(said)) => {
            page.port.send(Input::Answer(answer.card, said.clone()));
            (StatusCode::OK, said)
        }
        Ok(Claim::Repeated(said)) => (StatusCode::CONFLICT, said),
        Err(refusal) => return refusal,
    };

    let said = Said { text: page.port.masker().mask(&said.text), ..said };
    match recorded_reply(page, answer.card).await {
        Some(Reply::Said(first)) if first == said => {}
        Some(Reply::Void) => {
            let reason = "The files changed after you were asked, so your approval does not count.";
            return Notice::refused(StatusCode::CONFLICT, reason.into());
        }
        _ => return Notice::too_late(),
    }
    if said.word.is_about_a_part()
        && let Some(reason) = refusal_of_a_part(page, answer.card).await
    {
        return Notice::invalid(reason);
    }

    let mut lines = vec![match said.word {
        Word::Text => "You answered.".into(),
        word => format!("You said {}.", word.spelling()),
    }];
    if status != StatusCode::OK {
        lines.push("That question is no longer open.".into());
    }
    Notice::taken(status, lines)
}

/// An answer that the page stands behind.
enum Claim {
    /// It is the page's first answer to its card, and is still to be sent.
    First(Said),
    /// It has been sent before. A reload sends the form again, which is no cause for alarm.
    Repeated(Said),
}

/// Records `answer` as the page's one answer to its card, unless there is one already.
fn claim(state: &mut PageState, answer: &Answer) -> Result<Claim, Notice> {
    let refusal = match read_answer(state, answer) {
        Ok(said) => {
            state.sent.insert(answer.card, said.clone());
            return Ok(Claim::First(said));
        }
        Err(refusal) => refusal,
    };
    match state.sent.get(&answer.card) {
        Some(said)
            if said.word.spelling() == answer.word && answer.text().ends_with(&said.text) =>
        {
            Ok(Claim::Repeated(said.clone()))
        }
        _ => Err(refusal),
    }
}

fn read_answer(state: &PageState, answer: &Answer) -> Result<Said, Notice> {
    let Some((_, card)) = state.open_card().filter(|(id, _)| *id == answer.card) else {
        return Err(Notice::too_late());
    };
    let word = if card.offers(Word::Text) { "" } else { &answer.word };
    let said = parse_answer(card, &format!("{word} {}", answer.text())).map_err(Notice::invalid)?;

    // The runner would refuse it too, but only after the text had left the form.
    let options = card.choice(said.word).map_or(&[][..], |choice| &choice.options);
    match after_name(&said.text, options) {
        None if !options.is_empty() => {
            Err(Notice::invalid(format!("Choose one of: {}.", format::list(options))))
        }
        Some((_, "")) => Err(Notice::invalid("Give a reason too.".into())),
        _ => Ok(said),
    }
}

/// Waits for the runner to record a reply to `card`. There is none if the run ends first.
async fn recorded_reply(page: &PageContext, card: Id) -> Option<Reply> {
    let mut updates = page.state.subscribe();
    let state = updates
        .wait_for(|state| state.is_closed || state.replies.contains_key(&card))
        .await
        .ok()?;
    state.replies.get(&card).cloned()
}

/// Why the word about a part that answered `card` could not be carried out, once that is known.
async fn refusal_of_a_part(page: &PageContext, card: Id) -> Option<String> {
    let mut updates = page.state.subscribe();
    let has_moved_on = |state: &PageState| {
        state.is_over() || state.view.card.as_ref().is_some_and(|(id, _)| *id != card)
    };
    let state = updates
        .wait_for(|state| state.dealt_with.contains_key(&card) || has_moved_on(state))
        .await
        .ok()?;
    state.dealt_with.get(&card)?.clone()
}
