//! Tests of the approval page, served by the real binary. [`start`] begins a run and returns its
//! [`Page`]; `http` and `chromium` are the two clients.

mod answers;
mod browser;
mod chromium;
mod http;
mod inbox;
mod refusals;

use regex::Regex;

use self::http::{Reply, exchange};
use crate::support::{Background, Sandbox, review, say, wait_until};

const FLOW: &str = "steps = [
    { id = 'build', agent = 'b' },
    { id = 'checks', checks = true },
    { id = 'review', panel = 'x', send_back = { to = 'build', by = 'judge' } },
    { id = 'ask', ask = 'Shall this land?', send_back = { to = 'build' } },
]
about = 'Fix add'
seats = { b = 'b', x = 'x' }";

/// The builder runs one of `builds` each time, and the judge will skip the reviewer's `nit`.
fn team(builds: &[&str], nit: &str) -> Sandbox {
    let sandbox = Sandbox::with_bug();
    sandbox.engine("b", builds);
    sandbox.engine("x", &[&say(review(&[("nit", nit)]))]);
    sandbox
}

fn start(sandbox: &Sandbox, flags: &[&str]) -> (Background, Page) {
    let file = sandbox.beside("flow.toml", FLOW);
    serving(sandbox, &[&["flow", "run", &file], flags].concat())
}

fn serving(sandbox: &Sandbox, args: &[&str]) -> (Background, Page) {
    let run = sandbox.start(&[args, &["--page"]].concat(), &[]);
    wait_until("the address is printed", || Page::named_in(&run.printed()).is_some());
    let page = Page::named_in(&run.printed()).unwrap();
    (run, page)
}

/// Where a run serves its approval page.
pub struct Page {
    host: String,
    path: String,
}

impl Page {
    fn named_in(text: &str) -> Option<Self> {
        let address = Regex::new(r"http://(127\.0\.0\.1:\d+)(/[0-9a-f]{32})\n").unwrap();
        address.captures(text).map(|found| Self { host: found[1].into(), path: found[2].into() })
    }

    fn get(&self) -> Reply {
        exchange(&self.host, &format!("GET {}", self.path), &[("Host", &self.host)], "")
    }

    /// Waits for the card whose page holds `text`, and gives its number.
    #[track_caller]
    fn card(&self, text: &str) -> u32 {
        let field = Regex::new(r#"data-card="(\d+)""#).unwrap();
        let mut card = None;
        wait_until(&format!("the page asks {text:?}"), || {
            let html = self.get().body;
            card = field.captures(&html).map(|found| found[1].parse().unwrap());
            card.is_some() && html.contains(text)
        });
        card.unwrap()
    }

    /// Sends `form` as a browser on the page would.
    fn post(&self, form: &str) -> Reply {
        let origin = format!("http://{}", self.host);
        self.post_with(&self.path, &[("Host", &self.host), ("Origin", &origin)], form)
    }

    fn post_with(&self, path: &str, headers: &[(&str, &str)], form: &str) -> Reply {
        let headers = [headers, &[("Content-Type", "application/x-www-form-urlencoded")]].concat();
        exchange(&self.host, &format!("POST {path}"), &headers, form)
    }

    /// Answers the card that [`Self::card`] finds. `word` may be followed by `&text=…`.
    #[track_caller]
    fn answer(&self, text: &str, word: &str) -> u32 {
        let card = self.card(text);
        self.post(&format!("card={card}&word={word}")).is(200).says("Taken");
        card
    }
}

/// The words that the journal has from a person.
fn said(sandbox: &Sandbox) -> Vec<String> {
    let journal = sandbox.journal();
    let words = journal.iter().map(|entry| &entry["event"]["answered"][1]["said"]["word"]);
    words.filter_map(|word| word.as_str().map(str::to_owned)).collect()
}
