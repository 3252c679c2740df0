//! `codex exec`.

use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::adapter::{Adapter, Fact, Invocation, is_set, items, sum, text};
use crate::protocol::{Access, Session, Usage, WorkerCall};

const KEY: &str = "CODEX_API_KEY";

pub(super) const ADAPTER: Adapter = Adapter {
    package: "@openai/codex",
    login: "run `codex login`, or set CODEX_API_KEY",
    model: Some("gpt-5.6-terra"),
    effort: Some("high"),
    keys: &[KEY, "CODEX_ACCESS_TOKEN"],
    billed_to: || is_set(KEY).then(|| KEY.to_owned()),
    prepare,
    read,
};

fn prepare(start: &mut Invocation, call: &WorkerCall, dir: &Path) -> io::Result<()> {
    let profile = &call.profile;
    let sandbox = if call.access == Access::Read { "read-only" } else { "workspace-write" };
    start.args(["exec", "--json", "--color", "never", "--sandbox", sandbox]);
    start.option("--cd", dir.to_str());
    start.option("--model", profile.model.as_ref());
    // Their configuration could widen what the card showed. Our snapshots need no repository.
    start.args(["--ignore-user-config", "--ignore-rules", "--skip-git-repo-check"]);

    let mut configure = |key: &str, value: Value| start.args(["-c", &format!("{key}={value}")]);
    // `--ask-for-approval` has no effect on `exec`.
    configure("approval_policy", json!("never"));
    configure("sandbox_workspace_write.network_access", json!(profile.network));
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
        let mut file = NamedTempFile::with_suffix(".json")?;
        file.write_all(schema.to_string().as_bytes())?;
        start.option("--output-schema", Some(file.path().display()));
        start.file = Some(file);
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
        ("item.started", "command_execution") => vec![Fact::did("run", text(&item["command"]))],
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
