//! Team workflows: the file that describes one, and the rules that run it. Nothing here does I/O.

pub(crate) mod file;
