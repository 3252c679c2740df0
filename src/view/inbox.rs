//! Many runs at once: what the inbox shows of each, and what a person can do with them.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;

use super::{FrontEnd, Port, format};
use crate::protocol::{Glance, Span};

/// The runs behind an inbox, whichever front end shows it.
pub(crate) trait Runs: Send + Sync {
    /// The tasks as they stand now.
    fn list(&self) -> Listing;

    /// Shows a live run on a front end, until the run ends or the person leaves.
    fn attach(&self, id: &str, open: &dyn Fn(Port) -> Result<Arc<dyn FrontEnd>>) -> Result<()>;

    /// What `show` prints.
    fn describe(&self, id: &str) -> Result<String>;

    /// The change of a run that has ended, with a port that serves only to read it.
    fn change(&self, id: &str) -> Result<Option<(Port, Span)>>;

    /// Carries out `act`, and says what came of it. `id` is empty for a new task.
    fn act(&self, act: Act, id: &str, text: &str) -> Result<String>;
}

/// Something that a person can do with a task from the inbox.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Act {
    Start,
    Resume,
    /// In place of `Resume`, for a run that has lost its work.
    #[strum(serialize = "start again")]
    StartAgain,
    #[strum(serialize = "follow up")]
    FollowUp,
    Stop,
    Discard,
    /// Takes a discard back.
    #[strum(serialize = "bring back")]
    BringBack,
}

/// Everything that the inbox, or a backlog's list, shows at one moment.
#[derive(Clone, Debug, Default, Hash, PartialEq)]
pub(crate) struct Listing {
    pub(crate) title: String,
    /// Such as `2 need you`.
    pub(crate) totals: Vec<String>,
    /// Those that need the person come first.
    pub(crate) rows: Vec<RunRow>,
    /// The repository that a new task would be for.
    pub(crate) here: Option<PathBuf>,
}

/// One task in a listing.
#[derive(Clone, Debug, Hash, PartialEq)]
pub(crate) struct RunRow {
    /// What an act names it by. That is the id of the run that speaks for it, once it has one.
    pub(crate) id: String,
    /// Its other runs.
    pub(crate) earlier_runs: Vec<String>,
    pub(crate) activity: Activity,
    pub(crate) place: String,
    pub(crate) task: String,
    /// What it asks, what it is doing, or how it ended.
    pub(crate) why: String,
    pub(crate) figures: String,
    pub(crate) age: String,
    pub(crate) acts: Vec<Act>,
}

impl RunRow {
    /// The id of its run, unless it is a ticket that has none.
    pub(crate) fn run(&self) -> Option<&str> {
        let has_one = self.activity != Activity::NotStarted && !self.id.is_empty();
        has_one.then_some(&self.id)
    }
}

/// What state a task is in. The variants are in the order of the list.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Activity {
    /// A card is open.
    Waiting,
    /// It paused, failed or was killed.
    Stuck,
    /// Its process is stopped, as by Ctrl-Z.
    Suspended,
    Working,
    NotStarted,
    /// The person stopped it.
    Stopped,
    Done,
    /// It was accepted with a doubt, or with no check.
    Doubtful,
    /// It ended and left nothing, since it was undone or landed no change.
    Empty,
}

/// What an empty inbox shows.
pub(crate) const HOW_TO_BEGIN: [&str; 4] = [
    "There are no runs yet.",
    "In a git repository, type a task below, such as: Fix the cart total.",
    "`dev-agent demo` shows a sample run, with no agent and no key.",
    "`dev-agent doctor` checks your set-up, and `dev-agent --help` lists the commands.",
];

impl Activity {
    /// Whether the task has a running process that a front end can attach to.
    pub(crate) fn is_live(self) -> bool {
        matches!(self, Self::Waiting | Self::Working)
    }

    /// Its place in the list, where all that is over stands together.
    pub(crate) fn rank(self) -> Self {
        self.min(Self::Done)
    }

    /// The character that stands before the task in a list.
    pub(crate) fn symbol(self) -> char {
        match self {
            Self::Waiting => '!',
            Self::Stuck => '✗',
            Self::Working => '▸',
            Self::NotStarted => '○',
            Self::Suspended => '‖',
            Self::Stopped | Self::Empty => '–',
            Self::Doubtful => '?',
            Self::Done => '✓',
        }
    }
}

impl Act {
    /// The act in the words that a person reads, such as `follow up`.
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// What some runs have cost.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    usd: f64,
    /// Those of the agents that report no price.
    tokens: u64,
}

impl Cost {
    /// Adds up the cost of `runs`.
    pub(crate) fn of<'a>(runs: impl Iterator<Item = &'a Glance>) -> Self {
        let mut cost = Self::default();
        for glance in runs {
            cost.usd += glance.cost_usd.unwrap_or_default();
            cost.tokens = cost.tokens.saturating_add(glance.unpriced_tokens);
        }
        cost
    }

    /// Such as `$4.10 and 310k tokens`, or nothing if nothing was reported.
    fn words(self) -> Option<String> {
        let mut parts = Vec::new();
        if self.usd > 0.0 {
            parts.push(format::cost(self.usd));
        }
        match self.tokens {
            0 => {}
            few @ ..10_000 => parts.push(format!("{few} tokens")),
            many => parts.push(format!("{}k tokens", many / 1000)),
        }
        if parts.is_empty() { None } else { Some(parts.join(" and ")) }
    }
}

/// A task's verdict, size and cost, such as `proven +41 −3 $0.42`.
pub(crate) fn figures(result: Option<&Glance>, cost: Cost) -> String {
    let mut parts = Vec::new();
    if let Some(Glance { verdict, added, removed, .. }) = result {
        if let Some(verdict) = verdict {
            parts.push(verdict.name().to_owned());
        }
        if added + removed > 0 {
            parts.push(format!("+{added} −{removed}"));
        }
    }
    parts.extend(cost.words());
    parts.join(" ")
}

/// The totals of `rows`, and what today's runs have cost.
pub(crate) fn totals(rows: &[RunRow], today: Cost) -> Vec<String> {
    let mut totals = Vec::new();
    for (activity, one, many) in [
        (Activity::Waiting, "needs you", "need you"),
        (Activity::Stuck, "stuck", "stuck"),
        (Activity::Suspended, "suspended", "suspended"),
        (Activity::Working, "working", "working"),
        (Activity::NotStarted, "not started", "not started"),
    ] {
        match rows.iter().filter(|row| row.activity == activity).count() {
            0 => {}
            1 => totals.push(format!("1 {one}")),
            count => totals.push(format!("{count} {many}")),
        }
    }
    if let Some(cost) = today.words() {
        totals.push(format!("{cost} today"));
    }
    totals
}
