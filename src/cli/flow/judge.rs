//! Choosing who weighs a panel's findings.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

use super::args::FlowFlags;
use super::input_files::read_json;
use crate::cli::args::WithoutKey;
use crate::cli::failure::Usage;
use crate::config::Settings;
use crate::protocol::{Judge, Router};

const SCRIPT_FORM: &str = "an array with one object of answers for each call";

pub(super) struct JudgeChoice {
    pub(super) judge: Judge,
    /// The rules, unless the selected provider can be called.
    pub(super) router: Router,
    /// Why the rules judge, where nobody asked for them.
    pub(super) note: Option<String>,
}

impl JudgeChoice {
    pub(super) fn new(flags: &FlowFlags, settings: &Settings) -> Result<Self> {
        let wanted = flags.judge.as_deref();
        let selected = flags.provider.select(settings, WithoutKey::Fail)?.router;
        let is_model = matches!(selected, Router::Model { .. });
        let unusable = settings.endpoint(&selected).err();
        let router = if is_model && unusable.is_none() { selected } else { Router::Rules };
        let (judge, note) = match (wanted, unusable) {
            (Some("model"), Some(cause)) => return Err(cause),
            (Some("model"), None) if !is_model => {
                bail!(Usage::bare("--judge model needs a model; choose one with --provider"))
            }
            (Some("model") | None, None) if is_model => (Judge::Model, None),
            (None, Some(cause)) => {
                (Judge::Rules, Some(format!("Fixed rules judge, since {cause}")))
            }
            (Some("rules") | None, _) => (Judge::Rules, None),
            (Some(file), _) => (script(file)?, None),
        };
        Ok(Self { judge, router, note })
    }
}

pub(super) fn script(shown: &str) -> Result<Judge> {
    let path = Path::new(shown);
    let advice = format!("--judge takes model, rules or a file, and there is no file {shown}");
    ensure!(path.exists(), Usage::bare(advice));
    let calls: Vec<Map<String, Value>> = read_json(path, SCRIPT_FORM)?;
    ensure!(!calls.is_empty(), Usage::bare(format!("{shown} is empty; write {SCRIPT_FORM}")));
    Ok(Judge::Script(calls.into_iter().map(Value::Object).collect()))
}
