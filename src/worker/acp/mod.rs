//! A client of the Agent Client Protocol, version 1: JSON-RPC 2.0, one object a line.
//!
//! One call is three requests: `initialize`, a new or a loaded session, and the prompt. A [`Client`]
//! sends them. Meanwhile the agent sends updates, and may ask for [`permission`].

mod client;
mod permission;

pub(super) use client::Client;
