//! What the tests share.

mod sandbox;

pub use sandbox::*;
