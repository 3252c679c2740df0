#!/usr/bin/env python3
"""Measures how well the search finds the file that a real fix changed.

    scripts/measure_search.py target/release/dev-agent FOLDER [OWNER/NAME...]

Each project is cloned into FOLDER, unless it is there. Of each, the newest fixes are taken that changed
one to three source files. A fix's subject is the task, and its parent is the tree. docs/checks.md has
the figures.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

FIXES_EACH = 20
#: The ranking's weights were fitted on other projects than these.
PROJECTS = [
    "psf/requests", "encode/httpx", "expressjs/express", "colinhacks/zod",
    "gin-gonic/gin", "urfave/cli", "clap-rs/clap", "BurntSushi/ripgrep",
    "jhy/jsoup", "ruby-grape/grape", "slimphp/Slim", "elixir-plug/plug",
]
SOURCE = re.compile(r"\.(c|cc|cpp|cs|dart|ex|go|h|java|js|jsx|kt|mjs|php|py|rb|rs|swift|ts|tsx)$")
NOT_CODE = re.compile(r"(?i)(^|[/._-])(tests?|spec|examples?|docs?|bench\w*)([/._-]|$)|Tests?\.")
FIX = re.compile(r"(?i)\bfix(es|ed)?\b")
CHORE = re.compile(
    r"(?i)\b(typos?|docs?|documentation|comments?|lint\w*|clippy|ci|tests?|warnings?|spelling|style|"
    r"format(ting)?|build|links?|revert|merge|mypy|rubocop|javadocs?|docstrings?)\b"
)


def git(repo: Path, *args: str) -> str:
    ran = subprocess.run(["git", "-C", repo, *args], check=True, capture_output=True)
    return ran.stdout.decode(errors="replace")


def fixes(repo: Path, tip: str) -> Iterator[tuple[str, str, list[str]]]:
    """Each fix's commit, its subject, and the source files that it changed."""
    log = git(repo, "log", "--no-merges", "--diff-filter=M", "--name-only", "--format=%x00%H %s", tip)
    for entry in log.split("\0")[1:]:
        head, *paths = entry.splitlines()
        commit, _, subject = head.partition(" ")
        subject = re.sub(r"\s*\(#\d+\)", "", subject)
        changed = [it for it in paths if SOURCE.search(it) and not NOT_CODE.search(it)]
        says_enough = len(subject.split()) >= 4 and FIX.search(subject) and not CHORE.search(subject)
        if says_enough and 1 <= len(changed) <= 3:
            yield commit, subject, changed


def search(binary: Path, repo: Path, task: str) -> list[str]:
    """The files that a run's first search finds, best first."""
    with tempfile.TemporaryDirectory() as home:
        variables = {"HOME": home, "PATH": "/usr/bin:/bin"}
        flags = ["--orchestrate", "--mock", "--check", "true", "--max-iterations", "1"]
        command = [str(binary), ".", *flags, "--", task]
        subprocess.run(
            command, cwd=repo, env=variables, input=b"approve\nstop\n", check=False, capture_output=True
        )
        shutil.rmtree(repo / "traces", ignore_errors=True)
        journal = next(Path(home).glob(".local/state/dev-agent/runs/*/journal.jsonl"))
        events = [json.loads(line).get("event", {}) for line in journal.read_text().splitlines()]
    outcomes = [it["ended"][1] for it in events if "ended" in it]
    return next([hit["path"] for hit in it["found"]] for it in outcomes if "found" in it)


def main() -> None:
    binary, folder = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    total = first = top_five = 0
    for project in sys.argv[3:] or PROJECTS:
        repo = folder / project.split("/")[1]
        if not repo.exists():
            git(Path(), "clone", "--quiet", f"https://github.com/{project}", str(repo))
        ranks = []
        for _, (commit, subject, changed) in zip(range(FIXES_EACH), fixes(repo, "origin/HEAD")):
            git(repo, "checkout", "--quiet", "--force", f"{commit}^")
            found = search(binary, repo, subject)
            ranks.append(next((at for at, path in enumerate(found) if path in changed), 99))
        git(repo, "checkout", "--quiet", "--force", "origin/HEAD")
        own_first, own_five = ranks.count(0), sum(rank < 5 for rank in ranks)
        print(f"{project}: of {len(ranks)}, {own_first} first and {own_five} in the top five")
        total, first, top_five = total + len(ranks), first + own_first, top_five + own_five
    print(f"Of {total} fixes: {first / total:.0%} first, {top_five / total:.0%} in the top five")


if __name__ == "__main__":
    main()
