#!/usr/bin/env python3
"""Runs `dev-agent prove` on real commits of public projects, each against its parent.

    scripts/replay_commits.py target/release/dev-agent FOLDER [first | last | PROJECT]...

FOLDER must hold a clone of each project in replay_commits.json, set up as its own docs say. This
checks out each commit there, and gives `prove` no check. The labels are a model's, made from each
commit's message and diff before any verdict was seen. Every concern is printed, since only a reader
can say whether it is noise. docs/proof.md has the figures.
"""

import json
import shlex
import statistics
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

#: The cost of a proof is reported for suites that take at least this long.
LONG_SUITE_SECONDS = 10


@dataclass(frozen=True)
class Replayed:
    label: str
    #: Whether a maintainer would agree that a person should look.
    deserves_a_doubt: bool
    proof: dict[str, Any]
    seconds: float
    #: What one plain run of the project's checks takes, if the copies were warm.
    plain_seconds: float | None

    @property
    def verdict(self) -> str:
        return str(self.proof["verdict"])


def timed(command: list[str], folder: Path) -> tuple[subprocess.CompletedProcess[str], float]:
    start = time.monotonic()
    done = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    return done, time.monotonic() - start


def time_the_checks(proof: dict[str, Any], clone: Path) -> float:
    """One run of the checks, with no cached result."""
    uncached = ["env", "TURBO_FORCE=true", "GOFLAGS=-count=1"]
    commands = [uncached + shlex.split(check["command"]) for check in proof["checks"]]
    return sum(timed(command, clone)[1] for command in commands)


def replay(binary: Path, clone: Path, commits: list[dict[str, Any]]) -> list[Replayed]:
    replayed: list[Replayed] = []
    plain_seconds = None
    for commit in reversed(commits):
        subprocess.run(["git", "checkout", "-qf", commit["commit"]], cwd=clone, check=True)
        command = [str(binary), "prove", "--json", "--base", "HEAD^"]
        command += [f"--intended={path}" for path in commit.get("intended", [])]
        done, seconds = timed(command, clone)
        proof = json.loads(done.stdout or '{"verdict": "error"}')
        if len(replayed) == 1 and proof.get("checks"):
            plain_seconds = time_the_checks(proof, clone)
        replayed.append(Replayed(commit["label"], "doubt" in commit, proof, seconds, plain_seconds))
        print(clone.name, commit["commit"], commit["label"], proof["verdict"], f"{seconds:.0f} s")
        explain(proof, done.stderr)
    print(f"{clone.name}: one plain run takes {plain_seconds or 0:.0f} s", flush=True)
    return replayed


def explain(proof: dict[str, Any], stderr: str) -> None:
    for check in proof.get("checks", []):
        if check["status"] == "failed":
            print(f"    {check['command']} failed: {[test['test'] for test in check['failures'][:3]]}")
    for concern in proof.get("concerns", []):
        print(f"    {concern['kind']}: {concern['path']}: {concern['message']}")
    for gap in proof.get("notEstablished", []):
        print(f"    not established: {gap['combination']}: {gap['reason']}")
    if proof["verdict"] == "error":
        print(f"    {stderr.strip()}")
    sys.stdout.flush()


def report(replayed: list[Replayed]) -> None:
    fixes = [one for one in replayed if one.label == "fix"]
    proven = [one for one in fixes if one.verdict == "proven"]
    held = [one for one in replayed if one.verdict not in ("proven", "passed")]
    unexpected = [one for one in held if not one.deserves_a_doubt]
    print(f"\n{len(replayed)} commits: {dict(Counter(one.verdict for one in replayed))}")
    print(f"{len(proven)} of {len(fixes)} fixes with a regression test are proven.")
    print(f"{len(unexpected)} are doubted or failed, though their labels expect no doubt.")
    ratios = [
        one.seconds / one.plain_seconds
        for one in replayed
        if one.plain_seconds and one.plain_seconds >= LONG_SUITE_SECONDS
    ]
    if ratios:
        print(f"On {len(ratios)} with long suites, a proof takes {statistics.median(ratios):.1f} plain runs.")


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    binary = Path(sys.argv[1]).resolve()
    folder = Path(sys.argv[2])
    wanted = set(sys.argv[3:])
    replayed: list[Replayed] = []
    for project in json.loads(Path(__file__).with_suffix(".json").read_text()):
        name = project["repository"].split("/")[1]
        if not wanted or wanted & {name, project["set"]}:
            replayed += replay(binary, folder / name, project["commits"])
    report(replayed)


if __name__ == "__main__":
    main()
