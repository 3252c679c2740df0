//! The scripts of a `package.json`, and which of them run which.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::ecosystem::node::manifest;
use super::folder::Folder;
use super::shell;

/// The package managers that run scripts.
pub(super) const MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
/// Programs whose arguments are the names of scripts.
const SEQUENCERS: [&str; 5] = ["npm-run-all", "npm-run-all2", "run-s", "run-p", "concurrently"];
const COVERAGE_DEPTH: usize = 8;
const SCRIPTS_FOLLOWED: usize = 100;

const PACKAGES_READ: usize = 200;
/// With one of these flags, a package manager runs a script in other packages.
const ELSEWHERE: [&str; 11] = [
    "-r",
    "--recursive",
    "--filter",
    "-F",
    "--workspaces",
    "--workspace",
    "--prefix",
    "-C",
    "--dir",
    "--cwd",
    "-ws",
];
/// These programs and subcommands run a script in other packages too.
const ORCHESTRATORS: [&str; 5] = ["turbo", "lerna", "nx", "workspaces", "workspace"];

/// The scripts of one package, by name.
pub(super) struct Scripts {
    own: BTreeMap<String, String>,
    /// Where the manifest is, if other packages are to be looked for.
    folder: Option<Folder>,
}

impl Scripts {
    /// Reads the scripts in `manifest`, without looking at any other package.
    pub(super) fn of(manifest: &Value) -> Self {
        let scripts = manifest["scripts"].as_object().into_iter().flatten();
        let own = scripts.filter_map(|(name, text)| Some((name.clone(), text.as_str()?.into())));
        Self { own: own.collect(), folder: None }
    }

    /// Reads the scripts in `manifest`, and can follow them into the packages below `folder`.
    pub(super) fn in_folder(manifest: &Value, folder: &Folder) -> Self {
        Self { folder: Some(folder.clone()), ..Self::of(manifest) }
    }

    /// Returns the scripts that `body` runs in the packages below, as `bun run --filter '*' lint` does.
    pub(super) fn in_other_packages(&self, body: &str) -> String {
        let Some(top) = &self.folder else { return String::new() };
        let mut calls = shell::commands(body);
        calls.retain(|words| runs_in_other_packages(words));
        if calls.is_empty() {
            return String::new();
        }

        let packages = Package::all_below(top);
        let mut bodies = Vec::new();
        for words in &calls {
            let is_for_all = !packages.iter().any(|package| package.is_named_in(words));
            for package in &packages {
                if is_for_all || package.is_named_in(words) {
                    let scripts = Self::of(&package.manifest);
                    bodies.extend(words.iter().filter_map(|word| scripts.body(word)));
                }
            }
        }
        bodies.join("\n")
    }

    /// Returns the scripts' names, sorted.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.own.keys().map(String::as_str)
    }

    /// Returns the script `name` as it is written.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.own.get(name).map(String::as_str)
    }

    /// Returns all that running `name` runs: the script alone, or a labelled line for it, for its hooks
    /// and for each script that these call.
    pub(super) fn body(&self, name: &str) -> Option<String> {
        if !self.own.contains_key(name) {
            return None;
        }

        let mut queue = vec![name];
        let mut seen = HashSet::new();
        let mut scripts = Vec::new();
        while scripts.len() < SCRIPTS_FOLLOWED
            && let Some(name) = queue.pop()
        {
            let mut callees = Vec::new();
            for hook in ["pre", "", "post"] {
                if let Some((name, text)) = self.own.get_key_value(&format!("{hook}{name}"))
                    && seen.insert(name)
                {
                    scripts.push((name, text));
                    for words in shell::commands(text) {
                        callees.extend(self.called_by(&words));
                    }
                }
            }
            queue.extend(callees.into_iter().rev());
        }

        if let [(_, text)] = scripts[..] {
            return Some(text.clone());
        }
        let lines: Vec<_> = scripts.iter().map(|(name, text)| format!("{name}: {text}")).collect();
        Some(lines.join("\n"))
    }

    /// Lists the scripts of this package that the command `words` runs.
    fn called_by(&self, words: &[&str]) -> Vec<&str> {
        let patterns: Vec<_> = match words {
            [program, names @ ..] if SEQUENCERS.contains(program) => {
                names.iter().filter_map(|name| name.split(' ').next()).collect()
            }
            _ => script_run_by(words).into_iter().collect(),
        };
        let mut names = Vec::new();
        for pattern in patterns {
            names.extend(self.names().filter(|name| matches(pattern, name)));
        }
        names
    }

    /// Lists the scripts that have passed once `name` has, itself included. Only a plain chain of
    /// `MANAGER run NAME && …` proves anything about its links.
    pub(super) fn covered_by<'a>(&'a self, name: &'a str, manager: &str) -> Vec<&'a str> {
        let mut covered = vec![name];
        let mut followed = 0;
        for _ in 0..COVERAGE_DEPTH {
            let chains =
                covered[followed..].iter().filter_map(|name| chain(self.get(name)?, manager));
            let links: Vec<_> = chains.flatten().collect();
            followed = covered.len();
            for link in links {
                if !covered.contains(&link) {
                    covered.push(link);
                }
            }
        }
        covered
    }
}

/// One of the other packages of a workspace.
struct Package {
    manifest: Value,
    folder: Folder,
}

impl Package {
    fn all_below(top: &Folder) -> Vec<Self> {
        top.two_levels_below(|name| name != "node_modules")
            .into_iter()
            .filter(|folder| folder.has("package.json"))
            .take(PACKAGES_READ)
            .map(|folder| Self { manifest: manifest(&folder), folder })
            .collect()
    }

    /// Whether the command `words` picks this package, by its name or by its folder.
    fn is_named_in(&self, words: &[&str]) -> bool {
        words.iter().any(|word| {
            let value = word.rsplit('=').next().unwrap_or(word).trim_start_matches("./");
            self.manifest["name"] == value || self.folder.relative.as_os_str() == value
        })
    }
}

/// Returns the script of this package that a package manager's command line runs.
pub(super) fn script_run_by<'a>(words: &[&'a str]) -> Option<&'a str> {
    let (manager, rest) = words.split_first().filter(|(first, _)| MANAGERS.contains(first))?;
    if goes_elsewhere(rest) {
        return None;
    }
    let operands: Vec<_> = rest.iter().copied().filter(|word| !word.starts_with('-')).collect();
    match (*manager, &operands[..]) {
        (_, ["run" | "run-script", name, ..]) => Some(name),
        ("npm", ["test" | "t", ..]) => Some("test"),
        ("npm", _) | ("bun", ["test" | "build", ..]) => None,
        _ => operands.first().copied(),
    }
}

fn runs_in_other_packages(words: &[&str]) -> bool {
    let Some(program) = words.first() else { return false };
    let is_a_runner = MANAGERS.contains(program) || ORCHESTRATORS.contains(program);
    let is_orchestrated = words.iter().take(2).any(|word| ORCHESTRATORS.contains(word));
    is_a_runner && (is_orchestrated || goes_elsewhere(words))
}

fn goes_elsewhere(words: &[&str]) -> bool {
    words.iter().any(|word| ELSEWHERE.contains(&word.split('=').next().unwrap_or(word)))
}

/// Whether the script `name` matches `pattern`: a name, `npm:name`, `test:*`, or pnpm's `/^test:.*/`.
fn matches(pattern: &str, name: &str) -> bool {
    let pattern = match pattern.split_once(':') {
        Some((manager, rest)) if MANAGERS.contains(&manager) => rest,
        _ => pattern,
    };
    if let Some(regex) = pattern.strip_prefix("/^") {
        let start = regex.split(['.', '/', '(']).next().unwrap_or(regex);
        name.starts_with(start)
    } else if let Some((start, _)) = pattern.split_once('*') {
        name.starts_with(start)
    } else {
        pattern == name
    }
}

/// Lists the scripts that `script` runs, if it is nothing but a chain of them joined by `&&`.
fn chain<'a>(script: &'a str, manager: &str) -> Option<Vec<&'a str>> {
    let mut links = Vec::new();
    for call in script.split("&&") {
        let words: Vec<_> = call.split(' ').filter(|word| !word.is_empty()).collect();
        match words[..] {
            [program, "run", name] if program == manager && is_plain_name(name) => links.push(name),
            ["npm", "test"] if manager == "npm" => links.push("test"),
            _ => return None,
        }
    }
    Some(links)
}

/// Whether a script's `name` is short, and has no character that a shell would treat specially.
pub(super) fn is_plain_name(name: &str) -> bool {
    name.len() <= 200
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || ":_-".contains(letter))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_body_has_the_hooks_and_every_script_reached() {
        let scripts = Scripts::of(&json!({"scripts": {
            "pretest": "yarn gen", "test": "run-s unit:*", "unit:a": "jest && npm test",
            "gen": "node gen.js", "alone": "bun test", "all": "pnpm run \"/^ge.*/\"",
        }}));
        assert_eq!(
            scripts.body("test").unwrap(),
            "pretest: yarn gen\ntest: run-s unit:*\ngen: node gen.js\nunit:a: jest && npm test"
        );
        assert_eq!(scripts.body("alone").unwrap(), "bun test");
        assert!(scripts.body("all").unwrap().ends_with("gen: node gen.js"));
        assert_eq!(scripts.body("absent"), None);
    }

    #[test]
    fn only_a_plain_chain_covers_its_links() {
        let covered = |verify: &str| {
            let scripts =
                json!({"scripts": {"verify": verify, "check": "npm test && npm run verify"}});
            Scripts::of(&scripts).covered_by("verify", "npm").join(" ")
        };
        assert_eq!(covered("npm run lint && npm run check"), "verify lint check test");
        for void in [
            "npm run lint || true",
            "npm run lint -- a",
            "pnpm run lint",
            "tsc && npm run lint",
            "npm run lint;true",
        ] {
            assert_eq!(covered(void), "verify", "{void}");
        }
    }
}
