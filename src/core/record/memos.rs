//! The results that an operation has filed under slots, so that a resume repeats nothing.
//!
//! An operation works at one [`Place`], and its memos last until it concludes. No driver clears
//! any: [`concluded_by`] says which decision concludes which operation.

use std::collections::BTreeMap;

use crate::protocol::{
    Decision, FlowDecision, Key, Outcome, Place, Reply, Setup, Slot, SlotName, Word,
};

/// The words after which a card about the work is not shown again.
const FINAL_WORDS: [Word; 4] = [Word::Approve, Word::Accept, Word::Revise, Word::Reject];
/// The words that name no bytes, so that a resume can still act on them.
const LASTING_WORDS: [Word; 3] = [Word::Waive, Word::Check, Word::Message];

/// Every result that is still of use.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Memos {
    filed: BTreeMap<Slot, Memo>,
    /// Where the answer to each of a workflow's cards about the work is filed.
    cards: Vec<Slot>,
    /// What the last halt wants a resume to do again.
    retry: Vec<Slot>,
}

/// What is filed under one slot.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Memo {
    /// How many surveys had been taken when it began.
    pub(crate) surveys: usize,
    pub(crate) held: Held,
    /// A crash or a signal cut it short, so a resume does it again.
    lapses: bool,
}

/// What an effect or a card came to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Held {
    Nothing,
    Outcome(Box<Outcome>),
    Reply(Reply),
}

/// What a resume has changed, as far as it outdates results.
#[derive(Clone, Copy)]
pub(super) struct Changed {
    /// Some seat has another engine or model.
    pub(super) seats: bool,
    /// The pull request is to go another way than the one that was approved.
    pub(super) route: bool,
}

impl Memos {
    pub(super) fn new(setup: &Setup) -> Self {
        let mut cards = vec![
            Slot { place: Place::Opening, name: Key::Plan.into() },
            Slot { place: Place::Impasse, name: Key::ImpasseAnswer.into() },
        ];
        let steps = setup.work.flow().into_iter().flat_map(|flow| &flow.workflow.steps);
        for (index, step) in steps.enumerate() {
            if step.is_ask() {
                cards.push(Slot { place: Place::Step(index), name: Key::Answer.into() });
            }
        }
        Self { cards, ..Self::default() }
    }

    /// Returns what is filed under `slot`.
    pub(crate) fn get(&self, slot: &Slot) -> Option<&Memo> {
        self.filed.get(slot)
    }

    /// Notes that the work of `slot` has begun, after so many `surveys`.
    pub(super) fn begin(&mut self, slot: &Slot, surveys: usize) {
        self.filed.insert(slot.clone(), Memo { surveys, held: Held::Nothing, lapses: false });
    }

    /// Notes that a card is open.
    pub(super) fn asked(&mut self, slot: Option<&Slot>, surveys: usize) {
        // A new card means that the word which answered the last one has been carried out.
        self.clear_under(Place::Turn, &Key::Part.into());
        if let Some(slot) = slot {
            self.begin(slot, surveys);
        }
    }

    /// Files the reply to the card in `slot`.
    pub(super) fn answered(&mut self, slot: &Slot, reply: &Reply) {
        self.hold(slot, Held::Reply(reply.clone()), *reply == Reply::Withdrawn);
    }

    /// Files the outcome of the effect in `slot`.
    pub(super) fn ended(&mut self, slot: &Slot, outcome: &Outcome, is_signalled: bool) {
        let lapses = *outcome == Outcome::Interrupted || (is_signalled && outcome.was_cut_short());
        self.hold(slot, Held::Outcome(Box::new(outcome.clone())), lapses);
    }

    fn hold(&mut self, slot: &Slot, held: Held, lapses: bool) {
        if let Some(memo) = self.filed.get_mut(slot) {
            memo.held = held;
            memo.lapses = lapses;
        }
    }

    /// Files the mark that `decision` leaves, or forgets the results that it outdates.
    pub(super) fn decided(&mut self, decision: &Decision, surveys: usize) {
        match decision {
            Decision::CallAgain(slot) => self.clear_under(slot.place, &slot.name),
            Decision::FellBack(_)
            | Decision::WentInPlace
            | Decision::Planned(_)
            | Decision::Step(_) => {}
            Decision::Flow(FlowDecision::Noted(slot, _)) => self.begin(slot, surveys),
            Decision::Flow(FlowDecision::Judged(step, _)) => {
                self.begin(&Slot { place: Place::Step(*step), name: Key::Judged.into() }, surveys);
            }
            Decision::Flow(FlowDecision::Halted(halt) | FlowDecision::Voided(halt)) => {
                self.retry.clone_from(&halt.retry);
            }
            Decision::Flow(
                FlowDecision::Reworded(_) | FlowDecision::Retitled(_) | FlowDecision::Rewritten(_),
            )
            | Decision::Added(_)
            | Decision::Recast(_)
            | Decision::ActedOn(_)
            | Decision::Recommented(..)
            | Decision::Lifted(_)
            | Decision::Dismissed(_)
            | Decision::CarriedOut(_) => self.show_cards_again(&FINAL_WORDS),
            Decision::Waived(_) | Decision::Allowed(_) | Decision::KnownFailures => {
                self.run_refused_commands_again();
                self.show_cards_again(&FINAL_WORDS);
            }
            Decision::Refused(_) => {
                self.filed.retain(|slot, _| !is_a_refusals_card(slot));
                self.show_cards_again(&FINAL_WORDS);
            }
            Decision::Flow(decision) => {
                for place in concluded_by(decision) {
                    self.clear(place);
                }
            }
        }
    }

    /// Forgets the results of the step loop's iteration, which is over.
    pub(super) fn turn_ended(&mut self) {
        self.clear(Place::Turn);
    }

    /// Forgets what a new note outdates. It answers any question of a builder's, and no open card
    /// knows of it.
    pub(super) fn told(&mut self) {
        let question = SlotName::from(Key::Question);
        self.filed.retain(|slot, _| slot.name != question);
        self.show_cards_again(&FINAL_WORDS);
        self.filed.retain(|_, memo| memo.held != Held::Reply(Reply::Withdrawn));
    }

    /// Forgets all that a resumed run must do again.
    pub(super) fn resumed(&mut self, changed: Changed) {
        self.run_refused_commands_again();
        self.filed.retain(|_, memo| !memo.lapses);
        for Slot { place, name } in std::mem::take(&mut self.retry) {
            // A second ask continues the first one's session, which another engine cannot.
            let name = if changed.seats { name.without(Key::Again) } else { name };
            self.clear_under(place, &name);
        }

        // What a person is shown, and what lands, must be of the tree as it is now.
        self.show_cards_again(&[&FINAL_WORDS[..], &LASTING_WORDS].concat());
        let ready = Slot { place: Place::Landing, name: Key::Ready.into() };
        if changed.route || !self.filed.contains_key(&ready) {
            self.clear(Place::Landing);
        }
        for place in [Place::Following, Place::Resuming, Place::Ending] {
            self.clear(place);
        }
    }

    /// Forgets each command that a person was asked about because the sandbox had stopped it.
    fn run_refused_commands_again(&mut self) {
        let cards: Vec<_> =
            self.filed.keys().filter(|slot| is_a_refusals_card(slot)).cloned().collect();
        for Slot { place, name } in cards {
            self.clear_under(place, &name.without(Key::Refusal));
        }
    }

    /// Starts afresh on each card that was not answered with one of the words to `keep`.
    fn show_cards_again(&mut self, keep: &[Word]) {
        for card in self.cards.clone() {
            let is_over = match self.get(&card).map(|memo| &memo.held) {
                Some(Held::Reply(Reply::Said(said))) => keep.contains(&said.word),
                // An opening that has no card has work of its own to keep.
                None => card.place == Place::Opening,
                Some(_) => false,
            };
            if !is_over {
                self.clear(card.place);
            }
        }
    }

    fn clear(&mut self, place: Place) {
        self.clear_under(place, &Key::All.into());
    }

    fn clear_under(&mut self, place: Place, name: &SlotName) {
        self.filed.retain(|slot, _| slot.place != place || !slot.name.is_under(name));
    }
}

fn is_a_refusals_card(slot: &Slot) -> bool {
    slot.name.without(Key::Refusal) != slot.name
}

/// Returns the places whose operations a workflow's decision concludes or starts afresh. The
/// landing rests on every step, so it starts afresh whenever one of them does.
fn concluded_by(decision: &FlowDecision) -> Vec<Place> {
    match decision {
        FlowDecision::Opened => vec![Place::Opening],
        FlowDecision::Started(step) => vec![Place::Step(*step)],
        FlowDecision::Approved(step, _)
        | FlowDecision::Ended(step, _)
        | FlowDecision::Unproven(step, _)
        | FlowDecision::Reopened(Place::Step(step)) => vec![Place::Step(*step), Place::Landing],
        FlowDecision::Reopened(place) => vec![*place],
        FlowDecision::Granted { .. } => vec![Place::Impasse],
        FlowDecision::Visited(_) => vec![Place::Visit, Place::Landing],
        FlowDecision::Returned(_) | FlowDecision::Rebased { .. } => vec![Place::Landing],
        FlowDecision::StartedAfresh => vec![Place::CatchingUp, Place::Opening],
        FlowDecision::Published => vec![Place::Following],
        FlowDecision::Answering(_) => vec![Place::Following, Place::Landing],
        FlowDecision::Resumed => vec![Place::Resuming],
        _ => Vec::new(),
    }
}
