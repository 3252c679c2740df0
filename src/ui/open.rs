//! Choosing a front end.

use std::env::var_os;
use std::sync::Arc;

use anyhow::Context;

use super::{link, plain, tui};
use crate::process::Environment;
use crate::view::{FrontEnd, Port};

/// Starts the front end that suits where we run. `environment` is for the person's editor.
pub(crate) fn open(
    wants_plain: bool,
    port: Port,
    environment: Environment,
) -> anyhow::Result<Arc<dyn FrontEnd>> {
    let is_plain = wants_plain || !suits_the_screen();
    let link = link::spawn(move |inbox| {
        if is_plain {
            plain::run(inbox, port, None);
        } else if let Some(view) = tui::run(&inbox, &port, environment) {
            plain::run(inbox, port, Some(view));
        }
    });
    Ok(Arc::new(link.context("cannot start the front end's thread")?))
}

fn suits_the_screen() -> bool {
    let is_off = |value: &std::ffi::OsStr| {
        ["", "0", "false"].iter().any(|off| value.eq_ignore_ascii_case(off))
    };
    link::is_at_a_terminal()
        && var_os("NO_COLOR").is_none()
        && var_os("CI").is_none_or(|value| is_off(&value))
}
