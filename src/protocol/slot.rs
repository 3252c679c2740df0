//! The names under which results are filed, so that a resumed run finds them and repeats nothing.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::StepIndex;

/// Which part of a run an effect or a card belongs to, and its name there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub(crate) place: Place,
    pub(crate) name: SlotName,
}

/// The part of a run that a slot belongs to. Its slots are cleared together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Place {
    Opening,
    Resuming,
    Step(StepIndex),
    /// Between steps: a failure that has no round left.
    Impasse,
    Visit,
    Landing,
    /// Watching a pull request.
    Following,
    /// The last look at the tree before a workflow pauses.
    Ending,
    /// Moving a worktree that holds no change to a newer commit.
    CatchingUp,
    /// The step loop's current iteration.
    Turn,
}

/// [`Key`]s joined by dots. The empty name stands for everything at a place.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SlotName(String);

/// One part of a slot's name.
///
/// Journals hold these spellings, so a variant that is renamed must keep its own with `to_string`.
/// Otherwise a resumed run would pay for a call twice.
#[derive(Clone, Copy, Debug, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Key {
    #[strum(to_string = "")]
    All,
    Adopt,
    Again,
    Answer,
    Before,
    Call,
    Challenge,
    Check,
    #[strum(to_string = "check{0}")]
    CheckPass(usize),
    Checked,
    #[strum(to_string = "checked{0}")]
    CheckedPass(usize),
    Collect,
    Confirm,
    Decision,
    Edits,
    Fetch,
    Filed,
    Files,
    #[strum(to_string = "answer0")]
    ImpasseAnswer,
    Install,
    Judge,
    Judged,
    Land,
    Limit,
    Look,
    Merge,
    Merged,
    Message,
    #[strum(to_string = "{0}")]
    Nth(usize),
    Part,
    Plan,
    Proof,
    Protect,
    Push,
    Question,
    Ready,
    Refusal,
    Restore,
    #[strum(to_string = "review{0}")]
    Review(usize),
    Run,
    Send,
    Undo,
    Unreviewed,
    #[strum(to_string = "vote-review{0}")]
    Vote(usize),
    Voted,
    Wait,
    Word,
    Worktree,
}

impl From<Key> for SlotName {
    fn from(key: Key) -> Self {
        Self(key.to_string())
    }
}

impl From<&SlotName> for SlotName {
    fn from(name: &SlotName) -> Self {
        name.clone()
    }
}

impl Key {
    /// Returns the name that is this key, followed by `key`.
    pub(crate) fn then(self, key: Key) -> SlotName {
        SlotName::from(self).then(key)
    }
}

impl SlotName {
    /// Returns this name with `key` added to its end.
    pub(crate) fn then(&self, key: Key) -> Self {
        Self(format!("{self}.{key}"))
    }

    /// Returns this name without `key`, if it ends in that.
    pub(crate) fn without(&self, key: Key) -> Self {
        let rest = self.0.strip_suffix(&format!(".{key}")).unwrap_or(&self.0);
        Self(rest.to_owned())
    }

    /// Whether it is `start`, or continues it after a dot.
    pub(crate) fn is_under(&self, start: &Self) -> bool {
        let rest = self.0.strip_prefix(&start.0);
        start.0.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

impl fmt::Display for SlotName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_spelt_as_released_journals_have_them() {
        let name = Key::Vote(1).then(Key::Call).then(Key::Nth(2)).then(Key::CheckedPass(3));
        assert_eq!(name.to_string(), "vote-review1.call.2.checked3");
        assert_eq!(SlotName::from(Key::ImpasseAnswer).to_string(), "answer0");
        assert_eq!(SlotName::from(Key::All).to_string(), "");
        assert_eq!(Key::Review(0).then(Key::CheckPass(1)).to_string(), "review0.check1");
    }
}
