//! Finding a ticket's front matter, and reading it into keys and values.

use serde_json::Value;

use super::yaml;
use crate::flow::message;
use crate::text::without_code_blocks;

/// The keys that are refused where they look misspelt or misplaced.
pub(super) const KEYS: [&str; 6] = ["files", "tests", "check", "title", "intended", "depends_on"];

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
            let key = key.trim_end().trim_matches(['"', '\'']).to_lowercase();
            let mut value = value.trim().to_owned();
            let keyword = commit_keyword(&key);
            let is_prose = keyword.is_some() || (key == "title" && !is_yaml_syntax(&value, line));
            if !is_prose {
                rest += &format!("{line}\n");
                continue;
            }

            rest.push('\n');
            while let Some(next) = lines.next_if(|next| continues_a_value(next)) {
                if !is_blank_or_a_comment(next) {
                    value += &format!(" {}", next.trim());
                }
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

/// Whether `line` still belongs to the key above it.
fn continues_a_value(line: &str) -> bool {
    line.starts_with([' ', '\t', '-', ']']) || is_blank_or_a_comment(line)
}

/// An indented `#12` is not a comment here, but an issue's number.
fn is_blank_or_a_comment(line: &str) -> bool {
    let text = line.trim();
    let is_a_number = text.trim_start_matches('#').starts_with(|next: char| next.is_ascii_digit());
    text.is_empty() || line.starts_with('#') || (text.starts_with('#') && !is_a_number)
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
    match yaml::parse_with_scalars_as_text(yaml) {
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
        let lines: Vec<_> = prose.lines().collect();
        let mut follows_a_fence = false;
        for (index, &line) in lines.iter().enumerate() {
            let key = key_of(line);
            let is_never_prose = ["check", "depends_on"].contains(&key) && line != title_line;
            if is_never_prose || (follows_a_fence && KEYS.contains(&key)) {
                return Err(misplaced(key));
            }
            if is_a_fence(line)
                && let Some(key) = our_key_in_a_block(&lines[index + 1..])
            {
                return Err(misplaced(key));
            }
            follows_a_fence = is_a_fence(line) || (follows_a_fence && !key.is_empty());
        }
    }
    Ok(())
}

/// Finds one of our keys in `lines`, if they are front matter all the way to a closing fence.
fn our_key_in_a_block<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let mut found = None;
    for line in lines {
        if is_a_fence(line) {
            return found;
        }
        let key = key_of(line);
        let is_a_heading = line.starts_with("##");
        if is_a_heading || (key.is_empty() && !continues_a_value(line)) {
            return None;
        }
        if KEYS.contains(&key.to_lowercase().as_str()) {
            found = found.or(Some(key));
        }
    }
    None
}

/// The word that `line` sets, in YAML or TOML. It is empty for any other line.
fn key_of(line: &str) -> &str {
    match line.split_once([':', '=']) {
        Some((key, _)) if !key.trim_end().contains(' ') => key.trim_end(),
        _ => "",
    }
}

fn is_a_fence(line: &str) -> bool {
    ["---", "+++"].contains(&line.trim_end())
}

fn misplaced(key: &str) -> String {
    format!(
        "it has `{key}` below its title, where that has no effect; move the line to the very top, \
         between two `---` lines, or reword it"
    )
}
