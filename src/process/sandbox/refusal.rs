//! Reading from a failed command's output what the sandbox refused it. The kernel does not say.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nix::unistd::{AccessFlags, access};
use regex::Regex;

use super::enclosure::Enclosure;
use super::paths::{expanded, real, shortened};
use crate::protocol::Grant;
use crate::text::pattern;

/// More than this many would not be read on a card.
const MOST_GRANTS: usize = 4;
/// Rust's tools name the path some lines above the system's error.
const LINES_ABOVE: usize = 4;
/// Folders that hold those of many programs. To allow one of these would be to allow far too much.
const BROAD: &str = "~ ~/.cache ~/.config ~/.local ~/.local/share ~/.local/state ~/Library \
    ~/Library/Caches / /home /opt /usr /usr/local /etc /var /var/lib /var/log /var/cache /run /tmp";

static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)permission ?denied|\bEACCES\b|operation not permitted|\bEPERM\b|AccessDeniedException",
    )
});
static WARNING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)\b(?:npm warn|WARN|WARNING)\b|[Ww]arning:"));
static SETS_A_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i-u)(?:set|stub|put|del)_?env\(|set_var\(|patch\.dict|env(?:iron)?(?:\.\w+|\[["']\w+["']\]) = "#,
    )
});
/// A path in quotes, one that the error's own words end, or one without spaces.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"['"‘`](/[^'"’`]+)['"’`]|(?:^|[ \t=(])(/[^:'"]+)(?::| \() ?[Pp]ermission|(?:^|[ \t=(])(/[^ \t:'"(),]+)(:[0-9])?"#,
    )
});

/// What the denied permissions in an output come to.
#[derive(Default)]
pub(super) struct Denials {
    /// What would have to be allowed.
    pub(super) grants: Vec<Grant>,
    /// Whether a denial named no path, so that nothing can be suggested for it.
    pub(super) has_one_without_a_path: bool,
}

/// Returns those of the `withheld` variables that `output` names, other than in a warning.
pub(super) fn named_variables(output: &str, withheld: &[String]) -> Vec<Grant> {
    let mut grants = Vec::new();
    for name in withheld {
        let has_the_name = |line: &str| {
            line.split(|mark: char| !mark.is_alphanumeric() && mark != '_').any(|word| word == name)
        };
        let lines: Vec<_> =
            output.lines().filter(|line| has_the_name(line) && !is_a_warning(line)).collect();
        // A runner may quote a test that gives the variable a value of its own, and so has no need
        // of ours.
        if !lines.is_empty() && !lines.iter().any(|line| SETS_A_VARIABLE.is_match(line)) {
            grants.push(Grant::Variable(name.clone()));
        }
    }
    grants.truncate(MOST_GRANTS);
    grants
}

/// Finds the denied permissions in `output` that `enclosure` explains.
pub(super) fn denials(output: &str, enclosure: &Enclosure) -> Denials {
    let lines: Vec<_> = output.lines().collect();
    let mut denials = Denials::default();
    for (number, line) in lines.iter().enumerate().filter(|(_, line)| is_a_denial(line)) {
        let mut paths = paths_in(line);
        if paths.is_empty() && line.contains("(os error 13)") {
            let above = &lines[number.saturating_sub(LINES_ABOVE)..number];
            paths = above.iter().flat_map(|line| paths_in(line)).collect();
        }
        denials.has_one_without_a_path |= paths.is_empty() && !line.contains("./");
        let grant = paths.iter().rev().find_map(|path| grant_for(path, enclosure));
        if let Some(grant) = grant
            && !denials.grants.contains(&grant)
            && denials.grants.len() < MOST_GRANTS
        {
            denials.grants.push(grant);
        }
    }
    denials
}

fn is_a_denial(line: &str) -> bool {
    DENIAL.is_match(line) && !is_a_warning(line)
}

/// A tool that only warns has gone on without the thing, so that is not why it failed.
fn is_a_warning(line: &str) -> bool {
    WARNING.is_match(line)
}

/// The absolute paths in `line`, less the program that speaks and the places in source files.
fn paths_in(line: &str) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for captures in PATH.captures_iter(line) {
        let is_a_place_in_a_file = captures.get(4).is_some();
        let Some(path) = captures.iter().skip(1).flatten().next() else { continue };
        let path = Path::new(path.as_str());
        let is_a_program = path
            .metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
        if !is_a_place_in_a_file && !is_a_program {
            paths.push(real(path));
        }
    }
    paths
}

/// What would let a command at `path`, if only the sandbox keeps it out.
fn grant_for(path: &Path, enclosure: &Enclosure) -> Option<Grant> {
    if let Some(store) = enclosure.hiding(path) {
        return Some(Grant::Read(shortened(store)));
    }
    let existing = path.ancestors().find(|ancestor| ancestor.exists())?;
    let is_the_systems_refusal = access(existing, AccessFlags::W_OK).is_err();
    if enclosure.may_write(path) || is_the_systems_refusal || path.starts_with("/proc") {
        return None;
    }
    Some(Grant::Write(shortened(narrowest_grant(path))))
}

/// The folder that must be writable for `path` to be made or replaced, unless that is a broad one.
fn narrowest_grant(path: &Path) -> &Path {
    let is_broad = |folder: &Path| BROAD.split(' ').any(|broad| real(&expanded(broad)) == folder);
    let mut below = path;
    for folder in path.ancestors() {
        if is_broad(folder) {
            return below;
        }
        if folder.is_dir() {
            return folder;
        }
        below = folder;
    }
    path
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_refused_path_is_found_in_the_words_of_each_tool() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let outside = root.join("my café");
        let store = root.join("store");
        for folder in [&outside, &store, &root.join("tree")] {
            fs::create_dir(folder).unwrap();
        }
        let enclosure = Enclosure {
            write: vec![root.join("tree")],
            hidden: vec![store.clone()],
            ..Enclosure::default()
        };
        let grants = |output: &str| {
            denials(&output.replace("ROOT", root.to_str().unwrap()), &enclosure).grants
        };

        for output in [
            "/bin/sh: 1: cannot create ROOT/my café/a: Permission denied",
            "mkdir: cannot create directory ‘ROOT/my café/a’: Permission denied",
            "E   PermissionError: [Errno 13] Permission denied: 'ROOT/my café/a/b'",
            "Error: EACCES: permission denied, rename 'ROOT/tree/a' -> 'ROOT/my café/a'",
            "open ROOT/my café/a: permission denied",
            "java.io.FileNotFoundException: ROOT/my café/a (Permission denied)",
            "error: failed to open `ROOT/my café/a`\n\nCaused by:\n  Permission denied (os error 13)",
        ] {
            assert_eq!(grants(output), [Grant::Write(shortened(&outside))], "{output}");
        }
        let ruby =
            "/usr/lib/ruby/a.rb:3:in `read': Permission denied @ rb_sysopen - ROOT/store/key";
        assert_eq!(grants(ruby), [Grant::Read(shortened(&store))]);
        for output in [
            "/bin/sh: 1: ./run.sh: Permission denied",
            "PermissionError: [Errno 13] Permission denied: 'ROOT/tree/locked'",
            "wrote ROOT/my café/a",
        ] {
            assert_eq!(grants(output), [], "{output}");
        }
    }

    #[test]
    fn a_withheld_variable_counts_as_a_whole_word_and_not_in_a_warning() {
        let withheld = ["API_KEY".to_owned()];
        assert_eq!(named_variables("KeyError: 'API_KEY'", &withheld).len(), 1);
        let supplied = "monkeypatch.setenv(\"API_KEY\", \"fake\")\nassert header(\"API_KEY\") == 1";
        assert_eq!(named_variables(supplied, &withheld), []);
        assert_eq!(named_variables("MY_API_KEY is not set", &withheld), []);
        assert_eq!(named_variables(" WARN  Failed to replace ${API_KEY}", &withheld), []);
    }
}
