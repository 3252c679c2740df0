//! Real projects with real dependencies, which are fetched once with the user's own registry settings.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use crate::measure::{medians, row, sample};
use crate::place::{AUTHOR, BINARY, Place};

struct Project {
    name: &'static str,
    files: &'static [(&'static str, &'static str)],
    install: &'static str,
    test: &'static str,
    /// Changes the code, and keeps the tests green.
    edit: &'static str,
    /// Adds a function, and a test that needs it.
    feature: &'static str,
}

const PROJECTS: [Project; 3] = [
    Project {
        name: "a crate",
        files: &[
            (
                "Cargo.toml",
                "[package]\nname = 'app'\nedition = '2024'\n[workspace]\n[dependencies]\n\
                 clap = '4'\nregex = '1'\nserde = '1'\nserde_json = '1'\n",
            ),
            (
                "src/lib.rs",
                "pub fn one() -> String { serde_json::json!(1).to_string() }\n\
                 #[test]\nfn is_one() { assert!(regex::Regex::new(\"1\").unwrap().is_match(&one())); }\n",
            ),
        ],
        install: "cargo fetch",
        test: "cargo test",
        edit: "echo \"pub fn f$$() {}\" >>src/lib.rs",
        feature: "echo 'pub fn two() -> u8 { 2 } #[test] fn is_two() { assert_eq!(two(), 2); }' >>src/lib.rs",
    },
    Project {
        name: "a Jest project",
        files: &[
            ("package.json", r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "30"}}"#),
            ("one.js", "exports.one = 1;\n"),
            ("one.test.js", "test('one', () => expect(require('./one').one).toBe(1));\n"),
        ],
        install: "npm install",
        test: "npm test",
        edit: "echo \"exports.f$$ = 1;\" >>one.js",
        feature: "echo 'exports.two = 2;' >>one.js; echo \"test('two', () => expect(require('./one').two).toBe(2));\" >>one.test.js",
    },
    Project {
        name: "a pytest project",
        files: &[
            (
                "dev-agent.toml",
                "setup = ['python3 -m venv .venv', '.venv/bin/pip install -r requirements.txt']\n\
                 [[checks]]\nrun = '.venv/bin/python -m pytest'\n",
            ),
            ("requirements.txt", "pytest\nrequests\n"),
            ("one.py", "import requests\nONE = 1\n"),
            ("test_one.py", "import one\ndef test_one(): assert one.ONE == 1\n"),
        ],
        install: "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
        test: ".venv/bin/python -m pytest",
        edit: "echo \"F$$ = 1\" >>one.py",
        feature: "echo 'TWO = 2' >>one.py; echo 'def test_two(): assert one.TWO == 2' >>test_one.py",
    },
];

/// As [`Place::command`], but with the user's tools and their settings.
fn with_tools(place: &Place, dir: &Path, program: &str, args: &[&str]) -> Command {
    let home = env::home_dir().unwrap();
    let mut command = Command::new(program);
    command.args(args).current_dir(dir).env("HOME", place.at("")).envs(AUTHOR);
    for (name, path) in [
        ("CARGO_HOME", ".cargo"),
        ("RUSTUP_HOME", ".rustup"),
        ("NPM_CONFIG_USERCONFIG", ".npmrc"),
        ("PIP_CONFIG_FILE", ".config/pip/pip.conf"),
    ] {
        command.env(name, env::var_os(name).unwrap_or_else(|| home.join(path).into()));
    }
    command
}

/// Runs a shell script in `repo` with the user's tools, and returns how long it took.
pub fn shell(place: &Place, repo: &Path, script: &str) -> Duration {
    sample(&mut with_tools(place, repo, "sh", &["-c", script]), "").time
}

/// Runs `prove` in `repo`, asserts its verdict, and returns how long it took.
pub fn time_proof(place: &Place, repo: &Path, verdict: &str) -> Duration {
    let ran = sample(&mut with_tools(place, repo, BINARY, &["prove", "--json"]), "");
    assert!(ran.stdout.contains(&format!(r#""verdict":"{verdict}""#)), "{}", ran.stdout);
    ran.time
}

impl Project {
    fn create(&self, place: &Place) -> PathBuf {
        let repo = tempfile::Builder::new().prefix("app").tempdir_in(place.at("")).unwrap().keep();
        let ignored = (".gitignore", "target\nnode_modules\n.venv\n__pycache__\n");
        for (path, text) in self.files.iter().chain([&ignored]) {
            fs::create_dir_all(repo.join(path).parent().unwrap()).unwrap();
            fs::write(repo.join(path), text).unwrap();
        }
        let script =
            format!("{} && git init -q && git add -A && git commit -qm First", self.install);
        shell(place, &repo, &script);
        repo
    }

    /// One run of the tests after an edit, which is then taken back.
    fn baseline(&self, place: &Place, repo: &Path) -> Duration {
        shell(place, repo, self.edit);
        let time = shell(place, repo, self.test);
        shell(place, repo, "git checkout -q .");
        time
    }
}

/// Measures a delivery in each project once its dependencies are warm, beside one run of its tests.
pub fn deliver(place: &Place, scale: usize) {
    if scale > 1 {
        return;
    }
    for project in &PROJECTS {
        let repo = project.create(place);
        fs::create_dir_all(place.at(".config/dev-agent")).unwrap();
        let engine = serde_json::json!(["sh", "-c", project.edit]);
        place.write(".config/dev-agent/config.toml", &format!("engines.quick.command = {engine}"));
        let flow = "about = 'Edit'\nseats.b = 'quick'\nsteps = [{ id = 'build', agent = 'b' }]";
        let args = ["flow", "run", &place.write("flow.toml", flow), "--unattended"];
        let [run, tests] = medians(|| {
            let ran = sample(&mut with_tools(place, &repo, BINARY, &args), "");
            assert!(ran.stdout.contains("Landed"));
            [ran.time, project.baseline(place, &repo)]
        });
        row(
            (&format!("A later delivery in {}", project.name), run),
            ("its tests", tests),
            Some(4.0),
        );
        fs::remove_dir_all(place.runs()).unwrap();
    }
}

/// Measures `prove` in each project, with and without a new test, beside one run of its tests.
pub fn prove(place: &Place, scale: usize) {
    if scale > 1 {
        return;
    }
    for project in &PROJECTS {
        let repo = project.create(place);
        shell(place, &repo, project.test);
        let prove = |change, verdict| {
            shell(place, &repo, change);
            let time = time_proof(place, &repo, verdict);
            shell(place, &repo, "git checkout -q .");
            time
        };
        let [code, both, tests] = medians(|| {
            [
                prove(project.edit, "passed"),
                prove(project.feature, "proven"),
                project.baseline(place, &repo),
            ]
        });
        let name = project.name;
        row((&format!("`prove` of new code in {name}"), code), ("its tests", tests), Some(4.0));
        row(("The same with a new test", both), ("its tests", tests), Some(6.0));
    }
}
