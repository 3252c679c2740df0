//! The main pane, with its tabs, and whatever stands beside it.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Paragraph, Widget};

use super::header::spent;
use crate::protocol::Id;
use crate::text::count;
use crate::ui::fit::{fit, fit_end};
use crate::ui::tui::content::{Pager, Seat};
use crate::ui::tui::layout::{Areas, text_area};
use crate::ui::tui::state::{Pane, State};
use crate::ui::tui::theme;
use crate::ui::wording::time_spent;

/// A frame with rows in it.
struct Window<'a> {
    title: Line<'a>,
    /// For the bottom edge.
    caption: String,
    /// With none, or an empty one, `otherwise` is shown.
    pager: Option<&'a Pager>,
    otherwise: &'static str,
}

pub(super) fn draw(state: &State, areas: &Areas, buffer: &mut Buffer) {
    let tabs = tabs(state, areas.pane.width);
    let window =
        |pager, otherwise| Window { title: tabs.clone(), caption: String::new(), pager, otherwise };
    let window = match (&state.help, state.pane) {
        (Some(help), _) => {
            Window { title: label("Keys", theme::SELECTED).into(), ..window(Some(help), "") }
        }
        (_, Pane::Chat) => window(Some(&state.chat), ""),
        (_, Pane::Step) => window(Some(&state.step), "No step has begun yet."),
        (_, Pane::Evidence) => window(Some(&state.evidence), "There is no evidence yet."),
        (_, Pane::Diff) => Window { title: tabs, ..diff(state, areas.pane) },
        (_, Pane::Output) if areas.seats.len() > 1 => {
            tabs.render(areas.pane.inner(Margin::new(1, 0)), buffer);
            for ((id, seat), area) in state.seats.iter().zip(&areas.seats) {
                output(state, id, seat, *area).draw(state, *area, buffer);
            }
            return;
        }
        (_, Pane::Output) => match state.seats.iter().next() {
            Some((id, seat)) => {
                let caption = seat.label.clone().unwrap_or_default();
                Window { title: tabs, caption, ..output(state, id, seat, areas.pane) }
            }
            None => window(None, "No worker or command has run yet."),
        },
    };
    window.draw(state, areas.pane, buffer);
    if let Some(area) = areas.companion {
        diff(state, area).draw(state, area, buffer);
    }
    let focused = state.seats.focused().and_then(|(position, _)| state.seats.iter().nth(position));
    if let Some((area, (id, seat))) = areas.output.zip(focused) {
        output(state, id, seat, area).draw(state, area, buffer);
    }
}

fn label(text: &str, style: Style) -> Span<'static> {
    Span::styled(format!(" {text} "), style)
}

fn tabs(state: &State, width: u16) -> Line<'static> {
    let counts = state.diffs.page().filter(|page| !page.counts.is_empty() && width >= 50);
    let name = |pane| match (pane, counts) {
        (Pane::Diff, Some(page)) => format!("Diff {}", page.counts),
        _ => format!("{pane:?}"),
    };
    let style = |pane| if pane == state.pane { theme::SELECTED } else { theme::PLAIN };
    Pane::ALL.into_iter().map(|pane| label(&name(pane), style(pane))).collect()
}

fn diff(state: &State, area: Rect) -> Window<'_> {
    let (name, page) = (state.diffs.name(), state.diffs.page());
    let file = page.filter(|page| page.files.len() > 1).map(|page| {
        let index = page.current_file();
        let (path, room) = (&page.files[index].path, usize::from(area.width).saturating_sub(56));
        let path = if room < 12 { String::new() } else { fit_end(path, room) };
        format!(" · file {}/{} {path}", index + 1, page.files.len())
    });
    Window {
        title: label("Diff", theme::PLAIN).into(),
        caption: format!("{}{}", name.unwrap_or_default(), file.unwrap_or_default().trim_end()),
        pager: page.map(|page| &page.pager),
        otherwise: if name.is_some() { "Reading the diff…" } else { "Nothing has changed yet." },
    }
}

fn output<'a>(state: &State, id: Id, seat: &'a Seat, area: Rect) -> Window<'a> {
    let running = state.view.running.iter().find(|running| running.id == id);
    let time = running.map_or("ended".into(), |running| time_spent(running, state.elapsed_ms()));
    let name =
        fit(seat.label.as_deref().unwrap_or_default(), usize::from(area.width).saturating_sub(4));
    Window {
        title: label(
            &name,
            match state.seats.focused() {
                Some((_, focus)) if focus == id => theme::SELECTED,
                _ => theme::PLAIN,
            },
        )
        .into(),
        caption: [time].into_iter().chain(spent(seat.usage)).collect::<Vec<_>>().join("  "),
        pager: Some(&seat.pager),
        otherwise: if running.is_some() { "No output so far." } else { "It printed nothing." },
    }
}

impl Window<'_> {
    fn draw(self, state: &State, area: Rect, buffer: &mut Buffer) {
        let inside = text_area(area);
        let size = inside.as_size();
        let pager = self.pager.filter(|pager| pager.len() > 0);
        let mut place = Line::default().right_aligned();
        if let Some(pager) = pager {
            if pager.top(size) > (0, 0) {
                place.push_span(Span::styled(
                    format!(" ↑ {} ", pager.top(size).0.max(1)),
                    theme::QUIET,
                ));
            }
            if let below @ 1.. = pager.below(size) {
                place.push_span(Span::styled(
                    format!(" ↓ {} ", count(below, "more line")),
                    theme::WARNING,
                ));
            }
        }
        let caption = fit(&self.caption, usize::from(area.width).saturating_sub(place.width() + 4));
        let mut block =
            Block::bordered().border_type(BorderType::Rounded).border_style(theme::QUIET);
        if !caption.is_empty() {
            block = block.title_bottom(label(&caption, theme::PLAIN));
        }
        block
            .title_style(theme::PLAIN.not_dim())
            .title(self.title)
            .title_bottom(place)
            .render(area, buffer);
        let pattern = state.search.as_ref().and_then(|search| search.pattern.as_ref());
        let lines = match pager {
            Some(pager) => pager.lines(size, pattern),
            None => vec![Line::styled(self.otherwise, theme::QUIET)],
        };
        Paragraph::new(lines).render(inside, buffer);
        if let Some(line) =
            pager.filter(|_| state.pane == Pane::Diff).and_then(|it| it.cursor_line(size))
        {
            buffer.set_string(inside.x - 1, inside.y + line as u16, "▶", theme::ACCENT);
        }
    }
}
