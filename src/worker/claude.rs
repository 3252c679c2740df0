//! `claude -p`.

use std::io;
use std::path::Path;

use serde_json::{Value, json};

use super::adapter::{Adapter, Fact, Invocation, items, sum, text};
use super::claude_login::Login;
use super::rename;
use crate::protocol::{Access, Session, Usage, WorkerCall};

pub(super) const ADAPTER: Adapter = Adapter {
    package: "@anthropic-ai/claude-code",
    login: "run `claude auth login`, or set ANTHROPIC_API_KEY",
    model: Some("sonnet"),
    effort: Some("medium"),
    keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
    billed_to: || Login::load().unwrap_or_default().billed_to(),
    prepare,
    read,
};

const RENAME_TOOL: &str = "mcp__files__rename_file";

fn prepare(start: &mut Invocation, call: &WorkerCall, dir: &Path) -> io::Result<()> {
    let profile = &call.profile;
    start.args(["-p", "--output-format", "stream-json", "--verbose"]);
    start.option("--model", profile.model.as_ref());
    start.option("--effort", profile.effort.as_ref());
    // `acceptEdits` would also let `rm`, `mv` and `sed` through once there is a shell.
    start.args(["--permission-mode", "dontAsk", "--permission-prompts", "none"]);
    // No hook, plugin, server or permission of the user's or the repository's is loaded.
    start.args(["--restricted", "--setting-sources", "", "--strict-mcp-config"]);
    start.args(["--disable-slash-commands", "--no-chrome"]);

    let mut tools = vec!["Read", "Glob", "Grep"];
    let mut allowed = Vec::new();
    if call.access != Access::Read {
        tools.extend(["Write", "Edit"]);
        allowed.extend(["Edit(./**)", RENAME_TOOL].map(String::from));
        let servers = json!({ "mcpServers": { "files": rename::server_entry(dir)? } });
        start.option("--mcp-config", Some(servers));
        let shell = shell_rules(call);
        tools.extend((!shell.is_empty()).then_some("Bash"));
        allowed.extend(shell);
    }
    start.args(["--tools", &tools.join(",")]);

    let mut settings = json!({
        "permissions": { "allow": allowed },
        "autoMemoryEnabled": false,
        "disableAllHooks": true,
        "enabledPlugins": {},
        "claudeMdExcludes":
            ["**/CLAUDE.md", "**/CLAUDE.local.md", "**/CLAUDE.override.md", "**/.claude/rules/**"],
    });
    Login::load()?.carry_over(start, &mut settings);
    start.option("--settings", Some(settings));
    start.set("DISABLE_AUTOUPDATER", "1");

    start.option("--json-schema", call.schema.as_ref());
    match &call.session {
        Session::Discard => start.args(["--no-session-persistence"]),
        Session::Keep => {}
        Session::Resume(session) => start.args(["--resume", session]),
    }
    start.args(&profile.args);
    Ok(())
}

/// Any command in a scratch copy. Elsewhere the named ones, with or without further arguments.
fn shell_rules(call: &WorkerCall) -> Vec<String> {
    if call.access == Access::Scratch {
        return vec!["Bash".into()];
    }
    let rules = |command: &String| {
        let command = command.trim().replace('(', r"\(").replace(')', r"\)");
        [format!("Bash({command})"), format!("Bash({command} *)")]
    };
    // An empty command would make the rule `Bash( *)`.
    call.profile.commands.iter().filter(|line| !line.trim().is_empty()).flat_map(rules).collect()
}

fn read(event: &Value) -> Vec<Fact> {
    match (text(&event["type"]), text(&event["subtype"])) {
        ("system", "init") => {
            let mut facts = vec![Fact::Session(text(&event["session_id"]).into())];
            if items(&event["mcp_servers"]).any(|server| server["status"] == "failed") {
                facts.push(Fact::Warning("Its rename_file tool did not start.".into()));
            }
            facts
        }
        ("system", "api_retry") => {
            let (error, attempt) = (text(&event["error"]), &event["attempt"]);
            vec![Fact::Status(format!("{error}: retry {attempt} of {}", event["max_retries"]))]
        }
        // The CLI words its own errors as if the model had said them.
        ("assistant", _) if event["is_api_error_message"] == true => Vec::new(),
        ("assistant", _) => items(&event["message"]["content"]).filter_map(read_block).collect(),
        ("result", _) => read_result(event),
        _ => Vec::new(),
    }
}

fn read_block(block: &Value) -> Option<Fact> {
    match text(&block["type"]) {
        "text" => Some(Fact::Said(text(&block["text"]).into())),
        "tool_use" if block["name"] == RENAME_TOOL => {
            Some(Fact::used_tool("rename", &block["input"]))
        }
        "tool_use" => Some(Fact::used_tool(text(&block["name"]), &block["input"])),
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
