//! Reading what `claude -p` prints.

use serde_json::Value;

use super::start::RENAME_TOOL;
use crate::protocol::Usage;
use crate::worker::adapter::{Fact, items, sum, text};

pub(super) fn read(event: &Value) -> Vec<Fact> {
    match (text(&event["type"]), text(&event["subtype"])) {
        ("system", "init") => {
            let mut facts = vec![Fact::Session(text(&event["session_id"]).into())];
            let failed = items(&event["mcp_servers"]).filter(|it| it["status"] == "failed");
            facts.extend(failed.map(|server| match text(&server["name"]) {
                "files" => Fact::Warning("Its rename_file tool did not start.".into()),
                name => Fact::Warning(format!("Its MCP server {name} did not start.")),
            }));
            facts
        }
        ("system", "api_retry") => {
            let (error, attempt) = (text(&event["error"]), &event["attempt"]);
            vec![Fact::Status(format!("{error}: retry {attempt} of {}", event["max_retries"]))]
        }
        // The CLI words its own errors as if the model had said them.
        ("assistant", _) if event["is_api_error_message"] == true => Vec::new(),
        ("assistant", _) => items(&event["message"]["content"]).filter_map(read_block).collect(),
        ("user", _) => {
            let results =
                items(&event["message"]["content"]).filter(|block| block["type"] == "tool_result");
            results
                .map(|result| Fact::finished(&result["tool_use_id"], result["is_error"] != true))
                .collect()
        }
        ("rate_limit_event", _) if event["rate_limit_info"]["status"] == "rejected" => {
            event["rate_limit_info"]["resetsAt"].as_i64().map(Fact::Resets).into_iter().collect()
        }
        ("result", _) => read_result(event),
        _ => Vec::new(),
    }
}

fn read_block(block: &Value) -> Option<Fact> {
    match text(&block["type"]) {
        "text" => Some(Fact::Said(text(&block["text"]).into())),
        "tool_use" if block["name"] == RENAME_TOOL => {
            Some(Fact::used_tool(&block["id"], "rename", &block["input"]))
        }
        "tool_use" => Some(Fact::used_tool(&block["id"], text(&block["name"]), &block["input"])),
        _ => None,
    }
}

fn read_result(result: &Value) -> Vec<Fact> {
    let usage = &result["usage"];
    let cached = [&usage["cache_creation_input_tokens"], &usage["cache_read_input_tokens"]];
    let mut facts = vec![Fact::UsedInAll(Usage {
        input_tokens: sum([&usage["input_tokens"], cached[0], cached[1]]),
        output_tokens: sum([&usage["output_tokens"]]),
        cost_usd: result["total_cost_usd"].as_f64(),
    })];
    facts.extend(
        items(&result["permission_denials"])
            .map(|denial| Fact::refused(text(&denial["tool_name"]), &denial["tool_input"])),
    );
    // `subtype` says "success" after an API error too.
    if result["is_error"] == false {
        facts.extend(result["result"].as_str().map(|reply| Fact::Said(reply.into())));
        facts.extend(result.get("structured_output").cloned().map(Fact::Structured));
        facts.push(Fact::Succeeded);
    } else {
        let errors: Vec<_> = items(&result["errors"]).map(text).collect();
        let message = [text(&result["result"]), &errors.join("; "), text(&result["subtype"])]
            .into_iter()
            .find(|message| !message.is_empty())
            .map(|message| Fact::failed_with(&result["api_error_status"], message));
        facts.extend(message);
    }
    facts
}
