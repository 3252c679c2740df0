//! What running agents have said and done, on its way from their threads into the view.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::protocol::{AgentEvent, Id};

/// The latest events of each running call. Only its newest list is kept, so a flood of events costs
/// one new view.
#[derive(Clone, Default)]
pub(super) struct LiveEvents(Arc<Mutex<Lists>>);

#[derive(Default)]
struct Lists {
    by_call: BTreeMap<Id, Vec<AgentEvent>>,
    has_news: bool,
}

impl LiveEvents {
    /// Replaces the events of `call`. Returns whether the runner must be woken, which it need not
    /// be twice for one view.
    pub(super) fn replace(&self, call: Id, events: Vec<AgentEvent>) -> bool {
        let mut lists = self.lists();
        lists.by_call.insert(call, events);
        !std::mem::replace(&mut lists.has_news, true)
    }

    /// Returns the events of the calls that are still running, for a new view.
    pub(super) fn read(&self, is_running: impl Fn(&Id) -> bool) -> BTreeMap<Id, Vec<AgentEvent>> {
        let mut lists = self.lists();
        lists.has_news = false;
        lists.by_call.retain(|call, _| is_running(call));
        lists.by_call.clone()
    }

    fn lists(&self) -> MutexGuard<'_, Lists> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
