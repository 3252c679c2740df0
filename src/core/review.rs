//! A person's review, for either driver: the card that offers the work, and what a builder is told
//! of the answer.

use super::prompt::Prompt;
use super::record::{Due, Gap, RunRecord, Standing};
use super::sections;
use super::words::{self, Occasion};
use crate::protocol::{
    Card, Choice, Effect, Finding, ONLY_WHAT_IS_NEW, Part, Pointer, Section, Span, Tone, Word,
    WorkerCall,
};
use crate::text::{count, fenced, first_line, safe_line, truncate};

/// The Evidence pane has the whole of a longer task.
const TASK_LIMIT: usize = 1500;

const PROOF_IS_DUE: &str = "The tests have not yet been run on the old and the new code. If you \
    approve, that is done first, and you are asked again if it raises a concern.";
const NO_CHECK_HAS_RUN: &str = "No check has run: this workflow and this repository have none.";

/// What only a driver knows of the card that offers its work.
pub(crate) struct ReviewCard {
    pub(crate) occasion: Occasion,
    /// What `approve` does.
    pub(crate) approval: &'static str,
    /// The driver's other words.
    pub(crate) choices: Vec<Choice>,
    /// What comes before the verdict.
    pub(crate) opening: Vec<Section>,
    /// What reviewers said besides their findings.
    pub(crate) dissent: Vec<Section>,
    pub(crate) requirements: Vec<Section>,
    pub(crate) message: Section,
}

impl ReviewCard {
    /// Makes the card's parts for a driver that adds nothing but its own words.
    pub(crate) fn new(occasion: Occasion, approval: &'static str, choices: Vec<Choice>) -> Self {
        Self {
            occasion,
            approval,
            choices,
            opening: Vec::new(),
            dissent: Vec::new(),
            requirements: Vec::new(),
            message: Section::default(),
        }
    }
}

impl RunRecord {
    /// Makes the card at which a person accepts the work, without its title. The standing decides
    /// what a yes can be: a proof that is still due runs first, and one that failed leaves only
    /// `accept`.
    pub(crate) fn review_card(&self, review: ReviewCard) -> Card {
        let is_final = review.occasion != Occasion::Step;
        let standing = self.standing();
        let mut card = Card {
            tree: self.tree.id().cloned(),
            diff: self.tree.task_change(),
            sections: self.review_sections(&review),
            ..Card::default()
        };
        if is_final && standing == Standing::Pending(Due::Proof) {
            card.runs.push(Effect::Prove(self.proof_request()));
        }
        if !is_final || standing.proof_failure().is_none() {
            let mut help = review.approval.to_owned();
            if self.tree.holds_a_leak() {
                help += ", with the secrets that are named above";
            }
            card.choices.push(Choice::likely(Word::Approve, help));
        }
        card.choices.extend(review.choices);
        self.with_shared_words(card, review.occasion)
    }

    /// Adds the shared words to `card`, with what is new since the person's last look and what
    /// `revise` would send.
    pub(crate) fn with_shared_words(&self, mut card: Card, occasion: Occasion) -> Card {
        words::offer(self, occasion, &mut card.choices);
        let Some(whole) = self.tree.task_change() else { return card };
        if card.since.is_none() && card.diff.as_ref() == Some(&whole) {
            card.since = self.unseen_part_of(&whole);
        }
        self.show_what_revise_sends(&mut card, occasion);
        card
    }

    /// Returns the part of the `whole` change that the person has not seen, if they have seen the
    /// rest.
    fn unseen_part_of(&self, whole: &Span) -> Option<Span> {
        let unseen = Span { from: self.review.seen.clone()?, to: whole.to.clone() };
        let is_a_part = unseen.moved() && unseen.trees() != whole.trees();
        is_a_part.then_some(unseen)
    }

    /// Puts `revise` in sight if a challenger's tests or the person's comments are waiting for it.
    fn show_what_revise_sends(&self, card: &mut Card, occasion: Occasion) {
        let Some(revise) = card.choices.iter_mut().find(|choice| choice.word == Word::Revise)
        else {
            return;
        };

        let failing = self.challenge_result().map_or(0, |result| result.failing().count());
        if failing > 0 && occasion == Occasion::Review {
            revise.help =
                format!("send it back with the challenger's {}", count(failing, "failing test"));
            revise.draft = "See what the challenger found.".into();
            revise.likely = true;
        }

        let comments = &self.review.comments;
        if !comments.is_empty() {
            revise.help = format!("send it back with your {}", count(comments.len(), "comment"));
            revise.draft = "See my comments.".into();
            revise.likely = true;
            let heading = "Your comments, which are not sent until you say `revise`";
            let numbered =
                comment_lines(comments).zip(1..).map(|(line, number)| format!("{number}. {line}"));
            card.sections.insert(0, Section::new(heading, Tone::Warning, numbered));
            card.waiting_comments = comments.len();
        }
    }

    /// Lists all that a person needs to decide, in the order in which they need it. The diff comes
    /// next.
    fn review_sections(&self, review: &ReviewCard) -> Vec<Section> {
        let gap = match self.standing() {
            _ if review.occasion == Occasion::Step => None,
            Standing::Pending(Due::Proof) => Some(PROOF_IS_DUE),
            Standing::NotEstablished(Gap::NoCheck) => Some(NO_CHECK_HAS_RUN),
            _ => None,
        };
        let findings = self.findings.outstanding().into_iter().flat_map(Finding::in_full);
        let dropped = self.review.dropped_parts().map(Part::to_string);

        let mut all = review.opening.clone();
        all.extend(sections::concerns(self));
        all.push(sections::waived(self));
        all.push(Section::new("", Tone::Warning, gap));
        all.push(sections::passes("Passed on this tree", self.passes()));
        all.push(Section::new(
            "Findings that were skipped or are still open",
            Tone::Warning,
            findings,
        ));
        all.extend(review.dissent.iter().cloned());

        if self.review.revision.is_some() {
            all.extend(self.revision_sections());
        } else {
            all.extend(self.last_reply_of_each_builder());
        }
        let earlier_tasks = self.brief.earlier_tasks.iter().map(|task| first_line(task, 200));
        all.push(Section::new("Earlier in this task", Tone::Quoted, earlier_tasks));
        all.push(Section::quote("The task", &truncate(&self.brief.instruction, TASK_LIMIT)));
        all.extend(review.requirements.iter().cloned());
        all.push(review.message.clone());
        all.push(sections::change(self.tree.task_changes()));
        all.push(sections::the_persons_edits(self));
        all.push(Section::new("You dropped", Tone::Plain, dropped));
        all.push(sections::by_products(self));
        if self.is_a_workflow() {
            all.push(sections::left_out(self));
        }
        sections::filled(all)
    }

    /// Shows the person's last note, and what came of it.
    pub(crate) fn revision_sections(&self) -> Vec<Section> {
        let Some(revision) = &self.review.revision else { return Vec::new() };
        let note =
            revision.note.lines().map(str::to_owned).chain(comment_lines(&revision.comments));
        let mut all = vec![Section::new("Your note", Tone::Quoted, note)];
        for reply in self.conversations.replies.iter().skip(revision.replies) {
            if reply.is_about_the_change() {
                all.push(sections::claim(reply.engine.name(), &reply.text));
            }
        }
        if self.tree.id() == Some(&revision.from.tree) {
            all.push(Section::new("", Tone::Warning, ["Nothing has changed since your note."]));
        }
        all
    }

    fn last_reply_of_each_builder(&self) -> Vec<Section> {
        let mut seats = Vec::new();
        let mut claims = Vec::new();
        for reply in self.conversations.replies.iter().rev() {
            if reply.is_about_the_change() && !seats.contains(&&reply.seat) {
                seats.push(&reply.seat);
                claims.insert(0, sections::claim(reply.engine.name(), &reply.text));
            }
        }
        claims
    }

    /// Makes the card at which a person answers a builder's question, if one is open. An answer
    /// allows the call that `continues` makes, where no plan does.
    pub(crate) fn question_card(
        &self,
        continues: impl FnOnce() -> Option<WorkerCall>,
    ) -> Option<Card> {
        if !self.conversations.has_an_open_question() || !self.consent.can_type() {
            return None;
        }
        let reply = self.conversations.replies.last()?;
        let name = reply.engine.name();
        let instructions =
            format!("Type your answer, and {name} goes on with it. To give none, press Enter.");
        Some(Card {
            title: format!("ASK_USER: {name} has a question"),
            headline: format!("{name} has a question"),
            sections: vec![
                Section::reply(format!("{name} changed nothing, and says"), &reply.text),
                Section::new("", Tone::Plain, [instructions]),
            ],
            choices: vec![Choice::other(Word::Stop, "leave it for later")],
            continues: continues().map(|call| Box::new(call.terms())),
            ..Card::default()
        })
    }

    /// Returns the effect of `drop TYPED`, for a person who was looking at `change`.
    pub(crate) fn drop_of(&self, typed: &str, change: Span) -> Effect {
        if let Some(place) = typed.strip_prefix(ONLY_WHAT_IS_NEW)
            && let Some(new) = &self.review.shown_as_new
        {
            return Effect::Drop {
                part: Pointer { typed: place.trim_start().into(), change: new.clone() },
                spans: self.tree.own_spans_since(new.from.serial),
            };
        }
        Effect::Drop { part: Pointer { typed: typed.into(), change }, spans: self.tree.own_spans() }
    }
}

fn comment_lines(comments: &[Part]) -> impl Iterator<Item = String> {
    comments.iter().map(|part| format!("{part} {}", safe_line(&part.comment.replace('\n', " "))))
}

impl Prompt {
    /// Tells a builder what a person said of single parts of its work.
    pub(crate) fn pass_on_the_review(&mut self, record: &RunRecord) {
        self.say(
            "The developer's comments, each with the code as it then was",
            &with_their_code(record.review.comments_to_act_on()),
        );
        self.say(
            "The developer dropped these changes. Do not bring them back",
            &with_their_code(record.review.dropped_parts()),
        );
    }
}

fn with_their_code<'a>(parts: impl IntoIterator<Item = &'a Part>) -> String {
    let mut blocks = Vec::new();
    for part in parts {
        let mut block = format!("{part} {}", part.comment).trim_end().to_owned();
        if !part.code.is_empty() {
            block = format!("{block}\n{}", fenced(&part.code).trim_end());
        }
        blocks.push(block);
    }
    blocks.join("\n\n")
}
