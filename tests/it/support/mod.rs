//! The harness that the tests share.
//!
//! A test starts from a [`Sandbox`], which is a throw-away home and repository. It scripts an agent
//! there, runs the real binary, and asserts on the [`Ran`] that comes back. The other files add
//! ways to run it (in the background, detached, on a terminal) and stand-ins for what it talks to
//! (agents, models, servers).

mod agents;
mod background;
mod detached;
mod pty;
mod sandbox;
mod server;
mod sweep;
mod team;

pub use agents::{OPENCODE_MODEL, ScriptedModel};
pub use background::{Background, Lifeline};
pub use pty::{END, ESC, HOME, LEFT, Pty, RIGHT, UP, paste};
pub use sandbox::{
    BINARY, BUG, CLOCK_RATE, CODEX_SUCCESS, FIX, LOOP, Ran, Sandbox, WRONG_FIX, assert_has,
    assert_lacks, json_lines, wait_until,
};
pub use server::{ACTIONS, KEY, Received, Response, Server, decision};
pub use sweep::{KILL_AFTER, Sweep, number_from};
pub use team::{
    DRIVERS, MEND, PIXEL, STEP_LOOP, WORKFLOW_OF_ONE, approving, meet, pixel, review, say,
};
