//! The terms of a pull request, for any run that is to open one.
//!
//! [`settle`] gives those of a new one, and the other functions of [`route`] change the terms that a
//! run has. [`remotes`] chooses between a fork and its upstream.

mod remotes;
mod route;

pub(super) use remotes::remotes_of;
pub(super) use route::{
    Settlement, WorkToPropose, amended_terms, new_terms_on_resuming, require_open, settle,
    terms_on_resuming,
};
