//! Tests that agents and checks work in a private copy, and that only the change comes back.
//! [`project`] sets up a repository with ignored files and a check.

mod authorship;
mod hand_back;
mod in_place;
mod nothing_leads_back;
mod pool;
mod twin;

use crate::support::Sandbox;

/// The worker, the checks, the finish.
const FINISH: [&str; 3] = ["approve"; 3];

/// A script for a worker or a check, which does `script` as the person would at that moment.
fn meanwhile(script: &str) -> String {
    format!("(cd \"$SANDBOX/repo\"; {script})")
}

/// The usual bug, with `ignored` as its rules and with `script` run in it. The check begins with `check`.
fn project(ignored: &str, check: &str, script: &str) -> Sandbox {
    let sandbox = Sandbox::with_bug();
    sandbox.write(".gitignore", ignored.replace(' ', "\n") + "\n");
    sandbox.write("notes.txt", "one\ntwo\nthree\nfour\nfive\n");
    sandbox.write("test.sh", format!("{check}\n{}", sandbox.read("test.sh")));
    sandbox.commit();
    sandbox.sh(script);
    sandbox
}

impl Sandbox {
    /// Every file of the checkout with its bytes, less git's own and our traces.
    fn all_files(&self) -> String {
        self.sh("find . -type f -not -path './.git/*' -not -path './traces/*' | sort | xargs cksum")
    }

    /// The top of the newest step loop's worktree.
    fn loops_worktree(&self) -> std::path::PathBuf {
        let home = self.worktree_of(self.runs().last().unwrap());
        home.join(self.root.file_name().unwrap().to_str().unwrap().trim_start_matches('.'))
            .join("repo")
    }
}
