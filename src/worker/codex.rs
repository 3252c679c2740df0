//! `codex exec`.

use std::io;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::adapter::{Adapter, Fact, is_set, items, sum, text};
use super::context::{Inventory, in_home, in_project, user_folder};
use super::invocation::Invocation;
use crate::protocol::{Access, Session, Usage, WorkerCall};
use crate::text::file;

const KEY: &str = "CODEX_API_KEY";
const CONFIG_LIMIT: usize = 4 * 1024 * 1024;
/// The settings that say where the login is kept, and whose it must be.
const LOGIN: [&str; 3] =
    ["cli_auth_credentials_store", "forced_login_method", "forced_chatgpt_workspace_id"];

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

fn in_its_home(name: &str) -> Option<PathBuf> {
    Some(user_folder("CODEX_HOME", ".codex")?.join(name))
}

fn list_context(inventory: &mut Inventory<'_>) {
    let dir = inventory.dir;
    inventory.files(in_its_home("AGENTS.md").into_iter().chain(in_project(dir, "AGENTS.md")));
    inventory.skills([".agents/skills", ".codex/skills"].iter().flat_map(|it| in_project(dir, it)));
    inventory.skills(in_home(".agents/skills").into_iter().chain(in_its_home("skills")));
    inventory.own("model, MCP servers, subagents and hooks");
}

fn user_config() -> io::Result<toml::Table> {
    let Some(path) = in_its_home("config.toml").filter(|path| path.is_file()) else {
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

fn prepare(start: &mut Invocation<'_>, call: &WorkerCall) -> io::Result<()> {
    let (profile, theirs) = (&call.profile, user_config()?);
    let sandbox = if call.access == Access::Read { "read-only" } else { "workspace-write" };
    start.args(["exec"]);
    // This flag takes any number of values, so another flag must follow it.
    start.image_paths().iter().for_each(|path| start.args(["--image", path]));
    start.args(["--json", "--color", "never", "--sandbox", sandbox]);
    start.option("--cd", start.dir.to_str());
    start.option("--model", profile.model.as_ref());
    // Their configuration could widen what the card showed. Our snapshots need no repository.
    start.args((!profile.own_setup).then_some("--ignore-user-config"));
    start.args(["--ignore-rules", "--skip-git-repo-check"]);

    let mut configure = |key: &str, value: Value| start.args(["-c", &format!("{key}={value}")]);
    for (key, value) in theirs.iter().filter(|(key, _)| LOGIN.contains(&key.as_str())) {
        configure(key, json!(value));
    }
    let servers = theirs.get("mcp_servers").and_then(toml::Value::as_table).into_iter().flatten();
    for (name, server) in servers.filter(|_| profile.own_setup) {
        // Nobody is there to ask, and the card has said that these servers are loaded.
        let key = "default_tools_approval_mode";
        if server.get(key).is_none() && !name.contains('.') {
            configure(&format!("mcp_servers.{name}.{key}"), json!("approve"));
        }
    }
    // `--ask-for-approval` has no effect on `exec`.
    configure("approval_policy", json!("never"));
    configure("sandbox_workspace_write.network_access", json!(profile.network));
    configure("sandbox_workspace_write.writable_roots", json!([]));
    // Without this, the model's commands see Codex's own key.
    configure("shell_environment_policy.ignore_default_excludes", json!(false));
    // The user's opt-outs are in the configuration that we ignore.
    configure("analytics.enabled", json!(false));
    configure("check_for_update_on_startup", json!(false));
    // A ChatGPT login brings these. They run at OpenAI, where no sandbox of ours holds.
    for feature in ["apps", "plugins", "image_generation"] {
        configure(&format!("features.{feature}"), json!(false));
    }
    if !profile.network {
        configure("web_search", json!("disabled"));
    }
    if let Some(effort) = &profile.effort {
        configure("model_reasoning_effort", json!(effort));
    }

    if let Some(schema) = &call.schema {
        start.file_option("--output-schema", "schema.json", &schema.to_string())?;
    }
    start.args(&profile.args);
    match &call.session {
        Session::Discard => start.args(["--ephemeral"]),
        Session::Keep => {}
        Session::Resume(thread) => start.args(["resume", thread]),
    }
    start.args(["-"]);
    Ok(())
}

fn read(event: &Value) -> Vec<Fact> {
    let (item, usage) = (&event["item"], &event["usage"]);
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
            let usage = Usage {
                input_tokens: sum([&usage["input_tokens"]]),
                output_tokens: sum([&usage["output_tokens"]]),
                cost_usd: None,
            };
            vec![Fact::UsedInAll(usage), Fact::Succeeded]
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
            paths.map(|path| Fact::Warning(format!("It could not edit {path}"))).collect()
        }
        "file_change" => paths.map(|path| Fact::did("edit", path)).collect(),
        "command_execution" if output.starts_with("bwrap: ") => {
            vec![Fact::Warning(format!("Its sandbox could not start a command: {output}"))]
        }
        "command_execution" => vec![Fact::finished(&item["id"], item["exit_code"] == 0)],
        "mcp_tool_call" if item["error"].is_object() => {
            let cause = text(&item["error"]["message"]);
            vec![Fact::Warning(format!("It could not call {}: {cause}", mcp_tool(item)))]
        }
        "web_search" => vec![Fact::did("search the web for", text(&item["query"]))],
        "error" => vec![Fact::Warning(text(&item["message"]).into())],
        _ => Vec::new(),
    }
}

fn mcp_tool(item: &Value) -> String {
    format!("{}.{}", text(&item["server"]), text(&item["tool"]))
}
