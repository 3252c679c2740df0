//! What the code side of a change does to its functions.

use std::collections::HashMap;
use std::path::Path;

use super::sides::{Sides, SplitFile, Version};
use crate::checks::syntax::{Code, Function, with_failing};
use crate::protocol::Combination::OldCodeNewTests;
use crate::text::{has_the_word, is_code};

/// The code of each changed source file, before the change and after it.
pub(crate) struct CodeSide<'a> {
    files: Vec<ChangedCode<'a>>,
    /// The body that each function had, by its owner and its name.
    old_bodies: HashMap<(&'a str, &'a str), &'a str>,
}

struct ChangedCode<'a> {
    split: &'a SplitFile,
    /// Absent for a language that is not parsed.
    old: Option<Code<'a>>,
    new: Option<Code<'a>>,
}

impl<'a> CodeSide<'a> {
    /// Parses both versions of each file on the code side.
    pub(crate) fn of(sides: &'a Sides) -> Self {
        let mut files = Vec::new();
        for split in sides.code_files() {
            let parse =
                |text: Option<&'a str>| Code::of(&split.file.path, text.unwrap_or_default());
            files.push(ChangedCode {
                split,
                old: parse(split.text(OldCodeNewTests)),
                new: parse(split.file.new.as_deref()),
            });
        }
        let old_functions =
            files.iter().flat_map(|file| &file.old).flat_map(|code| &code.functions);
        let old_bodies = old_functions
            .map(|function| ((function.owner, function.name), function.body))
            .collect();
        Self { files, old_bodies }
    }

    /// Whether there is changed code, and nothing in it changed but comments and layout.
    pub(crate) fn changes_only_comments(&self) -> bool {
        !self.files.is_empty() && self.files.iter().all(ChangedCode::changes_only_comments)
    }

    /// The functions that no changed file had before.
    pub(crate) fn new_functions(&self) -> Vec<&Function<'a>> {
        let all = self.files.iter().flat_map(|file| &file.new).flat_map(|code| &code.functions);
        all.filter(|function| self.is_new(function)).collect()
    }

    /// Whether `function`, which is new, is private and no code but its own names it.
    pub(crate) fn is_dead(&self, function: &Function<'_>) -> bool {
        let mentions: usize =
            self.files.iter().map(|file| file.count_mentions(function.name)).sum();
        let own_mentions = 1 + function.body.matches(function.name).count();
        function.is_private && mentions <= own_mentions
    }

    /// Returns the text of each file with its new functions made to fail, and with
    /// `changed_ones_too` its changed functions as well.
    pub(crate) fn made_to_fail(&self, changed_ones_too: bool) -> Vec<(&'a Path, Version)> {
        let mut versions = Vec::new();
        for ChangedCode { split, new, .. } in &self.files {
            let mut functions: Vec<_> = new.iter().flat_map(|code| &code.functions).collect();
            functions.retain(|function| {
                self.is_new(function) || (changed_ones_too && self.has_changed(function))
            });
            if !functions.is_empty()
                && let Some(text) = &split.file.new
            {
                let version = Version::Mixed(with_failing(text, &functions));
                versions.push((split.file.name.as_path(), version));
            }
        }
        versions
    }

    fn has_changed(&self, function: &Function<'_>) -> bool {
        self.old_bodies.get(&(function.owner, function.name)) != Some(&function.body)
    }

    fn is_new(&self, function: &Function<'_>) -> bool {
        !self.old_bodies.contains_key(&(function.owner, function.name))
    }
}

impl ChangedCode<'_> {
    /// Counts the tokens of the new code that have `name`. A file that is not parsed counts once at
    /// most.
    fn count_mentions(&self, name: &str) -> usize {
        if let Some(code) = &self.new {
            return code.tokens.iter().filter(|(_, token)| has_the_word(token, name)).count();
        }
        let text = self.split.file.new.as_ref();
        usize::from(text.is_some_and(|text| has_the_word(text, name)))
    }

    fn changes_only_comments(&self) -> bool {
        let file = &self.split.file;
        let Some(old) = &file.old else { return false };
        let Some(new) = &file.new else { return false };
        if old == new {
            return false;
        }
        if let (Some(old), Some(new)) = (&self.old, &self.new) {
            return old.tokens == new.tokens;
        }

        let comment_start = match file.path.rsplit('.').next() {
            Some("sh" | "rb" | "ex" | "pl" | "r") => "# ",
            _ if is_code(&file.path) => "//",
            _ => return false,
        };
        let has_code =
            |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with(comment_start);
        old.lines().filter(has_code).eq(new.lines().filter(has_code))
    }
}
