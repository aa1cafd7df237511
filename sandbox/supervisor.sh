# Process 1 of every container. It reads one request per line from the attached stream.
# It is plain POSIX sh, so that a project's own image needs no interpreter of ours.

NL='
'
# Survive SIGINT. It is trapped and not ignored, because children would inherit ignoring it.
trap : INT

# Sets `total` to how often the kernel enforced a limit. Takes a key, then cgroup v2 and v1 files.
count() {
  key=$1 total=0
  shift
  for file; do
    [ -r "/sys/fs/cgroup/$file" ] || continue
    while read -r name value; do
      [ "$name" = "$key" ] && total=$value
    done <"/sys/fs/cgroup/$file"
  done
}

# request MARKER INPUT_BYTES SCRIPT [keep]
request() {
  if [ "$2" = 0 ]; then
    (eval "$3") </dev/null
  else
    head -c "$2" | { (eval "$3"); status=$?; cat >/dev/null; exit "$status"; }
  fi
  status=$?
  # Kill whatever the command left running. Use only builtins, as the process table may be full.
  rounds=0
  while [ -z "$4" ] && kill -9 -1 2>/dev/null && [ "$rounds" -lt 200000 ]; do
    rounds=$((rounds + 1))
  done
  count oom_kill memory.events memory/memory.oom_control
  memory=$total
  count max pids.events pids/pids.events
  printf '%s %s %s %s\n' "$1" "$status" "$memory" "$total"
  printf '%s\n' "$1" >&2
}

# Prepares the current subshell for a command that we do not trust.
untrusted() {
  # When memory runs out, the kernel should pick the command and not this shell.
  { echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null
  # Reopen stdout, so that a command that makes it non-blocking affects no later command.
  command exec >>/dev/stdout
  exec 2>&1
}

# Sets `located` to a program's path, or to nothing. `$(command -v)` would cost a process each time.
locate() {
  unsearched=$PATH:
  while [ -n "$unsearched" ]; do
    located=${unsearched%%:*}/$1 unsearched=${unsearched#*:}
    [ -f "$located" ] && [ -x "$located" ] && return
  done
  located=
}

echo ready
while IFS= read -r line; do eval "$line"; done
