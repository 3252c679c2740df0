//! The two families of failure: a request that got no reply, and a reply that cannot be used.

use crate::protocol::{Diagnostic, EvaluationFailure, FailureCategory, FailureCode, FailureStage};

pub(super) fn transport(code: FailureCode, message: String) -> EvaluationFailure {
    let (stage, category) = (FailureStage::Transport, FailureCategory::Request);
    let diagnostic = Diagnostic { code, stage, category, field: None, probability_sum: None };
    EvaluationFailure { diagnostic, message }
}

/// What is wrong with a reply. It names only our own questions and options.
#[derive(Debug)]
pub(super) struct Invalid {
    pub(super) diagnostic: Diagnostic,
    cause: String,
    /// Whether the reply would have passed with `--accept-rounding`.
    pub(super) is_rounding: bool,
}

impl Invalid {
    pub(super) fn new(
        stage: FailureStage,
        category: FailureCategory,
        cause: impl Into<String>,
    ) -> Self {
        let code = FailureCode::InvalidResponse;
        let diagnostic = Diagnostic { code, stage, category, field: None, probability_sum: None };
        Self { diagnostic, cause: cause.into(), is_rounding: false }
    }

    pub(super) fn too_large(limit: usize) -> Self {
        let cause = format!("it is larger than {} KiB", limit / 1024);
        Self::new(FailureStage::Json, FailureCategory::Size, cause)
    }
}

impl From<Invalid> for EvaluationFailure {
    fn from(Invalid { diagnostic, cause, is_rounding }: Invalid) -> Self {
        let remedy = match is_rounding {
            true => "Rounding to two decimals explains that; --accept-rounding would accept it.",
            false => "Try again, or try another model.",
        };
        Self { diagnostic, message: format!("The model's reply is unusable: {cause}. {remedy}") }
    }
}
