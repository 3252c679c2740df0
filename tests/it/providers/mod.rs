//! Tests of every decision provider, through the binary, against a server on loopback. `table`
//! describes the providers, and [`for_each_provider`] runs a test on them all.

mod table;

use std::process::Stdio;
use std::thread;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use self::table::{PROVIDERS, Provider};
use crate::support::{
    ACTIONS, BINARY, CLOCK_RATE, Ran, Received, Response, Sandbox, Server, decision, wait_until,
};

const DECIDE: [&str; 4] = [".", "Fix add", "--json", "--no-trace"];
/// Stands in every text of the server's, none of which may be shown.
const THEIRS: &str = "UPSTREAM TEXT";

/// Runs `test` for each provider at once, on a thread that bears its name.
fn for_each_provider(test: impl Fn(&Provider, &mut Sandbox) + Sync) {
    thread::scope(|scope| {
        for provider in &PROVIDERS {
            let thread = thread::Builder::new().name(provider.name.into());
            thread.spawn_scoped(scope, || test(provider, &mut provider.sandbox())).unwrap();
        }
    });
}

fn decide(sandbox: &mut Sandbox, replies: &[Response], flags: &[&str]) -> (Ran, Vec<Received>) {
    let server = Server::replying(replies.to_vec());
    sandbox.set("ROUTER_BASE_URL", server.url());
    let ran = sandbox.run(&[&DECIDE, flags].concat(), "");
    ran.never_says(THEIRS).never_says("key-of-");
    (ran, server.requests())
}

#[track_caller]
fn failure(ran: &Ran) -> Value {
    assert_eq!(ran.exits(1).stdout, "");
    serde_json::from_str::<Value>(&ran.stderr).unwrap()["error"]["failure"].clone()
}

#[test]
fn a_good_reply_is_a_decision() {
    for_each_provider(|provider, sandbox| {
        let (ran, requests) = decide(sandbox, &[provider.good()], &[]);
        let output = ran.exits(0).json();
        assert_eq!(output["assessment"]["nextAction"]["probabilities"]["READ_FILE"], 0.84);
        assert_eq!(output["policy"]["selected"], "READ_FILE");
        assert_eq!([&output["provider"], &output["model"]], [provider.name, provider.model]);
        let served = (provider.name != "vercel").then_some("jev-1.14.0");
        assert_eq!(output["servedModel"].as_str(), served);

        let [request] = &requests[..] else { panic!("{requests:?}") };
        assert_eq!([&request.method, &request.path], ["POST", provider.path]);
        let bearer = provider.key.map(|_| format!("Bearer key-of-{}", provider.name));
        assert_eq!(request.header("authorization"), bearer.as_deref());
        let body = request.json();
        assert_eq!(body["model"], provider.model);
        let state = match body["input"].as_str() {
            Some(text) => {
                assert_eq!(body["questions"][0]["type"], "predicate");
                assert_eq!(body["questions"][4]["choices"][8]["value"], "FINISH");
                serde_json::from_str(text).unwrap()
            }
            None => body["state"].clone(),
        };
        assert_eq!(state["task"], "Fix add");
    });
}

#[test]
#[ignore = "slow"]
fn each_class_of_error_is_named_and_only_a_passing_one_is_retried() {
    for_each_provider(|provider, sandbox| {
        let elsewhere = Server::replying([provider.good()]);
        let error = |status| provider.error(status, "").header("retry-after", "0");
        let lasting = [
            (error(401), "authentication", "key"),
            (error(403), "authorization", "denied access"),
            (error(402), "billing", "credit"),
            (error(404), "model_unavailable", provider.model),
            (error(413), "request_failed", "too large"),
            (error(422), "request_failed", "did not accept"),
            (error(307).header("location", &elsewhere.url()), "request_failed", "redirect"),
            (provider.error(429, "").header("retry-after", "120"), "rate_limit", "in 120 s"),
        ];
        let passing = [
            (error(429), "rate_limit", "limiting"),
            (error(529), "service_unavailable", "HTTP 529"),
            (provider.good().broken_off(), "service_unavailable", "closed the connection"),
        ];
        let lasting = lasting.into_iter().chain(provider.misleading_errors()).map(|row| (row, 1));
        for ((response, code, words), tries) in lasting.chain(passing.map(|row| (row, 2))) {
            let (ran, requests) = decide(sandbox, &[response], &[]);
            let expected = json!({ "code": code, "stage": "transport", "category": "request" });
            assert_eq!((failure(ran.says(words)), requests.len()), (expected, tries), "{words}");
        }
        assert!(elsewhere.requests().is_empty());

        let (ran, requests) = decide(sandbox, &[error(503), provider.good()], &[]);
        ran.exits(0);
        assert_eq!(requests[0].body, requests[1].body);
    });
}

#[test]
fn an_unusable_reply_is_rejected_and_not_asked_for_again() {
    for_each_provider(|provider, sandbox| {
        let changed = |path: &str, value: Value| {
            let mut reply = decision("READ_FILE");
            *reply.pointer_mut(path).unwrap() = value;
            provider.reply(reply)
        };
        let rounded = changed("/answers/nextAction/probabilities/READ_FILE", json!(0.83));
        for (response, stage, category) in [
            (changed("/usage", json!("x".repeat(64 * 1024))), "json", "size"),
            (Response::ok(THEIRS), "json", "shape"),
            (changed("/answers/stuck/noul", json!(2)), "answers", "value"),
            (changed("/answers/nextAction/choice", json!(THEIRS)), "next_action", "unknown_action"),
            (rounded.clone(), "distribution", "sum"),
        ] {
            let (ran, requests) = decide(sandbox, &[response], &[]);
            let found = failure(&ran);
            let found = [&found["code"], &found["stage"], &found["category"]];
            assert_eq!(found, ["invalid_response", stage, category]);
            assert_eq!(requests.len(), 1);
            assert_eq!(ran.stderr.contains("--accept-rounding"), category == "sum");
        }
        let output = decide(sandbox, &[rounded], &["--accept-rounding"]).0.exits(0).json();
        assert_eq!(output["assessment"]["nextAction"]["probabilities"]["READ_FILE"], 0.83);
    });
}

fn times_out(provider: &Provider, sandbox: &mut Sandbox, deadline: &str) {
    let (ran, requests) = decide(sandbox, &[provider.good().stalled()], &[]);
    assert_eq!((&failure(ran.says(deadline))["code"], requests.len()), (&json!("timeout"), 1));
}

#[test]
fn a_stalled_body_meets_the_deadline_which_is_longer_for_a_local_server() {
    for_each_provider(|provider, sandbox| {
        sandbox.hurry();
        if provider.name != "local" {
            return times_out(provider, sandbox, "within 10 s");
        }
        let good = provider.good();
        let loading = Server::start(move |_, _| {
            thread::sleep(std::time::Duration::from_millis(10_500 / CLOCK_RATE));
            good.clone()
        });
        sandbox.set("ROUTER_BASE_URL", loading.url());
        sandbox.run(&DECIDE, "").exits(0);
    });
}

#[test]
#[ignore = "takes a minute"]
fn a_stalled_local_server_meets_its_deadline() {
    times_out(&PROVIDERS[5], &mut PROVIDERS[5].sandbox(), "within 60 s");
}

#[test]
fn a_signal_cancels_the_request() {
    for_each_provider(|provider, sandbox| {
        let server = Server::replying([provider.good().stalled()]);
        sandbox.set("ROUTER_BASE_URL", server.url());
        let mut command = sandbox.command(BINARY);
        command.args([".", "Fix add", "--orchestrate"]).stdin(Stdio::piped());
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        wait_until("the request arrives", || !server.requests().is_empty());
        kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
        Ran::from(child.wait_with_output().unwrap()).exits(130);
        assert!(sandbox.journal().iter().any(|line| line["event"]["ended"][1] == "cancelled"));
        assert_eq!(sandbox.trace().last().unwrap()["interruption"]["phase"], "evaluation");
    });
}

#[test]
fn a_retry_waits_as_long_as_it_was_asked_to() {
    let provider = &PROVIDERS[0];
    let busy = Response::new(429, "").header("retry-after", "1");
    let (ran, _) = decide(&mut provider.sandbox(), &[busy, provider.good()], &[]);
    assert!(ran.exits(0).json()["latencyMs"].as_u64().unwrap() >= 1000);
}

#[test]
fn a_server_that_is_not_running_is_named() {
    // Bound and not listening: the port is ours, and it refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let mut sandbox = PROVIDERS[5].sandbox();
    sandbox.set("ROUTER_BASE_URL", &url);
    sandbox.run(&DECIDE, "").exits(1).says(&url).says("start the server");
}

#[test]
fn the_typesafe_request_has_the_shape_that_its_sdk_sends() {
    fn keys(object: &Value) -> std::collections::BTreeSet<&String> {
        object.as_object().unwrap().keys().collect()
    }
    let sdk = include_str!("../../../fixtures/provider-replies/request-of-typesafe-sdk.json");
    let sdk: Value = serde_json::from_str(sdk).unwrap();
    let provider = &PROVIDERS[0];
    let request = decide(&mut provider.sandbox(), &[provider.good()], &[]).1.remove(0);
    assert_eq!([&sdk["method"], &sdk["path"]], [&request.method, &request.path]);
    for header in ["Accept", "Content-Type"] {
        assert_eq!(request.header(header), sdk["headers"][header].as_str());
    }
    let ours = request.json();
    let theirs = &sdk["body"];
    assert_eq!(keys(&ours), keys(theirs));
    assert!(ours["state"].is_object());
    let ours = &ours["questions"];
    let theirs = &theirs["questions"];
    for name in ["taskComplete", "nextAction"] {
        assert_eq!(keys(&ours[name]), keys(&theirs[name]));
        assert_eq!(ours[name]["type"], theirs[name]["type"]);
    }
    assert_eq!(keys(&ours["taskComplete"]["criteria"]), keys(&theirs["taskComplete"]["criteria"]));
    let options = ours["nextAction"]["criteria"].as_object().unwrap();
    assert!(options.keys().eq(ACTIONS) && options.values().all(Value::is_string));
}
