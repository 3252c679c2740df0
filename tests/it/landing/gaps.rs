//! What a worktree lacks is never blamed on the code.

use super::*;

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
fn what_a_check_lacks_is_named_with_the_line_that_provides_it() {
    let library = "mkdir ../library; echo : >../library/lib.sh";
    for (needs, script, line) in [
        (". ./.env", "echo KEY=hunter2 >.env", r#"copy = [".env"]"#),
        ("[ -f .env ] || exit 1", ": >.env", r#"copy = [".env"]"#),
        (
            "cat .[e]nv gen*/a 2>/dev/null | wc -l | grep -q 2 || { echo no database; exit 1; }",
            "echo hunter2 >.env; mkdir generated; echo >generated/a",
            r#"copy = [".env", "generated"]"#,
        ),
        (". ../library/lib.sh", library, r#"neighbours = ["../library"]"#),
        ("cd ..; . ./library/lib.sh; cd - # ../library", library, r#"neighbours = ["../library"]"#),
    ] {
        let team = needing(needs, script);
        team.unattended().exits(1).says(line).never_says("hunter2");
        assert_eq!(team.count("built"), 0);
        team.configure(line);
        team.unattended().exits(0);
        assert_eq!(
            (&*team.sh("git show --name-only --format="), team.count("built")),
            ("add.sh", 1)
        );
        assert!(!team.worktree().exists());
    }
}

#[test]
fn what_the_set_up_lacks_is_named_too() {
    let team = needing("", ": >.env");
    team.configure("setup = ['cat .env']");
    team.unattended().exits(1).says("set-up failed").says(r#"copy = [".env"]"#);
}

#[test]
fn a_check_that_is_red_for_its_own_reasons_goes_to_the_builder_and_never_runs_in_the_checkout() {
    let noise = "pwd | tee -a \"$SANDBOX/places\"; mktemp -u; date +%N";
    let team = needing(noise, ": >.env");
    team.unattended().exits(0).says("red before this run");
    assert!(team.sh("cat ../places").lines().all(|it| it.contains("dev-agent-worktrees")));
}

#[test]
fn a_person_can_say_that_a_file_is_not_needed() {
    let team = needing("[ -f .env ] || echo No settings were found.", ": >.env");
    team.unattended().exits(1).says(r#"not_needed = [".env"]"#);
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
fn a_generated_module_is_named_though_an_editable_install_points_at_the_worktree() {
    let team = needing(
        ".venv/bin/python -c 'import generated' || exit",
        "python3 -m venv --without-pip .venv; mkdir lib; : >lib/keep; git add lib; git commit -qm Lib
        echo \"$PWD/lib\" >$(echo .venv/lib/*/site-packages)/__editable__.a.pth
        mkdir lib/generated; echo .venv >.git/info/exclude; : >lib/generated/__init__.py",
    );
    team.unattended().exits(1).says(r#"copy = ["lib/generated"]"#);
}
