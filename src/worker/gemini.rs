//! `gemini --acp`.

use std::io;

use super::adapter::Adapter;
use super::context::{Inventory, in_project, user_folder};
use super::invocation::Invocation;
use crate::protocol::WorkerCall;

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
    let (dir, home) = (inventory.dir, user_folder("GEMINI_CLI_HOME", ""));
    inventory.files(home.iter().map(|it| it.join(".gemini/GEMINI.md")));
    inventory.files(in_project(dir, "GEMINI.md"));
    for folder in [".gemini/skills", ".agents/skills"] {
        let users = home.iter().map(|it| it.join(folder));
        inventory.skills(users.chain([dir.join(folder)]));
    }
    inventory.loads("its settings, with any hooks in them");
    inventory.own("MCP servers and extensions");
}

fn prepare(start: &mut Invocation<'_>, WorkerCall { profile, .. }: &WorkerCall) -> io::Result<()> {
    // In the default mode it asks us before each edit and command, whatever its settings say.
    start.args(["--acp", "--skip-trust", "--approval-mode", "default"]);
    if !profile.own_setup {
        start.args(["--extensions", "none", "--allowed-mcp-server-names", "none"]);
    }
    start.option("--model", profile.model.as_ref());
    start.args(&profile.args);
    Ok(())
}
