#!/usr/bin/env bats
# The commands of docs/keys.md, run as they stand.

load ../helpers/readers
load ../helpers/guide

setup() {
  enter_scratch
  unset XDG_CONFIG_HOME
  export GUIDE=$PROJECT/docs/keys.md HOME=$PWD
  make_pair my
  follow "Make keys for a team" 1 2>/dev/null
  echo text | gcmcrypt encrypt -R team.pub -o notes.txt.gcm
}

@test "a team's list has the key that you made earlier" {
  assert_equal "$(head -1 team.pub)" "$(<my.pub) my"
  opens notes.txt.gcm my offline colleague
}

@test "the folder of keys" {
  follow "The folder of keys" 1
  assert_equal "$(<notes.txt)" text
}

@test "lock a key with a passphrase" {
  typed=$'correct horse\r'
  on_terminal assphrase "$typed" Confirm "$typed" locked.key "$typed" -- \
    bash -ec "$(guide_block "Lock a key with a passphrase" 1)"
  assert_equal "$(gcmcrypt pubkey --passphrase-file <(echo correct horse) locked.key)" "$(<my.pub)"
}

@test "a tree moves from another tool's key to the team, and the command can be repeated" {
  openssl rand -hex 32 >secret.hex
  follow "Bring a key from another tool" 1
  mkdir backup
  echo text | gcmcrypt encrypt -k team.key -o backup/a.gcm
  follow "Replace all the readers" 1 1
  opens backup/a.gcm my offline colleague
  shut_out backup/a.gcm team
}

@test "a joiner is added to the files and to the list" {
  make_pair joiner
  mkdir backup
  cp notes.txt.gcm backup
  follow "Add or remove a reader" 1
  opens backup/notes.txt.gcm my offline colleague joiner
  grep -f joiner.pub team.pub
}

@test "a leaver loses each of their keys, and no other reader is lost or gained" {
  make_key second ssh
  make_pair namesake
  printf '%s\n' "$(cut -d ' ' -f 1,2 second.pub) colleague" "$(<namesake.pub) colleague2" >>team.pub
  mkdir backup
  gcmcrypt encrypt -R team.pub -o backup/all.gcm my.pub
  gcmcrypt encrypt -k my.key -o backup/mine.gcm my.pub
  echo "correct horse" >pass
  gcmcrypt encrypt -R team.pub --passphrase-file pass "${CHEAP[@]}" -o backup/passphrase.gcm my.pub
  run -2 follow "Add or remove a reader" 2
  gcmcrypt verify --passphrase-file pass backup/passphrase.gcm

  rm backup/passphrase.gcm
  follow "Add or remove a reader" 2
  for name in colleague second; do shut_out backup/all.gcm $name; done
  opens backup/all.gcm my offline namesake
  shut_out backup/mine.gcm offline
}

@test "keep an archive secret for decades" {
  mkdir -p archive/2020
  echo text | gcmcrypt encrypt -k my.key | tee archive/a.gcm >archive/2020/b.gcm
  follow "Keep an archive secret for decades" 1
  assert_equal "$(gcmcrypt decrypt -k archive.key <archive/2020/b.gcm)" text
  shut_out archive/a.gcm my
}

@test "encrypt to a team's SSH keys" {
  mkdir .ssh
  ssh-keygen -q -t ed25519 -N "correct horse" -f .ssh/id_ed25519
  ssh-keygen -q -t rsa -b 2048 -N "" -f rsa
  make_key other ssh
  cut -d ' ' -f 1,2 other.pub rsa.pub .ssh/id_ed25519.pub >team.keys
  echo text >report.pdf
  run -0 follow "Encrypt to a team's SSH keys" 1
  assert_output --partial "team.keys: line 2"
  opens report.pdf.gcm other
  on_terminal id_ed25519: $'correct horse\r' -- bash -ec "$(guide_block "Encrypt to a team's SSH keys" 2)"
  cmp copy.pdf report.pdf
}

@test "a sender is checked" {
  echo text >report.pdf
  follow Senders 1 2
  cmp checked.pdf report.pdf
  rm checked.pdf
  echo planted | gcmcrypt encrypt -R team.pub -f -o report.pdf.gcm
  run -5 follow Senders 2
  refute [ -e checked.pdf ]
}

@test "restore a tree with one touch of a token" {
  load ../helpers/plugin
  use_plugin
  cp token.key token.identity
  gcmcrypt pubkey offline.key >offline.pub
  mkdir photos
  seq 200 | split -l 1 - photos/
  run -0 follow "Hardware tokens" 1
  assert_output "it works"
  : >"$PLUGIN_LOG"
  follow "Hardware tokens" 2
  diff -r photos restored
  assert_equal "$(grep -c identity-v1 "$PLUGIN_LOG")" 1
  cp offline.pub token.pub
  run -3 follow "Hardware tokens" 1
}
