//! A task that is a GitHub issue's address, through the loop.

use serde_json::{Value, json};

use crate::support::{Ran, Received, Response, Sandbox, Server};

const TASK: &str = "https://github.com/example/widget/issues/7";
const PATH: &str = "/repos/example/widget/issues/7";
const TOKEN: &str = "ghp_4f1c9e07b2a3";

fn issue(comments: u64) -> Value {
    json!({
        "html_url": TASK, "title": "add subtracts", "comments": comments,
        "body": format!("2 + 3 gives -1.\r\nFound with {TOKEN}"),
    })
}

/// One page of `total` comments, as GitHub cuts it.
fn comments(request: &Received, total: usize) -> Response {
    let (_, query) = request.path.split_once("/comments?per_page=").unwrap();
    let (size, page) = query.split_once("&page=").unwrap();
    let size: usize = size.parse().unwrap();
    let page: usize = page.parse().unwrap();
    let comment = |n| json!({ "user": { "login": "ada" }, "body": format!("Remark {n}.") });
    Response::ok((1..=total).skip(size * (page - 1)).take(size).map(comment).collect::<Value>())
}

fn sandbox(github: &Server) -> Sandbox {
    let mut sandbox = Sandbox::with_bug();
    sandbox.set("GITHUB_API_URL", github.url());
    sandbox.codex(&["echo 'add() { echo $(($1 + $2)); }' >add.sh"]);
    sandbox
}

fn run(sandbox: &Sandbox, input: &str) -> Ran {
    sandbox.run(&["run", TASK, "--provider", "rules", "--allow", "reads"], input)
}

/// How the read ended, as the journal has it.
fn outcome(sandbox: &Sandbox) -> Value {
    let outcomes = sandbox.journal().into_iter().map(|line| line["event"]["ended"][1].clone());
    outcomes
        .into_iter()
        .find(|outcome| !outcome["issue"].is_null() || !outcome["failed"].is_null())
        .unwrap()
}

#[test]
fn the_issue_its_newest_comments_and_the_instructions_come_before_the_worker() {
    let github = Server::start(|request, _| match request.path.as_str() {
        PATH => Response::ok(issue(64)),
        _ => comments(request, 64),
    });
    let mut sandbox = sandbox(&github);
    sandbox.set("GITHUB_TOKEN", TOKEN);
    sandbox.write("AGENTS.md", "Keep it POSIX.\n");
    run(&sandbox, "a\na\na\na\n")
        .exits(0)
        .says("finished")
        .says("token will be sent")
        .never_says(TOKEN);

    let trace = sandbox.trace();
    assert_eq!(trace[0]["toolResult"]["action"], "READ_ISSUE");
    assert_eq!(trace[1]["toolInput"]["path"], "AGENTS.md");
    let prompt = sandbox.prompt(1);
    for text in
        ["gives -1.\nFound with [REDACTED]", "34 older comments", "Remark 35.", "Remark 64."]
    {
        assert!(prompt.contains(text), "no {text:?} in {prompt}");
    }
    assert!(!prompt.contains("Remark 34."));
    assert_eq!(github.requests().len(), 3);
    for request in github.requests() {
        assert_eq!(request.header("authorization").unwrap(), format!("Bearer {TOKEN}"));
        assert!(request.header("user-agent").unwrap().starts_with("dev-agent/"));
    }
}

#[test]
fn nothing_is_fetched_unapproved_and_no_model_gets_past_an_unread_issue() {
    let github = Server::replying([Response::ok(issue(0))]);
    let model = Server::choosing(&["CALL_CODEX"]);
    let mut sandbox = sandbox(&github);
    sandbox.route_to(&model);
    sandbox.run(&["run", TASK, "--allow", "reads,checks"], "stop\n").exits(0);
    assert_eq!(sandbox.trace()[0]["policy"]["selected"], "READ_ISSUE");
    assert_eq!((github.requests().len(), sandbox.worker_calls()), (0, 0));
}

#[test]
fn a_transferred_issue_with_no_body_is_followed_once() {
    const MOVED: &str = "/repositories/1234/issues/42";
    const NEW: &str = "https://github.com/example/gadget/issues/42";
    let github = Server::start(|request, _| match request.path.as_str() {
        PATH => Response::new(301, include_str!("../../fixtures/provider-replies/github-301.json"))
            .header("location", &format!("http://{}{MOVED}", request.header("host").unwrap())),
        MOVED => {
            Response::ok(json!({ "html_url": NEW, "title": "T", "body": null, "comments": 1 }))
        }
        _ => Response::ok(json!([{ "user": null }])),
    });
    let sandbox = sandbox(&github);
    run(&sandbox, "a\nstop\n").exits(0);
    let comments = json!([{ "author": "a deleted user", "body": "" }]);
    let expected = json!({ "url": NEW, "title": "T", "body": "", "comments": comments, "comments_omitted": 0 });
    assert_eq!(outcome(&sandbox)["issue"], expected);
    let last = github.requests().pop().unwrap();
    assert!(last.path.starts_with(MOVED) && last.header("authorization").is_none());
}

#[test]
fn a_long_issue_is_read_even_if_its_comments_are_too_large() {
    let mut long = issue(2);
    long["body"] = json!("x".repeat(262_144));
    let github = Server::replying([Response::ok(long), Response::ok(" ".repeat(3 << 20))]);
    let sandbox = sandbox(&github);
    run(&sandbox, "a\nstop\n").exits(0);
    let read = &outcome(&sandbox)["issue"];
    assert_eq!(
        (read["body"].as_str().unwrap().len(), &read["comments_omitted"]),
        (262_144, &json!(2))
    );
}

#[test]
fn a_failed_read_names_its_cause() {
    let elsewhere = Server::replying([Response::ok(issue(0))]);
    let error = |status| Response::new(status, json!({ "message": "UPSTREAM TEXT" }));
    let spent = include_str!("../../fixtures/provider-replies/github-403-rate-limit.json");
    let spent = Response::new(403, spent).header("x-ratelimit-remaining", "0");
    let pull =
        include_str!("../../fixtures/provider-replies/github-200-pull-request-null-body.json");
    for (response, cause) in [
        (error(404), "for a private one, set GH_TOKEN"),
        (error(410), "deleted"),
        (error(502), "unavailable"),
        (spent.header("x-ratelimit-reset", "1800000000"), "rate limit is spent until 08:00 UTC"),
        (error(403).header("retry-after", "30"), "try again in 30 s"),
        (error(301).header("location", &elsewhere.url()), "another host"),
        (error(301).header("location", PATH), "moved more than once"),
        (error(200), "not in GitHub's format"),
        (Response::ok(pull), "pull request"),
        (Response::ok(issue(0).to_string().replace("issues/7", "issues/8")), "another issue"),
        (Response::ok(" ".repeat(3 << 20)), "larger than 2 MiB"),
    ] {
        let github = Server::replying([response]);
        run(&sandbox(&github), "a\nstop\n").exits(0).says(cause).never_says("UPSTREAM TEXT");
        assert_eq!(github.requests().len(), if cause.contains("once") { 2 } else { 1 });
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn after_a_failed_read_the_person_can_supply_the_issue() {
    let github = Server::replying([Response::new(401, "")]);
    let mut sandbox = sandbox(&github);
    sandbox.set("GH_TOKEN", TOKEN);
    let ran = run(&sandbox, "a\na\nadd must add its arguments\na\na\na\n");
    ran.exits(0).says("GitHub rejected GH_TOKEN").says("finished");
    assert!(sandbox.prompt(1).contains("add must add its arguments"));
}
