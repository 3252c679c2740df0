//! A question to a person, and the answer.

use serde::{Deserialize, Serialize};

use super::{Action, Allow, Effect, Plan, Proposal, Slot, Span, TreeId, WorkerCall, is_default};

/// A question to a person, with all that they need to answer it and all that a yes allows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Card {
    /// The title that plain output prints, and that scripts read.
    pub(crate) title: String,
    /// The title in ordinary words, where `title` is an action's name.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) headline: String,
    /// What a yes allows, once each. Front ends draw these, and the gate lets nothing else through.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) runs: Vec<Effect>,
    /// At an agent's question, the call that an answer allows, without its prompt.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) continues: Option<Box<WorkerCall>>,
    /// What a yes allows for the whole of a workflow's run.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) plan: Option<Plan>,
    /// What a yes sends to a remote, with the commit.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) proposal: Option<Box<Proposal>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) slot: Option<Slot>,
    /// The tree that a yes is for. If it has moved by then, the yes is void.
    pub(crate) tree: Option<TreeId>,
    pub(crate) sections: Vec<Section>,
    /// The change that the person should see before answering.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) diff: Option<Span>,
    /// The part of that change which the person has not seen yet. It is shown first.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) since: Option<Span>,
    /// Further terms of a yes, which few people read. Front ends keep them out of the way.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) details: Vec<Section>,
    /// Whether it takes free text and refuses an empty answer.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) needs_text: bool,
    /// Whether no builder runs after it, so that a typed sentence would reach nobody.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) has_no_builder: bool,
    /// How many comments of the person's have not been sent.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) waiting_comments: usize,
    /// The answers on offer, the likely ones first. With none but `stop`, the card takes free text,
    /// which arrives as [`Word::Text`].
    pub(crate) choices: Vec<Choice>,
}

impl Card {
    /// How the title of an obstacle's card starts.
    pub(crate) const OBSTACLE: &str = "WORKTREE";

    /// Returns the title that a person is shown.
    pub(crate) fn heading(&self) -> &str {
        if self.headline.is_empty() { &self.title } else { &self.headline }
    }

    /// Returns the standing approval that would cover all that the card runs. No standing approval
    /// covers accepting the work.
    pub(crate) fn allowed_by(&self) -> Option<Allow> {
        if self.accepts_the_work() {
            return None;
        }
        let allow = self.runs.first()?.allowed_by()?;
        let covers_all = self.runs.iter().all(|effect| effect.allowed_by() == Some(allow));
        covers_all.then_some(allow)
    }

    /// Whether a yes accepts its tree. Such a card runs nothing, but for a proof that is still due.
    pub(crate) fn accepts_the_work(&self) -> bool {
        self.tree.is_some() && self.runs.iter().all(|effect| matches!(effect, Effect::Prove(_)))
    }

    /// Whether it passes on a question of an agent's, which takes free text or `stop`.
    pub(crate) fn asks_an_agents_question(&self) -> bool {
        self.offers(Word::Text) && self.offers(Word::Stop)
    }

    /// Whether it asks what to do because the worktree could not be made, or could not be exchanged
    /// with the checkout.
    pub(crate) fn is_about_an_obstacle(&self) -> bool {
        self.title.starts_with(Self::OBSTACLE)
    }

    /// Whether a sentence that is typed here goes to the agent.
    pub(crate) fn takes_a_message(&self) -> bool {
        !self.offers(Word::Text) && (self.offers(Word::Revise) || !self.has_no_builder)
    }

    /// Whether `word` would end the review with the person's comments unsent.
    pub(crate) fn passes_over_comments(&self, word: Word) -> bool {
        let accepts = word == Word::Accept || (word.is_yes() && self.accepts_the_work());
        accepts && self.waiting_comments > 0
    }

    /// Returns the diff to show first: what is new to the person, or else the whole change.
    pub(crate) fn first_diff(&self) -> Option<&Span> {
        self.since.as_ref().or(self.diff.as_ref())
    }

    /// Finds the card's choice for `word`.
    pub(crate) fn choice(&self, word: Word) -> Option<&Choice> {
        self.choices.iter().find(|choice| choice.word == word)
    }

    /// Whether `word` is a valid answer to this card.
    pub(crate) fn offers(&self, word: Word) -> bool {
        match word {
            Word::Text => self.choices.iter().all(|choice| choice.word == Word::Stop),
            _ => self.choice(word).is_some(),
        }
    }
}

/// Lines under a heading, which may be empty. They can hold outside text, so draw them safely.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Section {
    pub(crate) heading: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) tone: Tone,
    pub(crate) lines: Vec<String>,
    /// Its lines are an agent's Markdown, which a screen or a page renders.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_markdown: bool,
}

impl Section {
    pub(crate) fn new(
        heading: impl Into<String>,
        tone: Tone,
        lines: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        let lines = lines.into_iter().map(Into::into).collect();
        Self { heading: heading.into(), tone, lines, is_markdown: false }
    }

    /// Makes a section of text that somebody else wrote.
    pub(crate) fn quote(heading: impl Into<String>, text: &str) -> Self {
        Self::new(heading, Tone::Quoted, text.lines())
    }

    /// Makes a section of the Markdown that an agent wrote for a person.
    pub(crate) fn reply(heading: impl Into<String>, markdown: &str) -> Self {
        Self { is_markdown: true, ..Self::quote(heading, markdown) }
    }
}

/// What kind of news a section holds, which decides how it is drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Tone {
    #[default]
    Plain,
    Good,
    Warning,
    Bad,
    Quiet,
    /// Outside text, set apart so that it cannot pose as ours.
    Quoted,
}

/// One answer that a card offers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Choice {
    pub(crate) word: Word,
    /// What it does at this card.
    pub(crate) help: String,
    /// What a button for it says at this card, where the word's usual label would mislead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) label: Option<String>,
    /// Whether it is one of the likely answers, which are always in sight.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) likely: bool,
    /// The text that the answer starts from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) draft: String,
    /// The names that the answer's text can start with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) options: Vec<String>,
}

impl Choice {
    /// Makes a choice that is always in sight.
    pub(crate) fn likely(word: Word, help: impl Into<String>) -> Self {
        Self { likely: true, ..Self::other(word, help) }
    }

    /// Makes a choice that is listed under `more…`.
    pub(crate) fn other(word: Word, help: impl Into<String>) -> Self {
        Self {
            word,
            help: help.into(),
            label: None,
            likely: false,
            draft: String::new(),
            options: Vec::new(),
        }
    }

    /// Gives the choice's button a label other than the word's usual one.
    pub(crate) fn labelled(self, label: &str) -> Self {
        Self { label: Some(label.to_owned()), ..self }
    }
}

/// What a person can say at a card. `core::words` has each word's spelling and meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Word {
    Approve,
    /// Approves this card, and its kind of step in this repository from now on.
    Always,
    Reject,
    Stop,
    Continue,
    Revise,
    Edit,
    Undo,
    Rerun,
    Baseline,
    Waive,
    Check,
    Allow,
    Extend,
    Message,
    Probe,
    Worker,
    LetTest,
    Accept,
    Drop,
    Comment,
    Reword,
    Uncomment,
    Lift,
    Pass,
    Title,
    Body,
    Apply,
    Discard,
    InPlace,
    Known,
    Challenge,
    Dismiss,
    /// Calls the agent, where its engine has no action of its own name.
    Call,
    Action(Action),
    Text,
}

impl Word {
    /// Whether it approves what its card showed. A yes is void if the card's tree has moved.
    pub(crate) fn is_yes(self) -> bool {
        matches!(self, Self::Approve | Self::Always)
    }

    /// Returns the step loop's action that this word chooses, if it chooses one.
    pub(crate) fn action(self) -> Option<Action> {
        match self {
            Self::Action(action) => Some(action),
            Self::Call => Some(Action::CallCodex),
            _ => None,
        }
    }

    /// Whether it is about one part of the change, so that the review goes on where it was.
    pub(crate) fn is_about_a_part(self) -> bool {
        matches!(self, Self::Drop | Self::Comment | Self::Reword | Self::Uncomment)
    }

    /// Whether it holds only for the tree that its card showed.
    pub(crate) fn is_for_one_tree(self) -> bool {
        self.is_yes() || self == Self::Accept
    }
}

/// A word that the card offered, and whatever followed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Said {
    pub(crate) word: Word,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) text: String,
}

impl From<Word> for Said {
    fn from(word: Word) -> Self {
        Self { word, text: String::new() }
    }
}

/// How a card was closed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reply {
    Said(Said),
    /// A yes that came after the card's tree had moved.
    Void,
    Unanswered(Silence),
    /// The run was signalled or killed while the card was open.
    Withdrawn,
}

impl Reply {
    /// Whether the person approved what the card showed.
    pub(crate) fn is_yes(&self) -> bool {
        matches!(self, Self::Said(said) if said.word.is_yes())
    }

    /// Whether the person's answer holds only for the tree that the card showed.
    pub(crate) fn is_for_one_tree(&self) -> bool {
        matches!(self, Self::Said(said) if said.word.is_for_one_tree())
    }
}

/// Why a card got no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Silence {
    #[serde(rename = "input_closed")]
    Closed,
    #[serde(rename = "input_timeout")]
    Timeout,
    #[serde(rename = "input_cancelled")]
    Cancelled,
}
