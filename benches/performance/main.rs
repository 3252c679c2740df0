//! The release binary beside each baseline, as a Markdown table. See `docs/performance.md`.
//!
//! `cargo bench -- WORD…` runs only the named cases, and the word `usual` leaves out the larger size.
#![allow(clippy::unwrap_used, reason = "a benchmark fails by panicking")]

mod cases;
mod inbox;
mod measure;
mod place;
mod repository;
mod suites;
mod warm;

use std::fs;

use place::{BINARY, Place};

type Case = fn(&Place, usize);

const CASES: [(&str, Case); 14] = [
    ("version", cases::version),
    ("small", cases::small_decision),
    ("loop", cases::five_steps),
    ("sandbox", cases::sandbox),
    ("large", cases::large_decision),
    ("tree", cases::search_and_snapshots),
    ("copy", cases::worktree),
    ("hook", cases::hook),
    ("flood", cases::flood),
    ("workflow", cases::workflow),
    ("runs", cases::runs),
    ("warm", warm::deliver),
    ("prove", warm::prove),
    ("suites", suites::prove),
];

fn main() {
    let (flags, mut words): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word.starts_with('-'));
    // `cargo test --all-targets` starts this too, without the flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        return;
    }
    let scales = match words.extract_if(.., |word| word == "usual").count() {
        0 => &[1, 10][..],
        _ => &[1],
    };
    let names = CASES.map(|(name, _)| name);
    assert!(words.iter().all(|word| names.contains(&&**word)), "the cases are {names:?}");

    let place = Place::new();
    println!("{}", measure::HEADING);
    for (name, case) in CASES {
        if words.is_empty() || words.iter().any(|word| word == name) {
            scales.iter().for_each(|scale| case(&place, *scale));
        }
    }
    let mebibytes = fs::metadata(BINARY).unwrap().len() as f64 / f64::from(1 << 20);
    println!("\nThe binary is {mebibytes:.1} MiB (target 32).");
}
