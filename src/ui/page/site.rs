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
use super::context::PageContext;
use super::html::{Document, RELOAD};
use super::list::{Front, Home, version};
use super::server::Server;
use super::show::{self, PageQuery};
use super::state::PageState;
use super::{answer, guard};
use crate::protocol::{Section, Tone};
use crate::text::short_id;
use crate::view::{Act, HOW_TO_BEGIN, Listing, RunRow, Runs};

/// How often a list that a browser follows is read again.
const REFRESH: Duration = Duration::from_millis(500);
/// How long the page of a run that has ended stays, for a tab that was following it.
const KEEP_ENDED_PAGE: Duration = Duration::from_mins(10);

/// The same order again within this time is the second half of a double click.
const DOUBLE_CLICK: Duration = Duration::from_secs(2);

/// A list of runs at one address, which is served until this is dropped.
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

/// The form with which a list asks for an act.
#[derive(Clone, PartialEq, Deserialize)]
struct Order {
    act: Act,
    #[serde(default)]
    run: String,
    #[serde(default)]
    text: String,
}

impl Site {
    /// Starts to serve `runs` at a new address.
    pub(crate) fn of(runs: Arc<dyn Runs>, front: Front) -> Result<Self> {
        let home = Home { path: format!("/{}", guard::random_token()?), runs, front };
        let site = Arc::new(Shared {
            home,
            state: watch::Sender::default(),
            pages: Mutex::default(),
            shown: Mutex::default(),
            last_done: Mutex::default(),
        });
        let guarded_site = site.clone();
        let handlers = get(on_get).post(on_post).with_state(site.clone());
        let router = guard::router(handlers, move || guarded_site.paths());
        let server = Server::start(router, site.state.clone())
            .context("cannot serve the page on loopback")?;
        Ok(Self { address: format!("{}{}", server.origin, site.home.path), _server: server })
    }

    /// The whole address, with its token.
    pub(crate) fn address(&self) -> &str {
        &self.address
    }
}

async fn on_get(
    State(site): State<Arc<Shared>>,
    uri: Uri,
    Form(query): Form<PageQuery>,
) -> Response {
    site.state.send_modify(|state| state.followed_at = Some(Instant::now()));
    if let Some(page) = site.page_at(uri.path()) {
        return show::run_page(page, Form(query)).await;
    }
    let leads_on = !query.list && query.after.is_none() && query.run.is_none();
    if leads_on && let Some(page) = site.waiting_page().await {
        *lock(&site.shown) = Some(page.clone());
        return show::run_page(page, Form(query)).await;
    }
    let draw = move || match &query.run {
        Some(id) => site.open(id, &query),
        None => site.list(query.after),
    };
    spawn_blocking(draw).await.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

async fn on_post(State(site): State<Arc<Shared>>, parts: Parts, body: Bytes) -> Response {
    let request = || Request::from_parts(parts.clone(), Body::from(body.clone()));
    if let Some(page) = site.page_at(parts.uri.path()) {
        return answer::receive(page, Form::from_request(request(), &()).await).await;
    }
    if let Ok(Form(order)) = Form::<Order>::from_request(request(), &()).await {
        let response = spawn_blocking(move || site.obey(&order)).await;
        return response.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR.into_response());
    }

    // An answer that is sent to the list's own address is for the run that it shows.
    let mut page = lock(&site.shown).clone();
    if page.is_none() {
        page = site.waiting_page().await;
    }
    match page {
        Some(page) => answer::receive(page, Form::from_request(request(), &()).await).await,
        None => (StatusCode::CONFLICT, "No question is open at this address.\n").into_response(),
    }
}

impl Shared {
    /// Every path that is served at the moment.
    fn paths(&self) -> Vec<String> {
        let mut paths: Vec<_> = self.all_pages().iter().map(|page| page.path.clone()).collect();
        paths.push(self.home.path.clone());
        paths
    }

    fn all_pages(&self) -> Vec<Arc<PageContext>> {
        lock(&self.pages).values().flatten().cloned().collect()
    }

    fn page_at(&self, path: &str) -> Option<Arc<PageContext>> {
        self.all_pages().into_iter().find(|page| page.path == path)
    }

    /// The page of the first run that has a card open, if the list's address leads to such a run.
    async fn waiting_page(self: &Arc<Self>) -> Option<Arc<PageContext>> {
        if self.home.front != Front::WaitingRun {
            return None;
        }
        let site = self.clone();
        for page in spawn_blocking(move || site.live_pages()).await.ok()? {
            let mut updates = page.state.subscribe();
            let first_view = updates.wait_for(|state| state.version > 0 || state.is_closed);
            let _ = timeout(RELOAD, first_view).await;
            if page.state.borrow().open_card().is_some() {
                return Some(page);
            }
        }
        None
    }

    /// The pages of all live runs, not only of those listed as waiting: the list may be a moment behind.
    fn live_pages(&self) -> Vec<Arc<PageContext>> {
        let mut rows = self.home.runs.list().rows;
        rows.retain(|row| row.activity.is_live() && row.run().is_some());
        rows.sort_by_key(|row| row.task.clone());
        rows.iter().filter_map(|row| self.page_of(&row.id).ok()).collect()
    }

    /// The page of a live run, which attaches to that run unless that has been done.
    fn page_of(&self, id: &str) -> Result<Arc<PageContext>> {
        let newest = lock(&self.pages).get(id).and_then(|pages| pages.last().cloned());
        if let Some(page) = newest.filter(|page| !page.state.borrow().is_closed) {
            return Ok(page);
        }
        let page = self.attach(id)?;
        let mut pages = lock(&self.pages);
        for earlier in pages.values_mut() {
            earlier.retain(|page| !page.state.borrow().has_been_closed_for(KEEP_ENDED_PAGE));
        }
        pages.entry(id.to_owned()).or_default().push(page.clone());
        Ok(page)
    }

    /// Starts a thread that shows the run `id` on a new page, and returns that page.
    fn attach(&self, id: &str) -> Result<Arc<PageContext>> {
        let (sender, opened) = mpsc::channel();
        let home = self.home.clone();
        let run = id.to_owned();
        thread::spawn(move || {
            let attached = home.runs.attach(&run, &|port| {
                let page = Arc::new(PageContext::new(port, Some(home.clone()))?);
                drop(sender.send(Ok(page.clone())));
                Ok(page)
            });
            if let Err(error) = attached {
                drop(sender.send(Err(error)));
            }
        });
        opened.recv()?
    }

    /// Leads to a live run's own page, or else shows how its task stands.
    fn open(&self, id: &str, query: &PageQuery) -> Response {
        let includes_run =
            |row: &RunRow| row.run() == Some(id) || row.earlier_runs.iter().any(|run| run == id);
        let Some(row) = self.home.runs.list().rows.into_iter().find(includes_run) else {
            return (StatusCode::NOT_FOUND, "That run is not on this list.\n").into_response();
        };
        let id = row.id.clone();
        if row.activity.is_live()
            && let Ok(page) = self.page_of(&id)
        {
            return Redirect::to(&page.path).into_response();
        }

        let facts = vec![row.place.clone(), format!("run {}", short_id(&id))];
        let mut document = Document::without_a_run(&self.home.path, &row.task, facts, 0, true);
        let record = self.home.runs.describe(&id).unwrap_or_else(|error| format!("{error:#}"));
        document.set_details(Section::new("", Tone::Plain, record.lines()));
        document.list = Some(self.home.only(row));
        match self.home.runs.change(&id) {
            Ok(Some((port, span))) => {
                return show::saved_run_page(document, &id, port, &span, query);
            }
            Ok(None) => {
                document.set_sections([Section::new("", Tone::Quiet, ["It has changed nothing."])]);
            }
            Err(error) => document.diff = Some(Change::failed(&format!("{error:#}"))),
        }
        document.respond(StatusCode::OK)
    }

    /// Serves the list. With `after`, it first waits a while for something that the page of that
    /// version lacks.
    fn list(&self, after: Option<u64>) -> Response {
        let began = Instant::now();
        loop {
            let listing = self.home.runs.list();
            if after != Some(version(&listing)) || self.state.borrow().is_closed {
                let mut document = self.document(&listing);
                document.is_an_update = after.is_some();
                return document.respond(StatusCode::OK);
            }
            if began.elapsed() >= RELOAD {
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
                document.set_notice(&Section::new("", Tone::Good, [message]));
                if order.act == Act::Discard {
                    document.discarded = Some(order.run.clone());
                }
                document.respond(StatusCode::OK)
            }
            Err(error) => {
                document.set_notice(&Section::new(
                    "Nothing was done",
                    Tone::Bad,
                    [format!("{error:#}")],
                ));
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
        let Listing { title, totals, rows, .. } = listing;
        let is_closed = self.state.borrow().is_closed;
        let mut sections = Vec::new();
        if rows.is_empty() && self.home.front == Front::List {
            sections.push(Section::new("", Tone::Plain, HOW_TO_BEGIN));
        }
        if is_closed {
            sections.push(Section::new("", Tone::Quiet, ["This address is closing."]));
        }

        let mut document = Document::without_a_run(
            &self.home.path,
            title,
            totals.clone(),
            version(listing),
            is_closed,
        );
        document.set_sections(sections);
        document.list = Some(self.home.whole(listing));
        document
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
