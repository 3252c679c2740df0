//! The screen, as a function of the state.

mod footer;
mod header;
mod panes;
mod rails;
mod screen;
mod sidebar;

pub(super) use header::window_title;
pub(super) use screen::draw;
