//! From an issue's address to its text.

use anyhow::{Context, ensure};
use reqwest::Url;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::api::{Api, TooLarge, below};
use super::connect::{known, with_a_token};
use crate::config::{ForgeKind, Settings};
use crate::job::Job;
use crate::protocol::{Comment, Issue, IssueRef, Outcome};
use crate::text::file;

/// How many of the newest comments are read. It is also the size of a page.
const MAX_COMMENTS: usize = 30;
const MAX_REPLY_BYTES: usize = 2 << 20;

#[derive(Deserialize)]
struct IssueReply {
    html_url: String,
    title: String,
    body: Option<String>,
    #[serde(default)]
    comments: u64,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct CommentReply {
    user: Option<User>,
    body: Option<String>,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

/// A token is sent only `with_token`, which is what the card said.
pub(crate) fn read(settings: &Settings, issue: &IssueRef, with_token: bool, job: &Job) -> Outcome {
    match fetch(settings, issue, with_token, job) {
        Ok(issue) => Outcome::Issue(issue),
        Err(_) if job.is_cancelled() => Outcome::Cancelled,
        Err(cause) if cause.is::<TooLarge>() => {
            Outcome::Failed(format!("Cannot read {issue}: {cause}; put the issue in the task."))
        }
        Err(cause) => Outcome::Failed(format!("Cannot read {issue}: {cause}.")),
    }
}

fn fetch(
    settings: &Settings,
    issue: &IssueRef,
    with_token: bool,
    job: &Job,
) -> anyhow::Result<Issue> {
    let (mut access, masker) = (known(&issue.repository(), settings)?, job.masker());
    access.token.take_if(|_| !with_token);
    let is_paged = access.kind == ForgeKind::GitHub;
    let access = if with_token { with_a_token(access) } else { access };
    let mut api = Api::new(access, &issue.repository(), job)?;
    api.max_reply_bytes = MAX_REPLY_BYTES;
    let asked = api.url(&format!("issues/{}", issue.number));
    let mut url = asked.clone();
    let reply: IssueReply = api.get_from(&mut url)?;
    ensure!(reply.pull_request.is_none(), "it is a pull request; give an issue, or a task");
    // A transfer gives an issue another repository and number.
    // A server may know itself by another name than the one that we reached it by.
    let path = |issue: &IssueRef| {
        let repository = issue.repository();
        format!("{}/{}#{}", repository.owner, repository.name, issue.number).to_lowercase()
    };
    let found = IssueRef::parse(&reply.html_url)
        .filter(|found| url != asked || path(found) == path(issue))
        .context("the reply is about another issue; check GITHUB_API_URL")?
        .to_string();
    let pages = reply.comments.div_ceil(if is_paged { MAX_COMMENTS as u64 } else { u64::MAX });
    let comments = newest_comments(&api, &url, pages)?;

    let clean = |text: Option<String>| masker.mask(&file::normalize(&text.unwrap_or_default()));
    let comment = |CommentReply { user, body }| Comment {
        author: user.map_or_else(|| "a deleted user".into(), |user| masker.mask(&user.login)),
        body: clean(body),
    };
    Ok(Issue {
        url: masker.mask(&found),
        title: masker.mask(&reply.title),
        body: clean(reply.body),
        comments_omitted: reply.comments.saturating_sub(comments.len() as u64),
        comments: comments.into_iter().map(comment).collect(),
    })
}

/// GitHub lists the oldest first and cannot sort, so the newest are on the last two pages.
/// Gitea gives them all at once.
fn newest_comments(api: &Api, issue: &Url, pages: u64) -> anyhow::Result<Vec<CommentReply>> {
    let mut comments = Vec::new();
    for page in (1..=pages).rev().take(2) {
        if comments.len() >= MAX_COMMENTS {
            break;
        }
        let mut url = below(issue, "comments");
        url.set_query(Some(&format!("per_page={MAX_COMMENTS}&page={page}")));
        match api.get_from::<Vec<CommentReply>>(&mut url) {
            Ok(older) => comments = older.into_iter().chain(comments).collect(),
            // Pasted logs must not cost the issue itself. They count as left out.
            Err(error) if error.is::<TooLarge>() => break,
            Err(error) => return Err(error),
        }
    }
    Ok(comments.split_off(comments.len().saturating_sub(MAX_COMMENTS)))
}
