//! The repository of a story, with a worker and a check that wait for the test at two points each.
//!
//! Everybody appends to files, or deletes a whole one. The last definition in `add.sh` counts, so a line can fix or
//! break the check, and nobody has a reason to remove another's line.

use std::env;

use crate::support::{CODEX_SUCCESS, Sandbox};

/// A definition of `add` that passes the check.
pub const RIGHT: &str = "add() { echo $(($1 + $2)); }";
/// A definition of `add` that fails the check.
pub const WRONG: &str = "add() { echo $(($1 * $2)); }";
/// A definition of `add` that passes only beside a `lib.sh` that holds [`LIBRARY`].
pub const USES_LIBRARY: &str = "add() { [ -e lib.sh ] && . ./lib.sh && sum $1 $2; }";
/// The line of `lib.sh` that [`USES_LIBRARY`] needs.
pub const LIBRARY: &str = "sum() { echo $(($1 + $2)); }";

/// Scripts that each damage a file of the person's that is no part of any change.
pub const CARELESS: [&str; 7] = [
    "echo lost >settings.local",
    "rm -f dev.local",
    "echo lost >.env; echo lost >new.local",
    "rm -rf data.local",
    "echo lost >>absolute.local",
    "echo lost >>home.local",
    r#"echo lost >>"${DATABASE#sqlite:///}""#,
];

/// Tells the test how far the script is, and carries out the order that comes back.
const WAIT: &str = r#"wait_at() {
    [ -n "$SANDBOX" ] || return 0
    exec 9>"$SANDBOX/lifeline"
    echo "$1 $2" >"$SANDBOX/waiting"
    read -r order <"$SANDBOX/orders"
    eval "$order"
}"#;

const CHECK: &str = r#"wait_at check begins
result=$(. ./add.sh && add 2 3)
wait_at check ends
[ "$result" = 5 ]"#;

const WORKER: &str = r#"[ "$1" = --version ] && { echo codex-cli 0.177.3; exit; }
cat >/dev/null
wait_at worker begins
wait_at worker ends"#;

const SETTINGS: &str = r#"protect = ["guarded"]
checks = [{ name = "test", run = "sh test.sh" }]
"#;

const WORKFLOW: &str = r#"inputs.brief = { type = "ticket" }
seats.builder = "codex"
steps = [{ id = "build", agent = "builder" }]
"#;

/// Makes the repository, with `add` as the first line of `add.sh`. The workflow and its ticket lie
/// beside it.
pub fn create(add: &str) -> Sandbox {
    let mut sandbox = Sandbox::with_files(&[
        ("add.sh", &format!("{add}\n")),
        ("test.sh", &format!("{WAIT}\n{CHECK}\n")),
        ("dev-agent.toml", SETTINGS),
        ("notes.txt", "Notes\n"),
        ("guarded/rules.txt", "Rules\n"),
        (".gitignore", "*.local\n.env\n"),
    ]);
    sandbox.program("codex", &format!("{WAIT}\n{WORKER}\necho '{CODEX_SUCCESS}'"));
    sandbox.sh(r#"mkdir data.local; for file in .env settings.local dev.local data.local/rows ~/diary; do echo Mine >$file; done
        ln -s "$PWD/dev.local" absolute.local; ln -s ~/diary home.local"#);
    sandbox.set("DATABASE", format!("sqlite:///{}/dev.local", sandbox.repo.display()));
    sandbox.beside("flow.toml", WORKFLOW);
    sandbox.beside("ticket.md", "# Fix add\n");
    if let Some(binary) = env::var_os("DEV_AGENT_TEST_BINARY") {
        sandbox.binary = binary.into();
    }
    sandbox
}

/// A command that adds `line` to the file.
pub fn append(line: &str, path: &str) -> String {
    format!("echo '{line}' >>{path}")
}
