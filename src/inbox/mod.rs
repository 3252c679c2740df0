//! Every run of every repository. There is no daemon: this reads journals, asks live runs through
//! their sockets, and starts or resumes one by running `dev-agent` with `--detach`.

mod acts;
mod rows;
mod scan;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

pub(crate) use self::scan::{Entry, Scanner, State, status};
use crate::config::Settings;
use crate::run::{Remote, Store};
use crate::view::{Act, FrontEnd, Listing, Port, Runs};

pub(crate) struct Inbox {
    store: Store,
    settings: Settings,
    /// The repository that a new task is for.
    here: Option<PathBuf>,
    scanner: Mutex<Scanner>,
}

impl Inbox {
    pub(crate) fn new(settings: &Settings, here: Option<PathBuf>) -> Result<Self> {
        Ok(Self {
            store: Store::of(settings)?,
            settings: settings.clone(),
            here,
            scanner: Mutex::default(),
        })
    }

    fn remote(&self, id: &str) -> Result<Remote> {
        self.store.find(Some(id), &self.settings).map(Remote)
    }
}

impl Runs for Inbox {
    fn list(&self) -> Listing {
        let mut scanner = self.scanner.lock().unwrap_or_else(PoisonError::into_inner);
        let listing = match scanner.scan(&self.store) {
            Ok(entries) => rows::listing(entries),
            Err(error) => Listing { totals: vec![format!("{error:#}")], ..Listing::default() },
        };
        Listing { title: "Inbox".into(), here: self.here.clone(), ..listing }
    }

    fn attach(&self, id: &str, open: &dyn Fn(Port) -> Result<Arc<dyn FrontEnd>>) -> Result<()> {
        self.remote(id)?.attach(self.settings.masker(), open)
    }

    fn describe(&self, id: &str) -> Result<String> {
        self.own_command(&["show", "--", id], None)
    }

    fn act(&self, act: Act, id: &str, text: &str) -> Result<String> {
        let done = self.carry_out(act, id, text.trim());
        self.scanner.lock().unwrap_or_else(PoisonError::into_inner).look_again_at(id);
        done
    }
}
