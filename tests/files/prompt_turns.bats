#!/usr/bin/env bats
# Several commands that ask on one terminal.

load ../helpers/files

ANSWER=$'correct horse\r'

@test "the commands of a pipeline take turns, and no passphrase is shown" {
  echo text | gcmcrypt encrypt --passphrase-file pass "${CHEAP[@]}" >old.gcm
  # Were two questions shown at once, one answer would be missing.
  for _ in 1 2 3; do
    run -0 on_terminal assphrase: "$ANSWER" assphrase: "$ANSWER" assphrase: "$ANSWER" -- \
      bash -o pipefail -c "gcmcrypt decrypt <old.gcm | gcmcrypt encrypt -p ${CHEAP[*]} >new.gcm"
    refute_output --partial horse
    refute_output --regexp 'assphrase: [A-Z]'
    assert_output --regexp $'Passphrase: \r\nConfirm passphrase: '
    assert_line "terminal restored"
    assert_equal "$(gcmcrypt decrypt --passphrase-file pass <new.gcm)" text
  done
}

@test "Ctrl-C restores the terminal while one command asks and another waits" {
  run -130 on_terminal Passphrase: $'half\x03' -- bash -c "gcmcrypt encrypt -p -o a pass | gcmcrypt encrypt -p -o b pass"
  refute_output --partial half
  assert_line "terminal restored"
}

@test "a lock on the terminal from outside the pipeline holds up no question" {
  cat >hold.py <<'END'
import fcntl, os, subprocess, sys
terminal = open("/dev/tty", "w")
fcntl.lockf(terminal, fcntl.LOCK_EX, 1, os.getpgrp())
asker = subprocess.Popen(["sh", "-c", 'read -r _; exec "$@"', "-", *sys.argv[1:]], stdin=subprocess.PIPE)
os.setpgid(0, 0)  # leaves the group whose byte it has locked
asker.communicate(b"\n")
sys.exit(asker.returncode)
END
  gcmcrypt encrypt --passphrase-file pass "${CHEAP[@]}" key
  run -0 on_terminal Passphrase: "$ANSWER" -- sh -c 'python3 hold.py gcmcrypt verify key.gcm; exit $?'
}
