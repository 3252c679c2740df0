//! Tickets that were written by hand, each for one rule.

mod properties;
mod writer;

use super::{Ticket, title};

fn parse(text: &str) -> Result<Ticket, String> {
    Ticket::parse(text, |path| !path.contains("new"))
}

#[test]
fn front_matter_names_the_files_the_tests_and_the_checks() {
    let ticket = parse(
        "---\nfiles: [src/a.js, test/a.js, test/new.js]\ntests: ./test/b.js\n\
         check:\n  - npm test\n  - [sh, -c, a && b]\nlabels: [bug]\n---\n# Fix a\n\nSoon.\n",
    )
    .unwrap();
    assert_eq!(ticket.title, "Fix a");
    assert_eq!(ticket.checks[1].command.argv, ["sh", "-c", "a && b"]);
    assert_eq!(
        ticket.text(),
        "# Fix a\n\nSoon.\n\nFiles to change: src/a.js, test/new.js\n\n\
         Tests that must pass: test/b.js, test/a.js"
    );
}

#[test]
fn the_way_it_is_typed_changes_nothing() {
    let clean = parse("---\ntests: [a b/é.test.js]\n---\nFix").unwrap();
    for text in [
        "\n\n---  \n\nTests:\n  - 'a b/é.test.js'\n\n--- \n\nFix\n\n",
        "---\n\"tests\": \"./a b//é.test.js\" # one\ncheck:\n...\nFix",
    ] {
        assert_eq!(parse(text).unwrap(), clean, "{text}");
    }
    assert_eq!(parse("---\n---\nFix"), parse("Fix"));
    assert_eq!(title("#\u{a0}Fix\0"), "Fix");
    assert_eq!(parse("---\ntitle: Fix\n---\n").unwrap().title, "Fix");
    assert_eq!(parse("#12 is wrong\n---\nowner: x\n---").unwrap().title, "#12 is wrong");
}

#[test]
fn a_title_is_taken_as_it_was_typed() {
    for typed in ["Fix bug #12 in add", "fix: add", "[SHOP-1] Fix", "\"add\" is wrong", "`a` & *b"]
    {
        assert_eq!(parse(&format!("---\ntitle: {typed}\ntests: a\n---\n")).unwrap().title, typed);
    }
    for text in [
        "---\ntitle: 'Fix C#' # why\n---",
        "---\nTitle: Fix\n  C#\n---",
        "---\ntitle: >\n Fix C#\n---",
        "# \x1b[31mFix\x1b[0m\tC# ##",
        "**Fix C#**",
        "# Fix C#",
    ] {
        assert_eq!(parse(text).unwrap().title, "Fix C#", "{text}");
    }
}

#[test]
fn toml_front_matter_is_read_as_yaml_is() {
    let yaml =
        "---\ntitle: Fix #1\ncheck: [make, [sh, -c, a]]\ntests: a.js\nfixes: #12\n---\nSoon.";
    let toml = "+++\ntitle = 'Fix #1'\ncheck = ['make', ['sh', '-c', 'a']]\ntests = 'a.js'\n\
                fixes = '#12'\ndate = 2026-01-02\n+++\nSoon.";
    assert_eq!(parse(toml).unwrap(), parse(yaml).unwrap());
    assert!(parse("+++\ncheck: make\n+++\nFix").unwrap_err().contains("is not TOML"));
}

#[test]
fn a_templates_comment_and_an_underline_are_not_the_subject() {
    for underline in ["=======", "---"] {
        let text = format!(
            "<!-- Thanks!\n# Say what is wrong -->\n\nFix add\n{underline}\n\nIt subtracts."
        );
        let ticket = parse(&text).unwrap();
        assert_eq!((&*ticket.title, &*ticket.why), ("Fix add", "It subtracts."));
    }
    assert_eq!(parse("<!-- a -->\n---\ncheck: make\n---\nFix").unwrap().checks.len(), 1);
}

#[test]
fn keys_below_the_title_are_refused_and_prose_and_code_are_not() {
    for block in [
        "check: make",
        "---\nlabels: a\ntests: a.js\n---",
        "+++\ncheck = 'make'\n+++",
        "depends_on: a.md",
        "---\n\nlabels:\n  - a\ntests: a.js\n---",
        "---\nTests: a.js\n---",
    ] {
        assert!(
            parse(&format!("# Fix\n\n{block}\n")).unwrap_err().contains("below its title"),
            "{block}"
        );
    }
    for text in [
        "# Fix\n\nCheck: it adds.",
        "# Fix\n```\ncheck: x\n```",
        "# Fix\ntests: add some",
        "check: exit 1",
        "# Fix\n\n---\n\nTests: add some.\nThen land it.\n\n---",
    ] {
        assert!(parse(text).is_ok(), "{text}");
    }
}

#[test]
fn references_come_from_the_front_matter_and_the_text() {
    let ticket =
        parse("---\nfixes: #12\nrefs:\n- AB-1\n---\n# Fix\n\nIt subtracts. Closes SHOP-142.")
            .unwrap();
    assert_eq!(ticket.references, ["Fixes #12", "Refs AB-1", "Closes SHOP-142"]);
    assert_eq!(ticket.why, "It subtracts.");
}

#[test]
fn what_would_lose_a_test_or_a_check_is_refused() {
    for (front_matter, cause) in [
        ("test: a.js\n---", "did you mean `tests`?"),
        ("checks: make\n---", "did you mean `check`?"),
        ("depend_on: a.md\n---", "did you mean `depends_on`?"),
        ("tests: ../a.js\n---", "not a path inside"),
        ("check: a | b\n---", "sh -c"),
        ("check: [node, --test]\n---", "not one command"),
        ("check: |\n  make\n  make test\n---", "not one command"),
        ("tests: a\ntests: b\n---", "line 3"),
        ("just words\n---", "takes keys"),
        ("tests: a.js", "never closed"),
    ] {
        let message = parse(&format!("---\n{front_matter}\nFix")).unwrap_err();
        assert!(message.contains(cause), "{front_matter}: {message}");
    }
    assert!(parse(" \n").unwrap_err().contains("empty"));
}

#[test]
fn a_list_of_issues_or_a_title_may_have_blank_lines_comments_and_quotes() {
    let clean = parse("---\ntitle: Fix\ntests: [a.js]\nrefs: AB-1, #2\n---\n").unwrap();
    for refs in [
        "refs:\n\n  - AB-1\n# Not XY-9\n  - #2",
        "refs: [\n  AB-1,\n  #2\n]",
        "\"refs\": \"AB-1, #2\"",
    ] {
        let text = format!("---\ntitle: Fix\n  # Short\ntests:\n  - a.js\n{refs}\n---\n");
        assert_eq!(parse(&text).unwrap(), clean, "{refs}");
    }
}

#[test]
fn the_words_of_a_command_are_not_read_as_numbers_or_booleans() {
    let text = "---\npoints: &n 3\nalso: [*n, ~, {1: no}]\ncheck: [[echo, yes, 1.10, 010, 0x1F]]\n---\nFix";
    assert_eq!(parse(text).unwrap().checks[0].command.argv, ["echo", "yes", "1.10", "010", "0x1F"]);
}
