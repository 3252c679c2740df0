//! Many runs at once: what the inbox shows of each, and what a person can do with them.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;

use super::{FrontEnd, Port, format};
use crate::protocol::Glance;

/// The runs behind an inbox, whichever front end shows it.
pub(crate) trait Runs: Send + Sync {
    fn list(&self) -> Listing;

    /// Shows a live run on a front end, until the run ends or the person leaves.
    fn attach(&self, id: &str, open: &dyn Fn(Port) -> Result<Arc<dyn FrontEnd>>) -> Result<()>;

    /// What `show` prints.
    fn describe(&self, id: &str) -> Result<String>;

    /// Says what came of it. `id` is empty for a new task.
    fn act(&self, act: Act, id: &str, text: &str) -> Result<String>;
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Act {
    Start,
    Resume,
    FollowUp,
    Stop,
    Discard,
}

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

#[derive(Clone, Debug, Hash, PartialEq)]
pub(crate) struct RunRow {
    /// Empty for a ticket that has no run yet.
    pub(crate) id: String,
    pub(crate) activity: Activity,
    pub(crate) place: String,
    pub(crate) task: String,
    /// What it asks, what it is doing, or how it ended.
    pub(crate) why: String,
    pub(crate) figures: String,
    pub(crate) age: String,
    pub(crate) acts: Vec<Act>,
}

/// In the order of the list.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Activity {
    /// A card is open.
    Waiting,
    /// It paused, failed or was killed.
    Stuck,
    Working,
    NotStarted,
    /// The person stopped it.
    Stopped,
    Done,
}

pub(crate) const HOW_TO_BEGIN: [&str; 4] = [
    "There are no runs yet.",
    "In a git repository, type a task below, such as: Fix the cart total.",
    "`dev-agent demo` shows a sample run, with no agent and no key.",
    "`dev-agent doctor` checks your set-up, and `dev-agent --help` lists the commands.",
];

impl Activity {
    pub(crate) fn is_live(self) -> bool {
        matches!(self, Self::Waiting | Self::Working)
    }

    pub(crate) fn symbol(self) -> char {
        match self {
            Self::Waiting => '!',
            Self::Stuck => '✗',
            Self::Working => '▸',
            Self::NotStarted => '○',
            Self::Stopped => '–',
            Self::Done => '✓',
        }
    }
}

impl Act {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Resume => "resume",
            Self::FollowUp => "follow up",
            Self::Stop => "stop",
            Self::Discard => "discard",
        }
    }
}

/// Such as `proven +41 −3`.
pub(crate) fn figures(Glance { verdict, added, removed, .. }: &Glance) -> String {
    let counts = (added + removed > 0).then(|| format!("+{added} −{removed}"));
    verdict.map(|it| it.name().to_owned()).into_iter().chain(counts).collect::<Vec<_>>().join(" ")
}

/// The totals of `rows`, and what today's runs have cost.
pub(crate) fn totals(rows: &[RunRow], usd_today: f64) -> Vec<String> {
    let count = |activity| {
        Some(rows.iter().filter(|row| row.activity == activity).count()).filter(|it| *it > 0)
    };
    let totals = [
        count(Activity::Waiting)
            .map(|it| format!("{it} {} you", if it == 1 { "needs" } else { "need" })),
        count(Activity::Stuck).map(|it| format!("{it} stuck")),
        count(Activity::Working).map(|it| format!("{it} working")),
        (usd_today > 0.0).then(|| format!("{} today", format::cost(usd_today))),
    ];
    totals.into_iter().flatten().collect()
}
