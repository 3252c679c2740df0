#!/usr/bin/env python3
"""Measures whether `doctor` requires the checks that a project's own CI runs.

    scripts/measure_detection.py target/release/dev-agent FOLDER

Each project is cloned into FOLDER, unless it is there. docs/checks.md has the figures.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

#: For each project: a commit, and a pattern for each suite that its CI runs and that needs no browser
#: or service. Model-labelled from the pipelines, before `doctor` was run on them.
PYTEST = r"pytest|hatch|nox"
EXPECTED: dict[str, tuple[str, list[str]]] = {
    "App-vNext/Polly": ("173d6d1d2e", [r"dotnet test .*Polly\.slnx"]),
    "briannesbitt/Carbon": ("b13f05955d", [r"phpunit"]),
    "BurntSushi/ripgrep": ("3fce3b5bb0", [r"cargo test --workspace"]),
    "cfug/dio": ("6ad2f90aa3", [r"^dio:test dart test", r"cookie_manager:test dart test"]),
    "clap-rs/clap": ("6982fb1c98", [r"cargo test --workspace"]),
    "colinhacks/zod": ("e516c3baf2", [r"pnpm run test$"]),
    "denoland/fresh": ("39b5f06f8a", [r"deno task test"]),
    "elixir-plug/plug": ("a898c454a0", [r"mix test"]),
    "encode/httpx": ("ae1b9f6623", [PYTEST]),
    "expressjs/express": ("a3714473fe", [r"npm run test"]),
    "gin-gonic/gin": ("dcaa4296d1", [r"go test \./\.\.\."]),
    "gotify/server": ("d543a8aad2", [r"go test \./\.\.\."]),
    "InsertKoinIO/koin": ("fff5291f33", [r"^projects:test .*gradlew .*(jvmTest|allTests)"]),
    "jbeder/yaml-cpp": ("c3f8112732", [r"YAML_CPP_BUILD_TESTS=ON.*ctest"]),
    "jbogard/MediatR": ("8a64581e25", [r"dotnet test MediatR\.sln"]),
    "jekyll/jekyll": ("202df57131", [r"rake test"]),
    "jhy/jsoup": ("46b620860a", [r"mvn -B verify"]),
    "jupyter-server/jupyter_server": ("9a4d6eea2b", [PYTEST]),
    "libuv/libuv": ("6179e7af87", [r"ctest"]),
    "mealie-recipes/mealie": ("b5643a9399", [r"poetry run .*pytest", r"^frontend:test"]),
    "phoenixframework/phoenix_live_view": ("d7f327cda0", [r"mix test", r"npm run js:test"]),
    "pmndrs/zustand": ("f094eebe9b", [r"pnpm run test"]),
    "psf/requests": ("1f6589ec3a", [PYTEST]),
    "pypa/packaging": ("053c884615", [PYTEST]),
    "ruby-grape/grape": ("eb03d4ad98", [r"bundle exec rspec"]),
    "slimphp/Slim": ("038fd5713d", [r"phpunit"]),
    "urfave/cli": ("1305a08200", [r"go test \./\.\.\."]),
    "vapor/vapor": ("13efaeefd5", [r"swift test"]),
    "xkbcommon/libxkbcommon": ("418075bda2", [r"meson test"]),
}
#: What no run should require: it rewrites files, or needs a browser.
UNFIT = {
    "colinhacks/zod": r"run (build|lint|format)$",
    "phoenixframework/phoenix_live_view": r"npm run (test|e2e:test)$",
}


def required(binary: Path, repo: Path) -> list[str]:
    """Each required check, as its name and then its command."""
    with tempfile.TemporaryDirectory() as home:
        variables = {"HOME": home, "PATH": "/usr/bin:/bin"}
        command = [str(binary), "doctor", "--json"]
        ran = subprocess.run(command, cwd=repo, env=variables, check=False, capture_output=True)
    details = [(it["name"], it["detail"]) for it in json.loads(ran.stdout)["repository"]]
    parts = [(name, *detail.partition("  (detected, required")) for name, detail in details]
    return [f"{name} {command}" for name, command, is_required, _ in parts if is_required]


def judge(project: str, checks: list[str]) -> str:
    found = [any(re.search(suite, it) for it in checks) for suite in EXPECTED[project][1]]
    if not checks:
        return "nothing found"
    if project in UNFIT and any(re.search(UNFIT[project], it) for it in checks):
        return "wrong"
    return "right" if all(found) else "partly right"


def main() -> None:
    binary, folder = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    tally: Counter[str] = Counter()
    for project, (commit, _) in EXPECTED.items():
        repo = folder / project.split("/")[1]
        if not repo.exists():
            subprocess.run(["git", "clone", "-q", f"https://github.com/{project}", repo], check=True)
        subprocess.run(["git", "-C", repo, "checkout", "-qf", commit], check=False)
        checks = required(binary, repo)
        tally[verdict := judge(project, checks)] += 1
        print(f"{project}: {verdict}", *checks, sep="\n    ")
    print(", ".join(f"{count} {verdict}" for verdict, count in tally.most_common()))


if __name__ == "__main__":
    main()
