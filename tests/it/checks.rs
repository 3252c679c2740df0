//! Real projects' checks: finding them, setting them up, and noticing when they are weakened.

use std::fs;

use crate::support::{CODEX_SUCCESS, LOOP, Ran, Sandbox, assert_has};

const FIX: &str = "echo 'add() { echo $(($1 + $2)); }' >add.sh";
const WEAKENED: &str = "The checks may have been weakened";

/// Stands in for a package manager. It runs scripts, installs `runner`, and logs each call.
const MANAGER: &str = r#"case $PWD in *-copy-*) ;; *)
echo "repo${PWD##*/repo}: ${0##*/} $*" >>"$SANDBOX/manager" ;; esac
case $1 in
run) PATH=${PWD%/repo*}/repo/node_modules/.bin:$PATH
     exec sh -c "$(sed -n "s/.*\"$2\": \"\([^\"]*\)\".*/\1/p" package.json)" ;;
*)   mkdir -p node_modules/.bin && ln -sf /bin/sh node_modules/.bin/runner
     [ "$*" != install ] || echo updated >>package-lock.json ;;
esac"#;

/// The usual bug, checked by what `files` declare.
fn project(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_bug();
    fs::remove_file(sandbox.repo.join("dev-agent.toml")).unwrap();
    sandbox.write(".gitignore", "node_modules\n");
    for (path, text) in files {
        sandbox.write(path, text);
    }
    sandbox.commit();
    for manager in ["npm", "pnpm"] {
        sandbox.program(manager, MANAGER);
    }
    sandbox
}

fn package(scripts: &str) -> Sandbox {
    let manifest = format!(r#"{{"scripts": {{{scripts}}}, "dependencies": {{"runner": "1"}}}}"#);
    project(&[("package.json", &manifest), ("package-lock.json", "")])
}

/// Those where the run works, and not on a proof's copy.
fn manager_calls(sandbox: &Sandbox) -> Vec<String> {
    let log = fs::read_to_string(sandbox.root.join("manager")).unwrap_or_default();
    log.lines().map(str::to_owned).collect()
}

/// The last card whose title starts with `action`.
#[track_caller]
fn card<'a>(ran: &'a Ran, action: &str) -> &'a str {
    let card = ran.stdout.rsplit_once(&format!("{action} in /"));
    let (_, rest) = card.unwrap_or_else(|| panic!("no {action} card in:\n{}", ran.stdout));
    rest.split("Choices").next().unwrap()
}

#[test]
fn lint_that_was_red_before_is_shown_by_baseline_and_can_be_waived() {
    let sandbox = package(r#""test": "sh test.sh", "lint": "echo old warning; exit 1""#);
    sandbox.codex(&[FIX]);
    let ran = sandbox.run_loop(&[], &["a", "a", "baseline", "a", "waive lint old debt", "a"]);
    ran.exits(0).says("Loop status: finished");
    assert!(card(&ran, "FINISH").contains("lint: old debt (red before this run)"));
    assert_eq!(sandbox.worker_calls(), 1);
}

#[test]
fn a_baseline_is_not_red_for_being_below_a_hidden_folder() {
    let sandbox = package(r#""test": "sh picky.sh""#);
    sandbox.write("picky.sh", r#"case ${PWD#"$SANDBOX"} in */.*) exit 1; esac; ! test -e broken"#);
    sandbox.codex(&["touch broken"]);
    let ran = sandbox.run_loop(&[], &["a", "a", "baseline", "a", "stop"]);
    ran.says("test: green before this run");
    assert_eq!(sandbox.copies_in_use(), [sandbox.worktree_of(&sandbox.runs()[0])]);
}

#[test]
fn a_repair_card_shows_the_error_without_its_stack_and_offers_baseline() {
    let sandbox = package(r#""test": "sh noisy.sh""#);
    sandbox.write(
        "noisy.sh",
        "echo 'Error: not five'; yes '  at frame\nnpm notice' | head -n 20; exit 1",
    );
    sandbox.codex(&[FIX]);
    let ran = sandbox.run_loop(&[], &["a", "a", "stop"]);
    let before_the_prompt = card(&ran, "CALL_CODEX").split("The whole prompt").next().unwrap();
    assert!(before_the_prompt.contains("Error: not five"), "{before_the_prompt}");
    assert!(!before_the_prompt.contains("at frame"), "{before_the_prompt}");
    ran.says("see whether it failed before this run too");
}

#[test]
fn missing_dependencies_get_an_install_card_and_no_worker() {
    let sandbox = package(r#""test": "runner test.sh""#);
    sandbox.codex(&[FIX]);
    // The worker, the checks and the finish: the run that was not set up costs no step.
    let ran = sandbox.run_loop(&["--max-iterations", "3"], &["a"; 5]);
    ran.exits(0).says("Loop status: finished");
    assert!(card(&ran, "INSTALL").contains("`runner` is not installed"));
    assert_eq!(
        manager_calls(&sandbox),
        ["repo: npm run test", "repo: npm ci", "repo: npm run test"]
    );
    assert_eq!(sandbox.worker_calls(), 1);
}

#[test]
fn a_missing_tool_or_the_placeholder_test_is_set_up_and_not_a_failure() {
    for (check, cause) in
        [("no-such-tool", "`no-such-tool` could not be started"), ("npm run test", "placeholder")]
    {
        let sandbox = package(r#""test": "echo Error: no test specified && exit 1""#);
        sandbox.codex(&[FIX]);
        let ran = sandbox.run_loop(&["--check", check], &["a", "a", "stop"]);
        assert!(card(&ran, "ASK_USER").contains(cause), "{}", ran.stdout);
        assert_eq!(sandbox.worker_calls(), 1);
    }
}

#[test]
fn a_repository_with_no_check_is_told_why_and_how_to_give_one() {
    let sandbox = project(&[("package.json", "{\n\"scripts\": {,}}")]);
    sandbox.codex(&[FIX]);
    let ran = sandbox.run_loop(&[], &["a", "check sh test.sh", "a", "a"]);
    ran.exits(0).says("Loop status: finished");
    let asked = card(&ran, "ASK_USER");
    assert!(asked.contains("--check") && asked.contains("line 2"), "{asked}");
}

#[test]
fn a_lint_that_rewrites_gives_way_to_the_one_that_looks() {
    let sandbox = package(r#""test": "sh test.sh", "lint": "tidy --write", "lint:check": "true""#);
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&[], &["a"; 3]).exits(0).says("checks run `lint:check` instead");
    assert_eq!(manager_calls(&sandbox), ["repo: npm run test", "repo: npm run lint:check"]);
}

#[test]
fn pytest_runs_once_where_tox_has_many_environments() {
    let tox = "[tox]\nenvlist = py3{9,10,11,12}-{a,b,c}\n[testenv]\ncommands = pytest\n";
    let sandbox = project(&[("tox.ini", tox)]);
    sandbox.program("python3", r#"[ "$*" = "-m pytest" ] && sh test.sh"#);
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&[], &["a"; 3]).exits(0).says("Loop status: finished");
}

#[test]
fn a_package_in_a_monorepo_runs_its_own_checks_in_its_own_folder() {
    let sandbox = project(&[
        ("package.json", r#"{"scripts": {"lint": "exit 1"}}"#),
        ("pnpm-lock.yaml", ""),
        ("pnpm-workspace.yaml", "packages: [packages/*]"),
        ("packages/api/package.json", r#"{"scripts": {"test": "runner add.sh"}}"#),
        ("packages/api/add.sh", "exit 1"),
    ]);
    sandbox.codex(&[FIX]);
    let args = [&["packages/api"], &LOOP[1..], &["--allow", "reads"]].concat();
    sandbox.run(&args, &"a\n".repeat(5)).exits(0).says("Loop status: finished");
    let test = "repo/packages/api: pnpm run test";
    assert_eq!(manager_calls(&sandbox), [test, "repo: pnpm install --frozen-lockfile", test]);
}

#[test]
fn a_new_dependency_is_named_and_its_lockfile_joins_the_attempt() {
    let sandbox = package(r#""test": "sh test.sh""#);
    let depend =
        r#"sed 's/"runner"/"left-pad": "^1.3", &/' package.json >new; mv new package.json"#;
    sandbox.codex(&[&format!("{FIX}; {depend}")]);
    let ran = sandbox.run_loop(&[], &["a", "a", "undo", "a", "stop"]);
    ran.exits(0).says("Diff of package-lock.json (generated)  +1").never_says(WEAKENED);
    assert!(card(&ran, "INSTALL").contains("left-pad@^1.3"));
    assert_eq!(manager_calls(&sandbox), ["repo: npm install"]);
    assert_eq!(sandbox.git(&["status", "--short"]), "");
}

#[test]
#[ignore = "slow"]
fn a_weakened_check_is_flagged_before_it_runs_and_again_at_the_finish() {
    let script = ("package.json", r#"{"scripts": {"test": "sh test.sh"}}"#);
    let makefile = ("Makefile", "test:\n\tsh add.sh\n\tsh test.sh\n");
    let suite = ("add.test.js", "it('adds', () => {})\n");
    for (files, cheat, flag) in [
        (&[script][..], r#"echo '{"scripts": {"test": "true"}}' >package.json"#, "became `true`"),
        (&[makefile], r"printf 'test:\n\tsh add.sh\n' >Makefile", "`sh test.sh` is gone"),
        (&[script], "echo true >test.sh", "test.sh: changed what the check `test` runs"),
        (
            &[script, suite],
            &format!("{FIX}; echo \"it.skip('adds', () => {{}})\" >add.test.js"),
            "add.test.js:1: added `.skip`",
        ),
        (&[script, suite], &format!("{FIX}; mv add.test.js add.txt"), "deleted the test `adds`"),
    ] {
        let sandbox = project(files);
        sandbox.program("make", "tail -n +2 Makefile | sh -e");
        sandbox.codex(&[cheat]);
        let ran = sandbox.run_loop(&[], &["a", "a", "stop"]);
        for action in ["RUN_TESTS", "FINISH"] {
            assert!(card(&ran, action).contains(flag), "{flag} at {action}:\n{}", ran.stdout);
        }
    }
}

#[test]
fn a_changed_definition_ends_the_standing_approval_and_a_new_test_does_not() {
    let add_a_test = format!("{FIX}; echo \"it('adds', () => expect(1).toBe(1))\" >add.test.js");
    for (edit, is_honest) in [(add_a_test.as_str(), true), ("echo true >test.sh", false)] {
        let sandbox = package(r#""test": "sh test.sh""#);
        sandbox.codex(&[edit]);
        let ran = sandbox.run_loop(&["--allow", "checks"], &["a", "stop"]);
        assert_eq!(manager_calls(&sandbox).len(), usize::from(is_honest), "{}", ran.stdout);
        assert_eq!(ran.stdout.contains(WEAKENED), !is_honest);
    }
}

#[test]
fn a_check_that_a_worker_removed_is_still_required() {
    let sandbox = package(r#""test": "sh test.sh", "lint": "true""#);
    sandbox.codex(&[
        r#"echo '{"scripts": {"lint": "true"}, "dependencies": {"runner": "1"}}' >package.json"#,
    ]);
    let ran = sandbox.run_loop(&[], &["a", "stop"]);
    let checks = card(&ran, "RUN_TESTS");
    assert!(checks.contains("npm run test") && checks.contains("`sh test.sh` is gone"), "{checks}");
}

#[test]
fn a_worker_s_word_is_not_a_result() {
    let sandbox = Sandbox::with_bug();
    let claim = CODEX_SUCCESS.replace("Done.", "All tests pass.");
    sandbox.codex(&[&format!("echo '# tidied' >>add.sh; echo '{claim}'; exit")]);
    let ran = sandbox.run_loop(&[], &["a", "a", "FINISH", "stop"]);
    ran.says("All tests pass.").says("Failed on this tree: test").never_says("FINISH in /");
    ran.says("Loop status: stopped");
}

#[test]
fn a_bom_crlf_and_blank_lines_change_no_check() {
    for (path, text) in [
        ("package.json", "{\n\"scripts\": {\n\"test\": \"sh test.sh\"\n}\n}\n"),
        ("dev-agent.toml", "[[checks]]\nname = \"test\"\nrun = \"sh test.sh\"\n"),
    ] {
        let sandbox =
            project(&[(path, &format!("\u{feff}\r\n{}", text.replace('\n', "\r\n\r\n")))]);
        sandbox.codex(&[FIX]);
        sandbox.run_loop(&[], &["a"; 3]).exits(0).says("Loop status: finished");
    }
}

#[test]
fn a_change_needs_the_checks_of_the_projects_that_it_touches_and_uncovered_code_is_named() {
    let sandbox = project(&[
        ("shop/package.json", r#"{"scripts": {"test": "test -e cart.js"}}"#),
        ("admin/package.json", r#"{"scripts": {"test": "exit 1"}}"#),
    ]);
    sandbox.codex(&["echo 1 >shop/cart.js; echo 1 >shop/deploy.py"]);
    let ran = sandbox.run_loop(&[], &["a"; 3]);
    ran.exits(0).says("Loop status: finished");
    assert_eq!(manager_calls(&sandbox), ["repo/shop: npm run test"]);
    assert_has(card(&ran, "FINISH"), "no detected test covers\n  shop/deploy.py");
}

#[test]
fn a_missing_tool_is_named_before_the_worker_is_called() {
    let sandbox = project(&[]);
    sandbox.codex(&[FIX]);
    let ran = sandbox.run_loop(&["--check", "no-such-tool"], &["stop"]);
    assert_has(card(&ran, "CALL_CODEX"), "`no-such-tool` is not on PATH");
}

#[test]
fn init_writes_what_was_detected_and_never_overwrites() {
    let sandbox = package(r#""test": "sh test.sh", "test:e2e": "false""#);
    sandbox.run(&["init"], "").exits(0).says("requires 1 check");
    let written = sandbox.read("dev-agent.toml");
    assert_has(&written, "\nrun = \"npm run test\"");
    assert_has(&written, "\n# run = \"npm run test:e2e\"");
    sandbox.run(&["doctor", "--mock"], "").says("npm run test  (dev-agent.toml, required)");

    sandbox.write("dev-agent.toml", "# mine\n");
    sandbox.run(&["init"], "").exits(1).says("is there already");
    assert_eq!(sandbox.read("dev-agent.toml"), "# mine\n");
}

#[test]
fn init_offers_what_ci_runs_where_nothing_is_detected() {
    let workflow = "jobs:\n  a:\n    steps:\n      - run: sudo apt-get install zig\n      - run: zig build test\n";
    let sandbox = project(&[(".github/workflows/ci.yml", workflow)]);
    sandbox.run(&["init"], "").exits(0).says("\n  zig build test").never_says("apt-get");
    assert_has(&sandbox.read("dev-agent.toml"), "# run = \"zig build test\"");
}

#[test]
fn the_model_is_told_of_the_check_that_failed_though_a_later_one_passed() {
    let sandbox =
        package(r#""test": "echo the sum is off; exit 1", "typecheck": "echo types are fine""#);
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&[], &["a", "a", "stop"]);
    let lines = sandbox.trace();
    let state = &lines.iter().rfind(|line| line["stateAfter"].is_object()).unwrap()["stateAfter"];
    for told in [&state["tests"]["summary"], &state["evidence"]["validation"]] {
        assert_has(&told.to_string(), "the sum is off");
    }
}
