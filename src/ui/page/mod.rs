//! The approval page: a card as HTML on loopback, and its answer as a form.
//!
//! It stands beside a terminal's front end, and the runner takes the first answer from either.
//! [`guard`] decides who may ask, [`routes`] answers from the [`state`], and [`html`] draws.

mod change;
mod guard;
mod html;
mod routes;
mod server;
mod state;

pub(super) use server::Page;
