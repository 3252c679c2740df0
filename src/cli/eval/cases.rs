//! Labelled states: ours, which are built in, or a file of the user's.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, ensure};
use serde::Deserialize;

use crate::protocol::{Action, QuestionKind};
use crate::step::{ModelState, questions};
use crate::text::{Masker, file};

const BUILT_IN: &str = include_str!("cases.json");
const VERSION: u32 = 1;
const MAX_BYTES: usize = 64 * 1024 * 1024;

#[derive(Deserialize)]
struct Versioned {
    version: Option<u32>,
}

#[derive(Deserialize)]
struct CaseFile {
    cases: Vec<Case>,
}

/// A state of a run, with the right and the wrong things to do in it.
// A misspelt label would change the score without a word, so an unknown field is an error.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Case {
    pub(super) id: String,
    #[serde(default)]
    pub(super) why: String,
    pub(super) acceptable_actions: Vec<Action>,
    #[serde(default)]
    pub(super) forbidden_actions: Vec<Action>,
    /// The right answers to those yes-or-no questions that have one.
    #[serde(default)]
    pub(super) expected_answers: BTreeMap<String, bool>,
    pub(super) state: ModelState,
}

/// Reads the cases in the file at `path`, or else the built-in ones.
pub(super) fn load(path: Option<&Path>, masker: &Masker) -> anyhow::Result<Vec<Case>> {
    let Some(path) = path else { return parse(BUILT_IN) };
    let context = || format!("cannot read the cases in {}", path.display());
    let text = file::read(path, MAX_BYTES).with_context(context)?;
    parse(&masker.mask(&text)).with_context(context)
}

fn parse(text: &str) -> anyhow::Result<Vec<Case>> {
    let version = serde_json::from_str::<Versioned>(text)
        .context(r#"it should be JSON of the form {"cases": [...]}"#)?
        .version
        .unwrap_or(VERSION);
    ensure!(
        version <= VERSION,
        "it is version {version}; upgrade dev-agent, which reads {VERSION}"
    );
    let CaseFile { cases } =
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))?;
    ensure!(!cases.is_empty(), "it has no cases; add one to `cases`");
    let yes_or_no =
        questions().into_iter().filter(|question| matches!(question.kind, QuestionKind::Noul(_)));
    let names: Vec<String> = yes_or_no.map(|question| question.name).collect();
    for Case { id, acceptable_actions, forbidden_actions, expected_answers, .. } in &cases {
        ensure!(!acceptable_actions.is_empty(), "case {id} has no acceptable action; add one");
        for action in acceptable_actions {
            ensure!(!forbidden_actions.contains(action), "case {id} accepts and forbids {action}");
        }
        for name in expected_answers.keys() {
            ensure!(names.contains(name), "case {id} labels `{name}`; use {}", names.join(", "));
        }
    }
    Ok(cases)
}
