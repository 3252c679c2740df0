//! The scripts of a `package.json`, and which of them run which.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::shell;

pub(super) const MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
/// Programs whose arguments are the names of scripts.
const SEQUENCERS: [&str; 5] = ["npm-run-all", "npm-run-all2", "run-s", "run-p", "concurrently"];
const COVERAGE_DEPTH: usize = 8;
const SCRIPTS_FOLLOWED: usize = 100;

pub(super) struct Scripts(BTreeMap<String, String>);

impl Scripts {
    pub(super) fn of(manifest: &Value) -> Self {
        let scripts = manifest["scripts"].as_object().into_iter().flatten();
        Self(
            scripts
                .filter_map(|(name, text)| Some((name.clone(), text.as_str()?.into())))
                .collect(),
        )
    }

    /// In order.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// All that running `name` runs: the script alone, or a labelled line for it, for its hooks
    /// and for each script that these call.
    pub(super) fn body(&self, name: &str) -> Option<String> {
        let (mut queue, mut seen) = (vec![self.0.get_key_value(name)?.0.as_str()], HashSet::new());
        let mut reached = Vec::new();
        while let Some(name) = queue.pop().filter(|_| reached.len() < SCRIPTS_FOLLOWED) {
            let mut called = Vec::new();
            for hook in ["pre", "", "post"] {
                if let Some((name, text)) = self.0.get_key_value(&format!("{hook}{name}"))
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
    let elsewhere =
        ["-r", "--recursive", "--filter", "-F", "--workspaces", "--workspace", "--prefix"];
    if rest.iter().any(|word| elsewhere.contains(&word.split('=').next().unwrap_or(word))) {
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
