//! What passes in the checkout passes in the copy, with no configuration.

use std::fs::File;
use std::os::unix::net::UnixListener;

use super::{FINISH, meanwhile, project};
use crate::support::{DRIVERS, FIX, Sandbox, WRONG_FIX};

#[test]
fn a_test_that_needs_an_ignored_file_is_run_and_can_fail_the_change() {
    let check = "if [ -f .env.test ]; then [ ! -e broken ] || exit 1; fi";
    for driver in DRIVERS {
        let sandbox = project(".env*", check, ": >.env.test");
        sandbox.engine("b", &[&format!("{FIX}; touch broken")]);
        let ran = sandbox.task(driver, "b", &[], &["approve", "stop"]);
        ran.never_says("Verdict: passed").never_says("Verdict: proven");
        assert_eq!(sandbox.outcomes("ran").last().unwrap()["exit"]["code"], 1);
    }
}

#[test]
fn a_pass_that_needs_an_agent_to_have_removed_an_ignored_file_is_doubtful() {
    let sandbox =
        project(".env*", "if [ -f .env.test ]; then [ ! -e broken ] || exit 1; fi", ": >.env.test");
    sandbox.codex(&[&format!("{FIX}; touch broken; rm .env.test")]);
    sandbox
        .run_loop(&[], &["approve", "approve", "stop"])
        .says("Verdict: doubtful")
        .says("git ignores: .env.test");
}

#[test]
fn so_is_one_that_needs_a_removal_inside_an_ignored_folder() {
    let check = "if [ -f local/deep/test ]; then [ ! -e broken ] || exit 1; fi";
    for removed in ["local/deep/test", "local/deep"] {
        let sandbox =
            project("local", check, "mkdir -p local/deep; : >local/a; : >local/deep/test");
        sandbox.codex(&[&format!("{FIX}; touch broken; rm -r {removed}")]);
        sandbox
            .run_loop(&[], &["approve", "approve", "stop"])
            .says("Verdict: doubtful")
            .says(&format!("git ignores: {removed}"));
    }
}

#[test]
fn prove_runs_a_project_with_a_generated_file_no_more_often_than_one_without() {
    let runs = |check: &str| {
        let check = format!("echo >>\"$SANDBOX/runs\"; {check}");
        let sandbox = project("_version.sh", &check, &format!(": >_version.sh; {FIX}"));
        sandbox.run(&["prove"], "").exits(0);
        sandbox.sh("wc -l <../runs")
    };
    assert_eq!(runs(". ./_version.sh"), runs(""));
}

#[test]
fn the_card_lists_what_was_left_out_and_what_is_huge_is_linked() {
    let set_up = "mkdir -p data build cache parts; : >build/CMakeCache.txt; : >cache/a; : >parts/keep; git add -f parts/keep
        git worktree add -q other";
    let check = "[ -L data/huge ] && [ -L parts/1 ] && [ -f parts/small ] && [ ! -L parts/small ] && ! ls -d build cache other sock 2>/dev/null | grep . || exit 9";
    let sandbox = project("data/ build cache other sock parts/*", check, set_up);
    sandbox.prepend_config("not_needed = ['cache']");
    for (name, size) in [
        ("data/huge", 30 << 30),
        ("parts/1", 600 << 20),
        ("parts/2", 600 << 20),
        ("parts/small", 1),
    ] {
        File::create(sandbox.repo.join(name)).unwrap().set_len(size).unwrap();
    }
    let _socket = UnixListener::bind(sandbox.repo.join("sock")).unwrap();
    sandbox.codex(&[&format!("{FIX}; rm -r data/*; ln -s x data/huge")]);
    let ran = sandbox.run_loop(&[], &FINISH);
    ran.exits(0)
        .says("read-only for checks: data, parts/1, parts/2.")
        .says("where they were made: build.");
    ran.says("Other worktrees of a repository: other.").says("`not_needed`: cache.");
    assert_eq!(sandbox.repo.join("data/huge").metadata().unwrap().len(), 30 << 30);
}

#[test]
fn after_the_start_only_settings_follow_and_on_a_resume_everything_does() {
    let sandbox = project(
        ".env *.log",
        "cat .env dev.log >\"$SANDBOX/seen\"",
        "echo first | tee .env >dev.log",
    );
    sandbox.codex(&[&format!("{WRONG_FIX}; {}", meanwhile("echo second | tee .env >dev.log"))]);
    sandbox.run_loop(&[], &["approve", "approve", "stop"]).never_says("Changed outside");
    assert_eq!(sandbox.sh("cat ../seen"), "second\nfirst");
    sandbox.answering(&["resume"], &["rerun", "approve", "stop"]);
    assert_eq!(sandbox.sh("cat ../seen"), "second\nsecond");
}

#[test]
fn neighbours_submodules_and_empty_folders_are_there() {
    let set_up = "mkdir ../library empty; : >../library/lib.sh
        git init -q ../inner; (cd ../inner; echo : >part.sh; git add -A; git commit -qm A)
        git -c protocol.file.allow=always submodule add -q ../inner inner; git commit -qm Inner";
    let sandbox = project(
        "",
        ". ../library/lib.sh; . inner/part.sh; : >empty/a; git -C inner describe --always || exit 9",
        set_up,
    );
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&[], &FINISH).exits(0).says("Verdict: proven").never_says("Changed outside");
}

#[test]
fn an_edit_inside_a_submodule_stays_in_the_copy_and_no_pass_rests_on_it() {
    let set_up =
        "git init -q ../inner; (cd ../inner; echo 'exit 1' >part.sh; git add -A; git commit -qm A)
        git -c protocol.file.allow=always submodule add -q ../inner inner; git commit -qm Inner";
    let sandbox = project("", ". inner/part.sh", set_up);
    sandbox.codex(&[&format!("{FIX}; echo : >inner/part.sh")]);
    sandbox
        .run_loop(&[], &["approve", "approve", "stop"])
        .says("Verdict: doubtful")
        .says("inner/part.sh");
    assert_eq!(sandbox.read("inner/part.sh"), "exit 1\n");
}

/// A Node.js project whose lockfile has version 2 of a package, and whose checkout has `installed`.
fn with_a_package(installed: u32) -> Sandbox {
    let lock =
        |version| format!(r#"{{"packages": {{"node_modules/a": {{"version": "{version}"}}}}}}"#);
    let sandbox = project("node_modules", "", "rm dev-agent.toml");
    sandbox.write(
        "package.json",
        r#"{"scripts": {"test": "sh test.sh"}, "dependencies": {"a": "2"}}"#,
    );
    sandbox.write("package-lock.json", lock(2));
    sandbox.commit();
    sandbox.write("node_modules/a/index.js", "");
    sandbox.write("node_modules/.package-lock.json", lock(installed));
    sandbox.program(
        "npm",
        r#"[ $1 = run ] && exec sh test.sh
        echo "$*" >>"$SANDBOX/installs"; mkdir -p node_modules; cp package-lock.json node_modules/.package-lock.json"#,
    );
    sandbox.engine("b", &[FIX]);
    sandbox
}

#[test]
#[ignore = "slow"]
fn dependencies_are_installed_afresh_only_where_they_are_not_as_locked() {
    for (installed, installs) in [(2, ""), (1, "ci")] {
        for driver in DRIVERS {
            let sandbox = with_a_package(installed);
            let before = sandbox.read("node_modules/.package-lock.json");
            sandbox.task(driver, "b", &["--no-proof"], &["approve"; 3]).exits(0);
            assert_eq!(sandbox.sh("cat ../installs 2>/dev/null || :"), installs);
            assert_eq!(sandbox.read("node_modules/.package-lock.json"), before);
        }
    }
}

#[test]
fn the_ending_gives_the_install_for_a_dependency_that_was_added() {
    for driver in DRIVERS {
        let sandbox = with_a_package(2);
        sandbox.engine(
            "b",
            &[&format!(r#"{FIX}; sed -i.old 's/"a"/"b": "1", "a"/' package.json; rm *.old"#)],
        );
        let ran = sandbox.task(driver, "b", &[], &["approve"; 3]);
        ran.exits(0).says("To install them in your checkout, run\n  npm install");
    }
}

#[test]
fn what_pnpm_and_prisma_write_after_an_install_does_not_cause_another() {
    let sandbox = with_a_package(2);
    std::thread::sleep(std::time::Duration::from_millis(20));
    sandbox.sh(&format!("mkdir node_modules/.prisma node_modules/.bin; : >node_modules/.prisma/client; : >node_modules/.bin/a; {FIX}"));
    sandbox.run(&["prove"], "").exits(0).never_says("to install");
    sandbox.write("node_modules/a/index.js", "patched");
    sandbox.run(&["prove"], "").exits(0).says("to install");
}

#[test]
#[ignore = "needs python3"]
fn a_virtualenv_that_ignores_itself_gets_a_twin() {
    let set_up = r#"python3 -m venv --without-pip .venv; echo '*' >.venv/.gitignore; mkdir lib; : >lib/mine.py
        git add -A; git commit -qm Lib; cd .venv/lib/*/site-packages; : >theirs.py; echo "$OLDPWD/lib" >__editable__.a.pth"#;
    let check = r#".venv/bin/python -c 'import mine, theirs; assert "worktrees" in mine.__file__' || exit 127"#;
    for driver in DRIVERS {
        let sandbox = project("__pycache__", check, set_up);
        sandbox.engine("b", &[&format!("{FIX}; echo '# More' >>test.sh")]);
        sandbox
            .task(driver, "b", &[], &["approve"; 3])
            .exits(0)
            .never_says("to install")
            .never_says("on a copy:");
    }
}
