//! The real agent CLIs, each talking to its own scripted model on loopback.
//!
//! `DEV_AGENT_TEST_CLIS` names the folder that holds them. A turn is one worker call; its keys are
//! described at the top of `tests/tools/scripted_model.py`.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};

use super::{Sandbox, json_lines};

/// The name under which OpenCode knows its scripted model, which is also its default.
pub const OPENCODE_MODEL: &str = "scripted/m";

/// A server that plays a model for one agent's CLI. Dropping it stops the server.
pub struct ScriptedModel {
    server: Child,
    log: PathBuf,
    bodies: PathBuf,
    pub url: String,
}

impl ScriptedModel {
    fn start(sandbox: &Sandbox, cli: &str, turns: Value) -> Self {
        let clis = env::var_os("DEV_AGENT_TEST_CLIS")
            .expect("set DEV_AGENT_TEST_CLIS to the folder that holds the agents' CLIs");
        link_program(sandbox, cli, Some(clis));
        link_program(sandbox, "node", env::var_os("PATH"));

        let script = sandbox.root.join(format!("{cli}-script.json"));
        let log = sandbox.root.join(format!("{cli}-requests.jsonl"));
        fs::write(&script, json!({ "turns": turns }).to_string()).unwrap();
        fs::write(&log, "").unwrap();
        let bodies = sandbox.root.join(format!("{cli}-bodies"));
        fs::create_dir_all(&bodies).unwrap();

        let mut server = Command::new("python3")
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tools/scripted_model.py"))
            .args([&script, Path::new("--log"), &log, Path::new("--dump"), &bodies])
            .stdout(Stdio::piped())
            .spawn()
            .expect("python3");
        let url = BufReader::new(server.stdout.take().unwrap()).lines().next();
        Self { server, log, bodies, url: url.expect("the server's address").unwrap() }
    }

    /// Each request so far: `model`, `turn`, `step`, `prompt`, `tools`, `result` and `reply`.
    pub fn requests(&self) -> Vec<Value> {
        json_lines(&self.log)
    }

    /// The whole of a turn's last request: instructions, tools, and the conversation so far.
    pub fn body(&self, turn: usize) -> String {
        let last = self.requests().iter().rposition(|request| request["turn"] == turn);
        let name = format!("{:03}.json", last.expect("a request in that turn") + 1);
        fs::read_to_string(self.bodies.join(name)).unwrap()
    }

    /// The prompt of a turn, counted from 0.
    pub fn prompt(&self, turn: usize) -> String {
        let request = self.requests().into_iter().find(|request| request["turn"] == turn);
        request.expect("a request in that turn")["prompt"].as_str().unwrap().to_owned()
    }
}

/// Puts the program `name`, which is in one of `folders`, on the sandbox's `PATH`.
fn link_program(sandbox: &Sandbox, name: &str, folders: Option<OsString>) {
    let link = sandbox.root.join("bin").join(name);
    let _ = fs::remove_file(&link);
    symlink(which::which_in(name, folders, ".").expect(name), link).unwrap();
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

impl Sandbox {
    /// Puts the real `cli` on `PATH`, with a model that plays `turns`.
    pub fn real(&mut self, cli: &str, turns: Value) -> ScriptedModel {
        match cli {
            "codex" => self.real_codex(turns),
            "claude" => self.real_claude(turns),
            "opencode" => self.real_opencode(turns),
            _ => self.real_gemini(turns),
        }
    }

    fn real_gemini(&mut self, turns: Value) -> ScriptedModel {
        let model = ScriptedModel::start(self, "gemini", turns);
        let settings = json!({
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "privacy": { "usageStatisticsEnabled": false },
            "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
            // Its own choice of model takes a request that the script cannot answer.
            "model": { "name": "gemini-scripted" },
        });
        self.beside("home/.gemini/settings.json", settings);
        self.set("GEMINI_API_KEY", "scripted-gemini-key");
        self.set("GOOGLE_GEMINI_BASE_URL", &model.url);
        model
    }

    /// Puts the real Codex on `PATH`, with a model that plays `turns`. This adds a
    /// `[workers.codex]` table to `config.toml`, so call `user_config` first.
    pub fn real_codex(&mut self, turns: Value) -> ScriptedModel {
        let model = ScriptedModel::start(self, "codex", turns);
        let provider = format!(
            "model_providers.scripted={{name='scripted',base_url='{}/v1',env_key='CODEX_API_KEY',\
             request_max_retries=0,stream_max_retries=0}}",
            model.url
        );
        // A Codex that is ended leaves an empty `.git` in each folder that it could write in.
        let confined = "sandbox_workspace_write.exclude_slash_tmp=true";
        let args = json!(["-c", "model_provider='scripted'", "-c", provider, "-c", confined]);
        let config = fs::read_to_string(self.root.join("home/.config/dev-agent/config.toml"));
        let config = config.unwrap_or_default();
        self.user_config(&format!("{config}\n[workers.codex]\nargs = {args}\n"));
        self.set("CODEX_API_KEY", "scripted-codex-key");
        model
    }

    /// Puts the real Claude Code on `PATH`, with a model that plays `turns`.
    pub fn real_claude(&mut self, turns: Value) -> ScriptedModel {
        let model = ScriptedModel::start(self, "claude", turns);
        self.set("ANTHROPIC_BASE_URL", &model.url);
        self.set("ANTHROPIC_API_KEY", "scripted-claude-key");
        self.set("CLAUDE_CODE_MAX_RETRIES", "0");
        self.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        self.set("DISABLE_TELEMETRY", "1");
        model
    }

    /// Puts the real OpenCode on `PATH`, with a model that plays `turns`.
    pub fn real_opencode(&mut self, turns: Value) -> ScriptedModel {
        let model = ScriptedModel::start(self, "opencode", turns);
        let options = json!({ "apiKey": "scripted", "baseURL": format!("{}/v1", model.url) });
        let models =
            json!({ "m": { "modalities": { "input": ["text", "image"], "output": ["text"] } } });
        let provider =
            json!({ "npm": "@ai-sdk/openai-compatible", "models": models, "options": options });
        // The user's own configuration allows every tool, which ours must override.
        let config = json!({
        "model": OPENCODE_MODEL,
            "provider": { "scripted": provider },
            "permission": { "*": "allow", "bash": "allow", "edit": "allow" },
        });
        self.set("OPENCODE_CONFIG_CONTENT", config.to_string());
        self.set("OPENCODE_DISABLE_MODELS_FETCH", "1");
        self.set("OPENCODE_DISABLE_LSP_DOWNLOAD", "1");
        model
    }
}
