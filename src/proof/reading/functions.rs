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
    pub(crate) fn of(sides: &'a Sides) -> Self {
        let mut files = Vec::new();
        for split in sides.files.iter().filter(|split| split.changes_code()) {
            let parsed =
                |text: Option<&'a str>| Code::of(&split.file.path, text.unwrap_or_default());
            files.push(ChangedCode {
                split,
                old: parsed(split.text(OldCodeNewTests)),
                new: parsed(split.file.new.as_deref()),
            });
        }
        let old = files.iter().flat_map(|file| &file.old).flat_map(|code| &code.functions);
        let old_bodies =
            old.map(|function| ((function.owner, function.name), function.body)).collect();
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
        let mut uses = 0;
        for file in &self.files {
            uses += match &file.new {
                Some(code) => code
                    .tokens
                    .iter()
                    .filter(|(_, token)| has_the_word(token, function.name))
                    .count(),
                None => usize::from(
                    file.split
                        .file
                        .new
                        .as_ref()
                        .is_some_and(|text| has_the_word(text, function.name)),
                ),
            };
        }
        function.is_private && uses <= 1 + function.body.matches(function.name).count()
    }

    /// The text of each file with its new functions made to fail, and the changed ones too if that is asked.
    pub(crate) fn made_to_fail(&self, changed_ones_too: bool) -> Vec<(&'a Path, Version)> {
        let has_changed = |function: &Function<'_>| {
            self.old_bodies.get(&(function.owner, function.name)) != Some(&function.body)
        };
        let mut texts = Vec::new();
        for ChangedCode { split, new, .. } in &self.files {
            let mut functions: Vec<_> = new.iter().flat_map(|code| &code.functions).collect();
            functions.retain(|function| {
                self.is_new(function) || (changed_ones_too && has_changed(function))
            });
            if let Some(text) = split.file.new.as_deref().filter(|_| !functions.is_empty()) {
                texts.push((
                    split.file.name.as_path(),
                    Version::Mixed(with_failing(text, &functions)),
                ));
            }
        }
        texts
    }

    fn is_new(&self, function: &Function<'_>) -> bool {
        !self.old_bodies.contains_key(&(function.owner, function.name))
    }
}

impl ChangedCode<'_> {
    fn changes_only_comments(&self) -> bool {
        let file = &self.split.file;
        let (Some(old), Some(new)) = (&file.old, &file.new) else { return false };
        if old == new {
            return false;
        }
        if let (Some(old), Some(new)) = (&self.old, &self.new) {
            return old.tokens == new.tokens;
        }
        let start = match file.path.rsplit('.').next() {
            Some("sh" | "rb" | "ex" | "pl" | "r") => "# ",
            _ if is_code(&file.path) => "//",
            _ => return false,
        };
        let is_code =
            |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with(start);
        old.lines().filter(is_code).eq(new.lines().filter(is_code))
    }
}
