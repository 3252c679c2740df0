//! A ticket: what to build, and in its front matter, what proves it.

use std::path::{Component, Path};

use serde_json::Value;

use super::file::nearest;
use super::message::{self, LONGEST_LINE};
use crate::protocol::{Check, Command, Issue};
use crate::text::{first_line, is_test_path, plain_line, without_code_blocks};

pub(crate) const TICKET_LIMIT: usize = 256 * 1024;

/// The keys that refer to issues, each with the word for that in a commit's message.
const REFERRING: [(&str, &str); 8] = [
    ("fixes", "Fixes"),
    ("closes", "Closes"),
    ("resolves", "Resolves"),
    ("refs", "Refs"),
    ("id", "Refs"),
    ("issue", "Refs"),
    ("ticket", "Refs"),
    ("jira", "Refs"),
];
const KEYS: [&str; 5] = ["files", "tests", "check", "title", "intended"];

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Ticket {
    pub(crate) title: String,
    /// It was typed as a task, so its first line was never meant as a title.
    pub(crate) is_a_task: bool,
    body: String,
    files: Vec<String>,
    pub(crate) tests: Vec<String>,
    /// Globs for the files of tests whose expectations change on purpose.
    pub(crate) intended: Vec<String>,
    /// If there are any, they replace the repository's.
    pub(crate) checks: Vec<Check>,
    /// Its first paragraph, and its lines such as `Fixes SHOP-142`.
    pub(crate) why: String,
    pub(crate) references: Vec<String>,
    /// As they were written. A tracker's own ids may be among them.
    pub(crate) depends_on: Vec<String>,
}

impl Ticket {
    /// `text` has no BOM, and `\n` line ends. A test under `files` that does not yet `exist` is
    /// the builder's to write, and the others count as the ticket's tests.
    pub(crate) fn parse(text: &str, exists: impl Fn(&str) -> bool) -> Result<Self, String> {
        let text = without_leading_comments(text);
        let (front_matter, body) = split(&text)?;
        refuse_misplaced_keys(body)?;
        let mut ticket = Self { body: body.trim().to_owned(), ..Self::default() };
        let front_matter = ticket.take_prose(&front_matter);
        for (key, value) in entries(&front_matter)? {
            ticket
                .set(&key, value)
                .map_err(|cause| format!("`{key}` in its front matter: {cause}"))?;
        }
        let (tests, files) = std::mem::take(&mut ticket.files)
            .into_iter()
            .partition::<Vec<_>, _>(|file| is_test_path(file) && exists(file));
        ticket.files = files;
        extend_with_new(&mut ticket.tests, tests);
        match (ticket.title.is_empty(), ticket.body.is_empty()) {
            (true, true) => return Err("it is empty; write what should be done".into()),
            (true, false) => {}
            (false, _) => ticket.body = format!("# {}\n\n{}", ticket.title, ticket.body),
        }
        ticket.title = title(&ticket.body);
        let rest = below_the_title(&ticket.body);
        ticket.why = message::paragraphs(rest).into_iter().next().unwrap_or_default();
        extend_with_new(&mut ticket.references, message::references(rest));
        Ok(ticket)
    }

    /// Anyone can write an issue, so nothing in one is front matter, and only its title is committed.
    pub(crate) fn of_issue(issue: &Issue) -> Self {
        Self { title: title(&issue.title), body: issue.to_string(), ..Self::default() }
    }

    /// A task as it was typed, which has no front matter.
    pub(crate) fn of_task(task: &str) -> Self {
        let references = message::references(task);
        Self {
            title: title(task),
            is_a_task: true,
            body: task.to_owned(),
            references,
            ..Self::default()
        }
    }

    /// Reads the keys whose values people type as prose, where YAML would take `#12` for a comment
    /// and `fix: add` for a mistake. Gives the rest, with its lines where they were.
    fn take_prose(&mut self, front_matter: &str) -> String {
        let (mut rest, mut lines) = (String::new(), front_matter.lines().peekable());
        while let Some(line) = lines.next() {
            let (key, value) = line.split_once(':').unwrap_or_default();
            let (key, mut value) = (key.trim_end().to_lowercase(), value.trim().to_owned());
            let word = REFERRING.iter().find(|(it, _)| *it == key).map(|(_, word)| word);
            let is_yaml = value.starts_with(['"', '\'', '|', '>']) && entries(line).is_ok()
                || ["", "~", "null"].contains(&&*value);
            if word.is_none() && (key != "title" || is_yaml) {
                rest += &format!("{line}\n");
                continue;
            }
            rest.push('\n');
            while let Some(more) = lines.next_if(|it| it.starts_with([' ', '\t', '-'])) {
                value += &format!(" {}", more.trim());
                rest.push('\n');
            }
            match word {
                Some(word) => {
                    extend_with_new(&mut self.references, message::lines_for(word, &value))
                }
                None => self.title = value,
            }
        }
        rest
    }

    /// The ticket as an agent reads it.
    pub(crate) fn text(&self) -> String {
        let lists = [
            ("Files to change", &self.files),
            ("Tests that must pass", &self.tests),
            ("Tests whose expectations may change", &self.intended),
        ];
        let lists = lists.into_iter().filter(|(_, paths)| !paths.is_empty());
        lists.fold(self.body.trim_end().to_owned(), |text, (heading, paths)| {
            format!("{text}\n\n{heading}: {}", paths.join(", "))
        })
    }

    fn set(&mut self, key: &str, value: Value) -> Result<(), String> {
        let key = key.to_lowercase();
        let paths = |value| items(value).into_iter().map(path).collect::<Result<Vec<_>, _>>();
        match key.as_str() {
            "title" if value.is_null() => {}
            "title" => self.title = scalar(value)?,
            "files" => extend_with_new(&mut self.files, paths(value)?),
            "tests" => extend_with_new(&mut self.tests, paths(value)?),
            "intended" => extend_with_new(&mut self.intended, paths(value)?),
            "check" => {
                let checks = items(value).into_iter().map(check).collect::<Result<_, _>>()?;
                extend_with_new(&mut self.checks, checks);
            }
            "depends_on" | "depends-on" | "depends on" | "dependson" => {
                let lists = items(value).into_iter().filter_map(|item| scalar(item).ok());
                for list in lists {
                    let names = list.split(',').map(|name| name.trim().to_owned());
                    extend_with_new(
                        &mut self.depends_on,
                        names.filter(|it| !it.is_empty()).collect(),
                    );
                }
            }
            // A tracker's keys are welcome, but a slip here would drop a test without a word.
            _ => {
                if let Some(near) = nearest(&key, &KEYS) {
                    return Err(format!("did you mean `{near}`?"));
                }
            }
        }
        Ok(())
    }
}

/// The ticket that a value of `depends_on` names, if it is one's file.
pub(crate) fn file_name_in(value: &str) -> Option<&str> {
    let is_a_file = value.to_lowercase().ends_with(".md") && !value.contains("://");
    value.rsplit(['/', '\\']).next().filter(|_| is_a_file)
}

pub(crate) fn ignored_dependency(value: &str) -> String {
    format!("`depends_on: {value}` names no Markdown file, so it is ignored.")
}

/// The first line of `text` as a commit's subject.
pub(crate) fn title(text: &str) -> String {
    let line = text.lines().map(plain_line).find(|line| !line.is_empty()).unwrap_or_default();
    let heading = line.trim_start_matches('#');
    let title = match heading.strip_prefix(char::is_whitespace) {
        Some(heading) => heading.trim_end_matches('#').strip_suffix(' ').unwrap_or(heading),
        None => &line,
    };
    let bold = title.strip_prefix("**").and_then(|it| it.strip_suffix("**"));
    first_line(bold.filter(|it| !it.contains("**")).unwrap_or(title), LONGEST_LINE)
}

/// A template's advice to its writer is no part of the ticket. Each line keeps its number.
fn without_leading_comments(text: &str) -> String {
    let mut rest = text;
    while let Some(comment) = rest.trim_start().strip_prefix("<!--")
        && let Some((_, after)) = comment.split_once("-->")
    {
        rest = after;
    }
    let left_out = &text[..text.len() - rest.len()];
    "\n".repeat(left_out.matches('\n').count()) + rest
}

/// All that follows the first line, and any line of `=` or `-` that underlines it.
fn below_the_title(body: &str) -> &str {
    let rest = body.split_once('\n').unwrap_or_default().1;
    let (second, after) = rest.split_once('\n').unwrap_or((rest, ""));
    let is_all = |mark: char| second.trim().chars().all(|letter| letter == mark);
    if is_all('=') || is_all('-') { after } else { rest }
}

/// The front matter as YAML, and the body. Lines keep their numbers, for the sake of errors.
fn split(text: &str) -> Result<(String, &str), String> {
    let mut lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((line.trim_end(), *end - line.len(), *end))
    });
    let first = lines.find(|(line, ..)| !line.is_empty());
    let (fence, closings): (_, &[&str]) = match first {
        Some(("---", ..)) => ("---", &["---", "..."]),
        Some(("+++", ..)) => ("+++", &["+++"]),
        _ => return Ok((String::new(), text)),
    };
    let Some((_, start, end)) = lines.find(|(line, ..)| closings.contains(line)) else {
        return Err(format!("its front matter is never closed; add a `{fence}` line"));
    };
    let written = &text[..start];
    let yaml =
        if fence == "---" { written.to_owned() } else { as_yaml(&written.replacen(fence, "", 1))? };
    Ok((yaml, &text[end..]))
}

fn as_yaml(toml: &str) -> Result<String, String> {
    let table: toml::Table = toml.parse().map_err(|error: toml::de::Error| {
        format!("its front matter is between `+++` lines, but is not TOML: {}", error.message())
    })?;
    let mut yaml = String::new();
    for (key, value) in table {
        yaml += &format!("{key}: {}\n", serde_json::json!(value));
    }
    Ok(yaml)
}

/// Keys below the title would be mere text, and a check or a test would be dropped without a word.
fn refuse_misplaced_keys(body: &str) -> Result<(), String> {
    for piece in without_code_blocks(body) {
        let mut follows_a_fence = false;
        for line in piece.lines() {
            let key = line.split_once([':', '=']).map_or("", |(key, _)| key.trim_end());
            let is_never_prose = ["check", "depends_on"].contains(&key) && line != first_of(body);
            if is_never_prose || (follows_a_fence && KEYS.contains(&key)) {
                return Err(format!(
                    "`{key}` stands below its title, where it is only text; move it to the very top, \
                     between two `---` lines, or reword the line"
                ));
            }
            let is_a_key = !key.is_empty() && !key.contains(' ');
            follows_a_fence =
                ["---", "+++"].contains(&line.trim_end()) || (follows_a_fence && is_a_key);
        }
    }
    Ok(())
}

/// The first line that is not blank.
fn first_of(text: &str) -> &str {
    text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default()
}

fn entries(front_matter: &str) -> Result<Vec<(String, Value)>, String> {
    match serde_saphyr::from_str(front_matter) {
        _ if front_matter.is_empty() => Ok(Vec::new()),
        Ok(Value::Null) => Ok(Vec::new()),
        Ok(Value::Object(entries)) => Ok(entries.into_iter().collect()),
        Ok(_) => Err("its front matter takes keys, such as `tests: [test/a.js]`".into()),
        Err(error) => Err(format!("its front matter is not YAML: {}", error.without_snippet())),
    }
}

fn items(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        one => vec![one],
    }
}

fn scalar(value: Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(format!("{value} is not text; put it in quotes")),
    }
}

fn path(value: Value) -> Result<String, String> {
    let text = scalar(value)?;
    let parts = Path::new(&text).components().filter(|part| *part != Component::CurDir);
    let names = parts
        .map(|part| matches!(part, Component::Normal(_)).then(|| part.as_os_str().to_str())?);
    match names.collect::<Option<Vec<_>>>() {
        Some(names) if !names.is_empty() => Ok(names.join("/")),
        _ => Err(format!(
            "`{text}` is not a path inside the repository; write one such as test/a.js"
        )),
    }
}

fn check(value: Value) -> Result<Check, String> {
    let line = match value {
        Value::Array(words) => {
            Command::new(words.into_iter().map(scalar).collect::<Result<Vec<_>, _>>()?).to_string()
        }
        line => scalar(line)?,
    };
    if line.starts_with('-') || line.contains('\n') {
        return Err(format!(
            "`{line}` is not one command; write each whole, as in [npm test, make]"
        ));
    }
    Check::from_line(&line)
}

fn extend_with_new<T: PartialEq>(known: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        for typed in
            ["Fix bug #12 in add", "fix: add", "[SHOP-1] Fix", "\"add\" is wrong", "`a` & *b"]
        {
            assert_eq!(
                parse(&format!("---\ntitle: {typed}\ntests: a\n---\n")).unwrap().title,
                typed
            );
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
}
