//! The two families of failure: a request that got no reply, and a reply that cannot be used.

use crate::protocol::{Diagnostic, EvaluationFailure, FailureCategory, FailureCode, FailureStage};

/// Builds the failure of a request that got no answers at all.
pub(super) fn transport(code: FailureCode, message: String) -> EvaluationFailure {
    let diagnostic = Diagnostic {
        code,
        stage: FailureStage::Transport,
        category: FailureCategory::Request,
        field: None,
        probability_sum: None,
    };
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

    /// Describes a reply that has more than `limit` bytes.
    pub(super) fn too_large(limit: usize) -> Self {
        let cause = format!("it is larger than {} KiB", limit / 1024);
        Self::new(FailureStage::Json, FailureCategory::Size, cause)
    }
}

impl From<Invalid> for EvaluationFailure {
    fn from(Invalid { diagnostic, cause, is_rounding }: Invalid) -> Self {
        let remedy = if is_rounding {
            "Rounding to two decimals explains that; --accept-rounding would accept it."
        } else {
            "Try again, or try another model."
        };
        Self { diagnostic, message: format!("The model's reply is unusable: {cause}. {remedy}") }
    }
}
