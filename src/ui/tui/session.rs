//! The screen's thread: sleep until something happens, tell the state, and draw what changed.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::SIGWINCH;

use super::content::{DiffPage, Widening};
use super::decode::Decoder;
use super::draw::{draw, window_title};
use super::editor;
use super::prompt::Readiness;
use super::state::{Pane, Request, State};
use super::terminal::{self, Screen};
use crate::job::Job;
use crate::process::Environment;
use crate::protocol::Span;
use crate::ui::ui_channel::{Inbox, Message, Stdin, Wakeup};
use crate::view::{Annotation, Input, Port, Review, ReviewFile, Until, View, format};

/// How often streaming output is drawn. A key is answered at once.
const OUTPUT_EVERY: Duration = Duration::from_millis(50);
/// How often the runner is told that a person in their editor is still here.
const EDITING_EVERY: Duration = Duration::from_secs(1);

/// A diff with more changed lines than this is shown first, and marked afterwards.
const QUICKLY_MARKED: u64 = 2000;

/// The result of slow work, which is done on another thread.
enum BackgroundResult {
    Diff(Span, DiffPage),
    /// The words and the syntax of that diff have been marked.
    Marked(Span),
    Widened(Span, usize, ReviewFile),
    /// With the time that it took.
    LiveDiff(Span, Option<DiffPage>, Duration),
    Edit(anyhow::Result<String>),
}

struct Session<'a> {
    inbox: &'a Inbox,
    port: &'a Port,
    environment: Environment,
    state: State,
    /// Absent before the first view, and while the terminal is the shell's or the editor's.
    screen: Option<Screen>,
    is_suspended: bool,
    /// Present while the editor runs.
    editor: Option<Job>,
    is_stale: bool,
    decoder: Decoder,
    output_due: Instant,
    result_sender: Sender<BackgroundResult>,
    results: Receiver<BackgroundResult>,
}

/// Runs until it is closed. If the screen is lost before that, to a panic or with the terminal
/// itself, this returns the last view, so that the run can go on without it.
pub(in crate::ui) fn run(inbox: &Inbox, port: &Port, environment: Environment) -> Option<View> {
    terminal::give_back_on_panic(inbox.waker());
    let (result_sender, results) = mpsc::channel();
    let mut session = Session {
        inbox,
        port,
        environment,
        state: State::new(terminal::size(), Instant::now()),
        screen: None,
        is_suspended: false,
        editor: None,
        is_stale: false,
        decoder: Decoder::default(),
        output_due: Instant::now(),
        result_sender,
        results,
    };
    if let Ok(Ok(())) = catch_unwind(AssertUnwindSafe(|| session.run())) {
        return None;
    }

    let State { mut view, prompt, .. } = session.state;
    if prompt.is_some_and(|prompt| prompt.readiness == Readiness::Answered) {
        view.card = None;
    }
    Some(view)
}

/// Gives the card its title in ordinary words, with the home folder as `~` to save room.
fn with_short_title(mut view: View) -> View {
    if let Some((_, card)) = &mut view.card {
        card.title =
            card.heading().replace(&*view.repo.to_string_lossy(), &format::from_home(&view.repo));
    }
    view
}

impl Session<'_> {
    fn run(&mut self) -> io::Result<()> {
        self.inbox.wake_on(SIGWINCH)?;
        loop {
            self.listen()?;
            while let Some(message) = self.inbox.message() {
                self.is_stale = true;
                match message {
                    Message::Show(view) => self.state.show(with_short_title(*view), Instant::now()),
                    Message::Suspend(_receipt) => {
                        self.screen = None;
                        self.is_suspended = true;
                    }
                    Message::Resume => self.is_suspended = false,
                    Message::Close(_receipt) => {
                        self.screen = None;
                        self.end_editor();
                        return Ok(());
                    }
                }
            }
            self.take_results();
            self.paint()?;
            self.serve_requests();
        }
    }

    /// Sleeps until there is something to do, and hands any keys to the state.
    fn listen(&mut self) -> io::Result<()> {
        let give_up = self.decoder.patience().map(|patience| self.state.last_input + patience);
        let output = self.inbox.has_feeds().then_some(self.output_due);
        let editing = self.editor.as_ref().map(|_| self.state.last_present + EDITING_EVERY);
        let due = [self.state.next_tick(), give_up, output, editing].into_iter().flatten().min();
        let timeout = due.map(|due| due.saturating_duration_since(Instant::now()));
        let input = if self.screen.is_some() { Stdin::Read } else { Stdin::Ignore };
        let wakeup = self.inbox.wait(input, timeout);

        let now = Instant::now();
        let events = match wakeup {
            Wakeup::EndOfInput => return Err(io::ErrorKind::UnexpectedEof.into()),
            Wakeup::Input(bytes) => {
                self.state.input_arrived(now);
                self.decoder.push(&bytes)
            }
            Wakeup::Other if give_up.is_some_and(|due| due <= now) => {
                self.decoder.give_up().into_iter().collect()
            }
            Wakeup::Other => Vec::new(),
        };
        if editing.is_some_and(|due| due <= now) {
            self.state.last_present = now;
            self.port.send(Input::Present);
        }
        self.is_stale |= !events.is_empty();
        // Keys first: those that came before the choices were drawn must not count.
        for event in events {
            self.state.handle(event, now);
        }
        self.is_stale |= self.state.tick(now);
        Ok(())
    }

    /// Takes in live output, and whatever the other threads have finished.
    fn take_results(&mut self) {
        // A frame that is owed already, as for a key, does not wait for output.
        let is_owed = self.is_stale && self.screen.is_some();
        if !is_owed && self.output_due <= Instant::now() && self.inbox.has_feeds() {
            for (id, feed) in self.inbox.take_feeds() {
                self.state.outputs.take_in(id, feed, self.port.masker());
            }
            self.output_due = Instant::now() + OUTPUT_EVERY;
            self.is_stale = true;
        }
        for result in self.results.try_iter() {
            self.is_stale = true;
            match result {
                BackgroundResult::Diff(span, page) => self.state.diffs.loaded(&span, page),
                BackgroundResult::Marked(span) => {
                    if let Some(page) = self.state.diffs.page_of(&span) {
                        page.refresh(|_| {});
                    }
                }
                BackgroundResult::Widened(span, index, file) => {
                    if let Some(page) = self.state.diffs.page_of(&span) {
                        page.replace_file(index, file);
                    }
                }
                BackgroundResult::LiveDiff(span, page, took) => {
                    self.state.diffs.live_loaded(&span, page, took);
                }
                BackgroundResult::Edit(text) => {
                    self.editor = None;
                    self.state.edited(text.map_err(|error| format!("{error:#}")));
                }
            }
        }
    }

    fn paint(&mut self) -> io::Result<()> {
        if self.is_suspended || self.editor.is_some() || (self.screen.is_none() && !self.is_stale) {
            return Ok(());
        }
        let screen = match &mut self.screen {
            Some(screen) if screen.is_lost() => return Err(io::ErrorKind::BrokenPipe.into()),
            Some(screen) => screen,
            None => {
                self.state.hold_keys();
                self.screen.insert(Screen::take()?)
            }
        };
        let size = terminal::size();
        if std::mem::take(&mut self.is_stale) || size != self.state.size {
            self.state.resize(size);
            screen.set_title(window_title(&self.state));
            screen.draw(size, |frame| draw(&self.state, frame.buffer_mut()))?;
            self.state.drawn(Instant::now());
        }
        Ok(())
    }

    fn serve_requests(&mut self) {
        for request in std::mem::take(&mut self.state.requests) {
            match request {
                Request::Send(input) => self.port.send(input),
                Request::Notify(text) => {
                    if let Some(screen) = &self.screen {
                        screen.notify(&text);
                    }
                }
                Request::Repaint => self.repaint(),
                Request::Widen(span, widening) => self.widen(span, widening),
                Request::Edit(text) => self.start_editor(text),
            }
        }
        if self.state.pane == Pane::Diff
            && let Some(span) = self.state.diffs.next_live_load(Instant::now())
        {
            self.load_live_diff(span);
        }
        if let Some((span, annotations)) = self.state.diffs.next_load(&self.state.view) {
            self.load_diff(span, annotations);
        }
    }

    fn repaint(&mut self) {
        if let Some(screen) = &mut self.screen {
            screen.forget();
        }
        self.is_stale = true;
        self.inbox.waker()();
    }

    fn widen(&self, span: Span, Widening { index, file, context }: Widening) {
        let port = self.port.clone();
        self.in_background(move |_| {
            let file = port.widened(&span, &file, context);
            file.mark_words_and_syntax();
            BackgroundResult::Widened(span, index, file)
        });
    }

    fn load_live_diff(&self, span: Span) {
        let port = self.port.clone();
        let began = Instant::now();
        self.in_background(move |_| {
            let review = port.review(&span, Until::Now).ok();
            if let Some(review) = &review
                && is_quickly_marked(review)
            {
                mark(review);
            }
            let page = review.map(|review| DiffPage::new(review, Vec::new()));
            BackgroundResult::LiveDiff(span, page, began.elapsed())
        });
    }

    fn load_diff(&self, span: Span, annotations: Vec<Annotation>) {
        let port = self.port.clone();
        self.in_background(move |meanwhile| match port.review(&span, Until::EndOfSpan) {
            Err(cause) => BackgroundResult::Diff(span, DiffPage::failed(&cause)),
            Ok(review) if is_quickly_marked(&review) => {
                mark(&review);
                BackgroundResult::Diff(span, DiffPage::new(review, annotations))
            }
            Ok(review) => {
                meanwhile(BackgroundResult::Diff(
                    span.clone(),
                    DiffPage::new(review.clone(), annotations),
                ));
                mark(&review);
                BackgroundResult::Marked(span)
            }
        });
    }

    /// Lends the terminal to the person's editor, unless it has it already.
    fn start_editor(&mut self, text: String) {
        if self.editor.is_some() {
            return;
        }
        let job = Job::quiet(self.port.masker().clone());
        self.screen = None;
        self.editor = Some(job.clone());
        let dir = self.state.view.repo.clone();
        let environment = self.environment.clone();
        self.in_background(move |_| {
            BackgroundResult::Edit(editor::edit(&text, &dir, &environment, &job))
        });
    }

    /// Stops the editor if it runs, and waits until it has ended.
    fn end_editor(&mut self) {
        if let Some(job) = self.editor.take() {
            job.cancel();
            self.results.iter().find(|result| matches!(result, BackgroundResult::Edit(_)));
        }
    }

    /// Does `work` on another thread. It is given a way to hand in a result before its last.
    fn in_background(
        &self,
        work: impl FnOnce(&dyn Fn(BackgroundResult)) -> BackgroundResult + Send + 'static,
    ) {
        let results = self.result_sender.clone();
        let wake = self.inbox.waker();
        thread::spawn(move || {
            let hand_in = |result| {
                // Nobody is waiting if the screen has closed meanwhile.
                drop(results.send(result));
                wake();
            };
            hand_in(work(&hand_in));
        });
    }
}

fn is_quickly_marked(review: &Review) -> bool {
    let open = review.files.iter().filter(|file| !file.starts_folded());
    open.map(|file| file.diff.change.added + file.diff.change.removed).sum::<u64>()
        <= QUICKLY_MARKED
}

fn mark(review: &Review) {
    for file in &review.files {
        if !file.starts_folded() {
            file.mark_words_and_syntax();
        }
    }
}
