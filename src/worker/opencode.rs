//! `opencode run`.

use std::path::{Path, PathBuf};
use std::{env, io};

use serde_json::{Map, Value, json};

use super::adapter::{Adapter, Fact, items, sum, text};
use super::context::{Inventory, in_home, in_project, user_folder};
use super::invocation::Invocation;
use crate::protocol::{Access, FaultKind, Session, Usage, WorkerCall};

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

/// With the repository's configuration off, OpenCode would not look for these itself.
fn instruction_files(dir: &Path) -> Vec<PathBuf> {
    let present = |name| in_project(dir, name).into_iter().filter(|it| it.is_file()).collect();
    let found: [Vec<_>; 2] = ["AGENTS.md", "CLAUDE.md"].map(present);
    found.into_iter().find(|files| !files.is_empty()).unwrap_or_default()
}

fn list_context(inventory: &mut Inventory<'_>) {
    let (dir, home) = (inventory.dir, user_folder("XDG_CONFIG_HOME", ".config"));
    inventory.files(home.iter().map(|it| it.join("opencode/AGENTS.md")));
    inventory.files(instruction_files(dir));
    inventory.skills(home.map(|it| it.join("opencode/skills")));
    for folder in [".claude/skills", ".agents/skills"] {
        inventory.skills(in_project(dir, folder).into_iter().chain(in_home(folder)));
    }
    inventory.own("MCP tools, subagents and plugins");
}

/// The last rule that matches decides.
fn permissions(call: &WorkerCall) -> Value {
    let allow_if = |allowed| if allowed { "allow" } else { "deny" };
    // OpenCode's free tier refuses an agent with no shell, so one harmless command keeps it there.
    let mut shell = json!({ "*": allow_if(call.access == Access::Scratch), "pwd": "allow" });
    let commands = call.profile.commands.iter().map(|line| line.trim());
    for command in commands.filter(|it| call.access == Access::Write && !it.is_empty()) {
        (shell[command], shell[format!("{command} *")]) = (json!("allow"), json!("allow"));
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

fn prepare(start: &mut Invocation<'_>, call: &WorkerCall) -> io::Result<()> {
    let profile = &call.profile;
    start.args(["run"].into_iter().chain((!profile.own_setup).then_some("--pure")));
    // This flag takes any number of values, so another flag must follow it.
    start.image_paths().iter().for_each(|path| start.args(["--file", path]));
    start.args(["--format", "json", "--title", AGENT, "--agent", AGENT]);
    // A spent quota is otherwise retried in silence.
    start.args(["--print-logs", "--log-level", "ERROR"]);
    start.option("--dir", start.dir.to_str());
    start.option("--model", profile.model.as_ref());
    start.option("--variant", profile.effort.as_ref());
    if let Session::Resume(session) = &call.session {
        start.args(["--session", session]);
    }
    start.args(&profile.args);

    let permission = permissions(call);
    let mut config: Map<String, Value> = match env::var(CONFIG) {
        Ok(theirs) if !theirs.trim().is_empty() => serde_json::from_str(&theirs)
            .map_err(|error| io::Error::other(format!("make {CONFIG} a JSON object: {error}")))?,
        _ => Map::new(),
    };
    // The user's configuration still loads, and only an agent's own rules come after theirs.
    config
        .insert("agent".into(), json!({ AGENT: { "mode": "primary", "permission": permission } }));
    let ours = instruction_files(start.dir).into_iter().map(|it| json!(it.to_string_lossy()));
    let instructions = config.get("instructions").into_iter().flat_map(items).cloned().chain(ours);
    let instructions = instructions.collect();
    config.insert("instructions".into(), instructions);
    config.insert("share".into(), json!("disabled"));
    config.insert("snapshot".into(), json!(false));
    start.set(CONFIG, &Value::Object(config).to_string());
    start.set("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
    start.set("OPENCODE_DISABLE_AUTOUPDATE", "1");
    Ok(())
}

fn read(event: &Value) -> Vec<Fact> {
    let (part, error) = (&event["part"], &event["error"]);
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
            let (tokens, cache) = (&part["tokens"], &part["tokens"]["cache"]);
            facts.push(Fact::Used(Usage {
                input_tokens: sum([&tokens["input"], &cache["read"], &cache["write"]]),
                output_tokens: sum([&tokens["output"], &tokens["reasoning"]]),
                cost_usd: part["cost"].as_f64(),
            }));
            facts.extend((part["reason"] == "stop").then_some(Fact::Succeeded));
        }
        "error" => {
            let message = error["data"]["message"].as_str().unwrap_or(text(&error["name"]));
            facts.extend(reset_in(event).map(Fact::Resets));
            facts.push(match text(&error["name"]) {
                "ProviderAuthError" => Fact::Failed(Some(FaultKind::NotLoggedIn), message.into()),
                _ => Fact::failed_with(&error["data"]["statusCode"], message),
            });
        }
        _ => {}
    }
    facts
}

/// OpenCode passes on the provider's own reply.
fn reset_in(event: &Value) -> Option<i64> {
    let data = &event["error"]["data"];
    let body: Value = serde_json::from_str(text(&data["responseBody"])).unwrap_or_default();
    body["error"]["resets_at"].as_i64().or_else(|| {
        let seconds = text(&data["responseHeaders"]["retry-after"]).parse().ok()?;
        (event["timestamp"].as_i64()? / 1000 + 1).checked_add(seconds)
    })
}

fn is_a_refusal(error: &str) -> bool {
    error.contains("unavailable tool") || error.contains("rule which prevents you")
}
