//! One machine's share of a backlog.

use std::str::FromStr;

use sha2::{Digest, Sha256};

/// Share `index` of `of`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shard {
    index: u32,
    of: u32,
}

impl Shard {
    /// Whether the ticket of this name is in this share.
    pub(super) fn takes(self, name: &str) -> bool {
        // Machines that run different releases must agree on this, so it never changes.
        let digest = Sha256::digest(name);
        let number = u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]);
        number % self.of + 1 == self.index
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const ADVICE: &str = "write a share such as 1/3, 2/3 or 3/3";
        let (index, of) = text.split_once('/').ok_or(ADVICE)?;
        let index = index.trim().parse().map_err(|_| ADVICE)?;
        let of = of.trim().parse().map_err(|_| ADVICE)?;
        if (1..=of).contains(&index) { Ok(Self { index, of }) } else { Err(ADVICE) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn exactly_one_shard_takes_a_ticket(name in ".*", of in 1..40_u32) {
            assert_eq!((1..=of).filter(|&index| Shard { index, of }.takes(&name)).count(), 1);
        }
    }

    #[test]
    fn a_share_is_the_same_in_every_release() {
        // SHA-256 of "abc" starts with ba7816bf, which is 319 modulo 1000.
        assert!("320/1000".parse::<Shard>().unwrap().takes("abc"));
        for text in ["0/3", "4/3", "1/0", "1", "a/b", "-1/3"] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }
}
