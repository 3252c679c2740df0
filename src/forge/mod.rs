//! GitHub and Gitea: reading an issue, opening a pull request, and following it.

mod api;
mod check_runs;
mod comments;
mod connect;
mod gitea;
mod github;
mod issue;
mod pulls;
mod replies;
mod statuses;
mod watch;

use anyhow::Result;

use self::api::Api;
pub(crate) use self::connect::{Connection, has_a_token, require_a_known_host};
pub(crate) use self::issue::read;
use self::pulls::PullReply;
pub(crate) use self::replies::KnownReplies;
use crate::protocol::{CiJob, ForgeRepo, ReviewComment, Route};

/// What the forges do differently. All else is in the same place and form on both.
trait Forge {
    /// The open pull request from the route's branch, into any base.
    fn find(&self, api: &Api, route: &Route) -> Result<Option<PullReply>>;

    /// What makes a pull request with this title a draft, or not, as the fields of a request.
    fn titled(&self, title: &str, is_draft: bool) -> serde_json::Value;

    fn has_a_conflict(&self, api: &Api, pull: &PullReply) -> Result<bool>;

    /// The newest result of each job. It adds to `notes` what it could not read.
    fn jobs(&self, api: &Api, commit: &str, notes: &mut Vec<String>) -> Result<Vec<CiJob>>;

    /// Names or globs.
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

    /// Nothing if the token may not ask.
    fn may_write(&self, api: &Api, user: &str) -> Result<Option<bool>>;
}
