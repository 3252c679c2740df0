//! Handling text that comes from outside: from a person, an agent, a model, a command or a file.
//!
//! This folder shortens such text ([`truncate`], [`first_line`]), hides the secrets in it
//! ([`Masker`], [`redact()`]), finds those about to be committed ([`Scanner`]), and makes it
//! harmless on a terminal ([`safe()`]) or in Markdown ([`prose`]). It also has the small parsers that
//! several folders share. It depends on no other folder, and nearly all of it is re-exported here.

mod cut;
mod duration;
pub(crate) mod file;
mod globs;
pub(crate) mod json;
mod markdown;
mod mask;
mod mentions;
mod pattern;
mod redact;
mod safe;
mod scan;
mod secret;
mod secret_path;
mod shapes;
mod shell;
mod terms;
mod test_path;

pub(crate) use cut::{
    count, first_line, head_and_tail, short_id, truncate, truncate_start, utf16_len,
};
pub(crate) use duration::{parse_duration, parse_timeout};
pub(crate) use file::line_at;
pub(crate) use globs::{globs, literal_glob};
pub(crate) use markdown::{
    MarkdownBlock, Run, code_span, fenced, headings, lay_out, linked_images, outside_code, prose,
    top_paragraphs, without_code_blocks,
};
pub(crate) use mask::{Masker, REDACTED, SHORTEST_KEY, StreamMasker};
pub(crate) use mentions::{around_mentions, has_the_word, redirect, without_local_paths};
pub(crate) use pattern::pattern;
pub(crate) use redact::{names_a_secret, redact, redact_json, redacted_tail};
pub(crate) use safe::{plain_line, safe, safe_json, safe_line};
pub(crate) use scan::{Found, Scanner};
pub(crate) use secret::{assignment, is_env_file, secret_in_env_file, secret_in_variable};
pub(crate) use secret_path::is_secret_path;
pub(crate) use shapes::PRIVATE_KEY;
pub(crate) use shell::split_unquoted;
pub(crate) use terms::{named_paths, search_terms};
pub(crate) use test_path::{is_code, is_test_path};
