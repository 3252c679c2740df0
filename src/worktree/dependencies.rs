//! Whether the dependencies that a copy has are those that its lockfile asks for.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

use super::written::files_under;
use crate::files::readable_entries;
use crate::git;
use crate::protocol::Command;

/// What npm, pnpm and Yarn write when an install is done. pnpm's state follows its other mark.
const INSTALL_MARKS: [&str; 5] = [
    ".package-lock.json",
    ".modules.yaml",
    ".pnpm-workspace-state",
    ".yarn-integrity",
    ".yarn-state.yml",
];

/// How what is installed stands to the lockfile.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Installed {
    AsLocked,
    Otherwise,
    /// Nothing is, or the tool keeps no account that can be read.
    Unknown,
}

impl Installed {
    /// Compares what the detected `install` fills with its lockfile, in the project at `root`.
    pub(crate) fn for_the_install(install: &Command, root: &Path) -> Self {
        compare(install, &root.join(&install.dir)).unwrap_or(Self::Unknown)
    }
}

fn compare(install: &Command, folder: &Path) -> Option<Installed> {
    let read = |name: &str| fs::read_to_string(folder.join(name)).ok();
    match install.argv.first()?.as_str() {
        "npm" => by_npm(&read("package-lock.json")?, &read("node_modules/.package-lock.json")?),
        "pnpm" => by_pnpm(&read("pnpm-lock.yaml")?, &read("node_modules/.pnpm/lock.yaml")?),
        _ => None,
    }
}

/// Compares npm's lockfile with its record of what it installed.
fn by_npm(locked: &str, installed: &str) -> Option<Installed> {
    let locked: Value = serde_json::from_str(locked.trim_start_matches('\u{feff}')).ok()?;
    let installed: Value = serde_json::from_str(installed).ok()?;
    for (path, package) in locked["packages"].as_object()? {
        let on_disk = &installed["packages"][path];
        let may_be_absent =
            ["optional", "devOptional", "peer"].iter().any(|kind| package[kind] == true);
        let is_right = if on_disk.is_null() {
            may_be_absent
        } else {
            on_disk["version"] == package["version"]
        };
        if path.contains("node_modules/") && !is_right {
            return Some(Installed::Otherwise);
        }
    }
    Some(Installed::AsLocked)
}

/// Compares pnpm's lockfile with the copy that it keeps, which lacks what it did not install.
fn by_pnpm(locked: &str, installed: &str) -> Option<Installed> {
    let installed: HashSet<_> = installed.lines().collect();
    let lacking: Vec<_> = locked.lines().filter(|line| !installed.contains(line)).collect();
    if lacking.is_empty() {
        return Some(Installed::AsLocked);
    }
    // Only a project's own dependencies have such a line.
    let lacks_a_direct_one = lacking.iter().any(|line| line.trim_start().starts_with("version: "));
    lacks_a_direct_one.then_some(Installed::Otherwise)
}

/// Whether `path` is a folder that a package manager fills.
pub(crate) fn holds_dependencies(path: &Path) -> bool {
    path.ends_with("node_modules") || git::is_a_virtualenv(path)
}

/// Whether a package in the `node_modules` at `folder`, from `top`, has a file that is newer than
/// its install. What a project generates there, as Prisma does in `.prisma`, is in no package.
pub(crate) fn is_patched(top: &Path, folder: &Path) -> bool {
    let marks = readable_entries(&top.join(folder)).filter(|entry| {
        INSTALL_MARKS.iter().any(|mark| entry.file_name().to_string_lossy().starts_with(mark))
    });
    let Some(installed_at) = marks.flat_map(|mark| mark.metadata()?.modified()).max() else {
        return false;
    };
    let newer = files_under(top, folder, |file| {
        file.is_file() && file.modified().is_ok_and(|time| time > installed_at)
    });
    newer.iter().any(|path| is_in_a_package(&path.to_string_lossy()))
}

fn is_in_a_package(path: &str) -> bool {
    let (_, inside) = path.rsplit_once("node_modules/").unwrap_or_default();
    !inside.starts_with('.') && inside.contains('/')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn npms_account_may_lack_only_what_is_optional() {
        let lock = |packages: Value| json!({ "packages": packages }).to_string();
        let locked = lock(json!({
            "": { "version": "1" },
            "node_modules/a": { "version": "2" },
            "node_modules/fsevents": { "version": "2", "optional": true },
        }));
        let with = |packages| by_npm(&locked, &lock(packages));
        assert_eq!(
            with(json!({ "node_modules/a": { "version": "2" } })),
            Some(Installed::AsLocked)
        );
        assert_eq!(
            with(json!({ "node_modules/a": { "version": "1" } })),
            Some(Installed::Otherwise)
        );
        assert_eq!(with(json!({})), Some(Installed::Otherwise));
        assert_eq!(by_npm("{\"lockfileVersion\": 1}", "{}"), None);
    }

    #[test]
    fn pnpms_account_is_wrong_for_certain_only_about_a_direct_dependency() {
        let locked =
            "importers:\r\n      a:\r\n        version: 2.0.0\r\npackages:\r\n  b@1.0.0:\r\n";
        assert_eq!(by_pnpm(locked, &locked.replace('\r', "")), Some(Installed::AsLocked));
        assert_eq!(by_pnpm(locked, &locked.replace("2.0.0", "1.0.0")), Some(Installed::Otherwise));
        assert_eq!(by_pnpm(locked, &locked.replace("b@1", "b@2")), None);
    }
}
