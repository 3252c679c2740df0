//! Finding a ticket's front matter, and reading it into keys and values.

use serde_json::Value;

use crate::flow::message;
use crate::text::without_code_blocks;

/// The keys that are refused where they look misspelt or misplaced.
pub(super) const KEYS: [&str; 5] = ["files", "tests", "check", "title", "intended"];

/// What a ticket's front matter holds.
#[derive(Default)]
pub(super) struct FrontMatter {
    /// The title, if it was typed as prose. One in quotes is among the `entries`.
    pub(super) title: String,
    /// Lines for a commit's message, such as `Fixes #12`.
    pub(super) references: Vec<String>,
    /// All other keys, in the file's order.
    pub(super) entries: Vec<(String, Value)>,
}

/// Reads the front matter of `text`, which may have none, and returns it with the body.
pub(super) fn read(text: &str) -> Result<(FrontMatter, &str), String> {
    let (yaml, body) = split(text)?;
    refuse_misplaced_keys(body)?;

    let mut front_matter = FrontMatter::default();
    let yaml = front_matter.take_prose(&yaml);
    front_matter.entries = parse_yaml(&yaml)?;
    Ok((front_matter, body))
}

impl FrontMatter {
    /// Reads the keys whose values people type as prose, where YAML would take `#12` for a comment
    /// and `fix: add` for a mistake. Returns `yaml` with their lines blanked.
    fn take_prose(&mut self, yaml: &str) -> String {
        let mut rest = String::new();
        let mut lines = yaml.lines().peekable();
        while let Some(line) = lines.next() {
            let (key, value) = line.split_once(':').unwrap_or_default();
            let key = key.trim_end().to_lowercase();
            let mut value = value.trim().to_owned();
            let keyword = commit_keyword(&key);
            let is_prose = keyword.is_some() || (key == "title" && !is_yaml_syntax(&value, line));
            if !is_prose {
                rest += &format!("{line}\n");
                continue;
            }

            rest.push('\n');
            while let Some(continuation) = lines.next_if(|next| next.starts_with([' ', '\t', '-']))
            {
                value += &format!(" {}", continuation.trim());
                rest.push('\n');
            }
            match keyword {
                Some(keyword) => self.references.extend(message::lines_for(keyword, &value)),
                None => self.title = value,
            }
        }
        rest
    }
}

/// The word for `key` in a commit's message, if it is a key that refers to issues.
fn commit_keyword(key: &str) -> Option<&'static str> {
    match key {
        "fixes" => Some("Fixes"),
        "closes" => Some("Closes"),
        "resolves" => Some("Resolves"),
        "refs" | "id" | "issue" | "ticket" | "jira" => Some("Refs"),
        _ => None,
    }
}

/// Whether the `value` on `line` is null, a quoted string or the start of a block of text.
fn is_yaml_syntax(value: &str, line: &str) -> bool {
    let is_null = ["", "~", "null"].contains(&value);
    is_null || (value.starts_with(['"', '\'', '|', '>']) && parse_yaml(line).is_ok())
}

/// The front matter as YAML, and the body. Lines keep their numbers, for the sake of errors.
fn split(text: &str) -> Result<(String, &str), String> {
    let mut opening_fence = None;
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let start = end;
        end += line.len();
        match (opening_fence, line.trim_end()) {
            (None, "") => {}
            (None, fence @ ("---" | "+++")) => opening_fence = Some(fence),
            (None, _) => break,
            (Some("---"), "---" | "...") => return Ok((text[..start].to_owned(), &text[end..])),
            (Some("+++"), "+++") => {
                let toml = text[..start].replacen("+++", "", 1);
                return Ok((toml_as_yaml(&toml)?, &text[end..]));
            }
            (Some(_), _) => {}
        }
    }
    match opening_fence {
        Some(fence) => Err(format!("its front matter is never closed; add a `{fence}` line")),
        None => Ok((String::new(), text)),
    }
}

fn toml_as_yaml(toml: &str) -> Result<String, String> {
    let table: toml::Table = toml.parse().map_err(|error: toml::de::Error| {
        format!("its front matter is between `+++` lines, but is not TOML: {}", error.message())
    })?;
    let mut yaml = String::new();
    for (key, value) in table {
        yaml += &format!("{key}: {}\n", serde_json::json!(value));
    }
    Ok(yaml)
}

fn parse_yaml(yaml: &str) -> Result<Vec<(String, Value)>, String> {
    if yaml.is_empty() {
        return Ok(Vec::new());
    }
    match serde_saphyr::from_str(yaml) {
        Ok(Value::Null) => Ok(Vec::new()),
        Ok(Value::Object(entries)) => Ok(entries.into_iter().collect()),
        Ok(_) => Err("its front matter takes keys, such as `tests: [test/a.js]`".into()),
        Err(error) => Err(format!("its front matter is not YAML: {}", error.without_snippet())),
    }
}

/// Refuses keys below the title, where they are only text and a check or a test would be lost.
fn refuse_misplaced_keys(body: &str) -> Result<(), String> {
    let title_line = body.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    for prose in without_code_blocks(body) {
        let mut follows_a_fence = false;
        for line in prose.lines() {
            let key = line.split_once([':', '=']).map_or("", |(key, _)| key.trim_end());
            let is_never_prose = ["check", "depends_on"].contains(&key) && line != title_line;
            if is_never_prose || (follows_a_fence && KEYS.contains(&key)) {
                return Err(format!(
                    "it has `{key}` below its title, where that has no effect; move the line to \
                     the very top, between two `---` lines, or reword it"
                ));
            }
            let is_a_fence = ["---", "+++"].contains(&line.trim_end());
            let is_a_key = !key.is_empty() && !key.contains(' ');
            follows_a_fence = is_a_fence || (follows_a_fence && is_a_key);
        }
    }
    Ok(())
}
