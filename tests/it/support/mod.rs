//! What the tests share.

mod agents;
mod sandbox;
mod server;

pub use agents::*;
pub use sandbox::*;
pub use server::*;
