//! One run's page, beside its terminal.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::State;
use axum::routing::get;

use super::guard;
use super::routes::{self, PageContext};
use super::server::Server;
use crate::job::Live;
use crate::protocol::Id;
use crate::view::{FrontEnd, Port, View};

pub(in crate::ui) struct Page {
    terminal: Arc<dyn FrontEnd>,
    page: Arc<PageContext>,
    server: Server,
}

impl Page {
    pub(in crate::ui) fn beside(terminal: Arc<dyn FrontEnd>, port: Port) -> Result<Self> {
        let page = Arc::new(PageContext::new(port, None)?);
        let show = |State(page), wanted| routes::show(page, wanted);
        let handlers = get(show).post(|State(page), form| routes::answer(page, form));
        let path = page.path.clone();
        let router = guard::router(handlers.with_state(page.clone()), move || vec![path.clone()]);
        Ok(Self { terminal, server: Server::start(router, page.state.clone())?, page })
    }
}

impl FrontEnd for Page {
    fn show(&self, view: View) {
        // The page first, so that it has a card by the time that the terminal tells of it.
        self.page.show(view.clone());
        self.terminal
            .show(View { page: Some(format!("{}{}", self.server.origin, self.page.path)), ..view });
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
