#!/usr/bin/env python3
"""Measure the screen on Linux: idle CPU, keys under a flood of output, and a 50,000-line diff.

cargo build --release && scripts/measure_screen.py target/release/dev-agent [EARLIER_BINARY]

Given an earlier binary too, it only compares a key in that diff, with the two taking turns.
"""

import os
import pty
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import ExitStack
from pathlib import Path

# Rewrites every line of 50 files of 500 lines: 25,000 removed and 25,000 added.
WORKER = """#!/bin/sh
cat >/dev/null
sed -i 's/first/second/' file*.rs
echo '{"type":"item.completed","item":{"id":"1","type":"agent_message","text":"Done."}}'
echo '{"type":"turn.completed","usage":{"input_tokens":1,"output_tokens":1}}'
"""
ARGUMENTS = ["run", "Fix it", "--worker", "codex", "--allow", "reads", "--check", "yes flood"]
OPEN_CARD = b"[approve]"
# What each frame ends with.
HIDE_CURSOR = b"\x1b[?25l"
PAGE_DOWN = b"\x1b[6~"


def lay_out(home: Path) -> Path:
    repo = home / "repo"
    repo.mkdir()
    for number in range(50):
        lines = (f"let value_{line} = first(input, {line});\n" for line in range(500))
        (repo / f"file{number}.rs").write_text("".join(lines))
    (home / "codex").write_text(WORKER)
    (home / "codex").chmod(0o755)
    subprocess.run(["git", "init", "-q"], cwd=repo, check=True)
    return repo


class Run:
    def __init__(self, binary: str, home: Path) -> None:
        self.terminal, inside = pty.openpty()
        termios.tcsetwinsize(inside, (40, 120))
        self.process = subprocess.Popen(
            [Path(binary).resolve(), *ARGUMENTS],
            cwd=lay_out(home),
            env={"HOME": str(home), "PATH": f"{home}:/usr/bin:/bin", "TERM": "xterm-256color"},
            stdin=inside,
            stdout=inside,
            start_new_session=True,
        )

    def press(self, keys: bytes, until: bytes) -> float:
        """Milliseconds from `keys` until `until` is drawn."""
        while select.select([self.terminal], [], [], 0)[0]:
            os.read(self.terminal, 65536)
        start, seen = time.perf_counter(), b""
        os.write(self.terminal, keys)
        while until not in seen:
            if not select.select([self.terminal], [], [], 60)[0]:
                raise SystemExit(f"The screen never showed {until!r}.")
            seen += os.read(self.terminal, 65536)
        return (time.perf_counter() - start) * 1000

    def cpu_ms(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e6

    def wait_until_idle(self) -> None:
        """A large diff gets its colours after it is first drawn."""
        before = -1.0
        while self.cpu_ms() != before:
            before = self.cpu_ms()
            time.sleep(0.3)

    def peak_mib(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) // 1024


def spread(times: list[float]) -> str:
    worst = statistics.quantiles(times, n=20)[-1]
    return f"median {statistics.median(times):.1f} ms, 95th percentile {worst:.1f} ms"


def measure(run: Run) -> None:
    run.press(b"", OPEN_CARD)
    time.sleep(1)
    before = run.cpu_ms()
    time.sleep(10)
    print(f"10 s idle at a card: {run.cpu_ms() - before:.2f} ms of CPU")

    run.press(b"a\r", b"Run the checks")
    print(f"50,000-line diff, from card to choices: {run.press(b'', OPEN_CARD):.0f} ms")
    run.press(b"2", HIDE_CURSOR)
    run.wait_until_idle()
    before = run.cpu_ms()
    print("  a page down:", spread([run.press(PAGE_DOWN, HIDE_CURSOR) for _ in range(100)]))
    print(f"  CPU for each: {(run.cpu_ms() - before) / 100:.1f} ms")
    print(f"  peak memory: {run.peak_mib()} MiB")

    run.press(b"1a\r", b"flood")
    times = []
    for _ in range(100):
        time.sleep(0.037)
        times.append(run.press(b"/", b"drop"))
        run.press(b"\r", b"Tab")
    print("a key while `yes` floods:", spread(times))


def compare(runs: list[Run]) -> None:
    for run in runs:
        run.press(b"", OPEN_CARD)
        run.press(b"a\r", b"Run the checks")
        run.press(b"", OPEN_CARD)
        run.press(b"2", HIDE_CURSOR)
        run.wait_until_idle()
    turns = [[run.press(PAGE_DOWN, HIDE_CURSOR) for run in runs] for _ in range(500)]
    ours, earlier = (list(times) for times in zip(*turns, strict=True))
    print(f"a page down: {spread(ours)}; earlier: {spread(earlier)}")
    print(f"ratio of the medians: {statistics.median(ours) / statistics.median(earlier):.2f}")


def main() -> None:
    if len(sys.argv) not in (2, 3):
        raise SystemExit(__doc__)
    with ExitStack() as stack:
        runs = []
        for binary in sys.argv[1:]:
            runs.append(Run(binary, Path(stack.enter_context(tempfile.TemporaryDirectory()))))
            stack.callback(runs[-1].process.wait)
            stack.callback(runs[-1].process.kill)
        if len(runs) == 1:
            measure(runs[0])
        else:
            compare(runs)


if __name__ == "__main__":
    main()
