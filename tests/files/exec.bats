#!/usr/bin/env bats
# Commands that gcmcrypt feeds or reads.

load ../helpers/files

# The second stage notes that it saw a clean end, as psql would by committing.
CONSUMER=(sh -c 'echo $$ >pid; cat | { cat >got; touch committed; }')

# Its descriptor 9 is a FIFO, which ends when the last of its processes has.
start_consumer() {
  mkfifo alive feed
  cat alive 3>&- &
  WATCHER=$!
  gcmcrypt decrypt -k key --exec -- "${CONSUMER[@]}" <feed 9>alive 2>errors 3>&- &
  DECRYPTER=$!
  exec 8>feed
  head -c 2M data.gcm >&8
  wait_until test -s got
}

@test "decrypt --exec feeds a command from a file, armor, a range or a pipe" {
  make_sealed 3000000
  gcmcrypt encrypt -k key -a -o armored data
  gcmcrypt decrypt -k key data.gcm --exec -- cmp - data
  gcmcrypt decrypt -k key armored --exec -- cmp - data
  gcmcrypt decrypt -k key --exec -- cmp - data <data.gcm
  gcmcrypt decrypt -k key --exec -- cmp - data < <(cat data.gcm)
  gcmcrypt decrypt -k key --range -5 data.gcm --exec -- cmp - <(tail -c 5 data)
  gcmcrypt encrypt -k key -o empty.gcm </dev/null
  run -0 gcmcrypt decrypt -k key empty.gcm --exec -- wc -c
  assert_output 0
}

@test "a damaged file or a wrong key never starts the command" {
  make_sealed 3000000
  gcmcrypt keygen --shared -o other
  refuses 3 "data.gcm" gcmcrypt decrypt -k other data.gcm --exec -- touch started
  truncate -s -1 data.gcm
  refuses 4 "data.gcm" gcmcrypt decrypt -k key data.gcm --exec -- touch started
  refuses 4 "standard input" gcmcrypt decrypt -k key --exec -- touch started <data.gcm
}

@test "damage from a pipe kills the whole command before any of it sees an end" {
  make_sealed 3000000
  start_consumer
  exec 8>&-
  code=0
  wait "$DECRYPTER" || code=$?
  assert_equal "$code" 4
  wait "$WATCHER"
  refute [ -e committed ]
}

@test "the command sees no end when gcmcrypt itself is killed" {
  needs_prompt_signals
  make_sealed 3000000
  for signal in TERM KILL; do
    start_consumer
    kill -s "$signal" "$DECRYPTER"
    wait "$WATCHER"
    refute [ -e committed ]
    exec 8>&-
    rm alive feed got
  done
}

@test "the command's failure is exit 1, and damage outranks it" {
  make_sealed 3000000
  refuses 1 "false: the command exited with status 1" gcmcrypt decrypt -k key data.gcm --exec -- false
  refuses 1 "no-such-command: cannot run" gcmcrypt decrypt -k key data.gcm --exec -- no-such-command
  run -0 gcmcrypt decrypt -k key data.gcm --exec -- true
  run -4 gcmcrypt decrypt -k key --exec -- false < <(head -c -1 data.gcm)
  run -4 gcmcrypt decrypt -k key --exec -- true < <(head -c -1 data.gcm)
}

@test "the command may use the terminal" {
  make_sealed 10
  # shellcheck disable=SC2016
  run -0 on_terminal 'sure? ' $'yes\n' -- gcmcrypt decrypt -k key data.gcm --exec -- \
    sh -c 'printf "sure? " >/dev/tty; read -r answer </dev/tty; cat >"$answer"'
  cmp yes data
}

@test "decrypt --exec refuses what does not go with it" {
  refuses 2 "needs a command after --" gcmcrypt decrypt -k key --exec cat
  refuses 2 "at most one FILE" gcmcrypt decrypt -k key a b --exec -- cat
  for option in --salvage --recursive --dry-run -oout --output-dir=. --force --update --sync --remove --preserve --sparse; do
    refuses 2 "does not go with" gcmcrypt decrypt -k key "$option" a --exec -- cat
  done
}

@test "--exec-ok names the exit codes that count as success" {
  gcmcrypt encrypt -k key -o out.gcm --exec-ok 0,1 --exec -- sh -c 'echo text; exit 1'
  assert_equal "$(gcmcrypt decrypt -k key <out.gcm)" text
  refuses 1 "exited with status 2" gcmcrypt encrypt -k key -o new.gcm --exec-ok 0,1 --exec -- sh -c 'exit 2'
  refuses 1 "killed by signal 1" gcmcrypt encrypt -k key -o new.gcm --exec-ok 0,1 --exec -- sh -c 'kill -HUP $$'
  refuses 2 "--exec-ok" gcmcrypt encrypt -k key -o new.gcm --exec-ok 0,256 --exec -- true
  refuses 2 "--exec-ok needs --exec" gcmcrypt encrypt -k key --exec-ok 0,1 pass
}
