//! Requests that must change nothing.

use std::thread;

use super::http::exchange;
use super::{Page, said, start, team};
use crate::support::MEND;

/// Tries `requests` with a yes to the plan, and checks that the plan is then still open.
fn changes_nothing(requests: impl FnOnce(&Page, &str)) {
    let sandbox = team(&[MEND], "Naming.");
    let (run, page) = start(&sandbox, &[]);
    requests(&page, &format!("card={}&word=approve", page.card("Start the workflow")));
    page.answer("Start the workflow", "stop");
    run.finish().exits(3);
    assert_eq!(said(&sandbox), ["stop"]);
}

/// Neither reading nor answering is allowed, and the reason names `cause`.
#[track_caller]
fn is_refused(page: &Page, path: &str, headers: &[(&str, &str)], yes: &str, cause: &str) {
    let read = exchange(&page.host, &format!("GET {path}"), headers, "");
    for reply in [read, page.post_with(path, headers, yes)] {
        reply.is(403).says(cause).never_says("Start the workflow").never_says(&page.path);
    }
}

#[test]
fn a_missing_or_wrong_token() {
    changes_nothing(|page, yes| {
        let short = &page.path[..32];
        let near = format!("{short}{}", if page.path.ends_with('0') { '1' } else { '0' });
        for path in ["/", short, &near, &format!("{}/x", page.path), &format!("/?{}", page.path)] {
            is_refused(page, path, &[("Host", &page.host)], yes, "token");
        }
    });
}

#[test]
fn a_foreign_origin() {
    changes_nothing(|page, yes| {
        let longer = format!("http://{}.example", page.host);
        for origin in ["https://other.example", "null", "http://127.0.0.1:1", &longer] {
            is_refused(
                page,
                &page.path,
                &[("Host", &page.host), ("Origin", origin)],
                yes,
                "Origin",
            );
        }
    });
}

#[test]
fn a_foreign_host() {
    changes_nothing(|page, yes| {
        let same_port = page.host.replace("127.0.0.1", "other.example");
        for host in [&same_port, "127.0.0.1.example", "localhost:1@other.example"] {
            let origin = format!("http://{host}");
            is_refused(page, &page.path, &[("Host", host), ("Origin", &origin)], yes, "Host");
        }
        is_refused(page, &page.path, &[], yes, "Host");
        let tunnel = [("Host", "localhost:8080"), ("Origin", "http://localhost:8080")];
        exchange(&page.host, &format!("GET {}", page.path), &tunnel, "").is(200);
    });
}

#[test]
fn a_link_a_word_that_is_not_offered_and_a_body_over_the_limit() {
    changes_nothing(|page, yes| {
        let link = format!("GET {}?{yes}", page.path);
        exchange(&page.host, &link, &[("Host", &page.host)], "").is(200).says("Start the workflow");
        page.post(&yes.replace("approve", "finish")).is(422).says("The choices here are");
        page.post(&format!("{yes}&text=but+not+yet")).is(422).says("by itself");
        page.post("word=approve").is(422);
        page.post(&format!("{yes}&more={}", "x".repeat(1 << 20))).is(413).says("over 1 MiB");
    });
}

#[test]
fn a_second_answer_and_one_to_an_earlier_question() {
    let sandbox = team(&[MEND], "Naming.");
    let (mut run, page) = start(&sandbox, &[]);
    let yes = format!("card={}&word=approve", page.card("Start the workflow"));
    let mut statuses = thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| page.post(&yes).status))
            .map(|thread| thread.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 409, 409, 409]);

    let first = page.card("Review the work");
    page.post(&yes).is(409).says("no longer open");
    run.answer("revise Once more");
    sandbox.wait_for_file("b-2");
    page.post(&format!("card={first}&word=approve")).is(409);
    assert_ne!(page.answer("Review the work", "stop"), first);
    run.finish().exits(3);
    assert_eq!(said(&sandbox), ["approve", "revise", "stop"]);
}

#[test]
fn a_yes_to_bytes_that_have_changed() {
    let sandbox = team(&[MEND], "Naming.");
    let (run, page) = start(&sandbox, &[]);
    page.answer("Start the workflow", "approve");
    let card = page.card("Review the work");
    std::fs::write(sandbox.worktree_of(&sandbox.runs()[0]).join("add.sh"), "other").unwrap();
    page.post(&format!("card={card}&word=approve")).is(409).says("void");
    run.finish().exits(3);
    assert_eq!(sandbox.commits(), 1);
}

#[test]
fn idle_connections_are_closed_past_the_limit_and_keep_nobody_out() {
    use std::io::Read;

    let sandbox = team(&[MEND], "Naming.");
    let (_run, page) = start(&sandbox, &[]);
    let mut idle: Vec<_> =
        (0..100).map(|_| std::net::TcpStream::connect(&page.host).unwrap()).collect();
    page.answer("Start the workflow", "approve");
    idle[0].set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
}
