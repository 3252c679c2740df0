//! The screen, as a function of the state.
//!
//! [`draw`] paints one whole frame into a buffer, and changes nothing. Each part of the screen has a
//! file, and `layout` says where it goes.

mod footer;
mod header;
mod panes;
mod rails;
mod screen;
mod sidebar;

pub(super) use header::window_title;
pub(super) use screen::draw;
