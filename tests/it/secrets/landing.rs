//! A change that adds a secret, or a file that was ignored, lands only with a person's knowledge.

use super::{IN_A_VARIABLE, IN_THE_ENV_FILE, assert_has_no_secret, private_key, project, token};
use crate::support::{FIX, STEP_LOOP};

fn writing(path: &str, text: &str) -> String {
    format!("{FIX}; cat >{path} <<'END'\n{text}\nEND")
}

#[test]
fn unattended_no_secret_lands_and_the_pause_names_its_place_alone() {
    for (path, text, place) in [
        (
            "a.py",
            format!("\nKEY = '{IN_A_VARIABLE}'"),
            "a.py:2 adds the value of AWS_SECRET_ACCESS_KEY",
        ),
        ("a.py", IN_THE_ENV_FILE.to_owned(), "a.py:1 adds the value of SIGNING"),
        ("notes.md", token(), "notes.md:1 adds a GitHub token"),
        ("id_ed25519", private_key(), "id_ed25519:2 adds a private key"),
        (
            ".npmrc",
            "//a.io/:_authToken=9f8e7d6c-5b4a".to_owned(),
            ".npmrc:1 adds a password or a key",
        ),
        (".env.local", "API_KEY=9f8e7d6c5b4a".to_owned(), ".env.local:1 adds a password or a key"),
    ] {
        let sandbox = project();
        sandbox.engine("b", &[&writing(path, &text)]);
        let ran = sandbox.deliver_alone(&["--unattended", "--no-proof"], &[]);
        assert_has_no_secret(&ran.exits(3).says(place).stdout);
        assert_has_no_secret(&sandbox.run(&["show", "--diff"], "").stdout);
        sandbox.run(&["resume", "--unattended"], "").exits(3);
        assert_eq!(sandbox.commits(), 2);
    }
}

#[test]
#[ignore = "slow"]
fn a_person_can_drop_it_or_approve_it_knowingly() {
    for (answers, lands) in
        [(&["approve", "drop key.txt", "approve"][..], false), (&["approve"; 2], true)]
    {
        let sandbox = project();
        sandbox.engine("b", &[&writing("key.txt", &token())]);
        let ran = sandbox.deliver_alone(&[], answers);
        ran.exits(0)
            .says("key.txt:1 adds a GitHub token")
            .says("with the secrets that are named above");
        assert_eq!(sandbox.repo.join("key.txt").exists(), lands);
    }
}

#[test]
fn a_yes_to_keeping_it_is_no_yes_to_pushing_it_unattended() {
    let sandbox = project();
    sandbox.engine("b", &[&writing("key.txt", &token())]);
    sandbox.task(STEP_LOOP, "b", &[], &["approve"; 2]).exits(0);
    sandbox.run(&["pr", "--unattended"], "").exits(3).says("key.txt:1 adds a GitHub token");
    assert_eq!(sandbox.sh("git -C ../remote.git branch --format='%(refname:short)'"), "main");
}

#[test]
fn a_dummy_key_that_the_base_has_can_be_moved_and_used() {
    let sandbox = project();
    sandbox.write("old.txt", token() + "\n" + &private_key());
    sandbox.commit();
    let example = "echo 'API_KEY=put-the-key-here' >.env.example";
    sandbox.engine("b", &[&format!("{FIX}; cp old.txt new.txt; echo more >>old.txt; {example}")]);
    sandbox.deliver_alone(&["--unattended"], &[]).exits(0);
}

#[test]
#[ignore = "slow"]
fn a_file_that_was_ignored_stays_out_when_the_worker_rewrites_the_rules() {
    let sandbox = project();
    let before = sandbox.sh("cksum .env");
    sandbox.engine("b", &[&format!("{FIX}; echo dist >.gitignore"), "echo a >note"]);
    let ran = sandbox.task(STEP_LOOP, "b", &[], &["approve"; 2]);
    assert_has_no_secret(&ran.exits(0).says(".env is no longer ignored").stdout);
    sandbox.answering(&["resume", "--note", "Write a note"], &["approve"; 2]).exits(0);
    sandbox.answering(&["pr", "--branch", "fix"], &["approve"; 2]).exits(0);

    let pushed = sandbox.sh("git -C ../remote.git diff --name-only main fix");
    assert_eq!(pushed, ".gitignore\nadd.sh\nnote");
    assert_eq!(sandbox.sh("cksum .env"), before);
}

#[test]
#[ignore = "slow"]
fn one_that_the_worker_adds_to_git_is_named_and_can_be_taken_out_again() {
    let sandbox = project();
    sandbox.write(".gitignore", ".env\nprivate/\n");
    sandbox.commit();
    sandbox.write("private/diary", "Dear diary");
    sandbox.engine("b", &[&format!("{FIX}; echo .env >.gitignore; git add -A")]);
    let ran =
        sandbox.task(STEP_LOOP, "b", &["--in-place"], &["approve", "drop private/diary", "stop"]);
    ran.says("private was ignored, and is now in the change").says("was not dropped");

    sandbox.sh("git rm -rq --cached private");
    sandbox.answering(&["resume"], &["approve"; 2]).exits(0);
    sandbox.run(&["show", "--diff"], "").never_says("diary");
    assert_eq!(sandbox.read("private/diary"), "Dear diary");
    sandbox.answering(&["pr", "--branch", "fix"], &["approve"; 2]).exits(0);
    assert_eq!(sandbox.sh("git -C ../remote.git diff --name-only main fix"), "add.sh");
}

#[test]
fn a_resume_looks_for_the_secrets_that_are_known_by_then() {
    let mut sandbox = project();
    sandbox.engine("b", &[&writing("a.py", "z9Yx8Wv7Ut6S")]);
    sandbox.deliver_alone(&[], &["approve", "stop"]).exits(3);
    sandbox.set("DEPLOY_TOKEN", "z9Yx8Wv7Ut6S");
    sandbox
        .run(&["resume", "--unattended"], "")
        .exits(3)
        .says("a.py:1 adds the value of DEPLOY_TOKEN");
}

#[test]
#[ignore = "slow"]
fn unattended_nothing_private_is_pushed_that_a_worker_added_or_committed() {
    let commit = "git add -A; git commit -qm";
    for (script, warning) in [
        (
            format!("echo {IN_A_VARIABLE} >k.py; {commit} Add; rm k.py; {commit} Remove"),
            "k.py:1 has the value of",
        ),
        (format!("{commit} 'Try {}'", token()), "has a GitHub token in an earlier commit"),
        ("git add -f diary".to_owned(), "diary was ignored"),
        (
            format!(
                "echo .env >.gitignore; {commit} Add; git rm -q --cached diary; git commit -qm Remove"
            ),
            "diary has an ignored file",
        ),
    ] {
        let sandbox = project();
        sandbox.sh("echo diary >>.gitignore; echo Dear diary >diary; git commit -qam Ignore; git push -q origin main");
        sandbox.engine("b", &[&format!("{FIX}; {script}")]);
        sandbox.task(STEP_LOOP, "b", &["--in-place"], &["approve"; 2]).exits(0);
        sandbox.run(&["pr", "--unattended"], "").exits(3).says(warning);
        assert_eq!(sandbox.sh("git -C ../remote.git branch --format='%(refname:short)'"), "main");
    }
}
