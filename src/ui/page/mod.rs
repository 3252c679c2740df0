//! The approval page: a card as HTML on loopback, and its answer as a form.
//!
//! A run's own [`Page`] stands beside its terminal's front end, and the runner takes the first answer
//! from either. A [`Site`] lists many runs at one address, and leads to such a page for each.
//! [`guard`] decides who may ask, [`routes`] answers from the [`state`], and [`html`] draws.

mod beside;
mod change;
mod chat;
mod guard;
mod html;
mod list;
mod routes;
mod server;
mod site;
mod state;

pub(super) use beside::Page;
pub(crate) use list::Front;
pub(crate) use site::Site;
