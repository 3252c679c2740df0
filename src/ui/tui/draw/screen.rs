//! The whole frame.

use ratatui::buffer::Buffer;
use ratatui::widgets::{Paragraph, Widget, Wrap};

use super::{footer, header, panes, sidebar};
use crate::ui::tui::layout::{Areas, SMALLEST, is_too_small};
use crate::ui::tui::state::State;

/// Draws the whole screen, or only a request for more room if the window is too small.
pub(in crate::ui::tui) fn draw(state: &State, buffer: &mut Buffer) {
    if is_too_small(state.size) {
        let doing = if state.prompt.is_some() { "A card is waiting." } else { "Working." };
        let text = format!("{doing} Enlarge the window to {}×{}.", SMALLEST.width, SMALLEST.height);
        return Paragraph::new(text).wrap(Wrap { trim: true }).render(buffer.area, buffer);
    }
    let areas = Areas::of(state);
    header::draw(state, areas.header, buffer);
    sidebar::draw(state, &areas, buffer);
    panes::draw(state, &areas, buffer);
    footer::draw(state, &areas, buffer);
}
