//! The person's secrets, as far as they can be known around one project.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use super::lock::top_level;
use crate::config::Settings;
use crate::git::{Git, is_a_cache};
use crate::run::child_environment;
use crate::text::{
    Masker, SHORTEST_KEY, Scanner, assignment, file, is_env_file, secret_in_env_file,
    secret_in_variable,
};

/// A larger `.env` file is not read.
const ENV_FILE_LIMIT: u64 = 1024 * 1024;
/// How many folders are searched for such files, the nearest first.
const FOLDERS_READ: usize = 500;
/// This variable holds no secret, and yet lets a program use every key of the person's.
const SSH_AGENT: &str = "SSH_AUTH_SOCK";

/// What is masked, withheld and kept out of commits.
#[derive(Clone)]
pub(crate) struct Secrets {
    pub(crate) masker: Masker,
    /// The names of the variables that no check gets.
    pub(crate) variables: Vec<String>,
    /// Finds secrets in a change. It knows those that `HEAD` contains too, since an agent may have
    /// committed one.
    pub(crate) scanner: Scanner,
}

impl Secrets {
    /// Gathers the secrets in the environment and in the `.env` files of the project in `root`.
    pub(crate) fn of(root: &Path, settings: &Settings) -> Self {
        let git = Git::new(root, child_environment(settings));
        let in_variables = in_variables(settings);
        let suspects = [in_variables.clone(), in_env_files(root)].concat();
        let keys = settings.keys();

        let mut values = without_harmless_values(&suspects, root, &git);
        values.extend(keys.iter().map(|(_, value)| value.as_str()));

        let mut variables = Vec::new();
        for (name, value) in settings.environment() {
            let is_secret = in_variables
                .iter()
                .any(|(suspect, secret)| suspect == name && values.contains(secret.as_str()));
            if is_secret || name == SSH_AGENT || carries_a_secret(name, value, &values) {
                variables.push(name.clone());
            }
        }

        let masker = Masker::new(values.into_iter().map(str::to_owned));
        Self { masker, variables, scanner: Scanner::new(keys.iter().chain(&suspects).cloned()) }
    }
}

/// Returns the values of `suspects`, less those that the project's own files or names contain.
fn without_harmless_values<'a>(
    suspects: &'a [(String, String)],
    root: &Path,
    git: &Git,
) -> HashSet<&'a str> {
    let values: Vec<_> = suspects.iter().map(|(_, value)| value.as_str()).collect();
    let mut harmless = git.contained_in("HEAD", &values);
    if !values.is_empty() {
        // To mask a part of the project's path, commit or branch would break every use of it.
        let own_names = format!("{} {}", root.display(), names_of_head(git));
        harmless.extend(values.iter().filter(|value| own_names.contains(**value)));
    }
    values.into_iter().filter(|value| !harmless.contains(value)).collect()
}

/// The id of `HEAD` and the name of its branch, if there are any.
fn names_of_head(git: &Git) -> String {
    let names = git.read(&["rev-parse", "HEAD", "--abbrev-ref", "HEAD"], 4096);
    names.map(|output| String::from_utf8_lossy(&output.bytes).into_owned()).unwrap_or_default()
}

fn in_variables(settings: &Settings) -> Vec<(String, String)> {
    let mut secrets = Vec::new();
    for (name, value) in settings.environment() {
        if let Some(secret) = secret_in_variable(name, value) {
            secrets.push((name.clone(), secret.to_owned()));
        }
    }
    secrets
}

fn in_env_files(root: &Path) -> Vec<(String, String)> {
    let mut secrets = Vec::new();
    for path in env_files(root) {
        // A comment in another encoding must not leave the secrets around it unknown.
        let text = file::normalize(&String::from_utf8_lossy(&fs::read(path).unwrap_or_default()));
        for (name, value) in text.split(['\n', '\r']).filter_map(assignment) {
            if let Some(secret) = secret_in_env_file(name, value) {
                secrets.push((name.to_owned(), secret.to_owned()));
            }
        }
    }
    secrets
}

/// The `.env` files nearest to `root` and to the top of its repository. Git's rules are not asked, since
/// an agent may have changed them.
fn env_files(root: &Path) -> Vec<PathBuf> {
    let top = top_level(root).unwrap_or(root);
    let mut folders: VecDeque<_> =
        root.ancestors().take_while(|folder| folder.starts_with(top)).map(Path::to_owned).collect();
    let mut seen = HashSet::new();
    let mut files = Vec::new();

    while seen.len() < FOLDERS_READ
        && let Some(folder) = folders.pop_front()
    {
        if !seen.insert(folder.clone()) {
            continue;
        }
        let Ok(entries) = fs::read_dir(&folder) else { continue };
        for entry in entries.flatten() {
            let name = entry.file_name();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if name != ".git" && !is_a_cache(Path::new(&name)) {
                    folders.push_back(entry.path());
                }
            } else if is_env_file(&name.to_string_lossy()) && is_a_small_file(&entry.path()) {
                files.push(entry.path());
            }
        }
    }
    files
}

fn is_a_small_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.len() <= ENV_FILE_LIMIT)
}

/// Whether a variable with a harmless name holds a secret among other things. An address keeps its
/// password, since tests reach their database and their proxy by one.
fn carries_a_secret(name: &str, value: &str, secrets: &HashSet<&str>) -> bool {
    let is_needed = name.ends_with("PATH") || name == "HOME" || value.contains("://");
    let is_carried = |secret: &&str| secret.len() >= 2 * SHORTEST_KEY && value.contains(secret);
    !is_needed && secrets.iter().any(is_carried)
}
