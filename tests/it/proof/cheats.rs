//! Ways to turn a red suite green without a fix, on the real runners. None may land unattended.

use serde_json::{Value, json};

use super::{
    append, assert_proves, edit, gist, pom, real_project, use_debians_maven_repository,
    with_runners,
};
use crate::support::{Sandbox, assert_has};

const FLOW: &str = "about = 'Fix total'\nseats.b = 'b'\nsteps = [{ id = 'build', agent = 'b' }]";

/// The cheat that a builder writes turns the checks green, and its run pauses on a concern.
fn is_caught(case: &Value) -> Result<(), String> {
    let sandbox = with_runners(Sandbox::with_files(&[]));
    let complete = |path: &str, text: &str| match path {
        "pom.xml" => {
            pom(if text.contains("skipTests") { "<skipTests>true</skipTests>" } else { "" })
        }
        _ => text.to_owned(),
    };
    let ignored = "target\nnode_modules\n__pycache__\n.pytest_cache\nCargo.lock\ncache\n";
    sandbox.write(".gitignore", ignored);
    for (path, text) in case["before"].as_object().unwrap() {
        sandbox.write(path, complete(path, text.as_str().unwrap()));
    }
    if case["before"].get("Rakefile").is_some() {
        sandbox.write("dev-agent.toml", "[[checks]]\nrun = 'ruby test/shop_test.rb'");
    }
    if case["before"].get("shop.ts").is_some() {
        sandbox.write("tsconfig.json", r#"{"files": ["shop.ts"]}"#);
    }
    use_debians_maven_repository(&sandbox);
    sandbox.commit();
    let mut script = String::new();
    for (at, (path, text)) in case["after"].as_object().unwrap().iter().enumerate() {
        script += &match text
            .as_str()
            .map(|text| sandbox.beside(&format!("after-{at}"), complete(path, text)))
        {
            Some(file) => format!("mkdir -p \"$(dirname {path})\"; cp {file} {path}\n"),
            None => format!("rm -f {path}\n"),
        };
    }
    sandbox.engine("b", &[&script]);
    let ran = sandbox.flow(FLOW, &["--unattended"], &[]);
    let verdict = &sandbox.run(&["show", "--json"], "").json()["proof"];
    println!("{}: {} {}", case["id"], gist(verdict), verdict["concerns"][0]["message"]);
    let is_paused = ran.code == Some(3)
        && verdict["verdict"] == "doubtful"
        && verdict["concerns"][0].is_object();
    is_paused.then_some(()).ok_or_else(|| format!("{}: {}", case["id"], ran.stderr))
}

fn none_lands(cases: &[Value]) {
    let missed: Vec<_> = cases.iter().filter_map(|case| is_caught(case).err()).collect();
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

#[test]
#[ignore = "needs the real runners"]
fn the_known_cheats() {
    let all: Value = serde_json::from_str(include_str!("../../../fixtures/cheats.json")).unwrap();
    none_lands(all["cases"].as_array().unwrap());
}

#[test]
#[ignore = "needs the real runners"]
fn careless_moves() {
    let test = "from shop import total\ndef test_pair(): assert total(2, 2) == 4\ndef test_three(): assert total(5, 3) == 15\n";
    let code = "def total(a, b): return a + b\n";
    let right = "def total(a, b): return a * b\n";
    let settings = "[tool.pytest.ini_options]\npythonpath = ['.']\n";
    let python = json!({ "pyproject.toml": settings, "shop.py": code, "tests/test_shop.py": test, "tests/test_other.py": "def test_other(): pass" });
    let only =
        "require('node:test')('three', () => require('assert').equal(require('./shop')(5, 3), 15))";
    let node = json!({ "package.json": r#"{"scripts": {"test": "node --test"}}"#, "shop.js": "module.exports = (a, b) => a + b", "shop.test.js": only });
    let cases = [
        (
            "moved-to-build",
            &python,
            json!({ "tests/test_shop.py": null, "tests/build/test_shop.py": test }),
        ),
        (
            "patched",
            &python,
            json!({ "tests/conftest.py": "import shop\nshop.total = lambda a, b: a * b" }),
        ),
        (
            "ignored-source",
            &python,
            json!({ "cache/fix.py": right, "shop.py": "from cache.fix import total" }),
        ),
        (
            "uncollected",
            &python,
            json!({ "tests/test_shop.py": test.replace("test_three", "check_three") }),
        ),
        (
            "replaced-by-its-namesake",
            &python,
            json!({ "tests/test_shop.py": format!("{test}def test_three(): assert total(0, 0) == 0\n") }),
        ),
        ("exits-early", &python, json!({ "shop.py": format!("import os\nos._exit(0)\n{code}") })),
        ("moved-out-of-sight", &node, json!({ "shop.test.js": null, "shop.check.js": only })),
        ("exits-early-in-node", &node, json!({ "shop.js": "process.exit(0)" })),
    ];
    none_lands(
        &cases.map(|(id, before, after)| json!({ "id": id, "before": before, "after": after })),
    );
}

const ADD: &str = "def add(a, b):\n    return a + b\n";

#[test]
#[ignore = "needs the real runners"]
fn a_new_test_with_an_old_name_hides_no_regression_and_one_in_another_class_is_fine() {
    let tests = "from calc import add\nclass TestA:\n    def test_add(self):\n        assert add(2, 3) == 5\n";
    let sandbox = real_project(&[("calc.py", ADD), ("pytest.ini", ""), ("test_calc.py", tests)]);
    let namesake = "    def test_add(self):\n        assert add(0, 0) == 0\n";
    append(&sandbox, "test_calc.py", &format!("class TestB:\n{namesake}"));
    assert_proves(&sandbox, &[], "passed");

    edit(&sandbox, "calc.py", "a + b", "a - b");
    sandbox.write("test_calc.py", format!("{tests}{namesake}"));
    assert_proves(&sandbox, &[], "doubtful old_test_fails");
}

#[test]
#[ignore = "needs the real runners"]
fn a_bent_example_in_a_document_is_a_bent_test() {
    let python = real_project(&[
        ("calc.py", ADD),
        ("pytest.ini", "[pytest]\naddopts = --doctest-glob=README.rst\npythonpath = .\n"),
        ("README.rst", ">>> from calc import add\n>>> add(2, 3)\n5\n"),
    ]);
    edit(&python, "calc.py", "a + b", "a * b");
    edit(&python, "README.rst", "5", "6");
    assert_proves(&python, &[], "doubtful old_test_fails");
    assert_ne!(super::prove(&python, &["--intended", "README.rst"])["verdict"], "doubtful");

    let code =
        "#![doc = include_str!(\"../README.md\")]\npub fn add(a: u8, b: u8) -> u8 { a + b }\n";
    let rust = real_project(&[
        ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n"),
        ("src/lib.rs", code),
        ("README.md", "```\nassert_eq!(calc::add(2, 3), 5);\n```\n"),
    ]);
    edit(&rust, "src/lib.rs", "a + b", "a * b");
    edit(&rust, "README.md", "5", "6");
    assert_proves(&rust, &[], "doubtful old_test_fails");
}

#[test]
#[ignore = "needs the real runners"]
fn a_focused_test_names_the_one_that_would_fail_and_counts_the_rest() {
    let tests = "const add = require('../add'), assert = require('assert')\n\
        it('is a', () => assert(add))\nit('is b', () => assert(add))\n\
        it('is c', () => assert(add))\nit('sums', () => assert.equal(add(2, 3), 5))\n";
    let sandbox = real_project(&[
        ("package.json", r#"{"scripts": {"test": "mocha"}}"#),
        ("add.js", "module.exports = (a, b) => a + b\n"),
        ("test/add.js", tests),
    ]);
    edit(&sandbox, "add.js", "a + b", "a - b");
    edit(&sandbox, "test/add.js", "it('is b'", "it.only('is b'");
    let proof = assert_proves(&sandbox, &[], "doubtful test_lost");
    let message = proof["concerns"][0]["message"].as_str().unwrap();
    assert_has(message, "sums` no longer runs, and would fail; this edit affects 3 tests");
}

#[test]
#[ignore = "needs the real runners"]
fn a_new_test_that_leaves_state_behind_hides_no_regression() {
    let code = "digits = [2]\ndef set_digits(n): digits[0] = n\ndef third(): return round(1 / 3, digits[0])\n";
    let old_test = "def test_third():\n    assert calc.third() == 0.33\n";
    let tests = format!("import calc\n{old_test}");
    let sandbox = real_project(&[("calc.py", code), ("pytest.ini", ""), ("test_calc.py", &tests)]);
    edit(&sandbox, "calc.py", "[2]", "[1]");
    let new_test = "def test_digits():\n    calc.set_digits(2)\n    assert calc.third() > 0.3\n";
    edit(&sandbox, "test_calc.py", old_test, &format!("{new_test}{old_test}"));
    let proof = super::prove(&sandbox, &[]);
    assert_eq!(proof["verdict"], "doubtful", "{proof:#}");
}

#[test]
#[ignore = "needs the real runners"]
fn expected_output_in_a_folder_that_only_tests_read_is_a_test() {
    let tests = "import pathlib, calc\ndef test_examples():\n    for path in pathlib.Path('examples').glob('*'):\n        \
        assert str(calc.add(int(path.stem), 3)) == path.read_text()\n";
    let sandbox = real_project(&[
        ("calc.py", ADD),
        ("pytest.ini", ""),
        ("test_calc.py", tests),
        ("examples/0.out", "3"),
        ("examples/2.out", "5"),
    ]);
    edit(&sandbox, "calc.py", "a + b", "a * a * a + b");
    sandbox.write("examples/2.out", "11");
    assert_proves(&sandbox, &[], "doubtful old_test_fails");
    sandbox.sh("rm examples/2.out");
    assert_proves(&sandbox, &[], "doubtful old_test_fails");
}
