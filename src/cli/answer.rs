//! `answer`: answering a run's card from anywhere.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::output;
use crate::config::Settings;
use crate::protocol::{Id, Word};
use crate::run::{Remote, Store};
use crate::task::Usage;
use crate::text::safe_line;

#[derive(Args)]
pub(super) struct AnswerArgs {
    /// A run's id, or the start of it
    run: String,
    /// The card's number, from `inbox --json`. Only `stop` needs none
    #[arg(long, value_name = "ID")]
    card: Option<u32>,
    /// One of the card's choices, or `text` at a card that asks for words
    word: String,
    /// What follows the word, such as the note for `revise`
    text: Vec<String>,
}

/// The `answer` command.
pub(super) fn run(args: &AnswerArgs) -> Result<ExitCode> {
    let settings = Settings::load(None)?;
    let store = Store::of(&settings)?;
    store.refuse_an_agent("answer")?;
    let folder = store.find(Some(&args.run), &settings)?;
    let id = folder.short_id().to_owned();
    let remote = Remote(folder);
    let text = args.text.join(" ");
    if let Some(card) = args.card {
        remote.answer(Id(card), &args.word, &text, &settings.masker())?;
        output::line(&format!("Run {id} has your answer."))?;
        return Ok(ExitCode::SUCCESS);
    }
    ensure!(
        args.word.eq_ignore_ascii_case(Word::Stop.spelling()) && text.is_empty(),
        Usage::new("an answer must name its card; add --card ID, from `dev-agent inbox --json`")
    );
    output::line(&safe_line(&remote.stop()?))?;
    Ok(ExitCode::SUCCESS)
}
