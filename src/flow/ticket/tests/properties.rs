//! Tickets that are made up as data, written out in any style, and read from a file.
//!
//! The data is the oracle. What it expects comes from "Tickets" in `docs/workflow-reference.md`.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::test_runner::RngSeed;

use super::writer::{Content, Entry, Writer, any_writer};
use crate::flow::ticket::{TICKET_LIMIT, Ticket};
use crate::text;

/// The keys that refer to issues, each with its word in a commit's message.
const ISSUE_KEYS: [(&str, &str); 8] = [
    ("fixes", "Fixes"),
    ("closes", "Closes"),
    ("resolves", "Resolves"),
    ("refs", "Refs"),
    ("id", "Refs"),
    ("issue", "Refs"),
    ("ticket", "Refs"),
    ("jira", "Refs"),
];

/// What the writer of a ticket means.
#[derive(Clone, Debug)]
struct Intent {
    title: String,
    /// The first paragraph.
    why: String,
    /// These three all go under `files`.
    sources: Vec<String>,
    new_tests: Vec<String>,
    existing_tests: Vec<String>,
    tests: Vec<String>,
    intended: Vec<String>,
    checks: Vec<Vec<String>>,
    depends_on: Vec<String>,
    /// A row of [`ISSUE_KEYS`], and the issues under that key.
    issue_key: (&'static str, &'static str),
    issues: Vec<String>,
    /// The keys that only an issue tracker knows.
    tracker_keys: Vec<&'static str>,
}

/// Up to two different strings that match `regex`.
fn any_texts(regex: &'static str) -> impl Strategy<Value = Vec<String>> {
    prop::collection::btree_set(regex, 0..3).prop_map(|texts| texts.into_iter().collect())
}

fn any_commands() -> impl Strategy<Value = Vec<Vec<String>>> {
    let arguments = prop::collection::vec("test|--all|-q|src/é\\.js|a b|a && b|it's", 0..3);
    let command = ("npm|make|\\./ci", arguments)
        .prop_map(|(program, arguments)| [vec![program], arguments].concat());
    prop::collection::btree_set(command, 0..3).prop_map(|commands| commands.into_iter().collect())
}

prop_compose! {
    fn any_intent()(
        title in r#"(Fix|Añade|fix\(cart\):|\[SHOP-1\])( (add|#12|C#|it's|"sum"|`x`|a:|&|\*b|日本)){1,4}"#,
        why in r"[A-Z][a-z]{2,6}( [a-z]{1,7}){1,4}\.( [A-Z][a-z]{2,6}( [a-z]{1,7}){1,4}\.){0,2}",
        sources in any_texts(r"src/[a-m]{1,4}(é| b|'s| #1)?\.js"),
        new_tests in any_texts(r"test/new/[a-m]{1,4}\.js"),
        existing_tests in any_texts(r"test/[a-m]{1,4}\.js|[a-m]{1,4}_test\.go"),
        tests in any_texts(r"spec/[a-m]{1,4}(é| b|'s| #1)?\.rb"),
        intended in any_texts(r"\*\.snap|golden/\*\*|test/[a-m]{1,4}\.js"),
        checks in any_commands(),
        depends_on in any_texts(r"[1-9]-[a-m]{1,4}\.md|SHOP-[1-9]"),
        issue_key in select(&ISSUE_KEYS),
        issues in any_texts(r"(#|a/b#|SHOP-|https://x\.example/issues/)[1-9][0-9]{0,2}"),
        tracker_keys in subsequence(&["labels", "status", "assignees", "type"], 0..3),
    ) -> Intent {
        Intent {
            title, why, sources, new_tests, existing_tests, tests, intended, checks, depends_on,
            issue_key, issues, tracker_keys,
        }
    }
}

impl Intent {
    /// The front matter, except for the title. An empty list is written out or left out.
    fn entries(&self, writer: &mut Writer) -> Vec<Entry> {
        let files = [&self.sources[..], &self.existing_tests, &self.new_tests].concat();
        let depends_on = writer.pick(&["depends_on", "depends-on", "dependsOn"]);
        let mut entries = Vec::new();
        for (key, is_empty, content) in [
            ("files", files.is_empty(), Content::Paths(files)),
            ("tests", self.tests.is_empty(), Content::Paths(self.tests.clone())),
            ("intended", self.intended.is_empty(), Content::Paths(self.intended.clone())),
            ("check", self.checks.is_empty(), Content::Commands(self.checks.clone())),
            (depends_on, self.depends_on.is_empty(), Content::Texts(self.depends_on.clone())),
            (self.issue_key.0, self.issues.is_empty(), Content::Issues(self.issues.clone())),
        ] {
            if !is_empty || writer.choose(3) == 2 {
                entries.push(Entry::new(&in_any_case(key, writer), content));
            }
        }
        for key in &self.tracker_keys {
            entries.push(Entry::new(key, Content::Texts(vec!["bug".into()])));
        }
        entries
    }

    /// The whole ticket, with `entries` in its front matter and the title there or in the body.
    fn write(&self, mut entries: Vec<Entry>, writer: &mut Writer) -> String {
        let mut body = writer.pick(&["", "\n", "\n\n"]).to_owned();
        if writer.choose(2) == 0 {
            body += &writer.heading(&self.title);
            body += "\n";
        } else {
            let key = in_any_case("title", writer);
            entries.push(Entry::new(&key, Content::Title(self.title.clone())));
        }
        body += &writer.paragraph(&self.why);
        body += writer.pick(&["", "\n\n", "\nMore.", "\n```\ncheck: no\nFixes #9\n```\n"]);

        let has_front_matter = !entries.is_empty() || writer.choose(2) == 1;
        let front_matter =
            if has_front_matter { writer.front_matter(&entries) } else { String::new() };
        format!("{}{front_matter}{body}", writer.preamble())
    }

    /// The whole ticket, with `mistakes` in place of any entry that has the same key.
    fn write_with(&self, mistakes: &[Entry], writer: &mut Writer) -> String {
        let mut entries = self.entries(writer);
        entries.retain(|entry| !entry.key.eq_ignore_ascii_case(&mistakes[0].key));
        entries.extend_from_slice(mistakes);
        self.write(entries, writer)
    }
}

fn in_any_case(key: &str, writer: &mut Writer) -> String {
    match writer.choose(4) {
        0 | 1 => key.to_owned(),
        2 => key[..1].to_uppercase() + &key[1..],
        _ => key.to_uppercase(),
    }
}

/// Saves `text` as an editor might, and reads it as the commands do. Every path outside `test/new`
/// exists.
fn save_and_read(text: &str, writer: &mut Writer) -> Result<Ticket, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, writer.save(text)).unwrap();
    let text = text::file::read(file.path(), TICKET_LIMIT).unwrap();
    Ticket::parse(&text, |path| !path.starts_with("test/new/"))
}

/// Asserts that `text` is refused with a message that has each of `fragments`.
fn assert_refused(text: &str, writer: &mut Writer, fragments: &[&str]) {
    let message = save_and_read(text, writer).expect_err(text);
    assert!(fragments.iter().all(|fragment| message.contains(fragment)), "{message}\n{text}");
}

/// `key` with a letter dropped, doubled, or swapped with the next.
fn misspell(key: &str, place: Index, writer: &mut Writer) -> String {
    let mut letters: Vec<_> = key.chars().collect();
    let position = place.index(letters.len() - 1);
    match writer.choose(3) {
        0 => {
            letters.remove(position);
        }
        1 => letters.insert(position, letters[position]),
        _ => letters.swap(position, position + 1),
    }
    letters.into_iter().collect()
}

fn one_text(text: &str) -> Content {
    Content::Texts(vec![text.to_owned()])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_ticket_is_read_as_it_was_meant_however_it_is_written(
        intent in any_intent(),
        mut writer in any_writer(),
    ) {
        let entries = intent.entries(&mut writer);
        let text = intent.write(entries, &mut writer);
        let ticket = save_and_read(&text, &mut writer);
        let ticket = ticket.unwrap_or_else(|message| panic!("{message}\n{text}"));

        assert_eq!(ticket.title, intent.title, "{text}");
        assert_eq!(ticket.why, intent.why, "{text}");
        assert_eq!(ticket.files, [intent.sources, intent.new_tests].concat(), "{text}");
        assert_eq!(ticket.tests, [intent.tests, intent.existing_tests].concat(), "{text}");
        assert_eq!(ticket.intended, intent.intended, "{text}");
        assert_eq!(ticket.depends_on, intent.depends_on, "{text}");

        let commands: Vec<_> = ticket.checks.iter().map(|check| check.command.argv.clone()).collect();
        assert_eq!(commands, intent.checks, "{text}");
        let (_, word) = intent.issue_key;
        let references: Vec<_> = intent.issues.iter().map(|issue| format!("{word} {issue}")).collect();
        assert_eq!(ticket.references, references, "{text}");

        // The agent is told the task and the paths, and sees nothing of how the file was saved.
        let prompt = ticket.text();
        let paths: BTreeSet<_> = ticket.files.iter().chain(&ticket.tests).chain(&ticket.intended).collect();
        assert!(prompt.contains(&intent.title), "{prompt}");
        assert!(prompt.replace('\n', " ").contains(&intent.why), "{prompt}");
        assert!(paths.iter().all(|path| prompt.contains(*path)), "{prompt}");
        assert!(!prompt.contains(['\r', '\u{feff}']) && !prompt.contains("<!--"), "{prompt}");
    }

    #[test]
    fn a_path_that_leaves_the_repository_is_refused(
        intent in any_intent(),
        mut writer in any_writer(),
        key in select(&["files", "tests", "intended"]),
        mut paths in any_texts(r"test/[a-m]{1,4}\.js"),
        outside in r"(\.\./|/|a/\.\./\.\./|\./\.\./)[a-m]{1,4}\.js",
        place: Index,
    ) {
        paths.insert(place.index(paths.len() + 1), outside.clone());
        let text = intent.write_with(&[Entry::new(key, Content::Texts(paths))], &mut writer);
        assert_refused(&text, &mut writer, &[key, &outside, "not a path inside"]);
    }

    #[test]
    fn a_misspelt_key_is_refused_with_the_right_one(
        intent in any_intent(),
        mut writer in any_writer(),
        key in select(&["files", "tests", "check", "title", "intended"]),
        place: Index,
    ) {
        let typo = misspell(key, place, &mut writer);
        let text = intent.write_with(&[Entry::new(&typo, one_text("a.js"))], &mut writer);
        assert_refused(&text, &mut writer, &[&format!("`{typo}`"), &format!("did you mean `{key}`?")]);
    }

    #[test]
    fn a_check_that_only_a_shell_could_run_is_refused(
        intent in any_intent(),
        mut writer in any_writer(),
        line in r"make (\||&&|>|;) [a-m]{1,4}|CI=1 make",
    ) {
        let text = intent.write_with(&[Entry::new("check", one_text(&line))], &mut writer);
        assert_refused(&text, &mut writer, &["`check`", &line, "sh -c"]);
    }

    #[test]
    fn a_key_that_is_given_twice_is_refused(
        intent in any_intent(),
        mut writer in any_writer(),
        key in select(&["files", "tests", "check", "intended"]),
    ) {
        let entries = [Entry::new(key, one_text("a.js")), Entry::new(key, one_text("b.js"))];
        let text = intent.write_with(&entries, &mut writer);
        assert_refused(&text, &mut writer, &["front matter", "duplicate"]);
    }

    #[test]
    fn front_matter_that_is_never_closed_is_refused(intent in any_intent(), mut writer in any_writer()) {
        let entries = intent.entries(&mut writer);
        let fence = writer.fence();
        let text = format!("{}{fence}\n{}# {}\n", writer.preamble(), writer.entries(&entries), intent.title);
        assert_refused(&text, &mut writer, &["never closed", fence]);
    }

    #[test]
    fn front_matter_below_the_title_is_refused(
        intent in any_intent(),
        mut writer in any_writer(),
        key in select(&["files", "tests", "check", "intended", "depends_on"]),
    ) {
        let heading = writer.heading(&intent.title);
        let fence = writer.fence();
        let entry = writer.entry(&Entry::new(key, one_text("a.md")));
        let text = format!("{}{heading}\n{fence}\n{entry}{fence}\n{}\n", writer.preamble(), intent.why);
        assert_refused(&text, &mut writer, &[&format!("`{key}`"), "below its title"]);
    }

    #[test]
    fn a_ticket_with_no_title_and_no_text_is_refused(intent in any_intent(), mut writer in any_writer()) {
        let entries = intent.entries(&mut writer);
        let text = format!("{}{}\n \n", writer.preamble(), writer.front_matter(&entries));
        assert_refused(&text, &mut writer, &["empty"]);
    }
}
