//! A workflow's worktree, which is a private clone, and how its change lands. Only this part of
//! `git/` writes to the user's repository.
//!
//! Each step can be killed and started again. What has been done is marked by a ref that belongs to
//! the worktree and goes with it, and a git that outlives us keeps our lock until it ends.

mod backlog;
mod clone;
mod commit;
mod fast_forward;
mod ignored;
mod land;
mod location;
mod lock;
mod merge;
mod neighbours;
mod open;
mod publish;
mod settings;
mod stale_locks;
mod start;
mod submodules;

pub(super) use clone::copy_what_tools_keep;
pub(crate) use commit::{Console, Terminal, has_a_hook, has_a_message_hook};
pub(crate) use location::{Branch, Worktree};
pub(crate) use lock::Lock;
pub(super) use merge::merge_apart;
pub(crate) use neighbours::{is_a_virtualenv, is_built, nest, plain};
pub(crate) use publish::carry_over;
pub(super) use settings::Original;
pub(crate) use start::{
    Base, base_of_the_change, export_outline, require_a_free_branch, require_a_recent_git,
    stacked_on, start_again, start_point, text_on_the_branch, top_of,
};
