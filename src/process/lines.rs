//! Splitting a stream into lines without ever holding a very long one.

use std::io::BufRead;

pub(crate) struct Lines {
    limit: usize,
    /// Absent while a line past the limit goes by.
    line: Option<Vec<u8>>,
    skipped: usize,
}

impl Lines {
    pub(crate) fn up_to(limit: usize) -> Self {
        Self { limit, line: Some(Vec::new()), skipped: 0 }
    }

    /// Gives `each` every line that `bytes` completes, without its line end.
    pub(crate) fn push(&mut self, mut bytes: &[u8], mut each: impl FnMut(&[u8])) {
        while !bytes.is_empty() {
            let rest = bytes;
            let piece = &rest[..bytes.skip_until(b'\n').unwrap_or(rest.len())];
            let ended = piece.strip_suffix(b"\n");
            let piece = ended.unwrap_or(piece);
            self.line.take_if(|line| line.len() + piece.len() > self.limit);
            if let Some(line) = &mut self.line {
                line.extend_from_slice(piece);
            }
            if ended.is_some() {
                self.end_line(&mut each);
            }
        }
    }

    /// Gives `each` a last line that has no line end, and says how many lines were too long.
    pub(crate) fn finish(mut self, mut each: impl FnMut(&[u8])) -> usize {
        self.end_line(&mut each);
        self.skipped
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
            let (mut lines, mut seen) = (Lines::up_to(4), Vec::new());
            let mut keep = |line: &[u8]| seen.push(String::from_utf8(line.into()).unwrap());
            text.chunks(size).for_each(|chunk| lines.push(chunk, &mut keep));
            assert_eq!(lines.finish(&mut keep), 1);
            assert_eq!(seen, ["one", "four", "end"]);
        }
    }
}
