//! The inbox and a backlog in a real browser.

use nix::sys::signal::Signal;

use super::chromium::Browser;
use super::{Page, serving};
use crate::support::{MEND, Sandbox, wait_until};

const SETTLED: &str = "!document.body.classList.contains('rows-moved')";

fn with_a_builder(calls: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with_bug();
    sandbox.user_config("worker = 'b'");
    sandbox.engine("b", calls);
    sandbox
}

fn click_in_the_list(browser: &Browser, selector: &str) {
    browser.until(&format!("document.querySelector({selector:?}) !== null && {SETTLED}"));
    browser.click(selector);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn stop_and_discard_ask_and_the_list_stands_still_under_a_note() {
    let sandbox = with_a_builder(&[MEND]);
    let first = sandbox.detach(&["run", "Fix add", "--worktree"]);
    first.card("PLAN");
    let (_server, page) = serving(&sandbox, &["inbox"]);
    let browser = Browser::open(&sandbox, &page);
    browser.until("document.title.startsWith('(1 waiting)')");
    click_in_the_list(&browser, &format!("#stop-{} summary", first.id));
    browser.shows("Yes, stop “Fix add”");
    assert_eq!(first.row()["status"], "running");
    click_in_the_list(&browser, &format!("#stop-{} button", first.id));
    first.ends_as("paused");

    let note = format!("#note-{}", first.id);
    click_in_the_list(&browser, &format!("#follow_up-{} summary", first.id));
    browser.write(&note, "Use a plus\u{e012}\u{e012}");
    browser.value_of(&format!("window.field = document.querySelector({note:?})"));
    let place = || browser.value_of("[field.isConnected, field.selectionStart, field.offsetTop]");
    let before = place();
    let second = sandbox.detach(&["run", "Another task", "--worktree"]);
    browser.shows("1 needs you");
    assert_eq!((place(), &before[1]), (before.clone(), &8.into()));
    browser.value_of("field.blur()");
    browser.shows("Another task");
    drop(second);

    browser.until("document.querySelector('form[id^=stop]') === null");
    click_in_the_list(&browser, &format!("#discard-{} summary", first.id));
    click_in_the_list(&browser, &format!("#discard-{} button", first.id));
    browser.shows("has left the inbox");
    assert!(first.row().is_null());
    browser.click("#bring-back button");
    browser.shows("is back in the inbox");
    assert_eq!(first.row()["status"], "paused");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn an_answer_from_elsewhere_sets_the_text_apart_and_a_closed_inbox_names_its_run() {
    let sandbox = with_a_builder(&[MEND]);
    let run = sandbox.detach(&["run", "Fix add", "--worktree"]);
    run.card("PLAN");
    let (server, page) = serving(&sandbox, &["inbox"]);
    let browser = Browser::open(&sandbox, &page);
    click_in_the_list(&browser, ".run a");
    browser.shows("Start the workflow");
    browser.write("#say-text", "Not this way");
    run.approve("PLAN");
    browser.shows("Review the work");
    browser.shows("answered elsewhere");
    assert_eq!(
        browser.value_of("document.querySelector('#unsent li').textContent"),
        "Not this way"
    );
    assert_eq!(browser.value_of("document.querySelector('#say-text').value"), "");

    server.signal(Signal::SIGTERM);
    browser.shows(&format!("The inbox was closed, and run {} still waits", &run.id[..8]));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_killed_run_shows_why_it_ended_with_its_change_and_is_resumed_from_there() {
    let sandbox = with_a_builder(&[MEND]);
    let own = sandbox.start(&["run", "Fix add", "--worktree"], &["approve"]);
    own.wait_for_card(2);
    let (_server, page) = serving(&sandbox, &["inbox"]);
    let browser = Browser::open(&sandbox, &page);
    click_in_the_list(&browser, ".run a");
    browser.shows("Review the work");
    own.signal(Signal::SIGKILL);
    own.finish();
    browser.shows("The run was cut off");
    browser.click("#card a");
    browser.shows("Its process was killed");
    browser.shows("$1 + $2");
    let run = sandbox.detached(sandbox.inbox()[0]["id"].as_str().unwrap());
    browser.click(&format!("#resume-{} button", run.id));
    browser.shows("1 needs you");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_ticket_that_reaches_its_card_is_seen_from_another_that_still_works() {
    let waits = |file| format!(r#"until [ -e "$SANDBOX/{file}" ]; do sleep 0.05; done"#);
    let sandbox = with_a_builder(&[&waits("never"), &format!("{}; {MEND}", waits("go"))]);
    sandbox.write("tickets/one.md", "# Take long");
    sandbox.write("tickets/two.md", "# Fix add");
    sandbox.commit();
    let flags = ["deliver", "tickets", "--flow", "one-builder", "--solo", "b", "--jobs", "2"];
    let (mut run, page) = serving(&sandbox, &flags);
    run.close_input();
    wait_until("both tickets ask", || {
        sandbox.tasks().iter().filter(|row| row.starts_with("! ")).count() == 2
    });
    let of = |title: &str| {
        let row =
            sandbox.inbox().into_iter().find(|row| row["task"].as_str().unwrap().contains(title));
        sandbox.detached(row.unwrap()["id"].as_str().unwrap())
    };
    let long = of("Take long");
    let short = of("Fix add");
    long.approve("PLAN");
    wait_until("the first builder works", || sandbox.calls("b") == 1);
    short.approve("PLAN");
    let its_page = Page { host: page.host.clone(), path: format!("{}?run={}", page.path, long.id) };
    let browser = Browser::open(&sandbox, &its_page);
    browser.until("document.title.startsWith('Take long')");
    sandbox.beside("go", "");
    browser.until("document.title.startsWith('(1 waiting) Take long')");
    browser.shows("1 other run waits for you");
}
