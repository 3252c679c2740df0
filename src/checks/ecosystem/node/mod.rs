//! npm, pnpm, yarn and bun.

use serde_json::Value;

use super::{Detected, command};
use crate::checks::ci::Ci;
use crate::checks::dependencies;
use crate::checks::detect::is_test;
use crate::checks::folder::Folder;
use crate::checks::runners::expects_a_report;
use crate::checks::scripts::{MANAGERS, Scripts, is_plain_name, script_run_by};
use crate::checks::shell;
use crate::protocol::{Check, Command, Project};
use crate::text::truncate;

/// The scripts that are checks, in the order of preference. Each may have `NAME:…` variants.
const BASES: [&str; 6] = ["verify", "check", "test", "typecheck", "lint", "build"];
/// In a script's name, these say that it only reads the code, and so needs no service or secret.
const STATIC_WORDS: [&str; 7] =
    ["check", "lint", "typecheck", "types", "format", "fmt", "prettier"];
/// The variants that stand in for a script that watches or rewrites.
const STAND_INS: [&str; 3] = ["check", "ci", "run"];
const LOCKFILES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
];
/// Runners that watch even with no terminal, and the flag that stops them.
const RUN_ONCE: [(&str, &str); 2] =
    [("react-scripts test", "--watchAll=false"), ("ng test", "--watch=false")];
const BROWSER_RUNNERS: [&str; 2] = ["playwright test", "cypress run"];
pub(in crate::checks) const PLACEHOLDER: &str = "Error: no test specified";
const SCRIPTS_LISTED: usize = 100;
const NAME_LENGTH: usize = 200;

pub(in crate::checks) fn detect(folder: &Folder) -> Detected {
    let parse = |text: &str| serde_json::from_str::<serde_json::Map<_, _>>(text).map(Value::Object);
    let Some(manifest) = folder.parse("package.json", parse)? else {
        return Ok(Project::default());
    };
    let (manager, scripts) = (Manager::of(folder), Scripts::in_folder(&manifest, folder));
    let needs_install = !dependencies::node(&manifest).is_empty() || is_workspace(&manager.home);
    let names = scripts.names().filter(|name| name.len() <= NAME_LENGTH).take(SCRIPTS_LISTED);
    let mut project = Project {
        package_manager: Some(manager.name.into()),
        package_name: manifest["name"].as_str().map(|name| truncate(name, NAME_LENGTH)),
        scripts: names.map(str::to_owned).collect(),
        install: needs_install.then(|| manager.install()).into_iter().collect(),
        ..Project::default()
    };
    for base in BASES {
        add_family(&mut project, base, &scripts, manager.name);
    }
    let ci = Ci::of(folder);
    leave_out_browser_tests(&mut project, &ci, &scripts, manager.name);
    require_what_ci_does(&mut project, &ci, &scripts, manager.name);
    leave_out_what_ci_spares_the_workspace(&mut project, &ci, &scripts);
    let is_check = |name: &&str| project.checks.iter().any(|check| check.name == *name);
    let coverage = project.checks.iter().map(|check| {
        let covered = scripts.covered_by(&check.name, manager.name).into_iter().filter(is_check);
        (check.name.clone(), covered.map(str::to_owned).collect())
    });
    project.coverage = coverage.collect();
    Ok(project)
}

/// Adds the checks for `base` and its variants, and decides which of them must pass.
fn add_family(project: &mut Project, base: &str, scripts: &Scripts, manager: &str) {
    let family = scripts.names().filter(|name| name.split(':').next() == Some(base));
    let family = family.filter(|name| is_plain_name(name)).take(SCRIPTS_LISTED);
    let fit: Vec<_> = family.filter(|name| why_unfit(scripts, name).is_none()).collect();
    let why_unfit = why_unfit(scripts, base);
    let stand_in =
        STAND_INS.iter().find_map(|end| fit.iter().find(|name| **name == format!("{base}:{end}")));
    let required = match stand_in.filter(|_| why_unfit.is_some()) {
        _ if fit.contains(&base) => vec![base],
        Some(stand_in) => vec![*stand_in],
        None if base == "test" => {
            fit.iter().copied().filter(|it| !adds_only_coverage(scripts, it, &fit)).collect()
        }
        None => Vec::new(),
    };
    project.notes.extend(why_unfit.map(|why| match required[..] {
        [] => format!("The script `{base}` is left out, as {why}."),
        _ => format!("The script `{base}` gives way to `{}`, as {why}.", required.join("`, `")),
    }));
    project.required.extend(required.into_iter().map(str::to_owned));
    project.checks.extend(fit.into_iter().map(|name| check(scripts, name, manager)));
}

/// Whether the script `name` measures coverage, and one of `others` runs the same tests without.
fn adds_only_coverage(scripts: &Scripts, name: &str, others: &[&str]) -> bool {
    let body = |name: &str| scripts.body(name).unwrap_or_default();
    let measures = |name: &str| {
        name.split([':', '-']).any(|it| it == "cov" || it == "coverage")
            || body(name).contains("--coverage")
    };
    let tests = |name: &str| {
        let body = body(name);
        let commands = shell::commands(&body).into_iter().filter(|it| script_run_by(it).is_none());
        let words = commands.flatten().filter(|it| !it.starts_with("--") && *it != "run");
        words.map(str::to_owned).collect::<Vec<_>>()
    };
    measures(name) && others.iter().any(|other| !measures(other) && tests(other) == tests(name))
}

/// Where `test` only chains scripts that CI runs one by one, those that need no browser take its place.
fn leave_out_browser_tests(project: &mut Project, ci: &Ci, scripts: &Scripts, manager: &str) {
    let in_ci: Vec<_> = ci.commands().iter().filter_map(|words| script_run_by(words)).collect();
    let links = scripts.covered_by("test", manager).into_iter().filter(|it| in_ci.contains(it));
    let needs_a_browser = |name: &&str| {
        let body = scripts.body(name).unwrap_or_default();
        BROWSER_RUNNERS.iter().any(|runner| body.contains(runner))
    };
    let (in_a_browser, others): (Vec<_>, Vec<_>) = links.partition(needs_a_browser);
    if in_ci.contains(&"test") || in_a_browser.is_empty() || !others.iter().any(|it| is_test(it)) {
        return;
    }
    project.required.retain(|name| name != "test" && !others.contains(&&**name));
    project.checks.retain(|check| !others.contains(&&*check.name));
    project.required.extend(others.iter().map(|name| name.to_string()));
    project.checks.extend(others.iter().map(|name| check(scripts, name, manager)));
    project.notes.push(format!(
        "The script `test` gives way to `{}`, as it needs a browser.",
        others.join("`, `")
    ));
}

/// Only static checks are taken: CI's other tests may need a browser, a service or another runtime.
fn require_what_ci_does(project: &mut Project, ci: &Ci, scripts: &Scripts, manager: &str) {
    let is_static = |name: &str| {
        !name.contains("test")
            && !name.contains("coverage")
            && name.split([':', '-']).any(|word| STATIC_WORDS.contains(&word))
    };
    for words in ci.commands() {
        let Some(name) = script_run_by(&words).filter(|name| words.last() == Some(name)) else {
            continue;
        };
        let is_fit = || scripts.get(name).is_some() && why_unfit(scripts, name).is_none();
        let is_required = project.required.iter().any(|known| known == name);
        if is_static(name) && is_plain_name(name) && !is_required && is_fit() {
            project.required.push(name.to_owned());
            project.checks.retain(|known| known.name != name);
            project.checks.push(check(scripts, name, manager));
        }
    }
}

/// A task that goes to every package takes in the website and the demos, which may need keys or the
/// network, or have been red for years. So where CI tests the workspace, it says which tasks count.
fn leave_out_what_ci_spares_the_workspace(project: &mut Project, ci: &Ci, scripts: &Scripts) {
    let commands = ci.commands();
    let is_in_ci = |name: &str| {
        commands.iter().any(|words| {
            let is_whole = !words.iter().any(|word| word.starts_with("--filter"));
            let is_a_task = words.contains(&name) && words.iter().any(is_an_orchestrator);
            is_whole && (is_a_task || script_run_by(words) == Some(name))
        })
    };
    if !is_in_ci("test") {
        return;
    }
    for name in ["lint", "build"] {
        let script = scripts.get(name).unwrap_or_default();
        let goes_to_all =
            script.split_whitespace().next().is_some_and(|it| is_an_orchestrator(&it));
        if goes_to_all && !is_in_ci(name) {
            project.required.retain(|required| required != name);
            project.notes.push(format!(
                "The script `{name}` is not required, as CI does not run it in every package."
            ));
        }
    }
}

fn is_an_orchestrator(program: &&str) -> bool {
    ["turbo", "nx"].contains(program)
}

fn why_unfit(scripts: &Scripts, name: &str) -> Option<String> {
    if scripts.get(name)?.contains(PLACEHOLDER) {
        return Some("it is npm's placeholder, which always fails".into());
    }
    if name.split(':').any(|part| matches!(part, "watch" | "dev" | "ui" | "debug")) {
        return Some("it is meant for a person at a terminal".into());
    }
    let body = scripts.body(name)?;
    let elsewhere = scripts.in_other_packages(&body);
    if only_forwards_to_a_browser(&body, &elsewhere) {
        return Some("it only runs another package's tests in a browser".into());
    }
    shell::unfit(&body).or_else(|| shell::unfit(&elsewhere)).map(|why| why.to_string())
}

/// Whether `project` requires tests, and all of them need a browser.
pub(in crate::checks) fn tests_only_in_a_browser(project: &Project) -> bool {
    let tests = project
        .checks
        .iter()
        .filter(|check| is_test(&check.name) && project.required.contains(&check.name));
    let mut bodies = tests.map(|check| check.body.as_deref().unwrap_or_default()).peekable();
    bodies.peek().is_some() && bodies.all(|body| only_forwards_to_a_browser("", body))
}

/// Whether all that `body` does is to run the scripts `elsewhere`, and all of their tests need a browser.
fn only_forwards_to_a_browser(body: &str, elsewhere: &str) -> bool {
    let runs_other_tests = |script: &str| {
        let mut commands = shell::commands(script).into_iter();
        commands.any(|words| expects_a_report(&Check::new("", Command::new(words))))
    };
    BROWSER_RUNNERS.iter().any(|runner| elsewhere.contains(runner))
        && !runs_other_tests(body)
        && !runs_other_tests(elsewhere)
}

fn check(scripts: &Scripts, name: &str, manager: &str) -> Check {
    let mut command = Command::new([manager, "run", name]);
    if let Some((_, flag)) = RUN_ONCE.iter().find(|(text, _)| scripts.get(name) == Some(text)) {
        command.argv.extend((manager == "npm").then(|| "--".into()));
        command.argv.push(flag.to_string());
    }
    Check { body: scripts.body(name), ..Check::new(name, command) }
}

/// A package's manager, and the folder where that installs: the root of its workspace, if any.
pub(in crate::checks) struct Manager {
    pub(in crate::checks) name: &'static str,
    pub(in crate::checks) home: Folder,
}

impl Manager {
    pub(in crate::checks) fn of(folder: &Folder) -> Self {
        let name = folder.upwards().find_map(|above| declared(&above).or_else(|| locked(&above)));
        let home = folder.upwards().find(|above| locked(above).is_some() || is_workspace(above));
        let home = home.filter(is_workspace).unwrap_or_else(|| folder.clone());
        let unlocked = if home.has("pnpm-workspace.yaml") { "pnpm" } else { "npm" };
        Self { name: name.unwrap_or(unlocked), home }
    }

    /// Fetches the dependencies, and writes no lockfile.
    fn install(&self) -> Command {
        self.command(match (self.name, self.is_locked()) {
            ("npm", true) => "ci",
            ("npm", false) => "install --no-package-lock",
            ("yarn", true) if self.is_modern_yarn() => "install --immutable",
            ("yarn", false) if self.is_modern_yarn() => "install",
            (_, true) => "install --frozen-lockfile",
            ("bun", false) => "install --no-save",
            (_, false) => "install --no-lockfile",
        })
    }

    /// Fetches the dependencies, and brings the lockfile up to date if there is one.
    pub(in crate::checks) fn update(&self) -> Command {
        match self.name {
            _ if !self.is_locked() => self.install(),
            // Both freeze the lockfile by themselves where `CI` is set.
            "pnpm" => self.command("install --no-frozen-lockfile"),
            "yarn" if self.is_modern_yarn() => self.command("install --no-immutable"),
            _ => self.command("install"),
        }
    }

    fn is_locked(&self) -> bool {
        LOCKFILES.iter().any(|(file, manager)| *manager == self.name && self.home.has(file))
    }

    fn is_modern_yarn(&self) -> bool {
        let manifest = manifest(&self.home);
        let version = manifest["packageManager"].as_str().and_then(|pin| pin.strip_prefix("yarn@"));
        version.map_or_else(|| self.home.has(".yarnrc.yml"), |version| !version.starts_with("1."))
    }

    fn command(&self, args: &str) -> Command {
        Command { dir: self.home.relative.clone(), ..command(&format!("{} {args}", self.name)) }
    }
}

/// The folder's `package.json`, or null.
pub(in crate::checks) fn manifest(folder: &Folder) -> Value {
    folder
        .text("package.json")
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}

/// Whether this package, or one above it, depends on `package`.
pub(in crate::checks) fn depends_on(folder: &Folder, package: &str) -> bool {
    let mut all = folder.upwards().flat_map(|above| dependencies::node(&manifest(&above)));
    all.any(|(name, _)| name == package)
}

fn declared(folder: &Folder) -> Option<&'static str> {
    let manifest = manifest(folder);
    let name = manifest["packageManager"].as_str()?.split('@').next()?;
    MANAGERS.into_iter().find(|known| *known == name)
}

fn locked(folder: &Folder) -> Option<&'static str> {
    LOCKFILES.iter().find(|(file, _)| folder.has(file)).map(|(_, manager)| *manager)
}

fn is_workspace(folder: &Folder) -> bool {
    folder.has("pnpm-workspace.yaml") || !manifest(folder)["workspaces"].is_null()
}
