//! Seeded stories in which a person works, interrupts and resumes while a run goes on.
//!
//! In each, every line that the person wrote still exists, each byte in the checkout and the home folder is
//! theirs or part of a change that was shown, and a pass means that the check passes in a fresh clone of
//! what landed. Even seeds use the step loop, and odd ones a workflow. To tell one again, or to try another
//! build:
//!
//! ```sh
//! DEV_AGENT_TEST_SEED=17 DEV_AGENT_TEST_COUNT=1 DEV_AGENT_TEST_BINARY=PATH \
//!     cargo test --test it many_stories -- --ignored --nocapture
//! ```

mod invariants;
mod person;
mod project;
mod session;
mod story;

use std::thread;

use story::Story;

use crate::support::number_from;

/// Tells the story of each seed, also after one has failed.
fn tell(seeds: impl IntoIterator<Item = u64>) {
    let mut count = 0;
    let mut passed = 0;
    let mut failed = Vec::new();
    for seed in seeds {
        count += 1;
        let thread = thread::Builder::new().name(format!("seed {seed}"));
        match thread.spawn(move || Story::new(seed).tell()).unwrap().join() {
            Ok(true) => passed += 1,
            Ok(false) => {}
            Err(_) => failed.push(seed),
        }
    }
    println!("{passed} of {count} stories ended in a pass.");
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    assert!(passed >= count / 2, "too few runs passed for the stories to prove much");
}

#[test]
#[ignore = "slow"]
fn no_line_is_lost_and_no_pass_is_false_in_a_few_stories() {
    tell([2, 4, 5, 7]);
}

#[test]
#[ignore = "takes a minute or two"]
fn no_line_is_lost_and_no_pass_is_false_in_many_stories() {
    let first = number_from("DEV_AGENT_TEST_SEED").unwrap_or_default();
    tell(first..first + number_from("DEV_AGENT_TEST_COUNT").unwrap_or(100));
}
