//! Each rule of detection, on the smallest project that shows it.

use std::path::Path;

use super::detect;
use crate::checks::folder::fixture;
use crate::protocol::{Check, Command, Project, RepoConfig};

type Files<'a> = &'a [(&'a str, &'a str)];

fn detect_in(dir: &str, files: Files) -> Project {
    detect(&fixture(files).path().join(dir), &RepoConfig::default())
}

/// The required commands.
fn required(project: &Project) -> String {
    let checks = project.checks.iter().filter(|check| project.required.contains(&check.name));
    checks.map(|check| check.command.to_string()).collect::<Vec<_>>().join("; ")
}

fn with_scripts(scripts: &str) -> Project {
    detect_in("", &[("package.json", &format!(r#"{{"scripts": {{{scripts}}}}}"#))])
}

#[test]
fn each_base_name_counts_alone() {
    for (scripts, expected) in [
        (r#""lint": "a", "test": "b", "test:e2e": "c", "dev": "d""#, "test lint"),
        (r#""lint": "a", "test:unit": "b", "test:dom": "c""#, "test:dom test:unit lint"),
        (r#""test": "a", "check:links": "b", "test-ci": "c""#, "test"),
        (r#""test:unit": "jest", "test:watch": "vitest", "test:a b": "c""#, "test:unit"),
    ] {
        assert_eq!(with_scripts(scripts).required.join(" "), expected, "{scripts}");
    }
}

#[test]
fn a_script_that_watches_or_rewrites_gives_way_or_is_left_out() {
    for (scripts, expected, note) in [
        (r#""lint": "biome lint --write", "lint:check": "biome lint""#, "lint:check", "instead"),
        (r#""test": "jest --watch", "test:ci": "jest", "test:e2e": "a""#, "test:ci", "never ends"),
        (r#""build": "tsc", "postbuild": "biome format --write .""#, "", "rewrites files"),
        (r#""check": "yarn tidy", "tidy": "eslint --fix .""#, "", "`--fix`"),
        (r#""build": "automd && unbuild""#, "", "`automd`"),
        (r#""test": "echo \"Error: no test specified\" && exit 1""#, "", "placeholder"),
    ] {
        let project = with_scripts(scripts);
        assert_eq!(project.required.join(" "), expected, "{scripts}");
        assert!(project.notes.concat().contains(note), "{:?}", project.notes);
    }
    let once = with_scripts(r#""test": "react-scripts test""#);
    assert_eq!(required(&once), "npm run test -- --watchAll=false");
}

#[test]
fn a_static_check_that_ci_runs_is_required() {
    let manifest = r#"{"scripts": {"test": "a", "test:deno": "b", "format": "prettier --write .",
        "format:check": "c", "check:cycles": "d", "check:links": "e", "type-check": "f"}}"#;
    let workflow = "steps:\n  - run: npm run test:deno && npm run format\n  - run: |\n      \
        npm run format:check\n      npm run check:cycles\n  # - run: npm run check:links\n  \
        - name: Types\n    run: npm run type-check\n  - run: npm run lint\n";
    let files = [("package.json", manifest), (".github/workflows/ci.yml", workflow)];
    let required = detect_in("", &files).required;
    assert_eq!(required, ["test", "format:check", "check:cycles", "type-check"]);
}

#[test]
fn a_chain_covers_the_checks_in_it() {
    let project = with_scripts(r#""check": "npm run gen && npm test", "gen": "a", "test": "b""#);
    assert_eq!(project.coverage["check"], ["check", "test"]);
    assert_eq!(project.coverage["test"], ["test"]);
}

#[test]
fn the_package_manager_is_the_declared_one_or_the_lockfile_s() {
    for (pin, lockfile, install) in [
        ("", "README", "npm install --no-package-lock"),
        ("", "package-lock.json", "npm ci"),
        ("", "bun.lock", "bun install --frozen-lockfile"),
        ("", "yarn.lock", "yarn install --frozen-lockfile"),
        ("yarn@4.4.1", "yarn.lock", "yarn install --immutable"),
        ("pnpm@10.0.0", "package-lock.json", "pnpm install --no-lockfile"),
    ] {
        let manifest = format!(r#"{{"packageManager": "{pin}", "dependencies": {{"a": "1"}}}}"#);
        let project = detect_in("", &[("package.json", &manifest), (lockfile, "")]);
        assert_eq!(project.install[0].to_string(), install);
    }
}

#[test]
fn a_package_in_a_workspace_checks_itself_and_installs_at_the_root() {
    let files = [
        (".git/HEAD", ""),
        ("pnpm-lock.yaml", ""),
        ("pnpm-workspace.yaml", ""),
        ("package.json", r#"{"scripts": {"lint": "a"}}"#),
        ("packages/api/package.json", r#"{"scripts": {"test": "b"}}"#),
    ];
    let project = detect_in("packages/api", &files);
    assert_eq!(required(&project), "pnpm run test");
    assert_eq!(project.checks[0].command.dir, Path::new(""));
    assert_eq!(project.install[0].dir, Path::new("../.."));
}

#[test]
fn other_ecosystems_require_their_test_command_alone() {
    let unittest = "class A(TestCase):\n  def test_a(self): pass";
    let venv = (".venv/bin/python", "");
    let cases: &[(Files, &str)] = &[
        (&[("Cargo.toml", "[package]")], "cargo test"),
        (&[("Cargo.toml", "[package]\n[workspace]\nmembers = ['a']")], "cargo test --workspace"),
        (&[("go.mod", ""), ("Makefile", "test:\n\tgo get ./...\n")], "go test ./..."),
        (&[("pom.xml", "")], "mvn -B test"),
        (&[("pom.xml", ""), ("mvnw", "#!"), ("build.gradle", "")], "./mvnw -B test"),
        (&[("build.gradle.kts", ""), ("gradlew", "#!")], "./gradlew test --no-daemon"),
        (&[("Makefile", "check:\n\t./a\nlint:\n\t./b\n")], "make check"),
        (
            &[
                ("Makefile", "test:\n\t./a\ncheck:\n\t./b\n"),
                (".gitlab-ci.yml", "unit:\n  script:\n    - A=1 make check\n"),
            ],
            "make check",
        ),
        (
            &[
                ("uv.lock", ""),
                (
                    "pyproject.toml",
                    "dependency-groups.t = ['pytest']\n[project.optional-dependencies]",
                ),
                ("justfile", "test:\n  uv run --all-extras pytest\n"),
            ],
            "uv run --frozen --group t --all-extras python -m pytest",
        ),
        (&[("justfile", "test *args:\n  ./a\n")], "just test"),
        (&[("justfile", "test: (watch 'a')\nwatch x:\n  cargo watch\n")], ""),
        (&[("tox.ini", "envlist = a,b\ncommands = pytest"), venv], ".venv/bin/python -m pytest"),
        (&[("tox.ini", "envlist = a,b")], "tox -e py"),
        (&[("pytest.ini", ""), ("src/a.py", "")], "python3 -m pytest -o pythonpath=src"),
        (&[("test_a.py", "def test_a(): pass")], "python3 -m pytest"),
        (&[("tests/test_a.py", unittest)], "python3 -m unittest discover -s tests"),
        (&[("tests/test_a.py", unittest), ("tests/__init__.py", "")], "python3 -m unittest"),
        (
            &[("poetry.lock", ""), ("pytest.ini", ""), ("src/a.py", "")],
            "poetry run python -m pytest -o pythonpath=src",
        ),
        (&[("manage.py", "")], "python3 -m manage test"),
        (&[("pyproject.toml", "[tool.ruff]")], ""),
        (&[("pyproject.toml", "[tool.poetry]\n[tool.pytest]")], "poetry run python -m pytest"),
        (
            &[("uv.lock", ""), ("pyproject.toml", "[dependency-groups]\ndev = ['pytest>=8']")],
            "uv run --frozen python -m pytest",
        ),
        (
            &[
                ("uv.lock", ""),
                ("pyproject.toml", "[project.optional-dependencies]\nt = ['pytest']"),
            ],
            "uv run --frozen --extra t python -m pytest",
        ),
    ];
    for (files, expected) in cases {
        assert_eq!(required(&detect_in("", files)), *expected, "{files:?}");
    }
}

#[test]
fn a_subproject_finds_its_wrapper_or_module_above() {
    let files = [
        (".git/HEAD", ""),
        ("gradlew", "#!"),
        ("a/build.gradle", ""),
        ("go.mod", ""),
        ("b/b.go", ""),
    ];
    assert_eq!(required(&detect_in("a", &files)), "../gradlew test --no-daemon");
    assert_eq!(required(&detect_in("b", &files)), "go test ./...");
    let no_repository = [&[(".git/stray", "")], &files[1..]].concat();
    assert_eq!(required(&detect_in("b", &no_repository)), "");
}

#[test]
fn pip_installs_the_dependencies_and_never_the_project() {
    let pyproject = "[project]\ndependencies = ['a >= 1']\n[dependency-groups]\nt = ['pytest']";
    let files =
        [("pyproject.toml", pyproject), ("requirements-dev.txt", ""), ("venv/bin/python", "")];
    assert_eq!(
        detect_in("", &files).install[0].to_string(),
        "venv/bin/python -m pip install 'a >= 1' pytest -r requirements-dev.txt"
    );
}

#[test]
fn names_stay_unique_in_a_mixed_repository() {
    let files =
        [("package.json", r#"{"scripts": {"test": "a"}}"#), ("Cargo.toml", ""), ("go.mod", "")];
    assert_eq!(detect_in("", &files).required, ["test", "cargo:test", "go:test"]);
}

#[test]
fn configured_checks_replace_the_detected_ones_and_nothing_else() {
    let manifest =
        r#"{"name": "shop", "scripts": {"test": "a", "e2e": "b"}, "dependencies": {"c": "1"}}"#;
    let root = fixture(&[("package.json", manifest)]);
    let mut config = RepoConfig {
        checks: vec![Check::from_line("npm run e2e").unwrap()],
        ..RepoConfig::default()
    };
    let project = detect(root.path(), &config);
    assert_eq!(required(&project), "npm run e2e");
    assert_eq!(project.checks[0].body.as_deref(), Some("b"));
    assert_eq!((project.package_name.as_deref(), project.scripts.len()), (Some("shop"), 2));
    assert_eq!(project.install[0].argv[0], "npm");
    config.setup = vec![Command::new(["./setup"])];
    assert_eq!(detect(root.path(), &config).install, config.setup);
}

#[test]
fn a_malformed_pipeline_gives_a_note_and_a_file_beside_it_does_not() {
    let project = detect_in(
        "",
        &[
            ("Cargo.toml", "[package]\nname = 'a'"),
            (".github/workflows/ci.yml", "jobs:\n  test: [\nrun: 'cargo clippy"),
            (".github/workflows/README.md", "a: [b"),
        ],
    );
    assert_eq!(project.notes.len(), 1, "{project:?}");
    assert!(project.notes[0].contains("ci.yml until it is fixed: it is not valid YAML at line"));
}

#[test]
fn a_malformed_manifest_gives_a_note_with_the_cause() {
    for (name, text, cause) in [
        ("package.json", "{\n\"a\": 1,}", "trailing comma at line 2"),
        ("package.json", "[]", "expected a map"),
        ("package.json", &" ".repeat(2 << 20), "larger than the limit"),
        ("Cargo.toml", "\n[package", "at line 2"),
        ("pyproject.toml", "a = ", "at line 1"),
    ] {
        let project = detect_in("", &[(name, text)]);
        assert!(project.checks.is_empty());
        assert!(project.notes[0].contains(name) && project.notes[0].contains(cause), "{project:?}");
    }
}

#[test]
fn a_bom_crlf_and_blank_lines_change_nothing() {
    for (name, text) in [
        ("package.json", "{\n\"scripts\": {\"test\": \"a\"}\n}\n"),
        ("Cargo.toml", "[workspace]\nmembers = []\n"),
        ("Makefile", "test: a\n\t./b\na:\n\t./c\n"),
    ] {
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"));
        assert_eq!(detect_in("", &[(name, &saved)]), detect_in("", &[(name, text)]));
    }
}

#[test]
fn each_ecosystem_has_its_test_and_its_install() {
    let cases: [(Files, &str, &str); 14] = [
        (&[("Gemfile", ""), (".rspec", "")], "bundle exec rspec", "bundle install"),
        (
            &[("Gemfile", ""), ("Rakefile", "Rake::TestTask.new")],
            "bundle exec rake test",
            "bundle install",
        ),
        (
            &[("composer.json", "{}"), ("phpunit.xml.dist", "")],
            "vendor/bin/phpunit",
            "composer install",
        ),
        (
            &[("composer.json", r#"{"require-dev": {"pestphp/pest": "3"}}"#)],
            "vendor/bin/pest",
            "composer install",
        ),
        (&[("Shop.sln", "")], "dotnet test Shop.sln", "dotnet restore Shop.sln"),
        (&[("mix.exs", ""), ("test/a_test.exs", "")], "mix test", "mix deps.get"),
        (&[("Package.swift", ".testTarget(name: \"T\")")], "swift test", "swift package resolve"),
        (&[("pubspec.yaml", ""), ("test/a_test.dart", "")], "dart test", "dart pub get"),
        (
            &[("pubspec.yaml", "  sdk: flutter"), ("test/a_test.dart", "")],
            "flutter test",
            "flutter pub get",
        ),
        (
            &[("deno.jsonc", "// Tasks\n{\"tasks\": {\"test\": \"deno test -A\"}}")],
            "deno task test",
            "",
        ),
        (
            &[("CMakeLists.txt", "project(a)\noption(A_TESTS \"\" OFF)\nenable_testing()")],
            "-DA_TESTS=ON",
            "",
        ),
        (&[("meson.build", "project('a')\ntest('t', t)")], "meson test", ""),
        (&[("pdm.lock", ""), ("pyproject.toml", "[tool.pytest]")], "pdm run", "pdm "),
        (
            &[("pyproject.toml", "[tool.hatch.envs.hatch-test]"), ("tests/test_a.py", "")],
            "hatch test",
            "",
        ),
    ];
    for (files, test, install) in cases {
        let project = detect_in("", files);
        assert_eq!(project.required, ["test"], "{files:?}");
        assert!(required(&project).contains(test), "{}", required(&project));
        let installs: String = project.install.iter().map(Command::to_string).collect();
        assert!(installs.starts_with(install), "{installs}");
    }
}

#[test]
fn ci_settles_how_much_of_a_build_is_tested() {
    for (manifest, line, expected) in [
        ("Cargo.toml", "cargo test --all-features", "cargo test --all-features"),
        ("pom.xml", "./mvnw -B verify", "mvn -B verify"),
        ("build.gradle", "./gradlew allTests", "gradle allTests --no-daemon"),
    ] {
        let workflow = format!("steps:\n  - run: {line}\n");
        assert_eq!(
            required(&detect_in("", &[(manifest, ""), (".github/workflows/a.yml", &workflow)])),
            expected
        );
    }
    let modules = [
        "settings.gradle",
        "a/b/build.gradle",
        "a/b/src/commonMain/A.kt",
        "c/build.gradle",
        "c/src/test/T.kt",
    ];
    assert_eq!(
        required(&detect_in("", &modules.map(|path| (path, "")))),
        "gradle test allTests --no-daemon"
    );
}

#[test]
fn projects_below_the_root_are_found_and_examples_are_not() {
    let node = r#"{"scripts": {"test": "jest"}}"#;
    let project = detect_in(
        "",
        &[
            ("package.json", node),
            ("packages/covered/package.json", node),
            ("backend/pyproject.toml", "[tool.pytest.ini_options]"),
            ("examples/shop/go.mod", ""),
            ("third_party/lib/Cargo.toml", ""),
        ],
    );
    assert_eq!(project.required, ["test", "backend:test"]);
    assert_eq!(project.checks[1].command.dir, Path::new("backend"));
    let mixed = detect_in("", &[("package.json", node), ("mix.exs", ""), ("test/a_test.exs", "")]);
    assert_eq!(required(&mixed), "npm run test; mix test");
}

#[test]
fn a_suite_is_required_once_and_no_formatter_is() {
    let twice = with_scripts(
        r#""test:unit": "vitest run", "test:coverage": "vitest run --coverage", "lint": "oxfmt""#,
    );
    assert_eq!(twice.required, ["test:unit"]);
    let top = r#"{"workspaces": ["a"], "scripts": {"lint": "bun run --filter '*' lint"}}"#;
    let inner = r#"{"scripts": {"lint": "biome check --write"}}"#;
    assert!(detect_in("", &[("package.json", top), ("a/package.json", inner)]).required.is_empty());
}

#[test]
fn browser_tests_that_ci_keeps_apart_are_not_required() {
    let manifest = r#"{"scripts": {"test": "npm run js:test && npm run e2e", "js:test": "jest", "e2e": "playwright test"}}"#;
    for (steps, expected) in [("npm run js:test && npm run e2e", "js:test"), ("npm test", "test")] {
        let workflow = format!("name: npm test\nsteps:\n  - run: {steps}\n");
        let project =
            detect_in("", &[("package.json", manifest), (".github/workflows/a.yml", &workflow)]);
        assert_eq!(project.required, [expected]);
    }
}

#[test]
fn a_django_app_without_manage_py_is_tested_as_tox_would() {
    let test = (
        "tests/test_a.py",
        "from django.test import TestCase\nclass A(TestCase):\n  def test_a(self): pass",
    );
    let tox = |lines: &str| {
        format!(
            "[tox]\nenvlist = py\n[testenv]\ndeps = django\n{lines}\n[testenv:docs]\ncommands = python test_docs.py"
        )
    };
    for (lines, other, expected) in [
        (
            "commands = {envpython} -Wa -m django test --settings=tests.settings {posargs}",
            "a",
            "python3 -m django test --settings=tests.settings",
        ),
        (
            "setenv =\n  DJANGO_SETTINGS_MODULE = tests.s\ncommands =\n  coverage run --source=a {envbindir}/django-admin test {posargs:tests}",
            "a",
            "env DJANGO_SETTINGS_MODULE=tests.s python3 -m django test tests",
        ),
        ("commands = python -m coverage run ./runtests.py", "a", "python3 ./runtests.py"),
        ("", "tests/settings.py", "python3 -m django test --settings=tests.settings"),
    ] {
        let files = [("setup.py", ""), ("tox.ini", &tox(lines)), (other, ""), test];
        assert_eq!(required(&detect_in("", &files)), expected);
    }
}

#[test]
fn a_script_that_only_forwards_to_browser_tests_is_left_out() {
    let web =
        ("apps/web/package.json", r#"{"name": "web", "scripts": {"test": "playwright test"}}"#);
    for script in ["pnpm --filter web test", "npm test --workspace=web", "pnpm -C apps/web test"] {
        let root = format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
        let project = detect_in("", &[("package.json", &root), web]);
        assert_eq!(required(&project), "", "{script}");
    }
}

#[test]
fn a_build_comes_before_the_tests() {
    let project = with_scripts(r#""test": "a", "lint": "b", "build": "c""#);
    assert_eq!(required(&project), "npm run build; npm run test; npm run lint");
}

#[test]
fn a_project_uses_those_that_its_manifest_names_and_those_that_they_use() {
    let package = |name: &str, more: &str| {
        format!(r#"{{"name": "{name}", "scripts": {{"test": "jest"}}{more}}}"#)
    };
    let files = [
        ("core/package.json", &*package("@shop/core", "")),
        ("api/package.json", &package("api", r#", "dependencies": {"@shop/core": "*"}"#)),
        ("web/package.json", &package("web", r#", "dependencies": {"server": "file:../api"}"#)),
        ("mail/package.json", &package("mail", "")),
    ];
    let areas = detect_in("", &files).areas;
    let uses: Vec<_> =
        areas.iter().map(|area| format!("{} {:?}", area.folder.display(), area.uses)).collect();
    assert_eq!(uses, [r#"api ["core"]"#, "core []", "mail []", r#"web ["api", "core"]"#]);
}

#[test]
fn a_task_for_every_package_is_required_unless_ci_tests_without_it() {
    let manifest = r#"{"scripts":
        {"test": "turbo run test", "lint": "turbo run lint", "build": "turbo run build"}}"#;
    for (steps, expected) in [
        ("npm run release", "test lint build"),
        ("npm test && npm run build --filter core", "test"),
        ("npm run build && npm test", "test build"),
        ("npx turbo run lint test", "test lint"),
    ] {
        let workflow = format!("steps:\n  - run: {steps}\n");
        let files = [("package.json", manifest), (".github/workflows/ci.yml", &workflow)];
        assert_eq!(detect_in("", &files).required.join(" "), expected, "{steps}");
    }
}

#[test]
fn a_root_without_tests_gets_the_pytest_that_ci_runs_there() {
    for (steps, expected) in [
        ("python -m pytest -v", "python3 -m pytest"),
        ("cd api && pytest", "make test"),
        ("pip install pytest", "make test"),
    ] {
        let workflow = format!("steps:\n  - run: {steps}\n");
        let files = [
            ("pyproject.toml", ""),
            ("Makefile", "test:\n\tdocker build .\n"),
            (".github/workflows/ci.yml", &workflow),
        ];
        assert_eq!(required(&detect_in("", &files)), expected, "{steps}");
    }
}
