//! The approval page: a card as HTML on loopback, and its answer as a form.
//!
//! It stands beside a terminal's front end, and the runner takes the first answer from either.
//! [`guard`] decides who may ask, [`routes`] answers them from the [`board`], and [`html`] draws.

mod board;
mod guard;
mod html;
mod routes;
mod server;

pub(super) use server::Page;
