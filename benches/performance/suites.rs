//! What a proof costs beside one plain run of a suite that takes ten seconds.

use std::fs;
use std::path::{Path, PathBuf};

use crate::measure::{medians, row};
use crate::place::Place;
use crate::warm::{shell, time_proof};

const FILES: usize = 20;
const TESTS_A_FILE: usize = 10;

/// A project whose tests each sleep for 50 ms, one after another.
struct Suite {
    name: &'static str,
    other_files: &'static [(&'static str, &'static str)],
    code_path: &'static str,
    /// The code under test, in which `1 + 1` is to become another sum.
    code: &'static str,
    /// The path of the test file with the number `{N}`.
    test_path: &'static str,
    /// What each test file starts with.
    test_header: &'static str,
    /// The test `NAME`, which asserts `CLAIM` of the sum.
    test_template: &'static str,
    install: &'static str,
    test: &'static str,
}

const SUITES: [Suite; 4] = [
    Suite {
        name: "pytest",
        other_files: &[("pytest.ini", "[pytest]\npythonpath = .\n")],
        code_path: "calc.py",
        code: "SUM = 1 + 1\n",
        test_path: "tests/test_f{N}.py",
        test_header: "import calc, time\n",
        test_template: "def test_NAME():\n    time.sleep(0.05)\n    assert calc.SUM CLAIM\n",
        install: "python3 -m venv .venv && .venv/bin/pip install pytest",
        test: ".venv/bin/python -m pytest",
    },
    Suite {
        name: "Vitest",
        other_files: &[(
            "package.json",
            r#"{"scripts": {"test": "vitest run --globals --maxWorkers=1"}, "devDependencies": {"vitest": "4"}}"#,
        )],
        code_path: "calc.js",
        code: "export const sum = 1 + 1\n",
        test_path: "test/f{N}.test.js",
        test_header: "import { sum } from '../calc'\n",
        test_template: "test('NAME', async () => {\n  await new Promise((done) => setTimeout(done, 50))\n  expect(sum CLAIM).toBe(true)\n})\n",
        install: "npm install",
        test: "npm test",
    },
    Suite {
        name: "Cargo",
        other_files: &[
            ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2024'\n[workspace]\n"),
            (".cargo/config.toml", "[env]\nRUST_TEST_THREADS = '1'\n"),
        ],
        code_path: "src/lib.rs",
        code: "pub const SUM: u32 = 1 + 1;\n",
        test_path: "tests/f{N}.rs",
        test_header: "",
        test_template: "#[test]\nfn NAME() {\n    std::thread::sleep(std::time::Duration::from_millis(50));\n    assert!(calc::SUM CLAIM);\n}\n",
        install: "cargo fetch",
        test: "cargo test",
    },
    Suite {
        name: "Go",
        other_files: &[("go.mod", "module calc\n\ngo 1.22\n")],
        code_path: "calc.go",
        code: "package calc\n\nvar Sum = 1 + 1\n",
        test_path: "p{N}/f_test.go",
        test_header: "package p\n\nimport (\n\t\"calc\"\n\t\"testing\"\n\t\"time\"\n)\n",
        test_template: "\nfunc Test_NAME(t *testing.T) {\n\ttime.Sleep(50 * time.Millisecond)\n\tif !(calc.Sum CLAIM) {\n\t\tt.Fail()\n\t}\n}\n",
        install: "go env -w GOFLAGS=-p=1",
        test: "go test -count=1 ./...",
    },
];

impl Suite {
    fn test(&self, name: &str, claim: &str) -> String {
        self.test_template.replace("NAME", name).replace("CLAIM", claim)
    }

    fn write_file(&self, repo: &Path, number: usize, more: &str) {
        let tests = (0..TESTS_A_FILE).map(|test| self.test(&format!("f{number}_t{test}"), "> 0"));
        let path = self.test_path.replace("{N}", &number.to_string());
        write(
            &repo.join(path),
            &format!("{}{}{more}", self.test_header, tests.collect::<String>()),
        );
    }

    fn write_sum(&self, repo: &Path, sum: &str) {
        write(&repo.join(self.code_path), &self.code.replace("1 + 1", sum));
    }

    fn create(&self, place: &Place) -> PathBuf {
        let repo = place.at(self.name);
        let ignored = (".gitignore", "target\nnode_modules\n.venv\n__pycache__\n");
        for (path, text) in self.other_files.iter().chain([&(self.code_path, self.code), &ignored])
        {
            write(&repo.join(path), text);
        }
        for number in 0..FILES {
            self.write_file(&repo, number, "");
        }
        let script =
            format!("{} && git init -q && git add -A && git commit -qm First", self.install);
        shell(place, &repo, &script);
        repo
    }
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Measures `prove` after one line of code has changed and one test was added. Each round has a
/// base that no proof has seen.
pub fn prove(place: &Place, scale: usize) {
    if scale > 1 {
        return;
    }
    for suite in &SUITES {
        let repo = suite.create(place);

        let [first, again, plain] = medians(|| {
            shell(
                place,
                &repo,
                "git checkout -q . && echo >>README && git add README && git commit -qm Next",
            );
            suite.write_file(&repo, 0, &suite.test("new", "== 3"));
            suite.write_sum(&repo, "1 + 2");
            let first = time_proof(place, &repo, "proven");
            suite.write_sum(&repo, "2 + 1");
            let again = time_proof(place, &repo, "proven");
            [first, again, shell(place, &repo, suite.test)]
        });
        row(
            (&format!("The first `prove` of a fix, {}", suite.name), first),
            ("its tests", plain),
            Some(2.5),
        );
        row(("Again after another edit", again), ("its tests", plain), Some(1.5));
    }
}
