//! What is drawn, and what may be said back. A front end draws a [`View`] and returns answers; it
//! holds no rule, so front ends cannot disagree.

mod answer;
mod describe;
pub(crate) mod format;
mod front_end;
mod inbox;
mod model;
mod next_steps;
mod review;

pub(crate) use answer::*;
pub(crate) use describe::*;
pub(crate) use front_end::*;
pub(crate) use inbox::*;
pub(crate) use model::*;
pub(crate) use next_steps::*;
pub(crate) use review::*;
