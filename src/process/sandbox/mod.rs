//! The sandbox that checks, installs and a workflow's commands run in.
//!
//! A [`Sandbox`] is what holds for a project. For each command it gives an [`Enclosure`] of plain
//! paths, which the command's keeper applies with Landlock on Linux and Seatbelt on macOS.

mod caches;
mod enclosure;
#[cfg(target_os = "linux")]
mod landlock;
mod paths;
mod purpose;
mod refusal;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
mod stores;

use std::io;
use std::path::{Path, PathBuf};

pub(super) use self::enclosure::Enclosure;
#[cfg(target_os = "linux")]
use self::landlock as system;
use self::paths::{expanded, home, make_if_missing, real, real_paths, shortened};
pub(crate) use self::purpose::Purpose;
#[cfg(target_os = "macos")]
use self::seatbelt as system;
pub(super) use self::system::spawn;
use super::Environment;
use crate::files::Scratch;
use crate::protocol::{Command, CommandReport, Grant, SandboxRules, SetupFault};

/// The variable that tells a keeper the enclosure of its command. The command does not inherit it.
pub(super) const ENCLOSURE_VARIABLE: &str = "DEV_AGENT_ENCLOSURE";
/// Folders that every program takes for scratch space.
const SHARED_TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/private/var/folders"];
/// How the names of the variables start that tell a package manager about its registry.
const REGISTRY_SETTINGS: &str = "NPM_ NODE_AUTH_ YARN_ PNPM_ BUN_ COREPACK_ PIP_ UV_ POETRY_ PDM_ \
    HATCH_ CARGO_REGISTR GOPROXY GOAUTH BUNDLE_ GEM_ COMPOSER_ HEX_ MAVEN_ ORG_GRADLE_ NUGET_ PUB_ \
    ARTIFACTORY_ CODEARTIFACT_ NEXUS_";

/// What confines the commands of one project.
#[derive(Debug)]
pub(crate) struct Sandbox {
    /// What the settings and the person have allowed.
    pub(crate) rules: SandboxRules,
    /// The names of the variables that hold a secret.
    pub(crate) secrets: Vec<String>,
    /// The variables and stores that tests are right to be skipped without.
    pub(crate) not_needed: Vec<PathBuf>,
    /// The top of the person's checkout.
    pub(crate) checkout: PathBuf,
    /// The folder of our own runs.
    pub(crate) state: PathBuf,
    /// False where the system cannot confine files. Variables are withheld all the same.
    pub(crate) confines_files: bool,
}

/// All that one command needs to start in the sandbox, and to have its failure understood.
pub(super) struct Confined {
    pub(super) environment: Environment,
    enclosure: Option<Enclosure>,
    withheld: Vec<String>,
    _temporary: Scratch,
}

/// Says why files cannot be confined for the project in `checkout`, if they cannot.
pub(crate) fn why_unconfined(checkout: &Path) -> Option<String> {
    if home().starts_with(checkout) {
        return Some("the project's folder holds your home folder".into());
    }
    system::lacks(checkout)
}

impl Sandbox {
    /// The variables and the credential stores that exist, and that a check may need and not get.
    pub(crate) fn withheld(&self, environment: &Environment) -> Vec<Grant> {
        let variables = self.withheld_variables(Purpose::Check);
        let mut withheld: Vec<_> = variables.into_iter().map(Grant::Variable).collect();
        if self.confines_files {
            withheld.extend(self.withheld_stores(environment));
        }
        withheld
            .retain(|grant| !self.not_needed.iter().any(|name| name == Path::new(grant.subject())));
        withheld
    }

    /// The credential stores that exist, and that the rules do not open.
    fn withheld_stores(&self, environment: &Environment) -> Vec<Grant> {
        let mut opened = real_paths(&self.rules.read);
        opened.extend(real_paths(&self.rules.write));
        let mut grants = Vec::new();
        for store in stores::named(environment) {
            if store.exists() && !opened.iter().any(|path| real(&store).starts_with(path)) {
                grants.push(Grant::Read(shortened(&store)));
            }
        }
        grants
    }

    /// Gets ready to run `command` in the folder `dir`.
    pub(super) fn confine(
        &self,
        command: &Command,
        dir: &Path,
        environment: &Environment,
        purpose: Purpose,
    ) -> io::Result<Confined> {
        // A short path, since that of a socket in it may have only about 100 bytes.
        let temporary = Scratch::new(&std::env::temp_dir(), "dev-agent-")?;
        let withheld = self.withheld_variables(purpose);
        let mut environment = environment.clone().passing(&self.rules.env);
        for name in &withheld {
            environment = environment.without(name);
        }

        let mut applied_enclosure = None;
        if self.confines_files {
            let mut enclosure =
                self.enclosure(command, dir, &environment, purpose, temporary.path());
            if purpose == Purpose::Check {
                environment = stores::hide_npms_login(command, &mut enclosure, environment)?;
            }
            environment = with_tool_workarounds(environment, &enclosure);
            environment = environment.with(ENCLOSURE_VARIABLE, serde_json::to_string(&enclosure)?);
            applied_enclosure = Some(enclosure);
        }

        let environment = environment.with("TMPDIR", temporary.path());
        Ok(Confined { environment, enclosure: applied_enclosure, withheld, _temporary: temporary })
    }

    fn withheld_variables(&self, purpose: Purpose) -> Vec<String> {
        let is_for_a_registry = |name: &str| {
            let name = name.to_ascii_uppercase();
            REGISTRY_SETTINGS.split(' ').any(|start| name.starts_with(start))
        };
        let mut names = self.secrets.clone();
        names.retain(|name| !self.rules.env.contains(name));
        if purpose == Purpose::Install {
            names.retain(|name| !is_for_a_registry(name));
        }
        names
    }

    fn enclosure(
        &self,
        command: &Command,
        dir: &Path,
        environment: &Environment,
        purpose: Purpose,
        temporary: &Path,
    ) -> Enclosure {
        for path in &self.rules.write {
            make_if_missing(&expanded(path));
        }
        let mut write = real_paths(&self.rules.write);
        write.extend(environment.writable.iter().map(|path| real(path)));
        write.extend(caches::of(command, dir, environment, purpose).iter().map(|path| real(path)));
        write.extend(self.shared_temporary());
        write.push(temporary.to_owned());

        let mut read = real_paths(&self.rules.read);
        read.extend(environment.readable.iter().map(|path| real(path)));
        read.push(real(&self.checkout));

        let mut hidden = stores::hidden(environment, purpose);
        hidden.push(real(&self.state));
        Enclosure { write, read, hidden, temporary: temporary.to_owned() }
    }

    /// The system's temporary folders that hold nothing which is to be protected.
    fn shared_temporary(&self) -> Vec<PathBuf> {
        let protected = [home(), real(&self.checkout), real(&self.state)];
        let mut folders = SHARED_TEMPORARY.map(|folder| real(Path::new(folder))).to_vec();
        folders.retain(|folder| !protected.iter().any(|path| path.starts_with(folder)));
        folders
    }
}

/// Sets the variables of the tools that would otherwise fail in `enclosure`, or get out of it.
fn with_tool_workarounds(mut environment: Environment, enclosure: &Enclosure) -> Environment {
    // Java ignores `TMPDIR`. It announces this option, so it is set only where it is needed.
    if !enclosure.may_write(Path::new("/tmp")) {
        let option = format!("\"-Djava.io.tmpdir={}\"", enclosure.temporary.display());
        environment = environment.with_one_more("JAVA_TOOL_OPTIONS", &option);
    }
    // A daemon that the person has started would run the tests outside the sandbox.
    environment = environment.with_one_more("GRADLE_OPTS", "-Dorg.gradle.daemon=false");
    // Chromium does not start without a folder for its crash reports.
    environment.with("CHROME_CONFIG_HOME", &enclosure.temporary)
}

impl Confined {
    /// Marks a failure that was the sandbox's doing, or that may have been.
    pub(super) fn explain(&self, report: &mut CommandReport) {
        if !matches!(report.exit.code(), Some(1..)) {
            return;
        }
        let mut grants = refusal::named_variables(&report.output, &self.withheld);
        if let Some(enclosure) = &self.enclosure {
            let denials = refusal::denials(&report.output, enclosure);
            grants.extend(denials.grants);
            report.was_denied = denials.has_one_without_a_path;
        }
        if !grants.is_empty() {
            report.setup_fault = Some(SetupFault::refusal(grants));
        }
    }
}
