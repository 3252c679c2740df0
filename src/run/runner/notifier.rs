//! `notify`: the person's own command, run when a run needs them or ends.

use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::job::{Job, scaled};
use crate::process::{self, Environment, Launch};
use crate::protocol::{Card, Ending, Exit, Section, Tone};
use crate::run::Executor;
use crate::text::{Masker, first_line, safe_line};

/// A person who has not touched a key for this long may have walked away.
const AWAY: Duration = Duration::from_secs(10);
/// Piped answers come sooner than this.
const SOONEST: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Notifier {
    command: Vec<String>,
    dir: PathBuf,
    environment: Environment,
    masker: Masker,
    /// Such as `Run 1a2b3c4d in shop (Fix the total)`.
    subject: String,
    /// What is still to be said of the open card, and when it was asked.
    unsaid: Option<(String, Duration)>,
    seen_at: Option<Duration>,
    calls: Vec<JoinHandle<Exit>>,
}

impl Notifier {
    pub(super) fn of(Executor { settings, setup, folder, masker, .. }: &Executor) -> Option<Self> {
        let (place, task) =
            (setup.repo.file_name().unwrap_or_default(), first_line(&setup.task, 80));
        Some(Self {
            command: settings.notify()?.to_vec(),
            dir: setup.repo.clone(),
            environment: Environment::hiding(settings.hidden_variables(&setup.router)),
            masker: masker.clone(),
            subject: format!("Run {} in {} ({task})", folder.short_id(), place.display()),
            unsaid: None,
            seen_at: None,
            calls: Vec::new(),
        })
    }

    pub(super) fn asked(&mut self, card: &Card) {
        self.unsaid =
            Some((format!("needs you: {}", first_line(card.heading(), 120)), process::clock()));
    }

    pub(super) fn saw_the_person(&mut self) {
        self.seen_at = Some(process::clock());
    }

    /// How long until the open card is announced.
    pub(super) fn due_in(&self) -> Option<Duration> {
        let (_, asked_at) = self.unsaid.as_ref()?;
        let away = self.seen_at.map(|at| at + scaled(AWAY)).unwrap_or_default();
        let soonest = if process::is_in_background() { Duration::ZERO } else { SOONEST };
        Some(away.max(*asked_at + soonest).saturating_sub(process::clock()))
    }

    pub(super) fn announce_the_card(&mut self) {
        self.unsaid.take().into_iter().for_each(|(news, _)| self.say(&news));
    }

    /// Returns once every command has ended, with a warning if one failed.
    pub(super) fn ended(mut self, ending: &anyhow::Result<Ending>) -> Option<Section> {
        self.say(&match ending {
            Ok(ending) => format!(
                "ended as {}. {}",
                ending.status.name(),
                ending.reason().unwrap_or_default()
            ),
            Err(error) => format!("ended in an error: {error:#}"),
        });
        let exits: Vec<_> = self.calls.into_iter().filter_map(|call| call.join().ok()).collect();
        let exit = exits.into_iter().find(|exit| !exit.is_success())?;
        Some(Section::new(
            "",
            Tone::Warning,
            [format!("Your `notify` command failed ({exit}). Correct it in config.toml.")],
        ))
    }

    fn say(&mut self, news: &str) {
        let text =
            safe_line(&self.masker.mask(&format!("{} {}", self.subject, first_line(news, 300))));
        let argv = [&self.command[..], &[text]].concat();
        let (dir, environment, job) =
            (self.dir.clone(), self.environment.clone(), Job::quiet(self.masker.clone()));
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
