//! What the tests share.

mod agents;
mod background;
mod detached;
mod pty;
mod sandbox;
mod server;
mod sweep;
mod team;

pub use agents::*;
pub use background::*;
pub use pty::*;
pub use sandbox::*;
pub use server::*;
pub use sweep::*;
pub use team::*;
