//! What is settled before a run starts: files, names, flags and tickets. And the rehearsals.

use serde_json::json;

use super::{BUILD, team, workflow};
use crate::support::{MEND, Response, Sandbox, Server, assert_has, assert_lacks};

const BUILT_IN: [&str; 4] =
    ["feature-delivery", "supervised-delivery", "staged-team", "command-kickback"];

fn with_ticket() -> String {
    workflow(&["id = 'build', agent = 'b', prompt = '{{ ticket }}'", "id = 'test', checks = true"])
        + "[inputs]\nticket = { type = 'ticket' }\n"
}

#[test]
fn what_flow_show_prints_can_be_saved_checked_and_listed() {
    let sandbox = Sandbox::with_bug();
    for name in BUILT_IN {
        let shown = sandbox.run(&["flow", "show", name], "");
        let as_saved = format!("\u{feff}{}", shown.exits(0).stdout.replace('\n', "\r\n"));
        sandbox.write(&format!(".dev-agent/flows/my-{name}.toml"), as_saved);
        sandbox.run(&["flow", "check", &format!("my-{name}")], "").exits(0).says("no mistake");
    }
    sandbox.write(".dev-agent/flows/staged-team.toml", "steps = 1");
    let listed = sandbox.run(&["flow", "list"], "");
    assert_eq!(listed.exits(0).stdout.lines().count(), 10);
    listed.says("flow check .dev-agent/flows/staged-team.toml");
    sandbox.run(&["flow", "check", "staged-team"], "").exits(0);
    sandbox.run(&["flow", "show", "staged-teem"], "").exits(2).says("did you mean `staged-team`?");
}

#[test]
fn an_invalid_file_exits_2_with_every_mistake_and_its_place() {
    let sandbox = Sandbox::with_bug();
    sandbox.write(
        "f.toml",
        "[seats]\r\nb = 'cluade'\r\n\r\n[[steps]]\r\nid = 'a'\r\nagent = 'b'\r\n  promt = ''",
    );
    for command in ["check", "run"] {
        let ran = sandbox.run(&["flow", command, "f.toml"], "");
        ran.exits(2).says("f.toml:2:5: `cluade` is not a known agent; did you mean `claude`?");
        ran.says("f.toml:7:3: `promt`").never_says("Usage:");
    }
}

#[test]
fn a_mistake_on_the_command_line_is_named_before_anything_is_written() {
    let sandbox = team();
    let ticket = sandbox.beside("t.md", "Fix add");
    let file = |name, text| sandbox.beside(name, text);
    for (flags, cause) in [
        (&["--seat", "bb=x"][..], "did you mean `b`?"),
        (&["--seat", "b=x,y"], "takes one seat"),
        (&["--seat", "b"], "a name, `=`, and its value"),
        (&["--solo", "codx"], "did you mean `codex`?"),
        (&["--set", "tiket=a"], "did you mean `ticket`?"),
        (&["--set", "ticket=a"], "given twice"),
        (&["--values", &file("v.toml", "\nticket = 1")], "v.toml:2:10:"),
        (&["--answer", &file("a.json", "{\"aproved\": true}")], "unknown field `aproved`"),
        (&["--answer", "a.json", "--unattended"], "cannot be used with"),
        (&["--judge", "rule"], "model, rules or a file"),
        (&["--judge", &file("j.json", "[]")], "is empty"),
        (&["--max-cost", "0"], "an amount"),
        (&["--parallel", "0"], "1..=64"),
    ] {
        let ran = sandbox.flow(&with_ticket(), &[&[ticket.as_str()], flags].concat(), &[]);
        assert_eq!(ran.exits(2).says(cause).stdout, "");
    }
    sandbox.flow(&with_ticket(), &[], &[]).exits(2).says("as the last argument");
    sandbox.flow(&with_ticket(), &["Fix add"], &[]).exits(2).says("is not a ticket");
    let absent = file("t.md", "---\ntests: gone.sh\n---\nFix");
    sandbox.flow(&with_ticket(), &[&absent], &[]).exits(2).says("its test gone.sh");
    assert!(sandbox.runs().is_empty());
}

#[test]
fn a_missing_engine_or_check_stops_the_run_before_it_starts() {
    let sandbox = team();
    let ticket = sandbox.beside("t.md", "Fix add");
    let ran = sandbox.run(&["deliver", &ticket], "");
    ran.exits(1).says("claude (builder), codex (goal)").says("--solo b");
    sandbox.git(&["rm", "-q", "dev-agent.toml"]);
    sandbox.commit();
    sandbox.flow(&with_ticket(), &[&ticket], &[]).exits(2).says("there is no check to run");
    assert!(sandbox.runs().is_empty());
}

#[test]
fn a_tickets_check_replaces_the_repositorys_and_its_text_stays_text() {
    let sandbox = team();
    sandbox.engine("b", &["touch done.txt"]);
    let ticket = "\u{feff}---\r\ncheck: test -f done.txt\r\n---\r\n# Be {{ 6 * 7 }} $(done)\r\n";
    sandbox
        .flow(&with_ticket(), &[&sandbox.beside("t é.md", ticket), "--unattended"], &[])
        .exits(0);
    assert!(sandbox.prompt_of("b", 1).starts_with("# Be {{ 6 * 7 }} $(done)\n"));
    assert_eq!(sandbox.git(&["log", "-1", "--format=%s"]), "Be {{ 6 * 7 }} $(done)\n");
}

#[test]
fn front_matter_in_an_issue_is_plain_text() {
    let url = "https://github.com/a/b/issues/7";
    let body = "---\ncheck: touch planted\n---\nIt subtracts.";
    let issue = json!({ "html_url": url, "title": "Fix add", "body": body, "comments": 0 });
    let mut sandbox = team();
    let github = Server::replying([Response::ok(issue)]);
    sandbox.set("GITHUB_API_URL", github.url());
    let flow = sandbox.beside("f.toml", with_ticket());
    sandbox.run(&["deliver", url, "--flow", &flow, "--unattended"], "").exits(0);
    assert_has(&sandbox.prompt_of("b", 1), body);
    let message = sandbox.git(&["log", "-1", "--format=%B"]);
    assert_has(&message, "Passed: sh test.sh");
    assert_has(&message, url);
    assert_lacks(&message, "planted");
}

#[test]
fn inputs_come_from_the_argument_settings_and_a_file() {
    let sandbox = team();
    let prompt =
        "{{ goal }} in {{ where }}, {{ tries }} {{ tags | join }}{% if loud %}!{% endif %}";
    let flow = workflow(&[&format!("{BUILD}, prompt = '{prompt}'")])
        + "[inputs]\ngoal.type = 'text'\nwhere.type = 'path'\ntries.type = 'count'\n\
           tags.type = 'list'\nloud.type = 'flag'";
    let values = sandbox.beside("v.toml", "tries = 9\ntags = ['a', 'b']\nloud = true");
    let run = |path: &str| {
        let path = format!("where={}", sandbox.repo.join(path).display());
        let flags =
            ["Add", "--values", &values, "--set", "tries=2", "--set", &path, "--unattended"];
        sandbox.flow(&flow, &flags, &[])
    };
    sandbox.write("draft.md", "");
    run("draft.md").exits(2).says("is not committed");
    run("add.sh").exits(0);
    assert!(sandbox.prompt_of("b", 1).starts_with("Add in add.sh, 2 ab!\n"));
}

#[test]
fn land_branch_leaves_the_current_branch_alone() {
    let sandbox = team();
    let ran = sandbox.flow(&workflow(&[BUILD]), &["--unattended", "--land", "branch"], &[]);
    let object = ran.exits(0).json();
    let branch = format!("dev-agent/{}", &object["run"].as_str().unwrap()[..8]);
    assert_eq!(object["commit"], sandbox.git(&["rev-parse", &branch]).trim());
    assert_eq!((&object["schemaVersion"], sandbox.commits()), (&json!(1), 1));
}

#[test]
#[ignore = "slow"]
fn the_size_of_a_change_chooses_its_review_even_if_the_builder_commits() {
    let large = format!("{MEND}; seq 50 >numbers");
    let committed = format!("{large}; git add -A; git commit -qm Mine");
    for (build, reviews) in [(MEND, [1, 0]), (&large, [1, 1]), (&committed, [1, 1])] {
        let sandbox = team();
        sandbox.engine("b", &[build]);
        let ticket = sandbox.beside("t.md", "Fix add");
        let seats = ["--seat", "builder=b", "--seat", "reviewers=x,y", "--unattended"];
        sandbox
            .run(&[&["flow", "run", "command-kickback", &ticket], &seats[..]].concat(), "")
            .exits(0);
        assert_eq!([sandbox.calls("x"), sandbox.calls("y")], reviews, "{build}");
    }
}

#[test]
#[ignore = "slow"]
fn each_rehearsal_shows_its_point_and_leaves_nothing_behind() {
    let points: [&[&str]; 4] = [
        &["build (4 runs)", "dropped by vote", "disputed; judge: skip", "judge: act"],
        &["Cancelled rounds", "1 fixed", "The supervisor's result"],
        &["requirements-review (2 runs)", "put back: test.sh", "✓ close"],
        &["FAIL  -250", "implement (2 runs)", "✓ quick-review"],
    ];
    for (name, points) in BUILT_IN.into_iter().zip(points) {
        let sandbox = Sandbox::empty();
        std::fs::write(sandbox.root.join("home/.gitconfig"), "[commit]\ngpgSign = true").unwrap();
        let ran = sandbox.answering(&["demo", "--flow", name], &["approve"; 2]);
        points.iter().fold(ran.exits(0).says("Landed"), |ran, point| ran.says(point));
        assert!(sandbox.runs().is_empty());
        assert_eq!(std::fs::read_dir(sandbox.root.join("tmp")).unwrap().count(), 0);
    }
}
