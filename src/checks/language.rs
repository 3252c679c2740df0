//! The languages whose tests we know.

/// A language whose tests we can read. JavaScript includes TypeScript, and Java includes Kotlin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Language {
    JavaScript,
    Rust,
    Python,
    Go,
    Java,
}

impl Language {
    /// Tells a file's language from the extension of its `path`.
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
