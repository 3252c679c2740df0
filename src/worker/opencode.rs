//! The adapter for OpenCode, which runs as `opencode run`.

use std::path::{Path, PathBuf};
use std::{env, io};

use serde_json::{Map, Value, json};

use super::adapter::{Adapter, Fact, items, sum, text};
use super::context::{Inventory, in_home, in_project, user_folder};
use super::invocation::Invocation;
use crate::protocol::{Access, FaultKind, Session, Usage, WorkerCall};

/// How to install, start and read OpenCode.
pub(super) const ADAPTER: Adapter = Adapter {
    package: "opencode-ai@1",
    login: "run `opencode auth login`, or set the key of the model's provider. If dev-agent uses \
            that variable too, add it to `pass_env` under [workers.opencode]",
    model: None,
    effort: None,
    keys: &[],
    resume: "--session",
    // It has no subscription of its own that a key could displace.
    billed_to: || None,
    list_context,
    prepare,
    read: Some(read),
};

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const AGENT: &str = "dev-agent";

/// The project's instruction files: each `AGENTS.md`, or if there is none, each `CLAUDE.md`.
fn instruction_files(dir: &Path) -> Vec<PathBuf> {
    for name in ["AGENTS.md", "CLAUDE.md"] {
        let mut files = in_project(dir, name);
        files.retain(|path| path.is_file());
        if !files.is_empty() {
            return files;
        }
    }
    Vec::new()
}

fn list_context(inventory: &mut Inventory<'_>) {
    let dir = inventory.dir;
    let config_home = user_folder("XDG_CONFIG_HOME", ".config");
    inventory.files(config_home.as_ref().map(|home| home.join("opencode/AGENTS.md")));
    inventory.files(instruction_files(dir));
    inventory.skills(config_home.map(|home| home.join("opencode/skills")));
    for folder in [".claude/skills", ".agents/skills"] {
        inventory.skills(in_project(dir, folder).into_iter().chain(in_home(folder)));
    }
    inventory.own("MCP tools, subagents and plugins");
}

/// OpenCode's permission rules for `call`. The last rule that matches decides.
fn permissions(call: &WorkerCall) -> Value {
    let allow_if = |allowed| if allowed { "allow" } else { "deny" };
    // OpenCode's free tier refuses an agent with no shell, so one harmless command keeps it there.
    let mut shell = json!({ "*": allow_if(call.access == Access::Scratch), "pwd": "allow" });
    if call.access == Access::Write {
        let commands = call.profile.commands.iter().map(|line| line.trim());
        for command in commands.filter(|command| !command.is_empty()) {
            shell[command] = json!("allow");
            shell[format!("{command} *")] = json!("allow");
        }
    }
    json!({
        "*": allow_if(call.profile.own_setup),
        "read": "allow",
        "glob": "allow",
        "grep": "allow",
        "skill": "allow",
        "external_directory": "deny",
        "question": "deny",
        "webfetch": "deny",
        "websearch": "deny",
        "edit": allow_if(call.access != Access::Read),
        "bash": shell,
    })
}

fn prepare(invocation: &mut Invocation<'_>, call: &WorkerCall) -> io::Result<()> {
    let profile = &call.profile;
    invocation.args(["run"]);
    if !profile.own_setup {
        invocation.args(["--pure"]);
    }
    // This flag takes any number of values, so another flag must follow it.
    for path in invocation.image_paths() {
        invocation.args(["--file", &path]);
    }
    invocation.args(["--format", "json", "--title", AGENT, "--agent", AGENT]);
    // A spent quota is otherwise retried in silence.
    invocation.args(["--print-logs", "--log-level", "ERROR"]);
    invocation.option("--dir", invocation.dir.to_str());
    invocation.option("--model", profile.model.as_ref());
    invocation.option("--variant", profile.effort.as_ref());
    if let Session::Resume(session) = &call.session {
        invocation.args(["--session", session]);
    }
    invocation.args(&profile.args);

    invocation.set(CONFIG, &config(call, invocation.dir)?.to_string());
    invocation.set("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
    invocation.set("OPENCODE_DISABLE_AUTOUPDATE", "1");
    Ok(())
}

/// The configuration that the user has put in [`CONFIG`], with ours for `call` added.
fn config(call: &WorkerCall, dir: &Path) -> io::Result<Value> {
    let permission = permissions(call);
    let mut config: Map<String, Value> = match env::var(CONFIG) {
        Ok(user_config) if !user_config.trim().is_empty() => serde_json::from_str(&user_config)
            .map_err(|error| io::Error::other(format!("make {CONFIG} a JSON object: {error}")))?,
        _ => Map::new(),
    };
    // The user's configuration still loads, and only an agent's own rules come after theirs.
    config
        .insert("agent".into(), json!({ AGENT: { "mode": "primary", "permission": permission } }));

    // With the repository's configuration off, OpenCode would not look for these files itself.
    let mut instructions: Vec<_> =
        config.get("instructions").into_iter().flat_map(items).cloned().collect();
    for path in instruction_files(dir) {
        instructions.push(json!(path.to_string_lossy()));
    }
    config.insert("instructions".into(), Value::Array(instructions));

    config.insert("share".into(), json!("disabled"));
    config.insert("snapshot".into(), json!(false));
    Ok(Value::Object(config))
}

fn read(event: &Value) -> Vec<Fact> {
    let part = &event["part"];
    let mut facts = vec![Fact::Session(text(&event["sessionID"]).into())];
    match text(&event["type"]) {
        "text" => facts.push(Fact::Said(text(&part["text"]).into())),
        "tool_use" if is_a_refusal(text(&part["state"]["error"])) => {
            facts.push(Fact::refused(text(&part["tool"]), &part["state"]["input"]));
        }
        "tool_use" => {
            let state = &part["state"];
            facts.push(Fact::used_tool(&part["callID"], text(&part["tool"]), &state["input"]));
            if let Some(code) = state["metadata"]["exit"].as_i64() {
                facts.push(Fact::finished(&part["callID"], code == 0));
            }
        }
        "step_finish" => {
            let tokens = &part["tokens"];
            let cache = &tokens["cache"];
            facts.push(Fact::UsageAdded(Usage {
                input_tokens: sum([&tokens["input"], &cache["read"], &cache["write"]]),
                output_tokens: sum([&tokens["output"], &tokens["reasoning"]]),
                cost_usd: part["cost"].as_f64(),
            }));
            if part["reason"] == "stop" {
                facts.push(Fact::Succeeded);
            }
        }
        "error" => {
            let error = &event["error"];
            let message = error["data"]["message"].as_str().unwrap_or(text(&error["name"]));
            if let Some(second) = reset_time(event) {
                facts.push(Fact::Resets(second));
            }
            facts.push(match text(&error["name"]) {
                "ProviderAuthError" => Fact::Failed(Some(FaultKind::NotLoggedIn), message.into()),
                _ => Fact::failed_with(&error["data"]["statusCode"], message),
            });
        }
        _ => {}
    }
    facts
}

/// The Unix time at which a usage limit resets, from the provider's reply that OpenCode passes on.
fn reset_time(event: &Value) -> Option<i64> {
    let data = &event["error"]["data"];
    let body: Value = serde_json::from_str(text(&data["responseBody"])).unwrap_or_default();
    if let Some(second) = body["error"]["resets_at"].as_i64() {
        return Some(second);
    }
    let seconds = text(&data["responseHeaders"]["retry-after"]).parse().ok()?;
    (event["timestamp"].as_i64()? / 1000 + 1).checked_add(seconds)
}

fn is_a_refusal(error: &str) -> bool {
    error.contains("unavailable tool") || error.contains("rule which prevents you")
}
