//! `inbox`: on the full screen, in a browser, as JSON, or else as a table.

use std::process::ExitCode;
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Value, json};

use super::{output, runs};
use crate::config::Settings;
use crate::protocol::Word;
use crate::run::child_environment;
use crate::run::{Remote, Store, forward_signals};
use crate::task::inbox::{Entry, Inbox, Scanner, task_ids};
use crate::text::file::is_git_top;
use crate::text::{first_line, short_id};
use crate::ui::{self, Front, Site};
use crate::view::{Activity, Input, RunRow, Runs};

#[derive(Args)]
pub(super) struct InboxArgs {
    /// Print one JSON array, with the card of each run that waits
    #[arg(long, conflicts_with = "page")]
    json: bool,
    /// Serve it to a browser on this machine, until Ctrl-C
    #[arg(long)]
    page: bool,
}

/// The `inbox` command.
pub(super) fn run(args: &InboxArgs) -> Result<ExitCode> {
    let settings = Settings::load(None)?;
    if args.json {
        return print_json(&settings);
    }
    if args.page {
        serve(open(&settings)?)?;
    } else {
        show(&settings)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Shows the inbox on the full screen, or as a table where there is none.
pub(super) fn show(settings: &Settings) -> Result<()> {
    let inbox = open(settings)?;
    if !ui::can_use_full_screen() {
        return output::write(&table(&inbox.list().rows));
    }
    let environment = child_environment(settings);
    ui::run_inbox(inbox, &environment).context("cannot draw the inbox; try `dev-agent runs`")
}

fn open(settings: &Settings) -> Result<Arc<Inbox>> {
    let here = std::env::current_dir().ok().filter(|here| here.ancestors().any(is_git_top));
    Ok(Arc::new(Inbox::new(settings, here)?))
}

fn serve(inbox: Arc<Inbox>) -> Result<()> {
    let (sender, signals) = mpsc::channel();
    let _forwarder = forward_signals(move |input| drop(sender.send(input)))?;
    let site = Site::of(inbox, Front::List)?;
    output::line(&format!("Page: {}\nCtrl-C closes it. The runs go on.", site.address()))?;
    while let Ok(Input::Suspend) = signals.recv() {
        crate::process::suspend();
    }
    Ok(())
}

fn table(rows: &[RunRow]) -> String {
    if rows.is_empty() {
        return "There are no runs yet. Start one with `dev-agent run TASK`, or try `dev-agent demo`.\n".into();
    }
    let rows: Vec<_> = rows.iter().map(cells).collect();
    output::columns(&rows).join("\n") + "\n"
}

fn cells(row: &RunRow) -> [String; 6] {
    let id = row.run().map(short_id).unwrap_or_default();
    [
        format!("{} {id}", row.activity.symbol()),
        row.place.clone(),
        first_line(&row.task, 50),
        row.age.clone(),
        row.figures.clone(),
        row.why.clone(),
    ]
}

fn print_json(settings: &Settings) -> Result<ExitCode> {
    let mut scanner = Scanner::default();
    let mut entries = scanner.scan(&Store::of(settings)?)?;
    let task_ids = task_ids(&entries);
    entries.retain(|entry| !entry.is_discarded);
    let mut objects = Vec::new();
    for entry in &entries {
        let mut object = json!(runs::Row::of(entry).among(&task_ids));
        object["reason"] = json!(entry.reason());
        object["waiting"] = json!(waiting(entry, settings));
        objects.push(object);
    }
    output::json(&Value::Array(objects))?;
    Ok(runs::exit_code(&entries))
}

/// The card that a run waits at, as JSON.
fn waiting(entry: &Entry, settings: &Settings) -> Option<Value> {
    if entry.activity() != Activity::Waiting {
        return None;
    }
    let remote = Remote(entry.folder.clone());
    let view = remote.view().ok()?;
    let (id, card) = view.card.as_ref()?;
    let mut words = Vec::new();
    if card.offers(Word::Text) {
        words.push(Word::Text.spelling());
    }
    words.extend(card.choices.iter().map(|choice| choice.word.spelling()));
    Some(json!({
        "card": id,
        "title": card.title,
        "choices": words,
        "text": ui::card_text(&view, card, &remote.port(settings.masker())),
    }))
}
