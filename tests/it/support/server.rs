//! A server on loopback that stands in for a decision provider or for GitHub.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Map, Value, json};

use super::Sandbox;

/// Every action that the decision model can choose.
pub const ACTIONS: [&str; 9] = [
    "SEARCH_REPO",
    "READ_FILE",
    "READ_ISSUE",
    "RUN_COMMAND",
    "RUN_TESTS",
    "CALL_CODEX",
    "CALL_CLAUDE",
    "ASK_USER",
    "FINISH",
];

/// The TypeSafe key that [`Sandbox::route_to`] sets.
pub const KEY: &str = "ts-live-8c1f0b7d2e";

/// A valid native reply that clearly chooses `action`, and says no to the other four questions.
/// Change one with `reply["answers"]["stuck"]["noul"] = json!(0.95)`.
pub fn decision(action: &str) -> Value {
    let share = |name: &str| (name.to_owned(), json!(if name == action { 0.84 } else { 0.02 }));
    let probabilities: Map<_, _> = ACTIONS.into_iter().map(share).collect();
    let no = json!({ "type": "noul", "noul": 0.02 });
    json!({
        "model": "jev-1.14.0",
        "answers": {
            "taskComplete": no, "needsMoreInformation": no, "needsTesting": no, "stuck": no,
            "nextAction": {
                "type": "choice", "choice": action, "probabilities": probabilities,
                "confidence": 0.82,
            },
        },
        "usage": { "input_tokens": 1200, "output_tokens": 60 },
    })
}

/// An HTTP request that a test's server has read.
#[derive(Clone, Debug)]
pub struct Received {
    pub method: String,
    /// With its query.
    pub path: String,
    headers: Vec<(String, String)>,
    pub body: String,
}

impl Received {
    /// The value of the header `name`, in whichever case it was sent.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// Parses the body as JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// Reads one request from `stream`.
    pub fn read(stream: impl Read) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let head = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<String> = head.take_while(|line| !line.is_empty()).collect();
        let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ');
        let method = words.next().unwrap_or_default().to_owned();
        let path = words.next().unwrap_or_default().to_owned();
        let headers = head[1..].iter().filter_map(|line| line.split_once(": "));
        let headers = headers.map(|(name, value)| (name.into(), value.into())).collect();

        let mut request = Self { method, path, headers, body: String::new() };
        let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
        reader.take(length).read_to_string(&mut request.body)?;
        Ok(request)
    }
}

/// An HTTP response, and the way in which it is to be sent.
#[derive(Clone, Debug)]
pub struct Response {
    status: u16,
    headers: String,
    body: String,
    delivery: Delivery,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Delivery {
    Whole,
    Stalled,
    BrokenOff,
    Endless,
}

impl Response {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: String::new(), body: body.to_string(), delivery: Delivery::Whole }
    }

    /// A response with the status 200.
    pub fn ok(body: impl ToString) -> Self {
        Self::new(200, body)
    }

    /// The [`decision`] for `action`.
    pub fn choosing(action: &str) -> Self {
        Self::ok(decision(action))
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    /// Sends half of the body, and then nothing until the client hangs up.
    pub fn stalled(self) -> Self {
        Self { delivery: Delivery::Stalled, ..self }
    }

    /// Sends half of the body, and hangs up.
    pub fn broken_off(self) -> Self {
        Self { delivery: Delivery::BrokenOff, ..self }
    }

    /// Sends spaces until the client hangs up.
    pub fn endless() -> Self {
        Self { delivery: Delivery::Endless, ..Self::ok("") }
    }

    /// Writes the response to `stream`.
    pub fn send(&self, mut stream: impl Read + Write) -> io::Result<()> {
        let Self { status, headers, body, delivery } = self;
        if *delivery == Delivery::Endless {
            stream.write_all(b"HTTP/1.1 200 X\r\nconnection: close\r\n\r\n")?;
            return io::copy(&mut io::repeat(b' '), &mut stream).map(drop);
        }
        let length = body.len();
        let head = format!(
            "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n"
        );
        let sent = if *delivery == Delivery::Whole { length } else { length / 2 };
        stream.write_all(&[head.as_bytes(), &body.as_bytes()[..sent]].concat())?;
        if *delivery == Delivery::Stalled {
            io::copy(&mut stream, &mut io::sink())?;
        }
        Ok(())
    }
}

/// An HTTP server on loopback that records its requests. Dropping it stops it.
pub struct Server {
    address: SocketAddr,
    received: Arc<Mutex<Vec<Received>>>,
    closed: Arc<AtomicBool>,
}

impl Server {
    /// Gives `responses` in order, and then the last one again and again.
    pub fn replying(responses: impl IntoIterator<Item = Response>) -> Self {
        let responses: Vec<_> = responses.into_iter().collect();
        Self::start(move |_, index| responses[index.min(responses.len() - 1)].clone())
    }

    /// A model that chooses `actions` in order.
    pub fn choosing(actions: &[&str]) -> Self {
        Self::replying(actions.iter().copied().map(Response::choosing))
    }

    /// Starts a server that calls `respond` with each request and the number of those before it.
    pub fn start(respond: impl Fn(&Received, usize) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let server = Self { address, received: Arc::default(), closed: Arc::default() };
        let received = server.received.clone();
        let closed = server.closed.clone();
        let serve = move |stream: TcpStream| {
            let request = Received::read(&stream)?;
            let mut received = received.lock().unwrap();
            let index = received.len();
            received.push(request.clone());
            drop(received);
            respond(&request, index).send(&stream)
        };
        thread::spawn(move || {
            thread::scope(|scope| {
                let streams = listener.incoming().map_while(Result::ok);
                for stream in streams.take_while(|_| !closed.load(Ordering::SeqCst)) {
                    scope.spawn(|| serve(stream));
                }
            });
        });
        server
    }

    /// The server's address, with no slash at the end.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// An address that does not count as loopback, and yet leads only here.
    pub fn remote_url(&self, scheme: &str) -> String {
        format!("{scheme}://0.0.0.0:{}", self.address.port())
    }

    /// The requests so far, oldest first.
    pub fn requests(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        // Wakes the thread that waits for a connection.
        let _ = TcpStream::connect(self.address);
    }
}

impl Sandbox {
    /// Sends the selected provider's requests to `server`, with [`KEY`] as TypeSafe's key.
    pub fn route_to(&mut self, server: &Server) {
        self.set("ROUTER_BASE_URL", server.url());
        self.set("TYPESAFE_API_KEY", KEY);
    }
}
