//! The private MCP server: this binary, started by Claude Code for the length of one call.

use std::env;
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use schemars::{JsonSchema, schema_for};
use serde::Deserialize;
use serde_json::{Value, json};

use super::rules::rename;

/// Followed by the folder that it works in.
const FLAG: &str = "--internal-rename-server";
const TOOL: &str = "rename_file";
const DESCRIPTION: &str = "Rename or move one regular file within the repository, keeping its \
    content and mode. It never overwrites, and the destination's folder must exist.";
/// Refused ones count too, so that a model cannot search for a way round the rules.
const MAX_ATTEMPTS: usize = 8;
/// Newest first. One tool that returns text is the same in all of them.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/// How an MCP client is told to start the server.
pub(in crate::worker) fn server_entry(root: &Path) -> io::Result<Value> {
    let program = crate::process::installed_program()?;
    let program = program.to_string_lossy();
    let root = root.to_string_lossy();
    Ok(json!({ "type": "stdio", "command": program, "args": [FLAG, root] }))
}

/// Serves until stdin closes, if this process was started as the server. Call it first in `main`.
pub(crate) fn rename_main_if_asked() -> Option<ExitCode> {
    let mut args = env::args_os().skip(1);
    if args.next()? != FLAG {
        return None;
    }
    let mut server = Server { root: args.next()?.into(), attempts: 0 };
    match server.serve() {
        Ok(()) => Some(ExitCode::SUCCESS),
        Err(error) => {
            eprintln!("dev-agent: {TOOL}: {error:#}");
            Some(ExitCode::FAILURE)
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Request {
    /// The file's path, relative to the repository.
    source: String,
    /// Its new path, relative to the repository.
    destination: String,
}

struct Server {
    root: PathBuf,
    attempts: usize,
}

impl Server {
    /// JSON-RPC, one message a line. Only a request gets a reply.
    fn serve(&mut self) -> Result<()> {
        for line in io::stdin().lock().split(b'\n') {
            let message: Value = serde_json::from_slice(&line?).unwrap_or_default();
            let Some(id) = message.get("id") else { continue };
            let Some(method) = message["method"].as_str() else { continue };
            let reply = if let Some(result) = self.answer(method, &message["params"]) {
                json!({ "jsonrpc": "2.0", "id": id, "result": result })
            } else {
                let error = json!({ "code": -32601, "message": "Method not found" });
                json!({ "jsonrpc": "2.0", "id": id, "error": error })
            };
            writeln!(io::stdout(), "{reply}")?;
        }
        Ok(())
    }

    fn answer(&mut self, method: &str, params: &Value) -> Option<Value> {
        Some(match method {
            "initialize" => json!({
                "protocolVersion": agreed_version(&params["protocolVersion"]),
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "dev-agent", "version": env!("CARGO_PKG_VERSION") },
            }),
            "ping" => json!({}),
            "tools/list" => {
                let schema = schema_for!(Request);
                let tool =
                    json!({ "name": TOOL, "description": DESCRIPTION, "inputSchema": schema });
                json!({ "tools": [tool] })
            }
            "tools/call" => {
                let (text, is_error) = match self.attempt(params) {
                    Ok(text) => (text, false),
                    Err(reason) => (format!("Refused: {reason:#}"), true),
                };
                json!({ "content": [{ "type": "text", "text": text }], "isError": is_error })
            }
            _ => return None,
        })
    }

    fn attempt(&mut self, call: &Value) -> Result<String> {
        self.attempts += 1;
        ensure!(self.attempts <= MAX_ATTEMPTS, "all {MAX_ATTEMPTS} attempts of this call are used");
        ensure!(call["name"] == TOOL, "the only tool is {TOOL}");
        let Request { source, destination } = Request::deserialize(&call["arguments"])
            .context("give exactly `source` and `destination`")?;
        rename(&self.root, &source, &destination)?;
        Ok(format!("Renamed {source} to {destination}."))
    }
}

/// The version of the protocol that the client asks for if we know it, and else our newest.
fn agreed_version(requested: &Value) -> &'static str {
    VERSIONS.into_iter().find(|version| requested == version).unwrap_or(VERSIONS[0])
}
