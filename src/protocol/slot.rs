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
#[derive(Clone, Copy, Debug)]
pub(crate) enum Key {
    All,
    Adopt,
    Again,
    Answer,
    Before,
    Call,
    Challenge,
    Check,
    CheckPass(usize),
    Checked,
    CheckedPass(usize),
    Collect,
    Confirm,
    Decision,
    Edits,
    Fetch,
    Filed,
    Files,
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
    Review(usize),
    Run,
    Send,
    Undo,
    Unreviewed,
    Vote(usize),
    Voted,
    Wait,
    Word,
    Worktree,
}

/// Journals hold these spellings. Changing one would make a resumed run pay for a call twice.
impl From<Key> for SlotName {
    fn from(key: Key) -> Self {
        let spelling = match key {
            Key::CheckPass(pass) => return Self(format!("check{pass}")),
            Key::CheckedPass(pass) => return Self(format!("checked{pass}")),
            Key::Nth(position) => return Self(position.to_string()),
            Key::Review(seat) => return Self(format!("review{seat}")),
            Key::Vote(seat) => return Self(format!("vote-review{seat}")),
            Key::All => "",
            Key::ImpasseAnswer => "answer0",
            Key::Adopt => "adopt",
            Key::Again => "again",
            Key::Answer => "answer",
            Key::Before => "before",
            Key::Call => "call",
            Key::Challenge => "challenge",
            Key::Check => "check",
            Key::Checked => "checked",
            Key::Collect => "collect",
            Key::Confirm => "confirm",
            Key::Decision => "decision",
            Key::Edits => "edits",
            Key::Fetch => "fetch",
            Key::Filed => "filed",
            Key::Files => "files",
            Key::Install => "install",
            Key::Judge => "judge",
            Key::Judged => "judged",
            Key::Land => "land",
            Key::Limit => "limit",
            Key::Look => "look",
            Key::Merge => "merge",
            Key::Merged => "merged",
            Key::Message => "message",
            Key::Part => "part",
            Key::Plan => "plan",
            Key::Proof => "proof",
            Key::Protect => "protect",
            Key::Push => "push",
            Key::Question => "question",
            Key::Ready => "ready",
            Key::Refusal => "refusal",
            Key::Restore => "restore",
            Key::Run => "run",
            Key::Send => "send",
            Key::Undo => "undo",
            Key::Unreviewed => "unreviewed",
            Key::Voted => "voted",
            Key::Wait => "wait",
            Key::Word => "word",
            Key::Worktree => "worktree",
        };
        Self(spelling.to_owned())
    }
}

impl From<&SlotName> for SlotName {
    fn from(name: &SlotName) -> Self {
        name.clone()
    }
}

impl Key {
    pub(crate) fn then(self, key: Key) -> SlotName {
        SlotName::from(self).then(key)
    }
}

impl SlotName {
    pub(crate) fn then(&self, key: Key) -> Self {
        Self(format!("{self}.{}", Self::from(key)))
    }

    /// The name without `key`, if it ends in that.
    pub(crate) fn without(&self, key: Key) -> Self {
        Self(self.0.strip_suffix(&Self::default().then(key).0).unwrap_or(&self.0).to_owned())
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
    }
}
