//! One evaluation: a deadline, at most one retry, and no failover.

use std::sync::OnceLock;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::denial::Denial;
use super::failure::{self, Invalid};
use super::{reply, request};
use crate::config::{Endpoint, Provider};
use crate::http::{self, Client, Fault, Request};
use crate::job::{Job, scaled};
use crate::protocol::{Evaluation, EvaluationFailure, FailureCode, Outcome, Query};
use crate::text::Masker;

const DEADLINE: Duration = Duration::from_secs(10);
/// A local server may have to load its model first.
const LOCAL_DEADLINE: Duration = Duration::from_secs(60);
const BACK_OFF: Duration = Duration::from_millis(500);
const MAX_REPLY_BYTES: usize = 64 * 1024;

/// Sends queries to one decision model, over a client that it makes on first use.
#[derive(Debug)]
pub(crate) struct Evaluator {
    endpoint: Endpoint,
    client: OnceLock<Result<Client, Fault>>,
}

/// An attempt that failed.
struct FailedAttempt {
    failure: EvaluationFailure,
    /// Absent where a retry would fail the same way.
    retry_in: Option<Duration>,
}

impl Evaluator {
    pub(crate) fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, client: OnceLock::new() }
    }

    /// Asks the model `query`, and blocks until there is an evaluation, a failure, or a cancel.
    pub(crate) fn evaluate(&self, query: &Query, job: &Job) -> Outcome {
        http::until_cancelled(job, async {
            match self.ask(query, job.masker()).await {
                Ok(evaluation) => Outcome::Evaluated(evaluation),
                Err(failure) => Outcome::NotEvaluated(failure),
            }
        })
    }

    /// Asks the model `query`, with its secrets masked. Dropping the future cancels the request.
    pub(crate) async fn ask(
        &self,
        query: &Query,
        masker: &Masker,
    ) -> Result<Evaluation, EvaluationFailure> {
        let Endpoint { provider, model, .. } = &self.endpoint;
        let body = request::encode(*provider, model, query, masker)?;

        let time_limit = if *provider == Provider::Local { LOCAL_DEADLINE } else { DEADLINE };
        let start = Instant::now();
        let deadline = start + scaled(time_limit);
        let Ok(response) = timeout_at(deadline, self.post_with_retry(&body, deadline)).await else {
            let message = format!("did not answer within {} s; try again", time_limit.as_secs());
            return Err(self.host_failure(FailureCode::Timeout, message));
        };

        let reply = reply::decode(&self.endpoint, &query.questions, &response?)?;
        Ok(Evaluation {
            provider: provider.name().to_owned(),
            requested_model: model.clone(),
            served_model: reply.served_model.map(|served| masker.mask(&served)),
            answers: reply.answers,
            raw_answers: reply.raw_answers,
            latency_ms: start.elapsed().as_millis() as u64,
            usage: reply.usage,
        })
    }

    async fn post_with_retry(
        &self,
        body: &str,
        deadline: Instant,
    ) -> Result<Vec<u8>, EvaluationFailure> {
        let mut result = self.post(body).await;
        if let Err(FailedAttempt { retry_in: Some(wait), .. }) = result
            && wait < deadline - Instant::now()
        {
            sleep(wait).await;
            result = self.post(body).await;
        }
        result.map_err(|attempt| attempt.failure)
    }

    async fn post(&self, body: &str) -> Result<Vec<u8>, FailedAttempt> {
        let Endpoint { address, key, .. } = &self.endpoint;
        let request = Request {
            url: &address.url,
            key: key.as_ref().map(|key| &key.value),
            headers: &[("accept", "application/json"), ("content-type", "application/json")],
            body: Some(body),
            method: reqwest::Method::POST,
            keep: http::Keep::Whole(MAX_REPLY_BYTES),
        };
        let client = self.client.get_or_init(|| Client::new(&address.url, address.loopback));
        let client = client.as_ref().map_err(|fault| self.no_reply(*fault))?;
        let response = client.send(&request).await.map_err(|fault| self.no_reply(fault))?;

        if let Some(denial) = Denial::of(response.status, response.body.as_deref()) {
            let wait = response.retry_after();
            return Err(FailedAttempt {
                failure: denial.explain(&self.endpoint, response.status, wait),
                retry_in: denial.is_transient().then(|| wait.unwrap_or(BACK_OFF)),
            });
        }
        let too_large = || Invalid::too_large(MAX_REPLY_BYTES).into();
        response.body.ok_or_else(|| FailedAttempt { failure: too_large(), retry_in: None })
    }

    fn no_reply(&self, fault: Fault) -> FailedAttempt {
        let is_transient = fault.is_transient();
        let code =
            if is_transient { FailureCode::ServiceUnavailable } else { FailureCode::RequestFailed };
        let failure = match fault {
            Fault::Unreachable if self.endpoint.address.loopback => self.host_failure(
                code,
                "could not be reached; start the server, or set ROUTER_BASE_URL to its address",
            ),
            _ => self.host_failure(code, fault),
        };
        FailedAttempt { failure, retry_in: is_transient.then_some(BACK_OFF) }
    }

    /// A failure whose message names the provider and its host, and then says `what`.
    fn host_failure(&self, code: FailureCode, what: impl std::fmt::Display) -> EvaluationFailure {
        let Endpoint { provider, address, .. } = &self.endpoint;
        let origin = address.url.origin().ascii_serialization();
        failure::transport(code, format!("{} at {origin} {what}.", provider.name()))
    }
}
