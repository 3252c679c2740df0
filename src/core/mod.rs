//! What both drivers share: the one fold of the journal, and the operations over it. Nothing here
//! does I/O.

mod amend;
mod call;
mod check_results;
mod checklist;
mod commands;
mod driver;
mod edits;
mod memos;
mod prompt;
mod proof;
mod record;
mod review;
mod scope;
pub(crate) mod sections;
mod workers;

pub(crate) use amend::*;
pub(crate) use call::*;
pub(crate) use check_results::{CheckResult, CheckStatus, check_results};
pub(crate) use checklist::*;
pub(crate) use commands::*;
pub(crate) use driver::*;
pub(crate) use edits::*;
pub(crate) use memos::*;
pub(crate) use prompt::*;
pub(crate) use proof::*;
pub(crate) use record::*;
pub(crate) use review::*;
pub(crate) use scope::*;
