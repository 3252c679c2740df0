//! From an issue's address to its text.

use anyhow::{bail, ensure};
use reqwest::Url;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::api::{Api, TooLarge, below};
use super::comments::{DELETED_USER, User};
use super::connect::{access_to, with_gh_token};
use crate::config::{ForgeKind, Settings};
use crate::job::Job;
use crate::protocol::{Comment, Issue, IssueRef, Outcome};
use crate::text::{Masker, file};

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

impl CommentReply {
    fn into_comment(self, masker: &Masker) -> Comment {
        let author = match self.user {
            Some(user) => masker.mask(&user.login),
            None => DELETED_USER.into(),
        };
        Comment { author, body: clean_body(self.body.as_deref(), masker) }
    }
}

/// Fetches an issue with its newest comments. A token is sent only `with_token`, as the card said.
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
    let mut access = access_to(&issue.repository(), settings)?;
    if with_token {
        access = with_gh_token(access);
    } else {
        access.token = None;
    }
    let page_size = if access.kind == ForgeKind::GitHub { MAX_COMMENTS as u64 } else { u64::MAX };
    let mut api = Api::new(access, &issue.repository(), job)?;
    api.max_reply_bytes = MAX_REPLY_BYTES;

    let first_url = api.url(&format!("issues/{}", issue.number));
    let mut url = first_url.clone();
    let reply: IssueReply = api.get_from(&mut url)?;
    ensure!(reply.pull_request.is_none(), "it is a pull request; give an issue, or a task");
    // A transfer gives an issue another repository and number.
    let was_transferred = url != first_url;
    let address = match IssueRef::parse(&reply.html_url) {
        Some(found) if was_transferred || identity(&found) == identity(issue) => found.to_string(),
        _ => bail!("the reply is about another issue; check GITHUB_API_URL"),
    };
    let comments = newest_comments(&api, &url, reply.comments.div_ceil(page_size))?;

    let masker = job.masker();
    Ok(Issue {
        url: masker.mask(&address),
        title: masker.mask(&reply.title),
        body: clean_body(reply.body.as_deref(), masker),
        comments_omitted: reply.comments.saturating_sub(comments.len() as u64),
        comments: comments.into_iter().map(|comment| comment.into_comment(masker)).collect(),
    })
}

/// Names an issue as `owner/name#7`. The host is left out, since a server may know itself by another
/// name than the one that we reached it by.
fn identity(issue: &IssueRef) -> String {
    let repository = issue.repository();
    format!("{}/{}#{}", repository.owner, repository.name, issue.number).to_lowercase()
}

fn clean_body(body: Option<&str>, masker: &Masker) -> String {
    masker.mask(&file::normalize(body.unwrap_or_default()))
}

/// Fetches the last [`MAX_COMMENTS`] comments, oldest first.
fn newest_comments(api: &Api, issue: &Url, pages: u64) -> anyhow::Result<Vec<CommentReply>> {
    let mut comments = Vec::new();
    // GitHub lists the oldest first and cannot sort, so the newest are on the last two pages.
    // Gitea gives them all at once.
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
