//! The installs that a change to a manifest calls for.

use std::path::Path;

use super::dependencies::ManifestKind;
use super::ecosystem::command;
use super::ecosystem::node::Manager;
use super::ecosystem::python::Python;
use super::folder::Folder;
use super::{Side, Texts};
use crate::protocol::{Changes, Command, Install, RepoConfig};
use crate::text::{file::normalize, is_test_path};

/// Returns one install for each project whose dependencies changed, in the order to run them.
pub(crate) fn installs(
    root: &Path,
    changes: &Changes,
    texts: &Texts<'_>,
    config: &RepoConfig,
) -> Vec<Install> {
    let mut installs: Vec<Install> = Vec::new();
    for path in changes.paths() {
        // A manifest among the tests is a fixture.
        if path.rsplit_once('/').is_some_and(|(folder, _)| is_test_path(folder)) {
            continue;
        }
        let Some(manifest) = ManifestKind::at(path) else { continue };
        let Some(packages) = new_packages(manifest, path, texts) else { continue };

        let folder = Folder::new(root).join(project_folder(path));
        let commands = update_commands(manifest, &folder, &packages);
        // `setup` is mostly frozen, as `npm ci` is, so it serves only where nothing else is known.
        let commands = if commands.is_empty() { config.setup.clone() } else { commands };
        for command in commands {
            match installs.iter_mut().find(|known| known.command == command) {
                Some(known) => known.packages.extend(packages.clone()),
                None => installs.push(Install { command, packages: packages.clone() }),
            }
        }
    }
    installs
}

/// Lists the new and changed packages in the manifest at `path`, which are none if some were only
/// removed. Returns `None` if its dependencies are the same.
fn new_packages(manifest: ManifestKind, path: &str, texts: &Texts<'_>) -> Option<Vec<String>> {
    let dependencies_on = |side| manifest.dependencies(&normalize(&texts(side, path)?));
    let old = dependencies_on(Side::Old).unwrap_or_default();
    let new = dependencies_on(Side::New)?;
    if old == new {
        return None;
    }
    Some(new.difference(&old).map(|(_, entry)| entry.clone()).collect())
}

fn project_folder(manifest: &str) -> &Path {
    let folder = Path::new(manifest).parent().unwrap_or(Path::new(""));
    match folder.parent() {
        Some(parent) if folder.ends_with("requirements") => parent,
        _ => folder,
    }
}

fn update_commands(manifest: ManifestKind, folder: &Folder, packages: &[String]) -> Vec<Command> {
    let commands = match manifest {
        ManifestKind::Node => return vec![Manager::of(folder).update()],
        ManifestKind::Cargo => vec![command("cargo fetch")],
        ManifestKind::Go => vec![command("go mod tidy")],
        ManifestKind::Pyproject | ManifestKind::Requirements => Python::of(folder).update(packages),
    };
    commands
        .into_iter()
        .map(|command| Command { dir: folder.relative.clone(), ..command })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::folder::fixture;
    use crate::protocol::{ChangeKind, FileChange};

    /// Each install as `DIR$ COMMAND: PACKAGES`.
    fn after(path: &str, old: &str, new: &str, others: &[(&str, &str)]) -> Vec<String> {
        let root = fixture(&[others, &[(path, new), (".git/HEAD", "")]].concat());
        let change =
            FileChange { path: path.into(), kind: ChangeKind::Modified, added: 1, removed: 1 };
        let changes = Changes { files: vec![change], ..Changes::default() };
        let texts = |side, _: &str| Some(if side == Side::Old { old } else { new }.to_owned());
        let installs = installs(root.path(), &changes, &texts, &RepoConfig::default());
        let line = |Install { command, packages }| {
            format!("{}$ {command}: {}", command.dir.display(), packages.join(", "))
        };
        installs.into_iter().map(line).collect()
    }

    #[test]
    fn each_ecosystem_updates_its_lockfile_and_names_the_packages() {
        let old = r#"{"dependencies": {"a": "1"}}"#;
        let new = r#"{"dependencies": {"a": "2", "b": "1"}}"#;
        assert_eq!(
            after("package.json", old, new, &[("package-lock.json", "")]),
            ["$ npm install: a@2, b@1"]
        );
        assert_eq!(
            after(
                "api/package.json",
                new,
                old,
                &[("pnpm-lock.yaml", ""), ("pnpm-workspace.yaml", "")]
            ),
            ["$ pnpm install --no-frozen-lockfile: a@1"]
        );
        assert_eq!(
            after("a/Cargo.toml", "", "[target.'cfg(unix)'.dependencies]\nb = '1'", &[]),
            ["a$ cargo fetch: b = \"1\""]
        );
        assert_eq!(
            after("go.mod", "go 1.22", "go 1.23\nrequire (\n\ta.io/b v1.0.0 // indirect\n)", &[]),
            ["$ go mod tidy: a.io/b@v1.0.0"]
        );
        assert_eq!(
            after("pyproject.toml", "", "[project]\ndependencies = ['a>=1']", &[("uv.lock", "")]),
            ["$ uv sync: a>=1"]
        );
        assert_eq!(
            after(
                "requirements/dev.txt",
                "a",
                "a\n# b\n-e .\nc==1 # why",
                &[(".venv/bin/python", "")]
            ),
            ["$ .venv/bin/python -m pip install c==1: c==1"]
        );
    }

    #[test]
    fn other_changes_call_for_none() {
        let old = r#"{"dependencies": {"a": "1", "b": "1"}}"#;
        for new in
            ["\u{feff}{\"version\": \"2\",\r\n\"dependencies\": {\"b\": \"1\", \"a\": \"1\"}}", "{"]
        {
            assert!(after("package.json", old, new, &[]).is_empty(), "{new}");
        }
        assert!(after("test/fixtures/package.json", "{}", old, &[]).is_empty());
    }
}
