//! A warm start reuses our own work, and never anything stale or anything that an agent wrote.

use super::Team;
use crate::support::Sandbox;

/// Its check runs what the install generated from `schema`, by a path that the install wrote down.
fn installing() -> Team {
    let team = Team::building("date +%N >>notes");
    team.program(
        "install",
        r#"echo >>"$SANDBOX/installed"; mkdir -p node_modules/a; cat schema >node_modules/a/made
        echo "cat $PWD/node_modules/a/made" >node_modules/run; ln -s "$PWD/schema" node_modules/link"#,
    );
    team.write(
        "test.sh",
        "sh node_modules/run | cmp - node_modules/link && ! ls node_modules/planted",
    );
    team.sh("echo node_modules >.gitignore; echo 1 >schema; : >notes; git add -A; git commit -qm Install");
    team.configure("setup = ['install', ['sh', '-c', 'echo >>$SANDBOX/announced']]");
    team
}

#[test]
#[ignore = "slow"]
fn an_install_is_reused_until_something_that_it_read_changes() {
    let team = installing();
    let counts = || {
        team.unattended().exits(0);
        (team.count("installed"), team.count("announced"))
    };
    assert_eq!([counts(), counts()], [(1, 1), (1, 2)]);
    team.sh("echo 2 >schema; git commit -qam Schema");
    assert_eq!([counts(), counts()], [(2, 3), (2, 4)]);
    team.sh(": >.npmrc; git add -A; git commit -qm Settings");
    assert_eq!(counts(), (3, 5));
    // It may take in every file that matches a glob.
    team.sh(": >second.schema; git add -A; git commit -qm More");
    assert_eq!(counts(), (4, 6));

    team.run(&["prune", "--older-than", "1h"], "").exits(0).never_says("cache");
    team.run(&["prune", "--older-than", "0s"], "").exits(0).says("for warm starts");
    assert_eq!(team.sh("ls ../home/dev-agent-worktrees"), "");
}

#[test]
#[ignore = "slow"]
fn what_an_agent_writes_among_the_dependencies_reaches_no_later_run() {
    let team = installing();
    for _ in 0..2 {
        team.builds("echo 9 >node_modules/a/made; touch node_modules/planted notes");
        team.unattended().exits(1);
        team.builds("date +%N >>notes");
        team.unattended().exits(0);
    }
    assert_eq!(team.count("installed"), 1);
}

#[test]
#[ignore = "slow"]
fn cargo_compiles_a_dependency_once_and_the_project_every_time() {
    let manifest = "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nlib.path = 'LIB'\n";
    let test = "#[test] fn adds() { assert_eq!(sum(), 5); }\nfn sum() -> i32 { 2 - 3 }";
    let sandbox =
        Sandbox::with_files(&[(".gitignore", "/target\nCargo.lock\n"), ("src/lib.rs", test)]);
    let mut team = Team::new(sandbox, "sed -i.old 's/2 - 3/2 + 3/' src/lib.rs; rm src/lib.rs.old");
    team.sh("mkdir -p ../lib/src; : >../lib/src/lib.rs
        printf '[package]\\nname = \"lib\"\\n' >../lib/Cargo.toml");
    team.write("Cargo.toml", manifest.replace("LIB", team.root.join("lib").to_str().unwrap()));
    team.write("dev-agent.toml", "[[checks]]\nrun = 'cargo test --offline --lib'");
    team.commit();
    let tools = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    team.0.set("PATH", format!("{}/bin:{tools}:/usr/bin:/bin", team.root.display()));
    let opening = || team.outcomes("ran")[0]["output"].as_str().unwrap().to_owned();

    team.unattended().exits(0).says("red before this run");
    assert!(opening().contains("Compiling lib"));
    // The cache holds a build of the red test, and this commit is green.
    team.builds("touch notes");
    team.unattended().exits(0).never_says("red before this run");
    assert!(!opening().contains("Compiling lib"), "{}", opening());
}

#[test]
#[ignore = "needs python3"]
fn a_virtualenv_is_reused_in_a_new_place_and_a_quick_edit_is_not_tested_as_the_old_code() {
    let sandbox =
        Sandbox::with_files(&[(".gitignore", ".venv\n__pycache__\n"), ("calc.py", "ONE = 1\n")]);
    let team = Team::new(
        sandbox,
        "touch -r calc.py ../then; echo 'ONE = 2' >calc.py; touch -r ../then calc.py",
    );
    team.write("test.sh", ". .venv/bin/activate; [ $VIRTUAL_ENV = $PWD/.venv ] && python -c 'import calc; assert calc.ONE == 1'");
    team.write(
        "dev-agent.toml",
        "setup = ['python3 -m venv --without-pip .venv']\n[[checks]]\nrun = 'sh test.sh'",
    );
    team.commit();
    team.unattended().exits(1).says("AssertionError");
    team.builds("touch notes");
    team.unattended().exits(0);
    assert!(team.outcomes("ran")[0]["output"].as_str().unwrap().contains("was reused"));
}
