//! Text that cannot move the cursor, hide a line or reorder what a person reads.

use std::fmt::Write;

/// Keeps line breaks and tabs, and shows every other control or invisible direction mark.
///
/// Nothing is dropped, since a dropped byte in a diff or a command is a hidden one. Colour in a
/// child's output is stripped earlier, where that output is read.
pub(crate) fn safe(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => shown.push(character),
            '\0'..='\x1f' | '\x7f' => shown.extend(['^', char::from(character as u8 ^ 0x40)]),
            _ if is_hidden(character) => {
                let _infallible = write!(shown, "<U+{:04X}>", u32::from(character));
            }
            _ => shown.push(character),
        }
    }
    shown
}

/// Does as [`safe`] and keeps the result on one line, for a path, a name or a title.
pub(crate) fn safe_line(text: &str) -> String {
    safe(text).replace('\n', "^J").replace('\t', " ")
}

/// Turns `text` into one line for a commit's message, with no colour and no hidden character.
pub(crate) fn plain_line(text: &str) -> String {
    let text = anstream::adapter::strip_str(text).to_string();
    let words = text.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
    words.replace(is_hidden, "")
}

/// Writes `value` as JSON, with an escape for each character that [`safe`] would show.
pub(crate) fn safe_json(value: &serde_json::Value) -> String {
    let mut json = String::new();
    for character in value.to_string().chars() {
        if is_hidden(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _infallible = write!(json, "\\u{unit:04x}");
            }
        } else {
            json.push(character);
        }
    }
    json
}

/// Whether a terminal would obey `character` or draw nothing for it.
fn is_hidden(character: char) -> bool {
    character.is_control() || misleads(character)
}

/// Whether `character` is a direction control, a separator that some terminals break at, or an
/// invisible tag.
fn misleads(character: char) -> bool {
    matches!(character,
        '\u{061c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_shown_and_not_obeyed() {
        assert_eq!(safe("a\x1b[2J\rb\u{9b}\u{202e}\n\t漢"), "a^[[2J^Mb<U+009B><U+202E>\n\t漢");
        assert_eq!(safe_line("a\nb"), "a^Jb");
        assert_eq!(safe_json(&"\u{9b}\u{e0041}é".into()), r#""\u009b\udb40\udc41é""#);
    }

    #[test]
    fn no_character_stays_a_control() {
        let all: String = ('\0'..=char::MAX).collect();
        assert!(!safe_line(&all).chars().any(|shown| shown.is_control() || misleads(shown)));
    }
}
