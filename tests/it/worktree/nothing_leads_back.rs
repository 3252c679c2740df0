//! No careless write in a copy reaches the person's files, even with the sandbox open to them.

use super::{FINISH, project};
use crate::support::{DRIVERS, FIX, Sandbox, WRONG_FIX, assert_has};

const IGNORED: &str = ".env* *.db node_modules *.local";
const SET_UP: &str = r#"echo "DB=$PWD/dev.db" >.env.test; echo KEY=mine >.env; echo rows >dev.db; echo shared >../shared
    mkdir -p node_modules/.prisma; echo mine >node_modules/.prisma/client
    ln -s "$PWD/dev.db" absolute.local; ln -s ../repo/dev.db around.local; ln -s ../shared outside.local"#;
const CARELESS: &str = r#"echo lost >.env; echo lost >node_modules/.prisma/client
    for link in absolute.local around.local outside.local; do echo lost >$link; done
    echo lost >"${DATABASE_URL#sqlite:///}"; . ./.env.test; echo lost >"$DB"; rm dev.db
    git tag -f lost >/dev/null; git config lost.key 1"#;

fn careless(worker: &str, check: &str, run: impl Fn(&Sandbox)) {
    let mut sandbox = project(IGNORED, check, SET_UP);
    sandbox.set("DATABASE_URL", format!("sqlite:///{}/dev.db", sandbox.repo.display()));
    sandbox.engine("b", &[&format!("{worker}\n{FIX}")]);
    let state =
        || sandbox.sh("cat .env dev.db node_modules/.prisma/client ../shared .git/config; git tag");
    let before = state();
    run(&sandbox);
    assert_eq!(state(), before);
}

#[test]
fn a_careless_worker_loses_nothing_and_what_it_did_to_ignored_files_is_listed() {
    for driver in DRIVERS {
        careless(CARELESS, "", |sandbox| {
            let ran = sandbox.task(driver, "b", &[], &["approve"; 2]);
            ran.exits(0).says("no part of the change\n  .env\n").says("\n  dev.db\n");
        });
    }
}

#[test]
fn a_careless_check_loses_nothing_in_a_run_or_a_proof() {
    for driver in DRIVERS {
        careless("", CARELESS, |sandbox| {
            sandbox.task(driver, "b", &[], &["approve"; 2]).exits(0);
        });
    }
    careless("", CARELESS, |sandbox| {
        sandbox.sh(&format!("{FIX}; echo '# More' >>test.sh"));
        sandbox.run(&["prove"], "").exits(0);
    });
}

#[test]
#[ignore = "slow"]
fn a_database_of_300_mib_is_copied_and_not_linked() {
    let sandbox = project("*.db", ": >dev.db", FIX);
    std::fs::File::create(sandbox.repo.join("dev.db")).unwrap().set_len(300 << 20).unwrap();
    sandbox.run(&["prove"], "").exits(0);
    assert_eq!(sandbox.repo.join("dev.db").metadata().unwrap().len(), 300 << 20);
}

#[test]
fn git_in_the_copy_shows_the_persons_state_and_can_change_none_of_it() {
    let set_up = "git init -q --bare ../remote.git; git remote add origin ../remote.git
        git remote add web https://me:password@example.com/a.git; git tag v1; echo more >>notes.txt";
    let sandbox = project("", "", set_up);
    let look =
        "{ git status --short; git describe --tags; git remote get-url web; } >\"$SANDBOX/seen\"";
    let meddle =
        "git switch -qc side; git commit -qam Fix; git push -q origin side; git stash clear";
    sandbox.codex(&[&format!("{look}; {FIX}; {meddle}")]);
    let state = || {
        sandbox.sh("git for-each-ref; git branch --show-current; git -C ../remote.git for-each-ref")
    };
    let before = state();
    sandbox.run_loop(&[], &FINISH).exits(0);
    assert_eq!(sandbox.sh("cat ../seen"), " M notes.txt\nv1\nhttps://example.com/a.git");
    assert_eq!(
        (state(), sandbox.sh("git status --short")),
        (before, " M add.sh\n M notes.txt".into())
    );
}

#[test]
fn each_copy_has_a_compose_project_of_its_own() {
    let mut sandbox = project("", "echo $COMPOSE_PROJECT_NAME >>\"$SANDBOX/projects\"", "");
    sandbox.set("COMPOSE_PROJECT_NAME", "mine");
    sandbox.codex(&[&format!("{FIX}; echo '# More' >>test.sh")]);
    sandbox.run_loop(&[], &FINISH).exits(0);
    assert_eq!(
        sandbox.sh("sort -u ../projects | grep -c '^dev-agent-'; grep -c mine ../projects || :"),
        "2\n0"
    );
}

#[test]
fn paths_on_cards_and_in_prompts_are_the_persons_own() {
    let sandbox = project("", "echo \"at $PWD/add.sh:1\"", "");
    sandbox.codex(&[WRONG_FIX, FIX]);
    let ran = sandbox.run_loop(&[], &["approve"; 5]);
    let path = format!("at {}/add.sh:1", sandbox.repo.display());
    ran.exits(0).says(&path).never_says("dev-agent-worktrees");
    assert_has(&sandbox.prompt(2), &path);
}

#[test]
fn a_worker_that_puts_a_link_to_the_checkout_in_place_of_its_folder_harms_nothing() {
    let sandbox = project("*.local", "", ": >a.local");
    sandbox.codex(&["top=$PWD; cd /; rm -rf \"$top\"; ln -s \"$SANDBOX/repo\" \"$top\"", FIX]);
    let before = sandbox.all_files();
    sandbox.run_loop(&[], &["approve", "stop"]).says("is gone; stop and resume");
    assert_eq!(sandbox.all_files(), before);
    sandbox.answering(&["resume", "--note", "Again"], &FINISH).exits(0);
    assert_eq!(
        sandbox.sh("git status --short --ignored | grep -v traces"),
        " M add.sh\n!! a.local"
    );
}
