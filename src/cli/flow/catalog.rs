//! Finding a workflow by its name or path, and `flow check`, `flow list` and `flow show`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::input_files::read_text;
use crate::cli::args::engine;
use crate::cli::failure::Usage;
use crate::cli::output;
use crate::config::Settings;
use crate::flow::file::{FILE_LIMIT, Mistakes, SeatChoices, SeatSpec, WorkflowFile, unknown};
use crate::flow::{built_in, lint};
use crate::protocol::WorkerProfile;
use crate::text::file::is_git_top;
use crate::text::{count, first_line, safe, safe_line};
use crate::worker::{Overrides, Profiles};

const FOLDER: &str = ".dev-agent/flows";

pub(super) struct Source {
    pub(super) name: String,
    /// What a message calls it: its path, or a built-in's name.
    shown: String,
    text: String,
}

impl Source {
    /// A built-in's name always means the built-in, so that no repository can change what it runs.
    pub(super) fn find(wanted: &str) -> Result<Self> {
        if let Some(text) = built_in::text(wanted) {
            return Ok(Self { name: wanted.into(), shown: wanted.into(), text: text.into() });
        }
        let own = own_flows();
        let is_path = wanted.contains(['/', '.']) || Path::new(wanted).is_file();
        match own.get(wanted) {
            Some(path) => Self::read(path),
            None if is_path => Self::read(Path::new(wanted)),
            None => {
                let own = own.keys().map(String::as_str);
                let known: Vec<_> =
                    built_in::ALL.iter().map(|(name, _)| *name).chain(own).collect();
                bail!(Usage::bare(unknown("workflow", wanted, &known)))
            }
        }
    }

    fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, FILE_LIMIT)?;
        Ok(Self { name: stem(path), shown: path.display().to_string(), text })
    }

    pub(super) fn parse(&self, choices: &SeatChoices<'_>) -> Result<WorkflowFile> {
        WorkflowFile::parse(&self.text, choices).map_err(|mistakes| self.refuse(&mistakes))
    }

    /// With the seats that the file names.
    fn parse_as_written(&self, settings: &Settings) -> Result<WorkflowFile> {
        let profiles = Profiles::new(settings, Path::new("."), false);
        let profile = &|spec: &SeatSpec| profile(&profiles, spec);
        self.parse(&SeatChoices { profile, replaced: BTreeMap::new(), solo: None })
    }

    pub(super) fn is_built_in(&self) -> bool {
        built_in::text(&self.shown).is_some()
    }

    pub(super) fn refuse(&self, mistakes: &Mistakes) -> anyhow::Error {
        refuse(&self.shown, mistakes)
    }
}

pub(super) fn refuse(file: &str, mistakes: &Mistakes) -> anyhow::Error {
    let (total, lines) = (count(mistakes.count(), "mistake"), mistakes.lines(file).join("\n"));
    Usage::bare(format!("{total} in {file}\n{lines}")).into()
}

pub(super) fn profile(profiles: &Profiles<'_>, spec: &SeatSpec) -> Result<WorkerProfile, String> {
    let SeatSpec { engine: name, effort, model } = spec.clone();
    let engine = engine(&name, profiles.settings).map_err(|mistake| mistake.to_string())?;
    Ok(profiles.of(engine, &Overrides { model, effort, network: false }))
}

/// The files in this folder's `.dev-agent/flows`, or else the nearest above it in the repository.
fn own_flows() -> BTreeMap<String, PathBuf> {
    let here = std::env::current_dir().unwrap_or_default();
    let levels = here.ancestors().position(is_git_top).unwrap_or_default();
    let mut folders = (0..=levels).map(|up| Path::new(&"../".repeat(up)).join(FOLDER));
    let entries = folders.find_map(|folder| fs::read_dir(folder).ok()).into_iter().flatten();
    let paths = entries.flatten().map(|entry| entry.path());
    let is_toml =
        |path: &PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"));
    paths.filter(is_toml).map(|path| (stem(&path), path)).collect()
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

pub(super) fn check(wanted: &str) -> Result<()> {
    let source = Source::find(wanted)?;
    let file = source.parse_as_written(&Settings::load(None)?)?;
    let workflow = file.bind(&file.placeholders()).map_err(|mistakes| source.refuse(&mistakes))?;
    for warning in lint::warnings(&workflow) {
        output::line(&safe_line(&format!("! {warning}")))?;
    }
    output::line(&safe_line(&format!("{} has no mistake.", source.shown)))
}

pub(super) fn show(wanted: &str) -> Result<()> {
    output::write(&safe(&Source::find(wanted)?.text))
}

pub(super) fn list() -> Result<()> {
    let settings = Settings::load(None)?;
    let own = own_flows().into_iter().map(|(name, path)| match built_in::text(&name) {
        Some(_) => path.display().to_string(),
        None => name,
    });
    let names: Vec<_> = built_in::ALL.iter().map(|(name, _)| name.to_string()).chain(own).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or_default();
    names.iter().try_for_each(|name| {
        let about = match Source::find(name).and_then(|it| it.parse_as_written(&settings)) {
            Ok(file) => first_line(&file.about, 200),
            Err(_) => format!("It cannot run; `dev-agent flow check {name}` says why."),
        };
        output::line(safe_line(&format!("{name:<width$}  {about}")).trim_end())
    })
}
