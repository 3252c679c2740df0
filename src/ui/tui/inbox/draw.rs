//! The inbox as a title line, the list, the selected run's whole reason, and a line to type on.

use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget, Wrap};
use unicode_width::UnicodeWidthStr;

use super::state::{KEYS, State};
use crate::protocol::Tone;
use crate::text::{safe_line, short_id};
use crate::ui::fit::{fit, pad};
use crate::ui::tui::theme;
use crate::view::{Act, Activity, HOW_TO_BEGIN, RunRow, format};

/// Two lines of detail, the line to type on, and the keys.
const FOOTER: u16 = 4;

pub(super) fn body(size: Size) -> Rect {
    Rect::new(1, 2, size.width.saturating_sub(2), size.height.saturating_sub(2 + FOOTER))
}

pub(super) fn draw(state: &State, buffer: &mut Buffer) {
    let (body, screen) = (body(state.size), buffer.area);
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

    let about = state.row().map(|row| match row.run() {
        Some(id) => (Tone::Quiet, format!("Run {}: {}", short_id(id), row.why)),
        None => (Tone::Quiet, format!("Not started: {}", row.why)),
    });
    let (tone, detail) = state.notice.clone().or(about).unwrap_or_default();
    let detail = Paragraph::new(safe_line(&detail.replace('\n', " "))).style(theme::tone(tone));
    detail.wrap(Wrap { trim: true }).render(lines(body.bottom(), 2), buffer);
    typing_line(state, lines(body.bottom() + 2, 1), buffer);
    hints(&keys(state)).render(lines(body.bottom() + 3, 1), buffer);
}

fn list(state: &State, area: Rect) -> Vec<Line<'static>> {
    let (height, width) = (usize::from(area.height).max(1), usize::from(area.width));
    let first = state.selected / height * height;
    let shown = || state.listing.rows.iter().skip(first).take(height);
    let widest =
        |cell: fn(&RunRow) -> &str| shown().map(|row| cell(row).width()).max().unwrap_or(0);
    let (place, age) = (widest(|row| &row.place).min(width / 6), widest(|row| &row.age));
    let figures = if width < 70 { 0 } else { widest(|row| &row.figures) };
    let room = width.saturating_sub(place + age + figures + 10);
    let task =
        widest(|row| &row.task).min(room.saturating_sub(widest(|row| &row.why)).max(room / 2));
    let line = |(at, row): (usize, &RunRow)| {
        let mark = match row.activity {
            Activity::Waiting | Activity::Suspended | Activity::Doubtful => theme::WARNING,
            Activity::Stuck => theme::BAD,
            Activity::Working => theme::ACCENT,
            Activity::Done => theme::GOOD,
            Activity::NotStarted | Activity::Stopped | Activity::Empty => theme::QUIET,
        };
        let why = if row.activity <= Activity::Working { mark } else { theme::QUIET };
        let style =
            |style: Style| if first + at == state.selected { theme::SELECTED } else { style };
        let cell =
            |text: &str, width, own| Span::styled(pad(fit(text, width), width + 2), style(own));
        Line::from(vec![
            Span::styled(format!("{} ", row.activity.symbol()), mark),
            cell(&row.place, place, theme::QUIET),
            cell(&row.task, task, theme::PLAIN),
            cell(&row.why, room - task, why),
            cell(&row.figures, figures, theme::PLAIN),
            cell(&row.age, age, theme::QUIET),
        ])
    };
    shown().enumerate().map(line).collect()
}

fn typing_line(state: &State, area: Rect, buffer: &mut Buffer) {
    Line::styled("›", theme::ACCENT).render(area, buffer);
    let area = Rect { x: area.x + 2, width: area.width.saturating_sub(2), ..area }
        .intersection(buffer.area);
    let hint = match (&state.note_for, &state.listing.here) {
        _ if !state.line.is_empty() => {
            let mut line = state.line.clone();
            line.set_cursor_line_style(theme::PLAIN);
            return line.render(area, buffer);
        }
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
    let acts =
        KEYS.iter().filter(|(act, ..)| state.row().is_some_and(|row| row.acts.contains(act)));
    let acts = acts.map(|(act, key, _)| (format!("Ctrl-{}", key.to_ascii_uppercase()), act.name()));
    let open = state.row().and_then(RunRow::run).map(|_| ("Enter".into(), "open"));
    let bring_back = state.discarded.as_ref().map(|_| ("Ctrl-B".into(), Act::BringBack.name()));
    bring_back
        .into_iter()
        .chain(open)
        .chain(acts)
        .chain([("?".into(), "keys"), ("Ctrl-C".into(), "close")])
        .collect()
}

fn hints(keys: &[(String, &str)]) -> Line<'static> {
    let spans = |(key, does): &(String, &str)| {
        [Span::styled(key.clone(), theme::ACCENT), Span::styled(format!(" {does}  "), theme::QUIET)]
    };
    keys.iter().flat_map(spans).collect()
}
