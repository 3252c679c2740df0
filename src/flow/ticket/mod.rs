//! A ticket: what to build, and in its front matter, what proves it.
//!
//! [`Ticket::parse`] reads a ticket's file. `front_matter` finds the keys and their values, in YAML
//! or TOML, and `values` reads a value as text, paths or commands.

mod front_matter;
#[cfg(test)]
mod tests;
mod values;
mod yaml;

use serde_json::Value;

use self::front_matter::{FrontMatter, KEYS};
use super::file::nearest;
use super::message::{self, LONGEST_LINE};
use crate::protocol::{Check, Issue};
use crate::text::{first_line, is_test_path, plain_line};

/// The most bytes that a ticket's file may have.
pub(crate) const TICKET_LIMIT: usize = 256 * 1024;

/// A piece of work for a workflow, from a file, an issue or a typed task.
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
    /// Its first paragraph.
    pub(crate) why: String,
    /// Its lines such as `Fixes SHOP-142`.
    pub(crate) references: Vec<String>,
    /// As they were written. A tracker's own ids may be among them.
    pub(crate) depends_on: Vec<String>,
}

impl Ticket {
    /// Reads a ticket's file. `text` must have `\n` line ends and no BOM, and `exists` says whether
    /// the repository has a path.
    pub(crate) fn parse(text: &str, exists: impl Fn(&str) -> bool) -> Result<Self, String> {
        let text = without_leading_comments(text);
        let (FrontMatter { title, references, entries }, body) = front_matter::read(&text)?;

        let mut ticket = Self { title, body: body.trim().to_owned(), ..Self::default() };
        extend_with_new(&mut ticket.references, references);
        for (key, value) in entries {
            ticket
                .set(&key, value)
                .map_err(|cause| format!("`{key}` in its front matter: {cause}"))?;
        }
        ticket.move_existing_tests(exists);

        if !ticket.title.is_empty() {
            ticket.body = format!("# {}\n\n{}", ticket.title, ticket.body);
        } else if ticket.body.is_empty() {
            return Err("it is empty; write what should be done".into());
        }
        ticket.read_body();
        Ok(ticket)
    }

    /// Makes a ticket of an issue on a forge.
    pub(crate) fn of_issue(issue: &Issue) -> Self {
        // Anyone can write an issue, so nothing in one is front matter, and only its title is committed.
        Self { title: title(&issue.title), body: issue.to_string(), ..Self::default() }
    }

    /// Makes a ticket of a task as it was typed, which has no front matter.
    pub(crate) fn of_task(task: &str) -> Self {
        Self {
            title: title(task),
            is_a_task: true,
            body: task.to_owned(),
            references: message::references(task),
            ..Self::default()
        }
    }

    /// Returns the ticket as an agent reads it.
    pub(crate) fn text(&self) -> String {
        let mut text = self.body.trim_end().to_owned();
        for (heading, paths) in [
            ("Files to change", &self.files),
            ("Tests that must pass", &self.tests),
            ("Tests whose expectations may change", &self.intended),
        ] {
            if !paths.is_empty() {
                text += &format!("\n\n{heading}: {}", paths.join(", "));
            }
        }
        text
    }

    /// Takes in one key of the front matter.
    fn set(&mut self, key: &str, value: Value) -> Result<(), String> {
        let key = key.to_lowercase();
        match key.as_str() {
            "title" if value.is_null() => {}
            "title" => self.title = values::text(value)?,
            "files" => extend_with_new(&mut self.files, values::paths(value)?),
            "tests" => extend_with_new(&mut self.tests, values::paths(value)?),
            "intended" => extend_with_new(&mut self.intended, values::paths(value)?),
            "check" => extend_with_new(&mut self.checks, values::checks(value)?),
            "depends_on" | "depends-on" | "depends on" | "dependson" => {
                extend_with_new(&mut self.depends_on, values::names(value));
            }
            // A tracker's own keys are ignored, but a typo in one of ours would silently drop a test.
            _ => {
                if let Some(near) = nearest(&key, &KEYS) {
                    return Err(format!("did you mean `{near}`?"));
                }
            }
        }
        Ok(())
    }

    /// Moves the tests under `files` to `tests`, except those that the builder is yet to write.
    fn move_existing_tests(&mut self, exists: impl Fn(&str) -> bool) {
        let tests = self.files.extract_if(.., |file| is_test_path(file) && exists(file)).collect();
        extend_with_new(&mut self.tests, tests);
    }

    /// Takes the title, the first paragraph and further references from the body.
    fn read_body(&mut self) {
        self.title = title(&self.body);
        let text = below_the_title(&self.body);
        self.why = message::paragraphs(text).into_iter().next().unwrap_or_default();
        extend_with_new(&mut self.references, message::references(text));
    }
}

/// Returns the name of the ticket's file that a value of `depends_on` refers to, if it is a file.
pub(crate) fn file_name_in(value: &str) -> Option<&str> {
    if !value.to_lowercase().ends_with(".md") || value.contains("://") {
        return None;
    }
    value.rsplit(['/', '\\']).next()
}

/// Returns the warning for a value of `depends_on` that is not a ticket's file.
pub(crate) fn ignored_dependency(value: &str) -> String {
    format!("`depends_on: {value}` names no Markdown file, so it is ignored.")
}

/// Turns the first line of `text` into a commit's subject.
pub(crate) fn title(text: &str) -> String {
    let line = text.lines().map(plain_line).find(|line| !line.is_empty()).unwrap_or_default();
    first_line(without_bold(without_heading_marks(&line)), LONGEST_LINE)
}

/// Turns `# Fix C# ##` into `Fix C#`, and leaves `#12 is wrong` alone.
fn without_heading_marks(line: &str) -> &str {
    match line.trim_start_matches('#').strip_prefix(char::is_whitespace) {
        Some(heading) => heading.trim_end_matches('#').strip_suffix(' ').unwrap_or(heading),
        None => line,
    }
}

/// Removes the marks around a `line` that is bold as a whole.
fn without_bold(line: &str) -> &str {
    match line.strip_prefix("**").and_then(|rest| rest.strip_suffix("**")) {
        Some(inner) if !inner.contains("**") => inner,
        _ => line,
    }
}

/// Blanks the HTML comments with which a template advises its writer. Each line keeps its number.
fn without_leading_comments(text: &str) -> String {
    let mut rest = text;
    while let Some(comment) = rest.trim_start().strip_prefix("<!--")
        && let Some((_, after)) = comment.split_once("-->")
    {
        rest = after;
    }
    let comments = &text[..text.len() - rest.len()];
    "\n".repeat(comments.matches('\n').count()) + rest
}

/// All that follows the first line, and any line of `=` or `-` that underlines it.
fn below_the_title(body: &str) -> &str {
    let (_title, rest) = body.split_once('\n').unwrap_or_default();
    let (second_line, after) = rest.split_once('\n').unwrap_or((rest, ""));
    let is_all = |mark: char| second_line.trim().chars().all(|letter| letter == mark);
    if is_all('=') || is_all('-') { after } else { rest }
}

fn extend_with_new<T: PartialEq>(list: &mut Vec<T>, items: Vec<T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
