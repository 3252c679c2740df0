//! What is drawn, and what may be said back.
//!
//! The runner hands a [`View`] to a [`FrontEnd`], which sends each [`Input`] back through a
//! [`Port`]. A front end holds no rule, so front ends cannot disagree. The wording that they share
//! is here too: [`card_sections`] for a card, [`verdict`] and [`markdown`] for a proof, and
//! [`mod@format`] for numbers. A diff is a [`Review`], and the inbox is a [`Listing`] of [`Runs`].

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

pub(crate) use describe::{
    agent_label, billing, card_sections, describe, describe_challenge, describe_context,
    describe_images, plan_sections,
};
pub(crate) use front_end::{FrontEnd, Input, Port, Trees, Until};
pub(crate) use inbox::{Act, Activity, Cost, HOW_TO_BEGIN, Listing, RunRow, Runs, figures, totals};
pub(crate) use model::{
    CheckRow, Mark, ModelView, Running, SeatRow, StepRow, TranscriptItem, View, WAITING_FOR_YOU,
};
pub(crate) use next_steps::next_steps;
pub(crate) use proposal::{describe_watch, pull_terms_sections};
pub(crate) use review::{
    Annotation, Entry, MORE_CONTEXT, Piece, Review, ReviewFile, ReviewLine, Side, Token,
    WaitingComment,
};
