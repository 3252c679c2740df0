//! Good code is not doubted.

use serde_json::json;

use super::{MEND_ADD, append, assert_proves, edit, project, real_project};
use crate::support::{Ran, Sandbox, assert_has};

const CALC: &str = "def add(a, b):\n    return a + b\ndef sub(a, b):\n    return a * b\n";
const SUBTRACTS: &str = "def test_sub():\n    assert calc.sub(5, 3) == 2\n";

/// A project with these `tests`, whose `sub` is mended and has a new test.
fn mended(tests: &str) -> Sandbox {
    let sandbox = real_project(&[
        ("calc.py", CALC),
        ("pytest.ini", ""),
        ("test_calc.py", &format!("import calc, os, pytest\n{tests}")),
    ]);
    edit(&sandbox, "calc.py", "a * b", "a - b");
    append(&sandbox, "test_calc.py", SUBTRACTS);
    sandbox
}

#[test]
fn an_ignored_lockfile_changes_no_check() {
    let sandbox = Sandbox::with_files(&[
        (".gitignore", "uv.lock\n"),
        ("pyproject.toml", "[tool.pytest]\n"),
        ("a.py", ""),
    ]);
    sandbox.program("uv", "exit 0");
    sandbox.sh(": >uv.lock; echo 'A = 1' >a.py");
    let proof = assert_proves(&sandbox, &[], "passed");
    assert_has(proof["checks"][0]["command"].as_str().unwrap(), "uv run");
}

#[test]
#[ignore = "needs the real runners"]
fn a_test_that_was_flaky_before_the_fix_is_no_doubt() {
    let flaky = "def test_moody():\n    with open(os.environ['SANDBOX'] + '/notes/runs', 'a+') as runs:\n        \
        is_odd = runs.write('.' * (calc.sub(5, 3) != 2)) and runs.tell() % 2\n    assert not is_odd\n";
    assert_proves(&mended(flaky), &[], "proven");
}

#[test]
#[ignore = "needs the real runners"]
fn a_test_that_is_split_and_renamed_is_not_lost() {
    let whole = "def test_add():\n    total = calc.add(2, 3)\n    assert total == 5\n    total = calc.add(-7, 4)\n    assert total == -3\n";
    let parts = "def test_positive():\n    assert calc.add(2, 3) == 5\ndef test_negative():\n    total = calc.add(-7, 4)\n    assert -3 == total\n";
    let sandbox = mended(whole);
    edit(&sandbox, "test_calc.py", whole, parts);
    assert_proves(&sandbox, &[], "proven");
    edit(
        &sandbox,
        "test_calc.py",
        "def test_negative():\n    total = calc.add(-7, 4)\n    assert -3 == total\n",
        "",
    );
    assert_proves(&sandbox, &[], "doubtful test_lost");
}

#[test]
#[ignore = "needs the real runners"]
fn the_tries_of_one_test_are_one_test() {
    let sandbox =
        mended("@pytest.mark.flaky(reruns=2)\ndef test_again():\n    assert calc.sub(9, 1) == 8\n");
    let proof = assert_proves(&sandbox, &[], "proven");
    assert_eq!(
        proof["tests"]["redToGreen"],
        json!(["test_calc > test_again", "test_calc > test_sub"])
    );
}

#[test]
fn a_submodule_is_moved_with_the_code() {
    let sandbox = project();
    sandbox.sh(
        "git init -q ../library; mv lib.sh ../library; (cd ../library; git add -A; git -c user.name=A -c user.email=a@example.com commit -qm First)
        git -c protocol.file.allow=always submodule -q add ../library; echo '. library/lib.sh' >lib.sh; git add -A; git commit -qm Split",
    );
    sandbox.sh(&format!(
        "cd library; {MEND_ADD}; git -c user.name=A -c user.email=a@example.com commit -qam Mend"
    ));
    let before = sandbox.sh("git -C library rev-parse HEAD; cat library/lib.sh");
    assert_proves(&sandbox, &[], "proven");
    sandbox.sh("git commit -qam Bump");
    assert_proves(&sandbox, &["--base", "HEAD^"], "proven");
    assert_eq!(sandbox.sh("git -C library rev-parse HEAD; cat library/lib.sh"), before);
}

#[test]
fn a_blobless_clone_fetches_what_the_base_needs() {
    let sandbox = project();
    sandbox.sh(&format!(
        "{MEND_ADD}; echo '# More.' >>dev-agent.toml; git commit -qam Mend; git config uploadpack.allowFilter true
        git clone -q --filter=blob:none \"file://$PWD\" ../partial"
    ));
    let mut command = sandbox.command(&sandbox.binary);
    command.current_dir(sandbox.root.join("partial")).args(["prove", "--json", "--base", "HEAD^"]);
    let proof = Ran::from(command.output().unwrap()).json();
    assert_eq!(proof["tests"]["redToGreen"], json!(["adds"]), "{proof:#}");
}

#[test]
fn passed_says_that_the_new_tests_pass_without_the_change() {
    let sandbox = project();
    sandbox.sh(&format!("{MEND_ADD}; git commit -qam Mend; echo '# Adds.' >>lib.sh"));
    sandbox.write("tests/more", "two [ $(add 1 1) = 2 ]\nfour [ $(add 2 2) = 4 ]\n");
    sandbox.run(&["prove"], "").exits(0).says("the 2 new tests pass without the change too");
}

#[test]
#[ignore = "needs the real runners"]
fn a_new_test_main_is_no_test_that_failed_to_run() {
    let tests = "package calc\nimport \"testing\"\nfunc TestA(t *testing.T) {}\n";
    let sandbox = real_project(&[("go.mod", "module calc\n"), ("calc_test.go", tests)]);
    append(&sandbox, "calc_test.go", "func TestMain(m *testing.M) { m.Run() }\n");
    assert_proves(&sandbox, &[], "passed");
}

#[test]
fn a_virtualenv_that_git_does_not_ignore_is_named_and_not_judged() {
    let sandbox = project();
    sandbox
        .sh(&format!("{MEND_ADD}; mkdir -p .venv/bin; touch .venv/pyvenv.cfg .venv/bin/activate"));
    sandbox.run(&["prove"], "").exits(1).says(".venv/ is a virtualenv that git does not ignore");
    sandbox.sh("rm .venv/bin/activate");
    assert_proves(&sandbox, &[], "proven");
}
