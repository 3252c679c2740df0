//! Reading what `claude -p` prints.

use serde_json::Value;

use super::start::RENAME_TOOL;
use crate::protocol::Usage;
use crate::worker::adapter::{Fact, items, sum, text};

/// Finds the facts in one event of the stream.
pub(super) fn read(event: &Value) -> Vec<Fact> {
    match (text(&event["type"]), text(&event["subtype"])) {
        ("system", "init") => {
            let mut facts = vec![Fact::Session(text(&event["session_id"]).into())];
            let failed = items(&event["mcp_servers"]).filter(|server| server["status"] == "failed");
            facts.extend(failed.map(|server| match text(&server["name"]) {
                "files" => Fact::Warning("Claude Code's rename_file tool did not start.".into()),
                name => Fact::Warning(format!("Claude Code's MCP server {name} did not start.")),
            }));
            facts
        }
        ("system", "api_retry") => {
            let error = text(&event["error"]);
            let attempt = &event["attempt"];
            vec![Fact::Status(format!("{error}: retry {attempt} of {}", event["max_retries"]))]
        }
        // The CLI words its own errors as if the model had said them.
        ("assistant", _) if event["is_api_error_message"] == true => Vec::new(),
        ("assistant", _) => items(&event["message"]["content"]).filter_map(read_block).collect(),
        ("user", _) => items(&event["message"]["content"])
            .filter(|block| block["type"] == "tool_result")
            .map(|result| Fact::finished(&result["tool_use_id"], result["is_error"] != true))
            .collect(),
        ("rate_limit_event", _) if event["rate_limit_info"]["status"] == "rejected" => {
            match event["rate_limit_info"]["resetsAt"].as_i64() {
                Some(second) => vec![Fact::Resets(second)],
                None => Vec::new(),
            }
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
    let cache_written = &usage["cache_creation_input_tokens"];
    let cache_read = &usage["cache_read_input_tokens"];
    let mut facts = vec![Fact::UsageTotal(Usage {
        input_tokens: sum([&usage["input_tokens"], cache_written, cache_read]),
        output_tokens: sum([&usage["output_tokens"]]),
        cost_usd: result["total_cost_usd"].as_f64(),
    })];
    for denial in items(&result["permission_denials"]) {
        facts.push(Fact::refused(text(&denial["tool_name"]), &denial["tool_input"]));
    }

    // `subtype` says "success" after an API error too.
    if result["is_error"] == false {
        if let Some(reply) = result["result"].as_str() {
            facts.push(Fact::Said(reply.into()));
        }
        if let Some(output) = result.get("structured_output") {
            facts.push(Fact::Structured(output.clone()));
        }
        facts.push(Fact::Succeeded);
    } else {
        let errors = items(&result["errors"]).map(text).collect::<Vec<_>>().join("; ");
        let messages = [text(&result["result"]), &errors, text(&result["subtype"])];
        if let Some(message) = messages.into_iter().find(|message| !message.is_empty()) {
            facts.push(Fact::failed_with(&result["api_error_status"], message));
        }
    }
    facts
}
