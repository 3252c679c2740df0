//! The assertions or markers that one side of a change has and the other lacks.

use std::collections::HashMap;

use crate::checks::syntax::Item;

/// Returns, for each file of `side`, the items that have no equal on the `other_side`: neither in
/// the same file, nor left over in any other. Both hold the items of the same files, in the same
/// order.
pub(super) fn unmatched(side: &[&[Item]], other_side: &[&[Item]]) -> Vec<Vec<Item>> {
    let mut spare = Tally::default();
    let mut unmatched_by_file = Vec::new();
    for (items, other_items) in side.iter().zip(other_side) {
        let mut same_file = Tally::default();
        for item in *other_items {
            same_file.add(&item.key, 1);
        }
        let unmatched: Vec<_> =
            items.iter().filter(|item| !same_file.take(&item.key)).cloned().collect();
        unmatched_by_file.push(unmatched);
        for (key, number) in same_file.0 {
            spare.add(key, number);
        }
    }

    for items in &mut unmatched_by_file {
        items.retain(|item| !spare.take(&item.key));
    }
    unmatched_by_file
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
