//! What a yes sends to a remote, in words. They are written from the proposal that the gate holds
//! the run to.

use super::format;
use crate::protocol::*;
use crate::text::{count, first_line, safe_line};

const LISTED: usize = 10;

/// Where it goes, and then its text.
pub(super) fn proposal_sections(Proposal { route, purpose, body }: &Proposal) -> [Section; 2] {
    let Route { push, head, target, base } = route;
    let repository = match &target.repository {
        Some(repository) => repository.to_string(),
        None => format!(
            "{}, which is not on a forge that dev-agent knows, so it only pushes",
            target.address
        ),
    };
    let mut lines = vec![
        format!("Remote:     {} ({})", push.name, push.address),
        format!("Repository: {repository}"),
        format!("Base:       {base}"),
        format!("Branch:     {head}"),
    ];
    let (heading, text) = match purpose {
        Purpose::Describe { title, draft } => {
            lines.push(format!("Title:      {title}"));
            let heading = if *draft {
                "Push, and open a draft pull request"
            } else {
                "Push, and open or update a pull request"
            };
            (heading, "The pull request's description")
        }
        Purpose::Reply { to } => {
            let named = |it: &ReviewComment| {
                format!("Answers:    {} {}: {}", it.author, it.place, first_line(&it.text, 200))
            };
            lines.extend(to.iter().map(named));
            ("Push any new commit to the pull request, and reply", "The reply")
        }
    };
    [
        Section::new(heading, Tone::Plain, lines.iter().map(|it| safe_line(it))),
        Section::quote(text, body),
    ]
}

/// What else goes with the first push, and what follows it.
pub(crate) fn pull_terms_sections(terms: &PullTerms) -> [Section; 2] {
    let heading = format!(
        "The push also takes {} that {} lacks",
        count(terms.carried.len(), "earlier commit"),
        terms.route.base
    );
    let filing = terms
        .filing
        .iter()
        .map(|_| "If the ticket is committed, a second commit moves it to done/.".into());
    [
        Section::new(
            heading,
            Tone::Warning,
            terms.carried.iter().take(LISTED).map(|it| safe_line(it)),
        ),
        Section::new("", Tone::Plain, filing.chain(terms.watch.map(describe_watch))),
    ]
}

pub(crate) fn describe_watch(WatchLimits { rounds, timeout_ms }: WatchLimits) -> String {
    format!(
        "It then waits up to {} for CI, runs a cancelled job again once, and has the builder answer \
         failures and review comments, for up to {}.",
        format::limit(timeout_ms),
        count(rounds as usize, "round")
    )
}

pub(super) fn describe_pull(effect: &PullEffect) -> String {
    match effect {
        PullEffect::Adopt { .. } => "Put the earlier run's change into the worktree.".into(),
        PullEffect::Fetch { route, .. } => {
            format!("Fetch {} from {}.", route.head, route.push.name)
        }
        PullEffect::MoveTo { to, .. } => format!("Move the worktree to {to:.12}."),
        PullEffect::Push { route, commit, .. } => {
            format!("Push {commit:.12} to {} on {}.", route.head, route.push.name)
        }
        PullEffect::Send { .. } => "Send the pull request's text.".into(),
        PullEffect::Watch(request) => format!("Watch pull request #{}.", request.pull),
        PullEffect::Rerun { jobs, .. } => {
            format!("Run {} again.", count(jobs.len(), "cancelled job"))
        }
    }
}
