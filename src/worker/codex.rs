//! The adapter for Codex, which runs as `codex exec`.

use std::io;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::adapter::{Adapter, Fact, is_set, items, sum, text};
use super::context::{Inventory, in_home, in_project, user_folder};
use super::invocation::Invocation;
use crate::protocol::{Access, Session, Usage, WorkerCall, WorkerProfile};
use crate::text::file;

const KEY: &str = "CODEX_API_KEY";
const CONFIG_LIMIT: usize = 4 * 1024 * 1024;
/// The settings that say where the login is kept, and whose it must be.
const LOGIN: [&str; 3] =
    ["cli_auth_credentials_store", "forced_login_method", "forced_chatgpt_workspace_id"];

/// How to install, start and read Codex.
pub(super) const ADAPTER: Adapter = Adapter {
    package: "@openai/codex",
    login: "run `codex login`, or set CODEX_API_KEY",
    model: None,
    effort: Some("high"),
    keys: &[KEY, "CODEX_ACCESS_TOKEN"],
    resume: "resume",
    billed_to: || is_set(KEY).then(|| KEY.to_owned()),
    list_context,
    prepare,
    read: Some(read),
};

fn in_codex_home(name: &str) -> Option<PathBuf> {
    Some(user_folder("CODEX_HOME", ".codex")?.join(name))
}

fn list_context(inventory: &mut Inventory<'_>) {
    let dir = inventory.dir;
    inventory.files(in_codex_home("AGENTS.md").into_iter().chain(in_project(dir, "AGENTS.md")));
    for folder in [".agents/skills", ".codex/skills"] {
        inventory.skills(in_project(dir, folder));
    }
    inventory.skills(in_home(".agents/skills").into_iter().chain(in_codex_home("skills")));
    inventory.own("model, MCP servers, subagents and hooks");
}

fn user_config() -> io::Result<toml::Table> {
    let Some(path) = in_codex_home("config.toml").filter(|path| path.is_file()) else {
        return Ok(toml::Table::new());
    };
    let config = file::read(&path, CONFIG_LIMIT).and_then(|text| {
        // Its whole message quotes the line, which may hold a key.
        text.parse().map_err(|error: toml::de::Error| io::Error::other(error.message()))
    });
    config.map_err(|error| {
        io::Error::other(format!("fix {}, which may hold its login: {error}", path.display()))
    })
}

fn prepare(invocation: &mut Invocation<'_>, call: &WorkerCall) -> io::Result<()> {
    let profile = &call.profile;
    let user_config = user_config()?;
    let sandbox = if call.access == Access::Read { "read-only" } else { "workspace-write" };
    invocation.args(["exec"]);
    // This flag takes any number of values, so another flag must follow it.
    for path in invocation.image_paths() {
        invocation.args(["--image", &path]);
    }
    invocation.args(["--json", "--color", "never", "--sandbox", sandbox]);
    invocation.option("--cd", invocation.dir.to_str());
    invocation.option("--model", profile.model.as_ref());
    if !profile.own_setup {
        // The user's configuration could widen what the card showed.
        invocation.args(["--ignore-user-config"]);
    }
    // Our snapshots need no repository.
    invocation.args(["--ignore-rules", "--skip-git-repo-check"]);
    carry_over_config(invocation, &user_config, profile.own_setup);
    configure_limits(invocation, profile);
    if let Some(effort) = &profile.effort {
        configure(invocation, "model_reasoning_effort", json!(effort));
    }

    if let Some(schema) = &call.schema {
        invocation.file_option("--output-schema", "schema.json", &schema.to_string())?;
    }
    invocation.args(&profile.args);
    match &call.session {
        Session::Discard => invocation.args(["--ephemeral"]),
        Session::Keep => {}
        Session::Resume(thread) => invocation.args(["resume", thread]),
    }
    invocation.args(["-"]);
    Ok(())
}

/// Overrides one of Codex's settings for this call.
fn configure(invocation: &mut Invocation<'_>, key: &str, value: Value) {
    invocation.args(["-c", &format!("{key}={value}")]);
}

/// Passes on the user's login settings and, with `own_setup`, approves their MCP servers' tools.
fn carry_over_config(invocation: &mut Invocation<'_>, user_config: &toml::Table, own_setup: bool) {
    for (key, value) in user_config {
        if LOGIN.contains(&key.as_str()) {
            configure(invocation, key, json!(value));
        }
    }
    if own_setup && let Some(toml::Value::Table(servers)) = user_config.get("mcp_servers") {
        for (name, server) in servers {
            // Nobody is there to ask, and the card has said that these servers are loaded.
            let key = "default_tools_approval_mode";
            if server.get(key).is_none() && !name.contains('.') {
                configure(invocation, &format!("mcp_servers.{name}.{key}"), json!("approve"));
            }
        }
    }
}

/// Keeps Codex to what the card showed.
fn configure_limits(invocation: &mut Invocation<'_>, profile: &WorkerProfile) {
    // `--ask-for-approval` has no effect on `exec`.
    configure(invocation, "approval_policy", json!("never"));
    configure(invocation, "sandbox_workspace_write.network_access", json!(profile.network));
    configure(invocation, "sandbox_workspace_write.writable_roots", json!([]));
    // Without this, the model's commands see Codex's own key.
    configure(invocation, "shell_environment_policy.ignore_default_excludes", json!(false));
    // The user's opt-outs are in the configuration that we ignore.
    configure(invocation, "analytics.enabled", json!(false));
    configure(invocation, "check_for_update_on_startup", json!(false));
    // A ChatGPT login brings these. They run at OpenAI, where no sandbox of ours holds.
    for feature in ["apps", "plugins", "image_generation"] {
        configure(invocation, &format!("features.{feature}"), json!(false));
    }
    if !profile.network {
        configure(invocation, "web_search", json!("disabled"));
    }
}

fn read(event: &Value) -> Vec<Fact> {
    let item = &event["item"];
    match (text(&event["type"]), text(&item["type"])) {
        ("thread.started", _) => vec![Fact::Session(text(&event["thread_id"]).into())],
        ("item.started", "command_execution") => {
            vec![Fact::started(&item["id"], text(&item["command"]))]
        }
        ("item.started", "mcp_tool_call") => vec![Fact::did("call", mcp_tool(item))],
        ("item.completed", _) => read_completed(item),
        // It may yet recover from this.
        ("error", _) => vec![Fact::Status(text(&event["message"]).into())],
        ("turn.failed", _) => vec![Fact::Failed(None, text(&event["error"]["message"]).into())],
        ("turn.completed", _) => {
            let usage = &event["usage"];
            let usage = Usage {
                input_tokens: sum([&usage["input_tokens"]]),
                output_tokens: sum([&usage["output_tokens"]]),
                cost_usd: None,
            };
            vec![Fact::UsageTotal(usage), Fact::Succeeded]
        }
        _ => Vec::new(),
    }
}

fn read_completed(item: &Value) -> Vec<Fact> {
    let paths = items(&item["changes"]).map(|change| text(&change["path"]));
    let output = text(&item["aggregated_output"]);
    match text(&item["type"]) {
        "agent_message" => vec![Fact::Said(text(&item["text"]).into())],
        "reasoning" => vec![Fact::Status(text(&item["text"]).into())],
        "file_change" if item["status"] == "failed" => {
            paths.map(|path| Fact::Warning(format!("Codex could not edit {path}"))).collect()
        }
        "file_change" => paths.map(|path| Fact::did("edit", path)).collect(),
        "command_execution" if output.starts_with("bwrap: ") => {
            vec![Fact::Warning(format!("Codex's sandbox could not start a command: {output}"))]
        }
        "command_execution" => vec![Fact::finished(&item["id"], item["exit_code"] == 0)],
        "mcp_tool_call" if item["error"].is_object() => {
            let cause = text(&item["error"]["message"]);
            vec![Fact::Warning(format!("Codex could not call {}: {cause}", mcp_tool(item)))]
        }
        "web_search" => vec![Fact::did("search the web for", text(&item["query"]))],
        "error" => vec![Fact::Warning(text(&item["message"]).into())],
        _ => Vec::new(),
    }
}

fn mcp_tool(item: &Value) -> String {
    format!("{}.{}", text(&item["server"]), text(&item["tool"]))
}
