//! Asking a decision model typed questions.
//!
//! An [`Evaluator`] encodes a query (`request`), sends it, and then either explains why the
//! provider turned it down (`denial`) or decodes the reply (`reply`) and checks each answer
//! (`answer`). A reply is accepted as it came or rejected, never repaired. No failure quotes the
//! provider, whose text can echo the request.

mod answer;
mod denial;
mod evaluator;
mod failure;
mod reply;
mod request;

pub(crate) use evaluator::Evaluator;
pub(crate) use request::Limits;

#[cfg(test)]
mod tests;
