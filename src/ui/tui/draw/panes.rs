//! The main pane, with its tabs, and whatever stands beside it.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect, Size};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Paragraph, Widget};
use strum::VariantArray;

use super::header::usage_text;
use crate::protocol::Id;
use crate::text::count;
use crate::ui::fit::{fit, fit_end};
use crate::ui::tui::content::{Output, Pager};
use crate::ui::tui::layout::{Areas, text_area};
use crate::ui::tui::state::{Pane, State};
use crate::ui::tui::theme;
use crate::ui::wording::time_spent;

/// A frame with rows in it.
struct Window<'a> {
    title: Line<'a>,
    /// For the bottom edge.
    caption: String,
    /// With none, or an empty one, the placeholder is shown.
    pager: Option<&'a Pager>,
    placeholder: &'static str,
}

/// Draws the pane that is open, and any diff or output that stands with it.
pub(super) fn draw(state: &State, areas: &Areas, buffer: &mut Buffer) {
    let tabs = tabs(state, areas.pane.width);
    if state.help.is_none() && state.pane == Pane::Output && areas.output_frames.len() > 1 {
        tabs.render(areas.pane.inner(Margin::new(1, 0)), buffer);
        for ((id, output), area) in state.outputs.iter().zip(&areas.output_frames) {
            output_window(state, id, output, *area).draw(state, *area, buffer);
        }
        return;
    }

    main_window(state, tabs, areas.pane).draw(state, areas.pane, buffer);
    if let Some(area) = areas.companion {
        diff_window(state, area).draw(state, area, buffer);
    }
    if let Some(area) = areas.output
        && let Some((position, _)) = state.outputs.focused()
        && let Some((id, output)) = state.outputs.iter().nth(position)
    {
        output_window(state, id, output, area).draw(state, area, buffer);
    }
}

fn main_window<'a>(state: &'a State, tabs: Line<'a>, area: Rect) -> Window<'a> {
    if let Some(help) = &state.help {
        return Window::new(label("Keys", theme::SELECTED).into(), Some(help), "");
    }
    match state.pane {
        Pane::Chat => Window::new(tabs, Some(&state.chat), ""),
        Pane::Step => Window::new(tabs, Some(&state.step), "No step has begun yet."),
        Pane::Evidence => Window::new(tabs, Some(&state.evidence), "There is no evidence yet."),
        Pane::Diff => Window { title: tabs, ..diff_window(state, area) },
        Pane::Output => match state.outputs.iter().next() {
            Some((id, output)) => {
                let caption = output.label.clone().unwrap_or_default();
                Window { title: tabs, caption, ..output_window(state, id, output, area) }
            }
            None => Window::new(tabs, None, "No agent or command has run yet."),
        },
    }
}

fn label(text: &str, style: Style) -> Span<'static> {
    Span::styled(format!(" {text} "), style)
}

fn tabs(state: &State, width: u16) -> Line<'static> {
    let mut line = Line::default();
    for &pane in Pane::VARIANTS {
        let name = match state.diffs.page() {
            Some(page) if pane == Pane::Diff && !page.counts.is_empty() && width >= 50 => {
                format!("{pane} {}", page.counts)
            }
            _ => pane.to_string(),
        };
        let style = if pane == state.pane { theme::SELECTED } else { theme::PLAIN };
        line.push_span(label(&name, style));
    }
    line
}

fn diff_window(state: &State, area: Rect) -> Window<'_> {
    let name = state.diffs.name();
    let page = state.diffs.page();
    let mut caption = name.unwrap_or_default().to_owned();
    if let Some(page) = page
        && page.files.len() > 1
    {
        let index = page.current_file();
        let room = usize::from(area.width).saturating_sub(56);
        let path = if room < 12 { String::new() } else { fit_end(&page.files[index].path, room) };
        caption += format!(" · file {}/{} {path}", index + 1, page.files.len()).trim_end();
    }
    Window {
        title: label("Diff", theme::PLAIN).into(),
        caption,
        pager: page.map(|page| &page.pager),
        placeholder: if name.is_some() {
            "Reading the diff…"
        } else {
            "Nothing has changed yet."
        },
    }
}

fn output_window<'a>(state: &State, id: Id, output: &'a Output, area: Rect) -> Window<'a> {
    let running = state.view.running.iter().find(|running| running.id == id);
    let mut caption = match running {
        Some(running) => time_spent(running, state.elapsed_ms()),
        None => "ended".into(),
    };
    if let Some(usage) = usage_text(output.usage) {
        caption += &format!("  {usage}");
    }
    let name =
        fit(output.label.as_deref().unwrap_or_default(), usize::from(area.width).saturating_sub(4));
    let has_focus = state.outputs.focused().is_some_and(|(_, focus)| focus == id);
    let style = if has_focus { theme::SELECTED } else { theme::PLAIN };
    Window {
        title: label(&name, style).into(),
        caption,
        pager: Some(&output.pager),
        placeholder: if running.is_some() { "No output so far." } else { "It printed nothing." },
    }
}

/// How many rows are out of sight above and below, for a frame's bottom edge.
fn scroll_marks(pager: &Pager, size: Size) -> Line<'static> {
    let mut marks = Line::default().right_aligned();
    let top = pager.top(size);
    if top > (0, 0) {
        marks.push_span(label(&format!("↑ {}", top.0.max(1)), theme::QUIET));
    }
    let below = pager.below(size);
    if below > 0 {
        marks.push_span(label(&format!("↓ {}", count(below, "more line")), theme::WARNING));
    }
    marks
}

impl<'a> Window<'a> {
    fn new(title: Line<'a>, pager: Option<&'a Pager>, placeholder: &'static str) -> Self {
        Self { title, caption: String::new(), pager, placeholder }
    }

    fn draw(self, state: &State, area: Rect, buffer: &mut Buffer) {
        let inside = text_area(area);
        let size = inside.as_size();
        let pager = self.pager.filter(|pager| pager.len() > 0);

        let place = match pager {
            Some(pager) => scroll_marks(pager, size),
            None => Line::default().right_aligned(),
        };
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
            None => vec![Line::styled(self.placeholder, theme::QUIET)],
        };
        Paragraph::new(lines).render(inside, buffer);
        if state.pane == Pane::Diff
            && let Some(line) = pager.and_then(|pager| pager.cursor_line(size))
        {
            buffer.set_string(inside.x - 1, inside.y + line as u16, "▶", theme::ACCENT);
        }
    }
}
