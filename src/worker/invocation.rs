//! One start of a CLI: its arguments, variables and input, and the files that they name.

use std::path::{Path, PathBuf};
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use tempfile::TempDir;

use super::adapter::adapter;
use super::call::Site;
use crate::process::Environment;
use crate::protocol::{Engine, Image, WorkerCall, WorkerProfile};
use crate::text::Masker;

/// Everything that a CLI is started with. Its adapter fills this in.
pub(super) struct Invocation<'a> {
    pub(super) dir: &'a Path,
    pub(super) checkout: &'a Path,
    pub(super) argv: Vec<String>,
    pub(super) environment: Environment,
    /// The prompt, unless the adapter wraps it.
    pub(super) input: String,
    /// The images that the session has not seen yet.
    pub(super) images: Vec<Attachment>,
    /// Holds the files that arguments name, so it must outlive the call.
    folder: Option<TempDir>,
    /// Run once the CLI has ended.
    pub(super) tidy_up: Option<Box<dyn FnOnce()>>,
}

/// An image that goes with the prompt.
pub(super) struct Attachment {
    pub(super) path: String,
    pub(super) media_type: String,
}

impl Attachment {
    /// Reads the image, and encodes it for a JSON message.
    pub(super) fn in_base64(&self) -> io::Result<String> {
        let bytes = fs::read(&self.path).map_err(|error| {
            io::Error::other(format!("cannot read the image {}: {error}", self.path))
        })?;
        Ok(BASE64_STANDARD.encode(bytes))
    }
}

impl<'a> Invocation<'a> {
    /// Works out how to start the CLI for `call`, and writes the files that its arguments name.
    pub(super) fn new(call: &WorkerCall, site: &Site<'a>, masker: &Masker) -> io::Result<Self> {
        let profile = &call.profile;
        let own_keys = adapter(&profile.engine).into_iter().flat_map(|adapter| adapter.keys);
        let own_keys: Vec<_> = own_keys.map(ToString::to_string).collect();
        let attach = |image: &Image| Attachment {
            path: site.images.join(image.file_name()).display().to_string(),
            media_type: image.media_type(),
        };
        // A CLI takes a prompt that starts with a slash for one of its own commands.
        let lead = if call.prompt.trim_start().starts_with('/') { "# Task\n" } else { "" };
        let mut invocation = Self {
            dir: site.dir,
            checkout: site.checkout,
            argv: profile.engine.command().unwrap_or_default().to_vec(),
            environment: site.environment.clone().passing(&profile.pass_env).passing(&own_keys),
            // The prompt can name a command, which is stored as it was typed and may hold a key.
            input: format!("{lead}{}", masker.mask(&call.prompt)),
            images: call.new_images().iter().map(attach).collect(),
            folder: None,
            tidy_up: None,
        };

        match adapter(&profile.engine) {
            Some(adapter) => {
                invocation.args([profile.engine.name()]);
                (adapter.prepare)(&mut invocation, call)?;
            }
            None => invocation.prepare_user_defined(profile),
        }
        Ok(invocation)
    }

    /// Tells an engine that the user defined about the call, through variables.
    fn prepare_user_defined(&mut self, profile: &WorkerProfile) {
        self.args(&profile.args);
        self.set("DEV_AGENT_MODEL", profile.model.as_deref().unwrap_or_default());
        self.set("DEV_AGENT_EFFORT", profile.effort.as_deref().unwrap_or_default());
        if matches!(profile.engine, Engine::Custom { .. }) {
            let paths = self.image_paths().join("\n");
            self.set("DEV_AGENT_IMAGES", &paths);
            if !paths.is_empty() {
                self.input += &format!("\n# Images that go with the task\n{paths}\n");
            }
        }
    }

    /// Appends arguments.
    pub(super) fn args(&mut self, args: impl IntoIterator<Item: Into<String>>) {
        self.argv.extend(args.into_iter().map(Into::into));
    }

    /// Appends `flag` and its value, if there is a value.
    pub(super) fn option(&mut self, flag: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.args([flag, &value.to_string()]);
        }
    }

    /// Sets an environment variable.
    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.environment = std::mem::take(&mut self.environment).with(name, value);
    }

    /// The paths of the images to attach.
    pub(super) fn image_paths(&self) -> Vec<String> {
        self.images.iter().map(|image| image.path.clone()).collect()
    }

    /// A path in a private folder that lasts as long as the call.
    pub(super) fn scratch(&mut self, name: &str) -> io::Result<PathBuf> {
        let folder = match self.folder.take() {
            Some(folder) => folder,
            None => crate::files::private_temporary_folder()?,
        };
        Ok(self.folder.insert(folder).path().join(name))
    }

    /// Passes `text` as a file, which unlike an argument no other user of the machine can read.
    pub(super) fn file_option(&mut self, flag: &str, name: &str, text: &str) -> io::Result<()> {
        let path = self.scratch(name)?;
        fs::write(&path, text)?;
        self.option(flag, Some(path.display()));
        Ok(())
    }
}
