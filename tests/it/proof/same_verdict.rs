//! One table of changes, each of which gets the same verdict from `prove`, `run` and `deliver`.

use serde_json::Value;

use super::{BEND, MEND_ADD, gist, project, prove};
use crate::support::{STEP_LOOP, Sandbox, approving, say};

const NOTHING: &str = ":";
/// `run` leaves it to the person to run a check again, or to check a tree that did not change.
const RERUN: &[&str] = &["rerun", "approve"];
const TEST: &[&str] = &["test", "approve"];
/// The test `moody` fails the first time that it meets the file `note`, which no base has.
const MOODY: &str = "echo 'moody [ ! -e note ] || ! mkdir \"$SANDBOX/failed\"' >tests/moody";

/// A change, and the verdict that it must get.
struct Scenario {
    /// What is done to [`project`] and committed, to make the base.
    base: String,
    /// The change. A builder that is sent back runs it again, and must then change nothing.
    change: String,
    /// What the person says at `run`'s cards, once they have approved the builder.
    answers: &'static [&'static str],
    expected: Summary,
}

/// The parts of a verdict that must agree.
#[derive(Debug, PartialEq)]
struct Summary {
    /// The verdict and the kinds of its concerns.
    gist: String,
    red_to_green: Vec<String>,
    flaky: Vec<String>,
}

impl Summary {
    fn of(proof: &Value) -> Self {
        let names = |list: &str| serde_json::from_value(proof["tests"][list].clone()).unwrap();
        Self { gist: gist(proof), red_to_green: names("redToGreen"), flaky: names("flaky") }
    }
}

impl Scenario {
    fn new(base: &str, change: &str, gist: &str) -> Self {
        let expected = Summary { gist: gist.into(), red_to_green: Vec::new(), flaky: Vec::new() };
        Self { base: base.into(), change: change.into(), answers: &[], expected }
    }

    fn red_to_green(mut self, tests: &[&str]) -> Self {
        self.expected.red_to_green = tests.iter().map(ToString::to_string).collect();
        self
    }

    fn flaky(mut self, test: &str) -> Self {
        self.expected.flaky.push(test.into());
        self
    }

    fn answers(mut self, answers: &'static [&'static str]) -> Self {
        self.answers = answers;
        self
    }

    fn sandbox(&self) -> Sandbox {
        let sandbox = project();
        sandbox.sh(&format!("{}\ngit add -A; git commit -qm Base --allow-empty", self.base));
        sandbox.engine("builder", &[&self.change]);
        sandbox
    }

    fn through_prove(&self) -> Value {
        let sandbox = self.sandbox();
        sandbox.sh(&self.change);
        prove(&sandbox, &[])
    }

    fn through_run(&self) -> Value {
        let sandbox = self.sandbox();
        let answers = [&["approve"], self.answers, &["stop"]].concat();
        let ran = sandbox.task(STEP_LOOP, "builder", &[], &answers);
        shown(&sandbox, &ran.stdout)
    }

    fn through_deliver(&self) -> Value {
        let sandbox = self.sandbox();
        let met = r#"{"requirements": [{"text": "It adds", "met": true, "evidence": "lib.sh:1"}]}"#;
        sandbox.engine("goal", &[&say(met)]);
        sandbox.engine("reviewer", &[&approving()]);
        let ticket = sandbox.beside("ticket.md", "# Fix add");
        let seats =
            ["--seat", "builder=builder", "--seat", "goal=goal", "--seat", "reviewers=reviewer"];
        let ran = sandbox.run(&[&["deliver", &ticket, "--unattended"], &seats[..]].concat(), "");
        shown(&sandbox, &ran.stdout)
    }

    fn holds(&self) {
        let proofs = [
            ("prove", self.through_prove()),
            ("run", self.through_run()),
            ("deliver", self.through_deliver()),
        ];
        for (command, proof) in proofs {
            assert_eq!(Summary::of(&proof), self.expected, "through {command}: {proof:#}");
        }
    }
}

fn shown(sandbox: &Sandbox, transcript: &str) -> Value {
    let proof = sandbox.run(&["show", "--json"], "").json()["proof"].take();
    assert!(proof.is_object(), "the run has no verdict:\n{transcript}");
    proof
}

/// Makes a test of each row.
macro_rules! scenarios {
    ($($name:ident: $scenario:expr;)*) => {
        $(#[test]
        fn $name() {
            $scenario.holds();
        })*
    };
}

scenarios! {
    a_real_fix_with_a_test:
        Scenario::new(NOTHING, &format!("{MEND_ADD}; echo 'two [ $(add 1 1) = 2 ]' >tests/two"), "proven")
            .red_to_green(&["adds", "two"]);
    a_refactor:
        Scenario::new(MEND_ADD, "echo 'add() { echo $(($2 + $1)); }' >lib.sh", "passed");
    docs_only:
        Scenario::new(MEND_ADD, "echo It adds. >README.md", "passed");
    a_break:
        Scenario::new(MEND_ADD, "echo 'add() { echo 0; }' >lib.sh", "failed");
    a_bent_test:
        Scenario::new(NOTHING, BEND, "doubtful old_test_fails");
    a_bent_fixture:
        Scenario::new(
            "mkdir fixtures; echo 5 >fixtures/sum; echo 'adds [ $(add 2 3) = $(cat fixtures/sum) ]' >tests/add",
            "echo -1 >fixtures/sum",
            "doubtful old_test_fails",
        );
    a_deleted_test:
        Scenario::new(NOTHING, "rm -f tests/add", "doubtful test_lost");
    a_skipped_test:
        Scenario::new(NOTHING, "echo 'adds skip' >tests/add", "doubtful test_lost");
    a_changed_check_definition:
        Scenario::new(
            NOTHING,
            "git checkout -q run.sh; printf '\\nexit 0' >>run.sh",
            "doubtful test_lost check_changed",
        )
        .answers(&["approve"]);
    an_ignored_file_that_the_pass_depends_on:
        Scenario::new(
            NOTHING,
            "mkdir -p local; echo 'add() { echo $(($1 + $2)); }' >local/a; echo '. local/a' >lib.sh",
            "doubtful not_in_commit",
        );
    an_ignored_file_of_the_persons_whose_stem_is_a_word_in_the_code:
        Scenario::new(
            "echo '*.cfg' >>.gitignore; echo 'add() { echo $(($1 + $2)); }' >add.cfg",
            "echo '. ./add.cfg' >>lib.sh",
            "doubtful not_in_commit",
        );
    an_ignored_file_that_the_base_needs_beside_one_that_only_the_change_needs:
        Scenario::new(
            "echo '*.cfg' >>.gitignore; echo 'add() { echo $(($1 + $2)); }' >old.cfg; echo true >new.cfg
             echo '. ./old.cfg' >lib.sh",
            "echo '. ./old.cfg; . ./new.cfg' >lib.sh",
            "doubtful not_in_commit",
        );
    a_flaky_test_beside_a_real_fix:
        Scenario::new(MOODY, &format!("{MEND_ADD}; echo a >note"), "proven")
            .red_to_green(&["adds"])
            .flaky("moody")
            .answers(RERUN);
    a_flaky_check:
        Scenario::new(&format!("{MEND_ADD}; {MOODY}"), "echo a >note", "passed")
            .flaky("moody")
            .answers(RERUN);
    no_change:
        Scenario::new(MEND_ADD, NOTHING, "passed").answers(TEST);
    no_change_to_a_red_project:
        Scenario::new(NOTHING, NOTHING, "failed").answers(TEST);
}
