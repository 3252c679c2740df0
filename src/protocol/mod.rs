//! The stored format: what a driver asks for, and what the journal records.
//!
//! Every type here is written to users' journals. A type may gain a variant, or a field that has a
//! default. Any other change is a new [`JOURNAL_VERSION`], with a migration and a fixture.

mod action;
mod assessment;
mod card;
mod challenge;
mod command;
mod conversation;
mod decision;
mod effect;
mod ending;
mod evaluation;
mod event;
mod evidence;
mod exchange;
mod finding;
mod flow;
mod flow_decision;
mod issue;
mod leak;
mod limit;
mod proof;
mod pull;
mod repo;
mod review;
mod sandbox;
mod setup;
mod slot;
mod step_decision;
mod tree;
mod worker;
mod workflow;

pub(crate) use action::*;
pub(crate) use assessment::*;
pub(crate) use card::*;
pub(crate) use challenge::*;
pub(crate) use command::*;
pub(crate) use conversation::*;
pub(crate) use decision::*;
pub(crate) use effect::*;
pub(crate) use ending::*;
pub(crate) use evaluation::*;
pub(crate) use event::*;
pub(crate) use evidence::*;
pub(crate) use exchange::*;
pub(crate) use finding::*;
pub(crate) use flow::*;
pub(crate) use flow_decision::*;
pub(crate) use issue::*;
pub(crate) use leak::*;
pub(crate) use limit::*;
pub(crate) use proof::*;
pub(crate) use pull::*;
pub(crate) use repo::*;
pub(crate) use review::*;
pub(crate) use sandbox::*;
pub(crate) use setup::*;
pub(crate) use slot::*;
pub(crate) use step_decision::*;
pub(crate) use tree::*;
pub(crate) use worker::*;
pub(crate) use workflow::*;

pub(crate) const JOURNAL_VERSION: u32 = 3;

/// Keeps a field at its default out of stored JSON.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
