//! Output of any length in bounded space: its two ends in memory, and a capped log on disk.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::text::{Masker, head_and_tail};

/// The most that a log on disk holds.
const LOG_LIMIT: u64 = 64 * 1024 * 1024;
/// Each end is several excerpts long, since colour codes may take up most of it.
const END_BYTES: usize = 128 * 1024;
/// Room for the line that marks a cut.
const MARK_BYTES: usize = 64;
/// Leaves a long log room for the output's tail, where the failure usually is.
const LOG_HEAD: u64 = LOG_LIMIT - (END_BYTES + MARK_BYTES) as u64;

/// Collects a command's output, for an excerpt and for a log on disk.
#[derive(Default)]
pub(crate) struct OutputLog {
    head: Vec<u8>,
    /// The last of what followed the head.
    tail: VecDeque<u8>,
    total: u64,
    log: Option<(PathBuf, File)>,
}

impl OutputLog {
    /// Starts to collect output, and to write it to a new file at `path`.
    pub(crate) fn logged_to(path: &Path) -> Self {
        // A log that cannot be written is given up, since the command matters more than its log.
        let log = create_log(path).ok().map(|file| (path.to_owned(), file));
        Self { log, ..Self::default() }
    }

    /// Adds a chunk of output.
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let room = LOG_HEAD.saturating_sub(self.total).min(bytes.len() as u64) as usize;
        if let Some((_, file)) = &mut self.log
            && file.write_all(&bytes[..room]).is_err()
        {
            self.log = None;
        }
        self.total += bytes.len() as u64;

        let room_in_the_head = END_BYTES - self.head.len();
        let (for_the_head, rest) = bytes.split_at(bytes.len().min(room_in_the_head));
        self.head.extend_from_slice(for_the_head);

        let for_the_tail = &rest[rest.len().saturating_sub(END_BYTES)..];
        let excess = (self.tail.len() + for_the_tail.len()).saturating_sub(END_BYTES);
        self.tail.drain(..excess);
        self.tail.extend(for_the_tail);
    }

    /// Returns at most `limit` bytes of the output as plain text: a little head, and mostly tail.
    pub(crate) fn excerpt(&mut self, limit: usize, masker: &Masker) -> String {
        let room = limit - MARK_BYTES;
        let tail = &*self.tail.make_contiguous();
        if self.total == (self.head.len() + tail.len()) as u64 {
            let whole = plain_text(&[&self.head, tail].concat(), masker);
            return if whole.len() <= limit { whole } else { head_and_tail(&whole, room) };
        }

        let head = plain_text(&self.head, masker);
        let head = &head[..head.floor_char_boundary(room / 8)];
        let tail = plain_text(tail, masker);
        let tail_start = tail.len().saturating_sub(room - head.len());
        let tail = &tail[tail.ceil_char_boundary(tail_start)..];
        let omitted = self.total.saturating_sub((head.len() + tail.len()) as u64);
        format!("{head}{}{tail}", mark(omitted))
    }

    /// Completes the log, and says where it is.
    pub(crate) fn close(mut self) -> Option<PathBuf> {
        let (path, mut file) = self.log.take()?;
        let unwritten = self.total.saturating_sub(LOG_HEAD);
        let kept = unwritten.min(self.tail.len() as u64);
        if unwritten > kept {
            file.write_all(mark(unwritten - kept).as_bytes()).ok()?;
        }
        self.tail.drain(..self.tail.len() - kept as usize);
        io::copy(&mut self.tail, &mut file).ok()?;
        Some(path)
    }
}

fn create_log(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}

fn mark(omitted: u64) -> String {
    format!("\n… [{omitted} bytes left out]\n")
}

/// Returns output as text without escape sequences, with each redraw of a line on a line of its
/// own.
pub(crate) fn plain_text(bytes: &[u8], masker: &Masker) -> String {
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n");
    // Line by line, so that a sequence that never ends cannot swallow the rest.
    let plain: String = text
        .split('\n')
        .flat_map(|line| anstream::adapter::strip_str(line).chain(["\n"]))
        .collect();
    // Colour inside a key hid it from the first masking.
    masker.mask(&plain[..plain.len() - 1])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_go_and_hide_neither_a_line_nor_a_key() {
        let masker = Masker::new(["sk-abcdef".into()]);
        let output =
            b"\x1b[31mred\r\n10%\r99%\n\x1b]52;c;never closed\nsk-\x1b[1mabc\x1b[0mdef\xff";
        assert_eq!(plain_text(output, &masker), "red\n10%\n99%\n\n[REDACTED]\u{fffd}");
    }

    #[test]
    fn an_excerpt_keeps_both_ends_within_its_limit() {
        for lines in [0, 50, 300, 40_000, 100_000] {
            let text = format!("first\n{}last", "漢字\n".repeat(lines));
            for chunk in [1000, usize::MAX] {
                let mut output_log = OutputLog::default();
                for bytes in text.as_bytes().chunks(chunk) {
                    output_log.push(bytes);
                }
                let excerpt = output_log.excerpt(1024, &Masker::default());
                assert!(excerpt.starts_with("first\n") && excerpt.ends_with("\nlast"));
                assert!(excerpt.len() <= 1024 && !excerpt.contains('\u{fffd}'));
                assert_eq!(excerpt == text, text.len() <= 1024);
                assert_eq!(excerpt.contains("bytes left out"), text.len() > 1024);
            }
        }
    }

    #[test]
    fn a_log_is_whole_up_to_its_limit_and_then_keeps_the_tail() {
        let folder = tempfile::tempdir().unwrap();
        for (length, whole) in [(10, true), (LOG_HEAD + 10, true), (LOG_LIMIT + 10, false)] {
            let mut output_log = OutputLog::logged_to(&folder.path().join("log"));
            output_log.push(&vec![0; length as usize]);
            output_log.push(b"last");
            let log = fs::read(output_log.close().unwrap()).unwrap();
            assert!(log.ends_with(b"\0last") && log.len() as u64 <= LOG_LIMIT);
            assert_eq!(log.len() as u64 == length + 4, whole);
        }
    }
}
