//! From a run to an open pull request.

use serde_json::json;

use super::hub::{Hub, REPO, TOKEN};
use super::{deliver, on_github};
use crate::support::{DRIVERS, MEND, STEP_LOOP, Sandbox, assert_has, assert_lacks};

#[test]
fn nothing_is_pushed_before_the_yes_and_what_is_sent_is_what_was_shown() {
    let (sandbox, hub) = on_github(&[]);
    sandbox.write(
        ".github/PULL_REQUEST_TEMPLATE.md",
        "\u{feff}## Summary\r\n<!-- Say why. -->\r\n\r\n## Testing\r\n",
    );
    sandbox.commit();
    sandbox.git(&["push", "-q", "origin", "main"]);
    let shown = deliver(&sandbox, &["--draft"], &["approve", "stop"]);
    shown.exits(3).says("Repository: https://github.com/example/widget").says("Remote:     origin");
    shown
        .says("Base:       main")
        .says("Branch:     fix")
        .says("Title:      Fix add")
        .never_says(TOKEN);
    assert_eq!(
        (hub.state().git(&["branch", "--list", "fix"]), hub.writes().len()),
        (String::new(), 0)
    );

    let too_long = format!("body {}", "x".repeat(65_537));
    let ran =
        sandbox.answering(&["resume", "--json"], &[&too_long, "title Add for real", "approve"]);
    ran.exits(0).says("65537 characters, and a forge takes 65536");
    assert_eq!(
        ran.json()["pullRequest"],
        json!({ "number": 1, "url": "https://github.com/example/widget/pull/1" })
    );
    let pull = hub.state().pulls[0].clone();
    assert_eq!((&pull["title"], &pull["draft"]), (&json!("Add for real"), &json!(true)));
    let body = pull["body"].as_str().unwrap();
    assert_has(
        body,
        "## Summary\n\nIt subtracts.\n\nThe sum now adds, as `@ada` asked in `#9`.\n\n## Testing\n\n### Verdict",
    );
    assert_has(body, "Fixes #12\n");
    assert_has(body, "- `test` (`sh test.sh`): passed");
    assert_lacks(body, "#4");
    assert_eq!(sandbox.run(&["show", "--markdown"], "").stdout.trim_end(), body);
    assert_eq!(hub.state().git(&["rev-parse", "fix"]), sandbox.sh("git rev-parse fix"));
    assert_eq!(hub.state().git(&["rev-parse", "main"]), sandbox.sh("git rev-parse main"));
    sandbox.run(&["verify"], "").exits(0);
}

#[test]
fn a_run_in_place_is_proposed_alone_and_the_checkout_stays_as_it_is() {
    let (sandbox, hub) = on_github(&[]);
    sandbox.sh("echo mine >notes; git add notes; echo more >>notes; echo '# mine' >>test.sh");
    sandbox.task(STEP_LOOP, "b", &[], &["approve", "approve"]).exits(0).says("dev-agent pr ");
    let state = "git status --porcelain; git diff; git diff --cached; git rev-parse HEAD; git branch --show-current";
    let before = sandbox.sh(state);
    sandbox
        .answering(&["pr", "--branch", "fix"], &["approve", "approve"])
        .exits(0)
        .says("so it is checked again")
        .never_says("one-builder");
    assert_lacks(&hub.state().git(&["log", "-1", "fix"]), "Workflow:");
    assert_eq!(sandbox.sh(state), before);
    assert_eq!(hub.state().git(&["diff", "--name-only", "main", "fix"]), "add.sh");
    assert_eq!(sandbox.outcomes("ran").len(), 1);
    assert_eq!(sandbox.calls("b"), 1);
}

#[test]
#[ignore = "slow"]
fn a_change_that_needs_the_persons_other_edits_is_not_pushed() {
    let mut sandbox = Sandbox::with_bug();
    sandbox.engine("b", &["echo '. ./mine.sh' >add.sh"]);
    let hub = Hub::behind(&mut sandbox);
    sandbox.write("mine.sh", "add() { echo 5; }\n");
    sandbox.task(STEP_LOOP, "b", &[], &["approve", "approve"]).exits(0);
    sandbox.run(&["pr", "--unattended"], "").exits(1).says("fails on its own");
    assert_eq!((hub.writes().len(), sandbox.calls("b")), (0, 1));

    sandbox.sh("git add mine.sh; git commit -qm 'Add my part'");
    sandbox
        .answering(&["pr"], &["approve", "approve"])
        .exits(0)
        .says("### The change: 2 files")
        .says("also takes 1 earlier commit")
        .says("Add my part");
}

#[test]
#[ignore = "slow"]
fn running_it_again_updates_the_same_pull_request_and_keeps_edits_made_there() {
    let (sandbox, hub) = on_github(&["echo '# Adds.' >>add.sh"]);
    sandbox.task(STEP_LOOP, "b", &[], &["approve", "approve"]).exits(0);
    let first = sandbox.runs()[0].clone();
    let markdown = sandbox.run(&["show", "--markdown"], "");
    let first = first.file_name().unwrap().to_str().unwrap();
    sandbox.answering(&["pr"], &["approve"]).exits(0).says("Pull request #1 is open");
    assert_eq!(sandbox.outcomes("ran").len(), 0);
    assert_eq!(hub.state().pulls[0]["body"], markdown.stdout.trim_end());

    hub.state().pulls[0]["body"] = json!("Edited on the forge.");
    sandbox.run(&["pr", first, "--unattended"], "").exits(0).says("Pull request #1 is open");
    sandbox.answering(&["pr"], &["title Add", "approve"]).exits(0);
    assert_eq!(hub.writes(), ["POST /pulls", "PATCH /pulls/1"]);
    assert_eq!(hub.state().pulls[0]["body"], "Edited on the forge.");

    // A follow-up of the first run is one more commit there.
    sandbox
        .answering(&["resume", first, "--note", "Say what it does"], &["approve", "approve"])
        .exits(0);
    sandbox.answering(&["pr"], &["approve"]).exits(0).says("Pull request #1 is open");
    let branch = hub.state().pulls[0]["head"]["ref"].as_str().unwrap().to_owned();
    assert_eq!(
        hub.state().git(&["log", "--format=%s", &format!("main..{branch}")]),
        "Say what it does\nFix add"
    );

    hub.state().pulls[0]["merged"] = json!(true);
    sandbox.run(&["pr", "--unattended"], "").exits(1).says("#1 has been merged");
}

#[test]
#[ignore = "slow"]
fn a_delivered_branch_is_pushed_as_it_is_and_its_follow_up_joins_it() {
    let (sandbox, hub) = on_github(&["echo '# Adds.' >>add.sh; echo 'It now says what it does.'"]);
    let ticket = sandbox.beside("ticket.md", "# Fix add");
    let args = [
        "deliver",
        &ticket,
        "--flow",
        "one-builder",
        "--solo",
        "b",
        "--branch",
        "fix",
        "--unattended",
    ];
    sandbox.run(&args, "").exits(0);
    let commit = sandbox.sh("git rev-parse fix");
    sandbox.answering(&["pr"], &["revise No.", "approve"]).exits(0).says("Nothing was done");
    assert_eq!(hub.state().git(&["rev-parse", "fix"]), commit);

    sandbox.answering(&["resume", "--note", "Say what it does"], &["approve", "approve"]).exits(0);
    assert_eq!(hub.state().git(&["rev-parse", "fix^"]), commit);
    assert_eq!(hub.writes(), ["POST /pulls", "POST /issues/1/comments"]);
    assert_has(hub.state().talk[0]["body"].as_str().unwrap(), "It now says what it does.");
}

#[test]
fn a_fork_and_its_upstream_are_never_guessed_between() {
    let (sandbox, hub) = on_github(&[]);
    hub.state().repository["parent"] = json!({ "full_name": "big/widget" });
    deliver(&sandbox, &[], &[]).exits(2).says("origin is a fork of big/widget");
    sandbox.sh(r#"git remote rename origin upstream; git clone -q --bare . "$SANDBOX/fork.git"
        git remote add origin git@github.com:me/fork.git
        git config url."$SANDBOX/".insteadOf git@github.com:me/"#);
    deliver(&sandbox, &[], &[]).exits(2).says("more than one remote (origin, upstream)");
    assert_eq!(sandbox.runs().len(), 0);
    deliver(&sandbox, &["--remote", "upstream", "--unattended"], &[]).exits(0);
    assert_eq!(hub.state().pulls[0]["head"]["label"], "me:fix");
    assert_eq!(hub.state().git(&["branch", "--list", "fix"]), "");
    sandbox.sh(r#"git -C "$SANDBOX/fork.git" rev-parse --verify fix"#);
}

#[test]
fn what_would_stop_a_pull_request_is_found_before_any_agent_is_called() {
    let (mut sandbox, hub) = on_github(&[]);
    hub.state().git(&["branch", "fix", "main"]);
    deliver(&sandbox, &[], &[]).exits(2).says("origin has a branch called fix already");
    hub.state().git(&["branch", "-D", "fix"]);
    deliver(&sandbox, &["--base", "next"], &[]).exits(2).says("origin has no branch called next");
    sandbox
        .run(&["deliver", "add.sh", "--solo", "b", "--watch"], "")
        .exits(2)
        .says("need --land pr");
    sandbox.set("GH_TOKEN", "");
    sandbox.program("gh", "exit 1");
    deliver(&sandbox, &[], &[]).exits(1).says("set GH_TOKEN, or run `gh auth login`");
    assert_eq!(sandbox.calls("b"), 0);

    sandbox.program(
        "gh",
        &format!(r#"[ "$*" = 'auth token --hostname github.com' ] && echo {TOKEN}"#),
    );
    deliver(&sandbox, &["--unattended"], &[]).exits(0).never_says(TOKEN);
}

#[test]
fn a_refused_push_or_request_loses_nothing() {
    refusals();
}

pub fn refusals() -> Hub {
    let (sandbox, hub) = on_github(&[]);
    sandbox.sh(r#"cd "$SANDBOX/widget.git"; mkdir -p hooks; printf '#!/bin/sh\necho Frozen today; exit 1' >hooks/pre-receive; chmod +x hooks/*"#);
    deliver(&sandbox, &[], &["approve", "approve"])
        .exits(3)
        .says("was refused, and the commit is kept")
        .says("Frozen today");
    let commit = sandbox.sh(r#"rm "$SANDBOX/widget.git/hooks/pre-receive"; git rev-parse fix"#);

    let mut replies = vec![
        (
            403,
            json!({ "message": "You have exceeded a secondary rate limit" }),
            vec![("retry-after", "1".into())],
        ),
        (
            403,
            json!({ "message": "API rate limit exceeded" }),
            vec![("x-ratelimit-remaining", "0".into()), ("x-ratelimit-reset", "4102473600".into())],
        ),
        (
            403,
            json!({ "message": "GitHub Actions is not permitted to create or approve pull requests." }),
            vec![],
        ),
        (
            422,
            json!({ "message": "Validation Failed", "errors": [{ "code": "custom", "message": "body is too long" }] }),
            vec![],
        ),
    ];
    hub.state().rule =
        Some(Box::new(move |request| if request.method == "POST" { replies.pop() } else { None }));
    for cause in
        ["body is too long", "not permitted to create", "rate limit is spent until 08:00 UTC"]
    {
        sandbox.run(&["resume"], "").exits(3).says("the commit is on fix of origin").says(cause);
    }
    sandbox.run(&["pr"], "").exits(0).says("Pull request #1 is open");
    assert_eq!(hub.state().git(&["rev-parse", "fix"]), commit);
    assert_eq!((hub.state().pulls.len(), sandbox.calls("b")), (1, 1));
    sandbox.answering(&["pr"], &["body Short.", "approve"]).exits(0);
    hub
}

#[test]
fn any_other_remote_gets_the_push_and_the_text_is_printed() {
    let sandbox = Sandbox::with_bug();
    sandbox.engine("b", &[MEND]);
    sandbox.sh(
        r#"git clone -q --bare . "$SANDBOX/other.git"; git remote add origin "$SANDBOX/other.git""#,
    );
    deliver(&sandbox, &["--watch"], &[]).exits(2).says("--watch needs GitHub or Gitea");
    deliver(&sandbox, &["--unattended"], &[])
        .exits(0)
        .says("open the pull request into main yourself")
        .says("Fixes #12");
    sandbox.sh(r#"git -C "$SANDBOX/other.git" rev-parse --verify fix"#);
}

#[test]
fn an_enterprise_server_gets_its_own_token_and_no_other() {
    let (mut sandbox, hub) = on_github(&[]);
    let site = hub.url();
    let host = hub.url().replace("http://", "");
    let issue = format!("{site}/example/widget/issues/7");
    let reply =
        json!({ "html_url": issue, "title": "Fix add", "body": "It subtracts.", "comments": 0 });
    let path = format!("/api/v3{REPO}/issues/7");
    hub.state().rule =
        Some(Box::new(move |request| (request.path == path).then(|| (200, reply.clone(), vec![]))));
    sandbox.set("GITHUB_API_URL", "");
    sandbox.set("GH_TOKEN", "ghp_for_another_host");
    sandbox.program("gh", "exit 1");
    sandbox
        .run(&["run", &issue, "--worker", "b"], "")
        .exits(1)
        .says(&format!("add [forges.\"{host}\"]"));

    sandbox.sh(&format!(r#"printf '[forges."{host}"]\nkind = "github"\n' >>~/.config/dev-agent/config.toml
        git remote set-url origin {site}/example/widget.git; git config url."$SANDBOX/".insteadOf {site}/example/"#));
    let args =
        ["deliver", &issue, "--flow", "one-builder", "--solo", "b", "--land", "pr", "--unattended"];
    sandbox.run(&args, "").exits(1).says("set GH_ENTERPRISE_TOKEN");
    assert!(
        hub.state()
            .exchanges
            .iter()
            .all(|exchange| exchange.request.header("authorization").is_none())
    );
    sandbox.set("GH_ENTERPRISE_TOKEN", TOKEN);
    sandbox.run(&args, "").exits(0);
    assert_has(hub.state().pulls[0]["body"].as_str().unwrap(), "Fixes #7\n");
}

#[test]
#[ignore = "slow"]
fn dependent_tickets_become_stacked_pull_requests_that_file_them() {
    let (sandbox, hub) = on_github(&["touch more$call"]);
    sandbox.write("tickets/one.md", "# Fix add");
    sandbox.write("tickets/two.md", "---\ndepends_on: one.md\n---\n# Add more");
    sandbox.commit();
    sandbox.git(&["push", "-q", "origin", "main"]);
    let args = [
        "deliver",
        "tickets",
        "--flow",
        "one-builder",
        "--solo",
        "b",
        "--land",
        "pr",
        "--unattended",
        "--json",
    ];
    assert_eq!(sandbox.run(&args, "").exits(0).json()["tickets"][1]["pullRequest"]["number"], 2);
    sandbox.run(&args, "").exits(0);
    let state = hub.state();
    let [one, two] = &state.pulls[..] else { panic!("{:?}", state.pulls) };
    assert_eq!((&one["base"]["ref"], &two["base"]["ref"]), (&json!("main"), &one["head"]["ref"]));
    let one = one["head"]["ref"].as_str().unwrap();
    let two = two["head"]["ref"].as_str().unwrap();
    assert_eq!(
        state.git(&["log", "--format=%s", &format!("{one}..{two}")]),
        "Move two.md to done/\nAdd more"
    );
}

#[test]
#[ignore = "slow"]
fn the_builders_title_is_used_unless_a_ticket_has_one_and_no_local_path_goes_out() {
    let proposes =
        format!("{MEND}; echo 'It adds up now.'; echo; echo '**Title:** fix(add): use a plus'");
    for driver in DRIVERS {
        let (sandbox, hub) = on_github(&[]);
        sandbox.engine("b", &[&proposes]);
        sandbox.program("sums", "sh test.sh");
        let check = sandbox.root.join("bin/sums").display().to_string();
        let task = ["run", "When I add 2 and 3 I get -1", "--worker", "b", "--check", &check];
        sandbox.answering(&[&task, driver].concat(), &["approve"; 2]).exits(0);
        assert_has(
            &sandbox.prompt_of("b", 1),
            "The subjects of the newest commits\n```text\nChange",
        );
        sandbox.run(&["pr", "--unattended", "--branch", "fix"], "").exits(0);
        let state = hub.state();
        assert_eq!(state.pulls[0]["title"], "fix(add): use a plus");
        let sent = state.git(&["log", "-1", "--format=%B", "fix"])
            + state.pulls[0]["body"].as_str().unwrap();
        assert!(
            sent.contains("Passed: sums")
                && !sent.contains("/bin/sums")
                && !sent.contains("Title:"),
            "{sent}"
        );
    }
    let (sandbox, hub) = on_github(&[]);
    sandbox.engine("b", &[&proposes]);
    deliver(&sandbox, &["--unattended"], &[]).exits(0);
    assert_eq!(hub.state().pulls[0]["title"], "Fix add");
}

#[test]
#[ignore = "slow"]
fn a_bare_pr_takes_the_run_that_was_accepted_and_not_a_newer_one_that_failed() {
    let (sandbox, hub) = on_github(&["exit 1"]);
    sandbox.task(STEP_LOOP, "b", &[], &["approve"; 2]).exits(0);
    sandbox
        .answering(&["run", "Do more", "--worker", "b", "--worktree"], &["approve", "reject"])
        .exits(1);
    sandbox.run(&["pr", "--unattended"], "").exits(1).says("nothing to propose");
    sandbox.answering(&["pr"], &["approve"; 2]).exits(0);
    assert_eq!(hub.state().pulls[0]["title"], "Fix add");
}
