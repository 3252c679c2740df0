//! What the page shows, and what its answers do.

use sha2::{Digest, Sha256};

use super::{FLOW, Page, said, serving, start, team};
use crate::support::{FIX, MEND, Sandbox, assert_has, say, wait_until};

#[test]
fn with_no_stdin_a_run_is_planned_revised_and_landed_from_the_page() {
    let sandbox = team(&[MEND, "echo '# Adds.' >>add.sh"], "Naming.");
    let (mut run, page) = start(&sandbox, &[]);
    run.close_input();
    page.answer("Start the workflow", "approve");
    page.answer("Shall this land?", "revise&text=Say+what%0D%0Ait+does");
    let card = page.card("# Adds.");
    let shown = page.get();
    page.post(&format!("card={card}&word=approve")).is(200).never_says("<form");
    wait_until("the page tells of the end", || page.get().body.contains("Run status: pass"));
    run.finish()
        .exits(0)
        .says("waits for an answer on the page")
        .says("from the inbox: revise Say what");

    let hash = hex::encode(Sha256::digest(sandbox.read("add.sh")));
    shown
        .says(&format!("100644 {}  add.sh", &hash[..12]))
        .says("since your last look")
        .says("# Adds.");
    shown.says("Passed on this tree").says("sh test.sh").says("Naming.").says("judge: skip");
    assert!(sandbox.prompt_of("b", 2).contains("Say what\nit does"));
    assert_eq!(sandbox.commits(), 2);
    let token = &page.path[1..];
    let found = sandbox.command("grep").args(["-r", token, "../home", ".", "../b-1"]).status();
    assert_eq!(found.unwrap().code(), Some(1), "the token was kept");
}

#[test]
fn a_rejection_keeps_its_note_and_a_resumed_run_has_a_new_token() {
    let sandbox = team(&[MEND], "Naming.");
    let (run, first) = start(&sandbox, &[]);
    first.answer("Start the workflow", "approve");
    first.answer("Review the work", "stop");
    run.finish().exits(3);

    let (run, page) = serving(&sandbox, &["resume"]);
    let card = page.card("Review the work");
    page.post_with(&first.path, &[("Host", &page.host)], &format!("card={card}&word=approve"))
        .is(403);
    page.answer("Review the work", "reject&text=Too+wide");
    run.finish().exits(1).says("The change was rejected. Too wide");
    assert_eq!(sandbox.commits(), 1);
}

#[test]
fn deliver_takes_a_product_decision_as_free_text() {
    let sandbox = team(&[MEND], "Overflow.");
    let met = r#"{"requirements": [{"text": "It adds", "met": true, "evidence": "add.sh:1"}]}"#;
    sandbox.engine("z", &[&say(met)]);
    let judge = sandbox.beside("judge.json", r#"[{"stop_reason": "product_decision"}]"#);
    let ticket = sandbox.beside("ticket.md", "# Fix add");
    let seats = ["--seat", "builder=b", "--seat", "goal=z", "--seat", "reviewers=x"];
    let (_run, page) =
        serving(&sandbox, &[&["deliver", &ticket, "--judge", &judge], &seats[..]].concat());
    page.answer("Start the workflow", "approve");
    let card = page.card("A product decision");
    page.post(&format!("card={card}&word=text&text=+++")).is(422).says("needs a typed answer");
    page.answer("A product decision", "text&text=Wrap+around");
    sandbox.wait_for_file("x-2");
    assert!(sandbox.prompt_of("b", 2).contains("Wrap around"));
}

#[test]
fn a_page_that_nobody_answers_pauses_the_run_at_the_timeout() {
    let sandbox = team(&[MEND], "Naming.");
    sandbox.flow(FLOW, &["--page", "--prompt-timeout", "1s"], &[]).exits(3);
    let journal = sandbox.journal();
    let mut replies = journal.iter().filter_map(|entry| entry["event"].get("answered"));
    assert_eq!(replies.next().unwrap()[1]["unanswered"], "input_timeout");
    sandbox.flow(FLOW, &["--page", "--unattended"], &[]).exits(2);
}

#[test]
fn the_screen_shows_the_address_and_follows_an_answer_from_the_page() {
    let sandbox = team(&[MEND], "Naming.");
    let mut pty = sandbox.terminal(&["flow", "run", &sandbox.beside("flow.toml", FLOW), "--page"]);
    let page = Page::named_in(&pty.card("Start the workflow").screen()).unwrap();
    // What was typed at one card is no answer to the next.
    pty.press("a").shows("⏎ approve");
    page.answer("Start the workflow", "approve");
    pty.card("Review the work").resize((40, 12));
    let whole = format!("{}{}", page.host, page.path);
    pty.until("the whole address", |screen| screen.replace('\n', "").contains(&whole));
    pty.press("\rr\r").exits(1);
    assert_eq!(said(&sandbox), ["approve", "reject"]);
}

#[test]
fn outside_text_stays_text_and_nothing_else_may_load() {
    let build = format!(r"{MEND}; printf '# </code><script>\033[2J\342\200\256\n' >'<img src=x>'");
    let sandbox = team(&[&format!("{build}; touch 'two\nlines'")], "<b>Bold\u{202e}</b>");
    let (_run, page) = start(&sandbox, &[]);
    page.answer("Start the workflow", "approve");
    page.card("Review the work");
    let reply = page.get();
    reply.says("&lt;script&gt;^[[2J&lt;U+202E&gt;").says("&lt;b&gt;Bold&lt;U+202E&gt;");
    reply
        .says("&lt;img src=x&gt;")
        .never_says("<img")
        .never_says("<script>")
        .never_says("\u{202e}");
    reply.says("  two^Jlines").never_says("two\nlines");
    for rule in ["default-src 'none'", "frame-ancestors 'none'", "form-action 'self'", "no-store"] {
        assert!(reply.head.contains(rule), "no {rule} in:\n{}", reply.head);
    }
}

#[test]
#[ignore = "slow"]
fn a_backlog_asks_everything_at_one_address_and_says_what_has_landed() {
    let sandbox = team(&["touch file$call"], "Naming.");
    sandbox.sh(MEND);
    sandbox.write("tickets/one.md", "# Fix add");
    sandbox.write("tickets/two.md", "# Fix it too");
    sandbox.commit();
    let flow = FLOW.replace("agent = 'b'", "agent = 'b', prompt = '{{ ticket }}'");
    let flow = sandbox.beside("flow.toml", format!("{flow}\ninputs.ticket.type = 'ticket'"));
    let (mut run, page) =
        serving(&sandbox, &["deliver", "tickets", "--flow", &flow, "--jobs", "2"]);
    run.close_input();
    let plan = page.card("Fix add · dev-agent</title>");
    page.post(&format!("card={plan}&word=approve")).is(200);
    // The other ticket's card has the same number, and has not been shown.
    page.post(&format!("card={plan}&word=approve")).is(409);
    page.answer("Review the work", "approve");
    page.card("Landed ");
    page.answer("Fix it too · dev-agent</title>", "approve");
    page.answer("Review the work", "approve");
    let ran = run.finish();
    assert_eq!(
        ran.exits(0).stdout.matches("http://").count(),
        ran.stdout.matches(&page.host).count()
    );
}

#[test]
fn the_inbox_is_served_at_one_address_that_outlives_its_runs() {
    let sandbox = Sandbox::with_bug();
    sandbox.user_config("worker = 'b'\nallow = ['reads', 'checks']");
    sandbox.engine("b", &[MEND]);
    let (_server, inbox) = serving(&sandbox, &["inbox"]);
    inbox.get().is(200).says("There are no runs yet");
    inbox
        .post_with(
            &inbox.path,
            &[("Host", &inbox.host), ("Origin", "http://localhost:1")],
            "act=start&text=x",
        )
        .is(403);
    inbox.post("act=start&text=Fix+%3Cb%3Eadd").is(200).says("Started run");
    inbox.post("act=start&text=Fix+%3Cb%3Eadd").is(200).says("Started run");
    assert_eq!(sandbox.runs().len(), 1, "a double click starts one run");
    let run = sandbox.detached(sandbox.inbox()[0]["id"].as_str().unwrap());
    let card = run.card("PLAN");
    inbox.get().never_says("http-equiv").says("1 needs you").says("Fix &lt;b&gt;add");
    inbox.post(&format!("card={}&word=approve", card["card"])).is(409);

    let link = Page { host: inbox.host.clone(), path: format!("{}?run={}", inbox.path, run.id) };
    let page = Page { host: inbox.host.clone(), path: link.get().is(303).location() };
    page.answer("Start the workflow", "approve");
    page.card("Review the work");
    page.get().says("add.sh").never_says("The run pauses after");
    page.answer("Review the work", "approve");
    run.ends_as("pass");
    link.get()
        .is(200)
        .says("Landed ")
        .says("The change")
        .says("add.sh")
        .says("Follow up")
        .says("Timeline");
    let discarded = inbox.post(&format!("act=discard&run={}", run.id));
    discarded.is(200).says("There are no runs yet").says("Bring it back");
    inbox.post(&format!("act=bring_back&run={}", run.id)).is(200).says("Fix &lt;b&gt;add");
}

#[test]
fn with_no_terminal_the_page_asks_the_builders_question_and_says_where_the_run_will_be() {
    let sandbox = team(&["echo 'Add, or multiply?'", MEND], "Naming.");
    let (mut run, page) = start(&sandbox, &[]);
    run.close_input();
    page.card("Start the workflow");
    page.get().says("This address closes when run ").says("dev-agent inbox --page");
    page.answer("Start the workflow", "approve");
    page.answer("b has a question", "text&text=Add");
    page.answer("Shall this land?", "approve");
    run.finish().exits(0);
    assert_has(&sandbox.read("add.sh"), "$1 + $2");
}

#[test]
#[ignore = "slow"]
fn a_diff_that_is_cut_says_so() {
    let huge = |name| format!("yes $(printf %020000d 0) | head -n 250 >{name}");
    let sandbox = team(&[&format!("{MEND}; {}; {}", huge("one"), huge("two"))], "Naming.");
    let (_run, page) = start(&sandbox, &[]);
    page.answer("Start the workflow", "approve");
    page.card("over the limit, and is NOT shown");
}

#[test]
fn the_step_loop_is_started_and_resumed_from_the_page() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[FIX]);
    let (mut run, page) = serving(&sandbox, &["run", "Fix add", "--allow", "reads,checks"]);
    run.close_input();
    page.answer("Call ", "approve");
    page.answer("Accept the work", "stop");
    run.finish().exits(0).says("Loop status: stopped");

    let (mut run, page) = serving(&sandbox, &["resume"]);
    run.close_input();
    page.answer("Accept the work", "approve");
    run.finish().exits(0).says("Loop status: finished");
    assert_eq!(said(&sandbox), ["approve", "stop", "approve"]);
}

#[test]
fn a_sentence_goes_to_the_agent_and_a_word_in_its_box_approves_nothing() {
    let sandbox = team(&[MEND], "Naming.");
    let (run, page) = start(&sandbox, &[]);
    let card = page.card("Start the workflow");
    page.post(&format!("card={card}&word=say&text=approve"))
        .is(422)
        .says("One word alone is not sent");
    page.answer("Start the workflow", "say&text=Keep+it+short");
    page.answer("You said", "approve");
    page.answer("Shall this land?", "say&text=approve+of+nothing+but+sums");
    page.answer("Nothing has changed since your note", "approve");
    run.finish().exits(0);
    assert_has(&sandbox.prompt_of("b", 1), "Keep it short");
    assert_has(&sandbox.prompt_of("b", 2), "approve of nothing but sums");
}
