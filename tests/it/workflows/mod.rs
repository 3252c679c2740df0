//! Tests of workflows, from the command line to the commit. [`team`] puts scripted agents in the
//! seats, and [`workflow`] writes a workflow from its steps.

mod budgets;
mod command_line;
mod guide;
mod judge;
mod proof;
#[cfg(target_os = "linux")]
mod real_agents;
mod reviewers;
mod seat_overrides;
mod steps;
mod supervisor;

use crate::support::{MEND, Sandbox};

const UNATTENDED: &[&str] = &["--unattended"];

/// A workflow of `steps`, each the inside of an inline table. Its seats are the engines `b`, `x`,
/// `y` and `z`, by those names, and the panels `xy` and `xyz`.
fn workflow(steps: &[&str]) -> String {
    let steps: String = steps.iter().map(|step| format!("{{ {step} }},\n")).collect();
    format!(
        "about = 'Fix add'\nsteps = [\n{steps}]\n[seats]\n\
         b = 'b'\nx = 'x'\ny = 'y'\nz = 'z'\nxy = ['x', 'y']\nxyz = ['x', 'y', 'z']\n"
    )
}

const BUILD: &str = "id = 'build', agent = 'b'";

/// [`Sandbox::with_bug`], where `b` mends the bug and the other seats approve.
fn team() -> Sandbox {
    let sandbox = Sandbox::with_bug();
    sandbox.engine("b", &[MEND]);
    for reviewer in ["x", "y", "z"] {
        sandbox.engine(reviewer, &[&crate::support::approving()]);
    }
    sandbox
}
