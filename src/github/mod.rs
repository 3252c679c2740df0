//! Reading a GitHub issue with its newest comments.

mod api;
mod issue;

pub(crate) use issue::read;
