# shellcheck shell=bash
# For the tests of commands that gcmcrypt feeds. Such a command writes the id of each of its processes to `ids`.

load ../helpers/files

is_running() { [[ $(cut -d ' ' -f 3 "/proc/$1/stat" 2>/dev/null) == [RSDT] ]]; }

all_have_ended() {
  local id
  [[ -s ids ]] || return
  while read -r id; do ! is_running "$id" || return; done <ids
}

# guard_of ID: its only child that runs the same program.
guard_of() { pgrep -P "$1" -x input-guard; }

# kill_with_guard ID: neither gets to see the other die.
kill_with_guard() {
  local guard
  guard=$(guard_of "$1")
  kill -s STOP "$1" "$guard"
  kill -s KILL "$1" "$guard"
  wait "$1" || true
}

teardown() {
  local id
  [[ -e ids ]] || return 0
  while read -r id; do
    [[ $(readlink "/proc/$id/cwd") != "$PWD" ]] || kill -s KILL "$id" || true
  done <ids
}
