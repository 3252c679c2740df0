//! The page in a real browser, at the size of a phone.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::chromium::Browser;
use super::{Page, said, serving, start, team};
use crate::support::{Background, MEND, STEP_LOOP, Sandbox, assert_has, pixel};

/// A run at its approval, and a browser on it.
fn at_the_approval(sandbox: &Sandbox, flags: &[&str]) -> (Background, Page, Browser) {
    let (mut run, page) = start(sandbox, flags);
    run.close_input();
    page.answer("Start the workflow", "approve");
    let browser = Browser::open(sandbox, &page);
    browser.shows("Shall this land?");
    (run, page, browser)
}

fn without_scripts(browser: &Browser, page: &Page) {
    browser.devtools("Emulation.setScriptExecutionDisabled", json!({ "value": true }));
    browser.visit(page);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_person_reads_revises_and_approves_and_scripts_stay_text() {
    let in_diff = "</code></div><script>document.title = 1</script>";
    let in_finding = "<script>document.title = 2</script><img src=x onerror=alert(3)>";
    let build = format!("{MEND}; echo '# {in_diff} {}' >>add.sh", "w".repeat(300));
    let sandbox = team(&[&build, "echo '# Revised.' >>add.sh"], in_finding);
    let (run, page, browser) = at_the_approval(&sandbox, &[]);
    browser.shows(in_diff);
    browser.shows(in_finding);
    assert_eq!(browser.value_of("document.querySelectorAll('body script, img').length"), 0);
    assert_eq!(
        browser.value_of("document.title"),
        "Waiting for you: Review the work: Fix add · dev-agent"
    );
    let is_ours = format!("it => it.name.startsWith('http://{}/')", page.host);
    browser.until(&format!("performance.getEntriesByType('resource').every({is_ours})"));
    assert_eq!(browser.value_of("document.documentElement.scrollWidth"), 390);
    assert_eq!(browser.paper_in("light"), "rgb(255, 255, 255)");
    assert_eq!(browser.paper_in("dark"), "rgb(22, 24, 29)");

    browser.click("#revise summary");
    browser.write("#revise textarea", "Say so,\nin a comment & café");
    browser.click("#revise button");
    browser.shows("The change since your last look");
    assert!(sandbox.prompt_of("b", 2).contains("Say so,\nin a comment & café"));
    assert_eq!(browser.value_of("document.querySelector('#revise textarea').value"), "");
    browser.click("#scope");
    browser.shows("$1 - $2");
    browser.click("#approve button");
    browser.shows("Run status: pass");
    run.finish().exits(0);
    assert!(sandbox.read("add.sh").ends_with("# Revised.\n"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn parts_are_read_dropped_and_commented_on_with_a_click() {
    let build = "sed -i 's/^2$/שלום עולם = אב/; s/^12000$/FAR/' long; echo LOCKED >x.lock; cp \"$SANDBOX/p\" z.png";
    let sandbox = team(&[&format!("{MEND}; {build}"), "true"], "Naming.");
    std::fs::write(sandbox.root.join("p"), pixel()).unwrap();
    sandbox.sh("seq 12050 >long");
    sandbox.commit();
    let (run, _, browser) = at_the_approval(&sandbox, &[]);
    browser.until(
        "document.querySelector('#approve button').getBoundingClientRect().bottom <= innerHeight",
    );
    browser.until(
        "[...document.querySelectorAll('#file-1 i')].every(it => it.scrollWidth <= it.clientWidth)",
    );
    let turned = "[...document.querySelectorAll('code bdi')].map(it => it.textContent)";
    assert_eq!(browser.value_of(turned), json!(["שלום עולם", "אב"]));
    assert_eq!(browser.value_of("document.body.textContent.includes('LOCKED')"), false);
    browser.click("#file-2 summary");
    browser.shows("LOCKED");
    browser.until("(document.querySelector('img').scrollIntoView(), document.querySelector('img').naturalWidth == 1)");
    browser.click("#file-1-more");
    browser.shows("11980");

    browser.click("#file-1 .added[data-line='2'] i + i");
    browser.write("#comment-here textarea", "In English, please");
    browser.click("#comment-here button");
    browser.shows("You: In English, please");
    browser.click("button[value='long:11997']");
    browser.shows("You dropped");
    browser.click("#revise summary");
    browser.click("#revise button");
    browser.shows("Nothing has changed since your note");
    assert_has(&sandbox.prompt_of("b", 2), "long:2 In English, please");
    browser.click("#approve button");
    run.finish().exits(0);
    assert!(sandbox.read("long").contains("\n12000\n") && sandbox.read("long").contains("שלום"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn with_no_script_the_forms_work_and_a_reload_after_a_yes_is_no_refusal() {
    let sandbox = team(&[MEND], "Naming.");
    let (run, page, browser) = at_the_approval(&sandbox, &[]);
    without_scripts(&browser, &page);
    browser.click("#approve button");
    browser.shows("You said approve");
    browser.call("/refresh", json!({}));
    assert_eq!(browser.value_of("document.body.innerText.includes('not taken')"), false);
    browser.shows("Landed");
    run.finish().exits(0);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn two_tabs_both_see_the_end_and_what_to_do_next() {
    let sandbox = team(&[MEND], "Naming.");
    let (run, page, browser) = at_the_approval(&sandbox, &[]);
    let tabs = [(); 2].map(|()| browser.call("/window/new", json!({}))["handle"].clone());
    for tab in &tabs {
        browser.call("/window", json!({ "handle": tab }));
        browser.visit(&page);
    }
    browser.click("#stop button");
    run.finish().exits(3);
    let id = &sandbox.runs()[0].file_name().unwrap().to_str().unwrap()[..8].to_owned();
    for tab in &tabs {
        browser.call("/window", json!({ "handle": tab }));
        browser.shows(&format!("dev-agent resume {id} --page"));
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn typing_puts_the_deadline_off_and_the_text_outlives_it() {
    let sandbox = team(&[MEND], "Naming.");
    let (mut run, _, browser) = at_the_approval(&sandbox, &["--prompt-timeout", "8s"]);
    browser.click("#revise summary");
    for letter in "A long note.".chars() {
        browser.write("#revise textarea", &letter.to_string());
        sleep(Duration::from_secs(1));
    }
    assert!(!run.has_exited());
    browser.shows("The run pauses in 0:0");
    run.finish().exits(3);
    browser.shows("it was not sent\nA long note.");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn focus_and_open_lists_stay_while_a_run_is_followed() {
    let wait = "until [ -e \"$SANDBOX/go\" ]; do sleep 0.05; done";
    let sandbox = team(&[&format!("{wait}; {MEND}; sleep 600")], "Naming.");
    let (_run, page) = start(&sandbox, &[]);
    page.answer("Start the workflow", "approve");
    let browser = Browser::open(&sandbox, &page);
    browser.shows("Working now");
    browser.write("#checks-list summary", "\n");
    sandbox.beside("go", "");
    browser.shows("$1 + $2");
    browser.until("document.activeElement.matches('#checks-list:not([open]) summary')");
    let before = browser.value_of("document.getElementById('clock').textContent");
    browser.until(&format!("document.getElementById('clock').textContent > {before}"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_waiver_names_its_check_and_a_refusal_keeps_the_text() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&["touch other"]);
    let checks = ["--check", "sh test.sh", "--check", "true"];
    let (_run, page) = serving(&sandbox, &[&["run", "Fix add"], STEP_LOOP, &checks].concat());
    page.answer("Call ", "approve");
    let card = page.card("2 + 3 gave");
    page.post(&format!("card={card}&word=waive&text=Red+for+years"))
        .is(422)
        .says(">Red for years<");
    let browser = Browser::open(&sandbox, &page);
    browser.click("#more > summary");
    browser.click("#waive summary");
    browser.write("#waive textarea", "  ");
    browser.click("#waive button");
    browser.shows("Give a reason too.");
    browser.write("#waive textarea", "Red for years");
    browser.click("#waive button");
    browser.shows("sh test.sh: Red for years");
}

/// WebDriver's names for keys.
const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";
const ESCAPE: &str = "\u{e00c}";
const CONTROL_ENTER: &str = "\u{e009}\u{e007}";

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn typed_text_outlives_another_scope_another_card_and_a_refusal() {
    let sandbox = team(&[MEND, "echo '# More.' >>add.sh; echo x >other"], "Naming.");
    let (_run, page, browser) = at_the_approval(&sandbox, &[]);
    browser.until("!document.body.classList.contains('settling')");
    browser.write("#say textarea", &format!("Say more{CONTROL_ENTER}"));
    browser.shows("The change since your last look");
    browser.write("#say textarea", "Half a note");
    browser.click("#scope");
    browser.shows("$1 - $2");
    assert_eq!(browser.value_of("document.getElementById('say-text').value"), "Half a note");

    browser.click("#file-0 .added[data-line='2'] i + i");
    browser.write("#comment-here textarea", "  ");
    browser.click("#comment-here button");
    browser.until("document.querySelector('#comment-here .refusal').textContent.includes('write your comment')");
    browser.write("#comment-here textarea", "Why?");
    page.answer("Shall this land?", "message&text=Add+up");
    browser.shows("Add up");
    browser.until("!document.body.classList.contains('settling')");
    browser.value_of("[1, 2].map(() => document.querySelector('#comment-here button').click())");
    browser.shows("1 comment to send");
    browser.until(
        "document.getElementById('unsent').hidden && !document.getElementById('comment-here')",
    );

    browser.click("[data-reword]");
    browser.write("#comment-here textarea", &format!(" Really?{CONTROL_ENTER}"));
    browser.shows("You: Why? Really?");
    browser.click("#approve summary");
    browser.shows("Your 1 comment will not be sent.");
    browser.write("#approve summary", ESCAPE);
    browser.click("button[form='uncomment-part']");
    browser.until(
        "!document.getElementById('waiting') && !!document.querySelector('#approve > p > button')",
    );
    assert_eq!(
        said(&sandbox),
        ["approve", "revise", "comment", "message", "comment", "reword", "uncomment"]
    );
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn an_agent_at_work_can_be_left_a_note_and_stopped() {
    let sandbox = Sandbox::with_bug();
    sandbox.engine("b", &["sleep 600"]);
    let (_run, page) = serving(&sandbox, &["run", "Fix add", "--worker", "b"]);
    page.answer("Call b", "approve");
    let browser = Browser::open(&sandbox, &page);
    browser.write("#say textarea", &format!("Use a plus{CONTROL_ENTER}"));
    browser.until("document.getElementById('chat').innerText.includes('Use a plus')");
    browser.click("[id^=cancel] button");
    browser.shows("Call b to act on your note");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn thirty_files_are_reviewed_with_their_list_in_view_and_the_answer_two_keys_away() {
    let build = format!(
        "{MEND}; for n in $(seq 30); do seq 20 >file$n; done; sed -i 's/^# old/# new/' z.sh"
    );
    let sandbox = team(&[&build], "Naming.");
    sandbox.write("z.sh", "# old words here\n");
    sandbox.commit();
    let (_run, _, browser) = at_the_approval(&sandbox, &[]);
    browser.until(
        "parseFloat(getComputedStyle(document.querySelector('.file i + i')).paddingLeft) > 6",
    );
    browser.paper_in("dark");
    browser.until("getComputedStyle(document.querySelector('mark .comment')).color == getComputedStyle(document.body).color");

    browser.write("body", TAB);
    browser.until("document.activeElement.id == 'skip'");
    browser.write("#skip", &format!("{ENTER}{TAB}"));
    browser.until("document.activeElement.matches('#approve button')");

    let wide = json!({ "width": 1400, "height": 900, "deviceScaleFactor": 1, "mobile": false });
    browser.devtools("Emulation.setDeviceMetricsOverride", wide);
    browser.click("#file-20 .viewed input");
    browser.until("!document.getElementById('file-20').open && document.querySelectorAll('nav .is-viewed').length == 1");
    browser
        .until("scrollY > 2000 && document.querySelector('nav').getBoundingClientRect().top >= 0");
    browser.click("#card a[href^='#note']");
    browser.until("document.querySelector(':target').textContent.includes('Naming.')");
}
