//! `flow` and `deliver`.
//!
//! A file is loaded with its seats filled ([`catalog`]), becomes a [`team::Team`] with the flags that
//! hold for every ticket, resolves one input into a `Setup`, and is then run ([`launch`]).

mod args;
mod backlog;
mod catalog;
mod demo;
mod given;
mod judge;
mod launch;
mod recast;
mod report;
mod runner;
mod team;

pub(super) use args::{DeliverArgs, FlowArgs, Terms};
pub(super) use demo::rehearse;
pub(super) use launch::{deliver, run};
pub(super) use recast::Recast;
pub(super) use report::{Reporter, next_steps};
pub(super) use runner::{flow_of, take_over};
