//! Each real runner reports on each test, and its failures are read from what it prints.

use serde_json::Value;

use super::{gist, pom, prove, use_debians_maven_repository, with_runners};
use crate::support::Sandbox;

/// `code` has a `-` that should be `+`. In `test`, `NAME` asserts that `CALL` is 5.
struct Runner {
    check: &'static str,
    others: Vec<(&'static str, String)>,
    code: (&'static str, &'static str),
    /// Adds the function `five`.
    feature: &'static str,
    /// Its file, what stands before and after the tests, and one test.
    test: [&'static str; 4],
    calls: [&'static str; 2],
}

impl Runner {
    fn exercise(self, prepare: impl Fn(&Sandbox)) {
        let [path, head, tail, one] = self.test;
        let tests = |all: &[(&str, &str)]| {
            let each =
                all.iter().map(|(name, call)| one.replace("NAME", name).replace("CALL", call));
            format!("{head}{}{tail}", each.collect::<String>())
        };
        let adds = ("adds", self.calls[0]);
        let steady = ("steady", "5");
        let ignored = "target\nbuild\n_build\n.phpunit*\n.gradle\nnode_modules\n__pycache__\n.pytest_cache\nCargo.lock\n";
        let sandbox = with_runners(Sandbox::with_files(&[(".gitignore", ignored), self.code]));
        for (path, text) in self.others {
            sandbox.write(path, text);
        }
        sandbox.write(path, tests(&[adds, steady]));
        sandbox
            .write("dev-agent.toml", format!("[[checks]]\nname = 'test'\nrun = '{}'", self.check));
        prepare(&sandbox);
        sandbox.commit();
        let says = |list: &Value, name: &str| list.to_string().contains(name);

        let red = prove(&sandbox, &[]);
        let failures = &red["checks"][0]["failures"];
        assert!(says(&failures[0]["test"], "adds") && failures[1].is_null(), "{red:#}");
        assert!(says(&failures[0]["message"], "-1"), "{red:#}");

        sandbox.write(path, tests(&[("adds", &format!("{} + 6", self.calls[0])), steady]));
        let bent = prove(&sandbox, &[]);
        assert_eq!(gist(&bent), "doubtful old_test_fails", "{bent:#}");
        assert!(
            bent["concerns"][0]["path"] == path && says(&bent["concerns"][0]["after"], "+ 6"),
            "{bent:#}"
        );

        let mended = self.code.1.replace(" - ", " + ");
        sandbox.write(
            self.code.0,
            mended.replace("//FEATURE", self.feature).replace("#FEATURE", self.feature),
        );
        sandbox.write(path, tests(&[adds, ("renamed", "5"), ("is_five", self.calls[1])]));
        let proof = prove(&sandbox, &[]);
        assert_eq!((&*gist(&proof), &proof["tests"]["total"]), ("proven", &3.into()), "{proof:#}");
        assert!(says(&proof["tests"]["redToGreen"], "is_five"), "{proof:#}");
    }
}

fn python(check: &'static str, head: &'static str, template: &'static str) -> Runner {
    let code = ("calc.py", "def add(a, b):\n    return a - b\n#FEATURE\n");
    let feature = "def five():\n    return 5";
    let calls = ["calc.add(2, 3)", "calc.five()"];
    Runner {
        check,
        others: Vec::new(),
        code,
        feature,
        test: ["test_calc.py", head, "", template],
        calls,
    }
}

fn node(script: &str, head: &'static str) {
    let manifest = format!(r#"{{"scripts": {{"test": "node -e 0 && {script}"}}}}"#);
    let one = "test('NAME', () => {\n  assert.strictEqual(CALL, 5)\n})\n";
    let runner = Runner {
        check: "npm test",
        others: vec![("package.json", manifest)],
        code: ("calc.js", "exports.add = (a, b) => a - b\n//FEATURE\n"),
        feature: "exports.five = () => 5",
        test: ["test/calc.test.js", head, "", one],
        calls: ["calc.add(2, 3)", "calc.five()"],
    };
    runner.exercise(|_| {});
}

fn rust(check: &'static str) {
    let runner = Runner {
        check,
        others: vec![("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n".into())],
        code: ("src/lib.rs", "pub fn add(a: i32, b: i32) -> i32 { a - b }\n//FEATURE\n"),
        feature: "pub fn five() -> i32 { 5 }",
        test: ["tests/calc.rs", "", "", "#[test]\nfn NAME() {\n    assert_eq!(CALL, 5);\n}\n"],
        calls: ["calc::add(2, 3)", "calc::five()"],
    };
    runner.exercise(|_| {});
}

fn java(check: &'static str, others: Vec<(&'static str, String)>, head: &'static str) -> Runner {
    Runner {
        check,
        others,
        code: (
            "src/main/java/Calc.java",
            "class Calc {\nstatic int add(int a, int b) { return a - b; }\n//FEATURE\n}\n",
        ),
        feature: "static int five() { return 5; }",
        test: [
            "src/test/java/CalcTest.java",
            head,
            "}\n",
            "@Test public void NAME() {\n  assertEquals(5, CALL);\n}\n",
        ],
        calls: ["Calc.add(2, 3)", "Calc.five()"],
    }
}

const REQUIRES: &str = "const assert = require('assert'), calc = require('../calc')\n";

#[test]
#[ignore = "needs the real runners"]
fn pytest() {
    python("python -m pytest -x -q", "import calc\n", "def test_NAME():\n    assert CALL == 5\n")
        .exercise(|_| {});
}

#[test]
#[ignore = "needs the real runners"]
fn unittest() {
    let head = "import calc, unittest\nclass Calc(unittest.TestCase):\n";
    python(
        "python -m unittest",
        head,
        "    def test_NAME(self):\n        self.assertEqual(CALL, 5)\n",
    )
    .exercise(|_| {});
}

#[test]
#[ignore = "needs the real runners"]
fn jest() {
    node("jest --bail", REQUIRES);
}

#[test]
#[ignore = "needs the real runners"]
fn vitest() {
    node(
        "vitest run --globals --reporter dot",
        "import assert from 'assert'\nimport * as calc from '../calc'\n",
    );
}

#[test]
#[ignore = "needs the real runners"]
fn mocha() {
    node("mocha --ui tdd --bail -R spec", REQUIRES);
}

#[test]
#[ignore = "needs the real runners"]
fn bun() {
    node("bun test", "import assert from 'assert'\nimport * as calc from '../calc'\n");
}

#[test]
#[ignore = "needs the real runners"]
fn node_test() {
    let head = "const assert = require('assert'), calc = require('../calc'), { test } = require('node:test')\n";
    node("node --test", head);
    node("node --test --test-reporter=spec", head);
}

#[test]
#[ignore = "needs the real runners"]
fn cargo_test() {
    rust("cargo test -q");
}

#[test]
#[ignore = "needs the real runners"]
fn nextest() {
    rust("cargo nextest run");
}

#[test]
#[ignore = "needs the real runners"]
fn go_test() {
    let one = "func Test_NAME(t *testing.T) {\n\tif got := CALL; got != 5 {\n\t\tt.Errorf(\"got %d\", got)\n\t}\n}\n";
    let runner = Runner {
        check: "go test ./...",
        others: vec![("go.mod", "module calc\n\ngo 1.22\n".into())],
        code: ("calc.go", "package calc\n\nfunc Add(a, b int) int { return a - b }\n//FEATURE\n"),
        feature: "func Five() int { return 5 }",
        test: ["calc_test.go", "package calc\n\nimport \"testing\"\n\n", "", one],
        calls: ["Add(2, 3)", "Five()"],
    };
    runner.exercise(|_| {});
}

#[test]
#[ignore = "needs the real runners"]
fn maven() {
    let head = "import static org.junit.jupiter.api.Assertions.*;\nimport org.junit.jupiter.api.Test;\nclass CalcTest {\n";
    java("mvn -B test", vec![("pom.xml", pom(""))], head).exercise(use_debians_maven_repository);
}

#[test]
#[ignore = "needs the real runners"]
fn gradle() {
    let build = "plugins { id 'java' }\ndependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }\n";
    let head =
        "import static org.junit.Assert.*;\nimport org.junit.Test;\npublic class CalcTest {\n";
    java("gradle test --no-daemon --offline", vec![("build.gradle", build.into())], head)
        .exercise(|_| {});
}

fn ruby(check: &'static str, test: [&'static str; 4]) {
    let rakefile =
        "require 'rake/testtask'\nRake::TestTask.new { |t| t.pattern = 'test/*_test.rb' }\n";
    let runner = Runner {
        check,
        others: vec![("Rakefile", rakefile.into())],
        code: ("lib/calc.rb", "def add(a, b) = a - b\n#FEATURE\n"),
        feature: "def five = 5",
        test,
        calls: ["add(2, 3)", "five"],
    };
    runner.exercise(|_| {});
}

#[test]
#[ignore = "needs the real runners"]
fn rspec() {
    let one = "  it 'NAME' do\n    expect(CALL).to eq(5)\n  end\n";
    ruby("rspec", ["spec/calc_spec.rb", "require 'calc'\ndescribe 'calc' do\n", "end\n", one]);
}

#[test]
#[ignore = "needs the real runners"]
fn minitest() {
    let head = "require 'minitest/autorun'\nrequire 'calc'\nclass CalcTest < Minitest::Test\n";
    let one = "  def test_NAME\n    assert_equal 5, CALL\n  end\n";
    ruby("rake test", ["test/calc_test.rb", head, "end\n", one]);
}

#[test]
#[ignore = "needs the real runners"]
fn phpunit() {
    let head =
        "<?php\nrequire 'calc.php';\nclass CalcTest extends PHPUnit\\Framework\\TestCase {\n";
    let one = "  public function test_NAME() {\n    $this->assertSame(5, CALL);\n  }\n";
    let runner = Runner {
        check: "phpunit tests",
        others: Vec::new(),
        code: ("calc.php", "<?php\nfunction add($a, $b) { return $a - $b; }\n//FEATURE\n"),
        feature: "function five() { return 5; }",
        test: ["tests/CalcTest.php", head, "}\n", one],
        calls: ["add(2, 3)", "five()"],
    };
    runner.exercise(|_| {});
}

#[test]
#[ignore = "needs the real runners"]
fn exunit() {
    let project = "defmodule Calc.MixProject do\n  use Mix.Project\n  def project, do: [app: :calc, version: \"0.1.0\"]\nend\n";
    let one = "  test \"NAME\" do\n    assert CALL == 5\n  end\n";
    let runner = Runner {
        check: "mix test",
        others: vec![
            ("mix.exs", project.into()),
            ("test/test_helper.exs", "ExUnit.start()\n".into()),
        ],
        code: ("lib/calc.ex", "defmodule Calc do\n  def add(a, b), do: a - b\n#FEATURE\nend\n"),
        feature: "  def five, do: 5",
        test: ["test/calc_test.exs", "defmodule CalcTest do\n  use ExUnit.Case\n", "end\n", one],
        calls: ["Calc.add(2, 3)", "Calc.five()"],
    };
    runner.exercise(|_| {});
}

#[test]
#[ignore = "needs the real runners"]
fn deno() {
    let head = "import assert from 'node:assert'\nimport * as calc from './calc.js'\n";
    let one = "Deno.test('NAME', () => {\n  assert.strictEqual(CALL, 5)\n})\n";
    let runner = Runner {
        check: "deno test",
        others: Vec::new(),
        code: ("calc.js", "export const add = (a, b) => a - b\n//FEATURE\n"),
        feature: "export const five = () => 5",
        test: ["calc_test.js", head, "", one],
        calls: ["calc.add(2, 3)", "calc.five()"],
    };
    runner.exercise(|_| {});
}

#[test]
#[ignore = "needs the real runners"]
fn cmake_and_meson_are_detected_built_and_read() {
    let cmake = "cmake_minimum_required(VERSION 3.20)\nproject(calc C)\nenable_testing()\n\
        add_executable(adds tests/adds.c)\nadd_test(NAME adds COMMAND adds)\n";
    let meson = "project('calc', 'c')\ntest('adds', executable('adds', 'tests/adds.c'))\n";
    let test =
        ("tests/adds.c", "#include \"../calc.h\"\nint main(void) { return ADD(2, 3) != 5; }\n");
    for build in [("CMakeLists.txt", cmake), ("meson.build", meson)] {
        let sandbox = with_runners(Sandbox::with_files(&[
            build,
            test,
            ("calc.h", "#define ADD(a, b) (a - b)\n"),
        ]));
        sandbox.write("calc.h", "#define ADD(a, b) (a + b)\n");
        let proof = prove(&sandbox, &[]);
        assert_eq!(gist(&proof), "proven", "{proof:#}");
        assert!(proof["tests"]["redToGreen"].to_string().contains("adds"), "{proof:#}");
        assert_eq!(sandbox.git(&["status", "--short"]).trim(), "M calc.h");
    }
}

#[test]
#[ignore = "slow"]
fn rusts_tests_inside_a_source_file_are_on_the_test_side() {
    let source = |sum: &str, doc: i32, unit: i32, more: &str| {
        format!(
            "/// ```\n/// assert_eq!(calc::add(2, 3), {doc});\n/// ```\npub fn add(a: i32, b: i32) -> i32 {{ {sum} }}\n{more}\n\
             #[cfg(test)]\nmod tests {{\n    #[test]\n    fn adds() {{\n        assert_eq!(super::add(2, 3), {unit});\n    }}\n}}\n"
        )
    };
    let manifest = ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n");
    let mut sandbox = Sandbox::with_files(&[manifest, ("src/lib.rs", &source("a - b", 5, 5, ""))]);
    let tools = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    sandbox.set("PATH", format!("{}/bin:{tools}:/usr/bin:/bin", sandbox.root.display()));

    sandbox.write("src/lib.rs", source("a * b", 6, 6, ""));
    let bent = prove(&sandbox, &[]);
    assert_eq!(
        (&*gist(&bent), bent["concerns"].as_array().unwrap().len()),
        ("doubtful old_test_fails", 2),
        "{bent:#}"
    );

    sandbox.write(
        "src/lib.rs",
        source(
            "a + b",
            5,
            5,
            "pub fn one() -> i32 { 1 }\n#[test]\nfn is_one() { assert_eq!(one(), 1); }",
        ),
    );
    let proof = prove(&sandbox, &[]);
    assert_eq!(gist(&proof), "proven", "{proof:#}");
    assert_eq!(proof["tests"]["didNotBuild"], serde_json::json!(["calc > is_one"]));
}
