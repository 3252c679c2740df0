//! The choices, the answer's line and the hints.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Paragraph, Widget, Wrap};
use unicode_width::UnicodeWidthStr;

use crate::protocol::{Choice, Word};
use crate::text::count;
use crate::ui::fit::{fit, fit_end};
use crate::ui::tui::layout::{Areas, MORE, chip_rows, text_area};
use crate::ui::tui::prompt::Prompt;
use crate::ui::tui::state::{Pane, State};
use crate::ui::tui::theme;
use crate::ui::wording::time_spent;

/// A key, and what it does.
type Hint = (&'static str, &'static str);

/// Draws everything under the panes.
pub(super) fn draw(state: &State, areas: &Areas, buffer: &mut Buffer) {
    let width = usize::from(inset(areas.status).width);
    if let Some(address) = &state.view.page {
        let has_room = width >= address.len() + "Page ".len();
        let label = Span::styled(if has_room { " Page " } else { "" }, theme::QUIET);
        let line = Line::from_iter([label, Span::styled(address, theme::ACCENT.underlined())]);
        Paragraph::new(line).wrap(Wrap { trim: false }).render(areas.address, buffer);
    }
    match state.open_prompt() {
        Some(prompt) => {
            let title = state.note.as_ref().map_or("Your answer", |note| &note.card.title);
            Paragraph::new(chips(prompt, title, areas.choices.width)).render(areas.choices, buffer);
            menu(prompt, areas.choices, buffer);
        }
        None => work(state, width).render(inset(areas.choices), buffer),
    }
    match (&state.search, state.open_prompt()) {
        (Some(search), _) if search.is_typing => {
            let query = Span::raw(fit_end(&search.query, width - 3));
            let spans =
                [Span::styled("/ ", theme::ACCENT), query, Span::styled(" ", theme::SELECTED)];
            Line::from_iter(spans).render(inset(areas.line), buffer);
        }
        (_, Some(prompt)) => answer_line(state, prompt, inset(areas.line), buffer),
        _ => {}
    }
    status(state, areas, width).render(inset(areas.status), buffer);
}

fn inset(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// What is running, and for how long it has been.
fn work(state: &State, width: usize) -> Line<'static> {
    let Some(running) = state.in_focus().or(state.view.running.first()) else {
        return Line::default();
    };
    let mut time = format!("  {}", time_spent(running, state.elapsed_ms()));
    if state.view.running.len() > 1 {
        time += &format!("  (and {} more)", state.view.running.len() - 1);
    }
    let label = fit(&running.label, width.saturating_sub(time.width() + 2));
    Line::from_iter([
        Span::styled("▸ ", theme::ACCENT),
        Span::styled(label, theme::STRONG),
        time.into(),
    ])
}

/// The likely choices as a row of buttons, or `title` where the answer is free text.
fn chips(prompt: &Prompt, title: &str, width: u16) -> Vec<Line<'static>> {
    if prompt.takes_text() {
        return vec![Line::styled(format!(" {title}"), theme::STRONG)];
    }
    let selected =
        prompt.selected().map(|choice| if choice.likely { choice.word.spelling() } else { MORE });
    let chip = |label: &'static str| {
        let style = if selected == Some(label) { theme::SELECTED } else { theme::ACCENT };
        let text = if label == MORE { format!(" {label} ") } else { format!("[{label}]") };
        [Span::raw(" "), Span::styled(text, style)]
    };
    let mut lines: Vec<Line<'_>> = chip_rows(prompt, width)
        .into_iter()
        .map(|row| row.into_iter().flat_map(chip).collect())
        .collect();
    let waiting = prompt.card.waiting_comments;
    if waiting > 0
        && let Some(last) = lines.last_mut()
    {
        let reminder = format!("  {} to send", count(waiting, "comment"));
        last.push_span(Span::styled(reminder, theme::WARNING));
    }
    lines
}

/// The choices under `more…`, over the panes.
fn menu(prompt: &Prompt, chips: Rect, buffer: &mut Buffer) {
    let Some(picked) = prompt.picked.and_then(|picked| picked.checked_sub(prompt.likely())) else {
        return;
    };
    let others = &prompt.card.choices[prompt.likely()..];
    let height = (others.len() as u16 + 2).min(chips.y - 1);
    let area = Rect { y: chips.y - height, height, ..chips };
    let inside = text_area(area);
    let column = others.iter().map(|choice| choice.word.usage().len()).max().unwrap_or(0);
    let lines = others.iter().enumerate().map(|(index, choice)| {
        let style = if index == picked { theme::SELECTED } else { theme::ACCENT };
        let help = fit(&choice.help, usize::from(inside.width).saturating_sub(column + 2));
        Line::from_iter([
            Span::styled(format!("{:column$}", choice.word.usage()), style),
            format!("  {help}").into(),
        ])
    });

    let hidden = (picked + 1).saturating_sub(inside.height.into());
    Clear.render(area, buffer);
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(theme::ACCENT);
    block.title(" More ").render(area, buffer);
    Paragraph::new(lines.skip(hidden).collect::<Vec<_>>()).render(inside, buffer);
}

fn answer_line(state: &State, prompt: &Prompt, area: Rect, buffer: &mut Buffer) {
    let [mark, area] = Layout::horizontal([Length(2), Fill(1)]).areas(area);
    Span::styled("›", theme::ACCENT.bold()).render(mark, buffer);
    prompt.line.render(area, buffer);

    let Some(hint) = answer_hint(state, prompt) else { return };
    let typed = prompt.line.lines()[0].width() + 2;
    let [_, rest] =
        Layout::horizontal([Length(typed.min(area.width.into()) as u16), Fill(1)]).areas(area);
    let style = if prompt.selected().is_some() { theme::PLAIN } else { theme::QUIET };
    Span::styled(fit(&hint, rest.width.into()), style).render(rest, buffer);
}

/// What stands after the cursor: what Enter would do, or which card is being answered.
fn answer_hint(state: &State, prompt: &Prompt) -> Option<String> {
    if prompt.argument().is_some_and(|text| !text.is_empty()) {
        return None;
    }
    if let Some(Choice { word, help, .. }) = prompt.selected() {
        return Some(format!("⏎ {}: {help}", word.usage()));
    }
    if !prompt.line.is_empty() || state.note.is_some() {
        return None;
    }
    if state.pane != Pane::Chat || state.help.is_some() {
        Some(prompt.card.title.clone())
    } else if prompt.takes_text() {
        None
    } else if prompt.card.takes_a_message() {
        Some("Type a choice or use ← →, or write to the agent".into())
    } else {
        Some("Type a choice or use ← →, then Enter".into())
    }
}

/// The last line: a notice if there is one, and else as many hints as fit.
fn status(state: &State, areas: &Areas, width: usize) -> Line<'static> {
    if let Some(notice) = &state.notice {
        return Line::styled(fit(notice, width), theme::WARNING);
    }
    let mut line = Line::default();
    let hints = hints(state, areas);
    // The last hint is the one that leads to all the others, so it is the one to keep.
    let reserved = hints.last().map_or(0, |(key, does)| key.width() + does.width() + 1);
    for (index, (key, does)) in hints.iter().enumerate() {
        let does = format!(" {does}  ");
        let is_last = index + 1 == hints.len();
        let fits = line.width() + key.width() + does.width() + reserved <= width;
        if is_last || fits {
            line.extend([Span::styled(*key, theme::ACCENT), Span::styled(does, theme::QUIET)]);
        }
    }
    line
}

/// The keys that matter most right now.
fn hints(state: &State, areas: &Areas) -> Vec<Hint> {
    if state.help.is_some() {
        return vec![("Any key", "closes this list")];
    }
    match &state.search {
        Some(search) if search.is_typing => {
            return vec![("Enter", "keep"), ("Esc", "drop the search")];
        }
        Some(_) => return vec![("[ ]", "previous and next match"), ("Esc", "end the search")],
        None => {}
    }
    if let Some(prompt) = state.open_prompt()
        && is_writing(state, prompt)
    {
        return writing_hints(prompt);
    }

    let mut hints = work_hints(state);
    if state.pane == Pane::Chat
        && let Some(prompt) = &state.prompt
        && prompt.card.diff.is_some()
    {
        let does = if areas.companion.is_none() { "see the diff" } else { "review the diff" };
        hints.push(("2", does));
        if prompt.card.since.is_some() {
            hints.push(("=", "whole run"));
        }
    }
    hints.push(("Tab", "panes"));
    hints.extend(pane_hints(state));
    hints.extend([("↑ ↓", "scroll"), ("/", "search"), ("?", "keys")]);
    hints
}

/// Whether the keys go to free text.
fn is_writing(state: &State, prompt: &Prompt) -> bool {
    prompt.argument().is_some()
        && (state.pane == Pane::Chat || state.note.is_some() || !prompt.line.is_empty())
}

fn writing_hints(prompt: &Prompt) -> Vec<Hint> {
    let enter = match prompt.selected() {
        Some(choice) => choice.word.spelling(),
        None if prompt.is_a_sentence() => "send to the agent",
        None => "send",
    };
    vec![
        ("Enter", enter),
        ("Alt-Enter", "new line"),
        ("Ctrl-G", "editor"),
        ("Tab", "panes"),
        ("F1", "keys"),
    ]
}

/// The keys that act on running work, or leave it.
fn work_hints(state: &State) -> Vec<Hint> {
    let mut hints = Vec::new();
    if state.view.is_attached {
        hints.push(("Esc", "back"));
    }
    let is_watching =
        state.pane == Pane::Output || (state.pane == Pane::Chat && state.prompt.is_none());
    if is_watching && let Some(running) = state.in_focus() {
        if !state.view.is_attached {
            hints.push(("Esc", "cancel"));
        }
        if running.timeout_ms.is_some() {
            hints.push(("+", "more time"));
        }
    }
    if state.view.being_edited().is_some() {
        hints.push(("Ctrl-N", "note"));
        if state.pane != Pane::Diff {
            hints.push(("2", "its edits"));
        }
    }
    hints
}

/// The keys that are special to the pane in sight.
fn pane_hints(state: &State) -> Vec<Hint> {
    let prompt = state.open_prompt();
    let mut hints = Vec::new();
    match state.pane {
        Pane::Diff => {
            if let Some(name) = state.diffs.next_name() {
                hints.push(("=", name));
            }
            if prompt.is_some_and(|prompt| prompt.card.offers(Word::Comment)) {
                hints.push(("drop, comment", "here"));
            }
            hints.extend([
                ("Space", "open"),
                ("[ ]", "hunk"),
                ("{ }", "file"),
                ("|", "side by side"),
            ]);
        }
        Pane::Output if state.outputs.iter().count() > 1 && prompt.is_none() => {
            hints.push(("← →", "switch"));
        }
        Pane::Output | Pane::Evidence => {}
        Pane::Chat | Pane::Step => hints.push(("< >", "steps")),
    }
    hints
}
