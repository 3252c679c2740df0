//! What `show` is asked for.

use clap::Args;

use crate::cli::flags::RunArg;

#[derive(Args)]
pub(in crate::cli) struct ShowArgs {
    #[command(flatten)]
    pub(super) run: RunArg,
    /// Print one JSON object
    #[arg(long, group = "form")]
    pub(super) json: bool,
    /// Print Markdown for a pull request
    #[arg(long, group = "form")]
    pub(super) markdown: bool,
    /// Print the run's change as a patch
    #[arg(long, group = "form")]
    pub(super) diff: bool,
}
