//! What a manifest depends on.

use std::collections::BTreeSet;

use serde_json::Value;

use super::folder::{toml_at, toml_table};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ManifestKind {
    Node,
    Cargo,
    Pyproject,
    Requirements,
    Go,
}

/// A package's name, and all that the manifest says of it.
pub(crate) type Dependencies = BTreeSet<(String, String)>;

impl ManifestKind {
    pub(crate) fn at(path: &str) -> Option<Self> {
        let mut parts = path.rsplit('/');
        Some(match parts.next()? {
            "package.json" => Self::Node,
            "Cargo.toml" => Self::Cargo,
            "pyproject.toml" => Self::Pyproject,
            "go.mod" => Self::Go,
            name if !name.ends_with(".txt") => return None,
            name if name.contains("requirements") => Self::Requirements,
            _ if parts.next()? == "requirements" => Self::Requirements,
            _ => return None,
        })
    }

    /// `None` if `text` is malformed.
    pub(crate) fn dependencies(self, text: &str) -> Option<Dependencies> {
        Some(match self {
            Self::Node => node(&serde_json::from_str(text).ok()?),
            Self::Cargo => cargo(&toml_table(text).ok()?),
            Self::Pyproject => pyproject(&toml_table(text).ok()?),
            Self::Requirements => text.lines().filter_map(requirement).collect(),
            Self::Go => go(text),
        })
    }
}

pub(super) fn node(manifest: &Value) -> Dependencies {
    let lists = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
    let entries = lists.into_iter().filter_map(|list| manifest[list].as_object()).flatten();
    let entry = |(name, version): (&String, &Value)| {
        (name.clone(), format!("{name}@{}", version.as_str().unwrap_or_default()))
    };
    entries.map(entry).collect()
}

fn cargo(manifest: &toml::Table) -> Dependencies {
    let scopes = children(manifest.get("target")).chain(manifest.get("workspace"));
    let scopes = scopes.filter_map(toml::Value::as_table).chain([manifest]);
    let lists = ["dependencies", "dev-dependencies", "build-dependencies"];
    scopes.flat_map(|scope| lists.map(|list| scope.get(list))).flat_map(named_entries).collect()
}

fn pyproject(manifest: &toml::Table) -> Dependencies {
    let at = |key| toml_at(manifest, key);
    let lists = ["project.optional-dependencies", "dependency-groups"].map(at);
    let lists = lists.into_iter().flat_map(children).map(Some);
    let lists = lists.chain(["project.dependencies", "tool.uv.dev-dependencies"].map(at));
    let groups = children(at("tool.poetry.group")).map(|group| group.get("dependencies"));
    let poetry = groups.chain(["tool.poetry.dependencies", "tool.poetry.dev-dependencies"].map(at));
    lists.flat_map(requirements).chain(poetry.flat_map(named_entries)).collect()
}

/// The packages in a TOML array of Python requirements.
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

fn go(text: &str) -> Dependencies {
    let module = |line: &str| {
        let mut words = line.split_whitespace().skip_while(|word| *word == "require");
        let (name, version) = (words.next()?, words.next()?);
        (name.contains('.') && version.starts_with('v'))
            .then(|| (name.into(), format!("{name}@{version}")))
    };
    text.lines().filter_map(module).collect()
}

fn children(table: Option<&toml::Value>) -> impl Iterator<Item = &toml::Value> {
    table.and_then(toml::Value::as_table).into_iter().flat_map(toml::Table::values)
}

fn named_entries(table: Option<&toml::Value>) -> impl Iterator<Item = (String, String)> {
    let entries = table.and_then(toml::Value::as_table).into_iter().flatten();
    entries.map(|(name, value)| (name.clone(), format!("{name} = {value}")))
}
