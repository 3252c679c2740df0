//! npm, pnpm, yarn and bun.
//!
//! [`detect`] chooses which scripts of a `package.json` are checks, and which of those must pass.
//! `package` reads the manifest and finds the [`Manager`], which other parts of `checks/` need too.

mod package;

pub(in crate::checks) use package::{Manager, depends_on, manifest};
use serde_json::Value;

use super::Detected;
use crate::checks::ci::Ci;
use crate::checks::dependencies;
use crate::checks::detect::is_test;
use crate::checks::folder::Folder;
use crate::checks::runners::expects_a_report;
use crate::checks::scripts::{Scripts, is_plain_name, script_run_by};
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
/// Runners that watch even with no terminal, and the flag that stops them.
const RUN_ONCE: [(&str, &str); 2] =
    [("react-scripts test", "--watchAll=false"), ("ng test", "--watch=false")];
const BROWSER_RUNNERS: [&str; 2] = ["playwright test", "cypress run"];
/// Programs that run a task in every package of a workspace.
const ORCHESTRATORS: [&str; 2] = ["turbo", "nx"];
/// What the `test` script that `npm init` writes prints before it fails.
pub(in crate::checks) const PLACEHOLDER: &str = "Error: no test specified";
const SCRIPTS_LISTED: usize = 100;
const NAME_LENGTH: usize = 200;

/// Finds the checks among the scripts of a package, and its install.
pub(super) fn detect(folder: &Folder) -> Detected {
    let parse = |text: &str| serde_json::from_str::<serde_json::Map<_, _>>(text).map(Value::Object);
    let Some(manifest) = folder.parse("package.json", parse)? else {
        return Ok(Project::default());
    };
    let manager = Manager::of(folder);
    let scripts = Scripts::in_folder(&manifest, folder);

    let names = scripts.names().filter(|name| name.len() <= NAME_LENGTH).take(SCRIPTS_LISTED);
    let mut project = Project {
        package_manager: Some(manager.name.into()),
        package_name: manifest["name"].as_str().map(|name| truncate(name, NAME_LENGTH)),
        scripts: names.map(str::to_owned).collect(),
        ..Project::default()
    };
    if !dependencies::node(&manifest).is_empty() || manager.has_a_workspace() {
        project.install.push(manager.install());
    }

    let mut chooser = CheckChooser { project, scripts: &scripts, manager: manager.name };
    for base in BASES {
        chooser.add_family(base);
    }
    let ci = Ci::of(folder);
    let ci_commands = ci.commands();
    chooser.leave_out_browser_tests(&ci_commands);
    chooser.require_static_checks(&ci_commands);
    chooser.leave_out_workspace_tasks(&ci_commands);
    chooser.record_coverage();
    Ok(chooser.project)
}

/// Fills in a project's checks from the scripts of its package.
struct CheckChooser<'a> {
    project: Project,
    scripts: &'a Scripts,
    manager: &'static str,
}

impl CheckChooser<'_> {
    /// Adds the checks for `base` and its variants, and decides which of them must pass.
    fn add_family(&mut self, base: &str) {
        let scripts = self.scripts;
        let usable: Vec<_> = scripts
            .names()
            .filter(|name| name.split(':').next() == Some(base) && is_plain_name(name))
            .take(SCRIPTS_LISTED)
            .filter(|name| why_unfit(scripts, name).is_none())
            .collect();

        let why_base_is_unfit = why_unfit(scripts, base);
        let required = if usable.contains(&base) {
            vec![base]
        } else if why_base_is_unfit.is_some()
            && let Some(stand_in) = stand_in_for(base, &usable)
        {
            vec![stand_in]
        } else if base == "test" {
            let variants = usable.iter().copied();
            variants.filter(|name| !adds_only_coverage(scripts, name, &usable)).collect()
        } else {
            Vec::new()
        };

        if let Some(why) = why_base_is_unfit {
            self.note_replacement(base, &required, &why);
        }
        self.project.required.extend(required.into_iter().map(str::to_owned));
        for name in usable {
            self.project.checks.push(self.check(name));
        }
    }

    /// Where `test` only chains scripts that CI runs one by one, requires in its place those that need
    /// no browser.
    fn leave_out_browser_tests(&mut self, ci_commands: &[Vec<&str>]) {
        let scripts = self.scripts;
        let in_ci: Vec<_> = ci_commands.iter().filter_map(|words| script_run_by(words)).collect();
        let (browser_tests, others): (Vec<_>, Vec<_>) = scripts
            .covered_by("test", self.manager)
            .into_iter()
            .filter(|name| in_ci.contains(name))
            .partition(|name| needs_a_browser(&scripts.body(name).unwrap_or_default()));
        let has_other_tests = others.iter().any(|name| is_test(name));
        if in_ci.contains(&"test") || browser_tests.is_empty() || !has_other_tests {
            return;
        }

        self.project.required.retain(|name| name != "test" && !others.contains(&name.as_str()));
        for name in &others {
            self.require(name);
        }
        self.note_replacement("test", &others, "it needs a browser");
    }

    /// Requires the static checks that CI runs. Its other tests may need a browser, a service or
    /// another runtime.
    fn require_static_checks(&mut self, ci_commands: &[Vec<&str>]) {
        for words in ci_commands {
            let Some(name) = script_run_by(words) else { continue };
            let has_arguments = words.last() != Some(&name);
            let is_required = self.project.required.iter().any(|known| known == name);
            if has_arguments || is_required || !is_static(name) || !is_plain_name(name) {
                continue;
            }
            if self.scripts.get(name).is_some() && why_unfit(self.scripts, name).is_none() {
                self.require(name);
            }
        }
    }

    /// Where CI tests the whole workspace, stops requiring the other workspace tasks that it omits.
    fn leave_out_workspace_tasks(&mut self, ci_commands: &[Vec<&str>]) {
        let is_in_ci = |name| ci_commands.iter().any(|words| runs_in_every_package(words, name));
        if !is_in_ci("test") {
            return;
        }
        // A task that goes to every package takes in the website and the demos, which may need keys
        // or the network, or have been red for years.
        for name in ["lint", "build"] {
            let script = self.scripts.get(name).unwrap_or_default();
            let program = script.split_whitespace().next().unwrap_or_default();
            if ORCHESTRATORS.contains(&program) && !is_in_ci(name) {
                self.project.required.retain(|required| required != name);
                self.project.notes.push(format!(
                    "The script `{name}` is not required, as CI does not run it in every package."
                ));
            }
        }
    }

    /// Records, for each check, the checks that have passed once it has.
    fn record_coverage(&mut self) {
        let checks = &self.project.checks;
        for check in checks {
            let mut covered = self.scripts.covered_by(&check.name, self.manager);
            covered.retain(|name| checks.iter().any(|other| other.name == *name));
            let covered = covered.into_iter().map(str::to_owned).collect();
            self.project.coverage.insert(check.name.clone(), covered);
        }
    }

    /// Makes the script `name` the last check, and one that must pass.
    fn require(&mut self, name: &str) {
        self.project.required.push(name.to_owned());
        self.project.checks.retain(|check| check.name != name);
        self.project.checks.push(self.check(name));
    }

    /// Tells the person why `script` is no check, and which `replacements` are required instead.
    fn note_replacement(&mut self, script: &str, replacements: &[&str], why: &str) {
        let mut note = format!("The script `{script}` is left out, as {why}.");
        if !replacements.is_empty() {
            note += &format!(" The checks run `{}` instead.", replacements.join("`, `"));
        }
        self.project.notes.push(note);
    }

    /// Makes the check that runs the script `name` once.
    fn check(&self, name: &str) -> Check {
        let mut command = Command::new([self.manager, "run", name]);
        let script = self.scripts.get(name);
        if let Some((_, flag)) = RUN_ONCE.iter().find(|(watcher, _)| script == Some(watcher)) {
            if self.manager == "npm" {
                command.argv.push("--".into());
            }
            command.argv.push(flag.to_string());
        }
        Check { body: self.scripts.body(name), ..Check::new(name, command) }
    }
}

/// Finds the variant of `base`, among the `usable` scripts, that can run in its place.
fn stand_in_for<'a>(base: &str, usable: &[&'a str]) -> Option<&'a str> {
    STAND_INS.iter().find_map(|variant| {
        let stand_in = format!("{base}:{variant}");
        usable.iter().copied().find(|name| *name == stand_in)
    })
}

/// Whether the script `name` measures coverage, and one of `others` runs the same tests without.
fn adds_only_coverage(scripts: &Scripts, name: &str, others: &[&str]) -> bool {
    if !measures_coverage(scripts, name) {
        return false;
    }
    let tests = test_words(scripts, name);
    others
        .iter()
        .any(|other| !measures_coverage(scripts, other) && test_words(scripts, other) == tests)
}

fn measures_coverage(scripts: &Scripts, name: &str) -> bool {
    name.split([':', '-']).any(|word| word == "cov" || word == "coverage")
        || scripts.body(name).is_some_and(|body| body.contains("--coverage"))
}

/// Returns the programs and operands in the script `name`, which say what tests it runs.
fn test_words(scripts: &Scripts, name: &str) -> Vec<String> {
    let body = scripts.body(name).unwrap_or_default();
    shell::commands(&body)
        .into_iter()
        .filter(|words| script_run_by(words).is_none())
        .flatten()
        .filter(|word| !word.starts_with("--") && *word != "run")
        .map(str::to_owned)
        .collect()
}

/// Whether a script's `name` says that it only reads the code.
fn is_static(name: &str) -> bool {
    !name.contains("test")
        && !name.contains("coverage")
        && name.split([':', '-']).any(|word| STATIC_WORDS.contains(&word))
}

/// Whether the command `words` runs the script or the task `name` with no filter on packages.
fn runs_in_every_package(words: &[&str], name: &str) -> bool {
    let is_filtered = words.iter().any(|word| word.starts_with("--filter"));
    let is_a_task = words.contains(&name) && words.iter().any(|word| ORCHESTRATORS.contains(word));
    !is_filtered && (is_a_task || script_run_by(words) == Some(name))
}

/// Says why the script `name` cannot serve as a check, if it exists and cannot.
fn why_unfit(scripts: &Scripts, name: &str) -> Option<String> {
    if scripts.get(name)?.contains(PLACEHOLDER) {
        return Some("it is npm's placeholder, which always fails".into());
    }
    if name.split(':').any(|part| matches!(part, "watch" | "dev" | "ui" | "debug")) {
        return Some("it is meant for a person at a terminal".into());
    }
    let body = scripts.body(name)?;
    let elsewhere = scripts.in_other_packages(&body);
    if has_only_browser_tests(&elsewhere) && !runs_a_known_runner(&body) {
        return Some("it only runs another package's tests in a browser".into());
    }
    shell::unfit(&body).or_else(|| shell::unfit(&elsewhere)).map(|why| why.to_string())
}

/// Whether `project` requires tests, and all of them need a browser.
pub(in crate::checks) fn tests_only_in_a_browser(project: &Project) -> bool {
    let tests: Vec<_> = project
        .checks
        .iter()
        .filter(|check| is_test(&check.name) && project.required.contains(&check.name))
        .collect();
    !tests.is_empty()
        && tests.iter().all(|test| test.body.as_deref().is_some_and(has_only_browser_tests))
}

fn has_only_browser_tests(script: &str) -> bool {
    needs_a_browser(script) && !runs_a_known_runner(script)
}

fn needs_a_browser(script: &str) -> bool {
    BROWSER_RUNNERS.iter().any(|runner| script.contains(runner))
}

/// Whether `script` starts a test runner whose results we can read. None of those needs a browser.
fn runs_a_known_runner(script: &str) -> bool {
    let mut commands = shell::commands(script).into_iter();
    commands.any(|words| expects_a_report(&Check::new("", Command::new(words))))
}
