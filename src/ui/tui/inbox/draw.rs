//! The inbox as a title line, the list, the selected run's whole reason, and a line to type on.

use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget, Wrap};
use unicode_width::UnicodeWidthStr;

use super::state::{SHORTCUTS, State};
use crate::protocol::Tone;
use crate::text::{safe_line, short_id};
use crate::ui::fit::{fit, pad};
use crate::ui::tui::theme;
use crate::view::{Act, Activity, HOW_TO_BEGIN, RunRow, format};

/// Two lines of detail, the line to type on, and the keys.
const FOOTER: u16 = 4;

/// Where the list goes in a window of `size`.
pub(super) fn body(size: Size) -> Rect {
    Rect::new(1, 2, size.width.saturating_sub(2), size.height.saturating_sub(2 + FOOTER))
}

/// Draws the whole inbox.
pub(super) fn draw(state: &State, buffer: &mut Buffer) {
    let body = body(state.size);
    let screen = buffer.area;
    let lines = |y: u16, height: u16| Rect { y, height, ..body }.intersection(screen);
    let totals = safe_line(&state.listing.totals.join("   "));
    Line::raw(totals).right_aligned().render(lines(0, 1), buffer);
    Line::styled("dev-agent", theme::STRONG).render(lines(0, 1), buffer);

    let content = match &state.reading {
        Some(pager) => pager.lines(body.as_size(), None),
        None if state.listing.rows.is_empty() => HOW_TO_BEGIN.map(Line::raw).into(),
        None => list(state, body),
    };
    Paragraph::new(content).render(body.intersection(screen), buffer);
    if state.reading.is_some() {
        let keys = hints(&[("↑ ↓".into(), "scroll"), ("Esc".into(), "back")]);
        return keys.render(lines(body.bottom() + 3, 1), buffer);
    }

    let (tone, detail) = detail(state);
    let detail = Paragraph::new(safe_line(&detail.replace('\n', " "))).style(theme::tone(tone));
    detail.wrap(Wrap { trim: true }).render(lines(body.bottom(), 2), buffer);
    typing_line(state, lines(body.bottom() + 2, 1), buffer);
    hints(&keys(state)).render(lines(body.bottom() + 3, 1), buffer);
}

/// A notice if there is one, and else the selected task's whole reason.
fn detail(state: &State) -> (Tone, String) {
    if let Some(notice) = &state.notice {
        return notice.clone();
    }
    let Some(row) = state.row() else { return (Tone::default(), String::new()) };
    match row.run() {
        Some(id) => (Tone::Quiet, format!("Run {}: {}", short_id(id), row.why)),
        None => (Tone::Quiet, format!("Not started: {}", row.why)),
    }
}

/// The screenful of the list that holds the selected task.
fn list(state: &State, area: Rect) -> Vec<Line<'static>> {
    let height = usize::from(area.height).max(1);
    let first = state.selected / height * height;
    let rows: Vec<_> = state.listing.rows.iter().skip(first).take(height).collect();
    let columns = Columns::for_rows(&rows, area.width.into());
    rows.iter()
        .enumerate()
        .map(|(index, row)| columns.line(row, first + index == state.selected))
        .collect()
}

/// The width of each column of the list.
struct Columns {
    place: usize,
    task: usize,
    why: usize,
    figures: usize,
    age: usize,
}

impl Columns {
    fn for_rows(rows: &[&RunRow], width: usize) -> Self {
        let widest =
            |cell: fn(&RunRow) -> &str| rows.iter().map(|row| cell(row).width()).max().unwrap_or(0);
        let place = widest(|row| &row.place).min(width / 6);
        let age = widest(|row| &row.age);
        let figures = if width < 70 { 0 } else { widest(|row| &row.figures) };

        // The task and its reason share the rest, and the task may always have half of it.
        let room = width.saturating_sub(place + age + figures + 10);
        let task =
            widest(|row| &row.task).min(room.saturating_sub(widest(|row| &row.why)).max(room / 2));
        Self { place, task, why: room - task, figures, age }
    }

    fn line(&self, row: &RunRow, is_selected: bool) -> Line<'static> {
        let mark = match row.activity {
            Activity::Waiting | Activity::Suspended | Activity::Doubtful => theme::WARNING,
            Activity::Stuck => theme::BAD,
            Activity::Working => theme::ACCENT,
            Activity::Done => theme::GOOD,
            Activity::NotStarted | Activity::Stopped | Activity::Empty => theme::QUIET,
        };
        let why = if row.activity <= Activity::Working { mark } else { theme::QUIET };
        let cell = |text: &str, width, style: Style| {
            let style = if is_selected { theme::SELECTED } else { style };
            Span::styled(pad(fit(text, width), width + 2), style)
        };
        Line::from(vec![
            Span::styled(format!("{} ", row.activity.symbol()), mark),
            cell(&row.place, self.place, theme::QUIET),
            cell(&row.task, self.task, theme::PLAIN),
            cell(&row.why, self.why, why),
            cell(&row.figures, self.figures, theme::PLAIN),
            cell(&row.age, self.age, theme::QUIET),
        ])
    }
}

fn typing_line(state: &State, area: Rect, buffer: &mut Buffer) {
    Line::styled("›", theme::ACCENT).render(area, buffer);
    let area = Rect { x: area.x + 2, width: area.width.saturating_sub(2), ..area }
        .intersection(buffer.area);
    if !state.line.is_empty() {
        let mut line = state.line.clone();
        line.set_cursor_line_style(theme::PLAIN);
        return line.render(area, buffer);
    }
    let hint = match (&state.note_for, &state.listing.here) {
        (Some(row), _) => format!("Follow up on \"{}\" …", row.task),
        (None, Some(here)) => {
            format!("New task in {}, to land as a commit …", format::from_home(here))
        }
        (None, None) => "To start a task, open the inbox in a git repository.".into(),
    };
    Line::styled(fit(&hint, area.width.into()), theme::QUIET).render(area, buffer);
}

fn keys(state: &State) -> Vec<(String, &'static str)> {
    if !state.line.is_empty() || state.note_for.is_some() {
        let does = if state.note_for.is_some() { "send the note" } else { "start the task" };
        return vec![("Enter".into(), does), ("Esc".into(), "clear")];
    }

    let mut keys = Vec::new();
    if state.discarded.is_some() {
        keys.push(("Ctrl-B".into(), Act::BringBack.name()));
    }
    if let Some(row) = state.row() {
        if row.run().is_some() {
            keys.push(("Enter".into(), "open"));
        }
        for shortcut in SHORTCUTS.iter().filter(|shortcut| row.acts.contains(&shortcut.act)) {
            keys.push((shortcut.key_name(), shortcut.act.name()));
        }
    }
    keys.push(("?".into(), "keys"));
    keys.push(("Ctrl-C".into(), "close"));
    keys
}

fn hints(keys: &[(String, &str)]) -> Line<'static> {
    let mut line = Line::default();
    for (key, does) in keys {
        line.push_span(Span::styled(key.clone(), theme::ACCENT));
        line.push_span(Span::styled(format!(" {does}  "), theme::QUIET));
    }
    line
}
