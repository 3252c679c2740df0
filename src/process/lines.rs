//! Splitting a stream into lines without ever holding a very long one.

use std::io::BufRead;

/// Splits chunks of bytes into lines. It drops empty lines, and those that are too long.
pub(crate) struct Lines {
    limit: usize,
    /// Absent while a line past the limit goes by.
    line: Option<Vec<u8>>,
    skipped: usize,
}

impl Lines {
    /// Starts a splitter that skips each line of more than `limit` bytes.
    pub(crate) fn up_to(limit: usize) -> Self {
        Self { limit, line: Some(Vec::new()), skipped: 0 }
    }

    /// Gives `each` every line that `bytes` completes, without its line end.
    pub(crate) fn push(&mut self, mut bytes: &[u8], mut each: impl FnMut(&[u8])) {
        while !bytes.is_empty() {
            let unread = bytes;
            let length = bytes.skip_until(b'\n').unwrap_or(unread.len());
            let piece = &unread[..length];
            match piece.strip_suffix(b"\n") {
                Some(end_of_line) => {
                    self.extend_line(end_of_line);
                    self.end_line(&mut each);
                }
                None => self.extend_line(piece),
            }
        }
    }

    /// Gives `each` a last line that has no line end, and says how many lines were too long.
    pub(crate) fn finish(mut self, mut each: impl FnMut(&[u8])) -> usize {
        self.end_line(&mut each);
        self.skipped
    }

    fn extend_line(&mut self, piece: &[u8]) {
        let Some(line) = &mut self.line else { return };
        if line.len() + piece.len() > self.limit {
            self.line = None;
        } else {
            line.extend_from_slice(piece);
        }
    }

    fn end_line(&mut self, each: &mut impl FnMut(&[u8])) {
        match self.line.replace(Vec::new()) {
            Some(line) if line.is_empty() => {}
            Some(line) => each(&line),
            None => self.skipped += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_of_any_size_give_the_same_lines() {
        let text = b"one\n\nfar too long\nfour\nend";
        for size in 1..=text.len() {
            let mut lines = Lines::up_to(4);
            let mut seen = Vec::new();
            let mut keep = |line: &[u8]| seen.push(String::from_utf8(line.into()).unwrap());
            for chunk in text.chunks(size) {
                lines.push(chunk, &mut keep);
            }
            assert_eq!(lines.finish(&mut keep), 1);
            assert_eq!(seen, ["one", "four", "end"]);
        }
    }
}
