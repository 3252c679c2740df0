//! No pause is a dead end: a resume can change the seats, the judge and who answers.

use super::{BUILD, team, workflow};
use crate::support::{Response, Server, review, say};

const AT_ITS_LIMIT: &str = "echo \"You've hit your usage limit.\"";

#[test]
#[ignore = "slow"]
fn a_seat_at_its_limit_can_be_given_to_another_engine() {
    for flags in [["--seat", "xy.2=z"], ["--seat", "xy=z"], ["--solo", "z"]] {
        let sandbox = team();
        sandbox.engine("y", &[AT_ITS_LIMIT]);
        let flow = workflow(&[BUILD, "id = 'r', panel = 'xy'"]);
        sandbox.flow(&flow, &[], &["approve"]).exits(3).says("--seat NAME=AGENT");
        sandbox.run(&["resume", "--seat", "yx=z"], "").exits(2).says("xy.2");
        sandbox.run(&[&["resume"], &flags[..]].concat(), "approve\n").exits(0);
        assert_eq!(["b", "x", "y", "z"].map(|engine| sandbox.calls(engine)), [1; 4]);
    }
}

#[test]
fn a_judge_that_is_wrong_or_has_no_key_can_be_replaced() {
    let flow =
        workflow(&[BUILD, "id = 'r', panel = 'x', send_back = { to = 'build', by = 'judge' }"]);
    let mut sandbox = team();
    sandbox.engine("x", &[&say(review(&[("nit", "Naming.")]))]);
    let judge = sandbox.beside("j.json", r#"[{"stop_reason": "hold"}]"#);
    sandbox.flow(&flow, &["--unattended", "--judge", &judge], &[]).exits(3).says("resume --judge");
    sandbox.beside("j.json", r#"[{"stop_reason": "holds"}]"#);
    sandbox.run(&["resume", "--judge", &judge], "").exits(0);

    let down = Server::replying([Response::new(401, "{}")]);
    sandbox.route_to(&down);
    sandbox.flow(&flow, &[], &["approve"]).exits(3);
    sandbox.set("ROUTER_BASE_URL", "");
    sandbox.set("TYPESAFE_API_KEY", "");
    sandbox.run(&["resume"], "").exits(1).says("or resume with --judge rules");
    sandbox.run(&["resume", "--judge", "rules"], "stop\n").exits(3);
    sandbox.run(&["resume"], "approve\n").exits(0);
}

#[test]
fn a_files_no_does_not_answer_for_the_rework() {
    let sandbox = team();
    let no = sandbox.beside("no.json", r#"{"approved": false}"#);
    sandbox.flow(&workflow(&[BUILD]), &["--answer", &no], &[]).exits(1);
    sandbox.run(&["resume", "--note", "Again."], "approve\n").exits(0);
}
