//! The two requests: GET shows the run, and POST answers its card.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use axum::Form;
use axum::extract::rejection::FormRejection;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::change::Change;
use super::guard;
use super::html::{Document, RELOAD};
use super::list::Home;
use super::state::PageState;
use crate::core::words::{Typed, after_name, as_a_message, is_a_sentence, parse_answer};
use crate::job::Live;
use crate::protocol::{
    Card, Id, ONLY_WHAT_IS_NEW, Reply, Said, Section, Span, Tone, Word, image_format,
};
use crate::ui::ui_channel::{ANSWER_BYTES, SETTLE};
use crate::view::{FrontEnd, Input, Port, Review, Until, View, format};

pub(super) struct PageContext {
    /// A slash and the token.
    pub(super) path: String,
    /// The list that the run is one of.
    home: Option<Home>,
    pub(super) state: watch::Sender<PageState>,
    port: Port,
    /// The last one that was drawn, with its marks.
    review: Mutex<Option<(Span, Review)>>,
}

/// What may follow the address. All of it is optional.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Wanted {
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

pub(super) async fn show(page: Arc<PageContext>, Form(wanted): Form<Wanted>) -> Response {
    match wanted.after {
        Some(version)
            if !page.has_news(version).await && !has_news_of_others(&page, wanted.others).await =>
        {
            let left = [("x-time-left-ms", page.port.time_left().as_millis().to_string())];
            return (StatusCode::NO_CONTENT, left).into_response();
        }
        Some(_) => {}
        None => page.port.send(Input::Present),
    }
    if wanted.present {
        return StatusCode::NO_CONTENT.into_response();
    }
    // Reading a diff runs git, which must not hold up an answer.
    let draw = move || {
        if wanted.image.is_none() {
            return page.send(StatusCode::OK, &page.document(&wanted));
        }
        let card =
            page.state.borrow().open_card().map(|(_, card)| card.clone()).unwrap_or_default();
        let image = span_of(&card, &wanted).and_then(|span| page.image(span, &wanted));
        image.unwrap_or(StatusCode::NOT_FOUND.into_response())
    };
    spawn_blocking(draw).await.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

/// Whether the list beside the run has changed since it was `shown`.
async fn has_news_of_others(page: &PageContext, shown: Option<u64>) -> bool {
    let (Some(home), Some(shown)) = (page.home.clone(), shown) else { return false };
    let run = page.state.borrow().view.run.clone();
    spawn_blocking(move || home.beside_a_run(&run).version != shown).await.unwrap_or(false)
}

/// Answers a request for the page of a run that has ended. `document` has all but its change.
pub(super) fn show_saved(
    mut document: Document,
    run: &str,
    (port, span): (Port, Span),
    wanted: &Wanted,
) -> Response {
    let Ok(page) = PageContext::new(port, None) else { return document.respond(StatusCode::OK) };
    if wanted.image.is_some() {
        return page.image(&span, wanted).unwrap_or(StatusCode::NOT_FOUND.into_response());
    }
    let change = page.change(&View::default(), &Card::default(), &span, wanted);
    let mut change = change.unwrap_or_else(|cause| Change::failed(&cause));
    change.query += &format!("&run={run}");
    document.diff = Some(change);
    document.respond(StatusCode::OK)
}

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

type Refusal = (StatusCode, String);

/// What the page's own forms send in place of a card's word: a message, and Stop while an agent works.
const SAY: &str = "say";
const CANCEL: &str = "cancel";

/// The reply holds no card but the one that is still unanswered, so that a second click cannot land
/// on the next one.
pub(super) async fn answer(
    page: Arc<PageContext>,
    form: Result<Form<Answer>, FormRejection>,
) -> Response {
    let (status, notice) = match &form {
        Ok(Form(answer)) if answer.word == SAY => page.pass_on(answer).await,
        Ok(Form(answer)) if answer.word == CANCEL => page.cancel(answer.card),
        Ok(Form(answer)) => page.deliver(answer).await,
        Err(fault) if fault.status() == StatusCode::PAYLOAD_TOO_LARGE => refused((
            fault.status(),
            format!("That is over {} MiB. Shorten it.", ANSWER_BYTES >> 20),
        )),
        Err(fault) => {
            refused((fault.status(), "That is not an answer. Use the page's form.".into()))
        }
    };
    let state = page.state.borrow();
    let mut document = Document::new(&state, &page.path);
    if let Ok(Form(answer)) = &form
        && let Some(card) = state.open_card().filter(|(id, _)| *id == answer.card)
    {
        document.ask(card, state.view.patience_ms, page.port.time_left());
        document.keep(&answer.word, &answer.text);
    }
    drop(state);
    document.tell(&notice);
    if let Some(home) = &page.home {
        document.belong_to(home);
    }
    page.send(status, &document)
}

fn refused((status, why): Refusal) -> (StatusCode, Section) {
    (status, Section::new("Your answer was not taken", Tone::Bad, [why]))
}

impl PageContext {
    pub(super) fn new(port: Port, home: Option<Home>) -> anyhow::Result<Self> {
        let (path, state) = (format!("/{}", guard::unguessable()?), watch::Sender::default());
        Ok(Self { path, home, state, port, review: Mutex::default() })
    }

    /// Waits a while for something that the page of `version` does not show.
    async fn has_news(&self, version: u64) -> bool {
        let mut state = self.state.subscribe();
        let news = timeout(RELOAD, state.wait_for(|it| it.version != version || it.is_over()))
            .await
            .is_ok();
        // Short steps follow each other quickly, and a page for each would only flicker.
        let _ =
            timeout(SETTLE, state.wait_for(|it| !news || it.open_card().is_some() || it.is_over()))
                .await;
        self.state.send_if_modified(|state| {
            state.followed_at = Some(Instant::now());
            false
        });
        news || state.borrow().view.being_edited().is_some()
    }

    fn document(&self, wanted: &Wanted) -> Document {
        let (mut document, view, card) = {
            let state = self.state.borrow();
            (Document::new(&state, &self.path), state.view.clone(), state.open_card().cloned())
        };
        document.is_an_update = wanted.after.is_some();
        document.was_answered_elsewhere =
            wanted.card.is_some_and(|shown| self.state.borrow().was_answered_elsewhere(shown));
        if let Some(card) = &card {
            document.ask(card, view.patience_ms, self.port.time_left());
        }
        if let Some(home) = &self.home {
            document.belong_to(home);
            document.list = Some(home.beside_a_run(&view.run));
        }
        let card = card.map(|(_, card)| card).unwrap_or_default();
        document.diff = match (span_of(&card, wanted), view.being_edited()) {
            (Some(span), _) => Some(
                self.change(&view, &card, span, wanted)
                    .unwrap_or_else(|cause| Change::failed(&cause)),
            ),
            (None, Some(span)) => {
                self.port.review(span, Until::Now).ok().map(|it| Change::new(&it, &[], None))
            }
            (None, None) => None,
        };
        document.link_to_the_notes();
        document
    }

    fn change(
        &self,
        view: &View,
        card: &Card,
        span: &Span,
        wanted: &Wanted,
    ) -> Result<Change, String> {
        let mut review = self.review(span)?;
        let only = wanted.file.filter(|_| wanted.tree == Some(span.to.tree.to_string()));
        if let Some(file) =
            only.and_then(|index| review.files.get_mut(index)).filter(|_| wanted.context > 0)
        {
            *file = Arc::new(self.port.widened(span, file, wanted.context));
        }
        let mut change = Change::new(
            &review,
            &view.annotations_for(span),
            only.map(|index| (index, wanted.context)),
        );
        change.query = format!("whole={}&tree={}", wanted.whole, span.to.tree);
        (change.has_since, change.is_since) =
            (card.since.is_some(), card.since.as_ref() == Some(span));
        change.words =
            [Word::Drop, Word::Comment].into_iter().filter(|it| card.offers(*it)).collect();
        change.tree = span.to.tree.to_string();
        if view.is_whole_run(span) {
            change.drop_scope = Some("");
        } else if view.is_what_is_new(span) {
            change.drop_scope = Some(ONLY_WHAT_IS_NEW);
        }
        Ok(change)
    }

    fn review(&self, span: &Span) -> Result<Review, String> {
        let mut last = self.review.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, review)) = last.as_ref().filter(|(known, _)| known == span) {
            return Ok(review.clone());
        }
        Ok(last.insert((span.clone(), self.port.review(span, Until::EndOfSpan)?)).1.clone())
    }

    /// Only formats that can hold no script are served, as what their bytes say that they are.
    fn image(&self, span: &Span, wanted: &Wanted) -> Option<Response> {
        if wanted.tree != Some(span.to.tree.to_string()) {
            return None;
        }
        let file = self.review(span).ok()?.files.get(wanted.file?)?.clone();
        let ends = [(&span.from, file.diff.old_path()), (&span.to, &*file.diff.change.path)];
        let bytes =
            ends.get(wanted.image?).and_then(|(snapshot, path)| self.port.file(snapshot, path))?;
        Some(([(CONTENT_TYPE, format!("image/{}", image_format(&bytes)?))], bytes).into_response())
    }

    /// Sends a message to the agent, from a card or while it works.
    async fn pass_on(&self, answer: &Answer) -> (StatusCode, Section) {
        let text = answer.text();
        let typed = {
            let state = self.state.borrow();
            match state.open_card() {
                Some((_, card))
                    if text.split_whitespace().count() == 1 && !is_a_sentence(card, &text) =>
                {
                    Err("One word alone is not sent. Use a button, or write a sentence.".to_owned())
                }
                Some((id, card)) if *id == answer.card => as_a_message(card, &text),
                // The agent has ended while this was being typed.
                Some((_, card)) if card.takes_a_message() && !text.is_empty() => {
                    Ok(Typed::Note(text))
                }
                None if state.view.being_edited().is_some() && !text.is_empty() => {
                    Ok(Typed::Note(text))
                }
                _ => Err("No agent can be told anything just now. Try again at the next card."
                    .to_owned()),
            }
        };
        match typed {
            Ok(Typed::Answer(Said { word, text })) => {
                self.deliver(&Answer {
                    card: answer.card,
                    word: word.spelling().into(),
                    name: String::new(),
                    text,
                })
                .await
            }
            Ok(Typed::Note(text)) => {
                self.port.send(Input::Note(text));
                (
                    StatusCode::OK,
                    Section::new(
                        "Taken",
                        Tone::Good,
                        ["The agent gets your message at its next turn."],
                    ),
                )
            }
            Err(why) => refused((StatusCode::UNPROCESSABLE_ENTITY, why)),
        }
    }

    fn cancel(&self, id: Id) -> (StatusCode, Section) {
        if !self.state.borrow().view.running.iter().any(|running| running.id == id) {
            return refused((StatusCode::CONFLICT, "That has already ended.".into()));
        }
        self.port.send(Input::Cancel(id));
        (
            StatusCode::OK,
            Section::new("Taken", Tone::Good, ["It is being stopped. Its edits so far stay."]),
        )
    }

    /// Why the word about a part that answered `card` could not be carried out, once that is known.
    async fn refusal_of_a_part(&self, card: Id) -> Option<String> {
        let mut state = self.state.subscribe();
        let has_moved_on = |state: &PageState| {
            state.is_over() || state.view.card.as_ref().is_some_and(|(id, _)| *id != card)
        };
        let state = state
            .wait_for(|state| state.dealt_with.contains_key(&card) || has_moved_on(state))
            .await
            .ok()?;
        state.dealt_with.get(&card)?.clone()
    }

    /// Hands an answer to the runner, and waits to hear whether it was the one that counted.
    async fn deliver(&self, answer: &Answer) -> (StatusCode, Section) {
        let (mut claimed, mut earlier) = (Err(too_late()), None);
        self.state.send_modify(|state| {
            (claimed, earlier) = (read(state, answer), state.sent.get(&answer.card).cloned());
            state.sent.extend(claimed.iter().map(|said| (answer.card, said.clone())));
        });
        let (status, said) = match (claimed, earlier) {
            (Ok(said), _) => {
                self.port.send(Input::Answer(answer.card, said.clone()));
                (StatusCode::OK, said)
            }
            // A reload sends the form again. That changes nothing, and is no cause for alarm.
            (_, Some(said))
                if said.word.spelling() == answer.word && answer.text().ends_with(&said.text) =>
            {
                (StatusCode::CONFLICT, said)
            }
            (Err(refusal), _) => return refused(refusal),
        };
        let as_recorded = Said { text: self.port.masker().mask(&said.text), ..said };
        let mut state = self.state.subscribe();
        let settled = state.wait_for(|it| it.is_closed || it.replies.contains_key(&answer.card));
        let line =
            match settled.await.ok().and_then(|state| state.replies.get(&answer.card).cloned()) {
                Some(Reply::Said(first)) if first != as_recorded => return refused(too_late()),
                Some(Reply::Said(Said { word: Word::Text, .. })) => "You answered.".into(),
                Some(Reply::Said(first)) => format!("You said {}.", first.word.spelling()),
                Some(Reply::Void) => {
                    let why =
                        "The files changed after you were asked, so your approval does not count.";
                    return refused((StatusCode::CONFLICT, why.into()));
                }
                _ => return refused(too_late()),
            };
        if as_recorded.word.is_about_a_part()
            && let Some(why) = self.refusal_of_a_part(answer.card).await
        {
            return refused((StatusCode::UNPROCESSABLE_ENTITY, why));
        }
        let again = (status != StatusCode::OK).then(|| "That question is no longer open.".into());
        (status, Section::new("Taken", Tone::Good, [line].into_iter().chain(again)))
    }

    fn send(&self, status: StatusCode, document: &Document) -> Response {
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

fn span_of<'a>(card: &'a Card, wanted: &Wanted) -> Option<&'a Span> {
    if wanted.whole { card.diff.as_ref() } else { card.first_diff() }
}

impl Answer {
    /// All that follows the word. A browser sends every line break as CRLF.
    fn text(&self) -> String {
        format!("{} {}", self.name, self.text.replace("\r\n", "\n")).trim().to_owned()
    }
}

fn read(state: &PageState, answer: &Answer) -> Result<Said, Refusal> {
    let (_, card) = state.open_card().filter(|(id, _)| *id == answer.card).ok_or_else(too_late)?;
    let word = if card.offers(Word::Text) { "" } else { &answer.word };
    let unfit = |why| (StatusCode::UNPROCESSABLE_ENTITY, why);
    let said = parse_answer(card, &format!("{word} {}", answer.text())).map_err(unfit)?;
    // The runner would refuse it too, but only after the text had left the form.
    let options = card.choice(said.word).map_or(&[][..], |choice| &choice.options);
    match after_name(&said.text, options) {
        None if !options.is_empty() => {
            Err(unfit(format!("Choose one of: {}.", format::list(options))))
        }
        Some((_, "")) => Err(unfit("Give a reason too.".into())),
        _ => Ok(said),
    }
}

fn too_late() -> Refusal {
    (StatusCode::CONFLICT, "That question is no longer open. The first answer counts.".into())
}
