#!/bin/sh
# Packs a binary with its completions and man page, laid out to unpack into a prefix such as ~/.local.
set -eu
usage='usage: scripts/archive.sh BINARY ARCHIVE.tar.gz'
binary=${1:?$usage} archive=${2:?$usage}
prefix=$(mktemp -d)
trap 'rm -rf "$prefix"' EXIT

put() { mkdir -p "$(dirname "$prefix/$1")" && cat >"$prefix/$1"; }
generate() {
  path=$1
  shift
  text=$("$binary" "$@")
  printf '%s\n' "$text" | put "$path"
}

put bin/dev-agent <"$binary"
chmod 755 "$prefix/bin/dev-agent"
put share/doc/dev-agent/LICENSE <"$(dirname "$0")/../LICENSE"
generate share/man/man1/dev-agent.1 man
generate share/bash-completion/completions/dev-agent completions bash
generate share/zsh/site-functions/_dev-agent completions zsh
generate share/fish/vendor_completions.d/dev-agent.fish completions fish

mkdir -p "$(dirname "$archive")"
# Files only, so that unpacking changes no folder of the prefix. macOS would add ._ files.
(cd "$prefix" && find bin share -type f | COPYFILE_DISABLE=1 tar -czf - -T -) >"$archive"
