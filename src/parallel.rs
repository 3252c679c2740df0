//! Doing two things at once, where each mostly waits for a process or the disk.

use std::{panic, thread};

/// Runs `one` on a new thread and `other` on this one, and returns both results. A panic is passed
/// on.
pub(crate) fn both<A: Send, B>(
    one: impl FnOnce() -> A + Send,
    other: impl FnOnce() -> B,
) -> (A, B) {
    thread::scope(|scope| {
        let thread = scope.spawn(one);
        let second = other();
        let first = thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
        (first, second)
    })
}
