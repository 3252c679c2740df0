//! From an issue's address to its text.

use anyhow::{Context, ensure};
use reqwest::Url;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::api::{Api, TooLarge};
use crate::config::Settings;
use crate::http;
use crate::job::Job;
use crate::protocol::{Comment, Issue, IssueRef, Outcome};
use crate::text::{Masker, file};

/// How many of the newest comments are read. It is also the size of a page.
const MAX_COMMENTS: usize = 30;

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
    http::until_cancelled(job, async {
        match fetch(settings, issue, with_token, job.masker()).await {
            Ok(issue) => Outcome::Issue(issue),
            Err(cause) => Outcome::Failed(format!("Cannot read {issue}: {cause}.")),
        }
    })
}

async fn fetch(
    settings: &Settings,
    issue: &IssueRef,
    with_token: bool,
    masker: &Masker,
) -> anyhow::Result<Issue> {
    let mut github = settings.github()?;
    github.token.take_if(|_| !with_token);
    let api = Api::new(github)?;
    let IssueRef { owner, repo, number } = issue;
    let asked = below(api.base(), &format!("repos/{owner}/{repo}/issues/{number}"));
    let mut url = asked.clone();
    let reply: IssueReply = api.get(&mut url).await?;
    ensure!(reply.pull_request.is_none(), "it is a pull request; give an issue, or a task");
    // A transfer gives an issue another repository and number.
    let found = IssueRef::parse(&reply.html_url)
        .map(|found| found.to_string())
        .filter(|found| url != asked || found.eq_ignore_ascii_case(&issue.to_string()))
        .context("the reply is about another issue; check GITHUB_API_URL")?;
    let comments = newest_comments(&api, &url, reply.comments).await?;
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
async fn newest_comments(api: &Api, issue: &Url, total: u64) -> anyhow::Result<Vec<CommentReply>> {
    let mut comments = Vec::new();
    for page in (1..=total.div_ceil(MAX_COMMENTS as u64)).rev().take(2) {
        if comments.len() >= MAX_COMMENTS {
            break;
        }
        let mut url = below(issue, "comments");
        url.set_query(Some(&format!("per_page={MAX_COMMENTS}&page={page}")));
        match api.get::<Vec<CommentReply>>(&mut url).await {
            Ok(older) => comments = older.into_iter().chain(comments).collect(),
            // Pasted logs must not cost the issue itself. They count as left out.
            Err(error) if error.is::<TooLarge>() => break,
            Err(error) => return Err(error),
        }
    }
    Ok(comments.split_off(comments.len().saturating_sub(MAX_COMMENTS)))
}

fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}
