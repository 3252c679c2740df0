#!/bin/sh
# Builds target/TARGET/dist/dev-agent for a release archive.
# For Linux, Zig links it against an old glibc, so it does not depend on the machine that built it.
set -eu
cd "$(dirname "$0")/.."
target=${1:?usage: build_release.sh TARGET}
glibc=2.17

case $target in
*-linux-gnu) ;;
*) exec cargo build --profile dist --locked --target "$target" ;;
esac

python3 -m venv target/zig
target/zig/bin/pip install --quiet 'cargo-zigbuild==0.20.*' 'ziglang==0.14.*'
PATH=$PWD/target/zig/bin:$PATH cargo zigbuild --profile dist --locked --target "$target.$glibc"

needed=$(objdump -T "target/$target/dist/dev-agent" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
if [ "$(printf '%s\n' "$needed" "GLIBC_$glibc" | sort -V | tail -n 1)" != "GLIBC_$glibc" ]; then
  echo "The binary needs $needed, which is newer than glibc $glibc." >&2
  exit 1
fi
