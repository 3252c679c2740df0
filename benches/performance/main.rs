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

/// Measures one thing at a multiple of its usual size, and prints its rows.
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
    let is_usual_only = words.extract_if(.., |word| word == "usual").count() > 0;
    let scales: &[usize] = if is_usual_only { &[1] } else { &[1, 10] };
    let names = CASES.map(|(name, _)| name);
    assert!(words.iter().all(|word| names.contains(&word.as_str())), "the cases are {names:?}");

    let place = Place::new();
    println!("{}", measure::HEADING);
    for (name, case) in CASES {
        if words.is_empty() || words.iter().any(|word| word == name) {
            for scale in scales {
                case(&place, *scale);
            }
        }
    }
    let mebibytes = fs::metadata(BINARY).unwrap().len() as f64 / f64::from(1 << 20);
    println!("\nThe binary is {mebibytes:.1} MiB (target 32).");
}
