#!/bin/sh
# For action.yml: installs the release $VERSION from $RELEASES, and puts it on the job's PATH.
set -eu
own_version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$(dirname "$0")/../../Cargo.toml" | head -n 1)
version=${VERSION:-$own_version}
tag=v${version#v}

case $(uname -m) in
  arm64 | aarch64) machine=aarch64 ;;
  *) machine=x86_64 ;;
esac
case $(uname -s) in
  Linux) system=unknown-linux-gnu ;;
  Darwin) system=apple-darwin ;;
  *) echo "dev-agent runs on Linux and macOS; choose another runner" >&2 && exit 1 ;;
esac
archive=dev-agent-$tag-$machine-$system.tar.gz

prefix=$(mktemp -d "$RUNNER_TEMP/dev-agent.XXXXXX")
cd "$prefix"
for file in "$archive" SHA256SUMS; do
  curl --fail --silent --show-error --location --retry 3 --output "$file" "$RELEASES/$tag/$file"
done
grep -F "  $archive" SHA256SUMS >wanted
if command -v sha256sum >/dev/null; then sha256sum -c wanted; else shasum -a 256 -c wanted; fi
tar -xzf "$archive"
echo "$prefix/bin" >>"$GITHUB_PATH"
