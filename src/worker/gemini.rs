//! The adapter for Gemini CLI, which runs as `gemini --acp`.

use std::io;

use super::adapter::Adapter;
use super::context::{Inventory, in_project, user_folder};
use super::invocation::Invocation;
use crate::protocol::WorkerCall;

/// How to install and start Gemini CLI.
pub(super) const ADAPTER: Adapter = Adapter {
    package: "@google/gemini-cli",
    login: "run `gemini` once and sign in, or set GEMINI_API_KEY",
    model: None,
    effort: None,
    keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    resume: "--resume",
    // Its settings choose between a key and a login, so a key displaces nothing.
    billed_to: || None,
    list_context,
    prepare,
    read: None,
};

fn list_context(inventory: &mut Inventory<'_>) {
    let dir = inventory.dir;
    let home = user_folder("GEMINI_CLI_HOME", "");
    inventory.files(home.as_ref().map(|home| home.join(".gemini/GEMINI.md")));
    inventory.files(in_project(dir, "GEMINI.md"));
    for folder in [".gemini/skills", ".agents/skills"] {
        inventory.skills(home.as_ref().map(|home| home.join(folder)));
        inventory.skills([dir.join(folder)]);
    }
    inventory.loads("its settings, with any hooks in them");
    inventory.own("MCP servers and extensions");
}

fn prepare(
    invocation: &mut Invocation<'_>,
    WorkerCall { profile, .. }: &WorkerCall,
) -> io::Result<()> {
    // In the default mode it asks us before each edit and command, whatever its settings say.
    invocation.args(["--acp", "--skip-trust", "--approval-mode", "default"]);
    if !profile.own_setup {
        invocation.args(["--extensions", "none", "--allowed-mcp-server-names", "none"]);
    }
    invocation.option("--model", profile.model.as_ref());
    invocation.args(&profile.args);
    Ok(())
}
