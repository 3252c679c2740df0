//! Choosing who weighs a panel's findings.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

use crate::config::{NoKey, RouterFlags, Settings};
use crate::protocol::{Judge, Router};
use crate::task::input_files::read_json;
use crate::task::usage::Usage;

const SCRIPT_FORM: &str = "an array with one object of answers for each call";

/// The judge that a person asked for.
#[derive(Clone)]
pub(crate) enum JudgeOption {
    Model,
    Rules,
    /// The path of a file with the answers to give.
    Script(String),
}

/// The judge that a workflow gets.
pub(super) struct JudgeChoice {
    pub(super) judge: Judge,
    /// The rules, unless the selected provider can be called.
    pub(super) router: Router,
    /// Why the rules judge, where nobody asked for them.
    pub(super) note: Option<String>,
}

impl JudgeChoice {
    /// Chooses the `requested` judge, or else the selected model if that can be called.
    pub(super) fn new(
        requested: Option<&JudgeOption>,
        flags: &RouterFlags,
        settings: &Settings,
    ) -> Result<Self> {
        // A missing key is explained below, in words that suit a workflow.
        let flags = RouterFlags { fall_back_to_rules: false, ..flags.clone() };
        let selected = settings.select(&flags)?.router;
        let obstacle = settings.require_endpoint(&selected, "use --judge rules").err();
        let has_a_model = matches!(selected, Router::Model { .. }) && obstacle.is_none();

        let mut note = None;
        let judge = match requested {
            Some(JudgeOption::Rules) => Judge::Rules,
            Some(JudgeOption::Script(file)) => script(file)?,
            Some(JudgeOption::Model) | None if has_a_model => Judge::Model,
            Some(JudgeOption::Model) => {
                if let Some(cause) = obstacle {
                    return Err(cause);
                }
                bail!(Usage::new("--judge model needs a model; choose one with --provider"));
            }
            None => {
                note = obstacle.as_ref().map(why_the_rules_judge);
                Judge::Rules
            }
        };
        let router = if has_a_model { selected } else { Router::Rules };
        Ok(Self { judge, router, note })
    }
}

/// Tells the person that the rules stand in for the model, and how to change that.
fn why_the_rules_judge(obstacle: &anyhow::Error) -> String {
    match obstacle.downcast_ref::<NoKey>() {
        Some(no_key) => {
            format!("Fixed rules judge the reviews. To use a model, set {}.", no_key.variable())
        }
        None => {
            format!("Fixed rules judge the reviews, since the model cannot be used: {obstacle}")
        }
    }
}

/// A judge that gives the answers in `file`.
pub(super) fn script(file: &str) -> Result<Judge> {
    let path = Path::new(file);
    ensure!(
        path.exists(),
        Usage::new(format!("--judge takes model, rules or a file, and there is no file {file}"))
    );
    let calls: Vec<Map<String, Value>> = read_json(path, SCRIPT_FORM)?;
    ensure!(!calls.is_empty(), Usage::new(format!("{file} is empty; write {SCRIPT_FORM}")));
    Ok(Judge::Script(calls.into_iter().map(Value::Object).collect()))
}
