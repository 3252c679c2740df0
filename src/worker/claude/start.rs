//! The arguments and settings of one call.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Map, json};

use super::sandbox;
use super::user::{self, UserSetup};
use crate::protocol::{Access, Session, WorkerCall};
use crate::worker::context::project_folders;
use crate::worker::instructions::Instructions;
use crate::worker::invocation::Invocation;
use crate::worker::rename;

/// The name by which Claude Code knows our `rename_file` tool.
pub(super) const RENAME_TOOL: &str = "mcp__files__rename_file";

/// Adds the arguments, files and variables with which Claude Code carries out `call`.
pub(super) fn prepare(invocation: &mut Invocation<'_>, call: &WorkerCall) -> io::Result<()> {
    let profile = &call.profile;
    let dir = invocation.dir;
    invocation.args(["-p", "--output-format", "stream-json", "--verbose"]);
    invocation.option("--model", profile.model.as_ref());
    invocation.option("--effort", profile.effort.as_ref());
    // `acceptEdits` would also let `rm`, `mv` and `sed` through once there is a shell.
    invocation.args(["--permission-mode", "dontAsk", "--permission-prompts", "none"]);
    invocation.args([
        "--restricted",
        "--setting-sources",
        "",
        "--strict-mcp-config",
        "--no-chrome",
    ]);

    let instructions = Instructions::of_claude(dir, user::folder().as_deref()).text();
    invocation.file_option("--append-system-prompt-file", "instructions.md", &instructions)?;
    let skill_folders = add_skills(invocation, profile.own_setup)?;
    let allowed = add_tools(invocation, call)?;
    add_settings(invocation, call, &allowed, &skill_folders)?;
    invocation.set("DISABLE_AUTOUPDATER", "1");

    invocation.option("--json-schema", call.schema.as_ref());
    match &call.session {
        Session::Discard => invocation.args(["--no-session-persistence"]),
        Session::Keep => {}
        Session::Resume(session) => invocation.args(["--resume", session]),
    }
    attach_images(invocation)?;
    invocation.args(&profile.args);
    Ok(())
}

/// Offers the tools and MCP servers that `call` may use, and returns the rules that allow them.
fn add_tools(invocation: &mut Invocation<'_>, call: &WorkerCall) -> io::Result<Vec<String>> {
    let profile = &call.profile;
    let mut tools = vec!["Read", "Glob", "Grep", "Skill"];
    let mut allowed = Vec::new();
    let mut servers = Map::new();
    if profile.own_setup {
        servers = user::mcp_servers(invocation.checkout)?;
        allowed.extend(servers.keys().map(|name| format!("mcp__{name}")));
        tools.push("Agent");
    }
    if call.access != Access::Read {
        tools.extend(["Write", "Edit"]);
        allowed.extend(["Edit(./**)", RENAME_TOOL].map(String::from));
        servers.insert("files".into(), rename::server_entry(invocation.dir)?);
        let shell = shell_rules(call);
        if !shell.is_empty() {
            tools.push("Bash");
        }
        allowed.extend(shell);
    }
    // A skill can grant itself commands and bring hooks. One that does neither needs no rule.
    let could_gain = profile.own_setup || !profile.commands.is_empty();
    allowed.push(if could_gain { "Skill(user:*)" } else { "Skill" }.into());

    if !servers.is_empty() {
        let config = json!({ "mcpServers": servers }).to_string();
        invocation.file_option("--mcp-config", "servers.json", &config)?;
    }
    invocation.args(["--tools", &tools.join(",")]);
    Ok(allowed)
}

fn add_settings(
    invocation: &mut Invocation<'_>,
    call: &WorkerCall,
    allowed: &[String],
    skill_folders: &[PathBuf],
) -> io::Result<()> {
    let profile = &call.profile;
    let denied: Vec<_> =
        skill_folders.iter().map(|folder| format!("Edit(/{}/**)", folder.display())).collect();
    let mut settings = json!({
        "permissions": { "allow": allowed, "deny": denied },
        "autoMemoryEnabled": false,
        "disableAllHooks": !profile.own_setup,
        "disableSkillShellExecution": true,
    });
    if profile.sandboxed && call.access == Access::Write {
        settings["sandbox"] = sandbox::settings(invocation.dir, skill_folders);
        invocation.tidy_up = Some(Box::new(sandbox::cleanup(invocation.dir)));
    }
    UserSetup::load()?.carry_over(invocation, &mut settings, profile.own_setup);
    invocation.file_option("--settings", "settings.json", &settings.to_string())
}

/// A `.claude` folder whose skills are offered as a plugin.
struct SkillSource {
    /// The plugin's name.
    name: String,
    folder: PathBuf,
    with_subagents: bool,
}

/// The user's folder, and then the project's, from `dir` up to the top of the repository.
fn skill_sources(dir: &Path, own_setup: bool) -> Vec<SkillSource> {
    let mut sources = Vec::new();
    if let Some(folder) = user::folder() {
        sources.push(SkillSource { name: "user".into(), folder, with_subagents: own_setup });
    }
    for (up, folder) in project_folders(dir).into_iter().rev().enumerate() {
        let name = if up == 0 { "project".to_owned() } else { format!("project-{up}") };
        sources.push(SkillSource { name, folder: folder.join(".claude"), with_subagents: false });
    }
    sources
}

/// Offers the skills as plugins of our own making, since a real `.claude` folder would bring its
/// hooks along. Returns the folders outside the project that the agent may read for that.
fn add_skills(invocation: &mut Invocation<'_>, own_setup: bool) -> io::Result<Vec<PathBuf>> {
    let mut readable = Vec::new();
    for SkillSource { name, folder, with_subagents } in skill_sources(invocation.dir, own_setup) {
        let mut parts = vec!["skills", "commands"];
        if with_subagents {
            parts.push("agents");
        }
        parts.retain(|part| folder.join(part).is_dir());
        if parts.is_empty() {
            continue;
        }

        let plugin = invocation.scratch(&name)?;
        fs::create_dir(&plugin)?;
        for part in parts {
            symlink(folder.join(part), plugin.join(part))?;
        }
        invocation.option("--plugin-dir", Some(plugin.display()));

        // A skill's other files are read through the link, so both of its ends must be in reach.
        readable.push(plugin);
        let skills = folder.join("skills");
        if !skills.starts_with(invocation.dir) && is_safe_to_open(&skills, &name) {
            readable.push(skills);
        }
    }
    for folder in &readable {
        invocation.option("--add-dir", Some(folder.display()));
    }
    Ok(readable)
}

/// Whether the agent may be given the folder `skills`. A link in a repository must not open up the
/// folder that it leads to.
fn is_safe_to_open(skills: &Path, owner: &str) -> bool {
    skills.canonicalize().is_ok_and(|real| owner == "user" || real == skills)
}

/// The rules that allow commands: any command in a sandbox or a scratch copy, and elsewhere the
/// named ones, with any further arguments.
fn shell_rules(call: &WorkerCall) -> Vec<String> {
    if call.access == Access::Scratch || call.profile.sandboxed {
        return vec!["Bash".into()];
    }
    let mut rules = Vec::new();
    for command in &call.profile.commands {
        let command = command.trim().replace('(', r"\(").replace(')', r"\)");
        // An empty command would make the rule `Bash( *)`.
        if !command.is_empty() {
            rules.push(format!("Bash({command})"));
            rules.push(format!("Bash({command} *)"));
        }
    }
    rules
}

fn attach_images(invocation: &mut Invocation<'_>) -> io::Result<()> {
    if invocation.images.is_empty() {
        return Ok(());
    }
    let mut content = Vec::new();
    for image in &invocation.images {
        let source =
            json!({ "type": "base64", "media_type": image.media_type, "data": image.in_base64()? });
        content.push(json!({ "type": "image", "source": source }));
    }
    content.push(json!({ "type": "text", "text": invocation.input }));
    let message = json!({ "type": "user", "message": { "role": "user", "content": content } });
    invocation.input = format!("{message}\n");
    invocation.args(["--input-format", "stream-json"]);
    Ok(())
}
