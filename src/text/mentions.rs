//! Finding a folder's absolute path, or a file's name, in text.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

/// Returns `text` with `to` in place of each mention of the folder `from`.
pub(crate) fn redirect(text: &str, from: &Path, to: &Path) -> String {
    around_mentions(text, &from.to_string_lossy()).join(&to.to_string_lossy())
}

/// Removes this machine's folders from text that will leave it. A path below `repo` becomes relative,
/// and any other that is somebody's own keeps only its last name.
pub(crate) fn without_local_paths(text: &str, repo: &Path) -> String {
    static OWN_FOLDERS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(^|[\s'"`=(])/(?:home|Users|root|tmp|private|var|mnt|media|srv|work\w*)/(?:[^\s'"`/]+/)*"#,
        )
    });
    OWN_FOLDERS.replace_all(&redirect(text, repo, Path::new(".")), "$1").into_owned()
}

/// Splits `text` at each mention of `folder`. `/app` is not mentioned by `/app-old` or by `/srv/app`.
pub(crate) fn around_mentions<'a>(text: &'a str, folder: &str) -> Vec<&'a str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for (at, _) in text.match_indices(folder) {
        let end = at + folder.len();
        if may_come_before_a_path(&text[..at]) && !continues_a_name(&text[end..]) {
            pieces.push(&text[start..at]);
            start = end;
        }
    }
    pieces.push(&text[start..]);
    pieces
}

/// Whether `text` has `word`, and not only as a part of a longer name or as a field of something.
pub(crate) fn has_the_word(text: &str, word: &str) -> bool {
    let joins_the_word = |letter: char| letter.is_alphanumeric() || "_)]".contains(letter);
    text.match_indices(word).any(|(start, _)| {
        let after = &text[start + word.len()..];
        !text[..start].ends_with(joins_the_word)
            && !after.starts_with(|letter: char| letter.is_alphanumeric() || letter == '_')
    })
}

fn may_come_before_a_path(before: &str) -> bool {
    let word = &before[before.trim_end_matches(is_in_a_name).len()..];
    // A compiler's option, such as `-I`, is written straight before its path.
    word.is_empty() || (word.starts_with('-') && word.len() == 2)
}

fn continues_a_name(after: &str) -> bool {
    // A full stop may end the sentence.
    after.trim_start_matches('.').starts_with(is_in_a_name)
}

fn is_in_a_name(letter: char) -> bool {
    letter.is_alphanumeric() || "._-~@+".contains(letter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_folder_is_a_mention() {
        let moved = |text| redirect(text, Path::new("/app"), Path::new("/w"));
        assert_eq!(moved("/app/src:/app {'a': '/app'} in /app."), "/w/src:/w {'a': '/w'} in /w.");
        assert_eq!(moved("sqlite:////app/dev.db -I/app"), "sqlite:////w/dev.db -I/w");
        for text in ["/app-old/src", "/srv/app", "./app", "~/app", "http://host/app", "/app.js"] {
            assert_eq!(moved(text), text);
        }
    }
}
