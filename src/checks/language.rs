//! The languages whose tests we know.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Language {
    JavaScript,
    Rust,
    Python,
    Go,
    Java,
}

impl Language {
    pub(crate) fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" => Self::JavaScript,
            "rs" => Self::Rust,
            "py" => Self::Python,
            "go" => Self::Go,
            "java" | "kt" => Self::Java,
            _ => return None,
        })
    }
}
