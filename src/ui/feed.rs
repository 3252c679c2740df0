//! Live output on its way from an effect's thread to a front end. It may come in a flood, so
//! taking it in is only a copy, and only the newest is kept.

use crate::job::Live;
use crate::protocol::Usage;
use crate::text::Masker;

/// How much a front end may fall behind before older output is dropped.
const BACKLOG_BYTES: usize = 1024 * 1024;

/// The output of one effect that a front end has not taken yet.
#[derive(Debug, Default)]
pub(super) struct Feed {
    pub(super) bytes: Vec<u8>,
    /// Whether output is missing before `bytes`.
    pub(super) gap: bool,
    pub(super) usage: Option<Usage>,
}

impl Feed {
    /// Adds the next thing that the effect reported.
    pub(super) fn push(&mut self, live: Live<'_>) {
        match live {
            Live::Output(bytes) => self.append(bytes),
            Live::Activity(text) => {
                self.append(text.trim_end().as_bytes());
                self.append(b"\n");
            }
            Live::Events(_) => {}
            Live::Usage(usage) => self.usage = Some(usage),
        }
    }

    fn append(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() > BACKLOG_BYTES {
            self.bytes.drain(..self.bytes.len() - BACKLOG_BYTES / 8);
            self.gap = true;
        }
    }
}

/// One line of output as a terminal would have left it: no colour, and only what followed the last
/// carriage return, which is how progress bars draw.
pub(super) fn output_line(bytes: &[u8], masker: &Masker) -> String {
    let text = String::from_utf8_lossy(bytes);
    let last = text.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
    // Colour inside a key hid it from the first masking.
    masker.mask(&anstream::adapter::strip_str(last).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_its_newest_output_and_says_that_some_is_missing() {
        let mut feed = Feed::default();
        for _ in 0..100 {
            feed.push(Live::Output(&[b'y'; 65536]));
        }
        feed.push(Live::Activity("the end"));
        assert!(feed.gap && feed.bytes.len() <= BACKLOG_BYTES);
        assert!(feed.bytes.ends_with(b"ythe end\n"));
    }

    #[test]
    fn a_line_loses_its_escapes_and_its_overdrawn_parts() {
        let line = |bytes| output_line(bytes, &Masker::new(["sk-abcdef".into()]));
        assert_eq!(line(b"10%\r\x1b[31m100%\x1b]52;c;eA==\x07\x1b[2J\r"), "100%");
        assert_eq!(line(b"sk-\x1b[1mabc\x1b[0mdef"), crate::text::REDACTED);
    }
}
