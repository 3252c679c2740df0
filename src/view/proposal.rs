//! What a yes sends to a remote, in words. They are written from the proposal that the gate holds
//! the run to.

use super::format;
use crate::protocol::{
    Proposal, PullEffect, PullTerms, Purpose, Route, Section, Tone, WatchLimits,
};
use crate::text::{count, first_line, safe_line};

const COMMITS_LISTED: usize = 10;

/// One section for where a proposal goes, and one for its text.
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
            for comment in to {
                let opening = first_line(&comment.text, 200);
                lines.push(format!("Answers:    {} {}: {opening}", comment.author, comment.place));
            }
            ("Push any new commit to the pull request, and reply", "The reply")
        }
    };
    [
        Section::new(heading, Tone::Plain, lines.iter().map(|line| safe_line(line))),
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
    let commits = terms.carried.iter().take(COMMITS_LISTED).map(|commit| safe_line(commit));

    let mut afterwards = Vec::new();
    if terms.filing.is_some() {
        afterwards.push("If the ticket is committed, a second commit moves it to done/.".into());
    }
    if let Some(limits) = terms.watch {
        afterwards.push(describe_watch(limits));
    }
    [Section::new(heading, Tone::Warning, commits), Section::new("", Tone::Plain, afterwards)]
}

/// What a run does while it watches its pull request, and for how long.
pub(crate) fn describe_watch(WatchLimits { rounds, timeout_ms }: WatchLimits) -> String {
    format!(
        "It then waits up to {} for CI, and reruns a cancelled job once. The agent answers \
         failures and review comments for up to {}.",
        format::limit(timeout_ms),
        count(rounds as usize, "round")
    )
}

/// What one of a pull request's effects does, in a sentence.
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
