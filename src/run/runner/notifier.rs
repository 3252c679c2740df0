//! `notify`: the person's own command, run when a run needs them or ends.

use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::job::{Job, scaled};
use crate::process::{self, Environment, Launch};
use crate::protocol::{Card, Ending, Exit, Section, Tone};
use crate::run::Executor;
use crate::run::child_environment_with;
use crate::text::{Masker, first_line, safe_line};

/// A person who has not touched a key for this long may have walked away.
const AWAY: Duration = Duration::from_secs(10);
/// Piped answers come sooner than this.
const SOONEST: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(10);

/// Runs the person's `notify` command for one run.
pub(super) struct Notifier {
    command: Vec<String>,
    dir: PathBuf,
    environment: Environment,
    masker: Masker,
    /// Such as `Run 1a2b3c4d in shop (Fix the total)`.
    subject: String,
    announcement: Option<Announcement>,
    /// When the person last touched a key.
    seen_at: Option<Duration>,
    calls: Vec<JoinHandle<Exit>>,
}

/// What is still to be said of the open card.
struct Announcement {
    text: String,
    asked_at: Duration,
}

impl Notifier {
    /// Returns the notifier of a run, if the person has set a command.
    pub(super) fn of(executor: &Executor) -> Option<Self> {
        let Executor { settings, setup, folder, masker, .. } = executor;
        let project = setup.repo.file_name().unwrap_or_default();
        let task = first_line(&setup.task, 80);
        Some(Self {
            command: settings.notify()?.to_vec(),
            dir: setup.repo.clone(),
            environment: child_environment_with(&setup.router, settings),
            masker: masker.clone(),
            subject: format!("Run {} in {} ({task})", folder.short_id(), project.display()),
            announcement: None,
            seen_at: None,
            calls: Vec::new(),
        })
    }

    /// Prepares the announcement of `card`, which is made if nobody answers it soon.
    pub(super) fn card_was_opened(&mut self, card: &Card) {
        let text = format!("needs you: {}", first_line(card.heading(), 120));
        self.announcement = Some(Announcement { text, asked_at: process::clock() });
    }

    /// Puts off any announcement, since the person has just touched a key.
    pub(super) fn saw_the_person(&mut self) {
        self.seen_at = Some(process::clock());
    }

    /// Returns how long it is until the open card is announced.
    pub(super) fn due_in(&self) -> Option<Duration> {
        let asked_at = self.announcement.as_ref()?.asked_at;
        let away_at = self.seen_at.map(|seen_at| seen_at + scaled(AWAY)).unwrap_or_default();
        let delay = if process::is_in_background() { Duration::ZERO } else { SOONEST };
        Some(away_at.max(asked_at + delay).saturating_sub(process::clock()))
    }

    /// Tells the person of the open card, unless they have been told.
    pub(super) fn announce_the_card(&mut self) {
        if let Some(announcement) = self.announcement.take() {
            self.say(&announcement.text);
        }
    }

    /// Tells the person how the run ended. Returns once every command has, with a warning if one failed.
    pub(super) fn announce_the_end(mut self, ending: &anyhow::Result<Ending>) -> Option<Section> {
        let news = match ending {
            Ok(ending) => {
                format!(
                    "ended as {}. {}",
                    ending.status.name(),
                    ending.reason().unwrap_or_default()
                )
            }
            Err(error) => format!("ended in an error: {error:#}"),
        };
        self.say(&news);

        let exits: Vec<_> = self.calls.into_iter().filter_map(|call| call.join().ok()).collect();
        let exit = exits.into_iter().find(|exit| !exit.is_success())?;
        let warning = format!("Your `notify` command failed ({exit}). Correct it in config.toml.");
        Some(Section::new("", Tone::Warning, [warning]))
    }

    fn say(&mut self, news: &str) {
        let text = format!("{} {}", self.subject, first_line(news, 300));
        let mut argv = self.command.clone();
        argv.push(safe_line(&self.masker.mask(&text)));

        let dir = self.dir.clone();
        let environment = self.environment.clone();
        let job = Job::quiet(self.masker.clone());
        self.calls.push(thread::spawn(move || {
            let launch = Launch {
                argv: &argv,
                dir: &dir,
                environment: &environment,
                input: "",
                merge_streams: true,
                timeout: TIMEOUT,
            };
            launch.run(&job, |_, _| {}).exit
        }));
    }
}
