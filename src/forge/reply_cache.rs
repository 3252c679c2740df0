//! Replies that a forge need not send again. GitHub counts no request that it answers with "not modified".

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use reqwest::Url;

use crate::http::Response;

/// Above this size the cache is emptied, since replies about older commits are never needed again.
const MAX_BYTES: usize = 32 << 20;

/// The last reply from each address, if it had an `ETag`.
#[derive(Clone, Default)]
pub(crate) struct ReplyCache(Arc<Mutex<HashMap<Url, Response>>>);

impl ReplyCache {
    /// Gives a copy of the last reply from `url`.
    pub(super) fn get(&self, url: &Url) -> Option<Response> {
        self.lock().get(url).cloned()
    }

    /// Remembers `reply`, if the forge can later say whether it has changed.
    pub(super) fn keep(&self, url: &Url, reply: &Response) {
        if reply.status != 200 || reply.header("etag").is_none() {
            return;
        }
        let mut replies = self.lock();
        let size: usize =
            replies.values().filter_map(|reply| reply.body.as_ref()).map(Vec::len).sum();
        if size > MAX_BYTES {
            replies.clear();
        }
        replies.insert(url.clone(), reply.clone());
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Url, Response>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
