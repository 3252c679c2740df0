//! Generated repositories. A large one takes minutes to make, so each is kept for the next time.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use crate::measure::sample;
use crate::place::{Place, SCRATCH};

/// The file that defines [`NAME`], and that the worker edits.
pub const TARGET: &str = "src/cart.js";
/// The function that the task mentions.
pub const NAME: &str = "cartTotal";
/// The one untracked file. It is written last, so it also marks a repository as complete.
pub const UNTRACKED: &str = "notes.md";

const FILES_A_FOLDER: usize = 20;
const FOLDERS_A_PACKAGE: usize = 50;

/// A commit of `files` files, with an edit, an untracked file and an ignored folder on top.
pub fn with_files(place: &Place, files: usize) -> PathBuf {
    with_packages(place, files, 1)
}

/// As [`with_files`], with the files in 500 folders at the top.
pub fn flat(place: &Place, files: usize) -> PathBuf {
    generate(place, &format!("flat-{files}"), files, 1, |number| {
        format!("folder{}/file{number}.js", number % 500)
    })
}

/// As [`with_files`], with `installed` files in `node_modules`.
pub fn with_packages(place: &Place, files: usize, installed: usize) -> PathBuf {
    generate(place, &format!("repository-{files}-{installed}"), files, installed, |number| {
        let folder = number / FILES_A_FOLDER;
        format!("packages/p{}/module{folder}/file{number}.js", folder / FOLDERS_A_PACKAGE)
    })
}

fn generate(
    place: &Place,
    name: &str,
    files: usize,
    installed: usize,
    path_of: fn(usize) -> String,
) -> PathBuf {
    let repo = Path::new(SCRATCH).join(name);
    let git = |args: &[&str]| drop(sample(&mut place.command(&repo, "git", args), ""));
    if !repo.join(UNTRACKED).exists() {
        let _ = fs::remove_dir_all(&repo);
        fs::create_dir_all(&repo).unwrap();
        git(&["init", "--quiet", "--initial-branch=main"]);
        import(place, &repo, files, path_of);
        git(&["reset", "--quiet", "--hard"]);
        // Git reads a file again for as long as the index is no newer than it.
        std::thread::sleep(Duration::from_secs(2));
        git(&["status"]);
        for number in 0..installed {
            let package = repo.join(format!("node_modules/package{}", number / FILES_A_FOLDER));
            fs::create_dir_all(&package).unwrap();
            fs::write(package.join(format!("file{number}.js")), source(number)).unwrap();
        }
        fs::write(repo.join(UNTRACKED), "To do\n").unwrap();
        sample(&mut place.command(&repo, "sync", &[]), "");
    }
    let _ = fs::remove_dir_all(repo.join("traces"));
    fs::write(repo.join(TARGET), target_source() + "// An edit of the user's\n").unwrap();
    repo
}

fn import(place: &Place, repo: &Path, files: usize, path_of: fn(usize) -> String) {
    let mut git = place.command(repo, "git", &["fast-import", "--quiet"]);
    let mut git = git.stdin(Stdio::piped()).spawn().unwrap();
    let mut stream = BufWriter::new(git.stdin.take().unwrap());
    write!(stream, "commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\n")
        .unwrap();
    let fixed = [
        (".gitignore", "node_modules/\n*.log\n".to_owned()),
        ("package.json", r#"{"scripts": {"test": "node --test"}}"#.to_owned()),
        (TARGET, target_source()),
    ];
    for (path, text) in &fixed {
        import_file(&mut stream, path, text);
    }
    for number in fixed.len()..files {
        import_file(&mut stream, &path_of(number), &source(number));
    }
    drop(stream);
    assert!(git.wait().unwrap().success());
}

fn import_file(stream: &mut impl Write, path: &str, text: &str) {
    write!(stream, "M 100644 inline {path}\ndata {}\n{text}\n", text.len()).unwrap();
}

fn target_source() -> String {
    format!("export function {NAME}(items) {{\n  return items.length;\n}}\n")
}

/// About 2 KB. One file in a hundred has a word of the task, and one in a thousand its name.
fn source(number: usize) -> String {
    let function = |index| {
        format!(
            "export function step{number}_{index}(input) {{\n  return input.map((item) => item.value + {index});\n}}\n\n"
        )
    };
    let mention = match (number % 1000, number % 100) {
        (7, _) => format!("import {{ {NAME} }} from 'cart';\n"),
        (_, 7) => "// Mind the rounding.\n".into(),
        _ => String::new(),
    };
    mention + &(0..22).map(function).collect::<String>()
}
