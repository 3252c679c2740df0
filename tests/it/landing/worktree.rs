//! A worktree can run the checks, or the cause is named; and they test the worktree.

use std::fs;

use super::{BUILD_AND_TEST, Team, YES};
use crate::support::{MEND, Sandbox};

const STAGE_A_SUBMODULE: &str = "git init -q ../library; cd ../library
    echo 1 >part; git add -A; git commit -qm Part
    cd ../repo; git -c protocol.file.allow=always submodule -q add ../library";

#[test]
fn a_folder_with_nothing_to_start_from_is_refused() {
    let mut team = Team::new(Sandbox::empty(), MEND);
    team.write("dev-agent.toml", "[[checks]]\nrun = \"true\"\n");
    team.unattended().exits(1).says("not in a git repository");
    team.sh("git init -q");
    team.unattended().exits(1).says("has no commit yet");
    team.sh("git add -A; git commit -qm First; mkdir new; cp dev-agent.toml new");
    team.0.repo = team.repo.join("new");
    team.unattended().exits(1).says("is committed");
    assert!(team.runs().is_empty());
}

#[test]
fn set_up_provides_a_submodule_ignored_files_and_dependencies() {
    let team = Team::building(MEND);
    team.sh(STAGE_A_SUBMODULE);
    team.sh(r#"rm -rf ../library
        printf '.env*\nnode_modules\n' >.gitignore
        printf 'copy = [".env.test"]\nsetup = ["mkdir node_modules"]\n' | cat - dev-agent.toml >new; mv new dev-agent.toml
        echo 'cat library/part .env.test && ls node_modules && ! ls .env' >>test.sh
        git add -A; git commit -qm Needs; echo A=1 >.env.test; echo B=2 >.env"#);
    let config = team.read(".git/config");
    team.unattended().exits(0);
    assert_eq!(team.sh("git show --name-only --format=; git status --short"), "add.sh");
    assert_eq!(team.read(".git/config"), config);
    team.is_tidy();
}

#[test]
fn work_inside_a_submodule_is_not_passed_off_as_landed() {
    let team = Team::building(&format!("{MEND}; echo 2 >library/part"));
    team.sh(STAGE_A_SUBMODULE);
    team.sh("git commit -qm Add");
    team.unattended().exits(3).says("edits inside the submodule library");
    team.sh(&format!("git -C '{}/library' commit -qam Two", team.worktree().display()));
    team.resume(&[], "").exits(3).says("which only the worktree has");
    assert_eq!((&*team.log("main"), &*team.read("library/part")), ("Change, Add", "1\n"));
}

#[test]
fn files_in_a_submodule_that_was_never_fetched_are_not_lost() {
    let team = Team::building(&format!("{MEND}; echo 2 >library/part"));
    team.sh(STAGE_A_SUBMODULE);
    team.sh("git commit -qm Add; git submodule -q deinit library");
    team.unattended().exits(3).says("files in the unfetched submodule library");
    team.sh(&format!("rm '{}/library/part'", team.worktree().display()));
    team.resume(&[], "").exits(0);
    assert_eq!(team.sh("git show --name-only --format="), "add.sh");
}

#[test]
fn a_repository_that_the_builder_left_behind_is_named_as_one() {
    let stray = "git init -q app; echo 1 >app/part; git -C app add -A
        git -C app -c user.name=A -c user.email=a@example.com commit -qm Part";
    let team = Team::building(&format!("{MEND}; {stray}"));
    team.unattended().exits(3).says("app is a git repository of its own");
    assert_eq!(team.sh("git ls-files app"), "");
    team.sh(&format!("rm -rf '{}/app/.git'", team.worktree().display()));
    team.resume(&[], "").exits(0);
    assert_eq!(team.read("app/part"), "1\n");
}

#[test]
fn what_a_worktree_lacks_is_named_before_any_agent_is_paid() {
    let config =
        |line: &str| format!("echo '{line}' | cat - dev-agent.toml >new; mv new dev-agent.toml");
    let lfs = "echo 'add.sh filter=lfs' >.gitattributes; git add -A; git commit -qm Large
        git config filter.lfs.smudge no-such-program; git config filter.lfs.clean cat
        git config filter.lfs.required true";
    let cases = [
        (lfs.to_owned(), "install git-lfs", true),
        (
            format!("{}; echo .env >.gitignore; : >.env", config("copy = [\".env\"]")),
            "so it would land",
            true,
        ),
        (config("setup = [\"ls missing\"]"), "set-up failed", false),
        (
            "printf '[[checks]]\\nrun = \"./ignored.sh\"' >dev-agent.toml".to_owned(),
            "`setup` and `copy`",
            false,
        ),
    ];
    for (script, cause, leaves_nothing) in cases {
        let team = Team::building(MEND);
        team.sh(&script);
        team.unattended().exits(1).says(cause);
        assert_eq!(team.count("built"), 0);
        if leaves_nothing {
            team.is_tidy();
        }
    }
}

#[test]
fn a_tickets_test_must_be_committed_as_it_stands() {
    let team = Team::building(MEND);
    team.beside("ticket.md", "---\ntests: [more.sh]\ncheck: [sh test.sh]\n---\n# Fix add\n");
    team.write("more.sh", "true\n");
    team.unattended().exits(1).says("more.sh is not committed");
    team.sh("git add -A; git commit -qm More; echo false >more.sh");
    team.unattended().exits(1).says("more.sh has uncommitted edits");
    assert_eq!(team.count("built"), 0);
    team.is_tidy();
}

#[test]
fn the_checks_and_the_install_come_from_what_is_committed() {
    let team = Team::building(MEND);
    team.program("npm", r#"echo "$*" >>"$SANDBOX/npm""#);
    team.write(
        "package.json",
        r#"{"scripts": {"test": "sh test.sh"}, "dependencies": {"a": "1"}}"#,
    );
    team.sh(
        "rm dev-agent.toml; echo package-lock.json >.gitignore; git add -A; git commit -qm Node",
    );
    team.write("package-lock.json", "{}");
    team.write("package.json", r#"{"scripts": {"lint": "true"}}"#);
    team.unattended().exits(0);
    assert_eq!(team.sh("cat ../npm"), "install --no-package-lock\nrun test\nrun test");
}

#[test]
fn no_variable_leads_a_check_back_to_the_checkout() {
    let mut team = Team::building(&format!("{MEND}; echo 'exit 1' >>tools/probe"));
    team.program("probe", "env >\"$SANDBOX/variables\"");
    team.sh("mkdir tools; mv ../bin/probe tools; echo probe >>test.sh; git add -A; git commit -qm Probe");
    let repo = team.repo.display().to_string();
    let root = team.root.display().to_string();
    team.0.set("PATH", format!("{repo}/tools:{root}/bin:/usr/bin:/bin"));
    team.0.set("PROJECT_ROOT", &repo);
    team.0.set("CARGO_TARGET_DIR", format!("{root}/shared"));
    // As when a git hook starts the run.
    team.0.set("GIT_DIR", format!("{repo}/.git"));
    team.unattended().exits(1).says("test did not pass");
    let seen = team.sh("grep -v PWD= ../variables");
    assert!(!seen.contains(&repo) && !seen.contains("CARGO_TARGET_DIR"), "{seen}");
    assert!(seen.contains(&format!("PROJECT_ROOT={}", team.worktree().display())), "{seen}");
}

#[test]
#[ignore = "needs python3"]
fn an_editable_install_of_the_checkout_does_not_hide_broken_code() {
    let test = "import unittest, borrowed, calc\nclass T(unittest.TestCase):\n    \
                def test_one(self): self.assertEqual(calc.ONE, 1)\n";
    for (venv, is_active) in [("repo/.venv", false), ("repo/.venv", true), ("elsewhere", true)] {
        let files =
            [("lib/calc.py", "ONE = 1\n"), ("tests/test_calc.py", test), ("pyproject.toml", "")];
        let mut team = Team::new(Sandbox::with_files(&files), "echo 'ONE = 22' >lib/calc.py");
        let venv = team.root.join(venv).display().to_string();
        team.sh(&format!(
            "printf '.venv\\n__pycache__\\n' >.gitignore; git add -A; git commit -qm Ignore
            python3 -m venv --without-pip {venv}; cd {venv}/lib/*/site-packages
            echo \"$SANDBOX/repo/lib\" >__editable__.calc.pth; : >borrowed.py"
        ));
        if is_active {
            team.0.set("PATH", format!("{venv}/bin:{}/bin:/usr/bin:/bin", team.root.display()));
            team.0.set("VIRTUAL_ENV", venv);
        }
        team.unattended().exits(1).says("22 != 1");
        team.builds("echo 'ONE = 2 - 1' >lib/calc.py");
        team.resume(&["--note", "Try again"], "").exits(0);
        assert_eq!(team.sh("git show --name-only --format="), "lib/calc.py");
    }
}

#[test]
fn a_scratch_seat_works_on_a_copy_and_what_follows_the_question_does_not_land() {
    let team = Team::building(&format!(
        "if grep -q Close \"$SANDBOX/prompt\"; then mkdir notes; echo learnt >notes/a.md; else {MEND}; fi"
    ));
    team.program(
        "reader",
        "cat >/dev/null; sh test.sh && echo >>\"$SANDBOX/tried\"; rm add.sh; echo Fine.",
    );
    let steps = r#"
        [[steps]]
        id = "try"
        agent = "reader"
        access = "scratch"
        prompt = "Try it."
        [[steps]]
        id = "ask"
        ask = "Land it?"
        [[steps]]
        id = "close"
        agent = "builder"
        prompt = "Close."
        writes = ["notes/*.md"]"#;
    team.beside("flow.toml", format!("seats.reader = \"reader\"\n{BUILD_AND_TEST}{steps}"));
    team.deliver(&[], YES).exits(0);
    assert_eq!(
        (&*team.sh("git show --name-status --format="), team.count("tried")),
        ("M\tadd.sh", 1)
    );
    assert_eq!(
        fs::read_to_string(team.runs()[0].join("artefacts/notes/a.md")).unwrap(),
        "learnt\n"
    );
}

#[test]
fn an_empty_file_is_not_what_a_step_promised_to_write() {
    let team = Team::building(&format!("{MEND}; : >plan.md"));
    team.beside(
        "flow.toml",
        BUILD_AND_TEST.replace("prompt =", "writes = [\"add.sh\", \"plan.md\"]\nprompt ="),
    );
    team.unattended().exits(1).says("plan.md");
    assert_eq!(team.log("main"), "Change");
}

#[test]
fn a_check_that_fails_below_a_hidden_folder_passes_in_a_private_worktree() {
    let team = Team::building(MEND);
    team.sh(r#"echo 'case ${PWD#"$SANDBOX"} in */.*) exit 1; esac; ls -ld . | grep ^drwx------' >>test.sh
        git commit -qam Picky"#);
    team.unattended().exits(0);
    team.is_tidy();
}

#[test]
fn the_committed_pipeline_counts_in_detection() {
    let team = Team::building(MEND);
    team.program("make", r#"[ "$1" = check ] && sh test.sh"#);
    team.sh(r"git rm -q dev-agent.toml; printf 'test:\n\tfalse\ncheck:\n\tsh test.sh\n' >Makefile
        mkdir -p .github/workflows; echo '- run: make check' >.github/workflows/ci.yml
        git add -A; git commit -qm Make");
    team.unattended().exits(0).says("make check");
}
