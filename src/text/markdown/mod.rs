//! Markdown: reading what others wrote, laying it out, and putting their text safely into ours.

mod layout;
mod reading;
mod writing;

pub(crate) use layout::{MarkdownBlock, Run, lay_out};
pub(crate) use reading::{
    headings, linked_images, outside_code, top_paragraphs, without_code_blocks,
};
pub(crate) use writing::{code_span, fenced, prose};
