//! The user's Claude Code settings. The login is always handed over, and the rest only on request.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::text::file;
use crate::worker::adapter::{is_set, text};
use crate::worker::context::{in_home, project_folders, user_folder};
use crate::worker::invocation::Invocation;

const FOLDER_VARIABLE: &str = "CLAUDE_CONFIG_DIR";
/// `.claude.json` also holds caches, and grows with every project.
const FILE_LIMIT: usize = 64 * 1024 * 1024;
const KEY_HELPER: &str = "apiKeyHelper";
const LOGIN: [&str; 7] = [
    KEY_HELPER,
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "proxyAuthHelper",
    "forceLoginMethod",
    "forceLoginOrgUUID",
];
const OWN_SETUP: [&str; 4] = ["model", "effortLevel", "hooks", "disableAllHooks"];

/// The folder that holds the user's Claude Code setup, usually `~/.claude`.
pub(super) fn folder() -> Option<PathBuf> {
    user_folder(FOLDER_VARIABLE, ".claude")
}

/// The content of the user's `settings.json`.
#[derive(Default)]
pub(super) struct UserSetup(Value);

impl UserSetup {
    /// Reads the settings, which are empty if there is no such file.
    pub(super) fn load() -> io::Result<Self> {
        // A broken file is an error: without it, the work could go to another account or endpoint.
        let path = folder().map(|folder| folder.join("settings.json"));
        read(path, "its login").map(Self)
    }

    /// The variable or setting whose API key a call would be billed to, if there is one.
    pub(super) fn billed_to(&self) -> Option<String> {
        for name in ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"] {
            if is_set(name) || !text(&self.0["env"][name]).is_empty() {
                return Some(name.to_owned());
            }
        }
        self.0[KEY_HELPER].is_string().then(|| KEY_HELPER.to_owned())
    }

    /// Copies the login into a call's `settings` and variables. With `own_setup`, it copies the
    /// user's model and hooks too.
    pub(super) fn carry_over(
        &self,
        invocation: &mut Invocation<'_>,
        settings: &mut Value,
        own_setup: bool,
    ) {
        let optional: &[&str] = if own_setup { &OWN_SETUP } else { &[] };
        for &key in LOGIN.iter().chain(optional) {
            if !self.0[key].is_null() {
                settings[key] = self.0[key].clone();
            }
        }
        // As variables, since any user of the machine can read a process's arguments.
        for (name, value) in self.0["env"].as_object().into_iter().flatten() {
            match value.as_str() {
                Some(text) => invocation.set(name, text),
                None => invocation.set(name, &value.to_string()),
            }
        }
    }
}

/// The MCP servers that the user added for all projects, and for the one in `checkout`.
pub(super) fn mcp_servers(checkout: &Path) -> io::Result<Map<String, Value>> {
    let path = match folder() {
        Some(folder) if is_set(FOLDER_VARIABLE) => Some(folder.join(".claude.json")),
        _ => in_home(".claude.json"),
    };
    let state = read(path, "your MCP servers")?;

    let mut servers = servers_in(&state);
    for folder in project_folders(checkout) {
        servers.extend(servers_in(&state["projects"][&*folder.to_string_lossy()]));
    }
    Ok(servers)
}

fn servers_in(scope: &Value) -> Map<String, Value> {
    scope["mcpServers"].as_object().cloned().unwrap_or_default()
}

/// Reads a JSON file, which is null if it is missing. An error says that it may hold `contents`.
fn read(path: Option<PathBuf>, contents: &str) -> io::Result<Value> {
    let Some(path) = path.filter(|path| path.is_file()) else { return Ok(Value::Null) };
    parse_file(&path).map_err(|error| {
        io::Error::other(format!("fix {}, which may hold {contents}: {error}", path.display()))
    })
}

fn parse_file(path: &Path) -> io::Result<Value> {
    match file::read(path, FILE_LIMIT)?.trim() {
        "" => Ok(Value::Null),
        json => Ok(serde_json::from_str(json)?),
    }
}
