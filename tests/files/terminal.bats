#!/usr/bin/env bats
# Prompts and the progress bar, on a real pseudo-terminal.

load ../helpers/files

ENTER=$'\r'

@test "the prompt hides the passphrase, confirms it, and leaves standard input to the data" {
  run -0 on_terminal Passphrase: "correct horse$ENTER" Confirm "correct horse$ENTER" -- \
    sh -c "echo text | gcmcrypt encrypt -p ${CHEAP[*]} >data.gcm"
  refute_output --partial horse
  assert_line "terminal restored"
  assert_equal "$(gcmcrypt decrypt --passphrase-file pass <data.gcm)" text
}

@test "passphrases that differ write nothing" {
  run -2 on_terminal Passphrase: "one$ENTER" Confirm "two$ENTER" -- gcmcrypt encrypt -p pass
  assert [ ! -e pass.gcm ]
}

@test "decrypt asks unbidden, once for many files, and not when a key fits" {
  touch a b c
  gcmcrypt encrypt -k key --passphrase-file pass "${CHEAP[@]}" --remove a b c
  run -0 on_terminal Passphrase: "correct horse$ENTER" -- gcmcrypt decrypt -j 3 a.gcm b.gcm c.gcm
  assert_equal "$(grep -c Passphrase: <<<"$output")" 1
  run -0 on_terminal -- gcmcrypt verify -p -k key a.gcm
}

@test "a locked key and a new passphrase are asked for by name" {
  gcmcrypt keygen --passphrase-file pass "${CHEAP[@]}" -o locked.key
  run -0 on_terminal "key file locked.key" "correct horse$ENTER" -- gcmcrypt pubkey locked.key
  run -0 on_terminal Passphrase: "correct horse$ENTER" "New passphrase" "other$ENTER" Confirm "other$ENTER" -- \
    gcmcrypt rekey -p --new-passphrase "${CHEAP[@]}" locked.key
  NEW=other gcmcrypt pubkey --passphrase-env NEW locked.key
}

@test "Ctrl-C at the prompt restores the terminal" {
  needs_prompt_signals
  run -130 on_terminal Passphrase: $'half\x03' -- gcmcrypt encrypt -p pass
  assert_line "terminal restored"
}

@test "no terminal for a prompt is exit 2 at once" {
  refuses 2 "no terminal" setsid -w gcmcrypt encrypt -p pass
}

@test "binary ciphertext is kept off the terminal, and armor is not" {
  run -2 on_terminal -- gcmcrypt encrypt -k key -o - pass
  assert_output --partial "not written to a terminal"
  run -2 on_terminal -- gcmcrypt encrypt -k key -o /dev/tty pass
  run -0 on_terminal -- gcmcrypt encrypt -k key -a -o - pass
  assert_output --partial "END GCMCRYPT FILE"
}

@test "progress shows unasked on a terminal, with rate and time left, and is erased" {
  head -c 8M /dev/zero >data
  run -0 on_terminal " left" "$ENTER" -- sh -c 'gcmcrypt encrypt -k key -o - data | { read -r _ </dev/tty; cat >/dev/null; }'
  assert_output --regexp '\[#*-+\] [0-9]+% of 8\.0 MiB  [0-9.]+ .iB/s  0:[0-9:]{5} left'
  assert_output --partial $'\r\e[K\nterminal restored'
}

@test "progress stays out of logs and quiet runs unless asked for" {
  slow=(--exec -- sh -c 'echo text; sleep 1.5')
  gcmcrypt encrypt -k key -o logged.gcm "${slow[@]}" 2>log 3>&- &
  run -0 on_terminal -- gcmcrypt encrypt -k key -q -o quiet.gcm "${slow[@]}"
  assert_output $'\nterminal restored'
  wait $!
  assert [ ! -s log ]

  mkdir tree
  head -c 2M /dev/zero | tee tree/a >tree/b
  run -0 gcmcrypt encrypt -k key --progress tree/a
  assert_output --regexp '100% of 2\.0 MiB'
  refute_output --partial $'\e'
}
