//! Finding a workflow by its name or path.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::config::Settings;
use crate::flow::file::{FILE_LIMIT, Mistakes, SeatChoices, SeatSpec, WorkflowFile, unknown};
use crate::flow::{built_in, lint};
use crate::task::engines::seat_profile;
use crate::task::input_files::read_text;
use crate::task::usage::Usage;
use crate::text::count;
use crate::text::file::is_git_top;
use crate::worker::Profiles;

const FOLDER: &str = ".dev-agent/flows";

/// The text of a workflow, which is built in or a person's own.
pub(crate) struct Source {
    pub(super) name: String,
    /// What a message calls it: its path, or a built-in's name.
    pub(crate) shown: String,
    pub(crate) text: String,
}

impl Source {
    /// The workflow with this name or path.
    pub(crate) fn find(name_or_path: &str) -> Result<Self> {
        // A built-in's name always means the built-in, so that no repository can change what it runs.
        if let Some(text) = built_in::text(name_or_path) {
            return Ok(Self {
                name: name_or_path.into(),
                shown: name_or_path.into(),
                text: text.into(),
            });
        }
        let own = own_flows();
        if let Some(path) = own.get(name_or_path) {
            return Self::read(path);
        }
        if name_or_path.contains(['/', '.']) || Path::new(name_or_path).is_file() {
            return Self::read(Path::new(name_or_path));
        }

        let mut known: Vec<_> = built_in::ALL.iter().map(|(name, _)| *name).collect();
        known.extend(own.keys().map(String::as_str));
        bail!(Usage::new(unknown("workflow", name_or_path, &known)))
    }

    fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, FILE_LIMIT)?;
        Ok(Self { name: stem(path), shown: path.display().to_string(), text })
    }

    /// Parses it, with its seats filled by `choices`.
    pub(super) fn parse(&self, choices: &SeatChoices<'_>) -> Result<WorkflowFile> {
        WorkflowFile::parse(&self.text, choices).map_err(|mistakes| self.refuse(&mistakes))
    }

    /// Parses it, with the seats that the file names.
    pub(crate) fn parse_as_written(&self, settings: &Settings) -> Result<WorkflowFile> {
        let profiles = Profiles::new(settings, Path::new("."), false);
        let profile = &|spec: &SeatSpec| seat_profile(&profiles, spec);
        self.parse(&SeatChoices { profile, replaced: BTreeMap::new(), solo: None })
    }

    /// Fails with every mistake in it, or else gives its warnings.
    pub(crate) fn check(&self, settings: &Settings) -> Result<Vec<String>> {
        let file = self.parse_as_written(settings)?;
        let workflow =
            file.bind(&file.placeholders()).map_err(|mistakes| self.refuse(&mistakes))?;
        Ok(lint::warnings(&workflow))
    }

    /// Whether it ships with `dev-agent`.
    pub(super) fn is_built_in(&self) -> bool {
        built_in::text(&self.shown).is_some()
    }

    /// The error that lists these mistakes in it.
    pub(super) fn refuse(&self, mistakes: &Mistakes) -> anyhow::Error {
        refuse(&self.shown, mistakes)
    }
}

/// The error that lists these mistakes in `file`.
pub(super) fn refuse(file: &str, mistakes: &Mistakes) -> anyhow::Error {
    let total = count(mistakes.count(), "mistake");
    let lines = mistakes.lines(file).join("\n");
    Usage::new(format!("{total} in {file}\n{lines}")).into()
}

/// A name by which [`Source::find`] finds each workflow: the built-in ones, and then the repository's.
pub(crate) fn names() -> Vec<String> {
    let mut names: Vec<_> = built_in::ALL.iter().map(|(name, _)| name.to_string()).collect();
    for (name, path) in own_flows() {
        let is_hidden_by_a_built_in = built_in::text(&name).is_some();
        names.push(if is_hidden_by_a_built_in { path.display().to_string() } else { name });
    }
    names
}

/// The repository's own workflows, by name.
fn own_flows() -> BTreeMap<String, PathBuf> {
    let mut flows = BTreeMap::new();
    let Some(entries) = nearest_folder() else { return flows };
    for entry in entries.flatten() {
        let path = entry.path();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            flows.insert(stem(&path), path);
        }
    }
    flows
}

/// This folder's `.dev-agent/flows`, or else the nearest above it in the repository.
fn nearest_folder() -> Option<fs::ReadDir> {
    let here = std::env::current_dir().unwrap_or_default();
    let levels = here.ancestors().position(is_git_top).unwrap_or_default();
    (0..=levels).find_map(|up| fs::read_dir(Path::new(&"../".repeat(up)).join(FOLDER)).ok())
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
