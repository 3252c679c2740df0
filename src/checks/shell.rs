//! A rough reading of shell text: good enough to see what it runs, and never used to run it.

use std::fmt;

use super::folder::file_name;
use crate::text::split_unquoted;

/// Words that only hand over to the program after them.
const WRAPPERS: [&str; 11] =
    ["env", "cross-env", "exec", "time", "npx", "bunx", "nyc", "c8", "then", "do", "else"];

const SHELLS: [&str; 4] = ["sh", "bash", "zsh", "dash"];
/// Programs that run a quoted argument as a script.
const SCRIPT_RUNNERS: &str = "eval concurrently cross-env-shell npm-run-all npm-run-all2 run-s \
    run-p start-server-and-test start-test firebase";
/// How many scripts within scripts are read.
const DEPTH: usize = 3;

/// The simple commands in `script`, each as its words from the program on.
pub(super) fn commands(script: &str) -> Vec<Vec<&str>> {
    commands_within(script, DEPTH)
}

/// The commands in the scripts among `words`, such as the one after `sh -c`.
pub(super) fn inline_commands<'a>(words: &[&'a str]) -> Vec<Vec<&'a str>> {
    inline_scripts(words).into_iter().flat_map(commands).collect()
}

fn commands_within(script: &str, depth: usize) -> Vec<Vec<&str>> {
    let mut commands = Vec::new();
    let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    for piece in lines.flat_map(|line| split_unquoted(line, "&|;")) {
        let words = split_unquoted(piece, " \t").into_iter().filter(|word| !word.is_empty());
        let mut words: Vec<_> = words.map(|word| word.trim_matches(['"', '\''])).collect();
        let scripts = inline_scripts(&words).into_iter().filter(|_| depth > 0);
        // A check's body labels each script with `name:`.
        let is_lead_in = |word: &&&str| {
            WRAPPERS.contains(word)
                || word.contains('=')
                || word.ends_with(':')
                || word.starts_with("--")
        };
        words.drain(..words.iter().take_while(is_lead_in).count());
        if let Some(program) = words.first_mut() {
            *program = program.trim_start_matches(['@', '-', '+', '(']);
        }
        if !matches!(words[..], [] | ["echo" | "printf", ..]) {
            commands.push(words);
        }
        commands.extend(scripts.flat_map(|script| commands_within(script, depth - 1)));
    }
    commands
}

fn inline_scripts<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let is_runner = |word: &&str| SCRIPT_RUNNERS.split(' ').any(|it| it == file_name(word));
    let is_shell = |word: &&str| SHELLS.contains(&file_name(word.trim_start_matches(['@', '-'])));
    let is_flag_c = |word: &&&str| word.starts_with('-') && word.ends_with('c');
    let mut after_shell = words.iter().skip_while(|word| !is_shell(word));
    let of_shell = after_shell.find(is_flag_c).and_then(|_| after_shell.next());
    // YAML may quote a whole line.
    let whole_line = words.iter().find(|word| !word.ends_with(':'));
    let quoted = whole_line.into_iter().chain(words.iter().skip_while(|word| !is_runner(word)));
    quoted.filter(|word| word.contains(' ')).chain(of_shell).copied().collect()
}

/// Why a script cannot serve as a check, with the words that show it.
#[derive(Debug, PartialEq)]
pub(super) enum Unfit {
    Watches(String),
    Rewrites(String),
}

impl fmt::Display for Unfit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Watches(words) => write!(formatter, "it never ends by itself (`{words}`)"),
            Self::Rewrites(words) => write!(formatter, "it rewrites files (`{words}`)"),
        }
    }
}

/// Each sign is one word, or a program and a later word.
const WATCHES: &str = "--watch, --watch=true, --watchAll, --watchAll=true, --inspect-brk, nodemon, \
    watchexec, entr, ptw, tsc -w, mocha -w, rollup -w, ava -w, vitest -w, vitest watch, \
    vitest --ui, playwright --ui, cypress open, cargo watch";
const REWRITES: &str = "--write, --fix, --apply, --apply-unsafe, --updateSnapshot, \
    --update-snapshots, automd, prettier -w, gofmt -w, goimports -w, jest -u, vitest -u, \
    vitest --update, go fmt, go get, go tidy";
/// These rewrite unless they are told only to look.
const FORMATS: &str = "black, isort, ruff format, cargo fmt, dprint fmt, deno fmt, oxfmt, rustfmt, \
    vp fmt, mix format, taplo fmt, stylua";

pub(super) fn unfit(script: &str) -> Option<Unfit> {
    commands(script).iter().find_map(|words| {
        let has = |word: &str| words.iter().any(|found| file_name(found) == word);
        let sign = |signs: &str| {
            signs.split(", ").find(|sign| sign.split(' ').all(has)).map(str::to_owned)
        };
        let only_looks = [
            "--check",
            "--check-only",
            "--check-formatted",
            "--list-different",
            "--diff",
            "install",
        ]
        .into_iter()
        .any(has);
        let is_off = words.windows(2).any(|pair| pair[0].starts_with("--") && pair[1] == "false");
        let rewrites = sign(REWRITES).or_else(|| sign(FORMATS).filter(|_| !only_looks));
        sign(WATCHES).map(Unfit::Watches).or(rewrites.map(Unfit::Rewrites)).filter(|_| !is_off)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_starts_at_its_program() {
        let script = "test: cross-env A=1 mocha 'a' && echo done\n# note\n\t@./lint.sh | tee";
        assert_eq!(commands(script), [&["mocha", "a"][..], &["./lint.sh"], &["tee"]]);
        let script = r#"jest -t 'a|b; c' && bash -ec "make && ./x 'y z' w""#;
        let shell = ["bash", "-ec", "make && ./x 'y z' w"];
        assert_eq!(
            commands(script),
            [&["jest", "-t", "a|b; c"][..], &shell, &["make"], &["./x", "y z", "w"]]
        );
        assert!(commands("run: 'CI=1 npm ci && npm test'").contains(&vec!["npm", "test"]));
    }

    #[test]
    fn watching_and_rewriting_are_told_from_their_lookalikes() {
        for script in [
            "jest --watch",
            "a && node_modules/.bin/tsc -w",
            "cargo watch -x test",
            "concurrently 'tsc -w' a",
        ] {
            assert!(matches!(unfit(script), Some(Unfit::Watches(_))), "{script}");
        }
        for script in ["eslint . --fix", "prettier -w src", "uv run black .", "go mod tidy"] {
            assert!(matches!(unfit(script), Some(Unfit::Rewrites(_))), "{script}");
        }
        for script in [
            "vitest",
            "jest --watchAll=false",
            "ng test --watch false",
            "npm test -w api",
            "mocha --ui tdd",
            "mocha -g 'a; jest --watch' && echo 'b && eslint --fix'",
            "eslint --fix-dry-run . || echo try --fix",
            "cargo fmt -- --check",
        ] {
            assert_eq!(unfit(script), None, "{script}");
        }
    }
}
