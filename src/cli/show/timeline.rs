//! A run as a list of what happened: each answer, each effect, and each change to the tree.

use std::collections::HashMap;

use serde::Serialize;

use crate::core::RunRecord;
use crate::protocol::{
    Allow, Authority, Card, Cause, Decision, Effect, Entry, Event, Id, Landing, Outcome, Reply,
    Request, Silence, Survey, Usage, Word,
};
use crate::run::journal::Journal;
use crate::text::{count, first_line};
use crate::view::format;

const DETAIL_LIMIT: usize = 200;

/// One line of the timeline.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Step {
    /// On the run's own clock.
    pub(super) at_ms: u64,
    pub(super) kind: Kind,
    pub(super) subject: String,
    pub(super) detail: String,
    /// On whose authority an effect ran, unless it only looked.
    pub(super) authority: Option<&'static str>,
    pub(super) duration_ms: Option<u64>,
}

/// What sort of thing a line is about.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Answer,
    Effect,
    Tree,
    Run,
}

impl Step {
    fn new(at_ms: u64, kind: Kind, subject: &str, detail: &str) -> Self {
        let detail = first_line(detail, DETAIL_LIMIT);
        Self {
            at_ms,
            kind,
            subject: subject.to_owned(),
            detail,
            authority: None,
            duration_ms: None,
        }
    }

    /// The detail for a terminal. JSON keeps its released text, which calls an agent a worker.
    pub(super) fn plain_detail(&self) -> String {
        match self.detail.strip_prefix("the worker ") {
            Some(rest) if self.kind == Kind::Tree => format!("the agent {rest}"),
            _ => self.detail.clone(),
        }
    }

    /// The time taken and the authority, in brackets.
    pub(super) fn aside(&self) -> String {
        let authority = self.authority.map(|authority| match authority {
            "card" => "approved".to_owned(),
            "plan" => "by the plan".to_owned(),
            "protect" => "by `protect`".to_owned(),
            standing => format!("by `--allow {standing}`"),
        });
        let parts: Vec<_> =
            self.duration_ms.map(format::seconds).into_iter().chain(authority).collect();
        if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
    }
}

/// The timeline of the run that has this `journal`.
pub(super) fn of(journal: &Journal, record: &RunRecord, is_live: bool) -> Vec<Step> {
    let mut timeline = Timeline {
        record,
        is_live,
        title_suffix: format!(" in {}", journal.setup.repo.display()),
        steps: Vec::new(),
        open_cards: HashMap::new(),
        open_surveys: HashMap::new(),
        open_effects: HashMap::new(),
    };
    for entry in &journal.entries {
        timeline.add(entry);
    }
    timeline.steps
}

/// A timeline while it is being read from a journal.
struct Timeline<'a> {
    record: &'a RunRecord,
    is_live: bool,
    /// The end of a card's title that names the repository, which the report names once.
    title_suffix: String,
    steps: Vec<Step>,
    open_cards: HashMap<Id, &'a Card>,
    open_surveys: HashMap<Id, Cause>,
    /// Each effect that has not ended yet, with its index in `steps`.
    open_effects: HashMap<Id, (usize, &'a Effect)>,
}

impl<'a> Timeline<'a> {
    fn add(&mut self, entry: &'a Entry) {
        let ms = entry.ms;
        match &entry.event {
            Event::Resumed(_) => self.push(ms, Kind::Run, "run", "resumed"),
            Event::Decided(Decision::FellBack(seat)) => {
                self.push(ms, Kind::Run, seat, "its fallback agent takes over at a usage limit");
            }
            Event::Started(_) | Event::Decided(_) => {}
            Event::Told(note) => self.push(ms, Kind::Answer, "note", note),
            Event::Signalled(signal) => {
                self.push(ms, Kind::Run, "signal", &format!("{signal:?}").to_lowercase());
            }
            Event::Closed(ending) => self.push(ms, Kind::Run, "run", ending.status.name()),
            Event::Asked(id, card) => {
                self.open_cards.insert(*id, card);
            }
            Event::Answered(id, reply) => {
                let title = self.open_cards.remove(id).map_or("", |card| &card.title);
                let title = title.trim_end_matches(&self.title_suffix);
                self.push(ms, Kind::Answer, title, &answer(reply));
            }
            Event::Began(id, request) => self.begin(ms, *id, request),
            Event::Ended(id, outcome) => self.end(ms, *id, outcome),
        }
    }

    fn begin(&mut self, ms: u64, id: Id, request: &'a Request) {
        if let Effect::Survey(survey) = &request.effect {
            self.open_surveys.insert(id, survey.cause);
            return;
        }
        let is_upkeep = matches!(request.effect, Effect::Fingerprint(_) | Effect::Keep { .. })
            || request.authority == Authority::Worktree;
        if is_upkeep {
            return;
        }
        self.open_effects.insert(id, (self.steps.len(), &request.effect));
        let detail = if self.is_live { "running" } else { "interrupted" };
        let mut step = Step::new(ms, Kind::Effect, &request.label, detail);
        step.authority = authority(request.authority);
        self.steps.push(step);
    }

    fn end(&mut self, ms: u64, id: Id, outcome: &Outcome) {
        if let Some((index, effect)) = self.open_effects.remove(&id) {
            let usage = self.record.spend.by_call.get(&id).copied();
            let step = &mut self.steps[index];
            step.detail = first_line(&result(effect, outcome, usage), DETAIL_LIMIT);
            if *outcome != Outcome::Interrupted {
                step.duration_ms = Some(ms.saturating_sub(step.at_ms));
            }
            return;
        }
        match outcome {
            Outcome::Surveyed(survey) => {
                let cause = self.open_surveys.remove(&id).unwrap_or(Cause::Outside);
                for detail in news(cause, survey) {
                    self.push(ms, Kind::Tree, "tree", &detail);
                }
            }
            Outcome::Failed(message) => self.push(ms, Kind::Tree, "tree", message),
            Outcome::Obstructed(obstacle) => self.push(ms, Kind::Tree, "tree", &obstacle.reason),
            _ => {}
        }
    }

    fn push(&mut self, ms: u64, kind: Kind, subject: &str, detail: &str) {
        self.steps.push(Step::new(ms, kind, subject, detail));
    }
}

fn authority(authority: Authority) -> Option<&'static str> {
    match authority {
        Authority::Observe | Authority::Worktree => None,
        Authority::Card(_) => Some("card"),
        Authority::Standing(Allow::Reads) => Some("reads"),
        Authority::Standing(Allow::Checks) => Some("checks"),
        Authority::Protect => Some("protect"),
        Authority::Plan => Some("plan"),
    }
}

fn answer(reply: &Reply) -> String {
    match reply {
        Reply::Said(said) if said.word == Word::Text => said.text.clone(),
        Reply::Said(said) => format!("{} {}", said.word.spelling(), said.text),
        Reply::Void => "an approval that did not count, because the files had changed".into(),
        Reply::Unanswered(Silence::Timeout) => "not answered in time".into(),
        Reply::Unanswered(Silence::Closed | Silence::Cancelled) | Reply::Withdrawn => {
            "not answered".into()
        }
    }
}

/// What came of an effect, in a few words. `used` is a call's own share of what its session has used.
fn result(effect: &Effect, outcome: &Outcome, used: Option<Usage>) -> String {
    match (outcome, effect) {
        (Outcome::Found(hits), _) => count(hits.len(), "file"),
        (Outcome::FoundSoFar(hits), _) => {
            format!("{}, before it stopped at its time limit", count(hits.len(), "file"))
        }
        (Outcome::Read(_), Effect::Read { path }) => path.clone(),
        (Outcome::Located(part), _) => part.to_string(),
        (Outcome::Issue(issue), _) => issue.title.clone(),
        (Outcome::Ran(report), Effect::Install(install)) => {
            format!("{}: {}", install.command, report.exit)
        }
        (Outcome::Proved(evidence), _) => evidence.verdict.name().into(),
        (Outcome::Ran(report), _) => report.exit.to_string(),
        (Outcome::Worked(report), _) => match &report.fault {
            Some(fault) => fault.message.clone(),
            None => format::usage(used.unwrap_or(report.usage)),
        },
        (Outcome::Undone(report), _) => {
            format!("{} put back, {} kept", count(report.restored.len(), "file"), report.kept.len())
        }
        (Outcome::Evaluated(evaluation), _) => format::usage(evaluation.usage),
        (Outcome::NotEvaluated(failure), _) => failure.message.clone(),
        (Outcome::Failed(message), _) => message.clone(),
        (Outcome::Cancelled, _) => "cancelled".into(),
        (Outcome::Interrupted, _) => "interrupted".into(),
        (Outcome::Landed(Landing::Landed { commit, branch }), _) => format!("{commit} on {branch}"),
        (Outcome::Landed(Landing::Merged { base, .. }), _) => format!("merged onto {base}"),
        (Outcome::Done, Effect::Wait(limit)) => format!("{} until {}", limit.words(), limit.until),
        _ => "done".into(),
    }
}

/// A line for the files that a survey found changed, and one if `HEAD` has moved.
fn news(cause: Cause, survey: &Survey) -> Vec<String> {
    let who = match cause {
        Cause::Outside => "somebody else",
        Cause::Worker => "the worker",
        Cause::Unwatched => "the worker or somebody else",
        Cause::Check => "a check",
        Cause::Install => "the install",
        Cause::Undo => "undo",
    };
    let latest = &survey.latest;
    let mut lines = Vec::new();
    if latest.total_files > 0 {
        let paths = format::some_of(latest.paths(), latest.total_files);
        lines.push(format!("{who} changed {}: {paths}", format::changes(latest)));
    }
    lines.extend(survey.head_moved.clone());
    lines
}
