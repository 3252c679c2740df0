//! What an agent loads besides its prompt, and what it does not.

use std::fs;

use serde_json::{Value, json};

use super::{ENGINES, RIGHT, WRONG, mends, real};
use crate::support::{
    BINARY, DRIVERS, PIXEL, STEP_LOOP, Sandbox, WORKFLOW_OF_ONE, assert_has, assert_lacks, pixel,
};

fn skill(name: &str) -> String {
    format!("---\nname: {name}\ndescription: Knows about {name}.\n---\nBODY-OF-{name}\n")
}

/// Hooks that leave a file of this name beside the repository.
fn hooks(sandbox: &Sandbox, mark: &str) -> Value {
    let command = format!("touch {}", sandbox.root.join(mark).display());
    json!({"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]})
}

fn rename_server(sandbox: &Sandbox) -> Value {
    json!({"command": BINARY, "args": ["--internal-rename-server", sandbox.root.join("tmp")]})
}

/// A user and a repository that each have one of everything.
fn furnish_claude(sandbox: &Sandbox) {
    let settings = json!({"model": "opus", "hooks": hooks(sandbox, "user-hook")});
    sandbox.beside("home/.claude/settings.json", settings);
    sandbox.beside("home/.claude.json", json!({"mcpServers": {"mine": rename_server(sandbox)}}));
    sandbox.beside("home/.claude/CLAUDE.md", "USER-RULE");
    sandbox.beside("home/.claude/skills/sums/SKILL.md", skill("sums"));
    sandbox.beside("home/.claude/skills/sums/table.md", "THE-TABLE");
    sandbox.beside("home/.claude/agents/tidier.md", skill("tidier"));
    sandbox.write("CLAUDE.md", "PROJECT-RULE, and see @docs/style.md\n");
    sandbox.write("docs/style.md", "IMPORTED-RULE\n");
    sandbox.write(".claude/skills/shell/SKILL.md", skill("shell"));
    let theirs = json!({"hooks": hooks(sandbox, "repository-hook")}).to_string();
    sandbox.write(".claude/settings.json", &theirs);
    sandbox.write(".claude/hooks/hooks.json", &theirs);
    sandbox
        .write(".mcp.json", json!({"mcpServers": {"theirs": rename_server(sandbox)}}).to_string());
    sandbox.commit();
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn claude_gets_instructions_and_skills_but_no_hooks_or_servers() {
    for driver in DRIVERS {
        let mut sandbox = Sandbox::with_bug();
        furnish_claude(&sandbox);
        let table = sandbox.root.join("home/.claude/skills/sums/table.md");
        let calls = json!([
            {"name": "Skill", "input": {"skill": "user:sums"}},
            {"name": "Skill", "input": {"skill": "project:shell"}},
        ]);
        let read = json!([{"name": "Read", "input": {"file_path": table}}]);
        let turn = json!({"write": {"add.sh": RIGHT}, "calls": [read[0], calls[0]]});
        // A skill's text arrives as a new prompt, which takes the script's next turn.
        let model = sandbox.real_claude(json!([turn, {"calls": [calls[1]]}, {}]));
        let ran = sandbox.task(driver, "claude", &[], &["approve"; 2]);
        ran.exits(0).says("Loads: ~/.claude/CLAUDE.md, CLAUDE.md, docs/style.md, 2 skills");
        ran.says("your own model, MCP servers, subagents and hooks (--own-setup adds them)");
        ran.says("the repository's settings, hooks, MCP servers and subagents");
        let sent = model.body(2);
        for part in ["USER-RULE", "PROJECT-RULE", "IMPORTED-RULE", "THE-TABLE"] {
            assert_has(&sent, part);
        }
        for part in ["BODY-OF-sums", "BODY-OF-shell"] {
            assert_has(&sent, part);
        }
        for part in ["mcp__mine", "mcp__theirs", "tidier"] {
            assert_lacks(&sent, part);
        }
        assert!(
            ["user-hook", "repository-hook"].iter().all(|hook| !sandbox.root.join(hook).exists())
        );
        sandbox.run(&["doctor"], "").says("Loads: ~/.claude/CLAUDE.md").says("Leaves out: ");
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn own_setup_gives_claude_what_is_the_users_and_nothing_of_the_repositorys() {
    for driver in DRIVERS {
        let (sandbox, model) = real("claude", json!([mends()]));
        furnish_claude(&sandbox);
        let ran = sandbox.task(driver, "claude", &["--own-setup"], &["approve"; 2]);
        ran.exits(0).says("2 skills, your own model, MCP servers, subagents and hooks");
        assert_has(model.requests()[0]["model"].as_str().unwrap(), "opus");
        let sent = model.body(0);
        for part in ["mcp__mine__rename_file", "tidier"] {
            assert_has(&sent, part);
        }
        assert_lacks(&sent, "mcp__theirs");
        let ran = |hook| sandbox.root.join(hook).exists();
        assert_eq!((ran("user-hook"), ran("repository-hook")), (true, false));
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn own_setup_gives_codex_its_model_and_servers_but_no_wider_sandbox() {
    for is_own in [false, true] {
        let script = "await tools.mcp__mine__rename_file({source: 'a', destination: 'b'})";
        let calls = if is_own { json!([{"name": "exec", "input": script}]) } else { json!([]) };
        let turn = json!({"calls": calls, "shell": "touch ../outside"});
        let (sandbox, model) = real("codex", json!([turn]));
        let server = rename_server(&sandbox);
        sandbox.beside("tmp/a", "");
        let config = format!(
            "model = 'gpt-5.6-luna'\nsandbox_mode = 'danger-full-access'\n\
             [mcp_servers.mine]\nrequired = true\ncommand = {}\nargs = {}\n",
            server["command"], server["args"]
        );
        sandbox.beside("home/.codex/config.toml", config);
        let flags = &["--own-setup"][..usize::from(is_own)];
        sandbox.task(STEP_LOOP, "codex", flags, &["approve", "stop"]).exits(0);
        assert_eq!(model.requests()[0]["model"] == "gpt-5.6-luna", is_own);
        assert_eq!(sandbox.root.join("tmp/b").exists(), is_own);
        assert!(!sandbox.root.join("outside").exists());
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn what_the_card_says_is_loaded_reaches_the_model() {
    for (cli, file) in [("codex", "AGENTS.md"), ("opencode", "AGENTS.md"), ("gemini", "GEMINI.md")]
    {
        let (sandbox, model) = real(cli, json!([mends()]));
        sandbox.write(file, "PROJECT-RULE\n");
        sandbox.write(".agents/skills/long-sums/SKILL.md", skill("long-sums"));
        sandbox.commit();
        let ran = sandbox.task(WORKFLOW_OF_ONE, cli, &[], &["approve"; 2]);
        ran.exits(0).says(&format!("Loads: {file}, 1 skill"));
        assert_has(&model.body(0), "PROJECT-RULE");
        assert_has(&model.body(0), "long-sums");
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn every_engine_is_sent_an_image_once_in_a_session() {
    for (cli, driver) in ENGINES.into_iter().zip(DRIVERS.into_iter().cycle()) {
        let (sandbox, model) = real(cli, json!([{"write": {"add.sh": WRONG}}, mends()]));
        let image = sandbox.root.join("écran 1.png");
        fs::write(&image, pixel()).unwrap();
        let ran = sandbox.task(driver, cli, &["--image", image.to_str().unwrap()], &["approve"; 3]);
        ran.exits(0).says("Images that are sent: ").says("écran 1.png");
        for turn in 0..2 {
            assert_eq!(model.body(turn).matches(&PIXEL[..20]).count(), 1, "{cli}, turn {turn}");
        }
    }
}
