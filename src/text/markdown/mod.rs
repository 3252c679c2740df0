//! Markdown: reading what others wrote, laying it out, and putting their text safely into ours.
//!
//! `reading` finds the parts of a document, such as its [`headings`]. [`lay_out`] turns a document
//! into blocks that a front end can draw. [`prose`], [`code_span`] and [`fenced`] quote outside text
//! so that it has no effect in a document that we write.

mod layout;
mod reading;
mod writing;

pub(crate) use layout::{MarkdownBlock, Run, lay_out};
pub(crate) use reading::{
    headings, linked_images, outside_code, top_paragraphs, without_code_blocks,
};
pub(crate) use writing::{code_span, fenced, prose};
