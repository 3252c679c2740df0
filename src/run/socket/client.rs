//! Another process's run: looking at it, answering it and stopping it.

use std::io::BufReader;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;

use super::{News, Request, Summary, connect, read_line, write_line};
use crate::core::words::parse_answer;
use crate::diff::Diff;
use crate::job::Live;
use crate::process;
use crate::protocol::{Card, Ending, Id, Reply, Signal, Snapshot, Span, Status, Word};
use crate::run::{RunFolder, journal};
use crate::text::Masker;
use crate::view::{FrontEnd, Input, Port, Trees, Until, View};

/// A run that does not reply must not hold up a list.
const SUMMARY_TIMEOUT: Duration = Duration::from_millis(200);
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a run that has just started is given to open its socket.
const START_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A run that is live in another process, reached through the socket in its folder.
#[derive(Clone)]
pub(crate) struct Remote(pub(crate) RunFolder);

/// What reaches an attached front end: news from the run, input from the person, or the run's end.
enum Message {
    News(News),
    Input(Input),
    End,
}

impl From<Input> for Message {
    fn from(input: Input) -> Self {
        Self::Input(input)
    }
}

impl Remote {
    /// Asks the run for its row in a list, and gives up soon.
    pub(crate) fn summary(&self) -> Result<Summary> {
        self.ask(&Request::Summary, SUMMARY_TIMEOUT)
    }

    /// Whether its process is stopped, as by Ctrl-Z.
    pub(crate) fn is_suspended(&self) -> bool {
        connect(&self.0.socket()).is_ok_and(|stream| process::peer_is_suspended(&stream))
    }

    /// Returns the run's view as it stands.
    pub(crate) fn view(&self) -> Result<View> {
        self.views()?.next().with_context(|| self.no_reply_message())
    }

    /// Returns a port through which a front end can read the run's diffs.
    pub(crate) fn port(&self, masker: Masker) -> Port {
        Port::for_reading(masker, Arc::new(self.clone()))
    }

    /// Answers the card `id` with a word and its text, and waits to hear that this answer counted.
    pub(crate) fn answer(&self, id: Id, word: &str, text: &str, masker: &Masker) -> Result<()> {
        let run = self.0.short_id();
        let mut views = self.views()?;
        let view = views.next().with_context(|| self.no_reply_message())?;
        let card = self.require_open_card(view, id)?;

        let word = if card.offers(Word::Text) && Word::Text.is_spelled(word) { "" } else { word };
        let said = parse_answer(&card, &format!("{word} {text}")).map_err(anyhow::Error::msg)?;
        let is_first: bool = self.ask(&Request::Answer(id, said.clone()), REPLY_TIMEOUT)?;
        ensure!(is_first, "card {} had just been answered, so this answer did not count", id.0);

        match reply_to(id, views) {
            Some(Reply::Said(first))
                if first.word == said.word && first.text == masker.mask(&said.text) =>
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

    fn require_open_card(&self, view: View, id: Id) -> Result<Card> {
        let run = self.0.short_id();
        match view.card {
            Some((open, card)) if open == id => Ok(card),
            Some((Id(open), _)) => bail!(
                "card {} is not open, so nothing was done; run {run} is now at card {open}, which \
                 `dev-agent inbox --json` shows",
                id.0
            ),
            None => bail!(
                "card {} is not open, so nothing was done; run {run} has no open question",
                id.0
            ),
        }
    }

    /// Stops the run. Returns once it has ended, with what a person should be told of that.
    pub(crate) fn stop(&self) -> Result<String> {
        self.await_its_start()?;
        self.send(Input::Signal(Signal::Stop))?;

        let began = Instant::now();
        while journal::is_live(&self.0.journal()) {
            ensure!(
                began.elapsed() < REPLY_TIMEOUT,
                "the run was told to stop, and has not yet; try again"
            );
            thread::sleep(POLL_INTERVAL);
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
        let (sender, inbox) = mpsc::channel();
        let port = Port::new(sender.clone(), masker, Arc::new(self.clone()));
        let reader = self.watch()?;
        let stream = reader.get_ref().try_clone()?;
        let screen = open(port.clone())?;
        stream.set_read_timeout(None)?;
        thread::spawn(move || forward_news(reader, &sender));

        let result = self.relay(&inbox, &port, &*screen);
        let _ = stream.shutdown(Shutdown::Both);
        screen.close();
        result
    }

    /// Passes the run's news to `screen` and the person's input to the run, until either leaves.
    fn relay(&self, inbox: &Receiver<Message>, port: &Port, screen: &dyn FrontEnd) -> Result<()> {
        let mut patience = Duration::ZERO;
        for message in inbox {
            match message {
                Message::End | Message::Input(Input::Signal(_) | Input::Silent(..)) => break,
                Message::Input(Input::Suspend) => {
                    screen.suspend();
                    process::suspend();
                    screen.resume();
                }
                Message::Input(input) => {
                    port.set_deadline(Instant::now() + patience);
                    // A run whose socket is gone has ended, and its last view is still to be shown.
                    if let Err(error) = self.send(input)
                        && self.0.socket().exists()
                    {
                        return Err(error);
                    }
                }
                Message::News(News::View(view)) => {
                    patience = Duration::from_millis(view.patience_ms);
                    port.set_deadline(Instant::now() + patience);
                    screen.show(View { is_attached: true, ..*view });
                }
                Message::News(News::Output(id, bytes)) => {
                    screen.live(id, Live::Output(&BASE64_STANDARD.decode(bytes)?));
                }
                Message::News(News::Activity(id, text)) => screen.live(id, Live::Activity(&text)),
                Message::News(News::Usage(id, usage)) => screen.live(id, Live::Usage(usage)),
            }
        }
        Ok(())
    }

    fn send(&self, input: Input) -> Result<()> {
        self.ask(&Request::Input(input), REPLY_TIMEOUT)
    }

    fn views(&self) -> Result<impl Iterator<Item = View>> {
        let mut reader = self.watch()?;
        let news = std::iter::from_fn(move || read_line(&mut reader).ok());
        Ok(news.filter_map(|news| match news {
            News::View(view) => Some(*view),
            _ => None,
        }))
    }

    fn watch(&self) -> Result<BufReader<UnixStream>> {
        self.await_its_start()?;
        self.request(&Request::Watch, REPLY_TIMEOUT)
    }

    fn await_its_start(&self) -> Result<()> {
        let run = self.0.short_id();
        let began = Instant::now();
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
                Ok(_) => return Ok(()),
                Err(_) if began.elapsed() < START_TIMEOUT => thread::sleep(POLL_INTERVAL),
                Err(error) => return Err(error),
            }
        }
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request, timeout: Duration) -> Result<T> {
        let mut reader = self.request(request, timeout)?;
        let Ok(reply) = read_line::<Result<T, String>>(&mut reader) else {
            bail!(self.no_reply_message());
        };
        reply.map_err(|cause| anyhow!(cause))
    }

    /// Sends `request`, and returns the connection on which its replies come.
    fn request(&self, request: &Request, timeout: Duration) -> Result<BufReader<UnixStream>> {
        let no_reply = || self.no_reply_message();
        let stream = connect(&self.0.socket()).with_context(no_reply)?;
        stream.set_read_timeout(Some(timeout)).with_context(no_reply)?;
        write_line(&stream, request).with_context(no_reply)?;
        Ok(BufReader::new(stream))
    }

    fn no_reply_message(&self) -> String {
        format!(
            "run {} does not reply; it may be busy, or belong to another version of dev-agent, so use its own terminal",
            self.0.short_id()
        )
    }
}

/// Follows `views` until the card `id` is closed, and returns its reply if a view showed it.
fn reply_to(id: Id, views: impl Iterator<Item = View>) -> Option<Reply> {
    let mut replies = views.filter_map(|view| view.answered);
    let (card, reply) = replies.find(|(card, _)| *card >= id)?;
    (card == id).then_some(reply)
}

/// Sends on what the run says until it ends, or until nobody listens.
fn forward_news(mut reader: BufReader<UnixStream>, sender: &Sender<Message>) {
    while let Ok(news) = read_line(&mut reader) {
        if sender.send(Message::News(news)).is_err() {
            return;
        }
    }
    let _ = sender.send(Message::End);
}

impl Trees for Remote {
    fn diff(&self, span: &Span, until: Until) -> Result<Diff> {
        self.ask(&Request::Diff(span.clone(), until), REPLY_TIMEOUT)
    }

    fn file(&self, snapshot: &Snapshot, path: &str) -> Result<Vec<u8>> {
        let text: String =
            self.ask(&Request::File(snapshot.clone(), path.to_owned()), REPLY_TIMEOUT)?;
        Ok(BASE64_STANDARD.decode(text)?)
    }
}
