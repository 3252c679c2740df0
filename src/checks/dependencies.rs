//! What a manifest depends on.

use std::collections::BTreeSet;

use serde_json::Value;

use super::folder::{toml_at, toml_table};

/// The kinds of file whose list of dependencies we can read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ManifestKind {
    Node,
    Cargo,
    Pyproject,
    Requirements,
    Go,
}

/// A set of packages, each as its name and all that the manifest says of it.
pub(crate) type Dependencies = BTreeSet<(String, String)>;

impl ManifestKind {
    /// Tells from `path` which kind of manifest a file is, if any.
    pub(crate) fn at(path: &str) -> Option<Self> {
        let mut parts = path.rsplit('/');
        let name = parts.next()?;
        let is_about_requirements =
            name.contains("requirements") || parts.next() == Some("requirements");
        match name {
            "package.json" => Some(Self::Node),
            "Cargo.toml" => Some(Self::Cargo),
            "pyproject.toml" => Some(Self::Pyproject),
            "go.mod" => Some(Self::Go),
            _ if name.ends_with(".txt") && is_about_requirements => Some(Self::Requirements),
            _ => None,
        }
    }

    /// Reads the dependencies in a manifest's `text`, or returns `None` if it is malformed.
    pub(crate) fn dependencies(self, text: &str) -> Option<Dependencies> {
        Some(match self {
            Self::Node => node(&serde_json::from_str(text).ok()?),
            Self::Cargo => cargo(&toml_table(text).ok()?),
            Self::Pyproject => pyproject(&toml_table(text).ok()?),
            Self::Requirements => text.lines().filter_map(requirement).collect(),
            Self::Go => text.lines().filter_map(go_module).collect(),
        })
    }
}

/// Reads the dependencies of every kind in a `package.json`.
pub(super) fn node(manifest: &Value) -> Dependencies {
    let mut found = Dependencies::new();
    for list in ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"] {
        let Some(packages) = manifest[list].as_object() else { continue };
        for (name, version) in packages {
            found
                .insert((name.clone(), format!("{name}@{}", version.as_str().unwrap_or_default())));
        }
    }
    found
}

fn cargo(manifest: &toml::Table) -> Dependencies {
    let mut scopes = vec![manifest];
    scopes.extend(manifest.get("workspace").and_then(toml::Value::as_table));
    scopes.extend(children(manifest.get("target")).filter_map(toml::Value::as_table));

    let mut found = Dependencies::new();
    for scope in scopes {
        for list in ["dependencies", "dev-dependencies", "build-dependencies"] {
            found.extend(named_entries(scope.get(list)));
        }
    }
    found
}

fn pyproject(manifest: &toml::Table) -> Dependencies {
    let mut found = Dependencies::new();
    for key in ["project.dependencies", "tool.uv.dev-dependencies"] {
        found.extend(requirements(toml_at(manifest, key)));
    }
    for key in ["project.optional-dependencies", "dependency-groups"] {
        for list in children(toml_at(manifest, key)) {
            found.extend(requirements(Some(list)));
        }
    }

    for key in ["tool.poetry.dependencies", "tool.poetry.dev-dependencies"] {
        found.extend(named_entries(toml_at(manifest, key)));
    }
    for group in children(toml_at(manifest, "tool.poetry.group")) {
        found.extend(named_entries(group.get("dependencies")));
    }
    found
}

/// Reads the packages in a TOML array of Python requirements.
pub(super) fn requirements(list: Option<&toml::Value>) -> Dependencies {
    let items = list.and_then(toml::Value::as_array).into_iter().flatten();
    items.filter_map(toml::Value::as_str).filter_map(requirement).collect()
}

fn requirement(line: &str) -> Option<(String, String)> {
    let line = line.split(" #").next()?.trim().trim_end_matches([' ', '\\']);
    let name =
        line.split(|letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter)).next()?;
    name.starts_with(char::is_alphanumeric).then(|| (name.to_lowercase(), line.to_owned()))
}

/// Reads the module that a line of `go.mod` requires, if it does.
fn go_module(line: &str) -> Option<(String, String)> {
    let mut words = line.split_whitespace().skip_while(|word| *word == "require");
    let name = words.next()?;
    let version = words.next()?;
    if !name.contains('.') || !version.starts_with('v') {
        return None;
    }
    Some((name.into(), format!("{name}@{version}")))
}

fn children(table: Option<&toml::Value>) -> impl Iterator<Item = &toml::Value> {
    table.and_then(toml::Value::as_table).into_iter().flat_map(toml::Table::values)
}

fn named_entries(table: Option<&toml::Value>) -> impl Iterator<Item = (String, String)> {
    let entries = table.and_then(toml::Value::as_table).into_iter().flatten();
    entries.map(|(name, value)| (name.clone(), format!("{name} = {value}")))
}
