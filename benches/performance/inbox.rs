//! The inbox on a terminal, with many saved runs and some live ones.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::measure::{count, medians, row, sample};
use crate::place::{BINARY, Place};

const LIVE: usize = 20;
const IDLE: Duration = Duration::from_secs(30);

pub fn draws_and_idles(place: &Place, repo: &Path, journals: &[PathBuf]) {
    let run = |args: &[&str]| sample(&mut place.command(repo, BINARY, args), "").stdout;
    let live =
        [(); LIVE].map(|()| run(&["run", "Wait", "--worktree", "--check", "true", "--detach"]));
    while run(&["runs"]).matches(" waiting ").count() < LIVE {}
    let [ours, tail] = medians(|| {
        let (time, inbox) = Inbox::drawn(place, repo);
        inbox.end();
        [time, sample(place.command(&place.runs(), "tail", &["-qn1"]).args(journals), "").time]
    });
    let runs = format!("{} saved and {LIVE} live runs", count(journals.len()));
    row((&format!("Inbox, first frame, {runs}"), ours), ("`tail -n 1` of each", tail), Some(5.0));

    let drawing = Inbox::drawn(place, repo).1.end();
    let (_, inbox) = Inbox::drawn(place, repo);
    std::thread::sleep(IDLE);
    let idle = inbox.end().saturating_sub(drawing);
    row(
        (&format!("Inbox, CPU time while idle, {runs}"), idle),
        ("1% of that time", IDLE / 100),
        Some(1.0),
    );
    live.iter().for_each(|id| drop(run(&["answer", id.trim(), "stop"])));
}

struct Inbox(Box<dyn Child + Send + Sync>, Box<dyn MasterPty + Send>);

impl Inbox {
    /// With the time until its first frame was whole.
    fn drawn(place: &Place, repo: &Path) -> (Duration, Self) {
        let size = PtySize { rows: 40, cols: 120, ..PtySize::default() };
        let (pair, mut command) =
            (native_pty_system().openpty(size).unwrap(), CommandBuilder::new(BINARY));
        command.env_clear();
        command.env("HOME", place.at(""));
        command.cwd(repo);
        let (mut reader, mut written, mut chunk) =
            (pair.master.try_clone_reader().unwrap(), Vec::new(), [0; 1 << 16]);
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
        (time, Self(child, pair.master))
    }

    /// Gives the CPU time that it used.
    fn end(mut self) -> Duration {
        let used = || {
            let usage =
                nix::sys::resource::getrusage(nix::sys::resource::UsageWho::RUSAGE_CHILDREN)
                    .unwrap();
            let total = usage.user_time() + usage.system_time();
            Duration::from_micros(
                nix::sys::time::TimeValLike::num_microseconds(&total).cast_unsigned(),
            )
        };
        let (before, mut keys) = (used(), self.1.take_writer().unwrap());
        keys.write_all(b"\x03").unwrap();
        self.0.wait().unwrap();
        used() - before
    }
}
