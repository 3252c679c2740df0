//! The part of the user's Claude Code settings that logs them in.
//!
//! Our flags make the CLI ignore that file, since its hooks and permissions would widen what the
//! card showed. So the login is read here, and handed over by itself.

use std::path::PathBuf;
use std::{env, io};

use serde_json::Value;

use super::adapter::{Invocation, is_set, text};
use crate::text::file;

const MAX_SETTINGS_BYTES: usize = 1024 * 1024;
const KEY_HELPER: &str = "apiKeyHelper";
const HELPERS: [&str; 3] = [KEY_HELPER, "awsAuthRefresh", "awsCredentialExport"];

#[derive(Default)]
pub(super) struct Login(Value);

impl Login {
    pub(super) fn load() -> io::Result<Self> {
        let folder = env::var_os("CLAUDE_CONFIG_DIR").filter(|folder| !folder.is_empty());
        let folder = folder.map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".claude")));
        let path = folder.map(|folder| folder.join("settings.json"));
        let Some(path) = path.filter(|path| path.is_file()) else { return Ok(Self::default()) };
        let settings = file::read(&path, MAX_SETTINGS_BYTES).and_then(|text| match text.trim() {
            "" => Ok(Value::Null),
            json => Ok(serde_json::from_str(json)?),
        });
        // Going on without it could send the work to another account or endpoint.
        settings.map(Self).map_err(|error| {
            io::Error::other(format!("fix {}, which may hold its login: {error}", path.display()))
        })
    }

    pub(super) fn billed_to(&self) -> Option<String> {
        let variable = ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"]
            .into_iter()
            .find(|name| is_set(name) || !text(&self.0["env"][name]).is_empty());
        let helper = self.0[KEY_HELPER].is_string().then_some(KEY_HELPER);
        variable.or(helper).map(str::to_owned)
    }

    pub(super) fn carry_over(&self, start: &mut Invocation, settings: &mut Value) {
        for helper in HELPERS.into_iter().filter(|helper| self.0[helper].is_string()) {
            settings[helper] = self.0[helper].clone();
        }
        // As variables, since any user of the machine can read a process's arguments.
        for (name, value) in self.0["env"].as_object().into_iter().flatten() {
            start.set(name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
    }
}
