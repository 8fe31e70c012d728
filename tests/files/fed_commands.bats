#!/usr/bin/env bats
# What becomes of a command that gcmcrypt feeds, under --exec and --to-command, when things go wrong.
# shellcheck disable=SC2016 # the scripts are for other shells

load ../helpers/feeding

# It notes that it saw a clean end, as psql would by committing.
COMMITS='echo $$ >>ids; sh -c "echo \$\$ >>ids; exec cat" >got; touch committed'
# An orphan in a session of its own, with no descriptor of ours, that is deaf to SIGTERM.
LEAVES_A_DAEMON='(trap "" TERM; setsid python3 -c "
import os, time
os.closerange(0, 1000)
print(os.getpid(), file=open(\"ids\", \"a\"), flush=True)
open(\"settled\", \"w\")
time.sleep(600)" &); until [ -e settled ]; do sleep 0.05; done'

# start_feeding HOW SCRIPT [PREFIX...]: gives it half of its input, and leaves descriptor 8 open for the rest.
start_feeding() {
  local words=(decrypt -k key --exec -- sh -c "$2")
  [[ $1 == exec ]] || words=("$1" -k key --to-command "$2")
  [[ $1 != rekey ]] || words+=(--new-key key -)
  rm -f feed ids got settled
  mkfifo feed
  "${@:3}" gcmcrypt "${words[@]}" <feed 2>errors 3>&- &
  FEEDER=$!
  exec 8>feed
  head -c 50000 data.gcm >&8
  wait_until test -s got
}

# feeder_exits CODE
feeder_exits() {
  local code=0
  wait "$FEEDER" || code=$?
  assert_equal "$code" "$1"
}

# Whether the last process in `ids` waits for more, on a pipe that has not ended.
still_waits() {
  run -124 timeout 0.5 cat "/proc/$(tail -n 1 ids)/fd/0"
  is_running "$(tail -n 1 ids)"
  refute [ -e committed ]
}

@test "no end comes when both of our processes are killed at once" {
  make_sealed 100000
  for how in exec encrypt rekey; do
    start_feeding $how "$COMMITS"
    kill_with_guard "$FEEDER"
    exec 8>&-
    still_waits
    teardown
  done
}

@test "nor, under --to-command, for a program that closes the descriptors that it does not know" {
  make_sealed 100000
  start_feeding encrypt 'echo $$ >>ids; python3 -c "
import os
os.closerange(3, 1000)
print(os.getpid(), file=open(\"ids\", \"a\"), flush=True)
while part := os.read(0, 99999): open(\"got\", \"wb\", 0).write(part)
open(\"committed\", \"w\")"'
  kill_with_guard "$FEEDER"
  exec 8>&-
  still_waits
}

@test "a kill of our process group also ends a command that has a group of its own" {
  make_sealed 100000
  start_feeding exec 'exec timeout 600 sh -c "$COMMITS"' env COMMITS="$COMMITS" setsid
  kill -s KILL -- "-$FEEDER"
  wait_until all_have_ended
  refute [ -e committed ]
}

@test "whichever of ours sees a failure kills all that the command started, daemons too" {
  make_sealed 100000
  start_feeding exec "$LEAVES_A_DAEMON; $COMMITS"
  exec 8>&-
  feeder_exits 4
  wait_until all_have_ended

  start_feeding encrypt "$LEAVES_A_DAEMON; $COMMITS"
  kill -s KILL "$FEEDER"
  wait_until all_have_ended
  exec 8>&-
  refute [ -e committed ]

  start_feeding exec "$LEAVES_A_DAEMON; $COMMITS"
  local guard
  guard=$(guard_of "$FEEDER")
  kill -s KILL "$guard"
  # Until it has died, the rest could still pass, and the command would rightly commit the whole.
  wait_until refute is_running "$guard"
  tail -c +50001 data.gcm >&8
  exec 8>&-
  feeder_exits 1
  grep -q "guards the command was killed" errors
  wait_until all_have_ended
  refute [ -e committed ]

  rm ids settled
  run -1 gcmcrypt decrypt -k key data.gcm --exec -- sh -c "$LEAVES_A_DAEMON; exit 3"
  wait_until all_have_ended
}

@test "what a successful command leaves is left, and so is a process that was ours before" {
  make_sealed 10
  gcmcrypt decrypt -k key data.gcm --exec -- sh -c "$LEAVES_A_DAEMON; cat >got"
  is_running "$(<ids)"

  run -1 bash -c 'sleep 600 >&- 2>&- 3>&- & echo $! >>ids
    exec gcmcrypt decrypt -k key data.gcm --exec -- sh -c "kill -s KILL \$PPID"'
  is_running "$(tail -n 1 ids)"
}

@test "a process of another user is asked to end through its parent, and ours die even if deaf" {
  ((EUID == 0)) || skip "needs root"
  make_sealed 100000
  # Without CAP_KILL, root cannot signal another user. This shell stands where sudo would.
  start_feeding exec "$LEAVES_A_DAEMON"'; echo $$ >>ids; exec 4<&0; trap "touch asked" TERM
    setpriv --reuid 54321 sh -c "echo \$\$ >&5; exec cat" <&4 5>other >got & while :; do wait; sleep 0.1; done' \
    setpriv --bounding-set -kill
  exec 8>&-
  feeder_exits 4
  wait_until all_have_ended
  assert [ -e asked ]
  cat other >>ids
  still_waits
}

@test "--to-command takes a file, a pipe, armor and a command's output" {
  make_sealed 3000000
  gcmcrypt encrypt -k key --to-command 'cat >a.gcm' data
  gcmcrypt encrypt -k key --to-command 'cat | cat >b.gcm # a comment' -a < <(cat data)
  gcmcrypt encrypt -k key --to-command 'cat >&5' --exec -- cat data 5>c.gcm
  for name in a b c; do gcmcrypt decrypt -k key <$name.gcm | cmp - data; done
  assert_equal "$(head -n 1 b.gcm)" "-----BEGIN GCMCRYPT FILE-----"
  KEY=$(<key) PASS=horse OTHER=kept gcmcrypt encrypt --key-env KEY --passphrase-env PASS "${CHEAP[@]}" \
    --to-command 'env >variables; cat >/dev/null' data
  assert_equal "$(grep -e ^KEY= -e ^PASS= -e ^OTHER= variables)" OTHER=kept
}

@test "a command that fails, or leaves some unread, is exit 1" {
  make_sealed 3000000
  refuses 1 "exited with status 7" gcmcrypt encrypt -k key --to-command 'cat >/dev/null; exit 7' data
  refuses 1 "exited with status 7" gcmcrypt encrypt -k key --to-command 'TOKEN=hunter2; exit 7' --exec -- yes
  refute_output --partial hunter2
  refuses 1 "without reading all" gcmcrypt encrypt -k key --to-command 'head -c 1M >/dev/null' data
  refuses 1 "without reading all" gcmcrypt encrypt -k key --to-command 'sleep 0.2' pass
  run -1 gcmcrypt encrypt -k key --to-command no-such-command pass
}

@test "a failure before the first byte never starts the command, and a later one never ends its input" {
  make_sealed 100000
  refuses 1 "absent" gcmcrypt encrypt -k key --to-command "$COMMITS" absent
  refuses 1 "cannot run" gcmcrypt encrypt -k key --to-command "$COMMITS" --exec -- no-such-command
  refuses 4 "pass" gcmcrypt rekey -k key --new-key key --to-command "$COMMITS" pass
  gcmcrypt encrypt -k key --dry-run --to-command "$COMMITS" data
  refute [ -e ids ]
  run -1 gcmcrypt encrypt -k key --to-command "$COMMITS" --exec -- sh -c 'cat data; exit 3'
  run -4 gcmcrypt rekey -k key --new-key key --to-command "$COMMITS" - < <(head -c -1 data.gcm)

  # The command changes the input, which is too large to have been read by then.
  head -c 8M /dev/zero >large
  run -1 gcmcrypt encrypt -k key -j 1 --to-command "head -c 1000 >/dev/null; echo changed 1<>large; $COMMITS" large
  assert_output --partial changed
  refute [ -e committed ]
}

@test "--to-command refuses what does not go with it" {
  for option in -oout --output-dir=. --force --update --sync --remove --preserve; do
    refuses 2 "does not go with" gcmcrypt encrypt -k key "$option" --to-command cat pass
  done
  refuses 2 "put quotes around it" gcmcrypt encrypt -k key --to-command rclone rcat store:a
  refuses 2 "takes one input" gcmcrypt rekey -k key --new-key key --recursive --to-command cat .
  refuses 2 "needs a command" gcmcrypt encrypt -k key --to-command "" pass
}

@test "rekey - changes the readers of a stream, under the rules for a file" {
  make_sealed 100000
  make_pair ann
  make_pair bob
  gcmcrypt rekey -k key --add-file ann.pub --add-file bob.pub - < <(cat data.gcm) >three.gcm
  gcmcrypt decrypt -k bob.key <three.gcm | cmp - data
  gcmcrypt verify -k key three.gcm
  refuses 2 "would lose access" gcmcrypt rekey -k key --new-key key - <three.gcm
  gcmcrypt encrypt -k key -a <data | gcmcrypt rekey -q -k key --new-key ann.key - >armored
  assert_equal "$(head -n 1 armored)" "-----BEGIN GCMCRYPT FILE-----"
  run -3 gcmcrypt verify -k key armored

  before=$(cksum data.gcm)
  gcmcrypt rekey -k key --add-file ann.pub --to-command 'cat >copy.gcm' data.gcm
  gcmcrypt verify -k ann.key copy.gcm
  refuses 2 "also an input" bash -c 'gcmcrypt rekey -k key --new-key key - <data.gcm >>data.gcm'
  assert_equal "$(cksum data.gcm)" "$before"

  run -4 bash -c 'head -c -1 data.gcm | gcmcrypt rekey -k key --new-key key - >cut.gcm'
  run -4 gcmcrypt verify -k key cut.gcm
  run -2 on_terminal -- sh -c 'gcmcrypt rekey -k key --new-key key - <data.gcm'
  assert_output --partial "not written to a terminal"
  refuses 2 "no other file" gcmcrypt rekey -k key --new-key key data.gcm -
}
