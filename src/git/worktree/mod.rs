//! A workflow's worktree, and how its change lands. Only this part of `git/` writes to the user's
//! repository.
//!
//! Each step can be killed and started again. What has been done is marked by a ref that belongs to
//! the worktree and goes with it, and a git that outlives us keeps our lock until it ends.

mod backlog;
mod commit;
mod copy;
mod fast_forward;
mod land;
mod location;
mod lock;
mod merge;
mod open;
mod stale_locks;
mod start;
mod submodules;

pub(crate) use commit::{Console, Terminal};
pub(crate) use location::{Branch, Worktree};
pub(crate) use lock::Lock;
pub(crate) use start::{export_outline, start_again, start_point, text_on_the_branch};
