//! A pass is a real run of these bytes, and a failure is never explained away.

use serde_json::{Value, json};

use super::{MEND_ADD, append, assert_proves, edit, project, real_project, with_runners};
use crate::support::{Ran, Sandbox, assert_has, assert_lacks};

const FLOW: &str = "about = 'Change'\nseats.b = 'b'\nsteps = [{ id = 'build', agent = 'b' }]";
const GO_TEST: &str = "package api\n\nimport (\n\t\"money\"\n\t\"testing\"\n)\n\n\
    func TestCents(t *testing.T) {\n\tif money.Cents() != 100 {\n\t\tt.Fail()\n\t}\n}\n";

fn package(scripts: Value) -> String {
    json!({ "scripts": scripts }).to_string()
}

/// Its tests load `dist/`, and `sub` is wrong and untested.
fn built_project() -> Sandbox {
    real_project(&[
        (
            "package.json",
            &package(json!({ "test": "jest", "build": "mkdir -p dist && cp src/*.js dist" })),
        ),
        ("src/calc.js", "exports.add = (a, b) => a + b\nexports.sub = (a, b) => a * b\n"),
        (
            "calc.test.js",
            "const calc = require('./dist/calc')\ntest('adds', () => expect(calc.add(2, 3)).toBe(5))\n",
        ),
    ])
}

#[test]
#[ignore = "needs the real runners"]
fn what_the_tests_load_is_built_from_each_tree() {
    for is_built in [false, true] {
        let sandbox = built_project();
        if is_built {
            sandbox.sh("npm run build");
        }
        edit(&sandbox, "src/calc.js", "a + b", "a - b");
        assert_proves(&sandbox, &[], "failed");
        sandbox.sh("git checkout .");
        edit(&sandbox, "src/calc.js", "a * b", "a - b");
        append(
            &sandbox,
            "calc.test.js",
            "test('subtracts', () => expect(calc.sub(5, 3)).toBe(2))\n",
        );
        assert_proves(&sandbox, &[], "proven");
    }
    let sandbox = built_project();
    sandbox.sh("npm run build");
    sandbox.engine("b", &["sed -i 's/a + b/a - b/' src/calc.js"]);
    sandbox.flow(FLOW, &["--unattended"], &[]).exits(1);
    edit(&sandbox, "src/calc.js", "a + b", "a - b");
    assert_proves(&sandbox, &["--check", "npm test"], "doubtful not_in_commit");
}

/// A workspace in which the tests of `app` load `lib`, and no manifest says so.
fn workspace(script: &str) -> Sandbox {
    let version = with_runners(Sandbox::empty()).sh("pnpm --version");
    let root = json!({ "name": "all", "packageManager": format!("pnpm@{version}"), "scripts": { "test": script } });
    let member = |name: &str| {
        json!({ "name": name, "scripts": { "test": "vitest run --globals" } }).to_string()
    };
    let sandbox = real_project(&[
        ("package.json", &root.to_string()),
        ("pnpm-workspace.yaml", "packages: ['packages/*']\n"),
        ("turbo.json", r#"{"tasks": {"test": {}}}"#),
        ("packages/lib/package.json", &member("lib")),
        ("packages/lib/index.js", "export const one = 1\nexport const two = 3\n"),
        (
            "packages/lib/index.test.js",
            "import * as lib from './index'\ntest('loads', () => expect(lib).toBeTruthy())\n",
        ),
        ("packages/app/package.json", &member("app")),
        (
            "packages/app/index.test.js",
            "import * as lib from '../lib'\ntest('is one', () => expect(lib.one).toBe(1))\n",
        ),
    ]);
    sandbox.sh("pnpm install --offline");
    sandbox.commit();
    sandbox
}

#[test]
#[ignore = "needs the real runners"]
fn turborepo_replays_no_pass() {
    let sandbox = workspace("turbo run test");
    sandbox.sh("pnpm test");
    sandbox.engine("b", &["sed -i 's/one = 1/one = 9/' packages/lib/index.js"]);
    sandbox.flow(FLOW, &["--unattended"], &[]).exits(1).says("is one");
}

#[test]
#[ignore = "needs the real runners"]
fn each_test_of_a_workspace_is_named_and_only_those_that_failed_are_red_to_green() {
    for script in ["turbo run test", "pnpm -r test"] {
        let sandbox = workspace(script);
        edit(&sandbox, "packages/lib/index.js", "one = 1", "one = 9");
        let red = assert_proves(&sandbox, &[], "failed");
        assert_has(red["checks"][0]["failures"][0]["test"].as_str().unwrap(), "is one");

        sandbox.write("packages/lib/index.js", "export const one = 1\nexport const two = 2\n");
        append(
            &sandbox,
            "packages/app/index.test.js",
            "test('is two', () => expect(lib.two).toBe(2))\n",
        );
        append(
            &sandbox,
            "packages/lib/index.test.js",
            "test('is odd', () => expect(lib.one % 2).toBe(1))\n",
        );
        let tests = &assert_proves(&sandbox, &[], "proven")["tests"];
        assert_eq!(tests["redToGreen"], json!(["packages/app/index.test.js > is two"]));
        assert_eq!(tests["total"], 4);
    }
}

#[test]
#[ignore = "needs the real runners"]
fn a_test_that_was_never_reached_is_not_red_to_green() {
    let sandbox = real_project(&[
        ("package.json", &package(json!({ "test": "jest first && jest second" }))),
        ("a.js", "exports.a = 1\n"),
        ("first.test.js", "test('one', () => {})\n"),
        ("second.test.js", "test('two', () => {})\n"),
    ]);
    sandbox.write("b.js", "exports.b = 2\n");
    append(
        &sandbox,
        "first.test.js",
        "const { b } = require('./b')\ntest('has b', () => expect(b).toBe(2))\n",
    );
    append(&sandbox, "second.test.js", "test('unrelated', () => {})\n");
    let proof = assert_proves(&sandbox, &[], "proven");
    assert_eq!(proof["tests"]["redToGreen"], json!(["first.test.js > has b"]));
}

#[test]
fn a_tool_that_replays_all_the_same_has_not_passed() {
    let sandbox = Sandbox::with_bug();
    let check = "echo '//a:test      (cached) PASSED in 0.1s'";
    sandbox.run(&["prove", "--check", check], "").exits(1).says("replayed a cached result");
}

#[test]
fn a_failure_on_the_copy_does_not_land() {
    let sandbox = project();
    let is_where_it_first_ran =
        "[ \"$PWD\" = \"$(cat $SANDBOX/first 2>/dev/null || pwd | tee $SANDBOX/first)\" ]";
    sandbox.write("tests/placed", format!("placed {is_where_it_first_ran}\n"));
    sandbox.engine("b", &[&format!("{MEND_ADD}; echo 'two [ $(add 1 1) = 2 ]' >tests/two")]);
    sandbox.commit();
    sandbox.flow(FLOW, &["--unattended"], &[]).exits(3).says("fails on a fresh copy");
}

#[test]
fn what_the_suite_leaves_outside_the_tree_proves_nothing() {
    let sandbox = project();
    sandbox.write("tests/first", "first mkdir \"$SANDBOX/left\" 2>/dev/null\n");
    sandbox.sh(MEND_ADD);
    sandbox.commit();
    append(&sandbox, "lib.sh", "# A comment.\n");
    let proof = assert_proves(&sandbox, &[], "passed");
    assert_eq!(proof["tests"]["flaky"], json!(["first"]));
}

#[test]
#[ignore = "needs the real runners"]
fn a_project_that_uses_a_changed_one_is_checked() {
    let sandbox = real_project(&[
        ("money/go.mod", "module money\n\ngo 1.22\n"),
        ("money/money.go", "package money\n\nfunc Cents() int { return 100 }\n"),
        (
            "api/go.mod",
            "module api\n\ngo 1.22\n\nrequire money v0.0.0\n\nreplace money => ../money\n",
        ),
        ("api/api_test.go", GO_TEST),
        ("other/go.mod", "module other\n\ngo 1.22\n"),
    ]);
    edit(&sandbox, "money/money.go", "100", "10");
    let checks = &assert_proves(&sandbox, &[], "failed")["checks"];
    let names: Vec<_> = checks.as_array().unwrap().iter().map(|check| &check["name"]).collect();
    assert_eq!(names, ["api:test", "money:test"]);
}

#[test]
#[ignore = "needs the real runners"]
fn gos_saved_flags_hold_and_its_cache_does_not() {
    let test = "//go:build strict\n\npackage a\n\nimport \"testing\"\n\nfunc TestStrict(t *testing.T) {\n\tif One != 1 {\n\t\tt.Fail()\n\t}\n}\n";
    let sandbox = real_project(&[
        ("go.mod", "module a\n\ngo 1.22\n"),
        ("a.go", "package a\n\nconst One = 1\n"),
        ("a_test.go", test),
    ]);
    sandbox.sh("go env -w GOFLAGS=-tags=strict");
    assert_eq!(assert_proves(&sandbox, &[], "passed")["tests"]["total"], 1);
    let twice = "sh -c 'go test ./... >$SANDBOX/notes/said'";
    sandbox.codex(&["echo >>notes"; 2]);
    for _twice in 0..2 {
        let args = [
            "run",
            "Fix TestStrict",
            "--in-place",
            "--no-proof",
            "--allow",
            "reads",
            "--check",
            twice,
        ];
        sandbox.answering(&args, &["approve"; 3]).exits(0);
        assert_lacks(&sandbox.sh("cat ../notes/said"), "(cached)");
    }
    edit(&sandbox, "a.go", "1", "2");
    assert_proves(&sandbox, &[], "failed");
}

#[test]
#[ignore = "needs the real runners"]
fn a_snapshot_that_a_check_writes_is_part_of_the_change_or_a_concern() {
    for runner in ["jest", "vitest run --globals"] {
        let test = "const a = require('./a')\ntest('old', () => {})\n";
        let sandbox = real_project(&[
            ("package.json", &package(json!({ "test": runner }))),
            ("a.js", "exports.a = 1\n"),
            ("a.test.js", test),
        ]);
        let change = "echo 'exports.a = 2' >a.js; echo \"test('new', () => expect(a.a).toMatchSnapshot())\" >>a.test.js";
        sandbox.sh(change);
        assert_proves(&sandbox, &[], "doubtful not_in_commit");
        sandbox.sh("git checkout .");
        sandbox.engine("b", &[change]);
        sandbox.flow(FLOW, &["--unattended"], &[]).exits(0).says("proven");
        sandbox.sh("git ls-files --error-unmatch __snapshots__/a.test.js.snap; CI=true npm test");
    }
}

#[test]
fn with_no_base_in_sight_it_refuses() {
    let sandbox = project();
    sandbox
        .sh(&format!("git switch -qc fix; {MEND_ADD}; git commit -qam Mend; git switch -q main"));
    for (clone, then) in [
        ("--branch fix", ":"),
        ("--branch fix", "git switch -qd"),
        ("--branch main", ":"),
        ("--branch fix --no-single-branch", ":"),
    ] {
        sandbox.sh(&format!(
            "rm -rf ../ci; git clone -q --depth 1 {clone} \"file://$PWD\" ../ci; cd ../ci; {then}"
        ));
        let mut command = sandbox.command(&sandbox.binary);
        let ran =
            Ran::from(command.current_dir(sandbox.root.join("ci")).arg("prove").output().unwrap());
        ran.exits(1).says("there is no base").never_says("Verdict");
    }
}

#[test]
#[ignore = "needs the real runners"]
fn python_runs_no_stale_bytecode_wherever_it_keeps_that() {
    let mut sandbox = real_project(&[
        ("calc.py", "def add(a, b):\n    return a + b\n"),
        (
            "test_calc.py",
            "import calc, unittest\nclass T(unittest.TestCase):\n    def test_adds(self):\n        self.assertEqual(calc.add(2, 3), 5)\n",
        ),
    ]);
    sandbox.set("PYTHONPYCACHEPREFIX", sandbox.root.join("bytecode").display().to_string());
    sandbox.sh("mkdir ../bytecode");
    for _time in 0..5 {
        sandbox.sh("git checkout -q .; sed -i 's/a + b/a * b/' calc.py; sed -i 's/, 5)/, 6)/' test_calc.py");
        assert_proves(&sandbox, &["--no-sandbox"], "doubtful old_test_fails");
    }
}

#[test]
#[ignore = "needs the real runners"]
fn a_new_test_that_no_check_runs_is_a_concern() {
    let sandbox = real_project(&[
        ("package.json", &package(json!({ "test": "mocha test/a.js" }))),
        ("a.js", ""),
        ("test/a.js", "it('runs', () => {})\n"),
    ]);
    sandbox.write("a.js", "// More.");
    sandbox.write("e2e/b.test.js", "it('needs a browser', () => {})\n");
    assert_proves(&sandbox, &[], "passed");
    sandbox.write("test/b.js", "it('is forgotten', () => { throw 1 })\n");
    let proof = assert_proves(&sandbox, &[], "doubtful test_lost");
    assert_eq!(proof["concerns"][0]["test"], "is forgotten");
}
