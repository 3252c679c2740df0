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

pub(super) const RENAME_TOOL: &str = "mcp__files__rename_file";

pub(super) fn prepare(start: &mut Invocation<'_>, call: &WorkerCall) -> io::Result<()> {
    let (profile, dir) = (&call.profile, start.dir);
    start.args(["-p", "--output-format", "stream-json", "--verbose"]);
    start.option("--model", profile.model.as_ref());
    start.option("--effort", profile.effort.as_ref());
    // `acceptEdits` would also let `rm`, `mv` and `sed` through once there is a shell.
    start.args(["--permission-mode", "dontAsk", "--permission-prompts", "none"]);
    start.args(["--restricted", "--setting-sources", "", "--strict-mcp-config", "--no-chrome"]);
    let instructions = Instructions::of_claude(dir, user::folder().as_deref()).text();
    start.file_option("--append-system-prompt-file", "instructions.md", &instructions)?;
    let skill_folders = add_skills(start, profile.own_setup)?;

    let (mut tools, mut allowed) = (vec!["Read", "Glob", "Grep", "Skill"], Vec::new());
    let mut servers = Map::new();
    if profile.own_setup {
        servers = user::mcp_servers(start.checkout)?;
        allowed.extend(servers.keys().map(|name| format!("mcp__{name}")));
        tools.push("Agent");
    }
    if call.access != Access::Read {
        tools.extend(["Write", "Edit"]);
        allowed.extend(["Edit(./**)", RENAME_TOOL].map(String::from));
        servers.insert("files".into(), rename::server_entry(dir)?);
        let shell = shell_rules(call);
        tools.extend((!shell.is_empty()).then_some("Bash"));
        allowed.extend(shell);
    }
    // A skill can grant itself commands and bring hooks. One that does neither needs no rule.
    let could_gain = profile.own_setup || !profile.commands.is_empty();
    allowed.push(if could_gain { "Skill(user:*)" } else { "Skill" }.into());
    if !servers.is_empty() {
        let config = json!({ "mcpServers": servers }).to_string();
        start.file_option("--mcp-config", "servers.json", &config)?;
    }
    start.args(["--tools", &tools.join(",")]);

    let denied = skill_folders.iter().map(|it| format!("Edit(/{}/**)", it.display()));
    let mut settings = json!({
        "permissions": { "allow": allowed, "deny": denied.collect::<Vec<_>>() },
        "autoMemoryEnabled": false,
        "disableAllHooks": !profile.own_setup,
        "disableSkillShellExecution": true,
    });
    if profile.sandboxed && call.access == Access::Write {
        settings["sandbox"] = sandbox::settings(dir, &skill_folders);
        start.tidy_up = Some(Box::new(sandbox::sweeper(dir)));
    }
    UserSetup::load()?.carry_over(start, &mut settings, profile.own_setup);
    start.file_option("--settings", "settings.json", &settings.to_string())?;
    start.set("DISABLE_AUTOUPDATER", "1");

    start.option("--json-schema", call.schema.as_ref());
    match &call.session {
        Session::Discard => start.args(["--no-session-persistence"]),
        Session::Keep => {}
        Session::Resume(session) => start.args(["--resume", session]),
    }
    attach_images(start)?;
    start.args(&profile.args);
    Ok(())
}

/// Offers the skills as plugins of our own making, since a real `.claude` folder would bring its
/// hooks along. Gives the folders outside the project that the agent may read for that.
fn add_skills(start: &mut Invocation<'_>, own_setup: bool) -> io::Result<Vec<PathBuf>> {
    let projects = project_folders(start.dir).into_iter().rev().enumerate().map(|(up, folder)| {
        let name = if up == 0 { "project".to_owned() } else { format!("project-{up}") };
        (name, folder.join(".claude"), false)
    });
    let mut readable = Vec::new();
    for (name, folder, has_agents) in
        user::folder().map(|it| ("user".to_owned(), it, own_setup)).into_iter().chain(projects)
    {
        let parts = ["skills", "commands"].into_iter().chain(has_agents.then_some("agents"));
        let parts: Vec<_> = parts.filter(|part| folder.join(part).is_dir()).collect();
        if parts.is_empty() {
            continue;
        }
        let plugin = start.scratch(&name)?;
        fs::create_dir(&plugin)?;
        parts.iter().try_for_each(|part| symlink(folder.join(part), plugin.join(part)))?;
        start.option("--plugin-dir", Some(plugin.display()));
        // A skill's other files are read through the link, so both of its ends must be in reach.
        let skills = Some(folder.join("skills")).filter(|it| !it.starts_with(start.dir));
        readable.extend([plugin].into_iter().chain(skills.filter(|it| is_safe(it, &name))));
    }
    readable.iter().for_each(|folder| start.option("--add-dir", Some(folder.display())));
    Ok(readable)
}

/// A repository's link must not open up the folder that it leads to.
fn is_safe(skills: &Path, owner: &str) -> bool {
    skills.canonicalize().is_ok_and(|real| owner == "user" || real == skills)
}

/// Any command in a sandbox or a scratch copy. Elsewhere the named ones, with any further arguments.
fn shell_rules(call: &WorkerCall) -> Vec<String> {
    if call.access == Access::Scratch || call.profile.sandboxed {
        return vec!["Bash".into()];
    }
    let rules = |command: &String| {
        let command = command.trim().replace('(', r"\(").replace(')', r"\)");
        [format!("Bash({command})"), format!("Bash({command} *)")]
    };
    // An empty command would make the rule `Bash( *)`.
    call.profile.commands.iter().filter(|line| !line.trim().is_empty()).flat_map(rules).collect()
}

fn attach_images(start: &mut Invocation<'_>) -> io::Result<()> {
    if start.images.is_empty() {
        return Ok(());
    }
    let mut content = Vec::new();
    for image in &start.images {
        let source =
            json!({ "type": "base64", "media_type": image.media_type, "data": image.in_base64()? });
        content.push(json!({ "type": "image", "source": source }));
    }
    content.push(json!({ "type": "text", "text": start.input }));
    let message = json!({ "type": "user", "message": { "role": "user", "content": content } });
    start.input = format!("{message}\n");
    start.args(["--input-format", "stream-json"]);
    Ok(())
}
