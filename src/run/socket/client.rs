//! Another process's run: looking at it, answering it and stopping it.

use std::io::BufReader;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;

use super::{News, Request, Summary, at, read_line, write_line};
use crate::core::words::parse_answer;
use crate::diff::Diff;
use crate::job::Live;
use crate::process;
use crate::protocol::{Ending, Id, Reply, Signal, Snapshot, Span, Status, Word};
use crate::run::{RunFolder, journal};
use crate::text::Masker;
use crate::view::{FrontEnd, Input, Port, Trees, Until, View};

/// A run that does not reply must not hold up a list.
const GLANCE: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(60);
/// How long a run that has just started is given to open its socket.
const START: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub(crate) struct Remote(pub(crate) RunFolder);

enum Heard {
    News(News),
    Input(Input),
    End,
}

impl From<Input> for Heard {
    fn from(input: Input) -> Self {
        Self::Input(input)
    }
}

impl Remote {
    pub(crate) fn summary(&self) -> Result<Summary> {
        self.ask(&Request::Summary, GLANCE)
    }

    /// Whether its process is stopped, as by Ctrl-Z.
    pub(crate) fn is_suspended(&self) -> bool {
        let stream = at(&self.0.socket(), |path| UnixStream::connect(path));
        stream.is_ok_and(|stream| process::peer_is_suspended(&stream))
    }

    pub(crate) fn view(&self) -> Result<View> {
        self.views()?.next().with_context(|| self.is_silent())
    }

    /// For reading the run's diffs.
    pub(crate) fn port(&self, masker: Masker) -> Port {
        Port::for_reading(masker, Arc::new(self.clone()))
    }

    /// Answers the card `id` with a word and its text, and waits to hear that this answer counted.
    pub(crate) fn answer(&self, id: Id, (word, text): (&str, &str), masker: &Masker) -> Result<()> {
        let (run, mut views) = (self.0.short_id(), self.views()?);
        let card = match views.next().with_context(|| self.is_silent())?.card {
            Some((open, card)) if open == id => card,
            Some((Id(open), _)) => bail!(
                "card {} is not open, so nothing was done; run {run} now asks card {open}, which \
                 `dev-agent inbox --json` shows",
                id.0
            ),
            None => {
                bail!(
                    "card {} is not open, so nothing was done; run {run} has no open question",
                    id.0
                )
            }
        };
        let word = if card.offers(Word::Text) && Word::Text.is_spelled(word) { "" } else { word };
        let said = parse_answer(&card, &format!("{word} {text}")).map_err(anyhow::Error::msg)?;
        let is_first: bool = self.ask(&Request::Answer(id, said.clone()), PATIENCE)?;
        ensure!(is_first, "card {} had just been answered, so this answer did not count", id.0);
        let reply = views.find_map(|view| view.answered.filter(|(answered, _)| *answered >= id));
        match reply.filter(|(answered, _)| *answered == id).map(|(_, reply)| reply) {
            Some(Reply::Said(first))
                if (first.word, &first.text) == (said.word, &masker.mask(&said.text)) =>
            {
                Ok(())
            }
            Some(Reply::Void) => {
                bail!("the files changed after the card was shown, so the approval does not count")
            }
            _ => bail!(
                "card {} was closed before this answer came; `dev-agent show {run}` says how",
                id.0
            ),
        }
    }

    /// Returns once the run has ended, with what a person should be told of that.
    pub(crate) fn stop(&self) -> Result<String> {
        self.await_its_start()?;
        self.send(Input::Signal(Signal::Stop))?;
        let began = Instant::now();
        while journal::is_live(&self.0.journal()) {
            ensure!(
                began.elapsed() < PATIENCE,
                "the run was told to stop, and has not yet; try again"
            );
            thread::sleep(TICK);
        }
        let run = self.0.short_id();
        Ok(match journal::ending(&self.0.journal())? {
            Some(Ending { status: Status::Pass, flow: Some(flow), .. }) => {
                format!("Run {run} had passed before it could be stopped. {}", flow.summary)
            }
            _ => format!("Run {run} has stopped. Its edits are kept."),
        })
    }

    /// Shows the run on a front end until it ends. What would stop a run at its own terminal only
    /// leaves it here.
    pub(crate) fn attach(
        &self,
        masker: Masker,
        open: &dyn Fn(Port) -> Result<Arc<dyn FrontEnd>>,
    ) -> Result<()> {
        let (sender, heard) = mpsc::channel();
        let port = Port::new(sender.clone(), masker, Arc::new(self.clone()));
        let mut reader = self.watch()?;
        let (stream, screen) = (reader.get_ref().try_clone()?, open(port.clone())?);
        stream.set_read_timeout(None)?;
        thread::spawn(move || {
            let news = std::iter::from_fn(|| read_line(&mut reader).ok());
            news.map(Heard::News).chain([Heard::End]).try_for_each(|it| sender.send(it).ok())
        });
        let mut patience = Duration::ZERO;
        let follow = || {
            for heard in &heard {
                match heard {
                    Heard::End | Heard::Input(Input::Signal(_) | Input::Silent(..)) => break,
                    Heard::Input(Input::Suspend) => {
                        screen.suspend();
                        process::suspend();
                        screen.resume();
                    }
                    Heard::Input(input) => {
                        port.set_deadline(Instant::now() + patience);
                        match self.send(input) {
                            // Its last view is still to be shown.
                            Err(_) if !self.0.socket().exists() => {}
                            sent => sent?,
                        }
                    }
                    Heard::News(News::View(view)) => {
                        patience = Duration::from_millis(view.patience_ms);
                        port.set_deadline(Instant::now() + patience);
                        screen.show(View { is_attached: true, ..*view });
                    }
                    Heard::News(News::Output(id, bytes)) => {
                        screen.live(id, Live::Output(&BASE64_STANDARD.decode(bytes)?));
                    }
                    Heard::News(News::Activity(id, text)) => screen.live(id, Live::Activity(&text)),
                    Heard::News(News::Usage(id, usage)) => screen.live(id, Live::Usage(usage)),
                }
            }
            Ok(())
        };
        let followed = { follow }();
        let _ = stream.shutdown(Shutdown::Both);
        screen.close();
        followed
    }

    fn send(&self, input: Input) -> Result<()> {
        self.ask(&Request::Input(input), PATIENCE)
    }

    fn views(&self) -> Result<impl Iterator<Item = View>> {
        let mut reader = self.watch()?;
        let news = std::iter::from_fn(move || read_line(&mut reader).ok());
        Ok(news.filter_map(|news| if let News::View(view) = news { Some(*view) } else { None }))
    }

    fn watch(&self) -> Result<BufReader<UnixStream>> {
        self.await_its_start()?;
        self.request(&Request::Watch, PATIENCE)
    }

    fn await_its_start(&self) -> Result<()> {
        let (run, began) = (self.0.short_id(), Instant::now());
        loop {
            ensure!(
                journal::is_live(&self.0.journal()),
                "run {run} is not running; `dev-agent resume {run}` continues it"
            );
            ensure!(
                !self.is_suspended(),
                "run {run} is suspended; type `fg` in its terminal, and then try again"
            );
            match self.summary() {
                Err(_) if began.elapsed() < START => thread::sleep(TICK),
                summary => return summary.map(drop),
            }
        }
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request, patience: Duration) -> Result<T> {
        let reply: Result<T, String> = read_line(&mut self.request(request, patience)?)
            .ok()
            .with_context(|| self.is_silent())?;
        reply.map_err(|cause| anyhow!(cause))
    }

    fn request(&self, request: &Request, patience: Duration) -> Result<BufReader<UnixStream>> {
        let open = || {
            let stream = at(&self.0.socket(), |path| UnixStream::connect(path))?;
            stream.set_read_timeout(Some(patience))?;
            write_line(&stream, request).map(|()| BufReader::new(stream))
        };
        open().with_context(|| self.is_silent())
    }

    fn is_silent(&self) -> String {
        format!(
            "run {} does not reply; it may be busy, or belong to another version of dev-agent, so use its own terminal",
            self.0.short_id()
        )
    }
}

impl Trees for Remote {
    fn diff(&self, span: &Span, until: Until) -> Result<Diff> {
        self.ask(&Request::Diff(span.clone(), until), PATIENCE)
    }

    fn file(&self, snapshot: &Snapshot, path: &str) -> Result<Vec<u8>> {
        let text: String = self.ask(&Request::File(snapshot.clone(), path.to_owned()), PATIENCE)?;
        Ok(BASE64_STANDARD.decode(text)?)
    }
}
