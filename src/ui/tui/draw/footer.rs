//! The choices, the answer's line and the hints.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Paragraph, Widget, Wrap};
use unicode_width::UnicodeWidthStr;

use crate::protocol::Word;
use crate::text::count;
use crate::ui::fit::{fit, fit_end};
use crate::ui::tui::layout::{Areas, MORE, chip_rows, text_area};
use crate::ui::tui::prompt::Prompt;
use crate::ui::tui::state::{Pane, State};
use crate::ui::tui::theme;
use crate::ui::wording::time_spent;

pub(super) fn draw(state: &State, areas: &Areas, buffer: &mut Buffer) {
    let inset = |area: Rect| area.inner(Margin::new(1, 0));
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
    if let (waiting @ 1.., Some(last)) = (prompt.card.waiting_comments, lines.last_mut()) {
        last.push_span(Span::styled(
            format!("  {} to send", count(waiting, "comment")),
            theme::WARNING,
        ));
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
    // After the cursor: what Enter would do, or which card is being answered.
    let hint = match prompt.selected() {
        _ if prompt.argument().is_some_and(|text| !text.is_empty()) => return,
        Some(choice) => format!("⏎ {}: {}", choice.word.usage(), choice.help),
        None if !prompt.line.is_empty() => return,
        None if state.note.is_some() => return,
        None if state.pane != Pane::Chat || state.help.is_some() => prompt.card.title.clone(),
        None if prompt.takes_text() => return,
        None if prompt.card.takes_a_message() => {
            "Type a choice or use ← →, or write to the agent".into()
        }
        None => "Type a choice or use ← →, then Enter".into(),
    };
    let typed = prompt.line.lines()[0].width() + 2;
    let [_, rest] =
        Layout::horizontal([Length(typed.min(area.width.into()) as u16), Fill(1)]).areas(area);
    let style = if prompt.selected().is_some() { theme::PLAIN } else { theme::QUIET };
    Span::styled(fit(&hint, rest.width.into()), style).render(rest, buffer);
}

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
        if index + 1 == hints.len() || line.width() + key.width() + does.width() + reserved <= width
        {
            line.extend([Span::styled(*key, theme::ACCENT), Span::styled(does, theme::QUIET)]);
        }
    }
    line
}

/// The keys that matter most right now.
fn hints(state: &State, areas: &Areas) -> Vec<(&'static str, &'static str)> {
    let prompt = state.open_prompt();
    let is_writing = |prompt: &Prompt| {
        prompt.argument().is_some()
            && (state.pane == Pane::Chat || state.note.is_some() || !prompt.line.is_empty())
    };
    match &state.search {
        _ if state.help.is_some() => return vec![("Any key", "closes this list")],
        Some(search) if search.is_typing => {
            return vec![("Enter", "keep"), ("Esc", "drop the search")];
        }
        Some(_) => return vec![("[ ]", "previous and next match"), ("Esc", "end the search")],
        None if let Some(prompt) = prompt.filter(|prompt| is_writing(prompt)) => {
            let word = prompt.selected().map(|choice| choice.word.spelling());
            return vec![
                (
                    "Enter",
                    word.unwrap_or(if prompt.is_a_sentence() {
                        "send to the agent"
                    } else {
                        "send"
                    }),
                ),
                ("Alt-Enter", "new line"),
                ("Ctrl-G", "editor"),
                ("Tab", "panes"),
                ("F1", "keys"),
            ];
        }
        None => {}
    }
    let mut hints = Vec::new();
    let watching = state.pane == Pane::Output || state.pane == Pane::Chat && state.prompt.is_none();
    hints.extend(state.view.is_attached.then_some(("Esc", "back")));
    if let Some(running) = state.in_focus().filter(|_| watching) {
        hints.extend((!state.view.is_attached).then_some(("Esc", "cancel")));
        hints.extend(running.timeout_ms.map(|_| ("+", "more time")));
    }
    if state.view.being_edited().is_some() {
        hints.push(("Ctrl-N", "note"));
        hints.extend((state.pane != Pane::Diff).then_some(("2", "its edits")));
    }
    let has_diff = state.prompt.as_ref().is_some_and(|prompt| prompt.card.diff.is_some());
    if has_diff && state.pane == Pane::Chat {
        hints.push((
            "2",
            if areas.companion.is_none() { "see the diff" } else { "review the diff" },
        ));
        let has_since = state.prompt.as_ref().is_some_and(|prompt| prompt.card.since.is_some());
        hints.extend(has_since.then_some(("=", "whole run")));
    }
    hints.push(("Tab", "panes"));
    match state.pane {
        Pane::Diff => {
            hints.extend(state.diffs.next_name().map(|name| ("=", name)));
            let can_act = prompt.is_some_and(|prompt| prompt.card.offers(Word::Comment));
            hints.extend(can_act.then_some(("drop, comment", "here")));
            hints.extend([
                ("Space", "open"),
                ("[ ]", "hunk"),
                ("{ }", "file"),
                ("|", "side by side"),
            ]);
        }
        Pane::Output if state.seats.iter().count() > 1 && prompt.is_none() => {
            hints.push(("← →", "seat"))
        }
        Pane::Output | Pane::Evidence => {}
        Pane::Chat | Pane::Step => hints.push(("< >", "steps")),
    }
    hints.extend([("↑ ↓", "scroll"), ("/", "search"), ("?", "keys")]);
    hints
}
