//! Tickets that depend on each other, limits, and a whole night of both.

use std::fs;
use std::os::unix::fs::symlink;

use nix::sys::signal::Signal;

use super::{arguments, backlog, deliver, lines, statuses, subjects};
use crate::support::{Sandbox, assert_has, wait_until};

pub(super) const SPENT: &str = "echo 'Usage limit reached.'; exit";

/// Each ticket has a script, and the numbers of those that it depends on.
pub(super) fn linked(tickets: &[(impl AsRef<str>, Vec<usize>)]) -> Sandbox {
    let sandbox = backlog(&tickets.iter().map(|ticket| ticket.0.as_ref()).collect::<Vec<_>>());
    for ((_, needs), number) in tickets.iter().zip(1..) {
        let names: Vec<_> = needs.iter().map(|number| format!("{number:02}.md")).collect();
        depends(&sandbox, number, &format!("[{}]", names.join(", ")));
    }
    sandbox.commit();
    sandbox
}

fn depends(sandbox: &Sandbox, number: usize, value: &str) {
    let path = format!("tickets/{number:02}.md");
    let text = sandbox.read(&path);
    sandbox.write(
        &path,
        format!("---\ndepends_on: {value}\n---\n{}", &text[text.find('#').unwrap()..]),
    );
}

pub(super) fn landed(sandbox: &Sandbox, range: &str) -> Vec<usize> {
    subjects(sandbox, range)
        .iter()
        .filter_map(|line| line.strip_prefix("Ticket ")?.parse().ok())
        .collect()
}

#[test]
#[ignore = "slow"]
fn a_ticket_is_built_on_what_it_needs_and_waits_if_that_failed() {
    let sandbox = linked(&[
        ("cp two one", vec![2]),
        ("sleep 0.5; echo 2 >two", vec![]),
        ("touch bad", vec![]),
        ("touch four", vec![3, 2]),
        ("touch five", vec![4]),
    ]);
    let ran = deliver(&sandbox, &["tickets", "--jobs", "4", "--keep-going"]);
    assert_eq!(statuses(ran.exits(1)), "pass pass fail pending pending");
    ran.says("It waits for 03.md, which failed.")
        .says("It waits for 04.md, which has not started.");
    assert_eq!((landed(&sandbox, "HEAD"), sandbox.read("one")), (vec![2, 1], "2\n".into()));

    sandbox.write("tickets/03.md", "# Ticket 3\n\n$ touch three\n");
    sandbox.commit();
    deliver(&sandbox, &["tickets", "--jobs", "4"]).exits(0);
    assert_eq!(landed(&sandbox, "HEAD"), [2, 1, 3, 4, 5]);
}

#[test]
#[ignore = "slow"]
fn a_cycle_or_an_unknown_name_is_refused_and_a_trackers_id_is_ignored() {
    let sandbox = linked(&[("touch a", vec![]), ("touch b", vec![3]), ("touch c", vec![2])]);
    deliver(&sandbox, &["tickets"]).exits(2).says("02.md → 03.md → 02.md");
    depends(&sandbox, 3, "[9-typo.md]");
    deliver(&sandbox, &["tickets"]).exits(2).says("03.md depends on 9-typo.md");
    assert!(sandbox.runs().is_empty());
    depends(&sandbox, 3, "SHOP-12, ./01.MD");
    sandbox.write(
        "tickets/03.md",
        format!("\u{feff}{}", sandbox.read("tickets/03.md").replace('\n', "\r\n")),
    );
    deliver(&sandbox, &["tickets"]).exits(0).says("`depends_on: SHOP-12` names no Markdown file");
    assert_eq!(landed(&sandbox, "HEAD"), [1, 3, 2]);
}

#[test]
#[ignore = "slow"]
fn with_land_branch_the_branches_stack_even_across_deliveries() {
    let sandbox = linked(&[
        ("echo 1 >one", vec![]),
        ("echo 2 >two", vec![]),
        ("cat one two >three", vec![1, 2]),
    ]);
    let flags = ["tickets", "--land", "branch", "--jobs", "3"];
    deliver(&sandbox, &flags).exits(0);
    sandbox.write("tickets/04.md", "---\ndepends_on: 03.md\n---\n# Ticket 4\n\n$ cp three four\n");
    deliver(&sandbox, &["tickets", "--keep-going"])
        .exits(1)
        .says("it needs work that is only on dev-agent/");
    let last = deliver(&sandbox, &flags).exits(0).json()["tickets"][3]["commit"].take();
    let last = last.as_str().unwrap();
    assert_eq!(sandbox.git(&["show", &format!("{last}:four")]), "1\n2\n");
    assert_eq!(landed(&sandbox, last)[2..], [3, 4]);
    assert!(landed(&sandbox, "HEAD").is_empty());
}

#[test]
#[ignore = "slow"]
fn a_chain_goes_to_one_shard() {
    let chain: Vec<_> = (1..=6)
        .map(|number| {
            (format!("touch f{number}"), if number > 1 { vec![number - 1] } else { Vec::new() })
        })
        .collect();
    let sandbox = linked(&chain);
    let mut shares = ["1/2", "2/2"]
        .map(|shard| statuses(deliver(&sandbox, &["tickets", "--shard", shard]).exits(0)));
    shares.sort();
    assert_eq!(shares, ["", "pass pass pass pass pass pass"]);
}

#[test]
#[ignore = "slow"]
fn no_more_tickets_are_sent_to_an_engine_at_its_limit() {
    let sandbox = backlog(&[SPENT, "touch b", "touch c"]);
    let ran = deliver(&sandbox, &["tickets", "--keep-going"]);
    assert_eq!(statuses(ran.exits(3)), "paused pending pending");
    ran.says("Not started, since builder is at its usage limit.");

    sandbox.user_config("engines.builder.command = ['builder']\nworkers.builder.fallback = 'spare'\nengines.spare.command = ['spare']");
    sandbox.program("spare", "cat >/dev/null; echo x >>list; echo Done.");
    deliver(&sandbox, &["tickets"]).exits(0);
    assert_eq!((lines(&sandbox, "built").len(), landed(&sandbox, "HEAD")), (2, vec![1, 2, 3]));
}

#[test]
#[ignore = "slow"]
fn a_ticket_that_is_a_relative_link_still_leads_to_its_text_in_done() {
    for is_committed in [true, false] {
        let sandbox = backlog(&["touch a"]);
        sandbox.write("specs/b.md", "# Ticket 2\n\n$ touch b\n");
        sandbox.commit();
        symlink("../specs/b.md", sandbox.repo.join("tickets/02.md")).unwrap();
        if is_committed {
            sandbox.commit();
        }
        deliver(&sandbox, &["tickets"]).exits(0);
        assert_has(&sandbox.read("tickets/done/02.md"), "touch b");
        assert!(sandbox.repo.join("tickets/02.md").symlink_metadata().is_err());
    }
}

#[test]
#[ignore = "slow"]
fn in_a_night_of_limits_and_kills_each_ticket_lands_once_in_order_or_says_why_not() {
    let needs = |number: usize| -> Vec<usize> {
        match number {
            1..=4 => vec![],
            _ if number.is_multiple_of(7) => vec![number - 4, number - 3],
            // This one needs a ticket that sorts after it.
            9 => vec![10],
            _ => vec![number - 4],
        }
    };
    let script = |number: usize| {
        let seen: String =
            needs(number).iter().map(|need| format!("test -e f{need} || exit 1; ")).collect();
        let work =
            if number == 22 { "touch bad".into() } else { format!("echo {number} >>f{number}") };
        // Five calls in every twelve meet the limit.
        format!(r#"[ $(($(wc -l <"$SANDBOX/built") % 12)) -lt 7 ] || {{ {SPENT}; }}; {seen}{work}"#)
    };
    let mut sandbox =
        linked(&(1..=30).map(|number| (script(number), needs(number))).collect::<Vec<_>>());
    sandbox.set("DEV_AGENT_TEST_CLOCK_RATE", "600");
    let flags = ["tickets", "--jobs", "4", "--keep-going", "--wait-for-limits", "8h"];
    for calls in [5, 9, 21, 33] {
        let night =
            sandbox.start(&arguments(&sandbox, &[&flags[..], &["--unattended"]].concat()), &[]);
        wait_until("more calls are made", || lines(&sandbox, "built").len() >= calls);
        night.signal(Signal::SIGKILL);
        night.finish();
    }
    let ran = deliver(&sandbox, &flags);
    ran.exits(1)
        .says("It waits for 22.md, which failed.")
        .says("It waits for 26.md, which has not started.");
    let order = landed(&sandbox, "HEAD");
    for ticket in 1..=30 {
        let places: Vec<_> = (0..order.len()).filter(|at| order[*at] == ticket).collect();
        let is_held = [22, 26, 30].contains(&ticket);
        assert_eq!(places.len(), usize::from(!is_held), "{ticket} in {order:?}\n{}", ran.stderr);
        assert_eq!(
            fs::exists(sandbox.repo.join(format!("tickets/done/{ticket:02}.md"))).unwrap(),
            !is_held
        );
        assert!(
            places.iter().all(|at| needs(ticket).iter().all(|need| order[..*at].contains(need)))
        );
    }
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}
