//! The approval page: a card as HTML on loopback, and its answer as a form.
//!
//! A run's own [`Page`] stands beside its terminal's front end, and the runner takes the first answer
//! from either. A [`Site`] lists many runs at one address, and leads to such a page for each.
//! [`guard`] decides who may ask. [`show`] serves a GET and [`answer`] a POST, both from the run's
//! [`context`], and [`html`] draws the result.

mod answer;
mod beside;
mod block;
mod change;
mod chat;
mod context;
mod guard;
mod html;
mod list;
mod question;
mod server;
mod show;
mod site;
mod state;

pub(super) use beside::Page;
pub(crate) use list::Front;
pub(crate) use site::Site;
