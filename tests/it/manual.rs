//! The manual holds together, and says what the binary does.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::Sandbox;

const INTRODUCTION: &str = "# Command reference

This is the output of `--help`, with each group of flags given once. `UPDATE_REFERENCE=1 cargo test reference` writes it again.
";

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let paths = paths.chain([root().join("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The help of the command that `words` name, and of each one under it.
fn helps(sandbox: &Sandbox, words: &[&str]) -> String {
    let help = sandbox.run(&[words, &["--help"]].concat(), "").exits(0).stdout.clone();
    let title = [&["dev-agent"], words].concat().join(" ");
    let mut text = format!("\n## `{title}`\n\n```text\n{help}```\n");
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = listed.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    for name in
        listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help")
    {
        text += &helps(sandbox, &[words, &[name]].concat());
    }
    text
}

/// Names a group of flags that an earlier command has shown, and leaves out `--help` itself.
fn without_repeats(helps: &str) -> String {
    let noise =
        Regex::new(r"(?m)^ +(-h, --help|help) .*\n|\nOptions:\n +-h, --help .*\n(```)").unwrap();
    let helps = noise.replace_all(helps, "$2");
    let mut seen = HashSet::new();
    let command = |text: &'_ str| {
        let (head, body) = text.split_once("```text\n").unwrap();
        let groups = body.trim_end().trim_end_matches('`').split("\n\n").map(str::trim_end);
        let (new, old): (Vec<_>, Vec<_>) =
            groups.partition(|group| group.lines().count() < 3 || seen.insert(group.to_string()));
        let old: Vec<_> = old.iter().map(|group| group.split(':').next().unwrap()).collect();
        let also = if old.is_empty() {
            String::new()
        } else {
            format!("\n\nAs above: {}", old.join(", "))
        };
        format!("\n## {head}```text\n{}{also}\n```\n", new.join("\n\n"))
    };
    helps.split("\n## ").skip(1).map(command).collect()
}

#[test]
fn the_reference_is_the_real_help() {
    let path = root().join("docs/reference.md");
    let sandbox = Sandbox::empty();
    let mut real = helps(&sandbox, &[]);
    let node_help = sandbox.run(&["help", "node"], "").stdout;
    real += &format!("\n## `dev-agent help node`\n\n```text\n{node_help}```\n");
    let real = INTRODUCTION.to_owned() + &without_repeats(&real);
    if std::env::var_os("UPDATE_REFERENCE").is_some() {
        fs::write(&path, &real).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == real,
        "run: UPDATE_REFERENCE=1 cargo test reference"
    );
}

#[test]
fn every_flag_in_an_example_is_one_that_its_command_takes() {
    let sandbox = Sandbox::empty();
    let example = Regex::new(r"dev-agent( [a-z-]+)([^`#|\n]*)").unwrap();
    let reference = helps(&sandbox, &[]);
    for (path, text) in pages() {
        for found in example.captures_iter(&text.replace("\\\n", "")) {
            let heading = format!("`dev-agent{}", &found[1]);
            let help: String =
                reference.split("\n## ").filter(|section| section.starts_with(&heading)).collect();
            let words = shlex::split(&found[2]).unwrap_or_default();
            for flag in words.iter().filter(|word| word.starts_with("--") && !help.is_empty()) {
                let flag = flag.trim_end_matches([']', '\\']);
                assert!(help.contains(flag), "{flag} in `{}` of {}", &found[0], path.display());
            }
        }
    }
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]*))?\)").unwrap();
    let anchor_of = |heading: &str| {
        let heading = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        heading.replace(
            |character: char| !character.is_alphanumeric() && !"-_".contains(character),
            "",
        )
    };
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    for (path, text) in pages() {
        let name = path.strip_prefix(root()).unwrap().display().to_string();
        assert!(
            name == "README.md" || readme.contains(&format!("]({name})")),
            "{name} is not listed"
        );
        for found in link.captures_iter(&text) {
            let target =
                if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            assert!(target.exists(), "{} in {name}", &found[0]);
            let Some(anchor) = found.get(2) else { continue };
            let target = fs::read_to_string(target).unwrap();
            let mut headings = target.lines().filter(|line| line.starts_with('#'));
            assert!(
                headings.any(|line| anchor_of(line) == anchor.as_str()),
                "{} in {name}",
                &found[0]
            );
        }
    }
}

#[test]
fn the_files_and_functions_that_the_architecture_follows_are_there() {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let row = Regex::new(r"(?m)^\| \d+ \| `([^`]+)`(?: `(\w+)`)? \|").unwrap();
    assert!(row.find_iter(&page).count() > 10);
    for found in row.captures_iter(&page) {
        let code = fs::read_to_string(root().join("src").join(&found[1])).expect(&found[1]);
        if let Some(function) = found.get(2) {
            assert!(code.contains(&format!("fn {}(", function.as_str())), "{}", &found[0]);
        }
    }
}
