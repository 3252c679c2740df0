//! The timeline, the model's answer, the seats and the checks; or, beside a diff, its files.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::symbols::border;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Paragraph, Widget};
use unicode_width::UnicodeWidthStr;

use super::header::spent;
use super::rails::rails;
use crate::protocol::Usage;
use crate::text::count;
use crate::ui::fit::{fit, fit_end, pad};
use crate::ui::tui::layout::Areas;
use crate::ui::tui::state::{Pane, State};
use crate::ui::tui::theme;
use crate::view::{Mark, ModelView, SeatRow, StepRow, format};

/// A note that is cut shorter than this says nothing.
const LEAST_NOTE: usize = 7;

/// Lines under a title, and the one that must stay in sight.
struct List {
    title: &'static str,
    lines: Vec<Line<'static>>,
    focus: usize,
}

pub(super) fn draw(state: &State, areas: &Areas, buffer: &mut Buffer) {
    let area = areas.sidebar;
    if area.is_empty() {
        return;
    }
    let (view, width) = (&state.view, usize::from(area.width - 4));
    let first = files(state, width).unwrap_or_else(|| steps(state, width));
    let most = usize::from(area.height / 3);
    let model = view.model.iter().flat_map(|model| model_lines(model, width)).take(most - 1);
    let checks = view.checks.iter().map(|check| (check.mark, &check.name, &check.note));
    let worst = view.checks.iter().position(|check| check.mark == Mark::Failed);
    let others = [
        List { title: "Model", lines: model.collect(), focus: 0 },
        List { title: "Checks", lines: marked(checks, width), focus: worst.unwrap_or(0) },
    ];
    let mut others: Vec<_> = others.into_iter().filter(|list| !list.lines.is_empty()).collect();
    let mut heights: Vec<_> = others.iter().map(|list| (list.lines.len() + 1).min(most)).collect();
    // The seats get only room that is left over. The Evidence pane always has them.
    let used = first.lines.len() + 2 + heights.iter().sum::<usize>();
    if !view.seats.is_empty() && used + view.seats.len() < area.height.into() {
        others.insert(0, List { title: "Seats", lines: seat_lines(&view.seats, width), focus: 0 });
        heights.insert(0, view.seats.len() + 1);
    }
    let heights = heights.into_iter().map(|height| Length(height as u16));
    let rows =
        Layout::vertical([Fill(1)].into_iter().chain(heights).chain([Length(1)])).split(area);
    for (index, list) in [first].into_iter().chain(others).enumerate() {
        // Each frame's last line is drawn over by the next frame's first.
        let frame = Rect { height: rows[index].height + 1, ..rows[index] };
        let joined = border::Set { top_left: "├", top_right: "┤", ..border::ROUNDED };
        draw_list(list, if index == 0 { border::ROUNDED } else { joined }, frame, buffer);
    }
}

fn draw_list(list: List, border: border::Set, frame: Rect, buffer: &mut Buffer) {
    let inside = frame.inner(Margin::new(2, 1));
    let (height, all) = (usize::from(inside.height), list.lines.len());
    let first = list.focus.saturating_sub(height / 2).min(all.saturating_sub(height));
    let part = if all > height {
        format!("{}–{} of {all} ", first + 1, first + height)
    } else {
        String::new()
    };
    let title = Span::styled(format!(" {} {part}", list.title), theme::PLAIN.not_dim());
    Block::bordered()
        .border_set(border)
        .border_style(theme::QUIET)
        .title(title)
        .render(frame, buffer);
    Paragraph::new(list.lines.into_iter().skip(first).take(height).collect::<Vec<_>>())
        .render(inside, buffer);
}

fn steps(state: &State, width: usize) -> List {
    let steps = &state.view.steps;
    let rails = rails(steps);
    let width = width - rails.first().map_or(0, |rail| rail.width());
    let name = |step: &StepRow| {
        // A long name gives way to its count of rounds.
        let (name, rounds) =
            step.label.split_at(step.label.rfind(" ↺").unwrap_or(step.label.len()));
        fit(&format!("{}{name}", step.bracket), width.saturating_sub(rounds.width() + 2)) + rounds
    };
    let names: Vec<_> = steps.iter().map(name).collect();
    let rows = steps.iter().zip(&names).map(|(step, name)| (step.mark, name, &step.detail));
    let (mut lines, focus) = (marked(rows, width), state.step_index().unwrap_or(0));
    if let Some(line) = lines.get_mut(focus).filter(|_| state.pane == Pane::Step) {
        *line = Span::styled(pad(line.to_string(), width), theme::SELECTED).into();
    }
    for (line, rail) in lines.iter_mut().zip(rails) {
        line.spans.insert(0, Span::styled(rail, theme::QUIET));
    }
    List { title: "Steps", lines, focus }
}

/// A mark, a name and a note on each line, with the notes in a column where they can be.
fn marked<'a>(
    rows: impl Iterator<Item = (Mark, &'a String, &'a String)> + Clone,
    width: usize,
) -> Vec<Line<'static>> {
    let widths = rows.clone().map(|(_, name, _)| name.width());
    let column = widths.max().unwrap_or(0).min(width / 2 - 2);
    let line = |(mark, name, note): (Mark, &String, &String)| {
        let name = pad(fit(name, width - 2), column);
        let room = width.saturating_sub(name.width() + 3);
        let note = if room < note.width().min(LEAST_NOTE) { "" } else { note };
        Line::from(vec![
            Span::styled(format!("{} ", mark.symbol()), theme::mark(mark)),
            Span::raw(name),
            Span::styled(format!(" {}", fit(note, room)), theme::QUIET),
        ])
    };
    rows.map(line).collect()
}

/// Each seat with as much of its calls, tokens and cost as fits, the cost last to go.
fn seat_lines(seats: &[SeatRow], width: usize) -> Vec<Line<'static>> {
    let line = |seat: &SeatRow| {
        let name = fit(&seat.name, width * 2 / 3);
        let room = width - name.width() - 1;
        let tokens = Usage { cost_usd: None, ..seat.usage };
        let calls = (seat.calls > 0).then(|| count(seat.calls as usize, "call"));
        let cost = seat.usage.cost_usd.map(format::cost);
        let facts: Vec<_> = [calls, spent(tokens), cost].into_iter().flatten().collect();
        let mut notes = (0..facts.len()).map(|dropped| facts[dropped..].join("  "));
        let note = notes.find(|note| note.width() <= room).unwrap_or_default();
        Line::from_iter([Span::raw(name), Span::styled(format!(" {note:>room$}"), theme::QUIET)])
    };
    seats.iter().map(line).collect()
}

fn files(state: &State, width: usize) -> Option<List> {
    let page = state.diffs.page().filter(|_| state.pane == Pane::Diff)?;
    let focus = page.current_file();
    let lines = page.files.iter().enumerate().map(|(index, file)| {
        let (mark, style) = if file.flagged { ("! ", theme::WARNING) } else { ("", theme::PLAIN) };
        let room = width.saturating_sub(mark.len() + file.counts.width() + 1);
        let text = format!("{mark}{} {}", pad(fit_end(&file.path, room), room), file.counts);
        Line::styled(text, if index == focus { theme::SELECTED } else { style })
    });
    Some(List { title: "Files", lines: lines.collect(), focus })
}

fn model_lines(model: &ModelView, width: usize) -> Vec<Line<'static>> {
    const NAME: usize = "SEARCH_REPO".len();
    let cells = width.saturating_sub(NAME + " ".len() + " 1.00".len());
    let options = model.options.iter().take(3).filter(|(_, chance)| *chance >= 0.05);
    let bars = options.map(|(name, chance)| {
        let filled = ((chance * cells as f64).round() as usize).min(cells);
        Line::from(vec![
            Span::raw(pad(fit(name, NAME), NAME + 1)),
            Span::styled("━".repeat(filled), theme::ACCENT),
            Span::styled("─".repeat(cells - filled), theme::QUIET),
            Span::raw(format!(" {chance:.2}")),
        ])
    });
    // Highest first, since a short window has room for only some.
    let mut highest: Vec<_> = model.gauges.iter().collect();
    highest.sort_by(|one, other| other.1.total_cmp(&one.1));
    let mut gauges: Vec<String> = Vec::new();
    for gauge in highest.into_iter().map(|(name, value)| fit(&format!("{name} {value:.2}"), width))
    {
        match gauges.last_mut() {
            Some(line) if line.width() + 2 + gauge.width() <= width => {
                *line += &format!("  {gauge}")
            }
            _ => gauges.push(gauge),
        }
    }
    bars.chain(gauges.into_iter().map(|line| Line::styled(line, theme::QUIET))).collect()
}
