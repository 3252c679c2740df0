//! Choosing a front end.

use std::env::var_os;
use std::ffi::OsStr;
use std::sync::Arc;

use anyhow::Context;

use super::page::Page;
use super::{plain, tui, ui_channel};
use crate::process::Environment;
use crate::view::{FrontEnd, Port};

/// What the person asked for.
#[derive(Clone, Copy, Default)]
pub(crate) struct FrontEnds {
    /// Static text, even where the full screen would work.
    pub(crate) plain: bool,
    /// The approval page, beside the terminal.
    pub(crate) page: bool,
}

/// Starts the front end that suits where we run. `environment` is for the person's editor.
pub(crate) fn open(
    front_ends: FrontEnds,
    port: Port,
    environment: Environment,
) -> anyhow::Result<Arc<dyn FrontEnd>> {
    if ui_channel::is_at_a_terminal() {
        tui::give_back_on_fatal_signals();
    }
    let is_plain = front_ends.plain || !can_use_full_screen();
    let page_port = front_ends.page.then(|| port.clone());
    let channel = ui_channel::spawn(move |inbox| {
        if is_plain {
            plain::run(inbox, port, None);
        } else if let Some(view) = tui::run(&inbox, &port, environment) {
            plain::run(inbox, port, Some(view));
        }
    });
    let terminal = Arc::new(channel.context("cannot start the front end's thread")?);
    let Some(port) = page_port else { return Ok(terminal) };
    let page = Page::beside(terminal, port);
    Ok(Arc::new(page.context("cannot serve the page on loopback; go on without --page")?))
}

/// Whether the full screen can be used: we are at a terminal, in colour, and not in CI.
pub(crate) fn can_use_full_screen() -> bool {
    ui_channel::is_at_a_terminal()
        && var_os("NO_COLOR").is_none()
        && var_os("CI").is_none_or(|value| is_off(&value))
}

fn is_off(value: &OsStr) -> bool {
    ["", "0", "false"].iter().any(|off| value.eq_ignore_ascii_case(off))
}
