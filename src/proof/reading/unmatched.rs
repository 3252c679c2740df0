//! The assertions or markers that one side of a change has and the other lacks.

use std::collections::HashMap;

use crate::checks::syntax::Item;

/// For each file of `these`, the items that have no equal in `those`: in that file, or else spare
/// in any other. Both hold the items of the same files, in the same order.
pub(super) fn unmatched(these: &[&[Item]], those: &[&[Item]]) -> Vec<Vec<Item>> {
    let mut spare = Tally::default();
    let mut left = Vec::new();
    for (these, those) in these.iter().zip(those) {
        let mut own = Tally::default();
        for item in *those {
            own.add(&item.key, 1);
        }
        left.push(these.iter().filter(|item| !own.take(&item.key)).cloned().collect::<Vec<_>>());
        for (key, number) in own.0 {
            spare.add(key, number);
        }
    }
    for items in &mut left {
        items.retain(|item| !spare.take(&item.key));
    }
    left
}

/// How many items there are with each key.
#[derive(Default)]
struct Tally<'a>(HashMap<&'a str, usize>);

impl<'a> Tally<'a> {
    fn add(&mut self, key: &'a str, number: usize) {
        *self.0.entry(key).or_default() += number;
    }

    /// Takes one away, and says whether there was one.
    fn take(&mut self, key: &str) -> bool {
        match self.0.get_mut(key) {
            Some(number) if *number > 0 => {
                *number -= 1;
                true
            }
            _ => false,
        }
    }
}
