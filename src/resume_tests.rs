//! What a resume does first, after every line of every journal in `fixtures/runs`. A change here can
//! mean that a stored run would pay for a call twice, or skip a check.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::core::{Driver, Next};
use crate::flow::FlowDriver;
use crate::protocol::{
    Cause, Effect, Entry, Event, Id, Outcome, Reply, Resumption, Slot, Snapshot, Status, Survey,
    Work,
};
use crate::run::journal;
use crate::step::StepDriver;

#[test]
fn a_resume_goes_on_as_the_release_did_after_every_line() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/runs");
    let paths = ignore::Walk::new(samples).map(|entry| entry.unwrap().into_path());
    let journals: Vec<_> = paths.filter(|it| it.extension() == Some("jsonl".as_ref())).collect();
    assert!(!journals.is_empty());
    for path in journals {
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path(path.parent().unwrap());
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        let name = format!("{}.resume", path.file_stem().unwrap().display());
        settings.bind(|| insta::assert_snapshot!(name, first_moves(&path)));
    }
}

/// A line for each prefix: how many lines of the file it has, and what a resume does.
fn first_moves(whole: &Path) -> String {
    let setup = journal::read(whole).unwrap().setup;
    let (folder, mut moves) = (tempfile::tempdir().unwrap(), String::new());
    let (cut, text) = (folder.path().join("journal.jsonl"), fs::read_to_string(whole).unwrap());
    let world = World::of(whole);
    // The file is cut, and not its entries, since reading an old version may add some.
    for (lines, (end, _)) in (1..).zip(text.match_indices('\n')).skip(1) {
        fs::write(&cut, &text[..=end]).unwrap();
        let first_move = match &setup.work {
            Work::Step(step) => world.resume(StepDriver::new(&setup, step), &cut),
            Work::Flow(flow) => world.resume(FlowDriver::new(&setup, flow), &cut),
        };
        writeln!(moves, "{lines} {first_move}").unwrap();
    }
    moves
}

/// Answers what only looks at the tree or keeps a note, as if no file had changed.
struct World {
    /// For a prefix that ends before the run first saw the tree.
    first_survey: Survey,
}

impl World {
    fn of(whole: &Path) -> Self {
        let entries = journal::read(whole).unwrap().entries;
        Self { first_survey: surveys(&entries).next().unwrap().clone() }
    }

    fn resume<D: Driver>(&self, driver: D, path: &Path) -> String {
        let entries = journal::read(path).unwrap().entries;
        if let Some(Event::Closed(ending)) = entries.last().map(|entry| &entry.event)
            && matches!(ending.status, Status::Finished | Status::Pass)
        {
            return "is over".into();
        }
        let mut run = Run { driver, entries: Vec::new() };
        entries.into_iter().for_each(|entry| run.apply(entry));
        run.reopen();
        for _ in 0..200 {
            match run.driver.next() {
                Next::Record(decision) => run.record(Event::Decided(decision)),
                Next::Do(request) => {
                    let Some(outcome) = self.answer(&request.effect, &run.entries) else {
                        let (kind, slot) = (kind(&request.effect), at(request.slot.as_ref()));
                        return format!("does {kind} {:?}{slot}", request.label);
                    };
                    let id = run.next_id();
                    run.record(Event::Began(id, request));
                    run.record(Event::Ended(id, outcome));
                }
                Next::Ask(card) => {
                    return format!("asks {:?}{}", card.title, at(card.slot.as_ref()));
                }
                Next::End(ending) => return format!("ends {}", ending.status.name()),
                Next::Wait => return "waits, though nothing runs".into(),
            }
        }
        "goes round in a circle".into()
    }

    fn answer(&self, effect: &Effect, past: &[Entry]) -> Option<Outcome> {
        Some(match effect {
            Effect::Survey(request) => {
                Outcome::Surveyed(Box::new(self.unchanged(request.cause, past)))
            }
            Effect::OpenWorktree => Outcome::Opened(PathBuf::from("/worktree")),
            Effect::Keep { name, .. } => Outcome::Kept(vec![name.into()]),
            Effect::Fingerprint(_) => Outcome::Fingerprinted(Vec::new()),
            _ => return None,
        })
    }

    fn unchanged(&self, cause: Cause, past: &[Entry]) -> Survey {
        let Some(last) = surveys(past).last() else { return self.first_survey.clone() };
        let inspection = surveys(past).filter_map(|survey| survey.inspection.as_ref()).last();
        let Snapshot { serial, tree } = last.snapshot.clone();
        Survey {
            inspection: inspection.filter(|_| cause != Cause::Check).cloned(),
            by_products: last.by_products.clone(),
            ..Survey::of(Snapshot { serial: serial + 1, tree })
        }
    }
}

struct Run<D: Driver> {
    driver: D,
    entries: Vec<Entry>,
}

impl<D: Driver> Run<D> {
    fn apply(&mut self, entry: Entry) {
        self.driver.apply(&entry);
        self.entries.push(entry);
    }

    fn record(&mut self, event: Event) {
        let last = self.entries.last().unwrap();
        self.apply(Entry { at: last.at, ms: last.ms, event });
    }

    /// Appends what the runner does when it takes a run over.
    fn reopen(&mut self) {
        let (mut card, mut running) = (None, Vec::new());
        for entry in &self.entries {
            match &entry.event {
                Event::Asked(id, _) => card = Some(*id),
                Event::Answered(..) => card = None,
                Event::Began(id, _) => running.push(*id),
                Event::Ended(id, _) => running.retain(|open| open != id),
                _ => {}
            }
        }
        card.into_iter().for_each(|id| self.record(Event::Answered(id, Reply::Withdrawn)));
        running.into_iter().for_each(|id| self.record(Event::Ended(id, Outcome::Interrupted)));
        self.record(Event::Resumed(Resumption::default()));
    }

    fn next_id(&self) -> Id {
        let ids = self.entries.iter().filter_map(|entry| match &entry.event {
            Event::Asked(id, _) | Event::Began(id, _) => Some(id.0),
            _ => None,
        });
        Id(ids.max().unwrap_or(0) + 1)
    }
}

fn surveys(entries: &[Entry]) -> impl Iterator<Item = &Survey> {
    entries.iter().filter_map(|entry| match &entry.event {
        Event::Ended(_, Outcome::Surveyed(survey)) => Some(&**survey),
        _ => None,
    })
}

/// The effect's name in a journal.
fn kind(effect: &Effect) -> String {
    let stored = json!(effect);
    let name = stored.as_str().or_else(|| Some(stored.as_object()?.keys().next()?));
    name.unwrap().to_owned()
}

fn at(slot: Option<&Slot>) -> String {
    slot.map(|slot| format!(" at {}", json!(slot))).unwrap_or_default()
}
