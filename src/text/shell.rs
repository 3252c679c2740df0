//! The one place that knows which characters of a shell line are quoted.

/// Splits `line` at each separator that is neither quoted nor escaped. The pieces keep their quotes.
pub(crate) fn split_unquoted<'a>(line: &'a str, separators: &str) -> Vec<&'a str> {
    let mut quote = None;
    let mut escaped = false;
    let pieces = line.split(|character| {
        match (quote, character) {
            _ if escaped => escaped = false,
            (None | Some('"'), '\\') => escaped = true,
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, _) => return separators.contains(character),
            _ => {}
        }
        false
    });
    pieces.collect()
}
