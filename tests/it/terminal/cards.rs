//! Each kind of card, as the real binary draws it at two sizes.
//!
//! After a wanted change, update them with `INSTA_UPDATE=always cargo test --test it cards -- --ignored`.

use regex::Regex;

use super::{FIX, bug, start};
use crate::support::{LOOP, Pty, Response, Sandbox, Server, WRONG_FIX, approving, review, say};

/// With the repository at `~/repo`, so that its path is as long on every machine.
fn at_home(mut sandbox: Sandbox) -> Sandbox {
    std::fs::copy(sandbox.root.join("home/.gitconfig"), sandbox.root.join(".gitconfig")).unwrap();
    sandbox.set("XDG_CONFIG_HOME", sandbox.root.join("home/.config").display().to_string());
    sandbox.set("HOME", sandbox.root.display().to_string());
    sandbox
}

#[track_caller]
fn snapshot(pty: &mut Pty, title: &str, name: &str) {
    let clock = Regex::new(r"\d:\d\d").unwrap();
    let run = Regex::new(r"Run: [0-9a-f-]{36}").unwrap();
    pty.card(title);
    let screens = [(170, 36), (80, 24)].map(|size| {
        // The hints are the last thing that a frame draws.
        let is_whole = |screen: &str| screen.lines().last().unwrap().ends_with(" keys");
        let screen =
            pty.resize(size).until(title, |screen| is_whole(screen) && !screen.contains("Reading"));
        run.replace(&clock.replace(&screen, "m:ss"), format!("Run: {:36}", "ID")).into_owned()
    });
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, format!("{}\n{}", screens[1], screens[0]));
    });
}

#[test]
#[ignore = "needs Landlock, without which each card has a warning"]
fn the_cards_of_a_small_fix() {
    let sandbox = at_home(bug(&[FIX]));
    let mut pty = sandbox.terminal(&LOOP);
    for (title, name) in [
        ("Search the code", "search"),
        ("Read a file", "read"),
        ("Call ", "worker"),
        ("Run the checks", "checks"),
        ("Accept the work", "finish"),
    ] {
        snapshot(&mut pty, title, name);
        pty.press("a\r");
    }
    pty.exits(0);
}

#[test]
#[ignore = "needs Landlock, without which each card has a warning"]
fn the_cards_of_a_model_that_is_overruled_and_then_asks() {
    let edit = r#"sed 's/^it(/it.skip(/' add.test.js >new; mv new add.test.js
        mv notes.md 说明.md; chmod +x test.sh; printf '\0\1' >logo.png"#;
    let mut sandbox = at_home(bug(&[edit]));
    sandbox.write("add.test.js", "it('adds 漢字', () => {\n  expect(add(2, 3)).toBe(5);\n});\n");
    sandbox.write("notes.md", "Notes\n");
    sandbox.commit();
    let server = Server::choosing(&["CALL_CODEX", "FINISH", "ASK_USER"]);
    sandbox.route_to(&server);
    let mut pty =
        sandbox.terminal(&["run", "Fix add", "--provider", "typesafe", "--worker", "codex"]);
    snapshot(pty.answer("Call ", "a"), "Run the checks", "checks_flagged");
    snapshot(pty.press("a\r"), "Your input is needed", "ask");
    snapshot(pty.press("baseline\r"), "on the original code", "baseline");
    snapshot(pty.press("undo\r"), "Undo the last", "undo");
    snapshot(pty.press("command\r"), "git's status", "command");
    snapshot(pty.press("ask\r").answer("Your input is needed", "a"), "Your answer", "text");
}

#[test]
#[ignore = "needs Landlock, without which each card has a warning"]
fn the_cards_of_a_failed_evaluation_and_of_the_limit() {
    let mut sandbox = at_home(bug(&[]));
    let server = Server::replying([Response::ok("{}"), Response::choosing("SEARCH_REPO")]);
    sandbox.route_to(&server);
    let flags = ["--provider", "typesafe", "--worker", "codex", "--max-iterations", "2"];
    let mut pty = sandbox.terminal(&[&["run", "Fix add"], &flags[..]].concat());
    snapshot(&mut pty, "evaluation failed", "recovery");
    snapshot(pty.press("continue\r").answer("Search the code", "a"), "limit", "limit");
}

#[test]
fn the_card_of_an_issue() {
    let mut sandbox = at_home(bug(&[]));
    let github = Server::replying([Response::new(404, "")]);
    sandbox.set("GITHUB_API_URL", github.url());
    let issue = "https://github.com/example/shop/issues/7";
    snapshot(
        &mut sandbox.terminal(&["run", issue, "--worker", "codex"]),
        "Read the issue",
        "issue",
    );
}

/// Runs `steps` with a builder `b` and the reviewers `x` and `y`.
fn workflow(sandbox: &Sandbox, steps: &str, flags: &[&str]) -> Pty {
    let seats = "about = 'Fix add'\nseats = { builder = 'b', reviewers = ['x', 'y'] }";
    let file = sandbox.beside("team.toml", format!("{seats}\nsteps = [{steps}]"));
    // One at a time, the reviewers speak in the same order on every run.
    sandbox.terminal(&[&["flow", "run", &file, "--parallel", "1"], flags].concat())
}

const REVIEWED: &str = "
    { id = 'build', agent = 'builder' },
    { id = 'checks', checks = true, send_back = { to = 'build', rounds = 2 } },
    { id = 'review', panel = 'reviewers', synthesise = true, send_back = { to = 'build', by = 'judge' } },
    { id = 'approval', ask = 'Land this change?', send_back = { to = 'build' } }";

/// `x` raises a nit, and `y` votes against it.
fn disputing(builds: &[&str]) -> Sandbox {
    let sandbox = at_home(bug(&[]));
    sandbox.engine("b", builds);
    sandbox.engine("x", &[&say(review(&[("nit", "`add` could say what it adds.")]))]);
    sandbox
        .engine("y", &[&approving(), &say(r#"{"votes": [{"id": "R1-01", "vote": "against"}]}"#)]);
    sandbox
}

#[test]
#[ignore = "needs Landlock, without which each card has a warning"]
fn the_cards_of_a_workflow_that_runs_out_of_rounds_and_then_lands() {
    let sandbox = disputing(&[WRONG_FIX, WRONG_FIX, FIX]);
    let mut pty = workflow(&sandbox, REVIEWED, &[]);
    snapshot(&mut pty, "Start the workflow", "flow_plan");
    snapshot(pty.press("a\r"), "no round left", "flow_impasse");
    snapshot(pty.press("a\r"), "Review the work", "flow_approval");
    pty.press("4<").shows("✓ review").shows("The judge").shows("Round 1: ").shows("1 against");
    pty.press("<").shows("✗ Round 2: ").shows("✗ Round 1: ").shows("2 + 3 gave 6");
    pty.press("a\r").exits(0);
}

#[test]
fn the_card_of_a_product_decision() {
    let sandbox = disputing(&[FIX]);
    let judge = sandbox.beside("judge.json", r#"[{"stop_reason": "product_decision"}]"#);
    let mut pty = workflow(&sandbox, REVIEWED, &["--judge", &judge]);
    snapshot(pty.answer("Start the workflow", "a"), "A product decision", "flow_decision");
}

#[test]
#[ignore = "needs Landlock, without which each card has a warning"]
fn the_card_of_an_install() {
    let sandbox = at_home(bug(&[r#"echo '{"dependencies":{"left-pad":"1.3.0"}}' >package.json"#]));
    sandbox.write("package.json", "{}\n");
    sandbox.commit();
    snapshot(start(&sandbox, &[]).answer("Call ", "a"), "Install the", "install");
}
