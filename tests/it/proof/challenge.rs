//! A second agent's tests against a change: in `prove`, at a card, unattended, and as a workflow's step.

use serde_json::{Value, json};

use super::{RUNNER, assert_proves, gist, project, prove, real_project};
use crate::support::{DRIVERS, STEP_LOOP, Sandbox, assert_has};

const LIB: &str =
    "neg() { echo $((0 - $1)); }\ndouble() { echo $(($1 * 3)); }\ntwice() { echo $(($1 * 3)); }\n";
/// Mends `double` and not `twice`, with a test for just that.
const HALF: &str = "sed -i.old '/^double/s/3/2/' lib.sh; rm lib.sh.old; echo 'doubles [ $(double 2) = 4 ]' >tests/double";
const THE_REST: &str = "sed -i.old '/^twice/s/3/2/' lib.sh; rm lib.sh.old";
const TWICE: &str = "echo 'twice_too [ $(twice 2) = 4 ]' >tests/twice.sh";
const TEST_OF_TWICE: &str = "twice_too [ $(twice 2) = 4 ]\n";
const FLOW: &str = "about = 'Fix it'\nseats = { b = 'b', c = 'c' }\n\
    steps = [{ id = 'build', agent = 'b' }, { id = 'test', checks = true }, { id = 'break', challenge = 'c' }]";

/// The builder `b` makes these calls, and the challenger `c` runs `challenge`.
fn team(builds: &[&str], challenge: &str) -> Sandbox {
    let sandbox = project();
    sandbox.write("lib.sh", LIB);
    sandbox.write("tests/zero.sh", "zero [ $(double 0) = 0 ]\n");
    sandbox.sh("rm tests/add tests/zero");
    sandbox.commit();
    sandbox.engine("b", builds);
    sandbox.engine("c", &[challenge]);
    sandbox
}

/// Each of the challenger's tests, such as `twice_too failed passed`.
fn trials(proof: &Value) -> Vec<String> {
    let tests = proof["challenge"]["tests"].as_array().unwrap();
    let trial =
        |test: &Value| format!("{} {} {}", test["test"], test["old"], test["new"]).replace('"', "");
    tests.iter().map(trial).collect()
}

fn shown(sandbox: &Sandbox) -> Value {
    sandbox.run(&["show", "--json"], "").json()["proof"].clone()
}

#[test]
#[ignore = "slow"]
fn each_pair_of_results_has_its_meaning() {
    let sandbox = team(
        &[],
        &format!(
            "{TWICE}; echo 'negates [ $(neg 2) = -2 ]' >tests/neg.sh; echo 'more [ $(double 5) = 10 ]' >tests/more.sh\n\
             echo 'same true' >tests/same.sh"
        ),
    );
    sandbox.sh(&format!("{HALF}; sed -i.old 's/0 - /0 + /' lib.sh; rm lib.sh.old"));
    sandbox.run(&["prove"], "").exits(0).says("Nobody but its author has tested it.");
    let before = sandbox.sh("git status --short; cat lib.sh");
    let proof = assert_proves(&sandbox, &["--challenge", "c"], "doubtful regression incomplete");
    assert_eq!(
        trials(&proof),
        [
            "more failed passed",
            "negates passed failed",
            "same passed passed",
            "twice_too failed failed"
        ]
    );
    assert_eq!(proof["challenge"]["engine"], "c");
    assert_eq!(sandbox.sh("git status --short; cat lib.sh"), before);
    let ran = sandbox.run(&["prove", "--challenge", "c"], "");
    ran.exits(3)
        .says("Calling a second agent")
        .says("twice_too is false")
        .says(TEST_OF_TWICE.trim());
}

#[test]
fn the_prompt_has_the_task_the_diff_a_sample_and_the_lookalikes() {
    let sandbox = team(&[], "true");
    sandbox.sh(&format!(
        "git checkout -qb fix; {HALF}; git add -A; git commit -qm 'Double what is to be doubled'"
    ));
    prove(&sandbox, &["--challenge", "c"]);
    let prompt = sandbox.prompt_of("c", 1);
    for part in [
        "Double what is to be doubled",
        "+double()",
        "writes tests: tests/zero.sh",
        "sh run.sh",
        "lib.sh:3: twice()",
    ] {
        assert_has(&prompt, part);
    }
    prove(&sandbox, &["--challenge", "c", "--task", "Times two"]);
    assert_has(&sandbox.prompt_of("c", 2), "Times two");
    sandbox.run(&["prove", "--task", "x"], "").exits(2).says("add --challenge");
    sandbox.run(&["prove", "--challenge", "nobody"], "").exits(2).says("nobody");
}

#[test]
fn a_challenger_that_errs_or_brings_nothing_changes_no_verdict() {
    let edits = "echo 'zero false' >tests/zero.sh; echo 'exit 1' >run.sh; echo x >notes.md; ln -s /etc/passwd tests/link.sh";
    for (script, problem) in [(&*format!("{TWICE}; exit 3"), "3"), (edits, "no new file of tests")]
    {
        let sandbox = team(&[], script);
        sandbox.sh(HALF);
        let proof = assert_proves(&sandbox, &["--challenge", "c"], "proven");
        assert_has(proof["challenge"]["problem"].as_str().unwrap(), problem);
        assert_eq!(proof["challenge"]["tests"], json!([]));
        sandbox.run(&["prove", "--challenge", "c"], "").says("gave no test that counts");
    }
}

#[test]
fn a_flaky_test_counts_for_nothing() {
    let test = r#"echo "coin echo x >>$SANDBOX/tosses; [ \$((\$(wc -l <$SANDBOX/tosses) % 3)) = 0 ]" >tests/coin.sh"#;
    let sandbox = team(&[], test);
    sandbox.sh(HALF);
    assert_eq!(
        trials(&assert_proves(&sandbox, &["--challenge", "c"], "proven")),
        ["coin flaky flaky"]
    );
}

#[test]
fn a_test_that_has_no_name_of_its_own_still_counts() {
    let sandbox = team(&[], "echo 'more [ $(twice 2) = 4 ]' >tests/a.sh");
    sandbox.write("run.sh", RUNNER.replace("cat tests/*", "cat tests/* | sed 's/^[a-z]*/equal/'"));
    sandbox.commit();
    sandbox.sh(HALF);
    let proof = prove(&sandbox, &["--challenge", "c"]);
    assert_has(&gist(&proof), "incomplete");
    assert_eq!(trials(&proof), ["tests/a.sh failed failed"]);
}

#[test]
fn a_challenger_gets_no_secret_file() {
    let sandbox = team(&[], r#"ls -A >"$SANDBOX/seen""#);
    sandbox.sh(&format!("printf '.env\\n.env.test\\n' >>.git/info/exclude; echo A=1 >.env; echo A=1 >.env.test; {HALF}"));
    prove(&sandbox, &["--challenge", "c"]);
    assert_eq!(sandbox.sh("grep env ../seen"), ".env.test");
}

#[test]
#[ignore = "slow"]
fn one_word_sends_a_failing_test_to_the_builder_which_cannot_edit_it() {
    for driver in DRIVERS {
        let sandbox =
            team(&[HALF, &format!("{THE_REST}; echo 'twice_too true' >tests/twice.sh")], TWICE);
        let repair: &[&str] =
            if driver == STEP_LOOP { &["revise", "approve"] } else { &["revise"] };
        let answers = [&["approve", "challenge c", "approve"], repair, &["approve"]].concat();
        let ran = sandbox.task(driver, "b", &[], &answers);
        ran.exits(0)
            .says("which costs one call")
            .says("Verdict: doubtful")
            .says("which was put back");
        assert_has(&sandbox.prompt_of("b", 2), TEST_OF_TWICE);
        assert_eq!(sandbox.read("tests/twice.sh"), TEST_OF_TWICE);
        let proof = shown(&sandbox);
        assert_eq!(
            (gist(&proof), trials(&proof)),
            ("proven".into(), vec!["twice_too failed passed".into()])
        );
        assert_eq!(sandbox.calls("c"), 1);
    }
}

#[test]
#[ignore = "slow"]
fn a_person_can_dismiss_a_test_and_it_stays_listed() {
    for driver in DRIVERS {
        let sandbox = team(&[HALF], TWICE);
        let asked: &[&str] = if driver == STEP_LOOP { &["approve"; 2] } else { &["approve"] };
        let answers = [asked, &["dismiss nothing", "dismiss", "approve"]].concat();
        let ran = sandbox.task(driver, "b", &["--challenge", "c"], &answers);
        ran.exits(0).says("Name one of these: twice_too").says("was dismissed");
        let proof = shown(&sandbox);
        assert_eq!(
            (&proof["verdict"], &proof["challenge"]["tests"][0]["dismissed"]),
            (&json!("proven"), &json!(true))
        );
        assert!(!sandbox.repo.join("tests/twice.sh").exists());
    }
}

#[test]
fn a_challenge_from_the_settings_has_its_card_and_can_be_declined() {
    let sandbox = team(&[HALF], TWICE);
    sandbox.sh("f=~/.config/dev-agent/config.toml; { echo 'challenge = \"c\"'; cat $f; } >$f.new; mv $f.new $f");
    let ran = sandbox.task(STEP_LOOP, "b", &[], &["approve", "reject", "approve"]);
    ran.exits(0).says("== CHALLENGE").says("Loop status: finished");
    assert_eq!(sandbox.calls("c"), 0);
}

#[test]
fn a_follow_up_does_not_lose_what_was_found() {
    let sandbox = team(&[HALF, "echo Hello >README"], TWICE);
    sandbox.task(STEP_LOOP, "b", &[], &["approve", "challenge c", "approve", "approve"]).exits(0);
    sandbox.answering(&["resume", "--note", "Add a README"], &["approve"; 2]).exits(0);
    assert_eq!(gist(&shown(&sandbox)), "doubtful incomplete");
}

#[test]
#[ignore = "slow"]
fn unattended_it_goes_back_once_and_lands_with_the_test() {
    let by_a_flag = team(&[HALF, THE_REST], TWICE);
    by_a_flag.deliver_alone(&["--unattended", "--challenge", "c"], &[]).exits(0);
    let by_a_step = team(&[HALF, THE_REST], TWICE);
    let ran = by_a_step.flow(FLOW, &["--unattended"], &[]);
    assert_has(&ran.exits(0).steps(), "build pass 2, test pass 2, break pass 2");
    for sandbox in [by_a_flag, by_a_step] {
        assert_eq!(sandbox.git(&["show", "HEAD:tests/twice.sh"]), TEST_OF_TWICE);
        assert_eq!((sandbox.calls("b"), sandbox.calls("c")), (2, 1));
    }
}

#[test]
fn unattended_it_pauses_if_the_test_still_fails_and_a_person_can_take_it_out() {
    let sandbox = team(&[HALF, "rm tests/twice.sh"], TWICE);
    let commits = sandbox.commits();
    sandbox
        .deliver_alone(&["--unattended", "--challenge", "c"], &[])
        .exits(3)
        .says("still fail: twice_too");
    assert_eq!((sandbox.calls("b"), sandbox.commits()), (2, commits));
    let ran = sandbox.answering(&["resume"], &["drop tests/twice.sh", "approve"]);
    ran.exits(0).says("`drop PATH` takes it out");
    assert_eq!((sandbox.commits(), sandbox.calls("b"), sandbox.calls("c")), (commits + 1, 2, 1));
    assert!(!sandbox.repo.join("tests/twice.sh").exists());
}

#[test]
fn the_demo_catches_half_a_fix() {
    let ran = Sandbox::empty().answering(&["demo", "--challenge"], &["approve"; 8]);
    ran.exits(0)
        .says("the fix may be incomplete")
        .says("1 passes only with the change")
        .says("Loop status: finished");
}

/// Proves half a fix of `code` beside the challenger's `tests`, and gives how each did on the new code.
fn with_real_tests(
    files: &[(&str, &str)],
    code: &str,
    own_test: (&str, &str),
    tests: &[(&str, &str)],
) -> Vec<String> {
    let sandbox = real_project(files);
    sandbox.write(code, sandbox.read(code).replacen("* 3", "* 2", 1));
    sandbox.write(own_test.0, own_test.1);
    for (path, text) in tests {
        sandbox.beside(&format!("answer/{path}"), text);
    }
    sandbox.engine("c", &[r#"cp -R "$SANDBOX/answer/." ."#]);
    let proof = assert_proves(&sandbox, &["--challenge", "c"], "doubtful incomplete");
    let tests = proof["challenge"]["tests"].as_array().unwrap();
    tests.iter().map(|test| format!("{} {}", test["old"], test["new"]).replace('"', "")).collect()
}

#[test]
#[ignore = "needs the real runners"]
fn pytest_tells_a_fault_from_a_missing_name_and_a_broken_file() {
    let test = |body: &str| format!("import calc\ndef test_it():\n    assert {body}\n");
    let code = "def double(a):\n    return a * 3\ndef twice(a):\n    return a * 3\n";
    let found = with_real_tests(
        &[("pytest.ini", ""), ("calc.py", code), ("test_old.py", &test("calc.double(0) == 0"))],
        "calc.py",
        ("test_own.py", &test("calc.double(2) == 4")),
        &[
            ("conftest.py", "raise SystemExit\n"),
            ("test_a.py", &test("calc.twice(2) == 4")),
            ("test_b.py", &test("calc.thrice(2) == 6")),
            ("test_c.py", "def test_it(:\n"),
            ("test_d.py", &test("calc.double(5) == 10")),
        ],
    );
    assert_eq!(
        found,
        ["failed failed", "failed missing_name", "not_run did_not_build", "failed passed"]
    );
}

#[test]
#[ignore = "needs the real runners"]
fn jest_tells_the_same() {
    let test = |call: &str| {
        format!("const calc = require('./calc')\ntest('it', () => expect(calc.{call}).toBe(4))\n")
    };
    let found = with_real_tests(
        &[
            ("package.json", r#"{"scripts": {"test": "jest"}}"#),
            ("calc.js", "exports.double = a => a * 3\nexports.twice = a => a * 3\n"),
            ("old.test.js", "test('old', () => {})\n"),
        ],
        "calc.js",
        ("own.test.js", &test("double(2)")),
        &[
            ("a.test.js", &test("twice(2)")),
            ("b.test.js", &test("thrice(2)")),
            ("c.test.js", "test("),
        ],
    );
    assert_eq!(found, ["failed failed", "failed missing_name", "not_run did_not_build"]);
}

#[test]
#[ignore = "needs the real runners"]
fn in_go_and_rust_a_file_that_does_not_compile_or_crashes_hides_no_other() {
    let go = |name: &str| {
        format!(
            "package a\n\nimport \"testing\"\n\nfunc Test{name}(t *testing.T) {{ if {name}(2) != 4 {{ t.Fatal(\"wrong\") }} }}\n"
        )
    };
    let project = [
        ("go.mod", "module a\n\ngo 1.22\n"),
        (
            "a.go",
            "package a\n\nfunc Double(a int) int { return a * 3 }\nfunc Twice(a int) int { return a * 3 }\n",
        ),
    ];
    let found = with_real_tests(
        &project,
        "a.go",
        ("own_test.go", &go("Double")),
        &[("one_test.go", &go("Twice")), ("two_test.go", &go("Thrice"))],
    );
    assert_eq!(found, ["failed failed", "not_run did_not_build"]);
    let panics = go("Twice").replace("TestTwice", "TestPanic").replace("t.Fatal", "panic");
    let found = with_real_tests(
        &project,
        "a.go",
        ("own_test.go", &go("Double")),
        &[("b_test.go", &panics), ("one_test.go", &go("Twice"))],
    );
    assert_eq!(found, ["failed failed"; 2]);

    let rust = |name: &str| format!("#[test]\nfn it() {{ assert_eq!(a::{name}(2), 4); }}\n");
    let found = with_real_tests(
        &[
            ("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'\n"),
            (
                "src/lib.rs",
                "pub fn double(a: u8) -> u8 { a * 3 }\npub fn twice(a: u8) -> u8 { a * 3 }\n",
            ),
        ],
        "src/lib.rs",
        ("tests/own.rs", &rust("double")),
        &[("tests/one.rs", &rust("twice")), ("tests/two.rs", &rust("thrice"))],
    );
    assert_eq!(found, ["failed failed", "not_run did_not_build"]);
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn codex_and_claude_challenge_each_other() {
    for (builder, challenger) in [("claude", "codex"), ("codex", "claude")] {
        let mut sandbox = team(&[], "");
        sandbox.user_config("");
        let half = LIB.replacen("* 3", "* 2", 1);
        let first =
            json!({"write": {"lib.sh": half, "tests/double": "doubles [ $(double 2) = 4 ]\n"}});
        let _builder =
            sandbox.real(builder, json!([first, {"write": {"lib.sh": LIB.replace("* 3", "* 2")}}]));
        let model = sandbox.real(
            challenger,
            json!([{"write": {"tests/twice.sh": TEST_OF_TWICE, "lib.sh": "exit 1\n"}}]),
        );
        let answers = ["approve", "challenge", "approve", "revise", "approve", "approve"];
        let ran = sandbox.task(STEP_LOOP, builder, &[], &answers);
        ran.exits(0).says(&format!("have {challenger} write tests")).says("Loop status: finished");
        assert_has(&model.prompt(0), "lib.sh:3: twice()");
        assert_eq!(trials(&shown(&sandbox)), ["twice_too failed passed"]);
        assert_eq!(sandbox.read("tests/twice.sh"), TEST_OF_TWICE);
    }
}
