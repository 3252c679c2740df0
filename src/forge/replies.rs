//! Replies that a forge need not send again. GitHub counts no request that it answers with "not modified".

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use reqwest::Url;

use crate::http::Response;

/// Past this, all are forgotten. Those of older commits are never asked for again.
const MOST_BYTES: usize = 32 << 20;

/// The last reply from each address, if it had an `ETag`.
#[derive(Clone, Default)]
pub(crate) struct KnownReplies(Arc<Mutex<HashMap<Url, Response>>>);

impl KnownReplies {
    pub(super) fn get(&self, url: &Url) -> Option<Response> {
        self.all().get(url).cloned()
    }

    pub(super) fn keep(&self, url: &Url, reply: &Response) {
        if reply.status != 200 || reply.header("etag").is_none() {
            return;
        }
        let mut all = self.all();
        if all.values().filter_map(|reply| reply.body.as_ref()).map(Vec::len).sum::<usize>()
            > MOST_BYTES
        {
            all.clear();
        }
        all.insert(url.clone(), reply.clone());
    }

    fn all(&self) -> MutexGuard<'_, HashMap<Url, Response>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
