//! One request, with exactly the headers that a test gives it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

/// An HTTP response. Its assertions can be chained.
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

/// `request` is a method and a path.
pub fn exchange(address: &str, request: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let length = body.len();
    let whole = format!("{request} HTTP/1.1\r\n{headers}Content-Length: {length}\r\n\r\n{body}");
    // A refusal may come before the body has been read.
    let _ = stream.write_all(whole.as_bytes());
    let mut reader = BufReader::new(stream);
    let mut body = String::new();
    let lines = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length:")).unwrap();
    reader.take(length.trim().parse().unwrap()).read_to_string(&mut body).unwrap();
    Reply { status: head.split(' ').nth(1).unwrap().parse().unwrap(), head, body }
}

impl Reply {
    /// Where the response redirects to.
    pub fn location(&self) -> String {
        self.head.lines().find_map(|line| line.strip_prefix("location: ")).unwrap().into()
    }

    /// Asserts the status.
    #[track_caller]
    pub fn is(&self, status: u16) -> &Self {
        assert_eq!(self.status, status, "\n{}", self.body);
        self
    }

    /// Asserts that the body contains `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.body.contains(text), "no {text:?} in:\n{:.9000}", self.body);
        self
    }

    /// Asserts that the body does not contain `text`.
    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(!self.body.contains(text), "{text:?} in:\n{:.9000}", self.body);
        self
    }
}
