//! The man page and the completions.

use crate::support::{Ran, Sandbox};

/// The first word of each line under `heading` in a command's help.
fn listed(help: &str, heading: &str) -> Vec<String> {
    let lines = help.lines().skip_while(|line| *line != heading).skip(1);
    let lines = lines.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    lines.filter_map(|line| line.split_whitespace().next()).map(str::to_owned).collect()
}

#[test]
fn the_man_page_has_every_command_with_its_flags() {
    let sandbox = Sandbox::empty();
    let page = sandbox.run(&["man"], "").exits(0).stdout.replace("\\-", "-");
    let flag = regex::Regex::new(r"(?m)^ {6}(--[a-z-]+)").unwrap();
    let mut waiting = vec![String::new()];
    let mut flags = 0;
    while let Some(command) = waiting.pop() {
        let words: Vec<_> = command.split_whitespace().chain(["--help"]).collect();
        let mut help = sandbox.run(&words, "").exits(0).stdout.clone();
        if command.is_empty() {
            help += &sandbox.run(&["help", "node"], "").stdout;
        }
        let inner = listed(&help, "Commands:").into_iter().filter(|name| name != "help");
        waiting.extend(inner.map(|name| format!("{command} {name}")));
        let heading = match command.as_str() {
            "" => ".SH OPTIONS".into(),
            _ => format!(".SH \"DEV-AGENT{}\"", command.to_uppercase()),
        };
        let section = page.split(&heading).nth(1).expect(&heading).split("\n.SH ").next().unwrap();
        for found in flag.captures_iter(&help) {
            assert!(section.contains(&found[1]), "{heading} lacks {}", &found[1]);
            flags += 1;
        }
    }
    assert!(flags > 50);
}

#[test]
fn completions_expect_a_command_as_the_first_word() {
    let sandbox = Sandbox::empty();
    sandbox
        .run(&["completions", "zsh"], "")
        .exits(0)
        .says("case $line[1] in")
        .never_says("$line[3]");
    let script = sandbox.beside("script", &sandbox.run(&["completions", "bash"], "").stdout);
    let complete = r#". "$0"; COMP_WORDS=(dev-agent "$@"); COMP_CWORD=$#
        function=$(complete -p dev-agent); function=${function#*-F }
        ${function%% *} dev-agent "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"; echo "${COMPREPLY[@]}""#;
    for (words, expected) in [
        (&["deli"][..], "deliver"),
        (&["flow", "ch"], "check"),
        (&["flow", "run", "--unatt"], "--unattended"),
        (&["demo", "--flow", "sta"], "staged-team"),
        (&[".", "Fix", "--orch"], "--orchestrate"),
    ] {
        let output = sandbox.command("bash").args(["-c", complete, &script]).args(words).output();
        assert_eq!(Ran::from(output.unwrap()).stdout.trim(), expected, "{words:?}");
    }
}

#[test]
fn words_that_are_no_command_are_answered_with_the_one_that_was_meant() {
    let sandbox = Sandbox::with_bug();
    for (words, code, advice) in [
        (&["fix the cart"][..], 2, "use `dev-agent run 'fix the cart'`"),
        (&["fix", "the", "cart"], 1, "use `dev-agent run 'fix the cart'`"),
        (&["status"], 2, "Did you mean `dev-agent inbox`?"),
        (&["docter"], 2, "Did you mean `dev-agent doctor`?"),
        (&["rnu", "fix it"], 1, "Did you mean `dev-agent run 'fix it'`?"),
        (&["."], 2, "no task follows it"),
        (&["run", "x", "--agent", "codex"], 2, "give --worker"),
        (&["xyzzy"], 2, "`dev-agent --help` lists the commands"),
        (&[".", "fix the cart"], 1, "--provider rules (the default for `dev-agent run TASK`)"),
    ] {
        sandbox.run(words, "").exits(code).says(advice);
    }
    let help = sandbox.run(&["--help"], "").stdout;
    assert_eq!(listed(&help, "Commands:")[..3], ["run", "deliver", "prove"]);
}

#[test]
fn the_node_tools_form_has_three_lines_of_the_help_and_its_flags_have_their_own() {
    let sandbox = Sandbox::empty();
    let help = sandbox.run(&["--help"], "").stdout;
    let last_paragraph = help.rsplit("\n\n").next().unwrap();
    assert_eq!(last_paragraph.lines().count(), 3);
    assert!(last_paragraph.contains("dev-agent help node") && !help.contains("--no-trace"));
    sandbox.run(&["help", "node"], "").exits(0).says("--no-trace").says("--worker-model");
}
