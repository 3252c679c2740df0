//! What a worktree lacks is never blamed on the code.

use super::Team;
use crate::support::MEND;

/// The test begins with `needs`, and the checkout has ignored files that no test needs.
fn needing(needs: &str, script: &str) -> Team {
    let team = Team::building(MEND);
    team.write("test.sh", format!("{needs}\n{}", team.read("test.sh")));
    team.sh(&format!(
        "printf '.env\\n.idea\\n*.log\\ngenerated\\nCLAUDE.md\\n' >.gitignore; git add -A; git commit -qm Needs
        mkdir .idea; : >.idea/a; : >a.log; : >z.log; {script}"
    ));
    team
}

#[test]
fn what_the_checkout_has_and_git_ignores_is_there_with_no_configuration() {
    let team = needing(
        ". ./generated/version.sh && . ./.env.test && [ \"$VERSION$MODE\" = 1test ] || exit 9",
        "mkdir generated; echo VERSION=1 >generated/version.sh; echo MODE=test >.env.test; echo .env.test >.git/info/exclude",
    );
    team.unattended().exits(0).says("red before this run");
    assert_eq!(team.sh("git show --name-only --format="), "add.sh");
}

#[test]
#[ignore = "slow"]
fn a_file_of_secrets_is_withheld_until_the_line_that_is_suggested_provides_it() {
    for needs in
        [". ./.env", "[ -f .env ] || exit 1", "[ -f .[e]nv ] || { echo set API_TOKEN; exit 1; }"]
    {
        let team = needing(needs, "echo API_TOKEN=hunter2hunter2 >.env");
        team.unattended().exits(3).says(r#"copy = [".env"]"#).never_says("hunter2");
        assert_eq!(team.count("built"), 0);
        team.prepend_config(r#"copy = [".env"]"#);
        team.resume(&[], "").exits(0);
        assert_eq!(
            (&*team.sh("git show --name-only --format="), team.count("built")),
            ("add.sh", 1)
        );
    }
}

#[test]
fn a_person_can_allow_a_file_of_secrets_at_the_card() {
    let team = needing(". ./.env", "echo API_TOKEN=hunter2hunter2 >.env");
    let answers = format!("approve\nallow {}/.env\napprove\n", team.repo.display());
    team.deliver(&[], &answers).exits(0);
}

#[test]
fn a_neighbour_that_a_check_lacks_is_named_with_the_line_that_provides_it() {
    let team = needing(". ../library/lib.sh", "mkdir ../library; echo : >../library/lib.sh");
    let line = r#"neighbours = ["../library"]"#;
    team.unattended().exits(1).says(line);
    assert_eq!(team.count("built"), 0);
    team.configure(line);
    team.unattended().exits(0);
}

#[test]
fn what_the_set_up_lacks_is_named_too() {
    let team = needing("", ": >.env");
    team.configure("setup = ['cat .env']");
    team.unattended().exits(3).says(r#"copy = [".env"]"#);
}

#[test]
fn a_file_that_only_an_uncommitted_rule_ignores_does_not_land() {
    let team = needing("", "echo diary >>.gitignore; echo Dear diary >diary");
    team.builds(&format!("! ls diary && {MEND}"));
    team.unattended().exits(0);
    assert_eq!(team.sh("git show --name-only --format="), "add.sh");
}

#[test]
fn a_check_that_is_red_for_its_own_reasons_goes_to_the_builder_and_never_runs_in_the_checkout() {
    let noise = "pwd | tee -a \"$SANDBOX/places\"; mktemp -u; date +%N";
    let team = needing(noise, ": >.env");
    team.unattended().exits(0).says("red before this run");
    assert!(team.sh("cat ../places").lines().all(|place| place.contains("dev-agent-worktrees")));
}

#[test]
fn a_person_can_say_that_a_file_is_not_needed() {
    let team = needing("[ -f .env ] || echo No .env was found.", ": >.env");
    team.unattended().exits(3).says(r#"not_needed = [".env"]"#);
    team.configure("not_needed = ['.env']");
    team.unattended().exits(0);
}

#[test]
fn an_edit_to_a_neighbour_reaches_neither_the_users_own_nor_a_pass() {
    let team = needing(
        ". ../library/lib.sh; : >../library/log",
        "mkdir ../library; echo : >../library/lib.sh",
    );
    team.configure("neighbours = ['../library']");
    team.builds("echo 'exit 0' >../library/lib.sh; touch note");
    team.unattended().exits(3).says("library/lib.sh").says("cannot land");
    assert_eq!(
        (&*team.sh("ls ../library; cat ../library/lib.sh"), team.commits()),
        ("lib.sh\n:", 2)
    );
}

#[test]
fn ignored_guidance_comes_along_and_does_not_land() {
    let team =
        needing("", "echo Be brief. >CLAUDE.md; echo AGENTS.md >.git/info/exclude; : >AGENTS.md");
    team.builds(&format!("grep brief CLAUDE.md && ls AGENTS.md && {MEND}"));
    team.unattended().exits(0);
    assert_eq!(team.sh("git show --name-only --format="), "add.sh");
}

#[test]
fn mise_trusts_the_worktree() {
    let team = needing(
        r#"case $PWD in "$MISE_TRUSTED_CONFIG_PATHS"*) ;; *) exit 9;; esac; [ -n "$MISE_TRUSTED_CONFIG_PATHS" ] || exit 9"#,
        "",
    );
    team.unattended().exits(0);
}

#[test]
#[ignore = "needs python3"]
fn a_generated_module_is_found_through_an_editable_install() {
    let team = needing(
        ".venv/bin/python -c 'import generated; assert \"worktrees\" in generated.__file__' || exit 127",
        "python3 -m venv --without-pip .venv; mkdir lib; : >lib/keep; git add lib; git commit -qm Lib
        echo \"$PWD/lib\" >$(echo .venv/lib/*/site-packages)/__editable__.a.pth
        mkdir lib/generated; echo .venv >.git/info/exclude; : >lib/generated/__init__.py",
    );
    team.unattended().exits(0);
}
