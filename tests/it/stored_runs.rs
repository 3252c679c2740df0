//! Runs that each released format stored still open, whole. `scripts/record_runs.sh` made them, and
//! `fixtures/runs/README.md` says what each one holds.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::support::{Sandbox, Sweep, json_lines};

const RECORDED_IN: &str = "/tmp/sample";

/// The journals of every version.
fn journals() -> Vec<PathBuf> {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/runs");
    let paths = ignore::Walk::new(samples).map(|entry| entry.unwrap().into_path());
    let journals: Vec<_> =
        paths.filter(|path| path.extension() == Some("jsonl".as_ref())).collect();
    assert!(!journals.is_empty());
    journals
}

/// A sandbox for each version, holding its repository and the run `name`, with that run's id.
fn restored(name: &str) -> Vec<(Sandbox, String)> {
    let named = journals().into_iter().filter(|journal| journal.file_stem().unwrap() == name);
    let all: Vec<_> = named.map(|journal| restore(&journal)).collect();
    assert!(!all.is_empty());
    all
}

fn restore(journal: &Path) -> (Sandbox, String) {
    let sandbox = Sandbox::empty();
    // The first three samples share one archive.
    let archives = [journal.with_extension("tar.gz"), journal.with_file_name("files.tar.gz")];
    let mut tar = sandbox.command("tar");
    tar.arg("-xzf")
        .arg(archives.iter().find(|archive| archive.exists()).unwrap())
        .arg("-C")
        .arg(&sandbox.root);
    assert!(tar.status().unwrap().success());
    let id = json_lines(journal)[0]["id"].as_str().unwrap().to_owned();
    let folder = sandbox.root.join("home/.local/state/dev-agent/runs").join(&id);
    fs::copy(journal, folder.join("journal.jsonl")).unwrap();

    let walk = ignore::WalkBuilder::new(&sandbox.root).standard_filters(false).build();
    for path in walk.map(|entry| entry.unwrap().into_path()).collect::<Vec<PathBuf>>() {
        if let Some(text) = fs::read_to_string(&path).ok().filter(|text| text.contains(RECORDED_IN))
        {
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

/// How often the scripted `engine` was called, before the kill and since.
fn calls(sandbox: &Sandbox, engine: &str) -> usize {
    fs::read_to_string(sandbox.root.join(format!("bin/{engine}.calls"))).unwrap().lines().count()
}

#[test]
#[ignore = "slow"]
fn a_killed_run_is_resumed_to_its_end_and_repeats_only_the_call_that_was_cut_short() {
    for (name, engine, expected_calls, ending) in [
        ("step-killed-in-worker", "worker", 2, "Loop status: finished"),
        ("step-killed-in-check", "worker", 1, "Loop status: finished"),
        ("flow-killed-in-worker", "builder", 2, "Landed"),
        ("flow-killed-in-check", "builder", 1, "Landed"),
    ] {
        for (sandbox, id) in restored(name) {
            assert_eq!(sandbox.run(&["runs", "--json"], "").json()[0]["status"], "interrupted");
            sandbox.answering(&["resume", &id], &["approve"; 5]).exits(0).says(ending);
            assert_eq!(calls(&sandbox, engine), expected_calls, "{name}");
            assert_eq!(sandbox.read("add.sh"), "add() { echo $(($1 + $2)); }\n", "{name}");
            sandbox.run(&["verify", &id], "").exits(0);
        }
    }
}

#[test]
#[ignore = "slow"]
fn show_gives_what_the_release_gave_after_some_lines_and_the_last() {
    compare_show_with_its_pins(Sweep::Seeded(4));
}

#[test]
#[ignore = "a long sweep"]
fn show_gives_what_the_release_gave_after_every_line() {
    compare_show_with_its_pins(Sweep::Every);
}

fn compare_show_with_its_pins(sweep: Sweep) {
    let mut faults = Vec::new();
    for journal in journals() {
        let file = journal.with_extension("show.txt");
        let Ok(pins) = fs::read_to_string(&file) else {
            fs::write(&file, pins_of(&shown_after_lines(&journal, Sweep::Every))).unwrap();
            faults.push(format!("{} was missing and is now written; review it", file.display()));
            continue;
        };
        let first_fault = shown_after_lines(&journal, sweep).iter().find_map(|(lines, actual)| {
            let fault = difference(&pinned(&pins, *lines), actual, "")?;
            Some(format!("{}, after line {lines}: {fault}", journal.display()))
        });
        faults.extend(first_fault);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// `show --json` for prefixes of the journal and for the whole, each with its number of lines.
fn shown_after_lines(journal: &Path, sweep: Sweep) -> Vec<(usize, Value)> {
    let sandbox = Sandbox::empty();
    let text = fs::read_to_string(journal).unwrap();
    let id = json_lines(journal)[0]["id"].as_str().unwrap().to_owned();
    let folder = sandbox.root.join("home/.local/state/dev-agent/runs").join(&id);
    fs::create_dir_all(&folder).unwrap();
    let all: Vec<_> = text.split_inclusive('\n').collect();
    let show = |lines: usize| {
        fs::write(folder.join("journal.jsonl"), all[..lines].concat()).unwrap();
        let mut ran = sandbox.run(&["show", &id, "--json"], "");
        ran.stdout = ran.stdout.replace(sandbox.root.to_str().unwrap(), RECORDED_IN);
        (lines, ran.exits(0).json())
    };
    // A journal appears only once it has two lines.
    sweep.over(2..=all.len() - 1).chain([all.len()]).map(show).collect()
}

/// A line `LINES POINTER VALUE` for each value that differs from the prefix before.
fn pins_of(shown: &[(usize, Value)]) -> String {
    fn changes(old: Option<&Value>, new: &Value, place: &str) -> String {
        match (old, new) {
            (Some(old), _) if old == new => String::new(),
            (Some(Value::Object(old)), Value::Object(new))
                if old.keys().all(|key| new.contains_key(key)) =>
            {
                new.iter()
                    .map(|(key, field)| changes(old.get(key), field, &format!("{place}/{key}")))
                    .collect()
            }
            (Some(Value::Array(old)), Value::Array(new)) if old.len() <= new.len() => (0..)
                .zip(new)
                .map(|(at, item)| changes(old.get(at), item, &format!("{place}/{at}")))
                .collect(),
            _ => format!("{place} {new}\n"),
        }
    }
    let empty = Value::Object(Map::new());
    let before = [&empty].into_iter().chain(shown.iter().map(|(_, value)| value));
    before
        .zip(shown)
        .map(|(old, (lines, new))| changes(Some(old), new, &format!("{lines} ")))
        .collect()
}

/// Puts together what `pins` hold for the prefix of so many `lines`.
fn pinned(pins: &str, lines: usize) -> Value {
    let mut whole = Value::Object(Map::new());
    for pin in pins.lines() {
        let [from, pointer, value] = pin.splitn(3, ' ').collect::<Vec<_>>().try_into().unwrap();
        if from.parse::<usize>().unwrap() > lines {
            break;
        }
        let value = serde_json::from_str(value).unwrap();
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        match (whole.pointer_mut(parent).unwrap(), key.parse::<usize>()) {
            (Value::Array(items), Ok(at)) if at == items.len() => items.push(value),
            (Value::Array(items), Ok(at)) => items[at] = value,
            (object, _) => object[key] = value,
        }
    }
    whole
}

/// Where `actual` first departs from `pinned`. A later release may add fields.
fn difference(pinned: &Value, actual: &Value, pointer: &str) -> Option<String> {
    match (pinned, actual) {
        (Value::Object(pinned), Value::Object(actual)) => {
            pinned.iter().find_map(|(key, pinned)| {
                let pointer = format!("{pointer}/{key}");
                match actual.get(key) {
                    Some(actual) => difference(pinned, actual, &pointer),
                    None => Some(format!("{pointer} is gone")),
                }
            })
        }
        (Value::Array(pinned), Value::Array(actual)) if pinned.len() == actual.len() => (0..pinned
            .len())
            .find_map(|at| difference(&pinned[at], &actual[at], &format!("{pointer}/{at}"))),
        _ => (pinned != actual).then(|| format!("{pointer} was {pinned} and is {actual}")),
    }
}
