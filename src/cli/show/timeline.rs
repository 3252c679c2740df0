//! A run as a list of what happened: each answer, each effect, and each change to the tree.

use std::collections::HashMap;

use serde::Serialize;

use crate::core::RunRecord;
use crate::protocol::{
    Allow, Authority, Card, Cause, Decision, Effect, Event, Landing, Outcome, Reply, Request,
    Silence, Survey, Usage, Word,
};
use crate::run::journal::Journal;
use crate::text::{count, first_line};
use crate::view::format;

const DETAIL_LIMIT: usize = 200;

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

pub(super) fn of(journal: &Journal, record: &RunRecord, is_live: bool) -> Vec<Step> {
    let place = format!(" in {}", journal.setup.repo.display());
    let (mut steps, mut cards) = (Vec::new(), HashMap::<_, &Card>::new());
    let (mut surveys, mut open) = (HashMap::new(), HashMap::new());
    for entry in &journal.entries {
        let step = |kind, subject: &str, detail: &str| Step::new(entry.ms, kind, subject, detail);
        match &entry.event {
            Event::Resumed(_) => steps.push(step(Kind::Run, "run", "resumed")),
            Event::Decided(Decision::FellBack(seat)) => {
                steps.push(step(Kind::Run, seat, "its fallback engine takes over at a usage limit"))
            }
            Event::Started(_) | Event::Decided(_) => {}
            Event::Told(note) => steps.push(step(Kind::Answer, "note", note)),
            Event::Signalled(signal) => {
                steps.push(step(Kind::Run, "signal", &format!("{signal:?}").to_lowercase()))
            }
            Event::Closed(ending) => steps.push(step(Kind::Run, "run", ending.status.name())),
            Event::Asked(id, card) => drop(cards.insert(id, card)),
            Event::Answered(id, reply) => {
                let title = cards.remove(id).map_or("", |card| &card.title);
                steps.push(step(Kind::Answer, title.trim_end_matches(&place), &answer(reply)));
            }
            Event::Began(id, Request { effect: Effect::Survey(survey), .. }) => {
                surveys.insert(id, survey.cause);
            }
            Event::Began(
                _,
                Request { effect: Effect::Fingerprint(_) | Effect::Keep { .. }, .. }
                | Request { authority: Authority::Worktree, .. },
            ) => {}
            Event::Began(id, request) => {
                open.insert(id, (steps.len(), &request.effect));
                let begun = step(
                    Kind::Effect,
                    &request.label,
                    if is_live { "running" } else { "interrupted" },
                );
                steps.push(Step { authority: authority(request.authority), ..begun });
            }
            Event::Ended(id, outcome) => match (open.remove(id), outcome) {
                (Some((at, effect)), _) => {
                    let used = record.spend.by_call.get(id).copied();
                    steps[at].detail = first_line(&result(effect, outcome, used), DETAIL_LIMIT);
                    let took = entry.ms.saturating_sub(steps[at].at_ms);
                    steps[at].duration_ms = (*outcome != Outcome::Interrupted).then_some(took);
                }
                (None, Outcome::Surveyed(survey)) => {
                    let news = news(surveys.remove(id).unwrap_or(Cause::Outside), survey);
                    steps.extend(news.map(|detail| step(Kind::Tree, "tree", &detail)));
                }
                (None, Outcome::Failed(message)) => steps.push(step(Kind::Tree, "tree", message)),
                (None, Outcome::Obstructed(obstacle)) => {
                    steps.push(step(Kind::Tree, "tree", &obstacle.reason))
                }
                (None, _) => {}
            },
        }
    }
    steps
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

/// `used` is a call's own share of what its session has used.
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

fn news(cause: Cause, survey: &Survey) -> impl Iterator<Item = String> {
    let who = match cause {
        Cause::Outside => "somebody else",
        Cause::Worker => "the worker",
        Cause::Unwatched => "the worker or somebody else",
        Cause::Check => "a check",
        Cause::Install => "the install",
        Cause::Undo => "undo",
    };
    let latest = &survey.latest;
    let paths = format::some_of(latest.paths(), latest.total_files);
    let change = (latest.total_files > 0)
        .then(|| format!("{who} changed {}: {paths}", format::changes(latest)));
    change.into_iter().chain(survey.head_moved.clone())
}
