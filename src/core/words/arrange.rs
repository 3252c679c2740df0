//! Which of a card's choices are in sight, and in what order.

use super::errands::UNDO_A_DROP;
use crate::protocol::{Action, Card, Choice, Word};

/// The rest are under `more…`.
const MOST_IN_SIGHT: usize = 5;

/// The order in which every card has its likely choices. Any other word comes after these.
const ORDER: [Word; 23] = [
    Word::Approve,
    Word::Continue,
    Word::Apply,
    Word::Action(Action::Finish),
    Word::Reject,
    Word::Stop,
    Word::Always,
    Word::Allow,
    Word::InPlace,
    Word::Discard,
    Word::Accept,
    Word::Known,
    Word::Worker,
    Word::Dismiss,
    Word::Drop,
    Word::Check,
    Word::Waive,
    Word::Extend,
    Word::Challenge,
    Word::Baseline,
    Word::Rerun,
    Word::Revise,
    Word::Undo,
];

/// Puts the likely choices first and in their fixed order, and keeps no more than five of them
/// likely.
pub(crate) fn arrange(card: &mut Card) {
    let mut likely: Vec<_> = card.choices.iter_mut().filter(|choice| choice.likely).collect();
    likely.sort_by_key(|choice| (!is_pressing(choice), rank(choice)));
    for choice in likely.into_iter().skip(MOST_IN_SIGHT) {
        choice.likely = false;
    }
    card.choices.sort_by_key(|choice| if choice.likely { rank(choice) } else { usize::MAX });
}

fn rank(choice: &Choice) -> usize {
    ORDER.iter().position(|word| *word == choice.word).unwrap_or(ORDER.len())
}

/// Whether it follows from what the person has just done, and so keeps its place in sight.
fn is_pressing(choice: &Choice) -> bool {
    // A sentence does what `revise` does, but only the word sends comments or a challenger's tests
    // alone.
    let has_something_to_send = choice.word == Word::Revise && !choice.draft.is_empty();
    has_something_to_send || choice.label.as_deref() == Some(UNDO_A_DROP)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn in_sight(words: &[Word]) -> Vec<Word> {
        let choices = words.iter().map(|word| Choice::likely(*word, "")).collect();
        let mut card = Card { choices, ..Card::default() };
        arrange(&mut card);
        assert_eq!(card.choices.len(), words.len());
        card.choices.iter().filter(|choice| choice.likely).map(|choice| choice.word).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn the_same_five_are_in_sight_in_whatever_order_they_were_offered(
            words in prop::sample::subsequence(ORDER.to_vec(), 0..12).prop_shuffle(),
        ) {
            let expected: Vec<_> = ORDER.into_iter().filter(|word| words.contains(word)).take(5).collect();
            prop_assert_eq!(in_sight(&words), expected);
        }
    }
}
