//! The timeline, the model's answer, the seats and the checks; or, beside a diff, its files.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::symbols::border;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Paragraph, Widget};
use unicode_width::UnicodeWidthStr;

use super::header::usage_text;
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

/// Draws the lists at the left of the screen, if there is room for them.
pub(super) fn draw(state: &State, areas: &Areas, buffer: &mut Buffer) {
    let area = areas.sidebar;
    if area.is_empty() {
        return;
    }
    let view = &state.view;
    let width = usize::from(area.width - 4);
    let first = files(state, width).unwrap_or_else(|| steps(state, width));
    let max_height = usize::from(area.height / 3);
    let model = view.model.iter().flat_map(|model| model_lines(model, width)).take(max_height - 1);
    let checks = view.checks.iter().map(|check| (check.mark, &check.name, &check.note));
    let first_failure = view.checks.iter().position(|check| check.mark == Mark::Failed);
    let mut others = vec![
        List { title: "Model", lines: model.collect(), focus: 0 },
        List { title: "Checks", lines: marked(checks, width), focus: first_failure.unwrap_or(0) },
    ];
    others.retain(|list| !list.lines.is_empty());
    let mut heights: Vec<_> =
        others.iter().map(|list| (list.lines.len() + 1).min(max_height)).collect();

    // The seats get only room that is left over. The Evidence pane always has them.
    let used = first.lines.len() + 2 + heights.iter().sum::<usize>();
    if !view.seats.is_empty() && used + view.seats.len() < area.height.into() {
        let lines = view.seats.iter().map(|seat| seat_line(seat, width)).collect();
        others.insert(0, List { title: "Seats", lines, focus: 0 });
        heights.insert(0, view.seats.len() + 1);
    }

    let mut constraints = vec![Fill(1)];
    constraints.extend(heights.into_iter().map(|height| Length(height as u16)));
    constraints.push(Length(1));
    let rows = Layout::vertical(constraints).split(area);
    for (index, list) in [first].into_iter().chain(others).enumerate() {
        // Each frame's last line is drawn over by the next frame's first.
        let frame = Rect { height: rows[index].height + 1, ..rows[index] };
        let joined = border::Set { top_left: "├", top_right: "┤", ..border::ROUNDED };
        draw_list(list, if index == 0 { border::ROUNDED } else { joined }, frame, buffer);
    }
}

fn draw_list(list: List, border: border::Set, frame: Rect, buffer: &mut Buffer) {
    let inside = frame.inner(Margin::new(2, 1));
    let height = usize::from(inside.height);
    let all = list.lines.len();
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
    let names: Vec<_> = steps.iter().map(|step| step_name(step, width)).collect();
    let rows = steps.iter().zip(&names).map(|(step, name)| (step.mark, name, &step.detail));
    let mut lines = marked(rows, width);

    let focus = state.step_index().unwrap_or(0);
    if state.pane == Pane::Step
        && let Some(line) = lines.get_mut(focus)
    {
        *line = Span::styled(pad(line.to_string(), width), theme::SELECTED).into();
    }
    for (line, rail) in lines.iter_mut().zip(rails) {
        line.spans.insert(0, Span::styled(rail, theme::QUIET));
    }
    List { title: "Steps", lines, focus }
}

/// A step's name within `width`. A long name gives way to its count of rounds.
fn step_name(step: &StepRow, width: usize) -> String {
    let (name, rounds) = step.label.split_at(step.label.rfind(" ↺").unwrap_or(step.label.len()));
    fit(&format!("{}{name}", step.bracket), width.saturating_sub(rounds.width() + 2)) + rounds
}

/// A mark, a name and a note on each line, with the notes in a column where they can be.
fn marked<'a>(
    rows: impl Iterator<Item = (Mark, &'a String, &'a String)> + Clone,
    width: usize,
) -> Vec<Line<'static>> {
    let widths = rows.clone().map(|(_, name, _)| name.width());
    let column = widths.max().unwrap_or(0).min(width / 2 - 2);
    let mut lines = Vec::new();
    for (mark, name, note) in rows {
        let name = pad(fit(name, width - 2), column);
        let room = width.saturating_sub(name.width() + 3);
        let note = if room < note.width().min(LEAST_NOTE) { "" } else { note };
        lines.push(Line::from(vec![
            Span::styled(format!("{} ", mark.symbol()), theme::mark(mark)),
            Span::raw(name),
            Span::styled(format!(" {}", fit(note, room)), theme::QUIET),
        ]));
    }
    lines
}

/// A seat with as much of its calls, tokens and cost as fits, the cost last to go.
fn seat_line(seat: &SeatRow, width: usize) -> Line<'static> {
    let mut facts = Vec::new();
    if seat.calls > 0 {
        facts.push(count(seat.calls as usize, "call"));
    }
    facts.extend(usage_text(Usage { cost_usd: None, ..seat.usage }));
    facts.extend(seat.usage.cost_usd.map(format::cost));

    let name = fit(&seat.name, width * 2 / 3);
    let room = width - name.width() - 1;
    let mut notes = (0..facts.len()).map(|dropped| facts[dropped..].join("  "));
    let note = notes.find(|note| note.width() <= room).unwrap_or_default();
    Line::from_iter([Span::raw(name), Span::styled(format!(" {note:>room$}"), theme::QUIET)])
}

/// The files of the diff, while the Diff pane is open.
fn files(state: &State, width: usize) -> Option<List> {
    if state.pane != Pane::Diff {
        return None;
    }
    let page = state.diffs.page()?;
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
    let likely = model.options.iter().take(3).filter(|(_, chance)| *chance >= 0.05);
    let mut lines: Vec<_> = likely.map(|(name, chance)| bar(name, *chance, width)).collect();
    let gauges = gauge_lines(&model.gauges, width);
    lines.extend(gauges.into_iter().map(|line| Line::styled(line, theme::QUIET)));
    lines
}

/// An action's name, and its probability as a bar and as a number.
fn bar(name: &str, chance: f64, width: usize) -> Line<'static> {
    const NAME: usize = "SEARCH_REPO".len();
    let cells = width.saturating_sub(NAME + " ".len() + " 1.00".len());
    let filled = ((chance * cells as f64).round() as usize).min(cells);
    Line::from(vec![
        Span::raw(pad(fit(name, NAME), NAME + 1)),
        Span::styled("━".repeat(filled), theme::ACCENT),
        Span::styled("─".repeat(cells - filled), theme::QUIET),
        Span::raw(format!(" {chance:.2}")),
    ])
}

/// The gauges, as many on each line as fit.
fn gauge_lines(gauges: &[(String, f64)], width: usize) -> Vec<String> {
    // Highest first, since a short window has room for only some.
    let mut gauges: Vec<_> = gauges.iter().collect();
    gauges.sort_by(|(_, one), (_, other)| other.total_cmp(one));

    let mut lines: Vec<String> = Vec::new();
    for (name, value) in gauges {
        let gauge = fit(&format!("{name} {value:.2}"), width);
        match lines.last_mut() {
            Some(line) if line.width() + 2 + gauge.width() <= width => {
                *line += &format!("  {gauge}");
            }
            _ => lines.push(gauge),
        }
    }
    lines
}
