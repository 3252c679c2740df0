#!/bin/sh
# Runs the tests that `cargo test` leaves out only because they are slow. They need just Rust and git.
set -eu
cd "$(dirname "$0")/.."
grep -rh -A1 '^#\[ignore = "slow"\]' tests/it | sed -n 's/^fn \([a-z0-9_]*\).*/::\1/p' |
  xargs cargo test --locked --test it -- --ignored
