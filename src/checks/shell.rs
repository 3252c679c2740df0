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

/// Splits `script` into simple commands, each as its words from the program on.
pub(super) fn commands(script: &str) -> Vec<Vec<&str>> {
    commands_within(script, DEPTH)
}

/// Returns the commands in the scripts among `words`, such as the one after `sh -c`.
pub(super) fn inline_commands<'a>(words: &[&'a str]) -> Vec<Vec<&'a str>> {
    inline_scripts(words).into_iter().flat_map(commands).collect()
}

fn commands_within(script: &str, depth: usize) -> Vec<Vec<&str>> {
    let mut commands = Vec::new();
    let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    for piece in lines.flat_map(|line| split_unquoted(line, "&|;")) {
        let words = split_unquoted(piece, " \t").into_iter().filter(|word| !word.is_empty());
        let words: Vec<_> = words.map(|word| word.trim_matches(['"', '\''])).collect();

        let command = from_the_program_on(&words);
        if !matches!(command[..], [] | ["echo" | "printf", ..]) {
            commands.push(command);
        }
        if depth > 0 {
            for inner in inline_scripts(&words) {
                commands.extend(commands_within(inner, depth - 1));
            }
        }
    }
    commands
}

/// Drops the wrappers, variables and labels before a command's program, and make's marks on it.
fn from_the_program_on<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let mut command: Vec<_> = words.iter().copied().skip_while(|word| is_a_prefix(word)).collect();
    if let Some(program) = command.first_mut() {
        *program = program.trim_start_matches(['@', '-', '+', '(']);
    }
    command
}

fn is_a_prefix(word: &str) -> bool {
    WRAPPERS.contains(&word) || word.contains('=') || is_a_label(word) || word.starts_with("--")
}

/// Whether `word` is a label, such as the `name:` that a check's body puts before each script.
fn is_a_label(word: &str) -> bool {
    word.ends_with(':')
}

/// Picks the words of a command that are scripts themselves.
fn inline_scripts<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let mut scripts = Vec::new();
    // A whole line may be in quotes.
    scripts.extend(words.iter().copied().find(|word| !is_a_label(word)));
    scripts.extend(words.iter().copied().skip_while(|word| !is_a_script_runner(word)));
    scripts.retain(|word| word.contains(' '));
    scripts.extend(script_given_to_a_shell(words));
    scripts
}

fn is_a_script_runner(word: &str) -> bool {
    SCRIPT_RUNNERS.split(' ').any(|runner| runner == file_name(word))
}

/// Returns the word after a shell's `-c`, which may be joined to other flags, as in `-ec`.
fn script_given_to_a_shell<'a>(words: &[&'a str]) -> Option<&'a str> {
    let is_a_shell = |word: &str| SHELLS.contains(&file_name(word.trim_start_matches(['@', '-'])));
    let mut rest = words.iter().copied().skip_while(|word| !is_a_shell(word));
    rest.find(|word| word.starts_with('-') && word.ends_with('c'))?;
    rest.next()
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

/// The signs of a command that watches. Each sign is one word, or a program and a later word.
const WATCHES: &str = "--watch, --watch=true, --watchAll, --watchAll=true, --inspect-brk, nodemon, \
    watchexec, entr, ptw, tsc -w, mocha -w, rollup -w, ava -w, vitest -w, vitest watch, \
    vitest --ui, playwright --ui, cypress open, cargo watch";
const REWRITES: &str = "--write, --fix, --apply, --apply-unsafe, --updateSnapshot, \
    --update-snapshots, automd, prettier -w, gofmt -w, goimports -w, jest -u, vitest -u, \
    vitest --update, go fmt, go get, go tidy";
/// These rewrite unless they are told only to look.
const FORMATS: &str = "black, isort, ruff format, cargo fmt, dprint fmt, deno fmt, oxfmt, rustfmt, \
    vp fmt, mix format, taplo fmt, stylua";

/// With one of these, a formatter changes nothing.
const ONLY_LOOKS: [&str; 6] =
    ["--check", "--check-only", "--check-formatted", "--list-different", "--diff", "install"];

/// Says why `script` cannot serve as a check, if it watches or rewrites files.
pub(super) fn unfit(script: &str) -> Option<Unfit> {
    commands(script).iter().find_map(|words| unfit_command(words))
}

fn unfit_command(words: &[&str]) -> Option<Unfit> {
    let turns_a_flag_off =
        words.windows(2).any(|pair| pair[0].starts_with("--") && pair[1] == "false");
    if turns_a_flag_off {
        return None;
    }
    if let Some(sign) = first_sign(WATCHES, words) {
        return Some(Unfit::Watches(sign));
    }
    if let Some(sign) = first_sign(REWRITES, words) {
        return Some(Unfit::Rewrites(sign));
    }
    if ONLY_LOOKS.iter().any(|flag| has_word(words, flag)) {
        return None;
    }
    first_sign(FORMATS, words).map(Unfit::Rewrites)
}

/// Finds the first of `signs` whose words are all in the command `words`.
fn first_sign(signs: &str, words: &[&str]) -> Option<String> {
    let sign = signs.split(", ").find(|sign| sign.split(' ').all(|word| has_word(words, word)))?;
    Some(sign.to_owned())
}

/// Whether the command `words` has `word`. A program may be given by its path.
pub(super) fn has_word(words: &[&str], word: &str) -> bool {
    words.iter().any(|candidate| file_name(candidate) == word)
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
