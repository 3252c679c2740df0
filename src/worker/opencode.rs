//! `opencode run`.

use std::path::Path;
use std::{env, io};

use serde_json::{Map, Value, json};

use super::adapter::{Adapter, Fact, Invocation, sum, text};
use crate::protocol::{Access, FaultKind, Session, Usage, WorkerCall};

pub(super) const ADAPTER: Adapter = Adapter {
    package: "opencode-ai",
    login: "run `opencode auth login`, or set the key of the model's provider",
    model: None,
    effort: None,
    keys: &[],
    // It has no subscription of its own that a key could displace.
    billed_to: || None,
    prepare,
    read,
};

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const AGENT: &str = "dev-agent";

fn prepare(start: &mut Invocation, call: &WorkerCall, dir: &Path) -> io::Result<()> {
    let profile = &call.profile;
    start.args(["run", "--pure", "--format", "json", "--title", AGENT, "--agent", AGENT]);
    start.option("--dir", dir.to_str());
    start.option("--model", profile.model.as_ref());
    start.option("--variant", profile.effort.as_ref());
    if let Session::Resume(session) = &call.session {
        start.args(["--session", session]);
    }
    start.args(&profile.args);

    let allow_if = |allowed| if allowed { "allow" } else { "deny" };
    let permission = json!({
        "*": "deny",
        "read": "allow",
        "glob": "allow",
        "grep": "allow",
        "edit": allow_if(call.access != Access::Read),
        "bash": allow_if(call.access == Access::Scratch),
    });
    let mut config: Map<String, Value> = match env::var(CONFIG) {
        Ok(theirs) if !theirs.trim().is_empty() => serde_json::from_str(&theirs)
            .map_err(|error| io::Error::other(format!("make {CONFIG} a JSON object: {error}")))?,
        _ => Map::new(),
    };
    // The user's configuration still loads, and only an agent's own rules come after theirs.
    config
        .insert("agent".into(), json!({ AGENT: { "mode": "primary", "permission": permission } }));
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
        "tool_use" if text(&part["state"]["error"]).contains("unavailable tool") => {
            facts.push(Fact::refused(text(&part["tool"]), &part["state"]["input"]));
        }
        "tool_use" => facts.push(Fact::used_tool(text(&part["tool"]), &part["state"]["input"])),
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
            facts.push(match text(&error["name"]) {
                "ProviderAuthError" => Fact::Failed(Some(FaultKind::NotLoggedIn), message.into()),
                _ => Fact::failed_with(&error["data"]["statusCode"], message),
            });
        }
        _ => {}
    }
    facts
}
