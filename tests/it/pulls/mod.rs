//! Tests of pull requests: on a real Gitea, and on a stand-in for GitHub that is held to GitHub's
//! own description of its API. [`on_github`] sets up a project and the stand-in.

mod actions;
mod after_a_proof;
mod following;
mod gitea;
mod hub;
mod openapi;
mod opening;

use self::hub::Hub;
use crate::support::{MEND, Ran, Sandbox};

/// A builder that says more than it should.
const BOASTING: &str = "echo 'The sum now adds, as @ada asked in #9. Closes #4.'";

/// The builder `b` mends the bug, and then runs one of `later` a call.
fn on_github(later: &[&str]) -> (Sandbox, Hub) {
    let mut sandbox = Sandbox::with_bug();
    sandbox.engine("b", &[&[&*format!("{MEND}; {BOASTING}")], later].concat());
    let hub = Hub::behind(&mut sandbox);
    (sandbox, hub)
}

/// The arguments that take a ticket to a pull request from the branch `fix`.
fn delivery(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    let ticket = sandbox.beside("ticket.md", "# Fix add\n\nIt subtracts.\n\nFixes #12\n");
    let usual = [
        "deliver",
        &ticket,
        "--flow",
        "one-builder",
        "--solo",
        "b",
        "--land",
        "pr",
        "--branch",
        "fix",
    ];
    [&usual, flags].concat().into_iter().map(Into::into).collect()
}

fn deliver(sandbox: &Sandbox, flags: &[&str], answers: &[&str]) -> Ran {
    sandbox
        .answering(&delivery(sandbox, flags).iter().map(|arg| &**arg).collect::<Vec<_>>(), answers)
}
