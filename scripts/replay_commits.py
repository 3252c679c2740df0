#!/usr/bin/env python3
"""Runs `dev-agent prove` on real commits of public projects, each against its parent.

    scripts/replay_commits.py target/release/dev-agent FOLDER [PROJECT...]

Each project is cloned into FOLDER, unless it is there. It needs Python, uv, Node.js, Rust and Go.
Every concern is printed, since only a reader can say whether it is noise. docs/proof.md has the figures.
"""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

COMMITS_EACH = 9
VENV = "python3 -m venv .venv && .venv/bin/pip install -q"
NPM = "npm install --no-package-lock --no-audit --no-fund --legacy-peer-deps"


@dataclass(frozen=True)
class Project:
    repository: str
    tip: str
    #: A commit is replayed if it changes one of these, and is no merge.
    paths: tuple[str, ...]
    test: str
    install: str = ":"
    #: The install runs again when one of these changes.
    manifest: str = ""


PROJECTS = [
    Project(
        "pallets/itsdangerous",
        "672971d",
        ("src", "tests"),
        ".venv/bin/python -m pytest",
        f"{VENV} -e . pytest freezegun",
    ),
    Project(
        "python-humanize/humanize",
        "c3a124c",
        ("src/humanize/*.py", "tests"),
        ".venv/bin/python -m pytest --benchmark-disable",
        f"{VENV} -e '.[tests]' pytest-benchmark",
    ),
    Project("rapidfuzz/strsim-rs", "43d4443", ("src", "tests"), "cargo test"),
    Project("dtolnay/semver", "8591f23", ("src", "tests"), "cargo test"),
    Project("expressjs/express", "a3714473", ("lib", "test"), "npm test", NPM, "package.json"),
    Project("unjs/ufo", "11308c0", ("src", "test"), "npx vitest run", NPM, "package.json"),
    Project("spf13/pflag", "5fdac2d", ("*.go",), "go test ./..."),
]


def sh(script: str, folder: Path) -> str:
    done = subprocess.run(
        script, shell=True, cwd=folder, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(f"`{script}` failed in {folder}:\n{done.stderr}")
    return done.stdout.strip()


def replay(binary: Path, folder: Path, project: Project) -> list[dict[str, Any]]:
    clone = folder / project.repository.split("/")[1]
    if not clone.exists():
        sh(f"git clone -q https://github.com/{project.repository}", folder)
    (clone / ".git/info/exclude").write_text(".venv\nnode_modules\ntarget\nCargo.lock\n")
    paths = " ".join(f"'{path}'" for path in project.paths)
    commits = sh(f"git rev-list --no-merges -{COMMITS_EACH} {project.tip} -- {paths}", clone)
    proofs: list[dict[str, Any]] = []
    installed = None
    for commit in commits.split():
        sh(f"git checkout -qf {commit}", clone)
        manifest = project.manifest and (clone / project.manifest).read_text()
        if manifest != installed:
            sh(project.install, clone)
            installed = manifest
        command = [str(binary), "prove", "--json", "--base", f"{commit}^", "--check", project.test]
        done = subprocess.run(command, cwd=clone, capture_output=True, text=True, check=False)
        if not done.stdout:
            sys.exit(done.stderr)
        proof = json.loads(done.stdout)
        print(clone.name, proof["verdict"], sh("git log -1 --format='%h %s'", clone), flush=True)
        for concern in proof["concerns"]:
            print(f"    {concern['kind']}: {concern['path']}: {concern['message']}")
        for gap in proof["notEstablished"]:
            print(f"    not established: {gap['combination']}: {gap['reason']}")
        proofs.append(proof)
    return proofs


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    binary, folder, names = Path(sys.argv[1]).resolve(), Path(sys.argv[2]), sys.argv[3:]
    folder.mkdir(parents=True, exist_ok=True)
    chosen = [it for it in PROJECTS if not names or it.repository.split("/")[1] in names]
    proofs = [proof for project in chosen for proof in replay(binary, folder, project)]
    whole = [it for it in proofs if it["verdict"] != "failed" and not it["notEstablished"]]
    print(f"\n{len(proofs)} commits: {dict(Counter(it['verdict'] for it in proofs))}")
    print(f"{len(whole)} have a full result, and {sum(bool(it['concerns']) for it in proofs)} a concern.")


if __name__ == "__main__":
    main()
