#!/usr/bin/env bats
# Post-quantum and SSH keys, wherever a key works.

load ../helpers/readers

@test "every kind of key works in every option" {
  make_pair old
  echo text >data
  for kind in pq ssh age-pq; do
    make_key $kind $kind
    gcmcrypt encrypt --passphrase-file pass "${CHEAP[@]}" -o locked.key -f $kind.key
    for writing in "-k $kind.key" "-R $kind.pub" "-k locked.key --passphrase-file pass"; do
      # shellcheck disable=SC2086 # several words
      assert_equal "$(gcmcrypt encrypt $writing <data | gcmcrypt decrypt -i $kind.key)" text
    done
    gcmcrypt encrypt -r "$(<$kind.pub)" -f data
    gcmcrypt verify -k locked.key --passphrase-file pass data.gcm
    KEY=$(<$kind.key) gcmcrypt verify --key-env KEY data.gcm
    assert_equal "$(gcmcrypt inspect -k $kind.key --json data.gcm | jq -r '.recipients[]')" "$(gcmcrypt pubkey $kind.key)"

    for change in "--new-key $kind.key" "--new-recipient $(<$kind.pub)" "--new-recipients-file $kind.pub" \
      "--add $(<$kind.pub)" "--add-file $kind.pub"; do
      gcmcrypt encrypt -k old.key -f data
      gcmcrypt rekey -k old.key "${change%% *}" "${change#* }" data.gcm
      opens data.gcm $kind
    done
    gcmcrypt rekey -k old.key --drop "$(<$kind.pub)" data.gcm
    shut_out data.gcm $kind
  done
}

@test "keygen --pq makes a post-quantum key, plain or locked" {
  run -0 gcmcrypt keygen --pq -o my.key
  assert_output "Public key: $(gcmcrypt pubkey my.key)"
  assert_regex "$(<my.key)" $'^# public key: gcm1pq1[a-z0-9]+\nGCM-SECRET-KEY-PQ-1[A-Z0-9]{58}$'
  run -0 gcmcrypt keygen --pq --passphrase-file pass "${CHEAP[@]}" -o locked.key
  assert_output "Public key: $(gcmcrypt pubkey --passphrase-file pass locked.key)"
  refuses 2 "either --pq or --shared" gcmcrypt keygen --pq --shared -o both.key
}

@test "a key that age 1.3 has just made is the same key here" {
  age-keygen -pq -o age.key 2>/dev/null || skip "age-keygen is older than 1.3"
  assert_equal "$(echo text | gcmcrypt encrypt -r "$(age-keygen -y age.key)" | gcmcrypt decrypt -k age.key)" text
}

@test "inspect says whether a file is post-quantum, and a mix draws one warning" {
  make_key pq pq
  make_key ssh ssh
  mkdir tree
  touch tree/{a,b}
  run -0 gcmcrypt encrypt -R pq.pub -k key --recursive tree
  refute_output --partial warning
  assert_equal "$(gcmcrypt inspect --json tree/a.gcm | jq .post_quantum)" true
  assert_equal "$(slot_types tree/a.gcm)" "shared xwing reader"
  run -0 gcmcrypt rekey -k key --add-file ssh.pub --recursive tree
  assert_equal "$(grep -c 'warning: post-quantum keys are mixed' <<<"$output")" 1
  assert_equal "$(gcmcrypt inspect --json tree/a.gcm | jq .post_quantum)" false
  run -0 gcmcrypt encrypt -R pq.pub -R ssh.pub -f --recursive tree
  assert_equal "$(grep -c 'warning: post-quantum keys are mixed' <<<"$output")" 1
}

@test "an SSH key's passphrase comes from any option or the terminal, and opens no file" {
  ssh-keygen -q -t ed25519 -N "correct horse" -f id
  echo wrong >wrong
  echo text | gcmcrypt encrypt -k id --passphrase-file pass >data.gcm
  assert_equal "$(slot_types data.gcm)" "x25519 recipients"
  before=$(cksum id)
  gcmcrypt verify -k id --passphrase-fd 5 data.gcm 5<pass
  DISPLAY=:0 SSH_ASKPASS=false SSH_ASKPASS_REQUIRE=force PASS="correct horse" gcmcrypt verify -k id --passphrase-env PASS data.gcm
  run -0 on_terminal "key file id" $'correct horse\r' -- gcmcrypt decrypt -k id -o - data.gcm
  assert_line $'text\r'
  refute_output --partial horse
  assert_equal "$(cksum id)" "$before"

  sed 's/$/\r/' id | iconv -t UTF-16 >saved
  gcmcrypt verify -k saved --passphrase-file pass data.gcm
  refuses 3 "id: wrong passphrase" gcmcrypt verify -k id --passphrase-file wrong data.gcm
  refuses 2 "no terminal" setsid -w gcmcrypt verify -k id data.gcm
}

@test "ssh-keygen is given no secret in its arguments or variables, and may be missing or fail" {
  ssh-keygen -q -t ed25519 -N "correct horse" -f id
  echo text | gcmcrypt encrypt -R id.pub >data.gcm
  mkdir bin
  ln -s "$(command -v env)" "$(command -v gcmcrypt)" bin
  refuses 2 "ssh-keygen is not installed" env PATH="$PWD/bin" gcmcrypt verify -k id --passphrase-file pass data.gcm

  printf '#!/bin/sh\n{ echo "$@"; env; } >../seen\necho "no entropy" >&2\nexit 255\n' >bin/ssh-keygen
  chmod +x bin/ssh-keygen
  refuses 2 "exited with status 255" env PATH="$PWD/bin" PASS="correct horse" KEY="$(<id)" \
    gcmcrypt verify --key-env KEY --passphrase-env PASS data.gcm
  assert_line "hint: no entropy"
  grep -q '^PATH=' ../seen
  run -1 grep -e horse -e OPENSSH ../seen
  PATH=bin:$PATH gcmcrypt verify -k id --passphrase-file pass data.gcm
}

@test "an SSH private key that is given in place of a name is not shown" {
  make_key me ssh
  echo text | gcmcrypt encrypt -R me.pub >data.gcm
  refuses 2 "a key was given where the name" gcmcrypt verify -k "$(<me.key)" data.gcm
  for option in -k -r -R --from --passphrase-file --key-env --range --; do
    run ! gcmcrypt decrypt -k me.key "$option" "$(<me.key)" </dev/null
    refute_output --partial "$(sed -n 4p me.key | cut -c 1-20)"
  done
}

@test "an SSH key behind a word that is no option of sshd's is refused, not used" {
  for name in me former; do make_key $name ssh; done
  for word in // ';' REVOKED old: @revoked restricted; do
    { cat me.pub && echo "$word $(<former.pub)"; } >list
    refuses 2 "list: line 2: a key stands after other text" gcmcrypt encrypt -R list pass
  done
}

@test "other types of SSH key are passed over in a list, and refused alone, by name" {
  make_key me ssh
  ssh-keygen -q -t rsa -b 2048 -N "" -f rsa
  { cat rsa.pub && echo "no-pty,command=\"echo a b\" $(<me.pub)"; } >authorized_keys
  run -0 gcmcrypt encrypt -R authorized_keys pass
  assert_output --regexp 'warning: authorized_keys: line 1: .*ssh-rsa'
  opens pass.gcm me
  refuses 2 ssh-rsa gcmcrypt encrypt -R rsa.pub -o out pass
  refuses 2 ssh-rsa gcmcrypt encrypt -r "$(<rsa.pub)" -o out pass
  refuses 2 ssh-rsa gcmcrypt verify -k rsa pass.gcm
}

@test "a file in place of a public key points to the option for files" {
  make_pair me
  make_sealed 10
  refuses 2 "with -R" gcmcrypt encrypt -r me.pub -o out data
  refuses 2 "with --add-file" gcmcrypt rekey -k key --add me.pub data.gcm
  refuses 2 "with --new-recipients-file" gcmcrypt rekey -k key --new-recipient me.pub data.gcm
  refuses 2 "with --from-file" gcmcrypt verify -k key --from me.pub data.gcm
}

@test "inspect -R shows the list's names, as text" {
  make_pair me
  make_key you ssh
  { printf '%s Me \e[2J"Myself"\n' "$(<me.pub)" && cat you.pub; } >team.pub
  gcmcrypt encrypt -R team.pub pass
  run -0 gcmcrypt inspect -k me.key -R team.pub pass.gcm
  assert_line "  recipient:  $(gcmcrypt pubkey you.key) you@host"
  refute_output --partial $'\e'
  assert_equal "$(gcmcrypt inspect -k me.key -R team.pub --json pass.gcm | jq -r '.names[.recipients[0]]')" $'Me \e[2J"Myself"'
}
