//! A person's review, for any driver: what its card says and in what order, and `drop` and `comment`.

use super::{Go, Prompt, RunRecord, Scope, sections};
use crate::protocol::*;
use crate::text::{count, fenced, safe_line, truncate};
use crate::view::{Annotation, Side};

/// The Evidence pane has the whole of a longer task.
const TASK_LIMIT: usize = 1500;

/// What only a driver knows of the work under review.
#[derive(Default)]
pub(crate) struct ReviewFacts<'a> {
    pub(crate) task: &'a str,
    /// What qualifies the verdict, and the checks that it rests on.
    pub(crate) proof: Vec<Section>,
    /// What reviewers said besides their findings.
    pub(crate) dissent: Vec<Section>,
    pub(crate) requirements: Vec<Section>,
    pub(crate) message: Section,
}

impl RunRecord {
    /// All that a person needs to decide, in the order in which they need it. The diff comes next.
    pub(crate) fn review_sections(&self, facts: ReviewFacts<'_>) -> Vec<Section> {
        let findings = self.findings.outstanding().into_iter().flat_map(Finding::in_full);
        let findings =
            Section::new("Findings that were skipped or are still open", Tone::Warning, findings);
        let account = match &self.review.revision {
            Some(_) => self.revision_sections(),
            None => self.builders_replies(0, true),
        };
        let dropped = self.review.dropped.iter().map(Part::to_string);
        let parts = [
            sections::concerns(self),
            vec![sections::waived(self)],
            facts.proof,
            vec![findings],
            facts.dissent,
            vec![Section::quote("The task", &truncate(facts.task, TASK_LIMIT))],
            account,
            facts.requirements,
            vec![facts.message, sections::change(&self.tree.whole_run)],
            vec![Section::new("You dropped", Tone::Plain, dropped), sections::by_products(self)],
        ];
        sections::filled(parts.concat())
    }

    /// The person's last note, and what came of it.
    pub(crate) fn revision_sections(&self) -> Vec<Section> {
        let Some(revision) = &self.review.revision else { return Vec::new() };
        let note =
            revision.note.lines().map(str::to_owned).chain(comment_lines(&revision.comments));
        let is_unchanged = self.tree.id() == Some(&revision.from.tree);
        let unchanged = is_unchanged.then_some("Nothing has changed since your note.");
        let mut all = vec![Section::new("Your note", Tone::Quoted, note)];
        all.extend(self.builders_replies(revision.replies, false));
        all.push(Section::new("", Tone::Warning, unchanged));
        all
    }

    /// Those after the first `skipped` replies of any agent.
    fn builders_replies(&self, skipped: usize, only_the_last: bool) -> Vec<Section> {
        let replies = self.conversations.replies.iter().skip(skipped);
        let replies: Vec<_> = replies.filter(|reply| reply.access == Access::Write).collect();
        let is_outdated = |at: usize| {
            only_the_last && replies[at + 1..].iter().any(|it| it.seat == replies[at].seat)
        };
        let shown = replies.iter().enumerate().filter(|(at, _)| !is_outdated(*at));
        shown.map(|(_, reply)| sections::claim(reply.engine.name(), &reply.text)).collect()
    }

    /// Makes `card` one at which the run's change can be reviewed part by part.
    pub(crate) fn open_to_review(&self, mut card: Card) -> Card {
        let Some(whole) = self.tree.change() else { return card };
        let since = self
            .review
            .revision
            .as_ref()
            .map(|it| Span { from: it.from.clone(), to: whole.to.clone() });
        card.since = since.filter(|it| {
            it.moved() && it.trees() != whole.trees() && card.diff.as_ref() == Some(&whole)
        });
        card.choices.push(Choice::other(Word::Drop, "take back one file, or the hunk at one line"));
        let comments = &self.review.comments;
        let Some(revise) = card.choices.iter_mut().find(|it| it.word == Word::Revise) else {
            return card;
        };
        if !comments.is_empty() {
            revise.help = format!("send it back with your {}", count(comments.len(), "comment"));
            (revise.draft, revise.likely) = ("See my comments.".into(), true);
            let heading = "Your comments, which are not sent until you say `revise`";
            card.sections.insert(0, Section::new(heading, Tone::Warning, comment_lines(comments)));
        }
        card.choices.push(Choice::other(Word::Comment, "comment on a line, for the next `revise`"));
        card
    }

    /// What stands beside the lines of the run's change.
    pub(crate) fn annotations(&self) -> Vec<Annotation> {
        let at = |path: &str, line: Option<u32>, tone, lines| Annotation {
            path: path.into(),
            line,
            side: Side::New,
            tone,
            lines,
        };
        let flags = self.tree.flags.iter().map(|flag| {
            let was_removed =
                matches!(flag.kind, FlagKind::TestDeleted | FlagKind::AssertionRemoved);
            let side = if was_removed { Side::Old } else { Side::New };
            Annotation {
                side,
                ..at(&flag.path, flag.line, Tone::Warning, vec![flag.message.clone()])
            }
        });
        // The other concerns are about tests, where the flags already stand.
        let concerns = self.evidence().into_iter().flat_map(|it| &it.concerns);
        let concerns = concerns.filter(|it| it.kind == ConcernKind::SpecialCase);
        let concerns = concerns.filter_map(|it| {
            Some(at(it.path.as_ref()?, it.line, Tone::Warning, vec![it.message.clone()]))
        });
        let findings = self.findings.outstanding().into_iter().filter_map(|it| {
            let line = it.remark.line.and_then(|line| line.try_into().ok());
            Some(at(it.remark.file.as_ref()?, line, Tone::Warning, it.in_full()))
        });
        let spare =
            self.probe().into_iter().flat_map(|it| &it.hunks).filter(|it| it.needed == Some(false));
        let spare = spare.map(|it| {
            at(&it.path, Some(it.line), Tone::Plain, vec!["No test needs this hunk.".into()])
        });
        let comments = self.review.comments.iter().map(|it| {
            at(
                &it.path,
                it.line,
                Tone::Plain,
                format!("You: {}", it.comment).lines().map(Into::into).collect(),
            )
        });
        flags.chain(concerns).chain(findings).chain(spare).chain(comments).collect()
    }

    /// What `drop TYPED` does, to a person who was looking at `change`.
    pub(crate) fn drop_of(&self, typed: &str, change: Span) -> Effect {
        let spans = self.tree.own_spans();
        Effect::Drop { part: Pointer { typed: typed.into(), change }, spans }
    }
}

fn comment_lines(comments: &[Part]) -> impl Iterator<Item = String> {
    comments.iter().map(|part| format!("{part} {}", safe_line(&part.comment.replace('\n', " "))))
}

impl Scope<'_> {
    /// Carries out the `drop` or the `comment` that answered the last card.
    pub(crate) fn act_on_a_part(self, said: &Said) -> Go<Decision> {
        let (Some(change), Some((card, _))) =
            (self.record.review.shown.clone(), &self.record.answered)
        else {
            return Err(self.mismatch(Key::Part));
        };
        let (effect, authority) = match said.word {
            Word::Drop => (self.record.drop_of(&said.text, change), Authority::Card(*card)),
            _ => (Effect::Quote(Pointer { typed: said.text.clone(), change }), Authority::Observe),
        };
        let outcome =
            self.outcome(Key::Part, || Ok(Request::new(said.word.spelling(), effect, authority)))?;
        if said.word == Word::Drop {
            self.survey(&Key::Part.then(Key::Look), Cause::Undo)?;
        }
        Ok(match outcome {
            Outcome::Located(part) => Decision::ActedOn(part.clone()),
            Outcome::Failed(why) => Decision::Refused(format!("{why}.")),
            _ => Decision::Refused("That was interrupted. Try again.".into()),
        })
    }
}

impl Prompt {
    /// Tells a builder what a person said of single parts of its work.
    pub(crate) fn pass_on_the_review(&mut self, record: &RunRecord) {
        let listed = |parts: &[Part]| {
            let whole = |part: &Part| {
                let code = if part.code.is_empty() { String::new() } else { fenced(&part.code) };
                format!("{}\n{code}", format!("{part} {}", part.comment).trim_end())
                    .trim_end()
                    .to_owned()
            };
            parts.iter().map(whole).collect::<Vec<_>>().join("\n\n")
        };
        self.say(
            "The developer's comments, each with the code as it then was",
            &listed(record.review.comments_to_act_on()),
        );
        self.say(
            "The developer dropped these changes. Do not bring them back",
            &listed(&record.review.dropped),
        );
    }
}
