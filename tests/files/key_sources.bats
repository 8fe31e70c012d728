#!/usr/bin/env bats
# Keys and passphrases from variables and descriptors, and what children inherit of them.

load ../helpers/files

# from_socket FILE COMMAND...: its standard input and descriptor 5 are a socket that holds FILE.
from_socket() {
  python3 -c '
import os, socket, sys
ours, theirs = socket.socketpair()
ours.sendall(open(sys.argv[1], "rb").read())
ours.close()
os.dup2(theirs.fileno(), 0)
os.dup2(0, 5)
os.execvp(sys.argv[2], sys.argv[2:])' "$@"
}

@test "-i and --key-env give keys as -k does, plain or locked" {
  make_pair me
  gcmcrypt encrypt --passphrase-file pass "${CHEAP[@]}" -a -o locked.key me.key
  echo text | ONE=$(<key) TWO=$(<me.key) gcmcrypt encrypt --key-env ONE --key-env TWO >data.gcm
  assert_equal "$(gcmcrypt decrypt -i key <data.gcm)" text
  assert_equal "$(gcmcrypt decrypt --identity me.key <data.gcm)" text
  assert_equal "$(KEY=$(<locked.key) gcmcrypt decrypt --key-env KEY --passphrase-file pass <data.gcm)" text
  KEY=$(<key) gcmcrypt rekey -k me.key --new-key-env KEY data.gcm
  gcmcrypt verify -k key data.gcm
}

@test "--key-env names what is wrong, and never shows a key" {
  make_sealed 10
  refuses 2 "no environment variable" gcmcrypt verify --key-env "$(<key)" data.gcm
  refute_output --partial "$(cut -c 20-40 key)"
  refuses 2 "\$KEY: there is no key" env KEY= gcmcrypt verify --key-env KEY data.gcm
  refuses 2 "\$KEY: line 1: the key is mistyped" env KEY="$(head -c 50 key)" gcmcrypt verify --key-env KEY data.gcm
}

@test "a command inherits the passphrase's variable, and never the key's" {
  KEY=$(<key) KEYS=other PASS=horse gcmcrypt encrypt --key-env KEY --passphrase-env PASS "${CHEAP[@]}" \
    -o env.gcm --exec -- env
  run -0 gcmcrypt decrypt -k key -o - env.gcm
  assert_line PASS=horse
  assert_line KEYS=other
  refute_output --partial GCM-SHARED-KEY
}

@test "a descriptor's names work for keys and passphrases wherever - does" {
  make_pair me
  echo text | gcmcrypt encrypt -k key --passphrase-file pass "${CHEAP[@]}" >data.gcm
  for name in - /dev/stdin /dev/fd/0 /dev/fd/5 /proc/self/fd/5; do
    from_socket key gcmcrypt verify -k "$name" data.gcm
    from_socket pass gcmcrypt verify --passphrase-file "$name" data.gcm
    assert_equal "$(from_socket me.key gcmcrypt pubkey "$name")" "$(<me.pub)"
    from_socket me.pub gcmcrypt encrypt -R "$name" -o - pass | gcmcrypt verify -k me.key
    refuses 2 "both the keys and the data" from_socket key gcmcrypt encrypt -k "$name" -o out
  done
  refuses 2 "cannot open" gcmcrypt verify -k /dev/fd/77 data.gcm
}

@test "a key file on a descriptor serves one command after another" {
  make_sealed 10
  {
    gcmcrypt verify -k /dev/fd/5 data.gcm
    gcmcrypt verify -k /dev/fd/5 data.gcm
  } 5<key
}
