#!/usr/bin/env python3
"""Make docs/screen.svg from the real screen: `dev-agent demo`, running in a private tmux.

cargo build && scripts/screenshot.py
"""

import argparse
import re
import subprocess
import tempfile
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 19, 12
OPEN_CARD = "Type a choice or use"


@dataclass(frozen=True)
class Theme:
    background: str
    foreground: str
    colours: tuple[str, ...]


THEMES = {
    "dark": Theme(
        "#16181d",
        "#dcdfe4",
        ("#16181d", "#f07178", "#8fd18a", "#e8c46c", "#6cb2f5", "#c792ea", "#62c9d6", "#dcdfe4"),
    ),
    "light": Theme(
        "#ffffff",
        "#1f2328",
        ("#1f2328", "#c62828", "#22792f", "#946800", "#1565c0", "#8e24aa", "#00798a", "#6e7781"),
    ),
}

# Frames are drawn as strokes, since fonts leave gaps between their rows.
# Each value says which edges of its cell the character joins: up, down, left, right.
STROKES = {
    "─": "lr",
    "│": "ud",
    "╭": "dr",
    "╮": "dl",
    "╰": "ur",
    "╯": "ul",
    "├": "udr",
    "┤": "udl",
}


@dataclass(frozen=True)
class Pen:
    colour: int | None = None
    bold: bool = False
    dim: bool = False
    underlined: bool = False
    reversed: bool = False

    def after(self, parameters: str) -> "Pen":
        """The pen after one SGR sequence."""
        pen = self
        for code in map(int, re.sub(r"38;5;(\d)\b", r"3\1", parameters or "0").split(";")):
            if code == 0:
                pen = Pen()
            elif 30 <= code <= 39:
                pen = replace(pen, colour=code - 30 if code < 38 else None)
            else:
                pen = replace(
                    pen,
                    bold=pen.bold or code == 1,
                    dim=pen.dim or code == 2,
                    underlined=pen.underlined or code == 4,
                    reversed=pen.reversed or code == 7,
                )
        return pen


def width(text: str) -> int:
    letters = (letter for letter in text if not unicodedata.combining(letter))
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in letters)


def runs(capture: str) -> Iterator[tuple[int, int, str, Pen]]:
    """Row, column, text and pen of each word, gap and piece of frame."""
    pen = Pen()
    pieces = re.compile(r"\x1b\[([\d;]*)m|( +|[!-~]+|─+|.[\u0300-\u036f]*)")
    for row, line in enumerate(capture.splitlines()):
        column = 0
        for parameters, text in pieces.findall(line):
            if text:
                yield row, column, text, pen
                column += width(text)
            else:
                pen = pen.after(parameters)


def shapes(row: int, column: int, text: str, pen: Pen, theme: Theme) -> Iterator[str]:
    x, y, length = column * CELL_WIDTH, row * CELL_HEIGHT, width(text) * CELL_WIDTH
    ink = theme.foreground if pen.colour is None else theme.colours[pen.colour]
    faint = ' opacity=".6"' if pen.dim else ""
    if pen.reversed:
        yield f'<rect x="{x}" y="{y}" width="{length}" height="{CELL_HEIGHT}" fill="{ink}"/>'
        ink = theme.background
    if pen.underlined:
        yield f'<path d="M{x} {y + CELL_HEIGHT - 1.5}h{length}" stroke="{ink}"/>'
    if text[0] in STROKES:
        across, down = length / 2, CELL_HEIGHT / 2
        arms = {"u": f"v-{down}", "d": f"v{down}", "l": f"h-{across}", "r": f"h{across}"}
        path = "".join(f"M{x + across} {y + down}{arms[edge]}" for edge in STROKES[text[0]])
        yield f'<path d="{path}" stroke="{ink}"{faint}/>'
    elif text.strip():
        style = faint + (' font-weight="bold"' if pen.bold else "")
        place = f'x="{x}" y="{y + 14}" textLength="{length}"'
        yield f'<text {place} fill="{ink}"{style}>{escape(text)}</text>'


def svg(capture: str, columns: int, theme: Theme) -> str:
    across = columns * CELL_WIDTH + 2 * MARGIN
    down = len(capture.splitlines()) * CELL_HEIGHT + 2 * MARGIN
    body = "\n".join(shape for run in runs(capture) for shape in shapes(*run, theme))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{across}" height="{down}" '
        f'viewBox="0 0 {across} {down}" font-size="15" '
        'font-family="DejaVu Sans Mono,Menlo,Consolas,monospace">\n'
        f'<rect width="100%" height="100%" rx="8" fill="{theme.background}"/>\n'
        f'<g transform="translate({MARGIN} {MARGIN})" shape-rendering="crispEdges">\n'
        f"{body}\n</g>\n</svg>\n"
    )


@dataclass(frozen=True)
class Tmux:
    socket: Path

    def __call__(self, *args: str) -> str:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", str(self.socket), *args]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout

    def wait_for(self, text: str) -> str:
        deadline = time.monotonic() + 60
        while text not in (screen := self("capture-pane", "-p")):
            if time.monotonic() > deadline:
                raise SystemExit(f"The screen never showed {text!r}:\n{screen}")
            time.sleep(0.05)
        return screen


@contextmanager
def demo(binary: Path, columns: int, rows: int) -> Iterator[Tmux]:
    with tempfile.TemporaryDirectory() as home:
        tmux = Tmux(Path(home, "socket"))
        variables = [f"HOME={home}", "PATH=/usr/local/bin:/usr/bin:/bin", "TERM=xterm-256color"]
        command = ["env", "-i", *variables, str(binary.resolve()), "demo"]
        tmux("new-session", "-d", "-x", str(columns), "-y", str(rows), *command)
        try:
            yield tmux
        finally:
            tmux("kill-server")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/debug/dev-agent")
    parser.add_argument("--output", type=Path, default=ROOT / "docs/screen.svg")
    parser.add_argument("--card", default="Verdict: doubtful", help="approve until a card says this")
    parser.add_argument("--columns", type=int, default=120)
    parser.add_argument("--rows", type=int, default=32)
    parser.add_argument("--theme", choices=THEMES, default="dark")
    options = parser.parse_args()
    with demo(options.binary, options.columns, options.rows) as tmux:
        while True:
            screen = tmux.wait_for(OPEN_CARD)
            tmux("send-keys", "a")
            tmux.wait_for("⏎ approve")
            if options.card in screen:
                break
            tmux("send-keys", "Enter")
        # The conversation is above the card.
        tmux("send-keys", "PageUp")
        tmux.wait_for("│ You ")
        capture = tmux("capture-pane", "-p", "-e", "-N")
    picture = svg(capture, options.columns, THEMES[options.theme])
    options.output.write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    main()
