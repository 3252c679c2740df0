//! A proof runs as little as it can, and says what it is running.

use super::{MEND_ADD, append, assert_proves, edit, project, real_project};
use crate::support::Sandbox;

const FILES: usize = 40;
const TESTS_A_FILE: usize = 5;
const SUITE: usize = FILES * TESTS_A_FILE;

/// How to write a suite whose tests each add a byte to the file `$SANDBOX/notes/ran`.
struct Suite {
    others: &'static [(&'static str, &'static str)],
    /// Its path, and a text in which `1 + 1` is to become `1 + 2`.
    code: (&'static str, &'static str),
    /// The path of the file `N`, what it starts with, and its test `NAME`, which asserts `CLAIM`.
    file: [&'static str; 3],
    /// What the code gives.
    value: &'static str,
}

const PYTEST: Suite = Suite {
    others: &[("pytest.ini", "[pytest]\npythonpath = .\n")],
    code: ("calc.py", "VALUE = 1 + 1\n"),
    file: [
        "tests/test_fileN.py",
        "import calc, os\n",
        "def test_NAME():\n    open(os.environ['SANDBOX'] + '/notes/ran', 'a').write('.')\n    assert CLAIM\n",
    ],
    value: "calc.VALUE",
};

const JEST: Suite = Suite {
    others: &[("package.json", r#"{"scripts": {"test": "jest"}}"#)],
    code: ("calc.js", "exports.value = 1 + 1\n"),
    file: [
        "test/fileN.test.js",
        "const calc = require('../calc')\n",
        "test('NAME', () => {\n  require('fs').appendFileSync(process.env.SANDBOX + '/notes/ran', '.')\n  expect(CLAIM).toBe(true)\n})\n",
    ],
    value: "calc.value",
};

const GO: Suite = Suite {
    others: &[("go.mod", "module calc\n\ngo 1.22\n")],
    code: (
        "calc.go",
        "package calc\n\nimport \"os\"\n\nvar Value = 1 + 1\n\nfunc Count() {\n\tfile, _ := os.OpenFile(os.Getenv(\"SANDBOX\")+\"/notes/ran\", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)\n\tfile.WriteString(\".\")\n}\n",
    ),
    file: [
        "pN/file_test.go",
        "package p\n\nimport (\n\t\"calc\"\n\t\"testing\"\n)\n",
        "\nfunc Test_NAME(t *testing.T) {\n\tcalc.Count()\n\tif !(CLAIM) {\n\t\tt.Fail()\n\t}\n}\n",
    ],
    value: "calc.Value",
};

impl Suite {
    fn test(&self, name: &str, claim: &str) -> String {
        self.file[2].replace("NAME", name).replace("CLAIM", &format!("{} {claim}", self.value))
    }

    fn path(&self, number: usize) -> String {
        self.file[0].replace('N', &number.to_string())
    }

    fn project(&self) -> Sandbox {
        let sandbox = real_project(&[self.others, &[self.code]].concat());
        for file in 0..FILES {
            let tests = (0..TESTS_A_FILE).map(|test| self.test(&format!("f{file}_t{test}"), "> 0"));
            sandbox.write(&self.path(file), self.file[1].to_owned() + &tests.collect::<String>());
        }
        sandbox.commit();
        sandbox
    }

    /// One line of code changes, and one test is added.
    fn change(&self, sandbox: &Sandbox) {
        edit(sandbox, self.code.0, "1 + 1", "1 + 2");
        append(sandbox, &self.path(7), &self.test("new", "== 3"));
    }

    fn meets_the_targets(&self) {
        let sandbox = self.project();
        self.change(&sandbox);
        assert_proves(&sandbox, &[], "proven");
        assert_at_most(&sandbox, 2.3);
        edit(&sandbox, self.code.0, "1 + 2", "2 + 1");
        assert_proves(&sandbox, &[], "proven");
        assert_at_most(&sandbox, 1.3);
        sandbox.sh("git checkout .");
        assert_proves(&sandbox, &[], "passed");
        assert_at_most(&sandbox, 1.0);
    }
}

/// That the tests which ran since the last call come to a whole suite, and to no more than `suites`.
#[track_caller]
fn assert_at_most(sandbox: &Sandbox, suites: f64) {
    let ran = sandbox.sh("cat ../notes/ran; rm ../notes/ran").len();
    assert!((SUITE..=(SUITE as f64 * suites) as usize).contains(&ran), "{ran} tests ran");
}

#[test]
#[ignore = "needs the real runners"]
fn pytest_meets_the_targets() {
    PYTEST.meets_the_targets();
}

#[test]
#[ignore = "needs the real runners"]
fn jest_meets_the_targets() {
    JEST.meets_the_targets();
}

#[test]
#[ignore = "needs the real runners"]
fn go_meets_the_targets() {
    GO.meets_the_targets();
}

#[test]
#[ignore = "needs the real runners"]
fn the_base_is_run_again_with_other_variables() {
    let mut sandbox = PYTEST.project();
    PYTEST.change(&sandbox);
    for value in ["one", "another"] {
        sandbox.set("SETTING", value);
        assert_proves(&sandbox, &[], "proven");
        assert!(sandbox.sh("cat ../notes/ran; rm ../notes/ran").len() > 2 * SUITE);
    }
}

#[test]
#[ignore = "needs the real runners"]
fn the_base_is_gathered_while_the_agent_works() {
    let sandbox = PYTEST.project();
    PYTEST.change(&sandbox);
    sandbox.sh("git diff >../change; git checkout .");
    let until_the_base_is_kept = "until ls \"$HOME\"/.local/state/dev-agent/runs/*/results/* >/dev/null 2>&1; do sleep 0.1; done";
    sandbox.codex(&[&format!(
        "{until_the_base_is_kept}; rm \"$SANDBOX/notes/ran\"; git apply \"$SANDBOX/change\""
    )]);
    let ran = sandbox.run_loop(&[], &["approve"; 3]);
    ran.exits(0).says("Meanwhile these may run on a copy of the old code").says("Verdict: proven");
    assert_at_most(&sandbox, 1.3);
}

#[test]
#[ignore = "needs the real runners"]
fn a_test_that_needs_another_to_run_first_is_proven_with_whole_suites() {
    let sandbox = PYTEST.project();
    sandbox.write("tests/test_a.py", "import calc\ndef test_first():\n    calc.is_ready = True\n");
    sandbox.commit();
    edit(&sandbox, "calc.py", "1 + 1", "1 + 2");
    sandbox.write(
        "tests/test_b.py",
        "import calc\ndef test_second():\n    assert calc.is_ready and calc.VALUE == 3\n",
    );
    let proof = assert_proves(&sandbox, &[], "proven");
    assert_eq!(proof["tests"]["flaky"], serde_json::json!([]));
}

#[test]
fn each_run_is_announced_with_its_number_and_the_checks_result_comes_first() {
    let sandbox = project();
    sandbox.sh(&format!("{MEND_ADD}; echo 'two [ $(add 1 1) = 2 ]' >>tests/zero"));
    let said = sandbox.run(&["prove"], "").stderr;
    let lines = [
        "test passed.",
        "2 of 4: old tests on the old code",
        "3 of 4: old tests on the new code",
        "4 of 4: new tests on the old code",
    ];
    let places = lines.map(|line| said.find(line));
    assert!(places[0].is_some() && places.is_sorted(), "{said}");
}
