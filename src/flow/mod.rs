//! Team workflows: the file that describes one, and the rules that run it. Nothing here does I/O.

pub(crate) mod built_in;
pub(crate) mod family;
pub(crate) mod file;
pub(crate) mod ticket;
