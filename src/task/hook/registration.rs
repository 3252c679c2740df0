//! Our two hooks in an agent's settings.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};
use strum::{EnumCount, IntoStaticStr, VariantArray};

use super::TIME_LIMIT;
use crate::files;
use crate::protocol::{Command, Engine};
use crate::text::file;
use crate::worker::{is_installed, user_folder};

const FILE_LIMIT: usize = 4 << 20;
const PROGRAM: &str = "dev-agent";
/// Ends each hook's command. Some agents take any failure for an order to go on working, as they
/// would if the program were gone.
const NEVER_FAILS: &str = " || true";

/// An agent that can call a hook.
#[derive(Clone, Copy, PartialEq, EnumCount, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum HookedAgent {
    Claude,
    Codex,
    Gemini,
}

/// Whose settings a hook is in.
#[derive(Clone, Copy)]
pub(crate) enum Level<'a> {
    User,
    /// Those that are shared in the repository with this top.
    Project(&'a Path),
}

impl HookedAgent {
    /// Every agent that can call a hook.
    pub(crate) const ALL: [Self; Self::COUNT] =
        *Self::VARIANTS.first_chunk().expect("there are COUNT variants");

    /// The name that `hook install` takes.
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    /// Whether its program is on this machine.
    pub(crate) fn is_installed(self) -> bool {
        let engine = match self {
            Self::Claude => Engine::Claude,
            Self::Codex => Engine::Codex,
            Self::Gemini => Engine::Gemini,
        };
        is_installed(&engine)
    }

    /// What a person must still do before it calls a new hook.
    pub(crate) fn what_is_left(self) -> &'static str {
        match self {
            Self::Claude => "Start a new session of Claude Code, in a folder that you trust there.",
            Self::Codex => {
                "Start Codex, and trust both hooks when it says \"Hooks need review\". Until then it skips them."
            }
            Self::Gemini => "Start a new session of Gemini, in a folder that you trust there.",
        }
    }

    fn settings_file(self, level: Level<'_>) -> Option<PathBuf> {
        let folder = match (level, self) {
            (Level::Project(top), _) => top.join(format!(".{}", self.name())),
            (Level::User, Self::Claude) => user_folder("CLAUDE_CONFIG_DIR", ".claude")?,
            (Level::User, Self::Codex) => user_folder("CODEX_HOME", ".codex")?,
            (Level::User, Self::Gemini) => user_folder("GEMINI_CLI_HOME", "")?.join(".gemini"),
        };
        Some(folder.join(if self == Self::Codex { "hooks.json" } else { "settings.json" }))
    }

    /// Its name for each of the two events, with the `hook` subcommand that handles it.
    fn events(self) -> [(&'static str, &'static str); 2] {
        match self {
            Self::Claude | Self::Codex => [("UserPromptSubmit", "prompt"), ("Stop", "stop")],
            Self::Gemini => [("BeforeAgent", "prompt"), ("AfterAgent", "stop")],
        }
    }

    /// The time limit for a hook, in the unit that this agent's settings use.
    fn timeout(self) -> u128 {
        if self == Self::Gemini { TIME_LIMIT.as_millis() } else { TIME_LIMIT.as_secs().into() }
    }
}

/// One agent's settings, as they are in their file and as they are to be.
pub(crate) struct Registration {
    pub(crate) agent: HookedAgent,
    pub(crate) path: PathBuf,
    program: String,
    before: Map<String, Value>,
    settings: Map<String, Value>,
}

impl Registration {
    /// Reads the agent's settings file, which may be absent or empty.
    pub(crate) fn read(agent: HookedAgent, level: Level<'_>) -> Result<Self> {
        let path = agent.settings_file(level).context("there is no home folder; set HOME")?;
        let advice = || {
            format!("{} was left alone, since it cannot be read as JSON; fix it", path.display())
        };
        let text = match file::read(&path, FILE_LIMIT) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.with_context(advice)?,
        };
        let text = if text.trim().is_empty() { "{}" } else { &text };
        let settings: Map<_, _> = serde_json::from_str(text).with_context(advice)?;
        Ok(Self { agent, path, program: program(level), before: settings.clone(), settings })
    }

    /// Whether the file so much as names this program, even if it cannot be read as JSON.
    pub(crate) fn may_exist(agent: HookedAgent, level: Level<'_>) -> bool {
        let text = agent.settings_file(level).and_then(|path| file::read(&path, FILE_LIMIT).ok());
        text.is_some_and(|text| text.contains(PROGRAM))
    }

    /// Whether both hooks are there.
    pub(crate) fn is_whole(&self) -> bool {
        self.agent.events().iter().all(|(event, _)| !self.ours_for(event).is_empty())
    }

    fn ours_for(&self, event: &str) -> Vec<&Value> {
        let Some(groups) = self.settings.get("hooks").and_then(|hooks| hooks[event].as_array())
        else {
            return Vec::new();
        };
        let hooks = groups.iter().filter_map(|group| group["hooks"].as_array()).flatten();
        hooks.filter(|hook| is_ours(hook)).collect()
    }

    /// Adds both hooks, in place of any older form of them. [`Self::save`] writes the change.
    pub(crate) fn add(&mut self) -> Result<()> {
        for (event, verb) in self.agent.events() {
            let command = format!("{} hook {verb}{NEVER_FAILS}", self.program);
            let hook =
                json!({ "type": "command", "command": command, "timeout": self.agent.timeout() });
            if self.ours_for(event) == [&hook] {
                continue;
            }
            self.remove_from(event);
            let Some(groups) = self.groups_for(event) else {
                bail!(
                    "{} was left alone, since its `hooks` has no list for `{event}`; fix it",
                    self.path.display()
                );
            };
            groups.push(json!({ "hooks": [hook] }));
        }
        Ok(())
    }

    /// The list of hook groups for `event`, made if it is absent. It gives nothing if the file has
    /// something else in its place.
    fn groups_for(&mut self, event: &str) -> Option<&mut Vec<Value>> {
        let events = self.settings.entry("hooks").or_insert(json!({})).as_object_mut()?;
        events.entry(event).or_insert(json!([])).as_array_mut()
    }

    /// Removes both hooks. [`Self::save`] writes the change.
    pub(crate) fn remove(&mut self) {
        for (event, _) in self.agent.events() {
            self.remove_from(event);
        }
    }

    /// Removes our hooks for `event`, with any group or table that this leaves empty.
    fn remove_from(&mut self, event: &str) {
        if self.ours_for(event).is_empty() {
            return;
        }
        let Some(events) = self.settings.get_mut("hooks").and_then(Value::as_object_mut) else {
            return;
        };
        let Some(groups) = events.get_mut(event).and_then(Value::as_array_mut) else { return };
        groups.retain_mut(|group| {
            let Some(hooks) = group.get_mut("hooks").and_then(Value::as_array_mut) else {
                return true;
            };
            let had_ours = hooks.iter().any(is_ours);
            hooks.retain(|hook| !is_ours(hook));
            !(had_ours && hooks.is_empty())
        });
        if groups.is_empty() {
            events.shift_remove(event);
        }
        if events.is_empty() {
            self.settings.shift_remove("hooks");
        }
    }

    /// Writes the file if anything has changed, and gives whether it has.
    pub(crate) fn save(&self) -> Result<bool> {
        if self.settings == self.before {
            return Ok(false);
        }
        let result = if self.settings.is_empty() && !self.path.is_symlink() {
            fs::remove_file(&self.path)
        } else {
            files::replace(&self.path, &(serde_json::to_string_pretty(&self.settings)? + "\n"))
        };
        result.with_context(|| format!("cannot write {}", self.path.display()))?;
        Ok(true)
    }
}

/// Whether `hook` only calls us. A command that does anything more is the person's own.
fn is_ours(hook: &Value) -> bool {
    let line = hook["command"].as_str().unwrap_or_default().trim_end_matches(NEVER_FAILS);
    let Ok(Command { argv, .. }) = Command::parse(line) else { return false };
    let [program, command, verb] = &argv[..] else { return false };
    program.contains(PROGRAM) && command == "hook" && (verb == "stop" || verb == "prompt")
}

/// How a shell is to name this program. A bare name outlasts an upgrade, and suits a shared file.
fn program(level: Level<'_>) -> String {
    let own = env::current_exe().and_then(fs::canonicalize).ok();
    let on_the_path = which::which(PROGRAM).ok().and_then(|path| path.canonicalize().ok());
    match (own, level) {
        (Some(own), Level::User) if Some(&own) != on_the_path.as_ref() => {
            Command::new([own.display().to_string()]).to_string()
        }
        _ => PROGRAM.into(),
    }
}
