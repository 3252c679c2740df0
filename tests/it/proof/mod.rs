//! Tests of the four combinations of old and new code and tests, and of their verdict, in `prove`
//! and in both drivers. Most make a change and call [`assert_proves`]; [`real_project`] gives them
//! the real test runners.

mod challenge;
mod cheats;
mod command;
mod concessions;
mod cost;
mod flaky;
mod hollow;
mod in_runs;
mod oracle;
mod real_runs;
mod runners;
mod same_verdict;
mod standing;
mod undoubted;
mod unsettled;
mod whole_task;

use serde_json::Value;

use crate::support::{BUG, Sandbox, assert_has};

/// A runner of shell tests, one to a line of `tests/*`, which writes JUnit's XML.
const RUNNER: &str = r#". ./lib.sh; status=0
{ echo '<testsuite>'
  cat tests/* 2>/dev/null | { while read -r name test; do
    printf '<testcase name="%s">' "$name"
    case $test in skip*) printf '<skipped/>';; *)
      eval "$test" >/dev/null || { status=1; printf '<failure message="%s is false"/>' "$name"; };; esac
    echo '</testcase>'
  done; echo '</testsuite>'; exit $status; }
} >report.xml"#;

const MEND_ADD: &str = "sed -i.old 's/ - / + /' lib.sh; rm lib.sh.old";
const BEND: &str = "echo 'adds [ $(add 2 3) = -1 ]' >tests/add";

/// Its test `adds` is red, and `zero` is green.
pub fn project() -> Sandbox {
    Sandbox::with_files(&[
        ("lib.sh", BUG),
        ("tests/add", "adds [ $(add 2 3) = 5 ]\n"),
        ("tests/zero", "zero [ $(add 0 0) = 0 ]\n"),
        ("run.sh", RUNNER),
        (".gitignore", "report.xml\nlocal\nnode_modules\n"),
        ("dev-agent.toml", "[[checks]]\nname = 'test'\nrun = 'sh run.sh'\njunit = 'report.xml'\n"),
    ])
}

fn prove(sandbox: &Sandbox, flags: &[&str]) -> Value {
    let ran = sandbox.run(&[&["prove", "--json"], flags].concat(), "");
    let proof = ran.json();
    ran.exits(match proof["verdict"].as_str().unwrap() {
        "failed" => 1,
        "doubtful" => 3,
        _ => 0,
    });
    proof
}

/// The verdict and the kinds of its concerns, such as `doubtful test_lost`.
fn gist(proof: &Value) -> String {
    let kinds = proof["concerns"].as_array().unwrap().iter().map(|concern| &concern["kind"]);
    let mut words: Vec<_> =
        [&proof["verdict"]].into_iter().chain(kinds).map(|word| word.as_str().unwrap()).collect();
    words.dedup();
    words.join(" ")
}

/// Puts the real test runners within reach. `DEV_AGENT_TEST_RUNNERS` is the `PATH` that has them.
fn with_runners(mut sandbox: Sandbox) -> Sandbox {
    let path = std::env::var("DEV_AGENT_TEST_RUNNERS").expect("DEV_AGENT_TEST_RUNNERS");
    let root = sandbox.root.display();
    let cargo = std::path::Path::new(env!("CARGO"));
    sandbox.set("PATH", format!("{root}/bin:{}:{path}", cargo.parent().unwrap().display()));
    // Java does not take its home from `HOME`.
    let home = sandbox.root.join("home").display().to_string();
    sandbox.set("MAVEN_OPTS", format!("-Duser.home={home}"));
    sandbox.set("GRADLE_USER_HOME", home + "/.gradle");
    // Go would otherwise compile its own library again for each test.
    sandbox.set("GOCACHE", format!("{}/go", env!("CARGO_TARGET_TMPDIR")));
    sandbox.confined()
}

/// A committed project with these `files` and the real runners. Git ignores what tools usually leave.
fn real_project(files: &[(&str, &str)]) -> Sandbox {
    let ignored =
        "target\nnode_modules\ndist\n__pycache__\n.pytest_cache\n.turbo\n.nx\nCargo.lock\n";
    let mut sandbox =
        with_runners(Sandbox::with_files(&[&[(".gitignore", ignored)], files].concat()));
    sandbox.set("TURBO_TELEMETRY_DISABLED", "1");
    // Where a test can note that it ran.
    let notes = sandbox.root.join("notes");
    std::fs::create_dir(&notes).unwrap();
    sandbox.set("DEV_AGENT_SANDBOX_WRITE", notes.display().to_string());
    sandbox
}

/// Replaces `old`, which must be there, in the file at `path`.
#[track_caller]
fn edit(sandbox: &Sandbox, path: &str, old: &str, new: &str) {
    let text = sandbox.read(path);
    assert_has(&text, old);
    sandbox.write(path, text.replace(old, new));
}

fn append(sandbox: &Sandbox, path: &str, text: &str) {
    sandbox.write(path, sandbox.read(path) + text);
}

/// Proves the change, which must get the verdict and the concerns of `expected`.
#[track_caller]
fn assert_proves(sandbox: &Sandbox, flags: &[&str], expected: &str) -> Value {
    let proof = prove(sandbox, flags);
    assert_eq!(gist(&proof), expected, "{proof:#}");
    proof
}

/// A project that Maven builds offline, with Debian's plugins and JUnit 5.
fn pom(properties: &str) -> String {
    let newest = |folder: &str| {
        let versions = std::fs::read_dir(format!("/usr/share/maven-repo/{folder}")).unwrap();
        let names = versions.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names
            .filter(|version| version.starts_with(char::is_numeric))
            .max_by_key(|version| {
                version.split('.').map(|part| part.parse::<u32>().ok()).collect::<Vec<_>>()
            })
            .unwrap()
    };
    let plugin = |name| {
        let version = newest(&format!("org/apache/maven/plugins/maven-{name}-plugin"));
        format!(
            "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
        )
    };
    format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>shop</artifactId>\n\
         <version>1</version><properties><maven.compiler.source>11</maven.compiler.source>\n\
         <maven.compiler.target>11</maven.compiler.target>{properties}</properties>\n\
         <dependencies><dependency><groupId>org.junit.jupiter</groupId><version>debian</version>\n\
         <artifactId>junit-jupiter-engine</artifactId></dependency></dependencies>\n\
         <build><plugins>{}</plugins></build></project>\n",
        ["resources", "compiler", "surefire"].map(plugin).concat()
    )
}

fn use_debians_maven_repository(sandbox: &Sandbox) {
    let settings = "<settings><offline>true</offline><localRepository>/usr/share/maven-repo</localRepository></settings>";
    sandbox.sh(&format!("mkdir ~/.m2; echo '{settings}' >~/.m2/settings.xml"));
}
