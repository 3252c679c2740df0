//! The page's socket and thread, which run beside a terminal's front end.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, TcpListener};
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::sync::watch;
use tokio::task::JoinHandle as Task;
use tokio::time::{sleep, timeout};

use super::guard::unguessable;
use super::html::RELOAD;
use super::routes::{PageContext, router};
use super::state::PageState;
use crate::job::Live;
use crate::protocol::Id;
use crate::view::{FrontEnd, Port, View};

/// How long a browser is given to come back, and then a reply to leave.
const GRACE: Duration = Duration::from_secs(1);

const MOST_CONNECTIONS: usize = 64;

pub(in crate::ui) struct Page {
    terminal: Arc<dyn FrontEnd>,
    address: String,
    state: watch::Sender<PageState>,
    server: Mutex<Option<JoinHandle<()>>>,
}

impl Page {
    pub(in crate::ui) fn beside(terminal: Arc<dyn FrontEnd>, port: Port) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let path = format!("/{}", unguessable()?);
        let address = format!("http://{}{path}", listener.local_addr()?);
        let state = watch::Sender::new(PageState::default());
        let page = PageContext::new(path, state.clone(), port);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let server = thread::Builder::new().name("page".into()).spawn(move || {
            runtime.block_on(serve(listener, page));
            // A plain drop would wait for a diff that nobody will read.
            runtime.shutdown_background();
        })?;
        Ok(Self { terminal, address, state, server: Mutex::new(Some(server)) })
    }
}

async fn serve(listener: tokio::net::TcpListener, page: PageContext) {
    let mut over = pin!(run_is_over(page.state.subscribe()));
    let (service, mut open) = (TowerToHyperService::new(router(page)), VecDeque::<Task<_>>::new());
    loop {
        let stream = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut over => break,
        };
        let Ok((stream, _)) = stream else {
            sleep(GRACE).await;
            continue;
        };
        open.retain(|connection| !connection.is_finished());
        // The oldest gives way, so that idle connections cannot keep the person out.
        open.drain(..(open.len() + 1).saturating_sub(MOST_CONNECTIONS))
            .for_each(|oldest| oldest.abort());
        let connection = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service.clone());
        open.push_back(tokio::spawn(connection));
    }
    let replies_have_left = async {
        for connection in open {
            let _ = connection.await;
        }
    };
    let _ = timeout(GRACE, replies_have_left).await;
}

/// Ends with the run, once every browser that was following it has had time to see how it ended.
async fn run_is_over(mut state: watch::Receiver<PageState>) {
    let followed_at =
        state.wait_for(|state| state.is_closed).await.ok().and_then(|it| it.followed_at);
    if let Some(at) = followed_at {
        sleep((RELOAD + GRACE).saturating_sub(at.elapsed())).await;
    }
}

impl FrontEnd for Page {
    fn show(&self, view: View) {
        // The page first, so that it has a card by the time that the terminal tells of it.
        self.state.send_modify(|state| state.show(view.clone()));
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
        self.state.send_modify(|state| state.is_closed = true);
        let server = self.server.lock().unwrap_or_else(PoisonError::into_inner).take();
        drop(server.map(JoinHandle::join));
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        self.close();
    }
}
