# Runs steps side by side. A step's output is kept until the end, where that of failed steps comes last.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# With Node's small young generation, the compiler and the bundlers spend much of their time collecting garbage.
export NODE_OPTIONS=--max-semi-space-size=64

logs=$(mktemp -d)
lanes=()
TIMEFORMAT='%0R %0U %0S'

# Runs a command and records its result. The steps after it run even if it fails.
step() {
  local log=$logs/${*//[^[:alnum:]]/-} result=ok wall user system
  printf '\n== %s\n' "$*" >"$log.open"
  { time "$@" >>"$log.open" 2>&1; } 2>"$log.time" || result=FAILED
  mv "$log.open" "$log.$result"
  read -r wall user system < <(tail -n 1 "$log.time")
  printf '%-6s %4d s %4d s of CPU  %s\n' "$result" "$wall" "$((user + system))" "$*" | tee -a "$logs/summary"
}

# Starts a command in the background, in a process group that holds all that it starts.
lane() {
  set -m
  "$@" </dev/null &
  set +m
  lanes+=("$!")
}

# Waits for the lane that was started last.
await_last() {
  wait "${lanes[-1]}"
  end_group "${lanes[-1]}"
  unset 'lanes[-1]'
}

await_all() {
  while ((${#lanes[@]})); do await_last; done
}

has_failed() {
  compgen -G "$logs/*.FAILED" >/dev/null
}

# Ends what is left of a lane. A process that a test has frozen needs the second signal.
end_group() {
  kill -TERM -- "-$1" 2>/dev/null || return 0
  sleep 1
  kill -KILL -- "-$1" 2>/dev/null || true
}

finish() {
  local status=$? verdict=Passed id log
  set +e
  for id in "${lanes[@]}"; do end_group "$id"; done
  shopt -s nullglob
  cat /dev/null "$logs"/*.ok "$logs"/*.open "$logs"/*.FAILED
  printf '\n== Summary\n'
  cat "$logs/summary"
  for log in "$logs"/*.open; do sed -n '2s/^==/stopped/p' "$log"; done
  if ((status != 0)) || has_failed; then verdict=FAILED status=$((status ? status : 1)); fi
  printf '%s after %d s\n' "$verdict" "$SECONDS"
  rm -r "$logs"
  exit "$status"
}

: >"$logs/summary"
trap finish EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP
