//! Shortening text. Limits are in UTF-16 units, as the JSON contract counts them.

const MARK: &str = "… [truncated]";

/// Returns the length of `text` in UTF-16 units.
pub(crate) fn utf16_len(text: &str) -> usize {
    text.chars().map(char::len_utf16).sum()
}

/// Keeps the start of `text`. The mark of a cut counts towards `limit`.
pub(crate) fn truncate(text: &str, limit: usize) -> String {
    if fitting_bytes(text.chars(), limit) == text.len() {
        return text.to_owned();
    }
    match limit.checked_sub(utf16_len(MARK)) {
        Some(room) => format!("{}{MARK}", &text[..fitting_bytes(text.chars(), room)]),
        None => text[..fitting_bytes(text.chars(), limit)].to_owned(),
    }
}

/// Keeps the end of `text`, where a command says what went wrong.
pub(crate) fn truncate_start(text: &str, limit: usize) -> String {
    if fitting_bytes(text.chars().rev(), limit) == text.len() {
        return text.to_owned();
    }
    if limit == 0 {
        return String::new();
    }
    let start = text.len() - fitting_bytes(text.chars().rev(), limit - 1);
    format!("…{}", &text[start..])
}

/// Returns the length in bytes of as many of `characters` as fit in `limit` UTF-16 units.
fn fitting_bytes(characters: impl Iterator<Item = char>, limit: usize) -> usize {
    let mut units = 0;
    let mut bytes = 0;
    for character in characters {
        units += character.len_utf16();
        if units > limit {
            break;
        }
        bytes += character.len_utf8();
    }
    bytes
}

/// Shortens `text` to about `bytes`, keeping a little of its start and mostly its end.
pub(crate) fn head_and_tail(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(bytes / 8);
    let tail = text.ceil_char_boundary(text.len() - (bytes - bytes / 8));
    let omitted = tail - head;
    format!("{}\n… [{omitted} bytes left out]\n{}", &text[..head], &text[tail..])
}

/// Returns the first line that is not blank, shortened to `limit`, for a title or a table.
pub(crate) fn first_line(text: &str, limit: usize) -> String {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    if fitting_bytes(line.chars(), limit) == line.len() {
        return line.to_owned();
    }
    let end = fitting_bytes(line.chars(), limit.saturating_sub(1));
    format!("{}…", &line[..end])
}

/// Writes a number with its noun, as in `1 file` and `2 files`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Returns the start of a run's id, which is what a person sees and types.
pub(crate) fn short_id(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_limit_holds_across_wide_and_joined_characters() {
        let text = "a\u{202f}漢字👩‍👩‍👧‍👦e\u{301}".repeat(4);
        for limit in 0..=utf16_len(&text) + 1 {
            assert!(utf16_len(&truncate(&text, limit)) <= limit);
            assert!(utf16_len(&truncate_start(&text, limit)) <= limit);
            assert!(utf16_len(&first_line(&text, limit)) <= limit.max(1));
            assert!(head_and_tail(&text, limit).len() <= limit + 40);
        }
    }

    #[test]
    fn a_cut_is_marked_and_a_fit_is_not() {
        assert_eq!(truncate("0123456789abcdefghij", 20), "0123456789abcdefghij");
        assert_eq!(truncate("0123456789abcdefghij", 15), "01… [truncated]");
        assert_eq!(truncate_start("0123456789", 4), "…789");
        assert_eq!(head_and_tail("0123456789abcdefghij", 8), "0\n… [12 bytes left out]\ndefghij");
    }
}
