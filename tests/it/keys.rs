//! A provider's key goes to that provider's endpoint, and nowhere else.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::{FIX, KEY, Response, Sandbox, Server, decision};

/// Returns how many files it read.
#[track_caller]
fn assert_no_key_under(folder: &Path) -> usize {
    let mut walk = ignore::WalkBuilder::new(folder);
    // Undo and a worktree need the user's files byte for byte, whatever is in them.
    let holds_their_files =
        |name: &std::ffi::OsStr| name == "snapshots" || name == "dev-agent-worktrees";
    let entries = walk
        .standard_filters(false)
        .filter_entry(move |entry| !holds_their_files(entry.file_name()))
        .build();
    let files = entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    let check = |path: &std::path::PathBuf| {
        let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        assert!(!text.contains(KEY), "the key is in {}", path.display());
    };
    files.inspect(check).count()
}

#[test]
fn a_key_in_the_task_a_file_a_reply_and_an_error_is_kept_nowhere() {
    let mut sandbox = Sandbox::with_bug();
    sandbox.write("AGENTS.md", format!("Deploy with {KEY} on Fridays.\n"));
    sandbox.write("test.sh", format!("echo \"ours is ${{TYPESAFE_API_KEY:-hidden}}\" {KEY}\n"));
    sandbox.commit();
    sandbox.codex(&[&format!("env >\"$SANDBOX/worker-env\"; echo '# {KEY}' >>add.sh")]);
    let planted = |action| {
        let mut reply = decision(action);
        (reply["model"], reply["answers"]["stuck"]["note"]) = (json!(KEY), json!(KEY));
        Response::ok(reply)
    };
    let rejection = Response::new(401, json!({ "detail": { "message": format!("bad {KEY}") } }));
    let actions = ["READ_FILE", "CALL_CODEX", "RUN_TESTS", "FINISH"].map(planted);
    let server = Server::replying([rejection].into_iter().chain(actions));
    sandbox.route_to(&server);

    let task = format!("Fix add, as {KEY} shows");
    let ran = sandbox.run(&[".", &task, "--orchestrate"], "continue\na\na\na\nfinish\na\n");
    ran.exits(0).says("finished").says("ours is hidden [REDACTED]").never_says(KEY);
    for args in [&["show"][..], &["show", "--json"], &["show", "--diff"], &["runs"], &["doctor"]] {
        sandbox.run(args, "").exits(0).never_says(KEY);
    }
    sandbox.run(&[".", &task], "").exits(0).never_says(KEY);
    sandbox.run(&[".", &task, "--json"], "").exits(0).says("[REDACTED] shows").never_says(KEY);

    assert!(assert_no_key_under(&sandbox.repo.join("traces")) >= 3);
    assert!(assert_no_key_under(&sandbox.root.join("home")) >= 2);
    assert_no_key_under(&sandbox.root.join("worker-env"));
    assert!(sandbox.prompt(1).contains("as [REDACTED] shows"));
    let requests = server.requests();
    assert!(requests.iter().any(|request| request.body.contains("[REDACTED] on Fridays")));
    for request in requests {
        assert_eq!(request.header("authorization").unwrap(), format!("Bearer {KEY}"));
        assert!(!request.body.contains(KEY));
    }
}

#[test]
fn a_labelled_secret_stays_hidden_where_a_cut_or_a_search_parts_it_from_its_label() {
    let mut sandbox = Sandbox::with_bug();
    let server = Server::choosing(&["SEARCH_REPO", "RUN_TESTS", "ASK_USER"]);
    sandbox.route_to(&server);
    sandbox.write("test.sh", "cat \"$SANDBOX/printed\"; exit 1");
    sandbox.beside("printed", format!("password=hunter2hunter2hunter2\n{}", "x".repeat(975)));
    sandbox
        .run(&[".", "Login fails with token=hunter2xyz", "--orchestrate"], "a\na\nstop\n")
        .exits(0);
    let sent =
        server.requests().iter().map(|request| request.json().to_string()).collect::<String>();
    let traced = serde_json::to_string(&sandbox.trace()).unwrap();
    assert!(sent.contains("xxxx") && traced.contains("Login"));
    assert!(!sent.contains("hunter2") && !traced.contains("hunter2"), "{sent}\n{traced}");
}

#[test]
fn a_variable_that_carries_a_key_is_withheld_with_it() {
    let mut sandbox = Sandbox::with_bug();
    sandbox.write("test.sh", "env >\"$SANDBOX/check-env\"");
    sandbox.codex(&["env >\"$SANDBOX/worker-env\"; touch new"]);
    sandbox.user_config("[workers.codex]\npass_env = [\"NAMED\"]\n");
    sandbox.set("GH_TOKEN", KEY);
    sandbox.set("__VARLOCK_ENV", json!({ "GH_TOKEN": { "value": KEY } }).to_string());
    sandbox.set("MIRROR", format!("https://me:{KEY}@example.com"));
    sandbox.set("NAMED", KEY);
    sandbox.set("CODEX_API_KEY", KEY);
    sandbox.set("UNRELATED", "stays");
    sandbox.run_loop(&[], &["approve", "approve", "stop"]).exits(0);
    for (file, expected) in [("check-env", &[][..]), ("worker-env", &["CODEX_API_KEY", "NAMED"])] {
        let variables = fs::read_to_string(sandbox.root.join(file)).unwrap();
        let carriers = variables.lines().filter(|line| line.contains(KEY));
        let mut names: Vec<_> = carriers.filter_map(|line| line.split('=').next()).collect();
        names.sort();
        assert_eq!(names, expected);
        assert!(variables.contains("UNRELATED=stays"));
    }
}

#[test]
fn a_password_in_an_address_is_kept_nowhere_although_no_key_is_set() {
    let mut sandbox = Sandbox::with_bug().in_place();
    let actions = ["RUN_TESTS", "CALL_CODEX", "ASK_USER"];
    let server = Server::choosing(&actions);
    sandbox.set("ROUTER_BASE_URL", server.url());
    sandbox.git(&["remote", "add", "origin", &format!("https://me:{KEY}@example.com/a.git")]);
    sandbox.write("test.sh", "git remote -v; exit 1");
    sandbox.codex(&["git remote -v >&2"]);
    let ran = sandbox.run(&[".", "Fix add", "--orchestrate"], "a\na\nstop\n");
    let masked = "https://[REDACTED]@example.com/a.git";
    ran.exits(0).says(masked).never_says(KEY);
    assert!(sandbox.prompt(1).contains(masked) && !sandbox.prompt(1).contains(KEY));
    let sent: String = server.requests().into_iter().map(|request| request.body).collect();
    assert!(sent.contains(masked) && !sent.contains(KEY));
    assert!(assert_no_key_under(&sandbox.repo.join("traces")) >= 1);
    assert!(assert_no_key_under(&sandbox.root.join("home")) >= 3);
}

#[test]
fn a_command_and_a_patch_that_hold_an_address_still_work() {
    let sandbox = Sandbox::with_bug();
    let address = format!("postgres://me:{KEY}@localhost/db");
    sandbox.write("Makefile", format!("test:\n\t@: {address}\n"));
    sandbox.program("make", "echo \"$2\" >\"$SANDBOX/given\"");
    sandbox.commit();
    sandbox.codex(&[&format!("{FIX}; echo {address} >db.txt")]);
    let ran = sandbox.run_loop(&["--check", &format!("make test DB={address}")], &["a", "a", "a"]);
    ran.exits(0).says("Loop status: finished").never_says("changed what the check");
    assert!(fs::read_to_string(sandbox.root.join("given")).unwrap().contains(&address));
    assert!(!sandbox.prompt(1).contains(KEY));
    assert_no_key_under(&sandbox.repo.join("traces"));
    sandbox.run(&["verify"], "").exits(0);
    sandbox.run(&["show", "--diff"], "").exits(0).says(&format!("+{address}"));
}
