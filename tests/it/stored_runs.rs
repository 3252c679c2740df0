//! Runs that each released format stored still open, whole. `scripts/record_runs.sh` made them, and
//! stopped each at its last question.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

const RECORDED_IN: &str = "/tmp/sample";

/// A sandbox for each version, holding its repository and the run `name`, with that run's id.
fn restored(name: &str) -> Vec<(Sandbox, String)> {
    let versions = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/runs"));
    let all: Vec<_> = versions.unwrap().map(|it| restore(&it.unwrap().path(), name)).collect();
    assert!(!all.is_empty());
    all
}

fn restore(version: &Path, name: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::empty();
    let mut tar = sandbox.command("tar");
    tar.arg("-xzf").arg(version.join("files.tar.gz")).arg("-C").arg(&sandbox.root);
    assert!(tar.status().unwrap().success());
    let journal = version.join(name).with_extension("jsonl");
    let id = json_lines(&journal)[0]["id"].as_str().unwrap().to_owned();
    let folder = sandbox.root.join("home/.local/state/dev-agent/runs").join(&id);
    fs::copy(journal, folder.join("journal.jsonl")).unwrap();

    let walk = ignore::WalkBuilder::new(&sandbox.root).standard_filters(false).build();
    for path in walk.map(|entry| entry.unwrap().into_path()).collect::<Vec<PathBuf>>() {
        if let Some(text) = fs::read_to_string(&path).ok().filter(|it| it.contains(RECORDED_IN)) {
            fs::write(path, text.replace(RECORDED_IN, sandbox.root.to_str().unwrap())).unwrap();
        }
    }
    (sandbox, id)
}

#[test]
fn a_step_loop_is_shown_resumed_verified_and_undone() {
    for (sandbox, id) in restored("step-loop") {
        assert_eq!(sandbox.run(&["runs", "--json"], "").json()[0]["status"], "stopped");
        let shown = sandbox.run(&["show", &id, "--json"], "").exits(0).json();
        assert_eq!(shown["checks"][0]["status"], "passed");
        assert_eq!(shown["workerUsage"]["inputTokens"], 2400);
        sandbox.run(&["show", &id, "--diff"], "").exits(0).says("+    cents=${1#-}");

        sandbox.run(&["resume", &id], "approve\n").exits(0).says("Loop status: finished");
        sandbox.run(&["verify", &id], "").exits(0);
        sandbox.run(&["undo", &id], "").exits(0);
        assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn a_workflow_is_shown_resumed_and_landed_with_no_agent_called_again() {
    let proofs = [("feature-delivery", "The judge"), ("supervised-delivery", "Cancelled rounds")];
    for (name, heading) in proofs {
        for (sandbox, id) in restored(name) {
            // The step loop's edit is in the way.
            sandbox.git(&["checkout", "."]);
            sandbox.run(&["show", &id], "").exits(0).says(heading).says("R1-01");
            sandbox.run(&["resume", &id], "approve\n").exits(0).says("Landed");
            assert!(sandbox.read("price.sh").contains("not a number of cents"));
            sandbox.run(&["verify", &id], "").exits(0);
        }
    }
}
