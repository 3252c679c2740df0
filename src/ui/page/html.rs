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

use super::change::Change;
use super::chat::ChatItem;
use super::guard::unguessable;
use super::list::{Front, Home, RunList};
use super::state::PageState;
use crate::core::words::Argument;
use crate::protocol::{Card, Choice, Id, NO_DEADLINE_MS, Section, Tone, Word};
use crate::text::{MarkdownBlock, count, first_line, lay_out, safe, safe_line, short_id};
use crate::ui::next_commands;
use crate::ui::wording::{heading, margin, tone_of_an_expectation, unsent_comments};
use crate::view::{Mark, card_sections, format};

/// How often a page with no card on it loads itself again, in a browser that runs no script.
pub(super) const RELOAD: Duration = Duration::from_secs(2);

const CUT_OFF: &str = "Its process ended before the run did, so nothing here is a verdict.";

#[derive(Default, Serialize)]
pub(super) struct Document {
    path: String,
    banner: Option<String>,
    facts: Vec<String>,
    title: String,
    /// Where the title is a card's.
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
struct Block {
    heading: Option<String>,
    tone: Tone,
    /// Whether spaces line its words up, which needs a font of one width.
    has_columns: bool,
    lines: Vec<Line>,
    /// In place of the lines, where they are an agent's reply.
    markdown: Option<Vec<MarkdownBlock>>,
}

#[derive(Serialize)]
struct Line {
    text: String,
    tone: Option<Tone>,
    /// The id of its note in the diff.
    note: Option<String>,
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

#[derive(Serialize)]
struct Question {
    card: Id,
    /// With none, it takes free text.
    choices: Vec<Button>,
    needs_text: bool,
    takes_a_message: bool,
    /// Such as `2 comments`, if any wait to be sent.
    waiting: Option<String>,
    /// The text of a refused answer, so that it need not be typed again.
    draft: String,
    /// Absent if the card has no deadline.
    patience: Option<String>,
    patience_ms: u64,
    left_ms: u128,
}

#[derive(Serialize)]
struct Button {
    word: &'static str,
    label: String,
    help: String,
    /// What the person must read before it can be pressed.
    warning: Option<String>,
    /// What to call the text that it takes, if any.
    field: Option<&'static str>,
    is_required: bool,
    draft: String,
    options: Vec<String>,
    is_likely: bool,
    is_open: bool,
}

impl Document {
    /// The run as it stands, without its card. `path` is the page's own.
    pub(super) fn new(state: &PageState, path: &str) -> Self {
        let view = &state.view;
        let place = [view.repo.to_string_lossy().into_owned()].into_iter();
        let mut facts: Vec<_> =
            place.chain(view.branch.clone()).chain(view.progress.iter().cloned()).collect();
        facts.extend((view.usage != Default::default()).then(|| format::usage(view.usage)));
        let running = view.running.iter().map(|running| &running.label);
        let working = Section::new("Working now", Tone::Plain, running);
        let checks = view.checks.iter().map(|it| Row::new(it.mark, &it.name, &it.note));
        let steps = view.steps.iter().map(|it| Row::new(it.mark, &it.label, &it.detail));
        let can_be_stopped = view.running.iter().filter(|running| running.timeout_ms.is_some());
        let work =
            can_be_stopped.map(|running| Work { id: running.id, label: safe_line(&running.label) });
        let next = view.next.iter().map(|(command, why)| {
            let is_a_resume = command.starts_with("resume");
            (format!("{command}{}", if is_a_resume { " --page" } else { "" }), why.as_str())
        });
        let verdict = match &view.verdict {
            Some(verdict) => verdict.clone(),
            None if state.is_closed => Section::new("The run was cut off", Tone::Bad, [CUT_OFF]),
            None => working,
        };
        let mut lists = vec![
            List { heading: "Checks", rows: checks.collect() },
            List { heading: "Progress", rows: steps.collect() },
        ];
        if state.is_closed && view.verdict.is_none() {
            lists.clear();
        }
        let id = short_id(&view.run);
        Self {
            run: view.run.clone(),
            if_unreachable: format!(
                "The run cannot be reached. If it was killed, `dev-agent resume {id} --page` goes on."
            ),
            path: path.into(),
            banner: view.banner.clone(),
            facts,
            title: first_line(&view.task, 200),
            blocks: Block::all([verdict, next_commands(next)]),
            chat: view.transcript.iter().map(ChatItem::new).collect(),
            work: if state.is_closed { Vec::new() } else { work.collect() },
            takes_a_note: view.being_edited().is_some(),
            version: state.version,
            elapsed_ms: state.elapsed_ms(),
            clock: format::clock(state.elapsed_ms()),
            lists,
            is_last: state.is_over(),
            ..Self::default()
        }
    }

    /// A page that is about no live run. It follows nothing if it `is_last`.
    pub(super) fn apart(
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

    pub(super) fn say(&mut self, sections: impl IntoIterator<Item = Section>) {
        self.blocks = Block::all(sections);
    }

    /// Adds what few people read, folded away.
    pub(super) fn append(&mut self, section: Section) {
        self.details = Block::all([section]);
    }

    pub(super) fn ask(&mut self, (id, card): &(Id, Card), patience_ms: u64, left: Duration) {
        self.task = Some(std::mem::replace(&mut self.title, safe_line(card.heading())));
        (self.blocks, self.details) =
            (Block::all(card_sections(card)), Block::all(card.details.clone()));
        let choices = card
            .choices
            .iter()
            .filter(|_| !card.offers(Word::Text))
            .map(|choice| Button::new(choice, card));
        self.question = Some(Question {
            card: *id,
            choices: choices.collect(),
            needs_text: card.needs_text,
            takes_a_message: card.takes_a_message(),
            waiting: (card.waiting_comments > 0).then(|| count(card.waiting_comments, "comment")),
            draft: String::new(),
            patience: (patience_ms != NO_DEADLINE_MS).then(|| format::limit(patience_ms)),
            patience_ms,
            left_ms: left.as_millis(),
        });
    }

    /// Makes each finding, flag and concern of the card a link to its place in the diff.
    pub(super) fn link_to_the_notes(&mut self) {
        let Some(diff) = &self.diff else { return };
        let warnings = self.blocks.iter_mut().filter(|block| block.tone == Tone::Warning);
        for line in warnings.flat_map(|block| &mut block.lines) {
            line.note = diff.note_that_says(&line.text).map(str::to_owned);
        }
    }

    /// Puts the text of a refused answer back in its field.
    pub(super) fn keep(&mut self, word: &str, text: &str) {
        let Some(question) = &mut self.question else { return };
        question.draft = text.to_owned();
        for button in question.choices.iter_mut().filter(|button| button.word == word) {
            (button.draft, button.is_open) = (text.to_owned(), true);
        }
    }

    pub(super) fn tell(&mut self, notice: &Section) {
        self.is_refusal = notice.tone == Tone::Bad;
        self.notice = Some(Block::new(notice));
    }

    /// Whether it tells what became of an answer, which a person may well reload.
    pub(super) fn is_a_reply(&self) -> bool {
        self.notice.is_some()
    }

    /// A card or a list never reloads, since a note would be lost. Nor does a refusal, which must be read.
    pub(super) fn reloads(&self) -> bool {
        let takes_text =
            self.question.is_some() || self.list.as_ref().is_some_and(RunList::takes_text);
        !takes_text && !self.is_last && !self.is_refusal
    }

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
        let (nonce, reload) = (unguessable()?, self.reloads().then_some(RELOAD.as_secs()));
        let policy = format!(
            "default-src 'none'; style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'; connect-src 'self'; \
             img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        );
        let script = Value::from_safe_string(include_str!("page.js").into());
        let values = context! { page => Serde(self), nonce, reload, script };
        let html = environment.get_template("page.html")?.render(values)?;
        Ok(([(CONTENT_SECURITY_POLICY, policy)], Html(html)).into_response())
    }
}

impl Block {
    fn all(sections: impl IntoIterator<Item = Section>) -> Vec<Self> {
        let shown = sections.into_iter().filter(|section| !section.lines.is_empty());
        shown.map(|section| Self::new(&section)).collect()
    }

    fn new(section: &Section) -> Self {
        let is_quoted = section.tone == Tone::Quoted;
        let mark = if is_quoted { "" } else { margin(section).trim_start() };
        let line = |text: &String| Line {
            text: format!("{mark}{text}"),
            tone: tone_of_an_expectation(section, text),
            note: None,
        };
        Self {
            markdown: section.is_markdown.then(|| lay_out(&section.lines.join("\n"))),
            heading: heading(section),
            tone: section.tone,
            has_columns: !section.is_markdown
                && section.lines.iter().any(|line| {
                    let text = if is_quoted { line } else { line.trim_start() };
                    text.contains("  ")
                }),
            lines: section.lines.iter().map(line).collect(),
        }
    }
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

impl Button {
    fn new(choice: &Choice, card: &Card) -> Self {
        let Choice { word, help, label, draft, options, likely } = choice.clone();
        let (field, is_required) = match word.argument() {
            Argument::None => (None, false),
            Argument::Optional(name) => (Some(name), false),
            Argument::Required(name) if !options.is_empty() => (name.rsplit(' ').next(), true),
            Argument::Required(name) => (Some(name), true),
        };
        Self {
            word: word.spelling(),
            label: label.unwrap_or_else(|| word.label().into()),
            warning: card
                .passes_over_comments(word)
                .then(|| unsent_comments(card.waiting_comments)),
            help,
            field,
            is_required,
            draft,
            options,
            is_likely: likely,
            is_open: false,
        }
    }
}
