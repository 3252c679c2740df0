//! pytest or unittest, under uv, Poetry, PDM, Hatch, nox, a virtual environment or the system's Python.

use std::env;

use super::tox::{self, ToxCommand};
use super::{Detected, command, project};
use crate::checks::ci::Ci;
use crate::checks::dependencies::{ManifestKind, requirements};
use crate::checks::folder::{Folder, file_name, toml_at, toml_table};
use crate::checks::recipes::TaskRunner;
use crate::protocol::{Command, Project};

const SETTINGS: [&str; 8] = [
    "tox.toml",
    "hatch.toml",
    "noxfile.py",
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "tox.ini",
    "pytest.ini",
];
const TEST_FOLDERS: [&str; 3] = ["tests", "test", "."];
const ALL_EXTRAS: &str = "--all-extras";
const TEST_FILES_READ: usize = 20;

pub(in crate::checks) fn detect(folder: &Folder) -> Detected {
    folder.parse("pyproject.toml", toml_table)?;
    let python = Python::of(folder);
    let Some(test) = python.managed_test().or_else(|| python.test_command()) else {
        return Ok(Project::default());
    };
    let has_ruff = python.has("tool.ruff") || folder.has("ruff.toml") || folder.has(".ruff.toml");
    // `fix = true` in the settings would make even `ruff check` rewrite.
    let lint = has_ruff.then(|| ("lint", python.run("ruff", "check --no-fix .")));
    let types = python.has("tool.mypy.files").then(|| ("typecheck", python.run("mypy", "")));
    let checks = [("test", test)].into_iter().chain(lint).chain(types);
    Ok(Project { install: python.install().into_iter().collect(), ..project(checks) })
}

/// Whether pytest would collect the file at `path`.
pub(in crate::checks) fn is_test_file(path: &str) -> bool {
    let stem = file_name(path).strip_suffix(".py");
    stem.is_some_and(|stem| stem.starts_with("test") || stem.ends_with("_test"))
}

enum PythonEnv {
    Uv,
    Poetry,
    Pdm,
    /// The interpreter of a virtual environment: the project's own, or the active one.
    Virtual(String),
    System,
}

pub(in crate::checks) struct Python {
    folder: Folder,
    pyproject: toml::Table,
    /// The text of every file that could name a test tool.
    settings: String,
    environment: PythonEnv,
    /// `--all-extras` where the project's own automation says that, as its tests then import them.
    extras: &'static str,
}

impl Python {
    pub(in crate::checks) fn of(folder: &Folder) -> Self {
        let pyproject = folder.text("pyproject.toml").and_then(|text| toml_table(&text).ok());
        let pyproject = pyproject.unwrap_or_default();
        let files = SETTINGS.map(str::to_owned).into_iter().chain(requirement_files(folder));
        let settings = files.filter_map(|name| folder.text(&name)).collect();
        let own = [".venv/bin/python", "venv/bin/python"].into_iter().find(|path| folder.has(path));
        let environment = if folder.upwards().any(|above| above.has("uv.lock")) {
            PythonEnv::Uv
        } else if folder.has("pdm.lock") {
            PythonEnv::Pdm
        } else if folder.has("poetry.lock") || toml_at(&pyproject, "tool.poetry").is_some() {
            PythonEnv::Poetry
        } else if let Some(python) = own.or(env::var_os("VIRTUAL_ENV").map(|_| "python3")) {
            PythonEnv::Virtual(python.into())
        } else {
            PythonEnv::System
        };
        let mut tables = ["project.optional-dependencies", "tool.poetry.extras"].into_iter();
        let has_extras = tables.any(|key| toml_at(&pyproject, key).is_some());
        let extras = if has_extras && asks_for_all_extras(folder) { ALL_EXTRAS } else { "" };
        Self { folder: folder.clone(), pyproject, settings, environment, extras }
    }

    pub(in crate::checks) fn is_the_systems(&self) -> bool {
        matches!(self.environment, PythonEnv::System)
    }

    fn has(&self, key: &str) -> bool {
        toml_at(&self.pyproject, key).is_some()
    }

    /// The runner itself, and never bare `tox`, which runs it once for each of many environments.
    fn test_command(&self) -> Option<Command> {
        let has_settings = ["pytest.ini", "conftest.py", "tests/conftest.py"];
        if self.settings.contains("pytest") || has_settings.iter().any(|name| self.folder.has(name))
        {
            return Some(self.pytest());
        }
        if self.folder.has("manage.py") {
            return Some(self.run("manage", "test"));
        }
        if let Some(test) = self.django_test() {
            return Some(test);
        }
        let found = TEST_FOLDERS.into_iter().find_map(|name| {
            let folder = self.folder.join(name);
            let files = folder.names().into_iter().filter(|name| is_test_file(name));
            let texts = files.take(TEST_FILES_READ).filter_map(|name| folder.text(&name));
            let texts: Vec<_> = texts.filter(|text| text.contains("def test")).collect();
            (!texts.is_empty()).then_some((name, texts))
        });
        let Some((name, texts)) = found else {
            if self.ci_runs_pytest_here() {
                return Some(self.pytest());
            }
            return self.folder.has("tox.ini").then(|| command("tox -e py"));
        };
        // unittest passes when it finds nothing, so every file must be of its kind.
        let is_unittest = |text: &String| text.contains("TestCase") && !text.contains("pytest");
        Some(match name {
            _ if !texts.iter().all(is_unittest) => self.pytest(),
            _ if name == "." || self.folder.join(name).has("__init__.py") => {
                self.run("unittest", "")
            }
            _ => self.run("unittest", &format!("discover -s {name}")),
        })
    }

    /// The root of several packages may have no test of its own, and collect all of theirs.
    fn ci_runs_pytest_here(&self) -> bool {
        if !self.folder.has("pyproject.toml") {
            return false;
        }
        let ci = Ci::of(&self.folder);
        let goes_elsewhere = ci.mentions("working-directory") || ci.runs(&["cd"]);
        let runs_it = |words: &Vec<&str>| words.contains(&"pytest") && !words.contains(&"install");
        !goes_elsewhere && ci.commands().iter().any(runs_it)
    }

    /// A Django app with no `manage.py` needs settings, which bare `unittest` would not load.
    fn django_test(&self) -> Option<Command> {
        if !self.settings.to_lowercase().contains("django") {
            return None;
        }
        let mut test = command(&self.interpreter("django"));
        let first_of =
            |paths: &[&'static str]| paths.iter().copied().find(|path| self.folder.has(path));
        if let Some(ToxCommand { variables, arguments }) = tox::test_command(&self.folder) {
            if !variables.is_empty() {
                test.argv.splice(..0, ["env".to_owned()].into_iter().chain(variables));
            }
            test.argv.extend(arguments);
        } else if let Some(script) = first_of(&["runtests.py", "tests/runtests.py", "run_tests.py"])
        {
            test.argv.push(script.into());
        } else {
            let settings =
                first_of(&["tests/settings.py", "tests/test_settings.py", "test_settings.py"])?;
            let module = settings.trim_end_matches(".py").replace('/', ".");
            test = self.run("django", &format!("test --settings={module}"));
        }
        Some(test)
    }

    /// The project's own runner, on `files` alone.
    pub(in crate::checks) fn test_files(&self, files: Vec<String>) -> Command {
        let runs = |module: &str| {
            self.test_command().is_some_and(|test| test.argv.iter().any(|word| word == module))
        };
        let label = |file: &String| file.trim_end_matches(".py").replace('/', ".");
        let (mut command, args) = if runs("manage") {
            (self.run("manage", "test"), files.iter().map(label).collect())
        } else if runs("unittest") {
            (self.run("unittest", ""), files)
        } else {
            (self.pytest(), files)
        };
        command.argv.extend(args);
        command
    }

    fn pytest(&self) -> Command {
        // Otherwise the tests would import an installed copy, which may be of another checkout.
        let is_synced = matches!(self.environment, PythonEnv::Uv);
        let in_src = !is_synced && self.folder.has("src") && !self.settings.contains("pythonpath");
        self.run("pytest", if in_src { "-o pythonpath=src" } else { "" })
    }

    fn run(&self, module: &str, args: &str) -> Command {
        command(&format!("{} -m {module} {args}", self.interpreter(module)))
    }

    /// The command for a Python that has `package`.
    fn interpreter(&self, package: &str) -> String {
        match &self.environment {
            PythonEnv::Uv => format!("uv run --frozen {} python", self.uv_selection(package)),
            PythonEnv::Poetry => "poetry run python".into(),
            PythonEnv::Pdm => "pdm run python".into(),
            PythonEnv::Virtual(python) => python.clone(),
            PythonEnv::System => "python3".into(),
        }
    }

    /// The first group or extra that lists `package`, as its flag, its name and its list.
    fn list_with(&self, package: &str) -> Option<(&str, &str, &toml::Value)> {
        let kinds =
            [("--group", "dependency-groups"), ("--extra", "project.optional-dependencies")];
        let lists = kinds.into_iter().flat_map(|(flag, key)| {
            let lists = toml_at(&self.pyproject, key).and_then(toml::Value::as_table);
            lists.into_iter().flatten().map(move |(name, list)| (flag, name.as_str(), list))
        });
        lists
            .into_iter()
            .find(|(.., list)| requirements(Some(list)).iter().any(|(name, _)| name == package))
    }

    /// What uv must be told so that `package` is installed.
    fn uv_selection(&self, package: &str) -> String {
        let defaults = toml_at(&self.pyproject, "tool.uv.default-groups");
        let is_default = |name: &str| match defaults.and_then(toml::Value::as_array) {
            Some(groups) => groups.iter().any(|group| group.as_str() == Some(name)),
            None => name == "dev",
        };
        match self.list_with(package) {
            Some(("--group", name, _)) if !is_default(name) => {
                format!("--group {name} {}", self.extras)
            }
            Some(("--extra", name, _)) if self.extras.is_empty() => format!("--extra {name}"),
            _ => self.extras.into(),
        }
    }

    fn install(&self) -> Option<Command> {
        match &self.environment {
            PythonEnv::Uv => {
                Some(command(&format!("uv sync --frozen {}", self.uv_selection("pytest"))))
            }
            PythonEnv::Poetry => Some(self.poetry_install()),
            PythonEnv::Pdm => Some(self.pdm("sync")),
            PythonEnv::Virtual(_) | PythonEnv::System => {
                let tests = self.list_with("pytest").map(|(.., list)| list);
                let lists = [toml_at(&self.pyproject, "project.dependencies"), tests];
                let mut args: Vec<_> =
                    lists.into_iter().flat_map(requirements).map(|(_, line)| line).collect();
                let is_for_tests = |name: &String| {
                    name == "requirements.txt" || name.contains("test") || name.contains("dev")
                };
                let files = requirement_files(&self.folder).filter(is_for_tests);
                args.extend(files.flat_map(|name| ["-r".into(), name]));
                if tests.is_none() && self.test_command() == Some(self.pytest()) {
                    args.push("pytest".into());
                }
                self.pip(args)
            }
        }
    }

    /// Fetches `packages`, which a manifest gained, and brings the lockfile up to date.
    pub(in crate::checks) fn update(&self, packages: &[String]) -> Vec<Command> {
        match &self.environment {
            PythonEnv::Uv => vec![command(&format!("uv sync {}", self.uv_selection("pytest")))],
            PythonEnv::Poetry => vec![command("poetry lock"), self.poetry_install()],
            PythonEnv::Pdm => vec![self.pdm("install")],
            _ => self.pip(packages.to_vec()).into_iter().collect(),
        }
    }

    fn poetry_install(&self) -> Command {
        // Poetry 2 fails on a project that has no package to install, and does not say so itself.
        let text = |key| toml_at(&self.pyproject, key).and_then(toml::Value::as_str);
        let name = text("tool.poetry.name").or(text("project.name")).unwrap_or_default();
        let module = name.to_lowercase().replace(['-', '.'], "_");
        let places = [
            module.clone(),
            format!("{module}.py"),
            format!("src/{module}"),
            format!("src/{module}.py"),
        ];
        let is_settled = name.is_empty()
            || self.has("tool.poetry.packages")
            || self.has("tool.poetry.package-mode");
        let root = if is_settled || places.iter().any(|it| self.folder.has(it)) {
            ""
        } else {
            "--no-root"
        };
        command(&format!("poetry install {} {root}", self.extras))
    }

    /// It installs every group for development unasked, and an extra only if it is named.
    fn pdm(&self, verb: &str) -> Command {
        let extra = self.list_with("pytest").filter(|(flag, ..)| *flag == "--extra");
        command(&format!(
            "pdm {verb} {}",
            extra.map(|(_, name, _)| format!("-G {name}")).unwrap_or_default()
        ))
    }

    /// Hatch and nox make environments of their own, so they serve where the project has none.
    fn managed_test(&self) -> Option<Command> {
        if !self.is_the_systems() {
            return None;
        }
        let own = self.folder.text("hatch.toml").and_then(|text| toml_table(&text).ok());
        let envs = own
            .as_ref()
            .and_then(|it| it.get("envs"))
            .or(toml_at(&self.pyproject, "tool.hatch.envs"));
        let has_script = |env: &str, script: &str| {
            envs.and_then(|it| it.get(env)?.get("scripts")?.get(script)).is_some()
        };
        let scripts = [
            ("default", "test"),
            ("test", "test"),
            ("test", "run"),
            ("tests", "test"),
            ("tests", "run"),
        ];
        if envs.is_some_and(|it| it.get("hatch-test").is_some())
            || Ci::of(&self.folder).runs(&["hatch", "test"]) && !has_script("default", "test")
        {
            return Some(command("hatch test"));
        } else if let Some((env, script)) =
            scripts.into_iter().find(|(env, script)| has_script(env, script))
        {
            return Some(command(&format!("hatch run {env}:{script}")));
        }
        let noxfile = self.folder.text("noxfile.py")?;
        let session = ["tests", "test", "unit", "pytest"]
            .into_iter()
            .find(|it| noxfile.contains(&format!("\ndef {it}(")))?;
        // Or else it runs once for each version of Python that the session lists.
        Some(command(&format!("nox --force-python python3 -s {session}")))
    }

    /// The system's own packages are not ours to change.
    fn pip(&self, args: Vec<String>) -> Option<Command> {
        let is_virtual = matches!(self.environment, PythonEnv::Virtual(_));
        let mut pip = (is_virtual && !args.is_empty()).then(|| self.run("pip", "install"))?;
        pip.argv.extend(args);
        Some(pip)
    }

    /// Whether a manifest lists the package that `module` would come from.
    pub(in crate::checks) fn depends_on(&self, module: &str) -> bool {
        let module = module.to_lowercase().replace('_', "-");
        let names = [format!("py{module}"), format!("python-{module}"), module];
        let files = requirement_files(&self.folder).chain(["pyproject.toml".into()]);
        let listed = files
            .filter_map(|name| ManifestKind::at(&name)?.dependencies(&self.folder.text(&name)?));
        listed.flatten().any(|(name, _)| names.contains(&name.replace('_', "-")))
    }
}

fn asks_for_all_extras(folder: &Folder) -> bool {
    let mut tasks = [TaskRunner::Make, TaskRunner::Just].into_iter().flat_map(TaskRunner::files);
    tasks.any(|name| folder.text(name).is_some_and(|text| text.contains(ALL_EXTRAS)))
        || Ci::around(folder).commands().iter().any(|words| words.contains(&ALL_EXTRAS))
}

fn requirement_files(folder: &Folder) -> impl Iterator<Item = String> + use<> {
    let nested = folder.join("requirements").names().into_iter();
    let names = folder.names().into_iter().chain(nested.map(|name| format!("requirements/{name}")));
    names.filter(|name| ManifestKind::at(name) == Some(ManifestKind::Requirements))
}
