//! What a person has done in review: what they have seen, their comments and drops, and their last
//! note.

use crate::protocol::{
    Access, Card, Decision, Effect, FileLine, Id, Landing, MovedLine, Outcome, Part, Request, Said,
    Snapshot, Span, Word,
};

/// The state of a person's review: what they have seen, commented on, dropped and sent back.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ReviewLog {
    /// The comments that the next `revise` will send.
    pub(crate) comments: Vec<Part>,
    /// The drops that have not been undone or lifted, oldest first.
    pub(crate) dropped: Vec<Dropped>,
    /// The change as it was at the last answer.
    pub(crate) shown: Option<Span>,
    /// The part of it that the last card showed as new.
    pub(crate) shown_as_new: Option<Span>,
    /// The tree at the last card that offered the work, and that the person answered.
    reviewed: Option<Snapshot>,
    /// What `reviewed` was at the last call of a builder. What came after it is new to the person.
    pub(crate) seen: Option<Snapshot>,
    /// The last revision that a builder has been sent.
    pub(crate) revision: Option<Revision>,
    /// A revision that no builder has been sent yet. Rejecting the agent's card takes it back.
    unsent: Option<Revision>,
    /// The card whose word about a part was last dealt with, and why it was refused, if it was.
    pub(crate) dealt_with: Option<(Id, Option<String>)>,
}

/// A part that a person has dropped.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dropped {
    pub(crate) part: Part,
    before: Snapshot,
    /// Absent until the tree has been looked at again.
    after: Option<Snapshot>,
}

impl Dropped {
    /// Returns what the drop did to the tree, once that has been looked at.
    pub(crate) fn span(&self) -> Option<Span> {
        Some(Span { from: self.before.clone(), to: self.after.clone()? })
    }
}

/// A person's request for changes: their note, and the comments that go with it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Revision {
    pub(crate) note: String,
    pub(crate) comments: Vec<Part>,
    /// The tree as it was when the note was given.
    pub(crate) from: Snapshot,
    /// How many replies agents had given by then.
    pub(crate) replies: usize,
}

impl ReviewLog {
    /// Returns the comments of the latest revision, which the builder is to act on.
    pub(crate) fn comments_to_act_on(&self) -> &[Part] {
        match self.unsent.as_ref().or(self.revision.as_ref()) {
            Some(revision) => &revision.comments,
            None => &[],
        }
    }

    /// Returns the parts that the person has dropped, oldest first.
    pub(crate) fn dropped_parts(&self) -> impl Iterator<Item = &Part> {
        self.dropped.iter().map(|dropped| &dropped.part)
    }

    /// Returns the lines that comments are about, sent or not.
    pub(super) fn commented_lines(&self) -> impl Iterator<Item = FileLine> {
        let sent = self.unsent.iter().chain(&self.revision).flat_map(|revision| &revision.comments);
        let comments = self.comments.iter().chain(sent);
        comments.filter_map(|part| Some(FileLine { path: part.path.clone(), line: part.line? }))
    }

    /// Takes in what a person said at `card`, when the task's change was `change` and agents had
    /// given so many `replies`.
    pub(super) fn answered(
        &mut self,
        card: &Card,
        said: &Said,
        change: Option<Span>,
        replies: usize,
    ) {
        if card.accepts_the_work()
            && said.word != Word::Stop
            && let Some(diff) = &card.diff
        {
            self.reviewed = Some(diff.to.clone());
        }
        self.shown = change;
        match said.word {
            Word::Revise => self.noted(&said.text, replies),
            Word::Reject => {
                if let Some(unsent) = self.unsent.take() {
                    self.comments.extend(unsent.comments);
                }
            }
            _ => {}
        }
    }

    /// Adds `note` and the waiting comments to the revision that the next builder is sent.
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

    /// Takes in what came of a word about a part of the change. `card` is the last that was
    /// answered.
    pub(super) fn decided(&mut self, decision: &Decision, card: Option<Id>) {
        let mut refusal = None;
        match decision {
            Decision::Recommented(position, _) if *position >= self.comments.len() => {}
            Decision::Recommented(position, text) if text.is_empty() => {
                self.comments.remove(*position);
            }
            Decision::Recommented(position, text) => {
                self.comments[*position].comment.clone_from(text);
            }
            Decision::Lifted(path) => self.dropped.retain(|dropped| dropped.part.path != *path),
            Decision::Refused(reason) => refusal = Some(reason.clone()),
            Decision::ActedOn(_) => {}
            _ => return,
        }
        self.dealt_with = card.map(|card| (card, refusal));
    }

    /// Counts the unsent revision as sent when a builder's call begins.
    pub(super) fn began(&mut self, effect: &Effect) {
        if matches!(effect, Effect::Work(call) if call.access == Access::Write) {
            if let Some(unsent) = self.unsent.take() {
                self.revision = Some(unsent);
            }
            self.seen.clone_from(&self.reviewed);
        }
    }

    /// Takes in a located comment or drop, and whatever moves or outdates those.
    pub(super) fn ended(&mut self, request: &Request, outcome: &Outcome) {
        match (&request.effect, outcome) {
            (Effect::Quote(_), Outcome::Located(part)) => self.comments.push(part.clone()),
            (Effect::Drop { part: pointer, .. }, Outcome::Located(part)) => {
                self.dropped.push(Dropped {
                    part: part.clone(),
                    before: pointer.change.to.clone(),
                    after: None,
                });
            }
            (Effect::Undo { spans, .. }, Outcome::Undone(_)) => {
                self.dropped.retain(|dropped| {
                    spans.iter().all(|span| Some(&span.to) != dropped.after.as_ref())
                });
            }
            (_, Outcome::Surveyed(survey)) => {
                for dropped in &mut self.dropped {
                    dropped.after.get_or_insert_with(|| survey.snapshot.clone());
                }
                self.follow(&survey.moved_lines);
            }
            // What has changed since the note would now include what others committed.
            (_, Outcome::Landed(Landing::Merged { .. })) => {
                self.revision = None;
                self.reviewed = None;
                self.seen = None;
            }
            _ => {}
        }
    }

    /// Keeps each comment at the code that it is about.
    fn follow(&mut self, moved: &[MovedLine]) {
        let sent = self
            .unsent
            .iter_mut()
            .chain(&mut self.revision)
            .flat_map(|revision| &mut revision.comments);
        for part in self.comments.iter_mut().chain(sent) {
            if let Some(line) = part.line
                && let Some(new) = MovedLine::find(moved, &part.path, line)
            {
                part.path.clone_from(&new.path);
                part.line = Some(new.line);
            }
        }
    }
}
