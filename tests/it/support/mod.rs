//! What the tests share.

mod sandbox;
mod server;

pub use sandbox::*;
pub use server::*;
