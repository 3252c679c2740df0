//! Finding the files that hold a task's terms, on every core.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use ignore::{DirEntry, WalkBuilder, WalkState};

use super::rank::{self, FileMatch};
use super::scan::Scanner;
use crate::job::Job;
use crate::protocol::{Hit, Outcome};
use crate::text::file::is_git_top;
use crate::text::{Masker, first_line, is_secret_path};

const HITS: usize = 50;
const HIT_LINE: usize = 200;
/// After this, the best of what was found by then is the answer.
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// How much of a file is searched.
const FILE_BYTES: u64 = 4 * 1024 * 1024;
/// A file with a NUL byte this early is binary.
const HEAD_BYTES: u64 = 64 * 1024;
/// The walker reads a file of ignore rules whole, even one that links to an endless device.
const RULES_BYTES: u64 = 1024 * 1024;

/// Finds the files whose text or path has any of `terms`, in any case and spelling, best first.
pub(crate) fn search(root: &Path, terms: &[String], job: &Job) -> Outcome {
    search_for_up_to(TIME_LIMIT, root, terms, job)
}

fn search_for_up_to(time_limit: Duration, root: &Path, terms: &[String], job: &Job) -> Outcome {
    let scanner = match Scanner::new(terms) {
        Ok(scanner) => scanner,
        Err(cause) => return Outcome::Failed(format!("the search could not start: {cause}")),
    };
    let started = Instant::now();
    if let Some(rules) = root.ancestors().find_map(unreadable_rules) {
        return refuse(&rules);
    }

    let unreadable = Arc::new(OnceLock::new());
    let walker = walker(root, Arc::clone(&unreadable));
    let should_stop = || job.is_cancelled() || started.elapsed() > time_limit;
    let findings = scan_in_parallel(root, &walker, &scanner, &should_stop);
    if job.is_cancelled() {
        return Outcome::Cancelled;
    }
    if let Some(rules) = unreadable.get() {
        return refuse(rules);
    }

    let best = rank::best(findings.files, findings.searched, &scanner.terms, HITS);
    let hits = best.into_iter().map(|file| hit(root, file, job.masker())).collect();
    if findings.is_partial { Outcome::FoundSoFar(hits) } else { Outcome::Found(hits) }
}

/// What a walk through the repository found.
struct Findings {
    files: Vec<FileMatch>,
    /// How many entries were looked at.
    searched: usize,
    /// Whether the walk was stopped before its end.
    is_partial: bool,
}

fn scan_in_parallel(
    root: &Path,
    walker: &WalkBuilder,
    scanner: &Scanner,
    should_stop: &(impl Fn() -> bool + Sync),
) -> Findings {
    let (sender, receiver) = mpsc::channel();
    let searched = &AtomicUsize::new(0);
    let is_partial = &AtomicBool::new(false);
    walker.build_parallel().run(|| {
        // A copy of its own keeps the threads from queueing for the patterns' scratch space.
        let mut scanner = scanner.clone();
        let sender = sender.clone();
        let mut text = Vec::new();
        Box::new(move |entry| {
            if should_stop() {
                is_partial.store(true, Ordering::Relaxed);
                return WalkState::Quit;
            }
            searched.fetch_add(1, Ordering::Relaxed);
            if let Ok(entry) = entry
                && let Some(file) = examine(root, &entry, &mut scanner, &mut text)
                && sender.send(file).is_err()
            {
                return WalkState::Quit;
            }
            WalkState::Continue
        })
    });
    Findings {
        files: receiver.try_iter().collect(),
        searched: searched.load(Ordering::Relaxed),
        is_partial: is_partial.load(Ordering::Relaxed),
    }
}

fn hit(root: &Path, file: FileMatch, masker: &Masker) -> Hit {
    let line =
        file.matches.best_line.and_then(|bytes| quote(&root.join(&file.path), bytes, masker));
    Hit { path: file.path, line }
}

/// Sets up a walk over the files that may be searched. A folder whose ignore rules cannot be read is
/// left out, and the first such file of rules is noted in `unreadable`.
fn walker(root: &Path, unreadable: Arc<OnceLock<PathBuf>>) -> WalkBuilder {
    let in_repository = root.ancestors().any(is_git_top);
    let mut walk = WalkBuilder::new(root);
    walk.hidden(false).require_git(in_repository).parents(in_repository);
    walk.filter_entry(move |entry| {
        let name = entry.file_name();
        let is_output = entry.depth() == 1 && (name == "dist" || name == "traces");
        if is_output || name == ".git" || name == "node_modules" || is_secret_path(name) {
            return false;
        }
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        if is_folder && let Some(rules) = unreadable_rules(entry.path()) {
            unreadable.get_or_init(|| rules);
            return false;
        }
        true
    });
    walk
}

/// Finds a file of ignore rules in `folder` that is too large to read, or is no regular file.
fn unreadable_rules(folder: &Path) -> Option<PathBuf> {
    for name in [".gitignore", ".ignore"] {
        let path = folder.join(name);
        let Ok(metadata) = path.metadata() else { continue };
        let is_small_file = metadata.is_file() && metadata.len() <= RULES_BYTES;
        if !is_small_file && !metadata.is_dir() {
            return Some(path);
        }
    }
    None
}

fn refuse(rules: &Path) -> Outcome {
    let rules = rules.display();
    let limit = RULES_BYTES >> 20;
    Outcome::Failed(format!(
        "{rules} is not a regular file within the limit of {limit} MiB; fix it"
    ))
}

/// Scans `entry` if it is a text file. `text` is a buffer to use again for each file.
fn examine(
    root: &Path,
    entry: &DirEntry,
    scanner: &mut Scanner,
    text: &mut Vec<u8>,
) -> Option<FileMatch> {
    if !entry.file_type()?.is_file() || !load(entry.path(), text).ok()? {
        return None;
    }
    let path = entry.path().strip_prefix(root).ok()?;
    let matches = scanner.scan(path.as_os_str().as_bytes(), text)?;
    Some(FileMatch { path: path.to_str()?.to_owned(), matches })
}

/// Fills `text` from the file, and says whether it is text.
fn load(path: &Path, text: &mut Vec<u8>) -> io::Result<bool> {
    text.clear();
    let mut file = File::open(path)?;
    let head = file.by_ref().take(HEAD_BYTES).read_to_end(text)?;
    let is_text = !text.contains(&0);
    if is_text && head as u64 == HEAD_BYTES {
        file.take(FILE_BYTES - HEAD_BYTES).read_to_end(text)?;
    }
    Ok(is_text)
}

/// Quotes the line that `at` lies in, with its number. It is masked whole, and cut afterwards.
fn quote(path: &Path, at: Range<usize>, masker: &Masker) -> Option<String> {
    let mut text = Vec::new();
    load(path, &mut text).ok()?;
    let index = text.get(..at.start)?.iter().filter(|byte| **byte == b'\n').count();
    let line = masker.decode(text.split(|byte| *byte == b'\n').nth(index)?);
    Some(format!("{}: {}", index + 1, first_line(line.trim_start_matches('\u{feff}'), HIT_LINE)))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::text::search_terms;

    fn hits(task: &str, files: &[(&str, &str)]) -> Vec<Hit> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let job = Job::quiet(Masker::new(["sk-123456".into()]));
        match search(root.path(), &search_terms(task), &job) {
            Outcome::Found(hits) => hits,
            other => panic!("{other:?}"),
        }
    }

    const SHOP: [(&str, &str); 6] = [
        ("CHANGELOG.md", "cartTotal: discount rounding for coupons. The coupon has expired."),
        ("docs/cart.md", "function cartTotal(items) handles discount rounding for coupons"),
        ("test/cart.test.js", "cartTotal(discount, rounding, coupons) // coupon has expired"),
        ("src/checkout.js", "function discount() { rounding(coupons, cartTotal(a)) } // expired"),
        ("src/sum.js", "// Sums.\nexport function cartTotal(items) {\n}"),
        ("src/verify.js", "if (late)\n  throw new Error('coupon has expired')"),
    ];

    #[test]
    fn the_file_that_defines_a_name_or_holds_a_text_is_first() {
        for (task, path, line) in [
            ("Fix coupons in cartTotal", "src/sum.js", "2: export function"),
            // All of the task's words outweigh one definition.
            ("Fix discount rounding for coupons in cartTotal", "src/checkout.js", "1: function"),
            ("Checkout says 'coupon has expired' for a discount", "src/verify.js", "2: throw new"),
            ("Error: coupon has expired", "src/verify.js", "2: throw new"),
            ("Make verify.js use cartTotal", "src/verify.js", ""),
        ] {
            let first = hits(task, &SHOP).remove(0);
            assert_eq!(first.path, path, "{task}");
            assert!(first.line.unwrap_or_default().starts_with(line), "{task}");
        }
        assert_eq!(hits("Fix cartTotal", &SHOP).last().unwrap().path, "CHANGELOG.md");
    }

    #[test]
    fn a_term_is_found_however_the_code_spells_it() {
        let files = [
            ("a.py", "if options.dry_run:\n"),
            ("b.go", "func Open() {\n"),
            ("c.js", "function decorate(app) {\n"),
            ("d.js", "function fix(a) {} // prune, reopen\n"),
            ("package.json", "{\n\"decorator\": \"1\"\n}"),
        ];
        for (task, path) in [
            ("Honour --dry-run", "a.py"),
            ("Fix Open/Close", "b.go"),
            ("fix(core): the decorator", "c.js"),
        ] {
            assert_eq!(hits(task, &files)[0].path, path, "{task}");
        }
    }

    #[test]
    fn a_search_that_runs_out_of_time_says_so() {
        let root = tempfile::tempdir().unwrap();
        let job = Job::quiet(Masker::default());
        let outcome = search_for_up_to(Duration::ZERO, root.path(), &["needle".into()], &job);
        assert_eq!(outcome, Outcome::FoundSoFar(Vec::new()));
    }

    #[test]
    fn secret_ignored_and_binary_files_are_passed_over() {
        let mut files = vec![(".gitignore", "out/\n"), ("blob", "needle\0")];
        let hidden = [".env", "a/Secrets/b", "tls.pem", "out/a", "dist/a", "a/node_modules/b"];
        files.extend(hidden.map(|path| (path, "needle")));
        files.push((".config/é a", "\u{feff}NEEDLE sk-123456\r\n"));
        let line = Some("1: NEEDLE [REDACTED]".into());
        assert_eq!(hits("needle", &files), [Hit { path: ".config/é a".into(), line }]);
    }
}
