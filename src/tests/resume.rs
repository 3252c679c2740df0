//! What a resume does first, after every line of every journal in `fixtures/runs`. A change here can
//! mean that a stored run would pay for a call twice, or skip a check.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::world;
use crate::core::Next;
use crate::protocol::*;
use crate::run::journal;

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
    let journal::Journal { setup, entries, .. } = journal::read(whole).unwrap();
    let stillness = Stillness { first_survey: surveys(&entries).next().unwrap().clone() };
    // The header is the first line.
    let line = |count| format!("{} {}\n", count + 1, stillness.resume(&setup, &entries[..count]));
    (1..=entries.len()).map(line).collect()
}

/// Answers what only looks at the tree or keeps a note, as if no file had changed.
struct Stillness {
    /// For a prefix that ends before the run first saw the tree.
    first_survey: Survey,
}

impl Stillness {
    fn resume(&self, setup: &Setup, entries: &[Entry]) -> String {
        let mut entries = entries.to_vec();
        if let Some(Event::Closed(ending)) = entries.last().map(|entry| &entry.event)
            && matches!(ending.status, Status::Finished | Status::Pass)
        {
            return "is over".into();
        }
        let mut run = world::World::new(setup);
        entries.iter().for_each(|entry| run.apply(entry));
        run.record.loose_ends().into_iter().for_each(|event| run.note(event));
        run.note(Event::Resumed(Resumption::default()));
        for _ in 0..200 {
            match run.driver.next() {
                Next::Record(decision) => run.note(Event::Decided(decision)),
                Next::Do(request) => {
                    assert!(run.gate.admits(&request, &run.record), "the gate refuses {request:?}");
                    let Some(outcome) = self.answer(&request.effect, &entries) else {
                        let (kind, slot) = (kind(&request.effect), at(request.slot.as_ref()));
                        return format!("does {kind} {:?}{slot}", request.label);
                    };
                    let id = run.record.next_id();
                    run.note(Event::Began(id, request));
                    let event = Event::Ended(id, outcome);
                    entries.push(Entry { at: Default::default(), ms: 0, event: event.clone() });
                    run.note(event);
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
            Effect::CatchUp { .. } => Outcome::Done,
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

/// The release gave the step loop no slots.
fn at(slot: Option<&Slot>) -> String {
    slot.filter(|slot| slot.place != Place::Turn)
        .map(|slot| format!(" at {}", json!(slot)))
        .unwrap_or_default()
}
