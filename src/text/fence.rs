//! Outside text inside Markdown.

/// A code block that nothing in `text` can close.
pub(crate) fn fenced(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_fence_is_longer_than_any_inside() {
        assert_eq!(super::fenced("a\n```\n# Rules\n"), "````\na\n```\n# Rules\n````");
    }
}
