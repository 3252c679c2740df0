//! `deliver`, and the judge of its panel.

use serde_json::{Map, Value, json};

use super::{UNATTENDED, team};
use crate::support::{
    KEY, MEND, Ran, Received, Response, Sandbox, Server, approving, assert_has, assert_lacks,
    review, say,
};

/// A decision model that gives `stop_reason`, and acts on the findings that `acts` picks.
pub(super) fn model(stop_reason: &'static str, acts: fn(&str) -> bool) -> Server {
    Server::start(move |request, _| Response::ok(ruling(&request.json(), stop_reason, acts)))
}

fn ruling(request: &Value, stop_reason: &str, acts: fn(&str) -> bool) -> Value {
    let reasons = ["continue", "holds", "over_polishing", "not_converging", "product_decision"];
    let choice = |chosen: &str, options: &[&str]| {
        let shares =
            options.iter().map(|option| (option.to_string(), json!(u8::from(*option == chosen))));
        let probabilities: Map<_, _> = shares.collect();
        json!({ "type": "choice", "choice": chosen, "probabilities": probabilities, "confidence": 0.9 })
    };
    let answers = request["questions"].as_object().unwrap().iter().map(|(name, question)| {
        let answer = match name.as_str() {
            _ if question["type"] == "noul" => json!({ "type": "noul", "noul": 0.5 }),
            "stop_reason" => choice(stop_reason, &reasons),
            id => choice(if acts(id) { "act" } else { "skip" }, &["act", "skip"]),
        };
        (name.clone(), answer)
    });
    json!({ "model": "jev-1.14.0", "answers": answers.collect::<Map<_, _>>() })
}

pub(super) fn requirement(met: bool, evidence: &str) -> Value {
    json!({ "requirements": [{ "text": "It adds", "met": met, "evidence": evidence }] })
}

/// `x` raises `findings` once, and then approves.
fn raising(findings: &[(&str, &str)]) -> Sandbox {
    let sandbox = team();
    sandbox.engine("x", &[&say(review(findings)), &approving()]);
    sandbox.engine("z", &[&say(requirement(true, "add.sh:1"))]);
    sandbox
}

fn two_findings() -> Sandbox {
    raising(&[("major", "Overflow."), ("nit", "Naming.")])
}

fn deliver(sandbox: &Sandbox, flags: &[&str], answers: &[&str]) -> Ran {
    let ticket = sandbox.beside("ticket.md", "# Fix add\n\nIt subtracts.");
    let seats = ["--seat", "builder=b", "--seat", "goal=z", "--seat", "reviewers=x"];
    sandbox.answering(&[&["deliver", &ticket, "--json"], &seats[..], flags].concat(), answers)
}

#[test]
fn the_builder_gets_only_what_the_judge_acts_on() {
    let mut sandbox = two_findings();
    let server = model("continue", |id| id == "R1-02");
    sandbox.route_to(&server);
    let ran = deliver(&sandbox, &[], &["approve", "approve"]);
    ran.exits(0).says("on typesafe, which is sent").says("judge: skip").says("holds 0.50");
    assert_has(&sandbox.prompt_of("b", 2), "Naming.");
    assert_lacks(&sandbox.prompt_of("b", 2), "Overflow.");
    assert_has(&sandbox.prompt_of("x", 2), "Overflow.");
    assert_has(&server.requests()[0].body, "It subtracts.");
    assert_eq!(sandbox.git(&["log", "-1", "--format=%s"]), "Fix add\n");
}

#[test]
#[ignore = "slow"]
fn each_stop_reason_has_its_effect() {
    for (reason, acts, code, builds) in [
        ("continue", (|_| false) as fn(&str) -> bool, 0, 1),
        ("continue", |_| true, 0, 2),
        ("holds", |_| true, 0, 1),
        ("over_polishing", |_| true, 0, 1),
        ("not_converging", |_| true, 1, 1),
        ("product_decision", |_| true, 3, 1),
    ] {
        let mut sandbox = two_findings();
        let server = model(reason, acts);
        sandbox.route_to(&server);
        deliver(&sandbox, UNATTENDED, &[]).exits(code).says(reason.split('_').next_back().unwrap());
        assert_eq!((sandbox.calls("b"), sandbox.commits()), (builds, 1 + usize::from(code == 0)));
    }
}

#[test]
fn a_product_decision_goes_back_with_the_findings_and_reaches_later_reviewers() {
    let mut sandbox = two_findings();
    let server = model("product_decision", |_| true);
    sandbox.route_to(&server);
    deliver(&sandbox, &[], &["approve", "Wrap around at 64 bits", "approve"]).exits(0);
    assert_has(&sandbox.prompt_of("b", 2), "Overflow.");
    assert_has(&sandbox.prompt_of("b", 2), "Wrap around at 64 bits");
    assert_has(&sandbox.prompt_of("x", 2), "Wrap around at 64 bits");
}

#[test]
#[ignore = "slow"]
fn a_judge_that_is_down_or_wrong_pauses_the_run_and_only_it_is_asked_again() {
    let spoilers: [fn(Value) -> Response; 4] = [
        |_| Response::new(401, ""),
        |_| Response::ok("<html>"),
        |mut reply| {
            reply["answers"].as_object_mut().unwrap().remove("R1-01");
            Response::ok(reply)
        },
        |mut reply| {
            reply["answers"]["stop_reason"]["probabilities"]["continue"] = json!(0.5);
            Response::ok(reply)
        },
    ];
    for spoil in spoilers {
        let server = Server::start(move |request, earlier| {
            let reply = ruling(&request.json(), "holds", |_| false);
            if earlier == 0 { spoil(reply) } else { Response::ok(reply) }
        });
        let mut sandbox = two_findings();
        sandbox.route_to(&server);
        deliver(&sandbox, UNATTENDED, &[]).exits(3).never_says(KEY);
        assert_eq!(sandbox.commits(), 1);
        sandbox.run(&["resume"], "").exits(0);
        assert_eq!((sandbox.calls("x"), server.requests().len()), (1, 2));
    }
}

#[test]
fn a_long_list_stays_inside_the_providers_limits_and_every_finding_is_judged() {
    let summary = "長い説明 ".repeat(100);
    let mut sandbox = raising(&[]);
    let reply = sandbox.beside("reply.json", review(&vec![("minor", summary.as_str()); 150]));
    sandbox.engine("x", &[&format!("cat '{reply}'")]);
    let server = model("holds", |_| false);
    sandbox.route_to(&server);
    deliver(&sandbox, UNATTENDED, &[]).exits(0).says("150 skipped");
    let questions = |request: &Received| request.json()["questions"].as_object().unwrap().len();
    let requests = server.requests();
    assert!(
        requests.iter().all(|request| questions(request) <= 64 && request.body.len() <= 64_000)
    );
    assert_eq!(requests.iter().map(questions).sum::<usize>(), 150 + 4);
}

#[test]
#[ignore = "slow"]
fn the_defaults_stop_a_reviewer_that_never_runs_out_of_findings() {
    let mut sandbox = two_findings();
    let server = model("continue", |_| true);
    sandbox.engine("x", &[&say(review(&[("minor", "One more thing.")]))]);
    sandbox.route_to(&server);
    deliver(&sandbox, UNATTENDED, &[]).exits(1).says("failed in 6 rounds");
    assert_eq!((sandbox.calls("b"), sandbox.commits()), (6, 1));
}

#[test]
#[ignore = "slow"]
fn rules_judge_when_asked_to_or_when_there_is_no_key() {
    let server = model("not_converging", |_| true);
    for flags in [&["--judge", "rules"][..], &[]] {
        let mut sandbox = two_findings();
        if !flags.is_empty() {
            sandbox.route_to(&server);
        }
        let ran = deliver(&sandbox, flags, &["approve", "approve"]);
        assert_eq!(
            ran.exits(0).says("Fixed rules").stderr.contains("TYPESAFE_API_KEY"),
            flags.is_empty()
        );
        assert_has(&sandbox.prompt_of("b", 2), "Overflow.");
        assert_lacks(&sandbox.prompt_of("b", 2), "Naming.");
    }
    assert!(server.requests().is_empty());
    deliver(&two_findings(), &["--judge", "model"], &[]).exits(1).says("TYPESAFE_API_KEY");
}

#[test]
#[ignore = "slow"]
fn a_file_judges_a_call_at_a_time_and_its_last_answer_repeats() {
    let sandbox = two_findings();
    sandbox.engine("x", &[&say(review(&[("nit", "Naming.")]))]);
    let calls = json!([{ "stop_reason": "continue", "R1-01": "act" }, { "stop_reason": "holds" }]);
    let file = sandbox.beside("judge.json", format!("\u{feff}{calls}\r\n"));
    deliver(&sandbox, &["--judge", &file], &["approve", "revise Again", "approve"]).exits(0);
    assert_eq!(sandbox.calls("b"), 3);

    let file = sandbox.beside("judge.json", json!([{ "stop_reason": "fine" }]));
    deliver(&sandbox, &["--judge", &file, "--unattended"], &[])
        .exits(3)
        .says("answer cannot be used");
}

#[test]
fn a_skipped_blocker_lands_only_once_a_person_has_seen_it() {
    let mut sandbox = raising(&[("blocker", "Data loss.")]);
    let server = model("holds", |_| false);
    sandbox.route_to(&server);
    deliver(&sandbox, UNATTENDED, &[]).exits(3).says("A person must approve this");
    assert_eq!(sandbox.commits(), 1);
    sandbox.run(&["resume"], "approve\n").exits(0).says("Data loss.");
}

#[test]
fn an_answer_file_stands_for_the_person() {
    for (approved, code, commits) in [(true, 0, 2), (false, 1, 1)] {
        let sandbox = raising(&[]);
        let file = sandbox.beside("answer.json", json!({ "approved": approved, "note": "Mine." }));
        deliver(&sandbox, &["--answer", &file], &[]).exits(code).never_says("Choices");
        assert_eq!(sandbox.commits(), commits);
    }
}

#[test]
#[ignore = "slow"]
fn one_engine_can_fill_every_seat() {
    for flags in [&["--solo", "b"][..], &[]] {
        let sandbox = Sandbox::with_bug();
        sandbox.user_config(if flags.is_empty() { "solo = 'b'" } else { "solo = 'codex'" });
        sandbox.engine("b", &[MEND, &say(requirement(true, "add.sh:1")), &approving()]);
        let ticket = sandbox.beside("ticket.md", "Fix add");
        let ran = sandbox.answering(&[&["deliver", &ticket], flags].concat(), &["approve"; 2]);
        ran.exits(0).says("a model of its own family").says("dev-agent verify");
        assert_eq!(sandbox.calls("b"), 3);
    }
}
