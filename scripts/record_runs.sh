#!/bin/sh
# Records sample runs of a journal version: the named ones, or all. fixtures/runs/README.md lists
# them. A sample that a release recorded is never recorded again, so no file is overwritten.
#
#   cargo build && scripts/record_runs.sh target/debug/dev-agent fixtures/runs/v3 [NAME...]
# shellcheck disable=SC2016
set -eu
binary=$(realpath "$1")
mkdir -p "$2"
out=$(realpath "$2")
shift 2
[ $# -gt 0 ] || set -- feature-delivery supervised-delivery step-loop step-detours step-installs \
  flow-detours backlog step-killed-in-worker step-killed-in-check flow-killed-in-worker \
  flow-killed-in-check
demo=$(realpath "$(dirname "$0")/../fixtures/demo")
# The tests put their own folder in the place of this one.
root=/tmp/sample
mkdir $root
trap 'rm -rf $root' EXIT
runs=$root/home/.local/state/dev-agent/runs
seal="env -i HOME=$root/home PATH=$root/bin:/usr/bin:/bin"

program() { { echo '#!/bin/sh'; cat; } >"$root/bin/$1" && chmod +x "$root/bin/$1"; }
commit() { $seal git add -A && $seal git commit -qm "$1"; }

# An empty repository, and a `codex` that wraps `worker` in the real one's event stream.
start_afresh() {
  cd $root
  rm -rf ./*
  mkdir -p bin home/.config/dev-agent repo
  ln -s "$(command -v git)" bin/git
  program codex <<'END'
said=$(worker) || exit
echo '{"type":"item.completed","item":{"id":"1","type":"agent_message","text":"'"$said"'"}}'
echo '{"type":"turn.completed","usage":{"input_tokens":1200,"output_tokens":80}}'
END
  cd repo
  $seal git init -q -b main --template=
  $seal git config user.name Sample
  $seal git config user.email sample@example.com
}

# engine NAME SCRIPT...: runs one script a call, and the last one from then on.
engine() {
  engine=$1 call=0
  shift
  echo "engines.$engine.command = ['$engine']" >>$root/home/.config/dev-agent/config.toml
  {
    echo 'cat >/dev/null; echo >>"$0.calls"; case $(($(wc -l <"$0.calls"))) in'
    for script; do
      call=$((call + 1))
      if [ $call = $# ]; then echo "*) $script ;;"; else echo "$call) $script ;;"; fi
    done
    echo 'esac'
  } | program "$engine"
}

# The demo's project, and its recordings behind the name of each CLI.
demo_project() {
  cp "$demo/price.sh" "$demo/test.sh" "$demo/dev-agent.toml" "$demo/ticket.md" .
  cp "$demo/recorded-team.sh" $root/bin
  program worker <"$demo/recorded-agent.sh"
  for cli in claude codex opencode; do
    echo "engines.like-$cli.command = ['sh', '$root/bin/recorded-team.sh', '$cli']"
  done >$root/home/.config/dev-agent/config.toml
  commit Start
}

fix='echo "add() { echo \$((\$1 + \$2)); }" >add.sh; echo Fixed.'
wrong_fix='echo "add() { echo \$((\$1 * \$2)); }" >add.sh; echo Fixed.'
depend='sed -i "s/\"runner\":/\"left-pad\": \"1\", &/" package.json'
approve='echo "{\"verdict\": \"approve\", \"findings\": []}"'
# Says that the time to kill has come, and waits for it.
hang=': >"$HOME/hanging"; sleep 60'

# A bug in add.sh, a test for it, and $1 in dev-agent.toml.
small_project() {
  echo 'add() { echo $(($1 - $2)); }' >add.sh
  echo '. ./add.sh; [ "$(add 2 3)" = 5 ]' >test.sh
  printf '%s\n' "$1" >dev-agent.toml
}
test_check='checks = [{ name = "test", run = "sh test.sh" }]'

# Adds a package with the scripts $1, and an `npm` that runs them and installs `runner`.
node_package() {
  echo "{\"scripts\": {$1}, \"dependencies\": {\"runner\": \"1\"}}" >package.json
  echo node_modules >.gitignore
  : >package-lock.json
  program npm <<'END'
case $1 in
run) PATH=$PWD/node_modules/.bin:$PATH
     exec sh -c "$(sed -n "s/.*\"$2\": \"\([^\"]*\)\".*/\1/p" package.json)" ;;
*)   mkdir -p node_modules/.bin && ln -sf /bin/sh node_modules/.bin/runner
     [ "$*" != install ] || echo updated >>package-lock.json ;;
esac
END
}

# A workflow in which `builder` builds, the checks get $1 rounds, and `critic` reviews.
small_workflow() {
  cat >$root/flow.toml <<END
inputs.ticket = { type = "ticket" }
seats = { builder = "builder", critic = "critic" }
steps = [
  { id = "build", agent = "builder", prompt = "{{ ticket }}", send_back = { to = "build" } },
  { id = "checks", checks = true, send_back = { to = "build", rounds = $1 } },
  { id = "review", panel = "critic", send_back = { to = "build" } },
  { id = "approval", ask = "Land it?", send_back = { to = "build" } },
]
END
  echo '# Fix add' >$root/ticket.md
}

# answer CODE ANSWERS ARGUMENT...: runs with the comma-separated answers, and must exit with CODE.
answer() {
  expected=$1 answers=$2 code=0
  shift 2
  echo "$answers" | tr , '\n' | $seal "$binary" "$@" || code=$?
  [ $code = "$expected" ] || { echo "$name exited with $code, not $expected." >&2; exit 1; }
}

# As `answer`, but kills the run once something in it hangs.
kill_midway() {
  echo "$1" | tr , '\n' >$root/answers
  shift
  # A check says that it hangs with a file in the home folder.
  $seal "$binary" "$@" --no-sandbox <$root/answers &
  until [ -e $root/home/hanging ]; do kill -0 $!; sleep 0.1; done
  kill -9 $!
  wait $! || true
  # Its keeper needs a moment to stop what it left.
  sleep 1
}

# A project whose worker or check, as $1 says, hangs once, with the work half done.
hanging_project() {
  small_project "$test_check"
  if [ "$1" = worker ]; then
    engine "$2" "echo '# half' >>add.sh; $hang" "$fix"
  else
    engine "$2" "$fix"
    echo "[ -e \"\$HOME/hanging\" ] || ! grep -q + add.sh || { $hang; }; $(cat test.sh)" >test.sh
  fi
  commit Start
}

# Keeps the journals, oldest first, under the given names.
keep() {
  grep -H -m1 -o '"started":"[^"]*"' "$runs"/*/journal.jsonl | sort -t: -k2 | cut -d: -f1 |
    while read -r journal; do
      [ ! -e "$out/$1.jsonl" ] || { echo "$out/$1.jsonl is already recorded." >&2; exit 1; }
      mv "$journal" "$out/$1.jsonl"
      shift
    done
}

# Keeps all that a resume needs, too.
keep_with_files() {
  keep "$name"
  tar -czf "$out/$name.tar.gz" --numeric-owner --exclude bin/git -C $root repo home bin
}

for name; do
  start_afresh
  case $name in
  feature-delivery)
    demo_project
    answer 3 approve,stop deliver ticket.md --solo like-claude --seat goal=like-codex \
      --seat reviewers=like-claude,like-codex,like-opencode
    keep_with_files ;;
  supervised-delivery)
    demo_project
    answer 3 approve,stop flow run supervised-delivery ticket.md --solo like-claude \
      --seat reviewer=like-codex --seat coverage=like-codex
    keep_with_files ;;
  step-loop)
    demo_project
    answer 0 a,a,a,a,stop run 'Fix format_price: it prints 1005 cents as $10.5' --allow reads \
      --require-proof
    keep_with_files ;;
  step-detours)
    small_project 'protect = ["test.sh"]
checks = [{ name = "test", run = "sh test.sh" }, { name = "lint", run = "false" }]'
    commit Start
    engine worker "echo '# half' >>add.sh; echo Overloaded. >&2; exit 1" "$fix; echo true >test.sh"
    answer 0 'a,undo,a,a,Try again.,a,a,baseline,a,waive lint old debt,check sh -n add.sh,a,a' \
      run 'Fix add' --allow reads --max-iterations 20
    keep "$name" ;;
  step-installs)
    small_project ''
    node_package '"test": "runner test.sh"'
    commit Start
    engine worker "$wrong_fix" "$fix; $depend"
    answer 0 a,a,a,a,stop run 'Fix add' --allow reads
    answer 0 a,a,a,a resume
    keep "$name" ;;
  flow-detours)
    small_project 'protect = ["test.sh"]'
    node_package '"test": "runner test.sh", "lint": "false"'
    commit Start
    small_workflow 1
    engine builder "echo true >test.sh; echo Passed." "$fix; $depend" 'echo "# Adds." >>add.sh; echo Noted.'
    engine critic 'echo Looks fine.' "$approve"
    answer 3 'a,waive lint old debt,revise Add a comment.,stop' deliver $root/ticket.md --flow $root/flow.toml
    echo 'Sums.' >README.md
    commit 'Add a README'
    answer 0 a,a resume
    keep "$name" ;;
  backlog)
    small_project "$test_check"
    mkdir tickets
    echo '# Fix add' >tickets/1.md
    echo '# Add a README' >tickets/2.md
    commit Start
    small_workflow 2
    engine builder "$wrong_fix" "$fix" 'echo Sums. >README.md; echo Written.'
    engine critic "$approve"
    answer 0 '' deliver tickets --flow $root/flow.toml --unattended
    keep backlog-1 backlog-2 ;;
  step-killed-in-worker | step-killed-in-check)
    hanging_project "${name##*-}" worker
    kill_midway a,a run 'Fix add' --allow reads
    keep_with_files ;;
  flow-killed-in-worker | flow-killed-in-check)
    hanging_project "${name##*-}" builder
    engine critic "$approve"
    small_workflow 2
    kill_midway a deliver $root/ticket.md --flow $root/flow.toml
    keep_with_files ;;
  *)
    echo "There is no sample called $name; fixtures/runs/README.md lists them." >&2
    exit 2 ;;
  esac
done
