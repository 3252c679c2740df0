//! The built-in workflows with their own seats: the real CLIs, each on its scripted model.

use serde_json::{Value, json};

use super::judge::{model, requirement};
use super::supervisor::{direction, resolved};
use crate::support::{OPENCODE_MODEL, Ran, Sandbox, assert_has, assert_lacks, review};

const WRONG: &str = "export const add = (a, b) => a * b;\n";
const RIGHT: &str = "export const add = (a, b) => a + b;\n";
const TEST: &str = "import test from 'node:test';\nimport assert from 'node:assert';\n\
    import { add } from './add.mjs';\ntest('adds two and three', () => assert.equal(add(2, 3), 5));\n";

/// Its only check is the ticket's test.
fn project() -> Sandbox {
    Sandbox::with_files(&[
        ("add.mjs", "export const add = (a, b) => a - b;\n"),
        ("add.test.mjs", TEST),
        ("ticket.md", "---\nfiles: [add.mjs, add.test.mjs]\n---\n# Fix add\n\nAnd document it.\n"),
    ])
}

fn writes(path: &str, text: &str) -> Value {
    json!({ "write": { path: text }, "text": "Done." })
}

fn answers(output: Value) -> Value {
    json!({ "output": output })
}

fn votes(votes: &[(&str, &str)]) -> Value {
    json!({ "votes": votes.iter().map(|(id, vote)| json!({ "id": id, "vote": vote })).collect::<Vec<_>>() })
}

#[test]
#[ignore = "needs the real agent CLIs, node and python3"]
fn command_kickback_takes_a_red_test_back_and_only_the_quick_review() {
    let mut sandbox = project();
    let claude = sandbox.real_claude(json!([writes("add.mjs", WRONG), writes("add.mjs", RIGHT)]));
    let codex = sandbox.real_codex(json!([answers(review(&[]))]));
    let args = ["flow", "run", "command-kickback", "ticket.md", "--json"];
    let ran = sandbox.answering(&args, &["approve"; 2]);
    let expected =
        "implement pass 2, checks pass 2, size pass 1, quick-review pass 1, full-review skipped 0";
    assert_eq!(ran.exits(0).steps(), expected);
    ran.says(&format!(
        "100644 {}  add.mjs",
        &hex::encode(<sha2::Sha256 as sha2::Digest>::digest(RIGHT))[..12]
    ));
    assert_has(&claude.prompt(1), "adds two and three");
    assert_has(&codex.prompt(0), RIGHT);
    assert_eq!((sandbox.read("add.mjs"), sandbox.commits()), (RIGHT.into(), 2));
}

#[test]
#[ignore = "needs the real agent CLIs, node and python3"]
fn feature_delivery_goes_through_every_kind_of_send_back_in_one_run() {
    let yes = answers(review(&[]));
    let met = answers(requirement(true, "README.md:1"));
    let groups = [&["R1-01", "R1-03"][..], &["R1-02"], &["R1-04"]].map(|ids| json!({ "ids": ids }));
    let mut sandbox = project();
    let claude = sandbox.real_claude(json!([
        writes("add.mjs", WRONG),
        writes("add.mjs", RIGHT),
        writes("README.md", "Adds.\n"),
        answers(review(&[("major", "Strings are joined."), ("minor", "Naming.")])),
        answers(json!({ "groups": groups })),
        answers(votes(&[("R1-04", "against")])),
        writes("add.mjs", "export const add = (a, b) => Number(a) + Number(b);\n"),
        yes,
        writes("README.md", "Adds two numbers.\n"),
        yes,
    ]));
    let _codex = sandbox.real_codex(json!([
        answers(requirement(false, "There is no README.")),
        met,
        answers(review(&[("blocker", "No coercion."), ("minor", "Add subtraction.")])),
        answers(votes(&[("R1-02", "for")])),
        met,
        yes,
        met,
        yes,
    ]));
    let against = votes(&[("R1-02", "against"), ("R1-03", "against"), ("R1-04", "against")]);
    let texts = [review(&[]), against, review(&[]), review(&[])];
    let _opencode =
        sandbox.real_opencode(json!(texts.map(|text| json!({ "text": text.to_string() }))));
    let judge = model("continue", |id| id == "R1-03");
    sandbox.route_to(&judge);

    let seats = format!("reviewers=claude,codex,opencode:{OPENCODE_MODEL}");
    let said = ["approve", "revise Say what it adds", "approve"];
    let ran = sandbox.answering(&["deliver", "ticket.md", "--json", "--seat", &seats], &said);
    let expected = "build pass 5, checks pass 5, goal pass 4, review pass 3, approval pass 2";
    assert_eq!(ran.exits(0).steps(), expected);
    assert_has(&claude.prompt(1), "adds two and three");
    assert_has(&claude.prompt(2), "There is no README.");
    assert_has(&claude.prompt(6), "No coercion.");
    assert_lacks(&claude.prompt(6), "Naming.");
    assert_has(&claude.prompt(8), "Say what it adds");
    assert_eq!((judge.requests().len(), sandbox.commits()), (1, 2));
    assert_has(
        ran.stderr.split("Land this change?").nth(1).unwrap(),
        "skipped or are still open\n  R1-02",
    );
    let shown = sandbox.run(&["show"], "");
    shown.says("1 for, 2 against; dropped by vote").says("disputed; judge: skip");
    shown.says("disputed; judge: act").says("reviewers.3: 4 calls").says("builder: 5 calls");
}

#[test]
#[ignore = "needs the real agent CLIs, node and python3"]
fn feature_delivery_passes_with_claude_alone_and_no_key() {
    let mut sandbox = project();
    let turns = [
        writes("add.mjs", RIGHT),
        answers(requirement(true, "add.mjs:1")),
        answers(review(&[("nit", "Naming.")])),
    ];
    let _claude = sandbox.real_claude(json!(turns));
    sandbox
        .run(&["deliver", "ticket.md", "--solo", "claude", "--unattended"], "")
        .exits(0)
        .says("judge: skip");
    assert_eq!(sandbox.read("add.mjs"), RIGHT);
}

/// The run, and the sessions that its supervisor kept.
fn supervised(second_round: bool, session: bool) -> (Ran, Vec<Value>) {
    let go_on = answers(direction("go-on"));
    let yes = answers(review(&[]));
    let working = |path: &str, text: &str, output: Value| json!({ "write": { path: text }, "output": output });
    let report = json!({ "summary": "Done." });
    let mut claude = vec![
        go_on.clone(),
        working("add.mjs", RIGHT, report.clone()),
        go_on.clone(),
        go_on.clone(),
    ];
    let fix = working("add.mjs", &format!("// Numbers only.\n{RIGHT}"), resolved("R1-01", "fixed"));
    claude.extend([yes.clone(), go_on.clone(), fix, go_on.clone()]);
    let mut reproduced = answers(review(&[("major", "Strings are joined.")]));
    reproduced["shell"] = json!("touch litter");
    let mut codex = vec![reproduced];
    if second_round {
        claude.extend([answers(direction("again")), yes.clone(), go_on.clone()]);
        codex.push(yes);
    }
    claude.extend([
        go_on.clone(),
        go_on.clone(),
        go_on.clone(),
        working("README.md", "Adds.\n", report),
    ]);
    claude.extend([go_on.clone(), go_on]);
    codex.push(answers(json!({ "gaps": [] })));

    let mut sandbox = project();
    let claude = sandbox.real_claude(json!(claude));
    let _codex = sandbox.real_codex(json!(codex));
    let session = format!("supervisor_session={session}");
    let args = ["flow", "run", "supervised-delivery", "ticket.md", "--json", "--set", &session];
    let ran = sandbox.answering(&args, &["approve"; 2]);
    ran.exits(0);
    assert_eq!(sandbox.git(&["show", "--name-only", "--format="]), "README.md\nadd.mjs\n");
    let shown = sandbox.run(&["show", "--json"], "").json();
    let sessions = shown["sessions"].as_array().unwrap().iter();
    let sessions = sessions
        .filter(|session| session["seat"] == "supervisor")
        .map(|session| session["id"].clone());
    let calls = sandbox.outcomes("worked");
    let sessions = sessions
        .flat_map(|id| calls.iter().filter(move |call| call["session"] == id))
        .map(|call| call["session"].clone());
    assert_has(&claude.prompt(1), "Brief for implement.");
    (ran, sessions.collect())
}

#[test]
#[ignore = "needs the real agent CLIs, node and python3"]
fn supervised_delivery_uses_both_review_rounds() {
    let (ran, sessions) = supervised(true, false);
    assert_has(&ran.steps(), "code-review pass 2, product-review pass 2");
    assert!(sessions.is_empty());
}

#[test]
#[ignore = "needs the real agent CLIs, node and python3"]
fn supervised_delivery_cancels_the_second_round_in_one_conversation() {
    let (ran, sessions) = supervised(false, true);
    assert_has(&ran.steps(), "code-review#2 cancelled 0");
    assert!(sessions.len() > 5 && sessions.iter().all(|id| *id == sessions[0]), "{sessions:?}");
}
