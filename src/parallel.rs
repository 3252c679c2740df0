//! Doing two things at once, where each mostly waits for a process or the disk.

use std::{panic, thread};

pub(crate) fn both<A: Send, B>(
    one: impl FnOnce() -> A + Send,
    other: impl FnOnce() -> B,
) -> (A, B) {
    thread::scope(|scope| {
        let (one, other) = (scope.spawn(one), other());
        (one.join().unwrap_or_else(|panic| panic::resume_unwind(panic)), other)
    })
}
