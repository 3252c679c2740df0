#!/bin/sh
# Records the sample runs of a new journal version, which tests/it/stored_runs.rs then resumes.
# A version that has been released is never recorded again.
#
#   cargo build && scripts/record_runs.sh target/debug/dev-agent fixtures/runs/v1
set -eu
binary=$(realpath "$1")
mkdir "$2"
out=$(realpath "$2")
demo=$(realpath "$(dirname "$0")/../fixtures/demo")
# The test puts its own folder in the place of this one.
root=/tmp/sample
mkdir $root
trap 'rm -rf $root' EXIT
mkdir $root/bin $root/home $root/repo

# The demo's recordings, behind the name and the event stream of each CLI.
cp "$demo"/recorded-*.sh $root/bin
cat >$root/bin/codex <<'END'
#!/bin/sh
said=$(sh "$(dirname "$0")/recorded-worker.sh")
echo '{"type":"item.completed","item":{"id":"1","type":"agent_message","text":"'"$said"'"}}'
echo '{"type":"turn.completed","usage":{"input_tokens":1200,"output_tokens":80}}'
END
chmod +x $root/bin/codex
ln -s "$(command -v git)" $root/bin/git
mkdir -p $root/home/.config/dev-agent
for cli in claude codex opencode; do
  echo "engines.like-$cli.command = ['sh', '$root/bin/recorded-team.sh', '$cli']"
done >$root/home/.config/dev-agent/config.toml

sealed() { env -i HOME=$root/home PATH=$root/bin:/usr/bin:/bin "$@"; }
cd $root/repo
cp "$demo/price.sh" "$demo/test.sh" "$demo/dev-agent.toml" "$demo/ticket.md" .
sealed git init -q -b main --template=
sealed git config user.name Sample
sealed git config user.email sample@example.com
sealed git add -A
sealed git commit -qm Start

# Each run is stopped at its last question.
record() {
  name=$1 approvals=$2
  shift 2
  { yes approve | head -n "$approvals"; echo stop; } | sealed "$binary" "$@" || [ $? = 3 ]
  mv $root/home/.local/state/dev-agent/runs/*/journal.jsonl "$out/$name.jsonl"
}
record feature-delivery 1 deliver ticket.md --solo like-claude --seat goal=like-codex \
  --seat reviewers=like-claude,like-codex,like-opencode
record supervised-delivery 1 flow run supervised-delivery ticket.md --solo like-claude \
  --seat reviewer=like-codex --seat coverage=like-codex
record step-loop 4 run "Fix format_price: it prints 1005 cents as \$10.5" --allow reads
tar -czf "$out/files.tar.gz" --numeric-owner -C $root repo home/.local
