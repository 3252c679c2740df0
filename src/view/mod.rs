//! What is drawn, and what may be said back. A front end draws a [`View`] and returns answers; it
//! holds no rule, so front ends cannot disagree.

mod challenge;
mod describe;
pub(crate) mod format;
mod front_end;
mod inbox;
pub(crate) mod markdown;
mod model;
mod next_steps;
mod proposal;
mod review;
pub(crate) mod verdict;

pub(crate) use describe::*;
pub(crate) use front_end::*;
pub(crate) use inbox::*;
pub(crate) use model::*;
pub(crate) use next_steps::*;
pub(crate) use proposal::{describe_watch, pull_terms_sections};
pub(crate) use review::*;
