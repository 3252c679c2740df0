//! The variables that a check does not get, which needs nothing of the kernel.

use super::{at_home, prove_after, test_that};
use crate::support::{DRIVERS, FIX, Sandbox};

const VALUE: &str = "q7Zk2mX9vB4nW8";

fn with_variables(names: &[&str]) -> Sandbox {
    let mut sandbox = at_home();
    for name in names {
        sandbox.set(name, VALUE);
    }
    sandbox.engine("b", &[FIX]);
    sandbox
}

#[test]
fn a_check_gets_no_secret_and_an_install_only_its_registrys() {
    let mut sandbox = with_variables(&["STRIPE_KEY", "PGPASSWORD", "NPM_TOKEN"]);
    sandbox.set("SSH_AUTH_SOCK", "/run/agent");
    sandbox.set("EVERYTHING", format!("a={VALUE};b=c"));
    sandbox.set("USE_AUTH", "true");
    sandbox.set("POSTGRES_PASSWORD", "postgres");
    sandbox.write("compose.yml", "POSTGRES_PASSWORD: postgres\n");
    sandbox.write("install.sh", "[ -n \"$NPM_TOKEN\" ] && [ -z \"$STRIPE_KEY\" ]");
    sandbox.prepend_config("setup = ['sh install.sh']");
    let step = r#"[ -z "$STRIPE_KEY$PGPASSWORD$NPM_TOKEN$SSH_AUTH_SOCK$EVERYTHING" ]
        [ "$USE_AUTH $POSTGRES_PASSWORD" = "true postgres" ]"#;
    test_that(&sandbox, step);
    sandbox.deliver_alone(&["--unattended"], &[]).exits(0).says("Verdict: proven");
}

#[test]
fn a_check_that_names_a_withheld_variable_can_be_allowed_it() {
    for driver in DRIVERS {
        let sandbox = with_variables(&["STRIPE_KEY"]);
        test_that(&sandbox, ": \"${STRIPE_KEY:?}\"");
        let ran = sandbox.task(driver, "b", &[], &["approve", "allow STRIPE_KEY", "approve"]);
        ran.exits(0).says("env = [\"STRIPE_KEY\"]").says("Verdict: proven").never_says(VALUE);
        assert_eq!(sandbox.calls("b"), 1);
    }
}

const SKIPPING: &str = "if [ -z \"$STRIPE_KEY\" ]; then echo skipped; else [ ! -e broken ]; fi";

#[test]
fn a_test_that_skips_itself_for_the_lack_of_a_variable_hides_no_failure() {
    let sandbox = with_variables(&["STRIPE_KEY"]);
    sandbox.engine("b", &[&format!("{FIX}; touch broken"), "rm broken"]);
    test_that(&sandbox, SKIPPING);
    sandbox
        .deliver_alone(&["--unattended"], &[])
        .exits(3)
        .says("skipped for the lack of STRIPE_KEY");
    assert_eq!((sandbox.calls("b"), sandbox.commits()), (1, 2));

    sandbox
        .answering(&["resume"], &["allow STRIPE_KEY", "approve"])
        .exits(0)
        .says("Verdict: proven");
    assert_eq!(sandbox.calls("b"), 2);
}

#[test]
fn not_needed_says_that_such_a_skip_is_right() {
    let sandbox = with_variables(&["STRIPE_KEY"]);
    prove_after(&sandbox, SKIPPING, &[]).exits(3).says("Not established");
    sandbox.sh("git checkout -q .");
    sandbox.prepend_config("not_needed = ['STRIPE_KEY']");
    prove_after(&sandbox, "", &[]).exits(0).says("Verdict: proven");
}
