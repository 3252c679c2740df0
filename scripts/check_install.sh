#!/bin/sh
# Installs dev-agent from its package and from a git URL, and runs both demos with each.
# It builds without optimisation in the checkout's target folder, where the dependencies already are.
set -eu
cd "$(dirname "$0")/.."
checkout=$PWD
target=${CARGO_TARGET_DIR:-$checkout/target}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Runs the installed binary with a bare environment, and demands that it says $1.
says() {
  words=$1
  shift
  if ! yes approve | env -i HOME="$scratch" PATH="$root/bin:$PATH" dev-agent "$@" >output 2>&1 ||
    ! grep -q "$words" output; then
    cat output
    echo "dev-agent $* failed, or never said: $words" >&2
    exit 1
  fi
  echo "ok: dev-agent $*"
}

install_and_run() {
  root=$(mktemp -d "$scratch/root.XXXXXX")
  cd "$root"
  CARGO_INCREMENTAL=0 cargo install --debug --locked --root "$root" --target-dir "$target" "$@"
  # The binary must need none of its sources.
  rm -rf "$scratch/source"
  says 'Loop status: finished' demo --plain
  says 'Landed' demo --plain --flow feature-delivery
  cd "$checkout"
}

cargo package --locked --no-verify --allow-dirty --target-dir "$scratch/built"
mkdir "$scratch/source"
tar -xzf "$scratch"/built/package/*.crate -C "$scratch/source" --strip-components 1
install_and_run --path "$scratch/source"

# A repository of its own holds the tracked files as they stand, committed or not.
mkdir "$scratch/source"
git ls-files -z | tar -cf - --null -T - | tar -xf - -C "$scratch/source"
(
  cd "$scratch/source"
  export GIT_CONFIG_GLOBAL=/dev/null
  git init -q
  git add -Af
  git -c user.name=Check -c user.email=check@example.com commit -qm Source
)
install_and_run --git "file://$scratch/source"

scripts/archive.sh "$root/bin/dev-agent" "$scratch/release.tar.gz"
tar -tzf "$scratch/release.tar.gz"
