//! What both drivers share. Nothing here does I/O.

mod driver;

pub(crate) use driver::*;
