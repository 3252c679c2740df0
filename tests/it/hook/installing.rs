//! `hook install` and `hook remove`.

use serde_json::{Value, json};

use super::green_project;
use crate::support::{Sandbox, assert_has};

const OWN: &str = r#"{"model": "opus", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}}"#;

fn settings(sandbox: &Sandbox, path: &str) -> Value {
    serde_json::from_str(&sandbox.sh(&format!("cat {path}"))).unwrap()
}

#[test]
fn it_keeps_all_else_changes_nothing_twice_and_is_taken_back() {
    let sandbox = green_project();
    sandbox.beside("dotfiles/claude.json", format!("\u{feff}{OWN}\r\n"));
    sandbox.sh("mkdir ~/.claude; ln -s ../../dotfiles/claude.json ~/.claude/settings.json; chmod 640 ../dotfiles/*");
    let ran = sandbox.run(&["hook", "install", "claude", "Codex", "gemini"], "");
    ran.exits(0)
        .says("added to ~/.claude/settings.json")
        .says("$ sh run.sh")
        .says("Hooks need review");
    let claude = settings(&sandbox, "../dotfiles/claude.json");
    assert_eq!(
        (&claude["model"], &claude["hooks"]["Stop"][0]["hooks"][0]["command"]),
        (&json!("opus"), &json!("say done"))
    );
    assert_has(claude["hooks"]["Stop"][1]["hooks"][0]["command"].as_str().unwrap(), "hook stop");
    assert_has(&sandbox.sh("ls -l ../dotfiles"), "-rw-r-----");
    assert_eq!(
        settings(&sandbox, "~/.gemini/settings.json")["hooks"]["AfterAgent"][0]["hooks"][0]["timeout"],
        900_000
    );
    assert_eq!(sandbox.sh("ls ~/dev-agent-worktrees/idle | wc -l").trim(), "1");
    sandbox
        .run(&["doctor"], "")
        .says("these checks are approved")
        .says("codex: ~/.codex/hooks.json");

    let all = "cat ~/.claude/settings.json ~/.codex/hooks.json ~/.gemini/settings.json";
    let once = sandbox.sh(all);
    sandbox
        .run(&["hook", "install", "claude", "codex", "gemini"], "")
        .exits(0)
        .says("already in")
        .never_says("added");
    assert_eq!(sandbox.sh(all), once);

    sandbox.run(&["hook", "remove"], "").exits(0).says("no longer approved");
    assert_eq!(
        settings(&sandbox, "~/.claude/settings.json"),
        serde_json::from_str::<Value>(OWN).unwrap()
    );
    assert_eq!(sandbox.sh("find ~/.codex ~/.gemini -type f"), "");
    sandbox.run(&["doctor"], "").says("not installed; `dev-agent hook install`");
}

#[test]
fn settings_that_do_not_parse_are_left_alone_and_so_are_the_others() {
    for text in ["{ // mine\n}", "[]", r#"{"hooks": {"Stop": "x"}}"#] {
        let sandbox = green_project();
        sandbox.beside("home/.codex/hooks.json", text);
        sandbox
            .run(&["hook", "install", "claude", "codex"], "")
            .exits(1)
            .says("hooks.json was left alone");
        assert_eq!(
            sandbox.sh("cat ~/.codex/hooks.json; ls -d ~/.claude 2>/dev/null || true"),
            text
        );
    }
}

#[test]
fn with_no_name_it_takes_the_installed_agents_and_a_project_gets_no_path_of_ours() {
    let sandbox = green_project();
    sandbox.program("gemini", "");
    sandbox.run(&["hook", "install", "--project"], "").exits(0);
    let hooks = settings(&sandbox, ".gemini/settings.json");
    assert_eq!(
        hooks["hooks"]["BeforeAgent"][0]["hooks"][0]["command"],
        "dev-agent hook prompt || true"
    );
    assert_eq!(sandbox.sh("git status --short"), "?? .gemini/");
    sandbox.run(&["hook", "remove", "--project"], "").exits(0);
    assert_eq!(sandbox.sh("git status --short"), "");
}

#[test]
fn the_plugin_has_the_hooks_that_a_project_gets() {
    let sandbox = green_project();
    sandbox.run(&["hook", "install", "claude", "--project"], "").exits(0);
    let plugin =
        |path: &str| settings(&sandbox, &format!("'{}/plugin/{path}'", env!("CARGO_MANIFEST_DIR")));
    assert_eq!(plugin("hooks/hooks.json"), settings(&sandbox, ".claude/settings.json"));
    assert_eq!(plugin(".claude-plugin/plugin.json")["version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn a_persons_own_command_that_calls_us_stays_and_an_unrelated_file_blocks_no_removal() {
    let sandbox = green_project();
    let own = OWN.replace("say done", "./notify.sh; /opt/dev-agent hook stop");
    sandbox.beside("home/.claude/settings.json", &own);
    sandbox.run(&["hook", "install", "claude"], "").exits(0);
    sandbox.beside("home/.gemini/settings.json", "{ // mine\n}");
    sandbox.run(&["hook", "remove"], "").exits(0);
    let own: Value = serde_json::from_str(&own).unwrap();
    assert_eq!(settings(&sandbox, "~/.claude/settings.json"), own);
}
