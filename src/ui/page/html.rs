//! A view as one HTML document. Every string goes through one formatter, which shows its controls
//! and escapes it, so no part of the template can forget to.

use std::time::Duration;

use anyhow::Result;
use axum::http::StatusCode;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{Html, IntoResponse, Response};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context, escape_formatter};
use serde::Serialize;

use super::block::Block;
use super::change::Change;
use super::chat::ChatItem;
use super::guard::random_token;
use super::list::{Front, Home, RunList};
use super::question::Question;
use super::state::PageState;
use crate::protocol::{Card, Id, Section, Tone, Usage};
use crate::text::{first_line, safe, safe_line, short_id};
use crate::ui::next_commands;
use crate::view::{Mark, View, card_sections, format};

/// How often a page with no card on it loads itself again, in a browser that runs no script.
pub(super) const RELOAD: Duration = Duration::from_secs(2);

const CUT_OFF: &str = "Its process ended before the run did, so nothing here is a verdict.";

/// Everything that the template draws, for a run or for a list of runs.
#[derive(Default, Serialize)]
pub(super) struct Document {
    path: String,
    banner: Option<String>,
    facts: Vec<String>,
    title: String,
    /// The run's task, where the title is a card's.
    task: Option<String>,
    /// What became of an answer.
    notice: Option<Block>,
    blocks: Vec<Block>,
    chat: Vec<ChatItem>,
    /// What is running and can be stopped, where no card is open.
    work: Vec<Work>,
    /// An agent is editing, so a message can be left for it.
    takes_a_note: bool,
    lists: Vec<List>,
    /// What few people read, such as hashes.
    details: Vec<Block>,
    pub(super) diff: Option<Change>,
    version: u64,
    elapsed_ms: u64,
    clock: String,
    /// The script asked for it, and already has the styles and itself.
    pub(super) is_an_update: bool,
    question: Option<Question>,
    /// The server is about to stop.
    is_last: bool,
    is_refusal: bool,
    /// The path of the list that this page belongs to.
    home: Option<String>,
    pub(super) list: Option<RunList>,
    /// The id of the live run that it is about.
    run: String,
    /// What the script says if the server has gone.
    if_unreachable: String,
    /// The card that the browser was showing has had its answer elsewhere.
    pub(super) was_answered_elsewhere: bool,
    /// The task that has just been discarded, and can be brought back.
    pub(super) discarded: Option<String>,
}

#[derive(Serialize)]
struct Work {
    id: Id,
    label: String,
}

#[derive(Serialize)]
struct List {
    heading: &'static str,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    symbol: char,
    tone: Tone,
    name: String,
    note: String,
}

impl Document {
    /// The run as it stands, without its card. `path` is the page's own.
    pub(super) fn new(state: &PageState, path: &str) -> Self {
        let view = &state.view;
        let id = short_id(&view.run);
        Self {
            run: view.run.clone(),
            if_unreachable: format!(
                "The run cannot be reached. If it was killed, continue with `dev-agent resume {id} --page`."
            ),
            path: path.into(),
            banner: view.banner.clone(),
            facts: facts(view),
            title: first_line(&view.task, 200),
            blocks: Block::all([status(state), what_to_type_next(view)]),
            chat: view.transcript.iter().map(ChatItem::new).collect(),
            work: if state.is_closed { Vec::new() } else { stoppable_work(view) },
            takes_a_note: view.being_edited().is_some(),
            version: state.version,
            elapsed_ms: state.elapsed_ms(),
            clock: format::clock(state.elapsed_ms()),
            lists: if state.is_cut_off() { Vec::new() } else { progress_lists(view) },
            is_last: state.is_over(),
            ..Self::default()
        }
    }

    /// A page that is about no live run. It follows nothing if it `is_last`.
    pub(super) fn without_a_run(
        path: &str,
        title: &str,
        facts: Vec<String>,
        version: u64,
        is_last: bool,
    ) -> Self {
        let home = Some(path.to_owned());
        Self {
            path: path.into(),
            title: title.into(),
            facts,
            version,
            is_last,
            home,
            if_unreachable: "This address has closed. `dev-agent inbox --page` lists every run."
                .into(),
            ..Self::default()
        }
    }

    /// Makes it one of the pages of a list. Call it after [`Self::ask`].
    pub(super) fn belong_to(&mut self, home: &Home) {
        self.home = Some(home.path.clone());
        if home.front == Front::List {
            let id = short_id(&self.run);
            let state = if self.question.is_some() { "still waits" } else { "goes on" };
            self.if_unreachable = format!(
                "The inbox was closed, and run {id} {state}. `dev-agent inbox --page` opens it again."
            );
        }
    }

    /// Makes `sections` the page's main text.
    pub(super) fn set_sections(&mut self, sections: impl IntoIterator<Item = Section>) {
        self.blocks = Block::all(sections);
    }

    /// Sets what few people read, which is folded away.
    pub(super) fn set_details(&mut self, section: Section) {
        self.details = Block::all([section]);
    }

    /// Shows a card, and the forms that answer it.
    pub(super) fn ask(&mut self, (id, card): &(Id, Card), patience_ms: u64, left: Duration) {
        self.task = Some(std::mem::replace(&mut self.title, safe_line(card.heading())));
        self.blocks = Block::all(card_sections(card));
        self.details = Block::all(card.details.clone());
        self.question = Some(Question::new(*id, card, patience_ms, left));
    }

    /// Makes each finding, flag and concern of the card a link to its place in the diff.
    pub(super) fn link_to_the_notes(&mut self) {
        let Some(diff) = &self.diff else { return };
        for block in &mut self.blocks {
            block.link_to_notes(diff);
        }
    }

    /// Puts the text of a refused answer back in its field.
    pub(super) fn keep_draft(&mut self, word: &str, text: &str) {
        if let Some(question) = &mut self.question {
            question.keep_draft(word, text);
        }
    }

    /// Says what became of an answer or an order.
    pub(super) fn set_notice(&mut self, notice: &Section) {
        self.is_refusal = notice.tone == Tone::Bad;
        self.notice = Some(Block::new(notice));
    }

    /// Whether it tells what became of an answer, which a person may well reload.
    pub(super) fn is_a_reply(&self) -> bool {
        self.notice.is_some()
    }

    /// Whether a browser with no script loads it again by itself. A card or a list never reloads,
    /// since a note would be lost. Nor does a refusal, which must be read.
    pub(super) fn reloads(&self) -> bool {
        let takes_text =
            self.question.is_some() || self.list.as_ref().is_some_and(RunList::takes_text);
        !takes_text && !self.is_last && !self.is_refusal
    }

    /// The document as a response with this `status`, or an error if it cannot be drawn.
    pub(super) fn respond(&self, status: StatusCode) -> Response {
        match self.render() {
            Ok(html) => (status, html).into_response(),
            Err(error) => {
                let why = format!("The page cannot be drawn; answer in the terminal. {error:#}\n");
                (StatusCode::INTERNAL_SERVER_ERROR, why).into_response()
            }
        }
    }

    fn render(&self) -> Result<Response> {
        let nonce = random_token()?;
        let reload = self.reloads().then_some(RELOAD.as_secs());
        let policy = format!(
            "default-src 'none'; style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'; connect-src 'self'; \
             img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        );
        let script = Value::from_safe_string(include_str!("page.js").into());
        let values = context! { page => Serde(self), nonce, reload, script };
        let html = templates()?.get_template("page.html")?.render(values)?;
        Ok(([(CONTENT_SECURITY_POLICY, policy)], Html(html)).into_response())
    }
}

fn templates() -> Result<Environment<'static>> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_formatter(|out, state, value| match value.as_str() {
        // Only a macro's own markup is marked as safe, and its strings are already escaped.
        Some(text) if !value.is_safe() => escape_formatter(out, state, &safe(text).into()),
        _ => escape_formatter(out, state, value),
    });
    environment.add_template("page.css", include_str!("page.css"))?;
    environment.add_template("markdown.html", include_str!("markdown.html"))?;
    environment.add_template("chat.html", include_str!("chat.html"))?;
    environment.add_template("diff.html", include_str!("diff.html"))?;
    environment.add_template("list.html", include_str!("list.html"))?;
    environment.add_template("page.html", include_str!("page.html"))?;
    Ok(environment)
}

/// The short facts at the top of the page.
fn facts(view: &View) -> Vec<String> {
    let mut facts = vec![view.repo.to_string_lossy().into_owned()];
    facts.extend(view.branch.clone());
    facts.extend_from_slice(&view.progress);
    if view.usage != Usage::default() {
        facts.push(format::usage(view.usage));
    }
    facts
}

/// How the run ended, or else what it is doing.
fn status(state: &PageState) -> Section {
    if let Some(verdict) = &state.view.verdict {
        return verdict.clone();
    }
    if state.is_cut_off() {
        return Section::new("The run was cut off", Tone::Bad, [CUT_OFF]);
    }
    let labels = state.view.running.iter().map(|running| &running.label);
    Section::new("Working now", Tone::Plain, labels)
}

fn what_to_type_next(view: &View) -> Section {
    next_commands(view.next.iter().map(|(command, purpose)| {
        let flag = if command.starts_with("resume") { " --page" } else { "" };
        (format!("{command}{flag}"), purpose.as_str())
    }))
}

fn stoppable_work(view: &View) -> Vec<Work> {
    let stoppable = view.running.iter().filter(|running| running.timeout_ms.is_some());
    stoppable.map(|running| Work { id: running.id, label: safe_line(&running.label) }).collect()
}

fn progress_lists(view: &View) -> Vec<List> {
    let checks = view.checks.iter().map(|check| Row::new(check.mark, &check.name, &check.note));
    let steps = view.steps.iter().map(|step| Row::new(step.mark, &step.label, &step.detail));
    vec![
        List { heading: "Checks", rows: checks.collect() },
        List { heading: "Progress", rows: steps.collect() },
    ]
}

impl Row {
    fn new(mark: Mark, name: &str, note: &str) -> Self {
        let tone = match mark {
            Mark::Passed => Tone::Good,
            Mark::Failed => Tone::Bad,
            Mark::Running => Tone::Plain,
            Mark::Pending | Mark::Skipped => Tone::Quiet,
        };
        Self { symbol: mark.symbol(), tone, name: safe_line(name), note: safe_line(note) }
    }
}
