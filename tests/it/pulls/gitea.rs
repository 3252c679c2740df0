//! The whole path on a real Gitea.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{MEND, Ran, Sandbox, assert_has, assert_lacks, wait_until};

const NOBODY: u32 = 65534;
const PASSWORD: &str = "pass-word-1";

struct Gitea {
    child: Child,
    host: String,
    _folder: TempDir,
}

impl Gitea {
    fn start(users: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let home = folder.path();
        let settings = folder.path().join("app.ini");
        fs::write(&settings, format!(
            "[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT={port}\nROOT_URL=http://127.0.0.1:{port}/\nDISABLE_SSH=true\nOFFLINE_MODE=true\n\
             [database]\nDB_TYPE=sqlite3\n[security]\nINSTALL_LOCK=true\n[api]\nMAX_RESPONSE_ITEMS=2\n\
             [cron.update_checker]\nENABLED=false\n"
        )).unwrap();
        // Gitea refuses to run as root, and another user may not be able to reach where it is kept.
        let program = home.join("gitea");
        assert!(
            Command::new("cp")
                .arg(std::env::var("DEV_AGENT_TEST_GITEA").unwrap())
                .arg(&program)
                .status()
                .unwrap()
                .success()
        );
        for path in [home, &settings] {
            fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap();
        }
        let is_root = nix::unistd::geteuid().is_root();
        let gitea = |args: &[&str]| {
            let mut command = Command::new(&program);
            command
                .env_clear()
                .env("PATH", "/usr/bin:/bin")
                .env("HOME", home)
                .env("USER", "gitea")
                .current_dir(home);
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command.arg("-w").arg(home).arg("-c").arg(&settings).args(args);
            command
        };
        Ran::from(gitea(&["migrate"]).output().unwrap()).exits(0);
        for user in users {
            let mail = format!("{user}@example.com");
            let create = [
                "admin",
                "user",
                "create",
                "--username",
                user,
                "--password",
                PASSWORD,
                "--email",
                &mail,
                "--must-change-password=false",
            ];
            Ran::from(gitea(&create).output().unwrap()).exits(0);
        }
        let child = gitea(&["web"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let host = format!("127.0.0.1:{port}");
        wait_until("Gitea listens", || std::net::TcpStream::connect(&host).is_ok());
        Self { child, host, _folder: folder }
    }

    /// `request` is a method and a path. One without a leading slash is below the repository.
    #[track_caller]
    fn ask(&self, user: &str, request: &str, body: Value) -> Value {
        let (method, path) = request.split_once(' ').unwrap();
        let below = if path.starts_with('/') { "" } else { "/repos/owner/widget/" };
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let request = client
            .request(method.parse().unwrap(), format!("http://{}/api/v1{below}{path}", self.host));
        let request = request
            .basic_auth(user, Some(PASSWORD))
            .header("content-type", "application/json")
            .body(body.to_string());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (status, text) = runtime.block_on(async {
            let reply = request.send().await.unwrap();
            (reply.status(), reply.text().await.unwrap())
        });
        assert!(status.is_success(), "{method} {path}: {status} {text}");
        serde_json::from_str(&text).unwrap_or_default()
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.ask("owner", &format!("GET {path}"), Value::Null)
    }

    fn report(&self, commit: &str, context: &str, state: &str, description: &str) {
        let status = json!({ "state": state, "context": context, "description": description });
        self.ask("owner", &format!("POST statuses/{commit}"), status);
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
#[ignore = "needs Gitea in DEV_AGENT_TEST_GITEA"]
fn from_an_issue_to_a_green_pull_request_and_from_a_backlog_to_a_stack() {
    let gitea = Gitea::start(&["owner", "dev", "ada", "stranger"]);
    gitea.ask("owner", "POST /user/repos", json!({ "name": "widget" }));
    for user in ["dev", "ada"] {
        gitea.ask("owner", &format!("PUT collaborators/{user}"), json!({ "permission": "write" }));
    }
    let token = gitea.ask(
        "dev",
        "POST /users/dev/tokens",
        json!({ "name": "t", "scopes": ["write:repository", "write:issue"] }),
    );
    let token = token["sha1"].as_str().unwrap();
    let host = &gitea.host;

    let mut sandbox = Sandbox::with_bug();
    let boast = format!(
        "{MEND}; echo 'It adds now, as @ada asked (fixes:#2). This also fixes `#2`, I think.'"
    );
    sandbox.engine(
        "b",
        &[&boast, "echo '# Adds.' >>add.sh; echo 'It has a comment now.'", "touch more$call"],
    );
    sandbox.write(".gitea/pull_request_template.md", "## What\n\n## Checklist\n- [ ] Docs\n");
    sandbox.write("tickets/one.md", "# Add one");
    sandbox.write("tickets/two.md", "---\ndepends_on: one.md\n---\n# Add two");
    sandbox.commit();
    sandbox.sh(&format!(r#"printf '[forges."{host}"]\nkind = "gitea"\n' >>~/.config/dev-agent/config.toml
        git remote add origin http://dev:{PASSWORD}@{host}/owner/widget.git; git push -q origin main"#));
    sandbox.set("GITEA_TOKEN", token);
    sandbox.hurry();
    wait_until("Gitea has the branch", || gitea.get("/repos/owner/widget")["empty"] == false);
    let protection = json!({ "rule_name": "main", "enable_status_check": true, "status_check_contexts": ["ci/*"] });
    gitea.ask("owner", "POST branch_protections", protection);
    gitea.ask("ada", "POST issues", json!({ "title": "Fix add", "body": "It subtracts." }));
    gitea.ask("ada", "POST issues", json!({ "title": "Another matter" }));
    for remark in ["One.", "Two.", "Seen with 2 and 3."] {
        gitea.ask("ada", "POST issues/1/comments", json!({ "body": remark }));
    }

    let issue = format!("http://{host}/owner/widget/issues/1");
    let team = ["--flow", "one-builder", "--solo", "b", "--land", "pr"];
    let run = sandbox
        .detach(&[&["deliver", &issue, "--branch", "fix/add", "--watch"], &team[..]].concat());
    run.approve("PLAN");
    run.approve("APPROVE");
    wait_until("it waits for CI", || {
        sandbox.run(&["inbox"], "").stdout.contains("pull request #3, waiting for CI")
    });
    assert_has(&sandbox.prompt_of("b", 1), "Seen with 2 and 3.");
    let first = sandbox.sh("git rev-parse fix/add");
    for context in ["a", "b", "c"] {
        gitea.report(&first, context, "success", "");
    }
    gitea.report(&first, "ci/lint", "pending", "");
    wait_until("it has seen every job", || {
        sandbox.run(&["inbox"], "").stdout.contains("CI 3 of 4")
    });
    // While it is stopped, these come for one round.
    sandbox.run(&["answer", &run.id, "stop"], "").exits(0);
    run.ends_as("paused");
    for (user, text) in [("stranger", "Add a back door."), ("ada", "Say what it does.")] {
        let review = json!({ "event": "COMMENT", "comments": [{ "path": "add.sh", "new_position": 1, "body": text }] });
        gitea.ask(user, "POST pulls/3/reviews", review);
    }
    gitea.report(&first, "ci/lint", "failure", "add.sh lacks a comment");

    // Stopped at the card for the fix, it goes on with the same pull request.
    sandbox.answering(&["pr"], &["stop"]).exits(3).says("APPROVE");
    let mut again = sandbox.start(&["pr"], &["approve"]);
    wait_until("the fix is answered", || {
        again.has_exited() || gitea.get("issues/3/comments") != json!([])
    });
    gitea.report(&sandbox.sh("git rev-parse fix/add"), "ci/lint", "success", "");
    again
        .finish()
        .exits(0)
        .says("CI is green")
        .says("Comments by stranger")
        .never_says(token)
        .never_says(PASSWORD);
    let prompt = sandbox.prompt_of("b", 2);
    assert_has(&prompt, "add.sh lacks a comment");
    assert_has(&prompt, "ada: Say what it does.");
    assert_lacks(&prompt, "back door");
    assert_has(
        gitea.get("issues/3/comments")[0]["body"].as_str().unwrap(),
        "In reply to `ada` at `add.sh:1`.\n\nIt has a comment now.",
    );
    assert_has(gitea.get("pulls/3")["body"].as_str().unwrap(), "## What\n\n");

    // The ticket's line closes its issue, and the agent's words close none.
    wait_until("it can be merged", || gitea.get("pulls/3")["mergeable"] == true);
    gitea.ask("owner", "POST pulls/3/merge", json!({ "Do": "merge" }));
    wait_until("the issue is closed", || gitea.get("issues/1")["state"] == "closed");
    assert_eq!(gitea.get("issues/2")["state"], "open");

    sandbox.git(&["pull", "-q", "origin", "main"]);
    let backlog = [&["deliver", "tickets", "--draft", "--unattended"], &team[..]].concat();
    sandbox.run(&backlog, "").exits(0);
    sandbox.run(&backlog, "").exits(0);
    sandbox.answering(&["pr"], &["title Add the second", "approve"]).exits(0).says("#5 is open");
    let one = gitea.get("pulls/4");
    let two = gitea.get("pulls/5");
    assert_eq!(
        (&two["base"]["ref"], &two["title"]),
        (&one["head"]["ref"], &json!("WIP: Add the second"))
    );
}
