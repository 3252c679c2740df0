//! The private MCP server: this binary, started by Claude Code for the length of one call.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, io};

use anyhow::{Context, ensure};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, JsonObject,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use schemars::JsonSchema;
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

/// How an MCP client is told to start the server.
pub(in crate::worker) fn server_entry(root: &Path) -> io::Result<Value> {
    let program = env::current_exe()?;
    let (program, root) = (program.to_string_lossy(), root.to_string_lossy());
    Ok(json!({ "type": "stdio", "command": program, "args": [FLAG, root] }))
}

/// Serves until stdin closes, if this process was started as the server. Call it first in `main`.
pub(crate) fn rename_main_if_asked() -> Option<ExitCode> {
    let mut args = env::args_os().skip(1);
    if args.next()? != FLAG {
        return None;
    }
    let server = Server { root: args.next()?.into(), attempts: AtomicUsize::new(0) };
    let served = serve(server).inspect_err(|error| eprintln!("dev-agent: {TOOL}: {error:#}"));
    Some(served.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn serve(server: Server) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let served = runtime.block_on(async {
        server.serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(())
    });
    // Dropping it would wait for a pending read of stdin.
    runtime.shutdown_background();
    served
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
    attempts: AtomicUsize,
}

impl Server {
    fn attempt(&self, call: CallToolRequestParams) -> anyhow::Result<String> {
        let earlier = self.attempts.fetch_add(1, Ordering::Relaxed);
        ensure!(earlier < MAX_ATTEMPTS, "all {MAX_ATTEMPTS} attempts of this call are used");
        ensure!(call.name == TOOL, "the only tool is {TOOL}");
        let Request { source, destination } =
            serde_json::from_value(call.arguments.unwrap_or_default().into())
                .context("give exactly `source` and `destination`")?;
        rename(&self.root, &source, &destination)?;
        Ok(format!("Renamed {source} to {destination}."))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = Tool::new(TOOL, DESCRIPTION, JsonObject::new()).with_input_schema::<Request>();
        Ok(ListToolsResult::with_all_items(vec![tool]))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = match self.attempt(call) {
            Ok(done) => CallToolResult::success(vec![ContentBlock::text(done)]),
            Err(why) => {
                CallToolResult::error(vec![ContentBlock::text(format!("Refused: {why:#}"))])
            }
        };
        Ok(result.into())
    }
}
