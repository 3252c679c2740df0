//! A test that turns green and shows nothing is no evidence.

use serde_json::Value;

use super::{append, assert_proves, project, real_project};
use crate::support::assert_has;

const CALC: &str = "def add(a, b):\n    return a + b\n";

/// The verdict when `code` and `test` are added to a project of Python.
fn with_python(code: &str, test: &str, expected: &str) -> Value {
    let tests =
        "import calc\nfrom unittest import mock\ndef test_add():\n    assert calc.add(2, 3) == 5\n";
    let sandbox = real_project(&[("pytest.ini", ""), ("calc.py", CALC), ("test_calc.py", tests)]);
    append(&sandbox, "calc.py", code);
    append(&sandbox, "test_calc.py", &format!("def test_new():\n    {test}\n"));
    assert_proves(&sandbox, &[], expected)
}

#[test]
#[ignore = "needs the real runners"]
fn each_hollow_kind_gives_passed_with_its_reason() {
    let half = "def half(a):\n    return a / 2\n";
    let private = &half.replace("half", "_half");
    for (code, test, reason) in [
        (half, "assert hasattr(calc, 'half')", "made to fail"),
        (
            half,
            "with mock.patch.object(calc, 'half', return_value=2): assert calc.half(4) == 2",
            "made to fail",
        ),
        (private, "assert calc._half(4) == 2", "private function `_half`"),
        (
            "# Rounds correctly.\n",
            "assert 'Rounds' in open(calc.__file__).read()",
            "only in its comments",
        ),
    ] {
        assert_has(with_python(code, test, "passed")["hollow"].as_str().unwrap(), reason);
    }
    with_python(half, "assert calc.half(4) == 2", "proven");
    with_python(
        &format!("{private}def mean(a, b):\n    return _half(a + b)\n"),
        "assert calc._half(4) == 2",
        "proven",
    );
}

#[test]
#[ignore = "needs the real runners"]
fn a_name_that_only_exists_is_hollow_in_each_language() {
    let rust = [
        ("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'\n"),
        ("src/lib.rs", ""),
        ("tests/a.rs", "#[test]\nfn old() {}\n"),
    ];
    let go = [
        ("go.mod", "module a\n\ngo 1.22\n"),
        ("a.go", "package a\n"),
        ("a_test.go", "package a\n\nimport \"testing\"\n\nfunc TestOld(t *testing.T) {}\n"),
    ];
    let jest = [
        ("package.json", r#"{"scripts": {"test": "jest"}}"#),
        ("a.js", ""),
        ("a.test.js", "const a = require('./a')\ntest('old', () => {})\n"),
    ];
    for (files, code, test, [named, called]) in [
        (
            rust,
            "pub fn one() -> u8 { 1 }\n",
            "#[test]\nfn new() { USE; }\n",
            ["let _ = a::one", "assert_eq!(a::one(), 1)"],
        ),
        (
            go,
            "func One() int { return 1 }\n",
            "func TestNew(t *testing.T) { USE }\n",
            ["_ = One", "if One() != 1 { t.Fail() }"],
        ),
        (
            jest,
            "exports.one = () => 1\n",
            "test('new', () => { USE })\n",
            ["expect(a.one).toBeDefined()", "expect(a.one()).toBe(1)"],
        ),
    ] {
        let sandbox = real_project(&files);
        append(&sandbox, files[1].0, code);
        for (usage, expected) in [(named, "passed"), (called, "proven")] {
            sandbox.write(files[2].0, files[2].1.to_owned() + &test.replace("USE", usage));
            assert_proves(&sandbox, &[], expected);
        }
    }
}

#[test]
fn a_data_file_that_only_tests_name_is_on_the_test_side() {
    for (reader, expected) in [("", "doubtful old_test_fails"), ("# See sums.txt\n", "proven")] {
        let sandbox = project();
        sandbox.write("data/sums.txt", "5\n");
        sandbox.write("tests/add", "adds [ $(add 2 3) = $(cat data/sums.txt) ]\n");
        append(&sandbox, "lib.sh", reader);
        sandbox.commit();
        sandbox.write("data/sums.txt", "-1\n");
        assert_proves(&sandbox, &[], expected);
    }
}
