#!/usr/bin/env python3
"""Counts the real commits of public projects that would be stopped for adding a secret.

    scripts/replay_secrets.py target/release/dev-agent FOLDER

Each project is cloned into FOLDER, unless it is there. Every stop is printed, since only a reader can
say whether it was for nothing. docs/safety.md has the figure.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

COMMITS_EACH = 50
#: Each with the newest commit that is replayed. Most of them handle passwords, tokens or keys.
PROJECTS = {
    "psf/requests": "1f6589ec3a",
    "motdotla/dotenv": "2fc7eac8ad",
    "pypa/twine": "f536ac5d0c",
    "gin-gonic/gin": "dcaa4296d1",
    "seanmonstar/reqwest": "065a5ae520",
    "heartcombo/devise": "7ca7ed9c17",
    "laravel/laravel": "8a119d7f44",
    "spring-projects/spring-petclinic": "edf4db28af",
    "fastapi/full-stack-fastapi-template": "68adb40d37",
    "actions/checkout": "f548e57e54",
}


def git(clone: Path, *arguments: str) -> str:
    done = subprocess.run(
        ["git", *arguments], cwd=clone, capture_output=True, text=True, check=True
    )
    return done.stdout


def secrets_in(binary: Path, clone: Path, commit: str, home: str) -> list[str]:
    # With no package manager in reach, no project installs its dependencies.
    tools = Path(home) / "bin"
    tools.mkdir()
    for tool in ("git", "false"):
        (tools / tool).symlink_to(shutil.which(tool) or tool)
    git(clone, "checkout", "--quiet", "--force", "--detach", commit)
    done = subprocess.run(
        [binary, "prove", "--json", "--base", f"{commit}^", "--check", "false"],
        cwd=clone,
        env={"PATH": str(tools), "HOME": home},
        capture_output=True,
        text=True,
        check=False,
    )
    if not done.stdout:
        sys.exit(f"`prove` failed on {commit} in {clone}:\n{done.stderr}")
    secrets: list[str] = json.loads(done.stdout).get("secrets", [])
    return secrets


def main() -> None:
    binary = Path(sys.argv[1]).resolve()
    folder = Path(sys.argv[2]).resolve()
    replayed = 0
    stopped = 0
    for repository, tip in PROJECTS.items():
        clone = folder / repository.split("/")[1]
        if not clone.exists():
            git(folder, "clone", "--quiet", f"https://github.com/{repository}")
        commits = git(clone, "rev-list", "--no-merges", f"-{COMMITS_EACH}", tip).split()
        for commit in commits:
            with tempfile.TemporaryDirectory() as home:
                secrets = secrets_in(binary, clone, commit, home)
            replayed += 1
            stopped += bool(secrets)
            for secret in secrets:
                print(f"{repository} {commit[:10]}: {secret}", flush=True)
    print(f"{stopped} of {replayed} commits would be stopped.")


if __name__ == "__main__":
    main()
