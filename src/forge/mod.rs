//! GitHub and Gitea: reading an issue, opening a pull request, and following it.
//!
//! [`read`] fetches an issue. All else starts from a [`Connection`] to one repository, which opens a
//! pull request, watches its CI and comments, and replies to them. Every request goes through
//! [`Api`], and what differs from one forge to the next is behind the [`Forge`] trait.

mod answers;
mod api;
mod check_runs;
mod comments;
mod connect;
mod gitea;
mod github;
mod issue;
mod pulls;
mod rate_limit;
mod refusal;
mod reply_cache;
mod statuses;
mod watch;

use anyhow::Result;

use self::api::Api;
pub(crate) use self::connect::{Connection, has_a_token, require_a_known_host};
pub(crate) use self::issue::read;
use self::pulls::PullReply;
pub(crate) use self::reply_cache::ReplyCache;
use crate::protocol::{CiJob, ForgeRepo, ReviewComment, Route};

/// What the forges do differently. All else is in the same place and form on both.
trait Forge {
    /// The open pull request from the route's branch, into any base.
    fn find_pull(&self, api: &Api, route: &Route) -> Result<Option<PullReply>>;

    /// The fields of a request that give a pull request this title, and make it a draft or not.
    fn title_fields(&self, title: &str, is_draft: bool) -> serde_json::Value;

    /// Whether the pull request conflicts with its base.
    fn has_a_conflict(&self, api: &Api, pull: &PullReply) -> Result<bool>;

    /// The newest result of each job. It adds to `notes` what it could not read.
    fn jobs(&self, api: &Api, commit: &str, notes: &mut Vec<String>) -> Result<Vec<CiJob>>;

    /// The jobs that must pass before a merge into `base`, as names or globs.
    fn required_checks(&self, api: &Api, base: &str) -> Result<Vec<String>>;

    /// The number under which the forge keeps the job's log.
    fn log_id(&self, api: &Api, commit: &str, job: &CiJob) -> Result<Option<u64>>;

    /// Starts cancelled jobs of `commit` again.
    fn rerun(&self, api: &Api, commit: &str, jobs: &[CiJob]) -> Result<()>;

    /// The comments on lines whose threads are not resolved, oldest first.
    fn line_comments(
        &self,
        api: &Api,
        repository: &ForgeRepo,
        pull: u64,
        reviews: &[comments::Review],
    ) -> Result<Vec<ReviewComment>>;

    /// Whether `user` can write to the repository. It gives nothing if the token may not ask.
    fn may_write(&self, api: &Api, user: &str) -> Result<Option<bool>>;
}
