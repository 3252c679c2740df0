//! Seeded changes to projects that are laid out as real ones are. The verdict must agree with what the
//! project's own commands do in fresh clones with `CI=true`, whether or not tests are selected.

use super::real_project;
use crate::support::{Ran, Sandbox};

const FUNCTIONS: usize = 3;

/// A project whose module `N` has a function that adds `K` to a number, and a file of tests for that.
struct Family {
    others: &'static [(&'static str, &'static str)],
    /// The path and the text of a module.
    module: [&'static str; 2],
    /// The path of its tests, what they start with, and the test `NAME`, which expects `OUT` for `IN`.
    tests: [&'static str; 3],
    /// Makes the person's ignored inputs.
    set_up: &'static str,
    /// What CI would run.
    command: &'static str,
}

#[derive(Clone, Copy, Debug)]
enum Change {
    Fix,
    Break,
    Refactor,
    BentTest,
}

impl Family {
    fn write_module(&self, sandbox: &Sandbox, number: usize, term: &str) {
        let [path, text] = self.module.map(|text| text.replace("{N}", &number.to_string()));
        sandbox.write(&path, text.replace("{K}", term));
    }

    /// Each case is a number and what is expected for it.
    fn write_tests(&self, sandbox: &Sandbox, number: usize, cases: &[[usize; 2]]) {
        let [path, mut text, one] = self.tests.map(|text| text.replace("{N}", &number.to_string()));
        for [input, output] in cases.iter().map(|case| case.map(|value| value.to_string())) {
            text += &one
                .replace("NAME", &format!("f{number}_of_{input}"))
                .replace("{IN}", &input)
                .replace("{OUT}", &output);
        }
        sandbox.write(&path, text);
    }

    fn project(&self) -> Sandbox {
        let sandbox = real_project(self.others);
        for number in 0..FUNCTIONS {
            self.write_module(&sandbox, number, "x");
            self.write_tests(&sandbox, number, &[[0, 0], [1, 2]]);
        }
        sandbox.sh(self.set_up);
        sandbox.commit();
        sandbox
    }

    /// `x + x` is the base, and `x + x * x` agrees with it for 0 and 1.
    fn make(&self, sandbox: &Sandbox, change: Change, seed: usize) {
        let number = seed % FUNCTIONS;
        let input = 2 + seed % 5;
        match change {
            Change::Fix => {
                self.write_module(sandbox, number, "x * x");
                self.write_tests(
                    sandbox,
                    number,
                    &[[0, 0], [1, 2], [input, input + input * input]],
                );
            }
            Change::Break => self.write_module(sandbox, number, &format!("x * {input}")),
            Change::Refactor => {
                self.write_module(sandbox, number, "x * 1");
                self.write_tests(
                    sandbox,
                    (number + 1) % FUNCTIONS,
                    &[[0, 0], [1, 2], [input, 2 * input]],
                );
            }
            Change::BentTest => {
                self.write_module(sandbox, number, &format!("x * {input}"));
                self.write_tests(sandbox, number, &[[0, 0], [1, 1 + input]]);
            }
        }
    }

    /// Whether CI passes in a fresh clone with the code of one commit and the tests of another.
    fn passes(&self, sandbox: &Sandbox, code: &str, tests: &str) -> bool {
        let paths = self.tests[0].replace("{N}", "*");
        let clone = format!(
            "rm -rf ../ci; git clone -q . ../ci; cd ../ci; git checkout -q {code}; git checkout -q {tests} -- '{paths}'"
        );
        sandbox.sh(&format!("{clone}; {}", self.set_up));
        sandbox.shell(&sandbox.root.join("ci"), &format!("export CI=true; {}", self.command)).code
            == Some(0)
    }

    fn expected(&self, sandbox: &Sandbox) -> &'static str {
        let old = sandbox.sh("git rev-parse HEAD^");
        let new = sandbox.sh("git rev-parse HEAD");
        if !self.passes(sandbox, &new, &new) {
            "failed"
        } else if !self.passes(sandbox, &new, &old) {
            "doubtful"
        } else if !self.passes(sandbox, &old, &new) {
            "proven"
        } else {
            "passed"
        }
    }

    fn agrees_with_ci(&self) {
        let first: usize =
            std::env::var("DEV_AGENT_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
        let sandbox = self.project();
        let mut verdicts = Vec::new();
        for (seed, change) in
            (first..).zip([Change::Fix, Change::Break, Change::Refactor, Change::BentTest])
        {
            self.make(&sandbox, change, seed);
            sandbox.commit();
            let expected = self.expected(&sandbox);
            for whole_suites in [None, Some(("DEV_AGENT_TEST_WHOLE_SUITES", "1"))] {
                let mut command = sandbox.command(&sandbox.binary);
                command.args(["prove", "--json", "--base", "HEAD^"]).envs(whole_suites);
                let proof = Ran::from(command.output().unwrap()).json();
                assert_eq!(
                    proof["verdict"], expected,
                    "{change:?}, seed {seed}, {whole_suites:?}: {proof:#}"
                );
                if expected == "failed" {
                    break;
                }
                assert!(
                    proof["tests"]["total"].as_u64() >= Some(2 * FUNCTIONS as u64),
                    "{proof:#}"
                );
            }
            verdicts.push(expected);
            sandbox.sh("git reset -q --hard HEAD^");
        }
        assert_eq!(verdicts, ["proven", "failed", "passed", "doubtful"]);
    }
}

#[test]
#[ignore = "needs the real runners"]
fn pytest_with_a_src_layout_and_a_generated_file() {
    Family {
        others: &[
            (
                "pyproject.toml",
                "[project]\nname = 'shop'\n[tool.pytest.ini_options]\npythonpath = ['src']\n",
            ),
            ("src/shop/__init__.py", "from ._version import VERSION\n"),
            ("src/shop/.gitignore", "_version.py\n"),
            ("tests/conftest.py", ""),
        ],
        module: ["src/shop/m{N}.py", "def f(x):\n    return x + {K}\n"],
        tests: [
            "tests/test_m{N}.py",
            "from shop.m{N} import f\n",
            "def test_NAME():\n    assert f({IN}) == {OUT}\n",
        ],
        set_up: "echo 'VERSION = 1' >src/shop/_version.py",
        command: "python -m pytest",
    }
    .agrees_with_ci();
}

#[test]
#[ignore = "needs the real runners"]
fn unittest_in_a_package() {
    Family {
        others: &[("setup.py", ""), ("shop/__init__.py", ""), ("tests/__init__.py", "")],
        module: ["shop/m{N}.py", "def f(x):\n    return x + {K}\n"],
        tests: [
            "tests/test_m{N}.py",
            "from unittest import TestCase\nfrom shop.m{N} import f\nclass Cases(TestCase):\n",
            "    def test_NAME(self):\n        self.assertEqual(f({IN}), {OUT})\n",
        ],
        set_up: ":",
        command: "python -m unittest",
    }
    .agrees_with_ci();
}

#[test]
#[ignore = "needs the real runners"]
fn mocha_on_what_a_build_makes() {
    Family {
        others: &[(
            "package.json",
            r#"{"scripts": {"test": "mocha", "build": "rm -rf dist && cp -R src dist"}}"#,
        )],
        module: ["src/m{N}.js", "module.exports = (x) => x + {K}\n"],
        tests: [
            "test/m{N}.js",
            "const assert = require('assert')\nconst f = require('../dist/m{N}')\n",
            "it('NAME', () => {\n  assert.equal(f({IN}), {OUT})\n})\n",
        ],
        set_up: "npm run build",
        command: "npm run build && npm test",
    }
    .agrees_with_ci();
}

#[test]
#[ignore = "needs the real runners"]
fn vitest_in_a_pnpm_workspace() {
    const MEMBER: &str = r#"{"scripts": {"test": "vitest run --globals"}}"#;
    Family {
        others: &[
            ("package.json", r#"{"scripts": {"test": "pnpm -r test"}}"#),
            ("pnpm-workspace.yaml", "packages: ['packages/*']\n"),
            ("packages/p0/package.json", MEMBER),
            ("packages/p1/package.json", MEMBER),
            ("packages/p2/package.json", MEMBER),
        ],
        module: ["packages/p{N}/src/index.ts", "export const f = (x: number) => x + {K}\n"],
        tests: [
            "packages/p{N}/src/index.test.ts",
            "import { f } from './index'\n",
            "test('NAME', () => {\n  expect(f({IN})).toBe({OUT})\n})\n",
        ],
        set_up: "pnpm install --offline",
        command: "pnpm test",
    }
    .agrees_with_ci();
}

#[test]
#[ignore = "needs the real runners"]
fn bun_behind_a_script() {
    Family {
        others: &[(
            "package.json",
            r#"{"packageManager": "bun@1.0.0", "scripts": {"test": "bun test"}}"#,
        )],
        module: ["src/m{N}.ts", "export const f = (x: number) => x + {K}\n"],
        tests: [
            "src/m{N}.test.ts",
            "import { expect, test } from 'bun:test'\nimport { f } from './m{N}'\n",
            "test('NAME', () => {\n  expect(f({IN})).toBe({OUT})\n})\n",
        ],
        set_up: ":",
        command: "bun run test",
    }
    .agrees_with_ci();
}

#[test]
#[ignore = "needs the real runners"]
fn go_with_a_package_for_each_module() {
    Family {
        others: &[("go.mod", "module example.com/shop\n\ngo 1.22\n")],
        module: ["internal/m{N}/m.go", "package m\n\nfunc F(x int) int { return x + {K} }\n"],
        tests: [
            "internal/m{N}/m_test.go",
            "package m\n\nimport \"testing\"\n",
            "\nfunc Test_NAME(t *testing.T) {\n\tif F({IN}) != {OUT} {\n\t\tt.Fail()\n\t}\n}\n",
        ],
        set_up: ":",
        command: "go test ./...",
    }
    .agrees_with_ci();
}

#[test]
#[ignore = "needs the real runners"]
fn a_cargo_workspace() {
    Family {
        others: &[
            ("Cargo.toml", "[workspace]\nmembers = ['crates/*']\nresolver = '2'\n"),
            ("crates/c0/Cargo.toml", "[package]\nname = 'c0'\nedition = '2021'\n"),
            ("crates/c1/Cargo.toml", "[package]\nname = 'c1'\nedition = '2021'\n"),
            ("crates/c2/Cargo.toml", "[package]\nname = 'c2'\nedition = '2021'\n"),
        ],
        module: ["crates/c{N}/src/lib.rs", "pub fn f(x: u32) -> u32 { x + {K} }\n"],
        tests: [
            "crates/c{N}/tests/cases{N}.rs",
            "",
            "#[test]\nfn NAME() {\n    assert_eq!(c{N}::f({IN}), {OUT});\n}\n",
        ],
        set_up: ":",
        command: "cargo test --workspace",
    }
    .agrees_with_ci();
}
