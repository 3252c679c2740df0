//! Many runs at one address: the inbox, or a backlog. Each run's page has a token of its own, so an
//! answer can never reach another run than the one whose card was shown.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::Form;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use serde::Deserialize;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::change::Change;
use super::guard;
use super::html::{Document, RELOAD};
use super::list::{Front, Home, version};
use super::routes::{self, PageContext, Wanted};
use super::server::Server;
use super::state::PageState;
use crate::protocol::{Section, Tone};
use crate::text::short_id;
use crate::view::{Act, HOW_TO_BEGIN, Listing, RunRow, Runs};

/// How often a list that a browser follows is read again.
const REFRESH: Duration = Duration::from_millis(500);
/// How long the page of a run that has ended stays, for a tab that was following it.
const KEPT: Duration = Duration::from_mins(10);

/// The same order again within this time is the second half of a double click.
const DOUBLE_CLICK: Duration = Duration::from_secs(2);

/// It is served until this is dropped.
pub(crate) struct Site {
    address: String,
    _server: Server,
}

struct Shared {
    home: Home,
    state: watch::Sender<PageState>,
    /// The pages of the runs that have been opened. A run that was resumed has one for each process.
    pages: Mutex<BTreeMap<String, Vec<Arc<PageContext>>>>,
    /// The run's page that the address last showed, which is the one that a form sent to it means.
    shown: Mutex<Option<Arc<PageContext>>>,
    last_done: Mutex<Option<Done>>,
}

/// An order that was carried out.
struct Done {
    order: Order,
    at: Instant,
    message: String,
}

#[derive(Clone, PartialEq, Deserialize)]
struct Order {
    act: Act,
    #[serde(default)]
    run: String,
    #[serde(default)]
    text: String,
}

impl Site {
    pub(crate) fn of(runs: Arc<dyn Runs>, front: Front) -> Result<Self> {
        let home = Home { path: format!("/{}", guard::unguessable()?), runs, front };
        let site = Arc::new(Shared {
            home,
            state: watch::Sender::default(),
            pages: Mutex::default(),
            shown: Mutex::default(),
            last_done: Mutex::default(),
        });
        let own = site.clone();
        let paths = move || {
            own.all_pages().iter().map(|it| &it.path).chain([&own.home.path]).cloned().collect()
        };
        let router = guard::router(get(show).post(take).with_state(site.clone()), paths);
        let server = Server::start(router, site.state.clone())
            .context("cannot serve the page on loopback")?;
        Ok(Self { address: format!("{}{}", server.origin, site.home.path), _server: server })
    }

    pub(crate) fn address(&self) -> &str {
        &self.address
    }
}

async fn show(State(site): State<Arc<Shared>>, uri: Uri, Form(wanted): Form<Wanted>) -> Response {
    site.state.send_modify(|state| state.followed_at = Some(Instant::now()));
    if let Some(page) = site.page_at(uri.path()) {
        return routes::show(page, Form(wanted)).await;
    }
    let leads_on = !wanted.list && wanted.after.is_none() && wanted.run.is_none();
    if leads_on && let Some(page) = site.waiting_page().await {
        *lock(&site.shown) = Some(page.clone());
        return routes::show(page, Form(wanted)).await;
    }
    let draw = move || match &wanted.run {
        Some(id) => site.open(id, &wanted),
        None => site.list(wanted.after),
    };
    spawn_blocking(draw).await.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

async fn take(State(site): State<Arc<Shared>>, parts: Parts, body: Bytes) -> Response {
    let request = || Request::from_parts(parts.clone(), Body::from(body.clone()));
    let page =
        match (site.page_at(parts.uri.path()), Form::<Order>::from_request(request(), &()).await) {
            (Some(page), _) => Some(page),
            (None, Ok(Form(order))) => {
                let done = spawn_blocking(move || site.obey(&order)).await;
                return done.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR.into_response());
            }
            (None, Err(_)) => {
                let shown = lock(&site.shown).clone();
                if shown.is_some() { shown } else { site.waiting_page().await }
            }
        };
    match page {
        Some(page) => routes::answer(page, Form::from_request(request(), &()).await).await,
        None => (StatusCode::CONFLICT, "No question is open at this address.\n").into_response(),
    }
}

impl Shared {
    fn all_pages(&self) -> Vec<Arc<PageContext>> {
        lock(&self.pages).values().flatten().cloned().collect()
    }

    fn page_at(&self, path: &str) -> Option<Arc<PageContext>> {
        self.all_pages().into_iter().find(|page| page.path == path)
    }

    /// The first run's page that has a card open.
    async fn waiting_page(self: &Arc<Self>) -> Option<Arc<PageContext>> {
        let site = Some(self.clone()).filter(|_| self.home.front == Front::WaitingRun)?;
        // The list may be a moment behind the runs.
        let live_pages = move || {
            let mut rows = site.home.runs.list().rows;
            rows.retain(|row| row.activity.is_live() && row.run().is_some());
            rows.sort_by_key(|row| row.task.clone());
            rows.iter().filter_map(|row| site.page_of(&row.id).ok()).collect::<Vec<_>>()
        };
        for page in spawn_blocking(live_pages).await.ok()? {
            let _ = timeout(
                RELOAD,
                page.state.subscribe().wait_for(|it| it.version > 0 || it.is_closed),
            )
            .await;
            if page.state.borrow().open_card().is_some() {
                return Some(page);
            }
        }
        None
    }

    /// Attaches to a live run, unless that has been done.
    fn page_of(&self, id: &str) -> Result<Arc<PageContext>> {
        let newest = lock(&self.pages).get(id).and_then(|pages| pages.last().cloned());
        if let Some(page) = newest.filter(|page| !page.state.borrow().is_closed) {
            return Ok(page);
        }
        let ((sender, opened), home, run) = (mpsc::channel(), self.home.clone(), id.to_owned());
        thread::spawn(move || {
            let attached = home.runs.attach(&run, &|port| {
                let page = Arc::new(PageContext::new(port, Some(home.clone()))?);
                drop(sender.send(Ok(page.clone())));
                Ok(page)
            });
            attached.err().into_iter().for_each(|error| drop(sender.send(Err(error))));
        });
        let (page, mut pages) = (opened.recv()??, lock(&self.pages));
        for earlier in pages.values_mut() {
            earlier.retain(|page| !page.state.borrow().has_been_closed_for(KEPT));
        }
        pages.entry(id.to_owned()).or_default().push(page.clone());
        Ok(page)
    }

    /// Leads to a live run's own page, or else shows how its task stands.
    fn open(&self, id: &str, wanted: &Wanted) -> Response {
        let has_it =
            |row: &RunRow| row.run() == Some(id) || row.earlier_runs.iter().any(|run| run == id);
        let Some(row) = self.home.runs.list().rows.into_iter().find(has_it) else {
            return (StatusCode::NOT_FOUND, "That run is not on this list.\n").into_response();
        };
        let id = row.id.clone();
        if row.activity.is_live()
            && let Ok(page) = self.page_of(&id)
        {
            return Redirect::to(&page.path).into_response();
        }
        let facts = vec![row.place.clone(), format!("run {}", short_id(&id))];
        let mut document = Document::apart(&self.home.path, &row.task, facts, 0, true);
        let record = self.home.runs.describe(&id).unwrap_or_else(|error| format!("{error:#}"));
        document.append(Section::new("", Tone::Plain, record.lines()));
        document.list = Some(self.home.only(row));
        match self.home.runs.change(&id) {
            Ok(Some(change)) => return routes::show_saved(document, &id, change, wanted),
            Ok(None) => document.say([Section::new("", Tone::Quiet, ["It has changed nothing."])]),
            Err(error) => document.diff = Some(Change::failed(&format!("{error:#}"))),
        }
        document.respond(StatusCode::OK)
    }

    /// With `after`, it first waits a while for something that the page of that version lacks.
    fn list(&self, after: Option<u64>) -> Response {
        let began = Instant::now();
        loop {
            let listing = self.home.runs.list();
            if after != Some(version(&listing)) || self.state.borrow().is_closed {
                let mut document = self.document(&listing);
                document.is_an_update = after.is_some();
                return document.respond(StatusCode::OK);
            } else if began.elapsed() >= RELOAD {
                return StatusCode::NO_CONTENT.into_response();
            }
            thread::sleep(REFRESH);
        }
    }

    fn obey(&self, order: &Order) -> Response {
        let done = self.carry_out_once(order);
        let mut document = self.document(&self.home.runs.list());
        match done {
            Ok(message) => {
                document.tell(&Section::new("", Tone::Good, [message]));
                document.discarded = (order.act == Act::Discard).then(|| order.run.clone());
                document.respond(StatusCode::OK)
            }
            Err(error) => {
                document.tell(&Section::new("Nothing was done", Tone::Bad, [format!("{error:#}")]));
                document.respond(StatusCode::CONFLICT)
            }
        }
    }

    fn carry_out_once(&self, order: &Order) -> Result<String> {
        let mut last = lock(&self.last_done);
        if let Some(done) = &*last
            && done.order == *order
            && done.at.elapsed() < DOUBLE_CLICK
        {
            return Ok(done.message.clone());
        }
        let message =
            self.home.runs.act(order.act, &order.run, &order.text.replace("\r\n", "\n"))?;
        *last = Some(Done { order: order.clone(), at: Instant::now(), message: message.clone() });
        Ok(message)
    }

    fn document(&self, listing: &Listing) -> Document {
        let (Listing { title, totals, rows, .. }, is_closed) =
            (listing, self.state.borrow().is_closed);
        let mut document =
            Document::apart(&self.home.path, title, totals.clone(), version(listing), is_closed);
        let is_empty = rows.is_empty() && self.home.front == Front::List;
        document.say([
            Section::new("", Tone::Plain, HOW_TO_BEGIN.into_iter().filter(|_| is_empty)),
            Section::new("", Tone::Quiet, is_closed.then_some("This address is closing.")),
        ]);
        document.list = Some(self.home.whole(listing));
        document
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
