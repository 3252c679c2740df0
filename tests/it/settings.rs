//! Variables, `--env-file` and `config.toml`, as people write them.

use std::fs;
use std::path::Path;

use crate::support::{BINARY, KEY, LOOP, Ran, Sandbox, Server};

const DECIDE: [&str; 4] = [".", "Fix add", "--json", "--no-trace"];

/// `text` as it is, with bare carriage returns, and as Windows saves it after a person has spaced it out.
fn as_saved(text: &str) -> [String; 3] {
    [
        text.to_owned(),
        text.replace('\n', "\r"),
        format!("\u{feff}{}", text.replace('\n', "  \r\n\r\n").trim_end()),
    ]
}

#[test]
fn an_env_file_reads_the_same_however_it_was_saved() {
    let mut sandbox = Sandbox::with_bug();
    let server = Server::choosing(&["READ_FILE"]);
    let path = sandbox.root.join("my clés.env");
    let url = server.url();
    let plain = format!("TYPESAFE_API_KEY={KEY}\nROUTER_MODEL=jev-9\n");
    let quoted = format!(
        "export TYPESAFE_API_KEY='{KEY}'\n# A note\nROUTER_MODEL = \"jev-9\" # pinned\n\
         OTHER_TOOL=1\n"
    );
    sandbox.set("ROUTER_BASE_URL", &url);
    for text in as_saved(&plain).into_iter().chain(as_saved(&quoted)) {
        fs::write(&path, text).unwrap();
        sandbox.run(&[&DECIDE[..], &["--env-file", path.to_str().unwrap()]].concat(), "").exits(0);
        let request = server.requests().pop().unwrap();
        assert_eq!(request.header("authorization").unwrap(), format!("Bearer {KEY}"));
        assert_eq!(request.json()["model"], "jev-9");
    }
}

#[test]
fn config_toml_reads_the_same_however_it_was_saved() {
    let mut sandbox = Sandbox::with_bug();
    let server = Server::choosing(&["READ_FILE"]);
    sandbox.route_to(&server);
    for text in ["provider = \"local\"\nmodel = \"kev\"\n", "'provider'='local'\nmodel='kev'\n"] {
        for text in as_saved(text) {
            sandbox.user_config(&text);
            let output = sandbox.run(&DECIDE, "").exits(0).json();
            assert_eq!([&output["provider"], &output["model"]], ["local", "kev"]);
        }
    }
    let output = sandbox.run(&[&DECIDE[..], &["--model", "laya"]].concat(), "").json();
    assert_eq!(output["model"], "laya");
}

#[test]
fn without_a_key_only_run_goes_on_and_no_env_file_is_read_unasked() {
    let mut sandbox = Sandbox::with_bug();
    let server = Server::choosing(&["READ_FILE"]);
    sandbox.set("ROUTER_BASE_URL", server.remote_url("https"));
    sandbox.codex(&[]);
    sandbox.write(".env", format!("TYPESAFE_API_KEY={KEY}\n"));
    sandbox.run(&DECIDE, "").exits(1).says("TYPESAFE_API_KEY").says("--provider rules");
    sandbox.run(&["run", "Fix add"], "stop\n").exits(0).says("fixed rules choose each step");
    sandbox.run(&["run", "Fix add", "--provider", "typesafe"], "").exits(1).says("needs a key");
    let absent = sandbox.run(&[".", "Fix add", "--env-file", "absent"], "");
    absent.exits(1).says("cannot read --env-file absent");
}

#[test]
fn a_repository_cannot_grant_itself_anything() {
    let sandbox = Sandbox::with_files(&[("dev-agent.toml", "allow = [\"checks\"]\n")]);
    sandbox.run_loop(&[], &[]).exits(1).says("cannot set `allow`");
}

#[test]
#[ignore = "needs varlock from npm in DEV_AGENT_TEST_CLIS"]
fn varlock_takes_the_schema_and_supplies_the_settings() {
    let program = Path::new(&std::env::var("DEV_AGENT_TEST_CLIS").unwrap()).join("varlock");
    let mut sandbox = Sandbox::with_bug();
    let server = Server::choosing(&["READ_FILE"]);
    std::os::unix::fs::symlink(which::which("node").unwrap(), sandbox.root.join("bin/node"))
        .unwrap();
    sandbox.set("VARLOCK_TELEMETRY_DISABLED", "1");
    sandbox.set("ROUTER_BASE_URL", server.url());
    sandbox.write(".env.schema", include_str!("../../.env.schema"));
    let varlock = |args: &[&str]| -> Ran {
        sandbox.command(program.to_str().unwrap()).args(args).output().unwrap().into()
    };
    sandbox.write(".env", include_str!("../../.env.example"));
    varlock(&["load"]).exits(0);

    sandbox.write(".env", format!("TYPESAFE_API_KEY={KEY}\nROUTER_ACCEPT_ROUNDING=1\n"));
    varlock(&["load"]).exits(0).never_says(KEY);
    varlock(&[&["run", "--", BINARY], &DECIDE[..]].concat()).exits(0);
    assert_eq!(server.requests()[0].header("authorization").unwrap(), format!("Bearer {KEY}"));

    sandbox.codex(&["env >\"$SANDBOX/worker-env\""]);
    let answers = sandbox.beside("answers", "approve\nstop\n");
    let mut run = sandbox.command(program.to_str().unwrap());
    run.args(["run", "--", BINARY]).args(LOOP).args(["--allow", "reads"]);
    Ran::from(run.stdin(std::fs::File::open(answers).unwrap()).output().unwrap()).exits(0);
    let inherited = std::fs::read_to_string(sandbox.root.join("worker-env")).unwrap();
    assert!(inherited.contains("ROUTER_ACCEPT_ROUNDING=") && !inherited.contains(KEY));

    sandbox.write(".env", "ROUTER_PROVIDER=nonsense\n");
    varlock(&["load"]).exits(1).says("ROUTER_PROVIDER");
}
