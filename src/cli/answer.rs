//! `answer`: answering a run's card from anywhere.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;

use super::failure::Usage;
use super::output;
use crate::config::Settings;
use crate::protocol::{Id, Word};
use crate::run::{Remote, Store};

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

pub(super) fn run(AnswerArgs { run, card, word, text }: &AnswerArgs) -> Result<ExitCode> {
    let settings = Settings::load(None)?;
    let store = Store::of(&settings)?;
    store.refuse_an_agent("answer")?;
    let (remote, text) = (Remote(store.find(Some(run), &settings)?), text.join(" "));
    let said = match card {
        Some(card) => remote
            .answer(Id(*card), (word, &text), &settings.masker())
            .map(|()| "has your answer")?,
        None if word.eq_ignore_ascii_case(Word::Stop.spelling()) && text.is_empty() => {
            remote.stop().map(|()| "has stopped")?
        }
        None => bail!(Usage::bare(
            "an answer must name its card; add --card ID, from `dev-agent inbox --json`"
        )),
    };
    output::line(&format!("Run {} {said}.", remote.0.short_id()))?;
    Ok(ExitCode::SUCCESS)
}
