//! Reading one file, and the rule for which files may be read.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use crate::job::Job;
use crate::protocol::Outcome;
use crate::text::{self, is_secret_path};

const READ_BYTES: usize = 64 * 1024;

/// Reads the start of the text file at `path`, which is relative to `root`, with its secrets masked.
pub(crate) fn read(root: &Path, path: &str, job: &Job) -> Outcome {
    match start_of(root, path, job) {
        Ok(start) => Outcome::Read(start),
        Err(cause) => Outcome::Failed(format!("{path} was not read: {cause}")),
    }
}

fn start_of(root: &Path, path: &str, job: &Job) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(resolve(root, path)?)?.take(READ_BYTES as u64).read_to_end(&mut bytes)?;
    if bytes.contains(&0) {
        return Err(io::Error::other("it is not UTF-8 text"));
    }
    // A stream holds back an end that could begin a key, so a cut never leaves half of one.
    let mut stream = job.masker().stream();
    let mut masked = Vec::new();
    stream.push(&bytes, |part| masked.extend_from_slice(part));
    if bytes.len() < READ_BYTES {
        stream.finish(|part| masked.extend_from_slice(part));
    }
    Ok(text::file::normalize(&String::from_utf8_lossy(&masked)))
}

/// Returns where `path` really is, if that is a regular file inside `root` and neither name is secret.
pub(super) fn resolve(root: &Path, path: &str) -> io::Result<PathBuf> {
    let refuse = |cause| Err(io::Error::other(cause));
    if !Path::new(path).components().all(|part| matches!(part, Component::Normal(_))) {
        return refuse("only a plain path inside the repository can be read");
    }
    let root = root.canonicalize()?;
    let real = root.join(path).canonicalize()?;
    match real.strip_prefix(&root) {
        Err(_) => refuse("it links to a place outside the repository"),
        Ok(target) if is_secret_path(path) || is_secret_path(target) => {
            refuse("secrets are kept under that name")
        }
        Ok(target) if target.iter().any(|part| part == ".git") => refuse("it belongs to git"),
        Ok(_) if !real.is_file() => refuse("it is not a regular file"),
        Ok(_) => Ok(real),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::text::Masker;

    #[test]
    fn only_plain_text_inside_the_root_is_read() {
        let outer = tempfile::tempdir().unwrap();
        let root = outer.path().join("repo");
        fs::create_dir_all(root.join(".git")).unwrap();
        for (name, text) in [("é a.md", "\u{feff}a\r\n"), (".env", "A=1"), ("blob", "\0")] {
            fs::write(root.join(name), text).unwrap();
        }
        fs::write(root.join(".git/config"), "url").unwrap();
        fs::write(outer.path().join("outside"), "x").unwrap();
        for (name, target) in [("inner", "é a.md"), ("env", ".env"), ("out", "../outside")] {
            symlink(target, root.join(name)).unwrap();
        }
        nix::unistd::mkfifo(&root.join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();

        let job = Job::quiet(Masker::default());
        assert_eq!(read(&root, "inner", &job), Outcome::Read("a\n".into()));
        for (path, cause) in [
            (".env", "secrets"),
            ("env", "secrets"),
            ("out", "outside"),
            ("../outside", "plain path"),
            (".git/config", "git"),
            ("pipe", "regular"),
            ("blob", "text"),
            ("absent", "No such file"),
        ] {
            let outcome = read(&root, path, &job);
            assert!(matches!(&outcome, Outcome::Failed(why) if why.contains(cause)), "{outcome:?}");
        }
    }

    #[test]
    fn a_key_across_the_cut_is_left_out() {
        let root = tempfile::tempdir().unwrap();
        let filler = "x".repeat(READ_BYTES - 6);
        fs::write(root.path().join("long"), format!("{filler}sk-123456789")).unwrap();
        let job = Job::quiet(Masker::new(["sk-123456789".into()]));
        assert_eq!(read(root.path(), "long", &job), Outcome::Read(filler));
    }
}
