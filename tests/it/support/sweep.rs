//! Which points a test tries, when trying them all is too slow for `cargo test`.

use std::env;
use std::ops::RangeInclusive;

use fastrand::Rng;

/// Makes a debug build kill itself after so many writes to the journal.
pub const KILL_AFTER: &str = "DEV_AGENT_TEST_KILL_AFTER";

#[derive(Clone, Copy)]
pub enum Sweep {
    Every,
    /// So many points, one from each equal part of the range.
    Seeded(usize),
}

impl Sweep {
    /// Prints each point as it is taken, so that a failure's output ends with its own.
    pub fn over(self, range: RangeInclusive<usize>) -> impl Iterator<Item = usize> {
        let seed = number_from("DEV_AGENT_TEST_SEED").unwrap_or_default();
        let (mut rng, all) = (Rng::with_seed(seed), range.collect::<Vec<_>>());
        let count = if let Self::Seeded(count) = self { count.min(all.len()) } else { all.len() };
        (0..count).map(move |part| {
            let point = all[rng.usize(part * all.len() / count..(part + 1) * all.len() / count)];
            println!("seed {seed}, point {point}");
            point
        })
    }
}

pub fn number_from(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().expect(variable))
}
