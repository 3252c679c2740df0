//! What a person can say at a card.
//!
//! `table` has a row for each [`Word`](crate::protocol::Word): its spelling, what follows it, and
//! for a word that both drivers share, when a card offers it and what it does. A driver calls
//! [`offer`] as it makes a card, and [`Scope::act_on`](super::Scope::act_on) or [`act_of`] with the
//! answer. So a new word needs a variant, a row and its two functions, and no change to a driver.

mod arrange;
mod carry_out;
mod challenge;
mod comments;
mod context;
mod errands;
mod sentence;
mod table;
mod terms;
mod typed;

pub(crate) use arrange::arrange;
pub(crate) use context::{Errand, Occasion};
pub(crate) use sentence::{Typed, as_a_message, is_a_sentence, parse_typed};
pub(crate) use table::{Act, Argument, act_of, offer};
pub(crate) use terms::IN_PLACE;
pub(crate) use typed::{ANSWER_LIMIT, after_name, parse_answer};
