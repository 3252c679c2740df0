//! The one table of a card's words.

use super::context::{Context, Errand, Occasion};
use super::{challenge, comments, errands, terms};
use crate::core::record::RunRecord;
use crate::protocol::{Action, Choice, Decision, Word};

/// The words that both drivers share, in the order in which a card lists them.
const SHARED: [Word; 19] = [
    Word::Allow,
    Word::InPlace,
    Word::Dismiss,
    Word::Challenge,
    Word::Undo,
    Word::Probe,
    Word::Rerun,
    Word::Baseline,
    Word::Known,
    Word::Waive,
    Word::Check,
    Word::Accept,
    Word::LetTest,
    Word::Worker,
    Word::Drop,
    Word::Comment,
    Word::Reword,
    Word::Uncomment,
    Word::Lift,
];

/// The words that a driver offers, and the step loop's actions.
const OWN: [Word; 24] = [
    Word::Approve,
    Word::Always,
    Word::Reject,
    Word::Stop,
    Word::Continue,
    Word::Revise,
    Word::Edit,
    Word::Extend,
    Word::Message,
    Word::Title,
    Word::Body,
    Word::Apply,
    Word::Discard,
    Word::Pass,
    Word::Call,
    Word::Action(Action::SearchRepo),
    Word::Action(Action::ReadFile),
    Word::Action(Action::ReadIssue),
    Word::Action(Action::RunCommand),
    Word::Action(Action::RunTests),
    Word::Action(Action::CallCodex),
    Word::Action(Action::CallClaude),
    Word::Action(Action::AskUser),
    Word::Action(Action::Finish),
];

/// Lists every word that a person can type.
pub(super) fn all_words() -> impl Iterator<Item = Word> {
    OWN.into_iter().chain(SHARED)
}

/// What may follow a word, and what to call it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Argument {
    None,
    Optional(&'static str),
    Required(&'static str),
}

/// What a word does with the text that follows it.
#[derive(Clone, Copy)]
pub(crate) enum Act {
    /// It answers the card's own question, so the card's driver knows what it means.
    Answer,
    /// It changes the run's terms, and the card is shown again.
    Decide(fn(&RunRecord, &str) -> Decision),
    /// It has something run, and the card is shown again. An error is why nothing can be.
    Run(fn(&RunRecord, &str) -> Result<Errand, String>),
    /// It points at a part of the change, which must first be found.
    Point,
}

/// All that is known of one word: how it is typed, when it is offered, and what it does.
struct Row {
    spelling: &'static str,
    other_spellings: Vec<&'static str>,
    argument: Argument,
    /// Its choice, where a card offers it. A driver offers the words that have none.
    offer: Option<fn(&Context<'_>) -> Option<Choice>>,
    act: Act,
}

fn row(word: Word) -> Row {
    use Act::{Answer, Decide, Point, Run};
    match word {
        Word::Approve => Row::new("approve").also(&["a"]),
        Word::Always => Row::new("always"),
        Word::Reject => Row::new("reject").also(&["r"]).may_take("REASON"),
        Word::Stop => Row::new("stop").also(&["s", "quit"]),
        Word::Continue => Row::new("continue"),
        Word::Revise => Row::new("revise").takes("NOTE"),
        Word::Edit => Row::new("edit").takes("INSTRUCTION"),
        Word::Extend => Row::new("extend"),
        Word::Message => Row::new("message").takes("TEXT"),
        Word::Title => Row::new("title").takes("TEXT"),
        Word::Body => Row::new("body").takes("TEXT"),
        Word::Apply => Row::new("apply"),
        Word::Discard => Row::new("discard"),
        Word::Pass => Row::new("pass").may_take("AUTHOR"),
        Word::Text => Row::new("text"),
        Word::Action(action) => Row::new(action.short_name()).also(&[action.name()]),
        Word::Call => {
            Row::new("call").also(&[Action::CallCodex.short_name(), Action::CallCodex.name()])
        }

        Word::Undo => Row::new("undo").shared(errands::offer_undo, Run(errands::undo)),
        Word::Probe => Row::new("probe").shared(errands::offer_probe, Run(errands::probe)),
        Word::Challenge => Row::new("challenge")
            .may_take("AGENT")
            .shared(challenge::offer_challenge, Run(challenge::challenge)),
        Word::Dismiss => Row::new("dismiss")
            .may_take("TEST")
            .shared(challenge::offer_dismiss, Decide(challenge::dismiss)),
        Word::Rerun => Row::new("rerun").shared(errands::offer_rerun, Run(errands::rerun)),
        Word::Baseline => Row::new("baseline")
            .may_take("CHECK")
            .shared(errands::offer_baseline, Run(errands::baseline)),
        Word::Waive => {
            Row::new("waive").takes("CHECK REASON").shared(terms::offer_waive, Decide(terms::waive))
        }
        Word::Check => {
            Row::new("check").takes("COMMAND").shared(terms::offer_check, Decide(terms::check))
        }
        Word::Allow => {
            Row::new("allow").takes("PATH|NAME").shared(terms::offer_allow, Decide(terms::allow))
        }
        Word::InPlace => {
            Row::new("in-place").shared(terms::offer_in_place, Decide(|_, _| Decision::WentInPlace))
        }
        Word::Known => {
            Row::new("known").shared(terms::offer_known, Decide(|_, _| Decision::KnownFailures))
        }
        Word::Accept => Row::new("accept").takes("REASON").shared(terms::offer_accept, Answer),
        Word::LetTest => {
            Row::new("let-test").shared(terms::offer_let_test, Decide(terms::let_test))
        }
        Word::Worker => {
            Row::new("worker").takes("AGENT").shared(terms::offer_worker, Decide(terms::worker))
        }
        Word::Drop => Row::new("drop").takes("PATH[:LINE]").shared(errands::offer_drop, Point),
        Word::Comment => {
            Row::new("comment").takes("PATH:LINE TEXT").shared(errands::offer_comment, Point)
        }
        Word::Reword => Row::new("reword")
            .takes("NUMBER TEXT")
            .shared(comments::offer_reword, Decide(comments::reword)),
        Word::Uncomment => Row::new("uncomment")
            .takes("NUMBER")
            .shared(comments::offer_uncomment, Decide(comments::uncomment)),
        Word::Lift => {
            Row::new("lift").takes("PATH").shared(comments::offer_lift, Decide(comments::lift))
        }
    }
}

impl Row {
    fn new(spelling: &'static str) -> Self {
        Self {
            spelling,
            other_spellings: Vec::new(),
            argument: Argument::None,
            offer: None,
            act: Act::Answer,
        }
    }

    fn also(self, spellings: &[&'static str]) -> Self {
        Self { other_spellings: spellings.to_vec(), ..self }
    }

    fn takes(self, name: &'static str) -> Self {
        Self { argument: Argument::Required(name), ..self }
    }

    fn may_take(self, name: &'static str) -> Self {
        Self { argument: Argument::Optional(name), ..self }
    }

    fn shared(self, offer: fn(&Context<'_>) -> Option<Choice>, act: Act) -> Self {
        Self { offer: Some(offer), act, ..self }
    }
}

/// Adds the shared words that make sense now to a card's own `choices`.
pub(crate) fn offer(record: &RunRecord, occasion: Occasion, choices: &mut Vec<Choice>) {
    let words: &[Word] = match occasion {
        _ if record.turns.is_read_only || record.turns.is_planning => &[Word::Worker],
        _ if record.tree.is_unreadable => &[],
        Occasion::Plan => &[Word::LetTest, Word::Worker],
        Occasion::Proposal => &[Word::Allow, Word::Rerun, Word::Accept],
        Occasion::Refusal => &[Word::Allow, Word::Waive],
        Occasion::Step | Occasion::Stuck | Occasion::Review => &SHARED,
    };
    let can_revise = choices.iter().any(|choice| choice.word == Word::Revise);
    let context = Context { record, occasion, can_revise };
    for word in words {
        if let Some(offer) = row(*word).offer {
            choices.extend(offer(&context));
        }
    }
}

/// Returns what `word` does.
pub(crate) fn act_of(word: Word) -> Act {
    row(word).act
}

impl Word {
    /// Returns how the word is written among the choices.
    pub(crate) fn spelling(self) -> &'static str {
        row(self).spelling
    }

    /// Returns what a button for the word says.
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Approve => "Approve",
            Self::Always => "Always allow this",
            Self::Reject => "Reject",
            Self::Stop => "Stop",
            Self::Continue => "Try again",
            Self::Revise => "Send it back",
            Self::Edit => "Reword the task",
            Self::Undo => "Undo",
            Self::Rerun => "Run the checks again",
            Self::Baseline => "Try the old code",
            Self::Waive => "Waive a check",
            Self::Check => "Add a check",
            Self::Allow => "Allow a path or variable",
            Self::Extend => "Allow more steps",
            Self::Message => "Change the commit message",
            Self::Probe => "Find untested hunks",
            Self::Worker => "Change the agent",
            Self::LetTest => "Let it run the checks",
            Self::Accept => "Accept without proof",
            Self::Drop => "Drop",
            Self::Comment => "Comment",
            Self::Reword => "Edit a comment",
            Self::Uncomment => "Delete a comment",
            Self::Lift => "Allow a dropped change",
            Self::Pass => "Pass them on",
            Self::Title => "Change the title",
            Self::Body => "Change the description",
            Self::Apply => "Apply it",
            Self::Discard => "Discard it",
            Self::InPlace => "Work in the checkout",
            Self::Known => "Ignore old failures",
            Self::Challenge => "Challenge it",
            Self::Dismiss => "Dismiss a test",
            Self::Text => "Send",
            Self::Call => "Call the agent",
            Self::Action(Action::SearchRepo) => "Search",
            Self::Action(Action::ReadFile) => "Read a file",
            Self::Action(Action::ReadIssue) => "Read the issue",
            Self::Action(Action::RunCommand) => "Show git's status",
            Self::Action(Action::RunTests) => "Run the checks",
            Self::Action(Action::CallCodex) => "Call Codex",
            Self::Action(Action::CallClaude) => "Call Claude Code",
            Self::Action(Action::AskUser) => "Add information",
            Self::Action(Action::Finish) => "Finish",
        }
    }

    /// Returns what may follow the word.
    pub(crate) fn argument(self) -> Argument {
        row(self).argument
    }

    /// Returns the word with a placeholder for its argument, such as `reject [REASON]`.
    pub(crate) fn usage(self) -> String {
        match self.argument() {
            Argument::None => self.spelling().to_owned(),
            Argument::Optional(name) => format!("{} [{name}]", self.spelling()),
            Argument::Required(name) => format!("{} {name}", self.spelling()),
        }
    }

    /// Whether `typed` is this word or one of its other spellings, in any case.
    pub(crate) fn is_spelled(self, typed: &str) -> bool {
        let row = row(self);
        row.spelling.eq_ignore_ascii_case(typed)
            || row.other_spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(typed))
    }
}
