//! Which points a test tries, when trying them all is too slow for `cargo test`.

use std::env;
use std::ops::RangeInclusive;

use fastrand::Rng;

/// Makes a debug build kill itself after so many writes to the journal.
pub const KILL_AFTER: &str = "DEV_AGENT_TEST_KILL_AFTER";

/// How many points of a range a test tries.
#[derive(Clone, Copy)]
pub enum Sweep {
    Every,
    /// So many points, one from each equal part of the range.
    Seeded(usize),
}

impl Sweep {
    /// Picks points from `range`. Each is printed as it is taken, so that the output of a failure
    /// ends with the point that failed.
    pub fn over(self, range: RangeInclusive<usize>) -> impl Iterator<Item = usize> {
        let seed = number_from("DEV_AGENT_TEST_SEED").unwrap_or_default();
        let mut rng = Rng::with_seed(seed);
        let points = range.collect::<Vec<_>>();
        let count = match self {
            Self::Every => points.len(),
            Self::Seeded(count) => count.min(points.len()),
        };
        (0..count).map(move |part| {
            let start = part * points.len() / count;
            let end = (part + 1) * points.len() / count;
            let point = points[rng.usize(start..end)];
            println!("seed {seed}, point {point}");
            point
        })
    }
}

/// The number in the environment variable `variable`, if that is set.
pub fn number_from(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().expect(variable))
}
