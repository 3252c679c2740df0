//! `drop` and `comment`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{CALL, assert_in_order, building, last_card, numbered, reviewing};
use crate::support::{DRIVERS, STEP_LOOP, assert_has, assert_lacks};

const BOTH_ENDS: &str = "sed -i 's/^line 2\\b/TOP/; s/^line 30$/END/' 'é b.txt'";

#[test]
#[ignore = "slow"]
fn a_hunk_is_dropped_to_the_byte() {
    // Git keeps the first file's line ends, and converts the second's.
    for (driver, attributes) in DRIVERS.into_iter().zip(["*.txt text eol=crlf\n", ""]) {
        let before = numbered("\r\n").replace("line 28", "key sk-a-secret-key");
        let mut sandbox =
            building(&[("é b.txt", &before), (".gitattributes", attributes)], &[BOTH_ENDS]);
        sandbox.set("OPENROUTER_API_KEY", "sk-a-secret-key");
        let ran = reviewing(&sandbox, driver, &["drop é b.txt:29", "approve"]);
        ran.exits(0).never_says("sk-a-secret-key");
        assert_eq!(sandbox.read("é b.txt"), before.replace("line 2\r", "TOP\r"));
        assert_has(last_card(&ran), "You dropped\n  é b.txt:29");
        assert_eq!(sandbox.outcomes("proved").len(), 2, "the checks were stale");
        sandbox.run(&["verify"], "").exits(0);
    }
}

#[test]
#[ignore = "slow"]
fn a_file_of_any_kind_is_dropped_whole() {
    let build = "mkdir new; echo x >new/file; rm gone; mv old moved; echo more >>moved; \
                 chmod +x mode; printf '\\0b' >binary; rm link; ln -s add.sh link";
    for driver in DRIVERS {
        let text = numbered("\n");
        let files = [("gone", "a"), ("old", &text), ("mode", ""), ("binary", "\0a"), ("link", "a")];
        let sandbox = building(&files, &[build]);
        let drops = ["new/file", "./gone", "moved", "mode", "binary", "link"]
            .map(|part| format!("drop {part}"));
        let answers: Vec<_> = drops.iter().map(String::as_str).chain(["approve"]).collect();
        reviewing(&sandbox, driver, &answers).exits(0).never_says("not dropped");
        for (path, text) in &files {
            assert_eq!(sandbox.read(path), *text);
        }
        assert!(!sandbox.repo.join("new").exists() && !sandbox.repo.join("moved").exists());
        assert_eq!(
            fs::metadata(sandbox.repo.join("mode")).unwrap().permissions().mode() & 0o111,
            0
        );
    }
}

#[test]
#[ignore = "slow"]
fn a_drop_spares_what_the_person_wrote_before_and_after_the_worker() {
    for (place, end) in [("é b.txt", "line 30"), ("'é b.txt':2", "END")] {
        let sandbox = building(&[("é b.txt", &numbered("\n"))], &[BOTH_ENDS]);
        sandbox.sh("sed -i 's/^line 4$/BEFORE/' 'é b.txt'");
        reviewing(&sandbox, STEP_LOOP, &["stop"]).exits(0);
        sandbox.sh("sed -i 's/^line 3$/AFTER\\nMORE/' 'é b.txt'");
        sandbox.answering(&["resume"], &[&format!("drop {place}"), "approve"]).exits(0);
        let expected = numbered("\n").replace("line 3\nline 4\n", "AFTER\nMORE\nBEFORE\n");
        assert_eq!(sandbox.read("é b.txt"), expected.replace("line 30", end));
    }
}

#[test]
#[ignore = "slow"]
fn undo_brings_a_drop_back_and_a_builder_is_told_only_of_those_that_stand() {
    for driver in DRIVERS {
        let sandbox = building(&[], &["echo UNWANTED >one; echo kept >two", "touch tidy"]);
        let answers =
            ["drop one:1", "drop two", "undo", "approve", "revise Tidy up", CALL, "approve"];
        reviewing(&sandbox, driver, &answers).exits(0).says("bring back what you last dropped");
        assert!(!sandbox.repo.join("one").exists() && sandbox.read("two") == "kept\n");
        let prompt = sandbox.prompt_of("pi", 2);
        let (_, dropped) = prompt.split_once("Do not bring them back\n").unwrap();
        assert_eq!(dropped.split("\n#").next().unwrap().trim(), "one:1\n```text\n+UNWANTED\n```");
    }
}

#[test]
fn a_drop_that_breaks_a_check_cannot_be_finished() {
    let sandbox = building(&[], &["echo x >other"]);
    let ran = reviewing(&sandbox, STEP_LOOP, &["drop add.sh", "finish", "stop"]);
    ran.exits(0).says("2 + 3 gave -1").says("Loop status: stopped");
}

#[test]
fn a_place_that_is_no_part_of_the_change_is_refused_and_nothing_changes() {
    for driver in DRIVERS {
        let sandbox = building(&[("é b.txt", &numbered("\n"))], &[BOTH_ENDS]);
        let answers = [
            "drop test.sh",
            "drop é b.txt:15",
            "drop add.sh now",
            "comment add.sh:9 Why?",
            "approve",
        ];
        let ran = reviewing(&sandbox, driver, &answers);
        ran.exits(0).says("for a file of this change: add.sh, é b.txt").says("at lines 1-5, 27-30");
        ran.says("nothing after it").says("`add.sh:9 Why?` was not taken: the file has no line 9");
        assert_eq!(sandbox.outcomes("proved").len(), 1);
    }
}

#[test]
fn a_file_that_was_edited_under_the_card_is_not_dropped() {
    let sandbox = building(&[], &["echo theirs >other"]);
    let mut run =
        sandbox.start(&[&["run", "Fix add", "--worker", "pi"], STEP_LOOP].concat(), &["approve"]);
    run.wait_for_card(2);
    sandbox.write("other", "mine\n");
    run.answer("drop other\nstop");
    run.finish().exits(0).says("other was not dropped: it has changed since the card showed it");
    assert_eq!(sandbox.read("other"), "mine\n");
}

#[test]
#[ignore = "slow"]
fn comments_wait_through_a_stop_and_go_with_their_code() {
    for driver in DRIVERS {
        let files = [("é b.txt", &*numbered("\n")), (".env", "A=1\n")];
        let sandbox =
            building(&files, &[&format!("{BOTH_ENDS}; echo B=hidden >>.env"), "touch tidy"]);
        let comments = [
            "comment é b.txt:2 Why shout?",
            "comment é b.txt:15 And here",
            "comment .env:2 No",
            "stop",
        ];
        let ran = reviewing(&sandbox, driver, &comments);
        assert_has(last_card(&ran), "not sent until you say `revise`\n  1. é b.txt:2 Why shout?");
        let ran = sandbox.answering(&["resume"], &["revise", "approve", "approve"]);
        ran.exits(0).says("  +TOP\n  │ ↑ You: Why shout?");
        assert_lacks(last_card(&ran), "not sent until");
        let prompt = sandbox.prompt_of("pi", 2);
        assert_in_order(
            &prompt,
            &["é b.txt:2 Why shout?", "-line 2\n+TOP", "é b.txt:15 And here", " line 15"],
        );
        assert_has(&prompt, ".env:2 No");
        assert_lacks(&prompt, "hidden");
    }
}

#[test]
#[ignore = "slow"]
fn what_a_builder_writes_again_is_dropped_again_until_the_drop_is_lifted() {
    for driver in DRIVERS {
        let build = format!("{BOTH_ENDS}; echo x >extra");
        let again = format!("{build}; sed -i 's/^line 15$/MIDDLE/' 'é b.txt'");
        let sandbox = building(&[("é b.txt", &numbered("\n"))], &[&build, &again]);
        let answers = ["drop é b.txt:29", "drop extra", "revise Do the middle", CALL, "stop"];
        let ran = reviewing(&sandbox, driver, &answers);
        assert_has(last_card(&ran), "what you dropped from é b.txt, so it was dropped again");

        let answers = ["lift extra", "revise Keep the extra file", "approve", "approve"];
        sandbox.answering(&["resume"], &answers).exits(0);
        let expected = numbered("\n").replace("line 2\n", "TOP\n").replace("line 15", "MIDDLE");
        assert_eq!([sandbox.read("é b.txt"), sandbox.read("extra")], [expected, "x\n".into()]);
    }
}

#[test]
fn a_drop_that_breaks_a_check_comes_to_the_person_before_any_agent() {
    for driver in DRIVERS {
        let sandbox = building(&[], &["echo x >other"]);
        let ran = reviewing(&sandbox, driver, &["drop add.sh", "stop"]);
        assert_has(last_card(&ran), "after your drop");
        assert_has(last_card(&ran), "+x");
        assert_eq!(sandbox.calls("pi"), 1);
    }
}

#[test]
#[ignore = "slow"]
fn a_drop_of_what_is_new_leaves_what_was_seen_before() {
    for driver in DRIVERS {
        let builds =
            ["sed -i 's/^line 2$/TOP/' text", "sed -i 's/^line 3$/NEXT/' text; echo x >other"];
        let sandbox = building(&[("text", &numbered("\n"))], &builds);
        reviewing(&sandbox, driver, &["revise More", CALL, "drop --new text", "approve"]).exits(0);
        assert_eq!(sandbox.read("text"), numbered("\n").replace("line 2\n", "TOP\n"));
    }
}

#[test]
#[ignore = "slow"]
fn a_comment_follows_its_line_through_a_drop_and_can_be_edited_or_deleted() {
    for driver in DRIVERS {
        let build = r"sed -i 's/^line 2$/a\nb\nc\nd\ne\nf/; s/^line 25$/HERE/' text";
        let sandbox = building(&[("text", &numbered("\n"))], &[build, "true"]);
        let answers = [
            "comment add.sh:1 UNSAID",
            "comment text:30 Why?",
            "uncomment 1",
            "reword 2 Nothing",
            "reword 1 Why shout?",
            "drop text:2",
            "revise",
            CALL,
            "stop",
        ];
        reviewing(&sandbox, driver, &answers).says("a comment, from 1 to 1");
        assert_has(&sandbox.prompt_of("pi", 2), "text:25 Why shout?");
        assert_lacks(&sandbox.prompt_of("pi", 2), "UNSAID");
    }
}

#[test]
#[ignore = "slow"]
fn another_file_that_takes_a_dropped_name_is_kept() {
    for driver in DRIVERS {
        let sandbox = building(&[("ideas", "mine\n")], &["echo junk >NOTES", "mv ideas NOTES"]);
        let answers = ["drop NOTES", "revise Rename ideas to NOTES", CALL, "approve"];
        reviewing(&sandbox, driver, &answers).exits(0).says("there again with other contents");
        assert_eq!(sandbox.read("NOTES"), "mine\n");
    }
}

#[test]
#[ignore = "slow"]
fn the_words_of_an_attempt_that_was_undone_describe_nothing() {
    for driver in DRIVERS {
        let builds = ["echo 'It now adds the two.'", "touch more; echo 'I added one more file.'"];
        let sandbox = building(&[], &builds);
        reviewing(&sandbox, driver, &["revise Add more", CALL, "undo", "approve", "stop"]);
        sandbox.run(&["show", "--markdown"], "").says("It now adds").never_says("one more file");
    }
}
