//! The scripts of a `package.json`, and which of them run which.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::ecosystem::node::manifest;
use super::folder::Folder;
use super::shell;

pub(super) const MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
/// Programs whose arguments are the names of scripts.
const SEQUENCERS: [&str; 5] = ["npm-run-all", "npm-run-all2", "run-s", "run-p", "concurrently"];
const COVERAGE_DEPTH: usize = 8;
const SCRIPTS_FOLLOWED: usize = 100;

const PACKAGES_READ: usize = 200;
/// These flags, and these programs, run a script of that name in other packages.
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
const ORCHESTRATORS: [&str; 5] = ["turbo", "lerna", "nx", "workspaces", "workspace"];

pub(super) struct Scripts {
    own: BTreeMap<String, String>,
    /// Where the manifest is, if other packages are to be looked for.
    folder: Option<Folder>,
}

impl Scripts {
    pub(super) fn of(manifest: &Value) -> Self {
        let scripts = manifest["scripts"].as_object().into_iter().flatten();
        let own = scripts.filter_map(|(name, text)| Some((name.clone(), text.as_str()?.into())));
        Self { own: own.collect(), folder: None }
    }

    pub(super) fn in_folder(manifest: &Value, folder: &Folder) -> Self {
        Self { folder: Some(folder.clone()), ..Self::of(manifest) }
    }

    /// The scripts that `body` runs in the packages below, as `bun run --filter '*' lint` does.
    pub(super) fn in_other_packages(&self, body: &str) -> String {
        let reaches_out = |words: &Vec<&str>| {
            goes_elsewhere(words) || words.iter().take(2).any(|it| ORCHESTRATORS.contains(it))
        };
        let is_a_runner = |words: &Vec<&str>| {
            words.first().is_some_and(|it| MANAGERS.contains(it) || ORCHESTRATORS.contains(it))
        };
        let calls: Vec<_> =
            shell::commands(body).into_iter().filter(is_a_runner).filter(reaches_out).collect();
        let Some(top) = self.folder.as_ref().filter(|_| !calls.is_empty()) else {
            return String::new();
        };
        let folders = top.two_levels_below(|name| name != "node_modules").into_iter();
        let packages: Vec<_> = folders
            .filter(|it| it.has("package.json"))
            .take(PACKAGES_READ)
            .map(|it| (manifest(&it), it))
            .collect();
        let bodies = calls.iter().flat_map(|words| {
            let is_named = |(manifest, folder): &&(Value, Folder)| {
                words
                    .iter()
                    .map(|it| it.rsplit('=').next().unwrap_or(it).trim_start_matches("./"))
                    .any(|it| manifest["name"] == it || folder.relative.as_os_str() == it)
            };
            let is_for_all = !packages.iter().any(|it| is_named(&it));
            let chosen = packages.iter().filter(move |it| is_for_all || is_named(it));
            chosen
                .flat_map(|(manifest, _)| words.iter().filter_map(|it| Self::of(manifest).body(it)))
        });
        bodies.collect::<Vec<_>>().join("\n")
    }

    /// In order.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.own.keys().map(String::as_str)
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.own.get(name).map(String::as_str)
    }

    /// All that running `name` runs: the script alone, or a labelled line for it, for its hooks
    /// and for each script that these call.
    pub(super) fn body(&self, name: &str) -> Option<String> {
        let (mut queue, mut seen) =
            (vec![self.own.get_key_value(name)?.0.as_str()], HashSet::new());
        let mut reached = Vec::new();
        while let Some(name) = queue.pop().filter(|_| reached.len() < SCRIPTS_FOLLOWED) {
            let mut called = Vec::new();
            for hook in ["pre", "", "post"] {
                if let Some((name, text)) = self.own.get_key_value(&format!("{hook}{name}"))
                    && seen.insert(name)
                {
                    reached.push((name, text));
                    called
                        .extend(shell::commands(text).iter().flat_map(|words| self.called(words)));
                }
            }
            queue.extend(called.into_iter().rev());
        }
        let labelled = reached.iter().map(|(name, text)| format!("{name}: {text}"));
        Some(match reached[..] {
            [(_, text)] => text.clone(),
            _ => labelled.collect::<Vec<_>>().join("\n"),
        })
    }

    fn called(&self, words: &[&str]) -> Vec<&str> {
        let patterns: Vec<_> = match words {
            [program, names @ ..] if SEQUENCERS.contains(program) => {
                names.iter().filter_map(|name| name.split(' ').next()).collect()
            }
            _ => script_run_by(words).into_iter().collect(),
        };
        let matching = |pattern| self.names().filter(move |name| matches(pattern, name));
        patterns.into_iter().flat_map(matching).collect()
    }

    /// The scripts that have passed once `name` has, itself included. Only a plain chain of
    /// `MANAGER run NAME && …` proves anything about its links.
    pub(super) fn covered_by<'a>(&'a self, name: &'a str, manager: &str) -> Vec<&'a str> {
        let (mut covered, mut done) = (vec![name], 0);
        for _ in 0..COVERAGE_DEPTH {
            let links = covered[done..].iter().filter_map(|name| chain(self.get(name)?, manager));
            let links: Vec<_> = links.flatten().collect();
            done = covered.len();
            for link in links {
                if !covered.contains(&link) {
                    covered.push(link);
                }
            }
        }
        covered
    }
}

/// The script of this package that a package manager's command line runs.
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

fn goes_elsewhere(words: &[&str]) -> bool {
    words.iter().any(|word| ELSEWHERE.contains(&word.split('=').next().unwrap_or(word)))
}

/// Takes a name, `npm:name`, `test:*`, or pnpm's `/^test:.*/`.
fn matches(pattern: &str, name: &str) -> bool {
    let manager = pattern.split_once(':').filter(|(manager, _)| MANAGERS.contains(manager));
    let pattern = manager.map_or(pattern, |(_, pattern)| pattern);
    match pattern.strip_prefix("/^") {
        Some(regex) => name.starts_with(regex.split(['.', '/', '(']).next().unwrap_or(regex)),
        None => {
            pattern.split_once('*').map_or(pattern == name, |(start, _)| name.starts_with(start))
        }
    }
}

fn chain<'a>(script: &'a str, manager: &str) -> Option<Vec<&'a str>> {
    let link = |call: &'a str| match call
        .split(' ')
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()[..]
    {
        [program, "run", name] if program == manager && is_plain_name(name) => Some(name),
        ["npm", "test"] if manager == "npm" => Some("test"),
        _ => None,
    };
    script.split("&&").map(link).collect()
}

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
