#!/bin/sh
# For action.yml: fetches enough history to see the base, and proves the change against it.
set -eu

# The token goes in variables, so that it is in no file and on no command line.
fetch() {
  git fetch --quiet --no-tags --no-recurse-submodules "$@" 2>/dev/null && return
  credentials=$(printf 'x-access-token:%s' "$GITHUB_TOKEN" | base64 | tr -d '\n')
  GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="http.$GITHUB_SERVER_URL/.extraheader" \
    GIT_CONFIG_VALUE_0="Authorization: Basic $credentials" \
    git fetch --quiet --no-tags --no-recurse-submodules "$@"
}

# The first push of a branch comes after a commit of zeros.
case ${BASE?} in
  *[!0]*) base=$BASE wanted=$BASE ;;
  *) base=refs/remotes/origin/$BASE_BRANCH wanted=+refs/heads/$BASE_BRANCH:$base ;;
esac
head=$(git rev-parse HEAD)
for depth in --depth=50 --depth=1000 --unshallow; do
  if git merge-base --end-of-options "$base" HEAD >/dev/null 2>&1; then
    break
  elif [ "$(git rev-parse --is-shallow-repository)" = true ]; then
    fetch "$depth" origin -- "$wanted" "$head"
  else
    fetch origin -- "$wanted"
  fi
done

set -- --github --base="$base"
if [ "$INTENDED" = true ]; then
  set -- "$@" '--intended=**'
fi
while read -r check; do
  if [ -n "$check" ]; then
    set -- "$@" --check="$check"
  fi
done <<END
$CHECKS
END
exec env -u BASE -u BASE_BRANCH -u CHECKS -u INTENDED dev-agent prove "$@"
