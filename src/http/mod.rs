//! Bounded requests: no redirect is followed, no body is unlimited, and no wait outlasts a cancel.
//!
//! A [`Client`] sends a [`Request`], and gives a [`Response`] or a [`Fault`]. Sending is async, so
//! a thread drives it with [`block_on`] or [`until_cancelled`].

mod blocking;
mod client;
mod response;

pub(crate) use blocking::{block_on, until_cancelled};
pub(crate) use client::{Client, Fault, Request};
pub(crate) use response::{Keep, Response};
