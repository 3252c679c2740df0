//! The page's life: its socket and its thread, beside a terminal's front end.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::board::Board;
use super::guard::unguessable;
use super::html::RELOAD;
use super::routes::{Site, router};
use crate::job::Live;
use crate::protocol::Id;
use crate::view::{FrontEnd, Port, View};

/// How long a browser is given to come back, and then a reply to leave.
const GRACE: Duration = Duration::from_secs(1);

pub(in crate::ui) struct Page {
    terminal: Arc<dyn FrontEnd>,
    address: String,
    board: watch::Sender<Board>,
    server: Mutex<Option<JoinHandle<()>>>,
}

impl Page {
    pub(in crate::ui) fn beside(terminal: Arc<dyn FrontEnd>, port: Port) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let path = format!("/{}", unguessable()?);
        let address = format!("http://{}{path}", listener.local_addr()?);
        let board = watch::Sender::new(Board::default());
        let site = Site { path, board: board.clone(), port };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let server = thread::Builder::new().name("page".into()).spawn(move || {
            runtime.block_on(serve(listener, site));
            // A plain drop would wait for a diff that nobody will read.
            runtime.shutdown_background();
        })?;
        Ok(Self { terminal, address, board, server: Mutex::new(Some(server)) })
    }
}

async fn serve(listener: tokio::net::TcpListener, site: Site) {
    let (stop, cut_off) = (farewell(site.board.subscribe()), farewell(site.board.subscribe()));
    tokio::select! {
        _ = axum::serve(listener, router(site)).with_graceful_shutdown(stop) => {}
        () = async { cut_off.await; sleep(GRACE).await } => {}
    }
}

/// Ends with the run, once a browser that was following it has seen how it ended.
async fn farewell(mut board: watch::Receiver<Board>) {
    let _ = board.wait_for(|board| board.is_closed).await;
    let _ = timeout(RELOAD + GRACE, board.wait_for(|board| !board.is_watched)).await;
}

impl FrontEnd for Page {
    fn show(&self, view: View) {
        // The page first, so that it has a card by the time that the terminal tells of it.
        self.board.send_modify(|board| board.show(view.clone()));
        self.terminal.show(View { page: Some(self.address.clone()), ..view });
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
        self.board.send_modify(|board| board.is_closed = true);
        let server = self.server.lock().unwrap_or_else(PoisonError::into_inner).take();
        drop(server.map(JoinHandle::join));
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        self.close();
    }
}
