//! One run's page, beside its terminal.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::State;
use axum::routing::get;

use super::context::PageContext;
use super::server::Server;
use super::{answer, guard, show};
use crate::job::Live;
use crate::protocol::Id;
use crate::view::{FrontEnd, Port, View};

/// A front end that shows a run both on a terminal's front end and on a page of its own.
pub(in crate::ui) struct Page {
    terminal: Arc<dyn FrontEnd>,
    page: Arc<PageContext>,
    server: Server,
}

impl Page {
    /// Starts to serve the page of the run behind `port`.
    pub(in crate::ui) fn beside(terminal: Arc<dyn FrontEnd>, port: Port) -> Result<Self> {
        let page = Arc::new(PageContext::new(port, None)?);
        let handlers = get(|State(page), query| show::run_page(page, query))
            .post(|State(page), form| answer::receive(page, form));
        let path = page.path.clone();
        let router = guard::router(handlers.with_state(page.clone()), move || vec![path.clone()]);
        let server = Server::start(router, page.state.clone())?;
        Ok(Self { terminal, page, server })
    }
}

impl FrontEnd for Page {
    fn show(&self, view: View) {
        // The page first, so that it has a card by the time that the terminal tells of it.
        self.page.show(view.clone());
        let address = format!("{}{}", self.server.origin, self.page.path);
        self.terminal.show(View { page: Some(address), ..view });
    }

    fn live(&self, id: Id, live: Live<'_>) {
        self.terminal.live(id, live);
    }

    fn suspend(&self) {
        self.terminal.suspend();
    }

    fn resume(&self) {
        self.terminal.resume();
    }

    fn close(&self) {
        self.terminal.close();
        self.server.close();
    }
}
