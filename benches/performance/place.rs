//! A throw-away home and `PATH`, with an instant worker.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::repository::TARGET;

/// The `dev-agent` that is measured.
pub const BINARY: &str = env!("CARGO_BIN_EXE_dev-agent");
/// The folder for the benchmarks' files. It is inside `target/`, which is on a real disk where
/// `/tmp` may not be, so that a sync takes its real time.
pub const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// The variables that let git commit without a configuration.
pub const AUTHOR: [(&str, &str); 3] =
    [("GIT_AUTHOR_NAME", "A"), ("GIT_COMMITTER_NAME", "A"), ("EMAIL", "a@example.com")];

/// The home folder in which every case runs. Dropping it deletes it.
pub struct Place(TempDir);

impl Place {
    /// Makes the home, with links to the real tools and stand-ins for Codex and npm.
    pub fn new() -> Self {
        let place = Self(tempfile::tempdir_in(SCRATCH).unwrap());
        fs::create_dir(place.at("bin")).unwrap();
        for tool in ["git", "node", "rg"] {
            let found = which::which(tool).unwrap_or_else(|_| panic!("install `{tool}` first"));
            symlink(found, place.at("bin").join(tool)).unwrap();
        }
        let codex = format!(
            r#"#!/bin/sh
echo "// Edit $$" >>{TARGET}
echo '{{"type":"item.completed","item":{{"id":"1","type":"agent_message","text":"Done."}}}}'
echo '{{"type":"turn.completed","usage":{{"input_tokens":1,"output_tokens":1}}}}'
"#
        );
        // A workflow installs and runs the repository's own check, which must be instant too.
        for (program, script) in [("bin/codex", &*codex), ("bin/npm", "#!/bin/sh\n")] {
            let path = place.write(program, script);
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        place
    }

    /// The path of `name` in the home.
    pub fn at(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file in the home, and returns its path.
    pub fn write(&self, name: &str, text: &str) -> String {
        fs::write(self.at(name), text).unwrap();
        self.at(name).display().to_string()
    }

    /// Prepares `program` to run in `dir`, with none of the machine's variables or git settings.
    pub fn command(&self, dir: &Path, program: &str, args: &[&str]) -> Command {
        let path = format!("{}:/usr/bin:/bin", self.at("bin").display());
        // Found here, so that no side of a comparison pays for a search.
        let mut command = Command::new(which::which_in(program, Some(&path), dir).unwrap());
        command.args(args).current_dir(dir).env_clear();
        command.env("HOME", self.0.path()).env("PATH", path).env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    /// The folder in which runs are saved.
    pub fn runs(&self) -> PathBuf {
        self.at(".local/state/dev-agent/runs")
    }

    /// The journal of the one saved run, which is then removed.
    pub fn take_journal(&self) -> Vec<Value> {
        let run = fs::read_dir(self.runs()).unwrap().next().unwrap().unwrap().path();
        let journal = fs::read_to_string(run.join("journal.jsonl")).unwrap();
        fs::remove_dir_all(self.runs()).unwrap();
        journal.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
