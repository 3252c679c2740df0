//! pytest or unittest, under uv, Poetry, PDM, Hatch, nox, a virtual environment or the system's Python.

use std::env;

use super::tox::{self, ToxCommand};
use super::{Detected, command, hatch, nox, prepend_variables, project};
use crate::checks::ci::Ci;
use crate::checks::dependencies::{ManifestKind, requirements};
use crate::checks::folder::{Folder, file_name, toml_at, toml_table};
use crate::checks::recipes::TaskRunner;
use crate::protocol::{Command, Project};

/// The files, besides lists of requirements, that could name a test tool.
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

/// Finds the checks and the install of a Python project.
pub(super) fn detect(folder: &Folder) -> Detected {
    // A malformed manifest gives a note, and no checks.
    folder.parse("pyproject.toml", toml_table)?;
    let python = Python::of(folder);
    let Some(test) = python.managed_test().or_else(|| python.test_command()) else {
        return Ok(Project::default());
    };

    let mut checks = vec![("test", test)];
    if python.has("tool.ruff") || folder.has("ruff.toml") || folder.has(".ruff.toml") {
        // `fix = true` in the settings would make even `ruff check` rewrite.
        checks.push(("lint", python.run("ruff", "check --no-fix .")));
    }
    if python.has("tool.mypy.files") {
        checks.push(("typecheck", python.run("mypy", "")));
    }
    Ok(Project { install: python.install().into_iter().collect(), ..project(checks) })
}

/// Whether pytest would collect the file at `path`.
pub(in crate::checks) fn is_test_file(path: &str) -> bool {
    let stem = file_name(path).strip_suffix(".py");
    stem.is_some_and(|stem| stem.starts_with("test") || stem.ends_with("_test"))
}

/// What provides a project's interpreter and packages.
enum PythonEnv {
    Uv,
    Poetry,
    Pdm,
    /// The interpreter of a virtual environment: the project's own, or the active one.
    Virtual(String),
    System,
}

impl PythonEnv {
    fn of(folder: &Folder, pyproject: &toml::Table) -> Self {
        let own_interpreters = [".venv/bin/python", "venv/bin/python"];
        if folder.upwards().any(|above| above.has("uv.lock")) {
            Self::Uv
        } else if folder.has("pdm.lock") {
            Self::Pdm
        } else if folder.has("poetry.lock") || toml_at(pyproject, "tool.poetry").is_some() {
            Self::Poetry
        } else if let Some(python) = first_existing(folder, &own_interpreters) {
            Self::Virtual(python.into())
        } else if env::var_os("VIRTUAL_ENV").is_some() {
            Self::Virtual("python3".into())
        } else {
            Self::System
        }
    }
}

/// A dependency group or an extra in `pyproject.toml`.
struct PackageList<'a> {
    is_an_extra: bool,
    name: &'a str,
    packages: &'a toml::Value,
}

/// A Python project, which gives the commands that install and test it.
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
    /// Reads the settings of the project in `folder`. What is missing or malformed counts as empty.
    pub(in crate::checks) fn of(folder: &Folder) -> Self {
        let pyproject = folder.text("pyproject.toml").and_then(|text| toml_table(&text).ok());
        let pyproject = pyproject.unwrap_or_default();
        let files = SETTINGS.map(str::to_owned).into_iter().chain(requirement_files(folder));
        let settings = files.filter_map(|name| folder.text(&name)).collect();
        let environment = PythonEnv::of(folder, &pyproject);

        let has_extras = ["project.optional-dependencies", "tool.poetry.extras"]
            .iter()
            .any(|key| toml_at(&pyproject, key).is_some());
        let extras = if has_extras && asks_for_all_extras(folder) { ALL_EXTRAS } else { "" };
        Self { folder: folder.clone(), pyproject, settings, environment, extras }
    }

    /// Whether the project has no environment of its own.
    pub(in crate::checks) fn uses_system_python(&self) -> bool {
        matches!(self.environment, PythonEnv::System)
    }

    fn has(&self, key: &str) -> bool {
        toml_at(&self.pyproject, key).is_some()
    }

    /// Finds the command that runs the tests. It is the runner itself, and never bare `tox`, which runs
    /// that once for each of many environments.
    fn test_command(&self) -> Option<Command> {
        let pytest_files = ["pytest.ini", "conftest.py", "tests/conftest.py"];
        if self.settings.contains("pytest") || first_existing(&self.folder, &pytest_files).is_some()
        {
            return Some(self.pytest());
        }
        if self.folder.has("manage.py") {
            return Some(self.run("manage", "test"));
        }
        if let Some(test) = self.django_test() {
            return Some(test);
        }
        if let Some(test) = TEST_FOLDERS.iter().find_map(|name| self.runner_for_tests_in(name)) {
            return Some(test);
        }
        if self.ci_runs_pytest_here() {
            return Some(self.pytest());
        }
        self.folder.has("tox.ini").then(|| command("tox -e py"))
    }

    /// Picks unittest or pytest by the look of the tests in the folder `name`, if it has any.
    fn runner_for_tests_in(&self, name: &str) -> Option<Command> {
        let folder = self.folder.join(name);
        let files = folder.names().into_iter().filter(|file| is_test_file(file));
        let texts = files.take(TEST_FILES_READ).filter_map(|file| folder.text(&file));
        let texts: Vec<_> = texts.filter(|text| text.contains("def test")).collect();
        if texts.is_empty() {
            return None;
        }

        // unittest passes when it finds nothing, so every file must be of its kind.
        let is_unittest = |text: &String| text.contains("TestCase") && !text.contains("pytest");
        Some(if !texts.iter().all(is_unittest) {
            self.pytest()
        } else if name == "." || folder.has("__init__.py") {
            self.run("unittest", "")
        } else {
            self.run("unittest", &format!("discover -s {name}"))
        })
    }

    /// Whether CI runs pytest in this folder. The root of several packages may have no test of its own, and
    /// collect all of theirs.
    fn ci_runs_pytest_here(&self) -> bool {
        if !self.folder.has("pyproject.toml") {
            return false;
        }
        let ci = Ci::of(&self.folder);
        let goes_elsewhere = ci.sets("working-directory") || ci.runs(&["cd"]);
        let runs_pytest =
            |words: &Vec<&str>| words.contains(&"pytest") && !words.contains(&"install");
        !goes_elsewhere && ci.commands().iter().any(runs_pytest)
    }

    /// Finds the test command of a Django app with no `manage.py`. It needs settings, which bare
    /// `unittest` would not load.
    fn django_test(&self) -> Option<Command> {
        if !self.settings.to_lowercase().contains("django") {
            return None;
        }

        let mut test = command(&self.interpreter("django"));
        if let Some(ToxCommand { variables, arguments }) = tox::test_command(&self.folder) {
            prepend_variables(&mut test, variables);
            test.argv.extend(arguments);
            return Some(test);
        }
        let scripts = ["runtests.py", "tests/runtests.py", "run_tests.py"];
        if let Some(script) = first_existing(&self.folder, &scripts) {
            test.argv.push(script.into());
            return Some(test);
        }

        let settings = ["tests/settings.py", "tests/test_settings.py", "test_settings.py"];
        let module = module_name(first_existing(&self.folder, &settings)?);
        Some(self.run("django", &format!("test --settings={module}")))
    }

    /// Returns the command that runs the project's own runner on `files` alone.
    pub(in crate::checks) fn test_files(&self, files: Vec<String>) -> Command {
        let usual_words = self.test_command().map(|test| test.argv).unwrap_or_default();
        let uses = |module: &str| usual_words.iter().any(|word| word == module);
        if uses("manage") {
            let mut test = self.run("manage", "test");
            test.argv.extend(files.iter().map(|file| module_name(file)));
            return test;
        }
        let mut test = if uses("unittest") { self.run("unittest", "") } else { self.pytest() };
        test.argv.extend(files);
        test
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

    /// Finds the first group or extra that lists `package`.
    fn list_with(&self, package: &str) -> Option<PackageList<'_>> {
        const EXTRAS: &str = "project.optional-dependencies";
        for key in ["dependency-groups", EXTRAS] {
            let Some(toml::Value::Table(lists)) = toml_at(&self.pyproject, key) else { continue };
            for (name, packages) in lists {
                if requirements(Some(packages)).iter().any(|(listed, _)| listed == package) {
                    return Some(PackageList { is_an_extra: key == EXTRAS, name, packages });
                }
            }
        }
        None
    }

    /// Returns the flags with which uv installs `package`.
    fn uv_selection(&self, package: &str) -> String {
        match self.list_with(package) {
            Some(group) if !group.is_an_extra && !self.is_a_default_group(group.name) => {
                format!("--group {} {}", group.name, self.extras)
            }
            Some(extra) if extra.is_an_extra && self.extras.is_empty() => {
                format!("--extra {}", extra.name)
            }
            _ => self.extras.into(),
        }
    }

    /// Whether uv installs the group `name` unasked.
    fn is_a_default_group(&self, name: &str) -> bool {
        match toml_at(&self.pyproject, "tool.uv.default-groups").and_then(toml::Value::as_array) {
            Some(groups) => groups.iter().any(|group| group.as_str() == Some(name)),
            None => name == "dev",
        }
    }

    fn install(&self) -> Option<Command> {
        match &self.environment {
            PythonEnv::Uv => {
                Some(command(&format!("uv sync --frozen {}", self.uv_selection("pytest"))))
            }
            PythonEnv::Poetry => Some(self.poetry_install()),
            PythonEnv::Pdm => Some(self.pdm("sync")),
            PythonEnv::Virtual(_) | PythonEnv::System => self.pip(self.pip_arguments()),
        }
    }

    /// Lists what pip must install for the tests: the dependencies, and never the project itself.
    fn pip_arguments(&self) -> Vec<String> {
        let test_packages = self.list_with("pytest").map(|list| list.packages);
        let mut args = Vec::new();
        for list in [toml_at(&self.pyproject, "project.dependencies"), test_packages] {
            args.extend(requirements(list).into_iter().map(|(_, line)| line));
        }
        for file in requirement_files(&self.folder) {
            if file == "requirements.txt" || file.contains("test") || file.contains("dev") {
                args.extend(["-r".into(), file]);
            }
        }
        if test_packages.is_none() && self.test_command() == Some(self.pytest()) {
            args.push("pytest".into());
        }
        args
    }

    /// Returns the commands that fetch `packages`, which a manifest gained, and update the lockfile.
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
        let no_root = if self.lacks_its_package() { "--no-root" } else { "" };
        command(&format!("poetry install {} {no_root}", self.extras))
    }

    /// Whether Poetry would look for a package with the project's name, and find none.
    fn lacks_its_package(&self) -> bool {
        let text = |key| toml_at(&self.pyproject, key).and_then(toml::Value::as_str);
        let name = text("tool.poetry.name").or(text("project.name")).unwrap_or_default();
        if name.is_empty()
            || self.has("tool.poetry.packages")
            || self.has("tool.poetry.package-mode")
        {
            return false;
        }
        !has_module(&self.folder, &name.to_lowercase().replace(['-', '.'], "_"))
    }

    /// Returns PDM's command `verb`, with the extra that the tests need.
    fn pdm(&self, verb: &str) -> Command {
        // PDM installs every group for development unasked, and an extra only if it is named.
        match self.list_with("pytest") {
            Some(list) if list.is_an_extra => command(&format!("pdm {verb} -G {}", list.name)),
            _ => command(&format!("pdm {verb}")),
        }
    }

    /// Finds a test command of Hatch or nox. These make environments of their own, so they serve where
    /// the project has none.
    fn managed_test(&self) -> Option<Command> {
        if !self.uses_system_python() {
            return None;
        }
        hatch::test_command(&self.folder, &self.pyproject)
            .or_else(|| nox::test_command(&self.folder))
    }

    /// Returns the command that installs `args`, if there are any and pip may be used.
    fn pip(&self, args: Vec<String>) -> Option<Command> {
        // The system's own packages are not ours to change.
        let is_virtual = matches!(self.environment, PythonEnv::Virtual(_));
        if !is_virtual || args.is_empty() {
            return None;
        }
        let mut pip = self.run("pip", "install");
        pip.argv.extend(args);
        Some(pip)
    }

    /// Whether a manifest lists the package that `module` would come from.
    pub(in crate::checks) fn depends_on(&self, module: &str) -> bool {
        let module = module.to_lowercase().replace('_', "-");
        let names = [format!("py{module}"), format!("python-{module}"), module];
        let files = requirement_files(&self.folder).chain(["pyproject.toml".into()]);
        let lists = files
            .filter_map(|name| ManifestKind::at(&name)?.dependencies(&self.folder.text(&name)?));
        lists.flatten().any(|(name, _)| names.contains(&name.replace('_', "-")))
    }
}

/// Whether `module` is the project's own, at the top of `folder` or in its `src`.
pub(in crate::checks) fn has_module(folder: &Folder, module: &str) -> bool {
    ["", "src/"].iter().any(|home| {
        folder.has(&format!("{home}{module}")) || folder.has(&format!("{home}{module}.py"))
    })
}

/// Returns `shop.tests` for `shop/tests.py`.
fn module_name(path: &str) -> String {
    path.trim_end_matches(".py").replace('/', ".")
}

fn first_existing<'a>(folder: &Folder, paths: &[&'a str]) -> Option<&'a str> {
    paths.iter().copied().find(|path| folder.has(path))
}

/// Whether the project's Makefile, justfile or CI installs all its extras.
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
