//! The inbox on a terminal, with many saved runs and some live ones.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::measure::{count, medians, row, sample};
use crate::place::{BINARY, Place};

const LIVE: usize = 20;
const IDLE: Duration = Duration::from_secs(30);

/// Measures the time to the inbox's first frame, and the CPU time that it uses while idle.
pub fn draws_and_idles(place: &Place, repo: &Path, journals: &[PathBuf]) {
    let run = |args: &[&str]| sample(&mut place.command(repo, BINARY, args), "").stdout;
    let live =
        [(); LIVE].map(|()| run(&["run", "Wait", "--worktree", "--check", "true", "--detach"]));
    while run(&["runs"]).matches(" waiting ").count() < LIVE {}

    let [ours, tail] = medians(|| {
        let (time, inbox) = Inbox::open(place, repo);
        inbox.close();
        [time, sample(place.command(&place.runs(), "tail", &["-qn1"]).args(journals), "").time]
    });
    let runs = format!("{} saved and {LIVE} live runs", count(journals.len()));
    row((&format!("Inbox, first frame, {runs}"), ours), ("`tail -n 1` of each", tail), Some(5.0));

    let (_, inbox) = Inbox::open(place, repo);
    let drawing = inbox.close();
    let (_, inbox) = Inbox::open(place, repo);
    std::thread::sleep(IDLE);
    let idle = inbox.close().saturating_sub(drawing);
    row(
        (&format!("Inbox, CPU time while idle, {runs}"), idle),
        ("1% of that time", IDLE / 100),
        Some(1.0),
    );

    for id in &live {
        run(&["answer", id.trim(), "stop"]);
    }
}

struct Inbox {
    process: Box<dyn Child + Send + Sync>,
    terminal: Box<dyn MasterPty + Send>,
}

impl Inbox {
    /// Opens the inbox, and returns it with the time until its first frame was whole.
    fn open(place: &Place, repo: &Path) -> (Duration, Self) {
        let size = PtySize { rows: 40, cols: 120, ..PtySize::default() };
        let pair = native_pty_system().openpty(size).unwrap();
        let mut command = CommandBuilder::new(BINARY);
        command.env_clear();
        command.env("HOME", place.at(""));
        command.cwd(repo);
        let mut reader = pair.master.try_clone_reader().unwrap();
        let mut written = Vec::new();
        let mut chunk = [0; 1 << 16];

        let began = Instant::now();
        let child = pair.slave.spawn_command(command).unwrap();
        drop(pair.slave);
        while !String::from_utf8_lossy(&written).contains("close") {
            let length = reader.read(&mut chunk).unwrap();
            assert!(length > 0, "{}", String::from_utf8_lossy(&written));
            written.extend(&chunk[..length]);
        }
        let time = began.elapsed();
        assert!(String::from_utf8_lossy(&written).contains(&format!("{LIVE} need you")));
        (time, Self { process: child, terminal: pair.master })
    }

    /// Closes the inbox, and returns the CPU time that it used.
    fn close(mut self) -> Duration {
        let before = cpu_time_of_children();
        let mut keys = self.terminal.take_writer().unwrap();
        keys.write_all(b"\x03").unwrap();
        self.process.wait().unwrap();
        cpu_time_of_children() - before
    }
}

/// The CPU time of all the children that have been waited for.
fn cpu_time_of_children() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    let total = usage.user_time() + usage.system_time();
    Duration::from_micros(total.num_microseconds().cast_unsigned())
}
