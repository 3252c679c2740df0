//! Timing one command, and printing a row from many such timings.

use std::fs;
use std::io::{Read, Seek, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use nix::libc;

/// The top of the table that [`row`] continues.
pub const HEADING: &str = "| Work | Median | Baseline | Median | Ratio | Target |\n\
                           | --- | --: | --- | --: | --: | --- |";

/// A case is repeated for this long, within these counts.
const BUDGET: Duration = Duration::from_secs(10);
const FEWEST: usize = 3;
const MOST: usize = 101;

/// What one run of a command took and printed.
pub struct Sample {
    pub time: Duration,
    /// Of the largest process: the command, or a descendant.
    pub peak_bytes: u64,
    pub stdout: String,
}

/// Runs `command`, which must succeed. Its streams are files, so that we take no core from it.
pub fn sample(command: &mut Command, input: &str) -> Sample {
    let mut stdin = tempfile::tempfile().unwrap();
    let stdout = tempfile::tempfile().unwrap();
    let stderr = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).unwrap();
    stdin.rewind().unwrap();
    command.stdin(stdin).stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());

    let start = Instant::now();
    let id = command.spawn().unwrap().id().cast_signed();
    let mut status = -1;
    // SAFETY: `rusage` is plain numbers, and both it and `status` outlive the call.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::wait4(id, &mut status, 0, &mut usage);
        usage
    };
    let time = start.elapsed();

    let stdout = text_of(stdout);
    assert_eq!(status, 0, "{command:?} failed:\n{stdout}{}", text_of(stderr));
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    Sample { time, peak_bytes: usage.ru_maxrss.cast_unsigned() * unit, stdout }
}

fn text_of(mut file: fs::File) -> String {
    let mut text = String::new();
    file.rewind().unwrap();
    file.read_to_string(&mut text).unwrap();
    text
}

/// The median of each time that `round` gives. A first round warms the caches, and is not counted.
pub fn medians<const N: usize>(mut round: impl FnMut() -> [Duration; N]) -> [Duration; N] {
    round();
    let start = Instant::now();
    let mut rounds = Vec::new();
    while rounds.len() < FEWEST || (rounds.len() < MOST && start.elapsed() < BUDGET) {
        rounds.push(round());
    }
    std::array::from_fn(|column| {
        rounds.sort_by_key(|round| round[column]);
        rounds[rounds.len() / 2][column]
    })
}

/// Prints a row that compares `work` with `baseline`, each a name and a time. `target` is the
/// highest ratio that is acceptable.
pub fn row(work: (&str, Duration), baseline: (&str, Duration), target: Option<f64>) {
    let (work_name, work_time) = work;
    let (baseline_name, baseline_time) = baseline;
    let ratio = work_time.div_duration_f64(baseline_time);
    let target = match target {
        Some(most) if ratio <= most => format!("{most}"),
        Some(most) => format!("{most}, **missed**"),
        None => "none".into(),
    };
    let work = cells(work_name, work_time);
    let baseline = cells(baseline_name, baseline_time);
    println!("| {work} | {baseline} | {ratio:.2} | {target} |");
}

fn cells(name: &str, time: Duration) -> String {
    match time.as_secs_f64() * 1e3 {
        ms @ ..100.0 => format!("{name} | {ms:.1} ms"),
        ms @ ..1000.0 => format!("{name} | {ms:.0} ms"),
        ms => format!("{name} | {:.2} s", ms / 1e3),
    }
}

/// Writes a number with commas, as in `100,000`.
pub fn count(number: usize) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}
