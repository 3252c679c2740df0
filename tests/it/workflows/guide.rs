//! The examples in the manual, taken from it and run.

use serde_json::json;

use super::{BUILD, team, workflow};
use crate::support::{MEND, Sandbox, approving, review, say};

const GUIDE: &str = include_str!("../../../docs/workflows.md");
const REFERENCE: &str = include_str!("../../../docs/workflow-reference.md");

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// One engine that does whatever its prompt asks for, and is content with what it sees.
fn obliging() -> Sandbox {
    let sandbox = Sandbox::with_bug();
    let script = format!(
        "if grep -q '^- `move`' \"$prompt\"; then {}\n\
         elif grep -q '^- `verdict`' \"$prompt\"; then {}\n\
         elif grep -q '^- `requirements`' \"$prompt\"; then {}\n\
         elif grep -q 'and change nothing' \"$prompt\"; then echo 'Mend add.sh.'\n\
         else {MEND}; fi",
        say(super::supervisor::direction("go-on")),
        approving(),
        say(super::judge::requirement(true, "add.sh:1")),
    );
    sandbox.engine("any", &[&script]);
    sandbox.write("ticket.md", blocks(GUIDE, "markdown")[0]);
    sandbox
}

#[test]
fn the_guides_ticket_is_delivered() {
    let sandbox = obliging();
    sandbox.answering(&["deliver", "ticket.md", "--solo", "any"], &["approve"; 2]).exits(0);
    assert_eq!(sandbox.commits(), 2);
}

#[test]
fn each_workflow_in_the_guide_lands_a_change() {
    let examples = blocks(GUIDE, "toml");
    assert_eq!(examples.len(), 3);
    for example in examples {
        let sandbox = obliging();
        sandbox.run(&["flow", "check", &sandbox.beside("f.toml", example)], "").exits(0);
        sandbox.flow(example, &["ticket.md", "--solo", "any"], &["approve"; 2]).exits(0);
        assert_eq!(sandbox.commits(), 2, "{example}");
    }
}

#[test]
fn the_references_answer_and_judge_files_are_read() {
    let [answer, judge, _] = blocks(REFERENCE, "json")[..] else { panic!("three examples") };
    let sandbox = team();
    sandbox.engine("x", &[&say(review(&[("nit", "Naming."), ("major", "Overflow.")]))]);
    let flow =
        workflow(&[BUILD, "id = 'r', panel = 'x', send_back = { to = 'build', by = 'judge' }"]);
    let files = [sandbox.beside("a.json", answer), sandbox.beside("j.json", judge)];
    let ran = sandbox.flow(&flow, &["--answer", &files[0], "--judge", &files[1]], &[]);
    assert_eq!(ran.exits(0).steps(), "build pass 2, r pass 2");

    let keys =
        |object: serde_json::Value| json!(object.as_object().unwrap().keys().collect::<Vec<_>>());
    assert_eq!(keys(ran.json()), keys(blocks(REFERENCE, "json")[2].parse().unwrap()));
}
