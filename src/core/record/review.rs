//! What a person has done in review: their comments, what they dropped, and their last note.

use crate::protocol::{
    Access, Effect, Landing, Outcome, Part, Request, Said, Snapshot, Span, Word,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ReviewLog {
    /// Those that the next `revise` will send.
    pub(crate) comments: Vec<Part>,
    /// Those that have not been brought back, oldest first.
    pub(crate) dropped: Vec<Part>,
    /// The change as it was at the last answer.
    pub(crate) shown: Option<Span>,
    /// The last one that a builder has been sent.
    pub(crate) revision: Option<Revision>,
    /// One that none has been sent yet. Rejecting the worker's card takes it back.
    unsent: Option<Revision>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Revision {
    pub(crate) note: String,
    pub(crate) comments: Vec<Part>,
    /// The tree that the person had last seen.
    pub(crate) from: Snapshot,
    /// How many replies agents had given by then.
    pub(crate) replies: usize,
}

impl ReviewLog {
    pub(crate) fn comments_to_act_on(&self) -> &[Part] {
        self.unsent.as_ref().or(self.revision.as_ref()).map_or(&[], |it| &it.comments)
    }

    pub(super) fn answered(&mut self, said: &Said, change: Option<Span>, replies: usize) {
        self.shown = change;
        match said.word {
            Word::Revise => self.noted(&said.text, replies),
            Word::Reject => {
                self.comments.extend(self.unsent.take().into_iter().flat_map(|it| it.comments))
            }
            _ => {}
        }
    }

    pub(super) fn noted(&mut self, note: &str, replies: usize) {
        let Some(Span { to: from, .. }) = self.shown.clone() else { return };
        let unsent = self.unsent.get_or_insert(Revision {
            note: String::new(),
            comments: Vec::new(),
            from,
            replies,
        });
        unsent.note = format!("{}\n{note}", unsent.note).trim().to_owned();
        unsent.comments.append(&mut self.comments);
    }

    pub(super) fn began(&mut self, effect: &Effect) {
        if matches!(effect, Effect::Work(call) if call.access == Access::Write) {
            self.revision = self.unsent.take().or(self.revision.take());
        }
    }

    /// `last` is the attempt that an undo would have taken back.
    pub(super) fn ended(
        &mut self,
        request: &Request,
        outcome: &Outcome,
        last: Option<&super::tree::Attempt>,
    ) {
        match (&request.effect, outcome) {
            (Effect::Quote(_), Outcome::Located(part)) => self.comments.push(part.clone()),
            (Effect::Drop { .. }, Outcome::Located(part)) => self.dropped.push(part.clone()),
            (Effect::Undo { spans, .. }, Outcome::Undone(_))
                if last.is_some_and(|it| it.is_a_drop && it.spans == *spans) =>
            {
                self.dropped.pop();
            }
            // What has changed since the note would now include what others committed.
            (_, Outcome::Landed(Landing::Merged { .. })) => self.revision = None,
            _ => {}
        }
    }
}
