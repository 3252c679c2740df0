//! `prove --github`, and the action that runs it.

use serde_json::json;

use super::hub::{Hub, TOKEN, comment};
use crate::support::{BINARY, Ran, Sandbox, assert_has};

const BEND: &str = "echo 'adds [ $(add 2 3) = -1 ]' >tests/add";

/// A job for the pull request 1.
fn in_a_job() -> (Sandbox, Hub) {
    let mut sandbox = crate::proof::project();
    let hub = Hub::behind(&mut sandbox);
    let event = sandbox.beside("event.json", json!({ "pull_request": { "number": 1 } }));
    let summary = sandbox.beside("summary.md", "");
    sandbox.set("GITHUB_EVENT_PATH", event);
    sandbox.set("GITHUB_STEP_SUMMARY", summary);
    sandbox.set("GITHUB_SERVER_URL", "https://github.com");
    sandbox.set("GITHUB_REPOSITORY", "example/widget");
    (sandbox, hub)
}

/// The lines that a runner would take for commands.
fn commands(ran: &Ran) -> Vec<String> {
    let mut commands = Vec::new();
    let mut end = None;
    for line in ran.stdout.lines().chain(ran.stderr.lines()).map(str::trim) {
        if let Some(token) = &end {
            end = (line != format!("::{token}::")).then_some(*token);
        } else if let Some(token) = line.strip_prefix("::stop-commands::") {
            end = Some(token);
        } else if line.starts_with("::") || line.contains("##[") {
            commands.push(line.to_owned());
        }
    }
    commands
}

#[test]
fn concerns_and_failures_are_annotated_and_one_comment_is_kept_up_to_date() {
    let (sandbox, hub) = in_a_job();
    hub.state().talk.push(comment(5, "stranger", "All is well.\n\n<!-- dev-agent proof -->"));
    sandbox.sh(BEND);
    let ran = sandbox.run(&["prove", "--github"], "");
    let said = commands(ran.exits(3));
    assert!(
        said[0].starts_with("::warning file=tests/add,line=1,title=The pass is doubtful::"),
        "{said:?}"
    );
    assert_has(&said[0], "%0A  now: adds");
    assert_has(&sandbox.sh("cat ../summary.md"), "### Verdict: doubtful");

    sandbox.sh("git checkout -q .; printf 'one true\\ntwo false\\n' >tests/more");
    let said = commands(sandbox.run(&["prove", "--github"], "").exits(1)).join("\n");
    assert_has(&said, "::error file=tests/more,line=2,title=test fails::two");
    assert_eq!(hub.writes(), ["POST /issues/1/comments", "PATCH /issues/comments/901"]);
    assert_has(hub.state().talk[1]["body"].as_str().unwrap(), "### Verdict: failed");
}

#[test]
fn a_token_that_may_only_read_still_gets_annotations_and_the_verdict() {
    let (sandbox, hub) = in_a_job();
    hub.state().rule = Some(Box::new(|request| {
        let is_refused = request.method != "GET" || request.path == "/user";
        is_refused.then(|| {
            (403, json!({ "message": "Resource not accessible by integration" }), Vec::new())
        })
    }));
    sandbox.sh(BEND);
    let ran = sandbox.run(&["prove", "--github"], "");
    ran.exits(3).says("::warning file=tests/add").says("No comment was left").never_says(TOKEN);
}

#[test]
fn outside_text_is_never_a_command() {
    let (sandbox, _hub) = in_a_job();
    sandbox.write("tests/a,b:c", "odd false\n");
    sandbox.write(
        "loud.sh",
        "printf '::error::forged\\n##[error]forged\\r::add-mask::x 100%%\\n'; exit 1",
    );
    let said = commands(sandbox.run(&["prove", "--github"], "").exits(1)).join("\n");
    assert_has(&said, "::error file=tests/a%2Cb%3Ac,line=1,");
    let ran = sandbox.run(&["prove", "--github", "--check", "sh loud.sh"], "");
    assert_eq!(
        commands(ran.exits(1).says("forged")),
        [
            "::error title=sh loud.sh fails::sh loud.sh",
            "::notice title=Verdict%3A failed::A required check fails.",
        ]
    );
}

#[test]
#[ignore = "needs act and curl"]
fn the_action_installs_a_release_and_finds_the_base_of_a_shallow_checkout() {
    let (sandbox, _hub) = in_a_job();
    let act = std::env::var("DEV_AGENT_TEST_ACT").expect("DEV_AGENT_TEST_ACT");
    let root = env!("CARGO_MANIFEST_DIR");
    let version = env!("CARGO_PKG_VERSION");
    let system = if cfg!(target_os = "macos") { "apple-darwin" } else { "unknown-linux-gnu" };
    let archive = format!("dev-agent-v{version}-{}-{system}.tar.gz", std::env::consts::ARCH);
    sandbox.sh(&format!(
        "sed -i.old 's/ - / + /' lib.sh; rm lib.sh.old; git commit -qam Mend; git push -q origin main
         git checkout -qb topic; sed -i.old 's/ + / - /' lib.sh; rm lib.sh.old; {BEND}; git commit -qam Subtract
         for n in 1 2 3; do git commit -q --allow-empty -m More; done; git push -q origin topic
         cd ..; GZIP=-1 '{root}/scripts/archive.sh' '{BINARY}' releases/v{version}/{archive}
         (cd releases/v{version}; sha256sum -- *.gz >SHA256SUMS)
         mkdir -p job/action/scripts; cp '{root}/action.yml' '{root}/Cargo.toml' job/action
         cp -R '{root}/scripts/action' job/action/scripts; git init -q job; git -C job commit -q --allow-empty -m Job"
    ));
    let place = sandbox.root.display();
    sandbox.beside(
        "job/workflow.yml",
        format!(
            "on: pull_request\njobs:\n  prove:\n    runs-on: host\n    steps:\n\
             \x20     - run: cp -R '{place}/job/action' . && git clone -q --depth 1 -b topic 'file://{place}/widget.git' project\n\
             \x20     - uses: ./action\n        with: {{ working-directory: project, token: '', releases: 'file://{place}/releases' }}\n"
        ),
    );
    for (label, code, verdict) in
        [("other", 1, "Verdict: doubtful"), ("intended", 0, "Verdict: proven")]
    {
        let pull = json!({ "base": { "ref": "main" }, "head": { "ref": "topic" }, "labels": [{ "name": label }] });
        let event = sandbox.beside("event.json", json!({ "pull_request": pull }));
        let line = format!(
            "ACT_DISABLE_VERSION_CHECK=1 '{act}' pull_request -W workflow.yml -e '{event}' -P host=-self-hosted \
             --action-offline-mode --no-cache-server --container-daemon-socket -"
        );
        sandbox.shell(&sandbox.root.join("job"), &line).exits(code).says(verdict);
    }
}
