//! A socket on loopback, and the thread that serves it.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, TcpListener};
use std::pin::pin;
use std::sync::{Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::sync::watch;
use tokio::task::JoinHandle as Task;
use tokio::time::{sleep, timeout};

use super::html::RELOAD;
use super::state::PageState;

/// How long a browser is given to come back, and then a reply to leave.
const GRACE: Duration = Duration::from_secs(1);

const MAX_CONNECTIONS: usize = 64;

/// Serves a router on a free port until it is closed or dropped.
pub(super) struct Server {
    /// Such as `http://127.0.0.1:4000`.
    pub(super) origin: String,
    state: watch::Sender<PageState>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Server {
    /// Starts to serve. `state` is that of the page at the address which is shown.
    pub(super) fn start(router: Router, state: watch::Sender<PageState>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let origin = format!("http://{}", listener.local_addr()?);
        let over = wait_until_over(state.subscribe());

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let thread = thread::Builder::new().name("page".into()).spawn(move || {
            runtime.block_on(serve(listener, router, over));
            // A plain drop would wait for a diff that nobody will read.
            runtime.shutdown_background();
        })?;
        Ok(Self { origin, state, thread: Mutex::new(Some(thread)) })
    }

    /// Stops serving, once the browsers that follow the page have had time to see how it ended.
    pub(super) fn close(&self) {
        self.state.send_modify(|state| state.is_closed = true);
        let thread = self.thread.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(thread) = thread {
            let _ = thread.join();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.close();
    }
}

async fn serve(listener: tokio::net::TcpListener, router: Router, over: impl Future<Output = ()>) {
    let mut over = pin!(over);
    let service = TowerToHyperService::new(router);
    let mut open = VecDeque::<Task<_>>::new();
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
        if open.len() >= MAX_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
        }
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
async fn wait_until_over(mut updates: watch::Receiver<PageState>) {
    let closed = updates.wait_for(|state| state.is_closed);
    let followed_at = closed.await.ok().and_then(|state| state.followed_at);
    if let Some(at) = followed_at {
        sleep((RELOAD + GRACE).saturating_sub(at.elapsed())).await;
    }
}
