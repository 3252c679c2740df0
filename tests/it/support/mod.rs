//! What the tests share.

mod agents;
mod background;
mod sandbox;
mod server;

pub use agents::*;
pub use background::*;
pub use sandbox::*;
pub use server::*;
