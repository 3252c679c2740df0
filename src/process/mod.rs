//! The only place that starts a child.
//!
//! An agent or a check runs under a keeper, which outlives `dev-agent` if it must and leaves no
//! descendant behind. [`Launch`] starts one, and [`run_command`] does so for the project's own
//! commands, in the sandbox. A trusted program such as git is a plain [`Tool`], and one guard ends
//! those that outlive us. Neither kind has a terminal. [`foreground`] lends it to a program that
//! needs the person.
//!
//! ```text
//! dev-agent ──socket── keeper (own session) ── command (own group) ── descendants
//!     ▲                                            │
//!     └──────────── stdout and stderr ─────────────┘
//! ```

mod ancestry;
mod background;
mod children;
mod command;
mod descendants;
mod environment;
mod guard;
mod keeper;
mod launch;
mod lines;
mod log;
mod os;
mod output_log;
mod sandbox;
mod terminal;
mod tool;

pub(crate) use ancestry::{is_kept, peer_is_kept, peer_is_suspended};
pub(crate) use background::{
    has_a_person, is_in_background, leave_the_terminal, own_arguments, start_in_background,
};
pub(crate) use command::{run_command, run_install};
pub(crate) use environment::Environment;
pub(crate) use keeper::keeper_main_if_asked;
pub(crate) use launch::{Finished, Launch, Stream};
pub(crate) use lines::Lines;
pub(crate) use log::words_for_the_log;
pub(crate) use os::{Writes, installed_program, is_running_in};
pub(crate) use output_log::{OutputLog, plain_text};
pub(crate) use sandbox::{Sandbox, why_unconfined};
pub(crate) use terminal::{clock, foreground, suspend};
pub(crate) use tool::{Tool, hurry};
