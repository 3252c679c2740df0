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

pub(super) fn folder() -> Option<PathBuf> {
    user_folder(FOLDER_VARIABLE, ".claude")
}

#[derive(Default)]
pub(super) struct UserSetup(Value);

impl UserSetup {
    pub(super) fn load() -> io::Result<Self> {
        // Going on without it could send the work to another account or endpoint.
        read(folder().map(|it| it.join("settings.json")), "its login").map(Self)
    }

    pub(super) fn billed_to(&self) -> Option<String> {
        let variable = ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"]
            .into_iter()
            .find(|name| is_set(name) || !text(&self.0["env"][name]).is_empty());
        let helper = self.0[KEY_HELPER].is_string().then_some(KEY_HELPER);
        variable.or(helper).map(str::to_owned)
    }

    pub(super) fn carry_over(&self, start: &mut Invocation<'_>, settings: &mut Value, all: bool) {
        let keys = LOGIN.into_iter().chain(OWN_SETUP.into_iter().filter(|_| all));
        for key in keys.filter(|key| !self.0[key].is_null()) {
            settings[key] = self.0[key].clone();
        }
        // As variables, since any user of the machine can read a process's arguments.
        for (name, value) in self.0["env"].as_object().into_iter().flatten() {
            start.set(name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
    }
}

/// The MCP servers that the user added for all projects, and for the one in `checkout`.
pub(super) fn mcp_servers(checkout: &Path) -> io::Result<Map<String, Value>> {
    let moved = folder().filter(|_| is_set(FOLDER_VARIABLE)).map(|it| it.join(".claude.json"));
    let state = read(moved.or_else(|| in_home(".claude.json")), "your MCP servers")?;
    let folders = project_folders(checkout).into_iter();
    let projects = folders.map(|folder| &state["projects"][&*folder.to_string_lossy()]);
    let tables = [&state].into_iter().chain(projects).filter_map(|it| it["mcpServers"].as_object());
    Ok(tables.flat_map(Map::clone).collect())
}

fn read(path: Option<PathBuf>, holds: &str) -> io::Result<Value> {
    let Some(path) = path.filter(|path| path.is_file()) else { return Ok(Value::Null) };
    let json = file::read(&path, FILE_LIMIT).and_then(|text| match text.trim() {
        "" => Ok(Value::Null),
        json => Ok(serde_json::from_str(json)?),
    });
    json.map_err(|error| {
        io::Error::other(format!("fix {}, which may hold {holds}: {error}", path.display()))
    })
}
