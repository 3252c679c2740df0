//! What tests commonly do besides running a test runner. The runners are in `proof/runners.rs`.

use super::{at_home, prove_after};
use crate::support::{Response, Server};

#[test]
#[ignore = "needs Landlock or Seatbelt, and Python"]
fn a_check_can_serve_on_a_port_reach_loopback_and_use_a_terminal() {
    let mut sandbox = at_home();
    let database = Server::replying((0..8).map(|_| Response::ok("ready")));
    sandbox.set("DATABASE", database.url());
    let script = r#"
import multiprocessing, os, pty, socket, tempfile, urllib.request
for family, address in [(socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, tempfile.mktemp())]:
    server = socket.socket(family)
    server.bind(address)
    server.listen()
    socket.socket(family).connect(server.getsockname())
assert urllib.request.urlopen(os.environ["DATABASE"]).read() == b"ready"
controller, terminal = pty.openpty()
os.write(os.open(os.ttyname(terminal), os.O_RDWR), b"a")
assert os.read(controller, 1) == b"a"
multiprocessing.Lock()
"#;
    sandbox.write("services.py", script);
    prove_after(&sandbox, "python3 services.py; echo a >/dev/stderr", &[]).exits(0);
}

#[test]
#[ignore = "needs Landlock or Seatbelt, and Chromium"]
fn a_check_can_run_headless_chromium() {
    let sandbox = at_home();
    sandbox.write("page.html", "<script>document.write(6 * 7)</script>");
    let step = r#"chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
        --disable-component-update --host-resolver-rules='MAP * ~NOTFOUND' \
        --user-data-dir="$TMPDIR/profile" --dump-dom "file://$PWD/page.html" | grep 42"#;
    prove_after(&sandbox, step, &[]).exits(0);
}
