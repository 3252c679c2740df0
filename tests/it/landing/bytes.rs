//! What lands is what the card listed, and what does not land is not lost.

use std::fs;

use super::{Team, YES};
use crate::support::MEND;

const LANDED: &str = "git show --name-only --format=";

#[test]
#[ignore = "slow"]
fn a_file_that_was_committed_before_its_rule_lands_only_if_it_is_edited() {
    let rewrite = "cp start.bat t; echo x >start.bat; mv t start.bat";
    for (committed, work, place, landed) in [
        (r"a\r\n", ":", "branch", "add.sh"),
        (r"a\r\nb\n", ":", "", "add.sh"),
        (r"a\r\n", rewrite, "", "add.sh"),
        (r"a\r\n", r"printf 'b\r\n' >>start.bat", "branch", "add.sh\nstart.bat"),
    ] {
        let team = Team::building(&format!("{MEND}; {work}"));
        team.sh(&format!(
            "printf '{committed}' >start.bat; git add -A; git commit -qm Start
            echo '*.bat text eol=crlf' >.gitattributes; git add .gitattributes; git commit -qm Rule"
        ));
        let flags: &[_] = if place.is_empty() { &[] } else { &["--land", place] };
        let ran = team.deliver(flags, YES);
        assert_eq!(ran.exits(0).stdout.contains("  start.bat"), landed.contains("start.bat"));
        let branch = if place.is_empty() { "main".into() } else { team.run_branch() };
        assert_eq!(team.sh(&format!("{LANDED} {branch}")), landed);
        team.run(&["verify", "--commit", &branch], "").exits(0);
    }
}

#[test]
fn a_yes_is_void_once_the_line_ends_differ() {
    let team = Team::building(&format!(r"{MEND}; printf 'a\r\n' >notes"));
    team.sh("echo '* text=auto' >.gitattributes; git add -A; git commit -qm Rule");
    let mut run = team.start(&team.arguments(&[]), &["approve"]);
    run.wait_for_card(2);
    fs::write(team.worktree().join("notes"), "a\n").unwrap();
    run.answer("approve");
    run.finish().exits(3).says("does not count");

    let checked = team.outcomes("ran").len();
    team.resume(&[], YES).exits(0);
    assert_eq!((team.outcomes("ran").len(), &*team.sh(LANDED)), (checked + 1, "add.sh\nnotes"));
}

#[test]
fn a_change_of_line_ends_alone_makes_no_commit() {
    let team = Team::building(r"printf 'a\r\n' >notes");
    team.sh(&format!("{MEND}; echo a >notes; echo '* text=auto' >.gitattributes"));
    team.commit();
    team.unattended().exits(0).says("changed nothing");
    team.is_tidy();
}

#[test]
#[ignore = "slow"]
fn a_large_file_lands_and_a_huge_one_pauses_the_run() {
    let make =
        |name: &str, size: u64| format!("dd if=/dev/zero of={name} bs=1 count=0 seek={size}");
    let huge = make("huge", 2 << 30);
    let team = Team::building(&format!("{MEND}; {}; {huge}", make("fixture", 33 << 20)));
    team.unattended().exits(3).says("too large or cannot be read (huge)");
    team.sh(&format!("mv '{}/huge' ..", team.worktree().display()));
    team.resume(&[], "").exits(0);
    assert_eq!(
        team.sh(&format!("{LANDED}; wc -c <fixture")).replace(' ', ""),
        "add.sh\nfixture\n34603008"
    );
    team.is_tidy();

    team.builds(&huge);
    team.unattended().exits(0).says("has work that did not land: huge");
    assert!(team.worktree().join("huge").exists());
}
