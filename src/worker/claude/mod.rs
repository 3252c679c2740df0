//! The adapter for Claude Code, which runs as `claude -p`.
//!
//! It always runs in its restricted mode, which loads no settings file. What it should have of the
//! user's and the repository's setup is read here, and handed over piece by piece. The way in is
//! [`ADAPTER`]: [`start`] builds the arguments, and [`stream`] reads the output.

pub(super) mod sandbox;
mod start;
mod stream;
mod user;

use self::user::UserSetup;
use super::adapter::Adapter;
use super::context::{Inventory, in_project};
use super::instructions::Instructions;

/// How to install, start and read Claude Code.
pub(super) const ADAPTER: Adapter = Adapter {
    package: "@anthropic-ai/claude-code",
    login: "run `claude auth login`, or set ANTHROPIC_API_KEY",
    model: Some("sonnet"),
    effort: Some("medium"),
    keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
    resume: "--resume",
    billed_to: || UserSetup::load().unwrap_or_default().billed_to(),
    list_context,
    prepare: start::prepare,
    read: Some(stream::read),
};

fn list_context(inventory: &mut Inventory<'_>) {
    let dir = inventory.dir;
    let home = user::folder();
    let instructions = Instructions::of_claude(dir, home.as_deref());
    inventory.files(instructions.files.into_iter().map(|(path, _)| path));
    inventory.skills(in_project(dir, ".claude/skills"));
    inventory.skills(home.map(|home| home.join("skills")));
    inventory.own("model, MCP servers, subagents and hooks");

    let project_setup = [".claude/settings.json", ".claude/agents", ".mcp.json"];
    if project_setup.iter().flat_map(|name| in_project(dir, name)).any(|path| path.exists()) {
        inventory.leaves_out("the repository's settings, hooks, MCP servers and subagents");
    }
    for file in instructions.skipped {
        inventory.leaves_out(file);
    }
}
