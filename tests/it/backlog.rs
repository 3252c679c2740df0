//! `deliver FOLDER` and `deliver --next`.

mod going_on;
mod night;

use std::fs;

use nix::sys::signal::Signal;

use crate::support::{KILL_AFTER, Lifeline, Ran, Sandbox, Sweep, meet};

const FLOW: &str = r#"
inputs.ticket = { type = "ticket" }
seats.builder = "builder"
steps = [{ id = "build", agent = "builder", prompt = "{{ ticket }}" }]
"#;

/// Runs the script that its ticket holds on a line after `$ `.
const BUILDER: &str = r#"script=$(sed -n 's/^\$ //p'); echo "$script" >>"$SANDBOX/built"
eval "$script"; echo Done."#;

/// Notes the files that it saw, and fails if one of them is called `bad`.
const CHECK: &str = r#"[[checks]]
name = "test"
run = ["sh", "-c", 'cat list | xargs >>"$SANDBOX/checked"; ! ls bad']
"#;

/// Tickets `01.md` and so on, committed in `tickets/`.
fn backlog(scripts: &[impl AsRef<str>]) -> Sandbox {
    let sandbox = Sandbox::with_files(&[("dev-agent.toml", CHECK), ("list", "")]);
    sandbox.user_config("engines.builder.command = ['builder']");
    sandbox.program("builder", BUILDER);
    sandbox.beside("flow.toml", FLOW);
    for (script, number) in scripts.iter().zip(1..) {
        let text = format!("# Ticket {number}\n\n$ {}\n", script.as_ref());
        sandbox.write(&format!("tickets/{number:02}.md"), text);
    }
    sandbox.commit();
    sandbox
}

fn adding_files(count: usize) -> Sandbox {
    backlog(&(1..=count).map(|number| format!("echo x >>file{number}")).collect::<Vec<_>>())
}

fn arguments(sandbox: &Sandbox, words: &[&str]) -> Vec<String> {
    let flow = sandbox.root.join("flow.toml").display().to_string();
    ["deliver", "--flow", &flow].iter().chain(words).map(|word| word.to_string()).collect()
}

fn deliver_answering(sandbox: &Sandbox, words: &[&str], answers: &[&str]) -> Ran {
    let words = arguments(sandbox, words);
    sandbox.answering(&words.iter().map(String::as_str).collect::<Vec<_>>(), answers)
}

fn deliver(sandbox: &Sandbox, words: &[&str]) -> Ran {
    deliver_answering(sandbox, &[words, &["--unattended", "--json"]].concat(), &[])
}

fn statuses(ran: &Ran) -> String {
    let json = ran.json();
    let rows = json["tickets"].as_array().unwrap().iter();
    rows.map(|row| row["status"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn subjects(sandbox: &Sandbox, range: &str) -> Vec<String> {
    let log = sandbox.git(&["log", "--reverse", "--format=%s", range, "--"]);
    log.lines().filter(|subject| *subject != "Change").map(str::to_owned).collect()
}

fn lines(sandbox: &Sandbox, name: &str) -> Vec<String> {
    let text = fs::read_to_string(sandbox.root.join(name)).unwrap_or_default();
    text.lines().map(str::to_owned).collect()
}

#[test]
fn tickets_land_in_name_order_and_each_is_filed_in_a_commit_of_its_own() {
    let sandbox = adding_files(2);
    sandbox.write("tickets/03 é.MD", "\u{feff}# Untracked\r\n\r\n$ echo x >file3 #\r\n");
    sandbox.write("tickets/README.md", "No ticket.");
    sandbox.write("tickets/done/01.md", "An older ticket of that name.");
    sandbox.write("staged", "mine");
    sandbox.git(&["add", "staged"]);

    assert_eq!(statuses(deliver(&sandbox, &["tickets"]).exits(0)), "pass pass pass");
    assert_eq!(
        subjects(&sandbox, "main"),
        ["Ticket 1", "Move 01.md to done/", "Ticket 2", "Move 02.md to done/", "Untracked"]
    );
    assert!(sandbox.read("tickets/done/01-2.md").starts_with("# Ticket 1"));
    assert_eq!(
        sandbox.git(&["status", "--porcelain", "-z"]),
        "A  staged\0?? tickets/README.md\0?? tickets/done/01.md\0?? tickets/done/03 é.MD\0"
    );
    deliver(&sandbox, &["tickets"]).exits(0).says("No ticket is waiting");
}

#[test]
#[ignore = "slow"]
fn it_stops_at_a_ticket_that_does_not_pass_unless_told_to_keep_going() {
    let sandbox = backlog(&["touch one", "touch bad", "touch three", "touch four"]);
    sandbox.write("tickets/04.md", "---\nfile: [four]\n---\n# Misspelt");
    let ran = deliver(&sandbox, &["tickets"]);
    assert_eq!(statuses(ran.exits(1).says("dev-agent resume")), "pass fail pending pending");

    let ran = deliver(&sandbox, &["tickets", "--keep-going"]);
    assert_eq!(statuses(ran.exits(1)), "fail pass error");
    assert_eq!(ran.json()["status"], "fail");
    assert_eq!(sandbox.git(&["ls-files", "tickets/0*"]), "tickets/02.md\ntickets/04.md\n");
}

#[test]
fn a_failed_run_that_changed_nothing_is_cleared_away_by_the_next() {
    let sandbox = adding_files(1);
    sandbox.write("dev-agent.toml", format!("setup = ['prepare']\n{CHECK}"));
    deliver(&sandbox, &["tickets"]).exits(1).says("`prepare` was not found");
    sandbox.program("prepare", "");
    deliver(&sandbox, &["tickets"]).exits(0);
    assert_eq!(sandbox.git(&["branch", "--format=%(refname:short)"]), "main\n");
}

#[test]
#[ignore = "slow"]
fn five_tickets_land_four_at_a_time() {
    land_four_at_a_time(5);
}

#[test]
#[ignore = "twenty whole runs"]
fn twenty_tickets_land_four_at_a_time() {
    land_four_at_a_time(20);
}

fn land_four_at_a_time(count: usize) {
    // The first four end only once all of them have begun.
    let gather = r#"touch "$SANDBOX/at-$$"; until [ $(ls "$SANDBOX" | grep -c at-) -ge 4 ]; do sleep 0.05; done"#;
    let scripts: Vec<_> =
        (1..=count).map(|number| format!("{gather}; echo x >>file{number}")).collect();
    let sandbox = backlog(&scripts);
    deliver(&sandbox, &["tickets", "--jobs", "4"])
        .exits(0)
        .says(&format!("{count} delivered"))
        .says("01.md: build");
    assert_eq!(
        (subjects(&sandbox, "main").len(), lines(&sandbox, "built").len()),
        (2 * count, count)
    );
    assert!((1..=count).all(|number| sandbox.read(&format!("file{number}")) == "x\n"));
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    assert_eq!(sandbox.git(&["branch", "--format=%(refname:short)"]), "main\n");
}

#[test]
#[ignore = "slow"]
fn tickets_that_touch_one_file_are_checked_again_on_top_of_each_other() {
    let edit = |own: &str, other: &str, line: u32| {
        let meet = meet(own, other).replace('\n', "; ");
        format!("{meet}; sed '{line}s/.*/{own}/' list >new; mv new list")
    };
    let sandbox = backlog(&[edit("first", "last", 1), edit("last", "first", 5)]);
    sandbox.write("list", "1\n2\n3\n4\n5\n");
    sandbox.commit();
    deliver(&sandbox, &["tickets", "--jobs", "2"]).exits(0);
    assert_eq!(sandbox.read("list"), "first\n2\n3\n4\nlast\n");
    assert!(lines(&sandbox, "checked").contains(&"first 2 3 4 last".into()));
}

#[test]
#[ignore = "slow"]
fn a_ticket_whose_change_conflicts_is_built_again_on_top_of_the_other() {
    let append = |own: &str, other: &str| {
        format!("{}; echo {own} >>list", meet(own, other).replace('\n', "; "))
    };
    let sandbox = backlog(&[append("a", "b"), append("b", "a")]);
    assert_eq!(statuses(deliver(&sandbox, &["tickets", "--jobs", "2"]).exits(0)), "pass pass");
    assert!(["a\nb\n", "b\na\n"].contains(&sandbox.read("list").as_str()));
    assert_eq!(lines(&sandbox, "built").len(), 3);
    let rows = sandbox.tasks();
    assert!(rows.len() == 2 && rows.iter().all(|row| row.contains("Landed")), "{rows:#?}");
}

#[test]
#[ignore = "slow"]
fn piped_answers_serve_one_ticket_after_another() {
    let sandbox = adding_files(2);
    deliver_answering(&sandbox, &["tickets"], &["approve", "approve", "approve", "stop"]).exits(3);
    // The paused run goes on, and its builder is not paid again.
    deliver_answering(&sandbox, &["tickets"], &["approve"]).exits(0);
    assert_eq!((lines(&sandbox, "built").len(), sandbox.runs().len()), (2, 2));
}

#[test]
#[ignore = "slow"]
fn runs_that_work_at_once_ask_in_turn() {
    let sandbox = adding_files(3);
    let ran = deliver_answering(&sandbox, &["tickets", "--jobs", "3"], &["approve"; 6]);
    assert_eq!(ran.exits(0).stdout.matches("== APPROVE Ticket").count(), 3);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be told when to die")]
#[ignore = "slow"]
fn a_kill_at_some_points_delivers_no_ticket_twice() {
    kill_after_journal_writes(Sweep::Seeded(3));
}

#[test]
#[ignore = "a long sweep"]
fn a_kill_at_any_point_delivers_no_ticket_twice() {
    kill_after_journal_writes(Sweep::Every);
}

fn kill_after_journal_writes(sweep: Sweep) {
    let whole = adding_files(1);
    deliver(&whole, &["tickets"]).exits(0);
    for writes in sweep.over(1..=whole.journal().len()) {
        let mut sandbox = adding_files(1);
        sandbox.set(KILL_AFTER, writes.to_string());
        assert_eq!(deliver(&sandbox, &["tickets"]).code, None, "{writes}");
        sandbox.set(KILL_AFTER, "");
        deliver(&sandbox, &["tickets"]).exits(0);
        assert_eq!(subjects(&sandbox, "main"), ["Ticket 1", "Move 01.md to done/"], "{writes}");
        assert_eq!(lines(&sandbox, "built").len(), 1, "{writes}");
    }
}

#[test]
#[ignore = "slow"]
fn a_ticket_is_delivered_again_only_once_its_commit_is_gone_or_its_text_is_new() {
    let sandbox = adding_files(1);
    deliver(&sandbox, &["tickets"]).exits(0);
    sandbox.git(&["reset", "-q", "--hard", "HEAD~"]);
    deliver(&sandbox, &["tickets"]).exits(0).says("Delivered earlier");
    sandbox.git(&["reset", "-q", "--hard", "HEAD~2"]);
    deliver(&sandbox, &["tickets"]).exits(0).never_says("Delivered earlier");
    sandbox.write("tickets/01.md", "# Other work\n\n$ touch other\n");
    deliver(&sandbox, &["tickets"]).exits(0).never_says("Delivered earlier");
    sandbox.git(&["revert", "--no-edit", "HEAD"]);
    sandbox.write("tickets/01.md", "# Other work\n\n$ touch other\n");
    deliver(&sandbox, &["tickets"]).exits(0).never_says("Delivered earlier");
    assert_eq!(lines(&sandbox, "built").len(), 4);
}

#[test]
#[ignore = "slow"]
fn a_ticket_that_a_person_edits_meanwhile_stays_and_one_that_its_builder_ticks_is_filed() {
    let sandbox = backlog(&[
        r#"touch one; echo More. >>"$SANDBOX/repo/tickets/01.md""#,
        "touch two; echo Done. >>tickets/02.md",
    ]);
    deliver(&sandbox, &["tickets"]).exits(0).says("edited meanwhile, so it stays");
    assert_eq!(sandbox.git(&["ls-files", "tickets"]), "tickets/01.md\ntickets/done/02.md\n");
    // As if it had been killed before the filing.
    sandbox.git(&["reset", "-q", "--hard", "HEAD~"]);
    deliver(&sandbox, &["tickets"]).exits(0);
    assert_eq!(lines(&sandbox, "built").len(), 2);
}

#[test]
fn a_paused_ticket_goes_on_with_todays_seats() {
    let sandbox = backlog(&[r#"echo "You've hit your usage limit."; exit"#]);
    deliver(&sandbox, &["tickets"]).exits(3);
    sandbox.engine("other", &["touch built"]);
    deliver(&sandbox, &["tickets", "--solo", "other"]).exits(0);
    assert_eq!((sandbox.calls("other"), sandbox.runs().len()), (1, 1));
}

#[test]
#[ignore = "slow"]
fn a_check_on_the_command_line_replaces_the_repositorys_and_joins_any_other() {
    let sandbox = backlog(&["touch bad", "touch two", "touch three"]);
    deliver(&sandbox, &["tickets/01.md", "--check", "ls missing"]).exits(1);
    deliver(&sandbox, &["tickets/01.md", "--check", "ls bad"]).exits(0);
    assert_eq!(lines(&sandbox, "checked"), [""; 0]);

    let passed = || sandbox.git(&["log", "-1", "--format=%b"]);
    sandbox.write("tickets/02.md", "---\ncheck: ls two\n---\n# Two\n\n$ touch two\n");
    deliver(&sandbox, &["tickets/02.md", "--check", "ls list"]).exits(0);
    assert!(passed().contains("Passed: ls two\nPassed: ls list\n"), "{}", passed());

    let own_checks = FLOW.replace("}]", "}, { id = 'test', checks = 'ci' }]")
        + "inputs.ci = { type = 'list', default = ['ls three'] }";
    sandbox
        .flow(&own_checks, &["tickets/03.md", "--unattended", "--check", "ls list"], &[])
        .exits(0);
    assert!(passed().contains("Passed: ls three\nPassed: ls list\n"), "{}", passed());
}

#[test]
fn a_paused_run_that_lacks_todays_check_does_not_land() {
    let sandbox = adding_files(1);
    deliver_answering(&sandbox, &["tickets"], &["approve", "stop"]).exits(3);
    deliver(&sandbox, &["tickets", "--check", "false"]).exits(1);
    assert_eq!(subjects(&sandbox, "main"), [""; 0]);
}

#[test]
#[ignore = "slow"]
fn a_ticket_whose_run_changed_nothing_stays_open() {
    let sandbox = backlog(&["true", "touch two"]);
    sandbox.program("close", r#"basename "$1" >>"$SANDBOX/closed""#);
    let ran = deliver(&sandbox, &["tickets", "--finish", "close"]);
    assert_eq!(statuses(ran.exits(0)), "pass pass");
    assert!(ran.json()["tickets"][0]["summary"].as_str().unwrap().contains("stays open"));
    ran.says("1 delivered, 1 with no change");
    assert!(sandbox.tasks()[1].starts_with("– "), "{:#?}", sandbox.tasks());
    assert_eq!(sandbox.git(&["ls-files", "tickets"]), "tickets/01.md\ntickets/done/02.md\n");
    deliver(&sandbox, &["--next", "ls tickets/01.md", "--finish", "close"])
        .exits(0)
        .says("stays open");
    assert_eq!(lines(&sandbox, "closed"), ["02.md"]);
}

#[test]
#[ignore = "slow"]
fn every_ticket_lands_on_the_branch_where_the_backlog_began() {
    let other_checks = "echo '[[checks]]' >dev-agent.toml; git commit -qam Mine";
    for switch in ["-c experiment", "--detach", "-c without-tickets HEAD~"] {
        let sandbox = backlog(&[
            format!(r#"touch one; cd "$SANDBOX/repo"; git switch -q {switch}; {other_checks}"#),
            "cp one two".into(),
        ]);
        assert_eq!(statuses(deliver(&sandbox, &["tickets"]).exits(0)), "pass pass");
        let landed = ["Ticket 1", "Move 01.md to done/", "Ticket 2", "Move 02.md to done/"];
        assert_eq!(subjects(&sandbox, "main"), landed);
        assert_eq!(subjects(&sandbox, "HEAD"), ["Mine"]);
        assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn a_paused_ticket_goes_on_after_the_project_is_renamed() {
    let mut sandbox = adding_files(1);
    deliver_answering(&sandbox, &["tickets"], &["approve", "stop"]).exits(3);
    sandbox.rename_repo("renamed");
    deliver(&sandbox, &["tickets"]).exits(0);
    assert_eq!(subjects(&sandbox, "main"), ["Ticket 1", "Move 01.md to done/"]);
    assert_eq!(lines(&sandbox, "built").len(), 1);
}

#[test]
fn a_file_called_done_is_not_replaced() {
    let sandbox = adding_files(1);
    sandbox.write("tickets/done", "mine");
    deliver(&sandbox, &["tickets"]).exits(2).says("is a file or a link");
}

#[test]
fn a_signal_stops_every_run_and_a_second_backlog_leaves_their_tickets_alone() {
    let wait = |name: &str| format!(r#"{}; touch "$SANDBOX/{name}"; sleep 600"#, Lifeline::HOLD);
    let sandbox = backlog(&[wait("one"), wait("two"), "touch three".into()]);
    let lifeline = sandbox.lifeline();
    let first = sandbox.start(&arguments(&sandbox, &["tickets", "--unattended", "--jobs=2"]), &[]);
    sandbox.wait_for_file("one");
    sandbox.wait_for_file("two");
    assert_eq!(statuses(deliver(&sandbox, &["tickets"]).exits(0)), "skipped skipped pass");
    first.signal(Signal::SIGTERM);
    first.finish().exits(143).says("2 paused, 1 not started");
    assert!(!lifeline.is_held());
}

#[test]
#[ignore = "slow"]
fn three_shards_in_three_clones_deliver_each_ticket_once() {
    let mut sandbox = adding_files(9);
    let origin = sandbox.repo.clone();
    for shard in 1..=3 {
        let clone = sandbox.root.join(format!("clone{shard}"));
        sandbox.git(&["clone", "-q", origin.to_str().unwrap(), clone.to_str().unwrap()]);
        sandbox.repo = clone;
        sandbox.set("XDG_STATE_HOME", format!("{}/state{shard}", sandbox.root.display()));
        let words = ["tickets", "--shard", &format!("{shard}/3"), "--land", "branch"];
        assert!(statuses(deliver(&sandbox, &words).exits(0)).starts_with("pass"));
        deliver(&sandbox, &words).exits(0).says("Delivered earlier");
        assert_eq!(
            sandbox.git(&["status", "--porcelain"]) + &subjects(&sandbox, "main").concat(),
            ""
        );
        sandbox.git(&["push", "-q", "origin", "refs/heads/dev-agent/*"]);
    }
    sandbox.repo = origin;
    for branch in sandbox.git(&["branch", "--list", "dev-agent/*"]).split_whitespace() {
        sandbox.git(&["merge", "-q", "--no-edit", branch]);
    }
    assert_eq!(lines(&sandbox, "built").len(), 9);
    assert!((1..=9).all(|number| sandbox.read(&format!("file{number}")) == "x\n"));
    assert_eq!(sandbox.git(&["ls-files", "tickets/done"]).lines().count(), 9);
}

#[test]
#[ignore = "slow"]
fn a_tracker_gives_tickets_and_hears_of_each_that_has_landed() {
    let mut sandbox = backlog(&["echo ${GH_TOKEN:-none} >one", "touch two"]);
    sandbox.set("GH_TOKEN", "ghp_0123456789");
    sandbox.beside("open", "tickets/01.md\r\n\r\ntickets/02.md\r\n");
    sandbox.program("next", r#"grep -m1 md "$SANDBOX/open" || true"#);
    sandbox.program("close", "echo 'no such issue' >&2; exit 4");
    let words = ["--next", "next", "--finish", "close --quietly"];
    let ran = deliver(&sandbox, &words);
    assert_eq!(statuses(ran.exits(1).says("no such issue")), "error");

    let close = r#"echo "$* $GH_TOKEN" >>"$SANDBOX/closed"; cd "$SANDBOX"; grep -v "$2" open >rest; mv rest open"#;
    sandbox.program("close", close);
    assert_eq!(statuses(deliver(&sandbox, &words).exits(0)), "pass pass");
    let closed = ["01", "02"].map(|number| format!("--quietly tickets/{number}.md ghp_0123456789"));
    assert_eq!(lines(&sandbox, "closed"), closed);
    assert_eq!(subjects(&sandbox, "main"), ["Ticket 1", "Ticket 2"]);
    assert_eq!(sandbox.read("one"), "none\n");
}

#[test]
#[ignore = "slow"]
fn a_tracker_that_repeats_itself_fails_or_floods_ends_the_backlog() {
    let sandbox = adding_files(2);
    let ran = deliver(&sandbox, &["--next", "ls tickets/01.md tickets/02.md", "--jobs", "2"]);
    assert_eq!(statuses(ran.exits(0)), "pass pass");
    let ran = deliver(&sandbox, &["--next", "false"]);
    ran.exits(1).says("--next `false` failed (exit 1)").never_says("No ticket is waiting");
    deliver(&sandbox, &["--next", "yes"]).exits(1).says("printed over 1 MiB");
}

#[test]
fn the_flags_of_a_backlog_need_one() {
    let sandbox = adding_files(1);
    deliver(&sandbox, &["tickets/01.md", "--jobs", "2"]).exits(2).says("is not a folder");
    deliver(&sandbox, &["tickets", "--shard", "0/3"]).exits(2).says("1/3");
    deliver(&sandbox, &["tickets", "--next", "true"]).exits(2);
    deliver(&sandbox, &["--next", "gh issue list | head"]).exits(2).says("sh -c");
}

#[test]
#[ignore = "needs actionlint"]
fn actionlint_accepts_the_manuals_examples() {
    let pages = [include_str!("../../docs/backlogs.md"), include_str!("../../docs/hooks.md")];
    let [matrix, prove] =
        pages.map(|page| page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap());
    let sandbox = Sandbox::with_files(&[
        (".github/workflows/backlog.yml", matrix),
        (".github/workflows/prove.yml", prove),
    ]);
    let actionlint = which::which("actionlint").unwrap();
    Ran::from(sandbox.command(actionlint.to_str().unwrap()).output().unwrap()).exits(0);
}
