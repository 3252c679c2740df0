//! Choosing a front end.

use std::sync::Arc;

use anyhow::Context;

use super::{link, plain};
use crate::process::Environment;
use crate::view::{FrontEnd, Port};

/// Starts the front end that suits where we run. `environment` is for the person's editor.
pub(crate) fn open(
    _plain: bool,
    port: Port,
    _environment: Environment,
) -> anyhow::Result<Arc<dyn FrontEnd>> {
    Ok(Arc::new(link::spawn(move |inbox| plain::run(inbox, port)).context("cannot start")?))
}
