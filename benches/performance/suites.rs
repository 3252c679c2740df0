//! What a proof costs beside one plain run of a suite that takes ten seconds.

use std::fs;
use std::path::{Path, PathBuf};

use crate::measure::{medians, row, sample};
use crate::place::{BINARY, Place};
use crate::warm::with_tools;

const FILES: usize = 20;
const TESTS_A_FILE: usize = 10;

/// A project whose tests each sleep for 50 ms, one after another.
struct Suite {
    name: &'static str,
    others: &'static [(&'static str, &'static str)],
    /// Its path, and a text in which `1 + 1` is to become another sum.
    code: (&'static str, &'static str),
    /// The path of the file `{N}`, what it starts with, and its test `NAME`, which asserts `CLAIM` of the sum.
    file: [&'static str; 3],
    install: &'static str,
    test: &'static str,
}

const SUITES: [Suite; 4] = [
    Suite {
        name: "pytest",
        others: &[("pytest.ini", "[pytest]\npythonpath = .\n")],
        code: ("calc.py", "SUM = 1 + 1\n"),
        file: [
            "tests/test_f{N}.py",
            "import calc, time\n",
            "def test_NAME():\n    time.sleep(0.05)\n    assert calc.SUM CLAIM\n",
        ],
        install: "python3 -m venv .venv && .venv/bin/pip install pytest",
        test: ".venv/bin/python -m pytest",
    },
    Suite {
        name: "Vitest",
        others: &[(
            "package.json",
            r#"{"scripts": {"test": "vitest run --globals --maxWorkers=1"}, "devDependencies": {"vitest": "4"}}"#,
        )],
        code: ("calc.js", "export const sum = 1 + 1\n"),
        file: [
            "test/f{N}.test.js",
            "import { sum } from '../calc'\n",
            "test('NAME', async () => {\n  await new Promise((done) => setTimeout(done, 50))\n  expect(sum CLAIM).toBe(true)\n})\n",
        ],
        install: "npm install",
        test: "npm test",
    },
    Suite {
        name: "Cargo",
        others: &[
            ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2024'\n[workspace]\n"),
            (".cargo/config.toml", "[env]\nRUST_TEST_THREADS = '1'\n"),
        ],
        code: ("src/lib.rs", "pub const SUM: u32 = 1 + 1;\n"),
        file: [
            "tests/f{N}.rs",
            "",
            "#[test]\nfn NAME() {\n    std::thread::sleep(std::time::Duration::from_millis(50));\n    assert!(calc::SUM CLAIM);\n}\n",
        ],
        install: "cargo fetch",
        test: "cargo test",
    },
    Suite {
        name: "Go",
        others: &[("go.mod", "module calc\n\ngo 1.22\n")],
        code: ("calc.go", "package calc\n\nvar Sum = 1 + 1\n"),
        file: [
            "p{N}/f_test.go",
            "package p\n\nimport (\n\t\"calc\"\n\t\"testing\"\n\t\"time\"\n)\n",
            "\nfunc Test_NAME(t *testing.T) {\n\ttime.Sleep(50 * time.Millisecond)\n\tif !(calc.Sum CLAIM) {\n\t\tt.Fail()\n\t}\n}\n",
        ],
        install: "go env -w GOFLAGS=-p=1",
        test: "go test -count=1 ./...",
    },
];

impl Suite {
    fn test(&self, name: &str, claim: &str) -> String {
        self.file[2].replace("NAME", name).replace("CLAIM", claim)
    }

    fn write_file(&self, repo: &Path, number: usize, more: &str) {
        let tests = (0..TESTS_A_FILE).map(|test| self.test(&format!("f{number}_t{test}"), "> 0"));
        let path = self.file[0].replace("{N}", &number.to_string());
        write(&repo.join(path), &format!("{}{}{more}", self.file[1], tests.collect::<String>()));
    }

    fn create(&self, place: &Place) -> PathBuf {
        let repo = place.at(self.name);
        let ignored = (".gitignore", "target\nnode_modules\n.venv\n__pycache__\n");
        for (path, text) in self.others.iter().chain([&self.code, &ignored]) {
            write(&repo.join(path), text);
        }
        for number in 0..FILES {
            self.write_file(&repo, number, "");
        }
        let script =
            format!("{} && git init -q && git add -A && git commit -qm First", self.install);
        sample(&mut with_tools(place, &repo, "sh", &["-c", &script]), "");
        repo
    }
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// One line of code changes, and one test is added. Each round has a base that no proof has seen.
pub fn prove(place: &Place, scale: usize) {
    for suite in SUITES.iter().filter(|_| scale == 1) {
        let repo = suite.create(place);
        let sh =
            |script: &str| sample(&mut with_tools(place, &repo, "sh", &["-c", script]), "").time;
        let edit = |sum: &str| write(&repo.join(suite.code.0), &suite.code.1.replace("1 + 1", sum));
        let prove = || {
            let ran = sample(&mut with_tools(place, &repo, BINARY, &["prove", "--json"]), "");
            assert!(ran.stdout.contains(r#""verdict":"proven""#), "{}", ran.stdout);
            ran.time
        };
        let [first, again, plain] = medians(|| {
            sh("git checkout -q . && echo >>README && git add README && git commit -qm Next");
            suite.write_file(&repo, 0, &suite.test("new", "== 3"));
            edit("1 + 2");
            let first = prove();
            edit("2 + 1");
            let again = prove();
            [first, again, sh(suite.test)]
        });
        row(
            (&format!("The first `prove` of a fix, {}", suite.name), first),
            ("its tests", plain),
            Some(2.5),
        );
        row(("Again after another edit", again), ("its tests", plain), Some(1.5));
    }
}
