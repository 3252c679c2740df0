//! A workflow's worktree, which is a private clone, and how its change lands. Only this part of
//! `git/` writes to the user's repository.
//!
//! Start at [`Worktree`]. `location` says where it is and hands out its parts, and `operations` has
//! the steps that take several of them: making it, landing, pushing and removing it. The parts work
//! on two repositories, the private `clone` and the `user_repository`. `start`, `base` and
//! `outline` answer questions about a checkout before there is a worktree.
//!
//! Each step can be killed and started again. What has been done is marked by a ref that belongs to
//! the worktree and goes with it, and a git that outlives us keeps our lock until it ends.

mod backlog;
mod base;
mod clone;
mod commit;
mod fast_forward;
mod hooks;
mod ignored;
mod land;
mod location;
mod lock;
mod merge;
mod mover;
mod neighbours;
mod operations;
mod outline;
mod publish;
mod settings;
mod stale_locks;
mod start;
mod submodules;
mod tree_merge;
mod unlink;
mod user_repository;

pub(crate) use base::{Base, base_of_the_change};
pub(crate) use commit::{Console, Terminal};
pub(crate) use hooks::{has_a_hook, has_a_message_hook};
pub(crate) use location::Worktree;
pub(crate) use lock::Lock;
pub(crate) use neighbours::{is_a_virtualenv, is_built, nest, plain};
pub(crate) use operations::Branch;
pub(crate) use outline::export_outline;
pub(crate) use publish::carry_over;
pub(super) use settings::{RemoteAccess, SettingsSource};
pub(crate) use start::{
    require_a_free_branch, require_a_recent_git, stacked_on, start_again, start_point,
    text_on_the_branch, top_of,
};
pub(super) use tree_merge::TreeMerge;
pub(super) use user_repository::GitFolders;
