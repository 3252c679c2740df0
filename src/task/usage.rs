//! The error for a request that was written wrongly.

/// The command was written wrongly, or names an invalid file. It exits 2.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Usage {
    message: String,
    /// Whether the command's usage line is to be printed below the message.
    pub(crate) needs_the_usage_line: bool,
}

impl Usage {
    /// A mistake that its message explains in full, such as one in a file.
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), needs_the_usage_line: false }
    }

    /// A mistake in the form of the command, which the usage line helps to explain.
    pub(crate) fn with_usage_line(message: impl Into<String>) -> Self {
        Self { message: message.into(), needs_the_usage_line: true }
    }
}
