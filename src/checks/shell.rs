//! A rough reading of shell text: good enough to see what it runs, and never used to run it.

use std::fmt;

use super::folder::file_name;

/// Words that only hand over to the program after them.
const WRAPPERS: [&str; 11] =
    ["env", "cross-env", "exec", "time", "npx", "bunx", "nyc", "c8", "then", "do", "else"];

/// The simple commands in `script`, each as its words from the program on.
pub(super) fn commands(script: &str) -> Vec<Vec<&str>> {
    let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    let pieces = lines.flat_map(|line| line.split(['&', '|', ';']));
    let commands = pieces.map(|piece| {
        let words = piece.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        // A check's body labels each script with `name:`.
        let is_lead_in = |word: &&str| {
            WRAPPERS.contains(word)
                || word.contains('=')
                || word.ends_with(':')
                || word.starts_with("--")
        };
        let mut words: Vec<_> = words.skip_while(is_lead_in).collect();
        if let Some(program) = words.first_mut() {
            *program = program.trim_start_matches(['@', '-', '+', '(']);
        }
        words
    });
    commands.filter(|words| !matches!(words[..], [] | ["echo" | "printf", ..])).collect()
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
const FORMATS: &str = "black, isort, ruff format, cargo fmt, dprint fmt, deno fmt";

pub(super) fn unfit(script: &str) -> Option<Unfit> {
    commands(script).iter().find_map(|words| {
        let has = |word: &str| words.iter().any(|found| file_name(found) == word);
        let sign = |signs: &str| {
            signs.split(", ").find(|sign| sign.split(' ').all(has)).map(str::to_owned)
        };
        let only_looks = ["--check", "--check-only", "--diff", "install"].into_iter().any(has);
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
    }

    #[test]
    fn watching_and_rewriting_are_told_from_their_lookalikes() {
        for script in ["jest --watch", "a && node_modules/.bin/tsc -w", "cargo watch -x test"] {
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
            "eslint --fix-dry-run . || echo try --fix",
            "cargo fmt -- --check",
        ] {
            assert_eq!(unfit(script), None, "{script}");
        }
    }
}
