//! Each input of `docs/limits.md`, far past its limit, under a cap on memory and on CPU time.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;

use crate::support::{BINARY, FIX, MEND, Ran, Response, Sandbox, Server};

/// Twice the memory that a process may have.
const FLOOD: &str = "head -c 1073741824 /dev/zero";
const BUILD: &str =
    "[seats]\none = 'builder'\n[[steps]]\nid = 'a'\nagent = 'one'\nprompt = 'Mend'\n";
const RUN: [&str; 6] = ["run", "Fix add", "--provider", "rules", "--allow", "reads"];

/// Runs `dev-agent` on what the shell command `input` prints. Each process may use 512 MiB and a
/// minute of CPU, and is killed past either. Only Linux enforces the first.
fn capped(sandbox: &Sandbox, input: &str, args: &[&str]) -> Ran {
    let memory = if cfg!(target_os = "linux") { "ulimit -d 524288" } else { ":" };
    let script = format!("set -e; {memory}; ulimit -t 60; {input} | \"$@\"");
    sandbox.command("sh").args(["-c", &script, "sh", BINARY]).args(args).output().unwrap().into()
}

fn team() -> Sandbox {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    sandbox.engine("builder", &[MEND]);
    sandbox
}

/// Makes a file 64 GiB long, without using the disk.
fn stretch(path: &Path) {
    File::options().create(true).append(true).open(path).unwrap().set_len(64 << 30).unwrap();
}

#[test]
fn a_file_on_the_command_line_is_refused_whether_it_is_huge_or_endless() {
    let sandbox = team();
    let flow = sandbox.beside("flow.toml", BUILD);
    let huge = sandbox.beside("huge", "");
    stretch(Path::new(&huge));
    for (args, code, limit) in [
        (&["run", "--file"][..], 1, "256 KiB"),
        (&["deliver", "--solo", "builder"], 2, "256 KiB"),
        (&["flow", "check"], 2, "256 KiB"),
        (&["flow", "run", &flow, "--values"], 2, "256 KiB"),
        (&["flow", "run", &flow, "--answer"], 2, "1 MiB"),
        (&["flow", "run", &flow, "--judge"], 2, "1 MiB"),
        (&[".", "Fix add", "--mock", "--env-file"], 1, "1 MiB"),
        (&["eval", "--provider", "rules"], 1, "64 MiB"),
    ] {
        // The last is a pipe that never ends.
        for file in [&huge, "/dev/zero", "/dev/stdin"] {
            let refusal = format!("{file}: it is larger than the limit of {limit}");
            capped(&sandbox, "yes", &[args, &[file]].concat()).exits(code).says(&refusal);
        }
    }
    assert_eq!(sandbox.runs().len(), 0);
}

#[test]
fn a_long_task_is_sent_to_a_file() {
    let ran = capped(&team(), ":", &["run", &"word ".repeat(20_000)]);
    ran.exits(2).says("over 4000 characters").says("run --file");
}

#[test]
fn a_backlog_is_refused_if_it_is_huge_or_its_tracker_floods() {
    let sandbox = team();
    let toml = format!("[inputs]\nticket = {{ type = 'ticket' }}\n{BUILD}");
    let flow = sandbox.beside("flow.toml", toml);
    let folder = sandbox.root.join("tickets");
    fs::create_dir(&folder).unwrap();
    for number in 0..20_000 {
        drop(File::create(folder.join(format!("{number}.md"))));
    }
    let deliver = |args: &[&str]| {
        capped(&sandbox, ":", &[&["deliver", "--unattended", "--flow", &flow], args].concat())
    };
    deliver(&[folder.to_str().unwrap()]).exits(2).says("over 10000 tickets");
    deliver(&["--next", "yes"]).exits(1).says("printed over 1 MiB");
}

#[test]
fn a_config_file_is_refused_whether_it_is_huge_or_endless() {
    for name in ["repo/dev-agent.toml", "home/.config/dev-agent/config.toml"] {
        let sandbox = team();
        let path = sandbox.root.join(name);
        stretch(&path);
        capped(&sandbox, ":", &RUN).exits(1).says(name).says("the limit of 256 KiB");
        fs::remove_file(&path).unwrap();
        symlink("/dev/zero", path).unwrap();
        capped(&sandbox, ":", &RUN).exits(1).says(name).says("is not a file");
    }
}

#[test]
fn a_huge_manifest_gives_no_checks() {
    let sandbox = Sandbox::with_files(&[]);
    stretch(&sandbox.repo.join("package.json"));
    let ran = capped(&sandbox, ":", &[".", "Fix add", "--mock"]);
    ran.exits(0).says("No checks come from package.json").says("the limit of 1 MiB");
}

#[test]
fn a_small_env_file_cannot_expand_without_end() {
    let sandbox = team();
    let doubling = (0..60).map(|line| format!("A{}=${{A{line}}}${{A{line}}}\n", line + 1));
    for (text, refusal) in [
        (format!("A0=x\n{}", doubling.collect::<String>()), "the limit of 32 KiB"),
        (
            format!("A={}\nB={}", "x".repeat(30_000), "${A}".repeat(200_000)),
            "the limit of 1000 `$`",
        ),
    ] {
        let file = sandbox.beside("keys.env", text);
        capped(&sandbox, ":", &[".", "Fix", "--mock", "--env-file", &file]).exits(1).says(refusal);
    }
}

#[test]
fn a_small_ticket_cannot_expand_without_end() {
    let sandbox = team();
    let doubling = (0..60).map(|line| format!("a{0}: &a{0} [*a{line}, *a{line}]\n", line + 1));
    for (front_matter, refusal) in [
        (format!("a0: &a0 x\n{}", doubling.collect::<String>()), "budget"),
        (format!("a: {}\n", "[".repeat(100_000)), "recursion limit"),
    ] {
        let ticket = sandbox.beside("ticket.md", format!("---\n{front_matter}---\nFix add"));
        capped(&sandbox, ":", &["deliver", &ticket, "--solo", "builder"]).exits(2).says(refusal);
    }
}

#[test]
fn a_small_workflow_cannot_expand_without_end() {
    let sandbox = team();
    let steps = |count, prompt: &str| {
        let step = |id| format!("[[steps]]\nid = 's{id}'\nagent = 'one'\nprompt = '{prompt}'\n");
        let inputs =
            format!("[inputs]\nlong = {{ type = 'text', default = '{}' }}\n", "x".repeat(99_999));
        inputs + BUILD + &(0..count).map(step).collect::<String>()
    };
    let long = |times| format!("{{% for i in range({times}) %}}{{{{ long }}}}{{% endfor %}}");
    let doubling = format!("{{% set a = long %}}{}", "{% set a = a ~ a %}".repeat(60));
    for (toml, refusal) in [
        (steps(2000, "Go"), "limit of 200"),
        (steps(1, &doubling), "loops for too long"),
        (steps(1, &long(99_999)), "produces over 8 MiB"),
        (steps(190, &long(60)), "produce over 64 MiB"),
        (format!("a = {}", "[".repeat(100_000)), "recursion depth"),
    ] {
        let flow = sandbox.beside("flow.toml", toml);
        capped(&sandbox, ":", &["flow", "run", &flow, "--unattended"]).exits(2).says(refusal);
    }
}

#[test]
fn an_endless_reply_from_a_provider_or_from_github_is_cut_off() {
    let mut sandbox = team();
    let server = Server::replying([Response::endless()]);
    sandbox.route_to(&server);
    sandbox.set("GITHUB_API_URL", server.url());
    capped(&sandbox, ":", &[".", "Fix add"]).exits(1).says("larger than 64 KiB");
    let issue = "https://github.com/example/widget/issues/7";
    capped(&sandbox, ":", &["deliver", issue, "--solo", "builder"]).exits(1).says("than 2 MiB");
}

#[test]
fn endless_input_that_answers_nothing_stops_the_run() {
    for (input, refusal) in [
        ("cat /dev/zero", "over the limit of 262144 characters"),
        ("yes perhaps", "over the limit of 100 wrong answers"),
    ] {
        let sandbox = team();
        capped(&sandbox, input, &RUN).exits(1).says(refusal).says("Loop status: stopped");
        assert_eq!(sandbox.worker_calls(), 0);
    }
}

#[test]
#[ignore = "slow"]
fn floods_from_a_worker_and_a_check_are_kept_in_part() {
    let sandbox = team();
    sandbox.codex(&[&format!("{FIX}; {FLOOD}; echo; {FLOOD} >&2")]);
    sandbox.write("test.sh", format!("{FLOOD}; echo The end"));
    capped(&sandbox, "yes approve", &RUN).exits(0).says("A line of over 8 MiB was not read");
    let worked = sandbox.outcomes("worked").remove(0);
    let ran = sandbox.outcomes("ran").remove(0);
    let output = ran["output"].as_str().unwrap();
    assert!(output.len() <= 32 << 10 && output.contains("left out") && output.ends_with("end\n"));
    for log in [&worked["log"], &ran["log"]] {
        assert!((63..=64).contains(&(fs::metadata(log.as_str().unwrap()).unwrap().len() >> 20)));
    }
}

#[test]
#[ignore = "slow"]
fn a_reviewer_whose_reply_is_too_long_approves_nothing() {
    let findings = vec![json!({ "severity": "nit", "summary": "x" }); 5000];
    let long = json!({ "verdict": "approve", "findings": findings });
    for (script, refusal) in [(FLOOD, "no JSON object"), ("cat \"$SANDBOX/long\"", "over 500")] {
        let sandbox = team();
        sandbox.beside("long", &long);
        sandbox.engine("reviewer", &[script]);
        let toml = BUILD.replace("[seats]", "[seats]\ntwo = 'reviewer'");
        let flow = sandbox.beside("flow.toml", toml + "[[steps]]\nid = 'b'\npanel = 'two'");
        capped(&sandbox, ":", &["flow", "run", &flow, "--unattended"]).exits(3).says(refusal);
        assert!(sandbox.outcomes("worked")[1]["text"].as_str().unwrap().len() <= 256 << 10);
    }
}

#[test]
#[ignore = "slow"]
fn a_huge_change_is_shown_in_part_and_refused_as_a_patch() {
    let sandbox = team();
    let large = "for name in 1 2 3 4 5; do yes \"$(printf %9999s)\" | head -n 3000 >z$name; done";
    sandbox.codex(&[&format!("{FIX}; {large}")]);
    let ran = capped(&sandbox, "echo approve", &RUN);
    ran.exits(1).says("The rest of this diff is over the limit").says("z5");
    capped(&sandbox, ":", &["show", "--diff"]).exits(1).says("over the limit of 128 MiB");
}

#[test]
fn a_huge_file_is_searched_and_read_in_part_and_not_saved() {
    let sandbox = team();
    sandbox.write("huge.txt", "needle\n".repeat(10_000));
    stretch(&sandbox.repo.join("huge.txt"));
    let ran = capped(&sandbox, ":", &[&["run", "Find the needle"], &RUN[2..]].concat());
    ran.exits(1).says("only linked, and read-only for checks: huge.txt");
    assert_eq!(sandbox.outcomes("found")[0][0]["path"], "huge.txt");
    // The cut falls after an `n`, which is left out since a token could start with it.
    assert_eq!(sandbox.outcomes("read")[0].as_str().unwrap().len(), (64 << 10) - 1);
}

#[test]
fn endless_ignore_rules_fail_the_search() {
    for name in [".ignore", "docs/.gitignore"] {
        let sandbox = team();
        sandbox.write("docs/add.md", "");
        symlink("/dev/zero", sandbox.repo.join(name)).unwrap();
        let refusal = format!("{name} is not a regular file within the limit of 1 MiB");
        capped(&sandbox, ":", &RUN).exits(1).says(&refusal);
    }
}

#[test]
fn a_git_filter_may_flood_its_standard_error() {
    let sandbox = team();
    let filter = format!("grep -v '[-]' && mkdir \"$SANDBOX/flooded\" && {FLOOD} >&2; :");
    sandbox.git(&["config", "filter.loud.clean", &filter]);
    sandbox.write(".git/info/attributes", "add.sh filter=loud\n");
    capped(&sandbox, "yes approve", &RUN).exits(0).says("+add()");
    assert!(sandbox.root.join("flooded").exists());
}

#[test]
fn a_huge_or_endless_journal_is_refused() {
    let sandbox = team();
    sandbox.run_loop(&[], &["stop"]);
    let run = sandbox.runs().remove(0);
    let journal = run.join("journal.jsonl");
    let id = run.file_name().unwrap().to_str().unwrap();
    let commands = ["show", "resume", "undo", "verify"];
    stretch(&journal);
    for command in commands {
        capped(&sandbox, ":", &[command, id]).exits(1).says("larger than the limit of 512 MiB");
    }
    capped(&sandbox, ":", &["runs"]).exits(0).says("Fix add");
    fs::remove_file(&journal).unwrap();
    symlink("/dev/zero", journal).unwrap();
    for command in commands {
        capped(&sandbox, ":", &[command, id]).exits(1).says("its first line is damaged");
    }
    capped(&sandbox, ":", &["runs"]).exits(1).says("its first line is damaged");
}
