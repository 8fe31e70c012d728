#!/usr/bin/env bats
# Changing who can read files.

load ../helpers/files

# `data.gcm` is for me, a reader who has left, and a key kept offline.
make_team() {
  for name in me left offline; do make_pair "$name"; done
  head -c "${1:-100}" /dev/urandom >data
  gcmcrypt encrypt -R me.pub -R left.pub -R offline.pub data
}

@test "a reader is removed from a tree, and the offline key stays" {
  make_team 3000001
  mkdir -p tree/sub
  cp data.gcm tree/one.gcm
  cp data.gcm tree/sub/two.gcm
  run -0 gcmcrypt rekey -k me.key --new-key me.key --new-recipients-file offline.pub --drop "$(<left.pub)" --recursive tree
  assert_output --partial "2 files rekeyed"
  for file in tree/one.gcm tree/sub/two.gcm; do
    gcmcrypt decrypt -k offline.key <"$file" | cmp - data
    refuses 3 "none of the given keys" gcmcrypt verify -k left.key "$file"
    # The old file key must be of no use either.
    run -1 cmp -s <(tail -c 1000 "$file") <(tail -c 1000 data.gcm)
  done
}

@test "a recipient is not dropped by oversight" {
  make_team
  refuses 2 "would lose access: $(<offline.pub)" gcmcrypt rekey -k me.key --new-key key --drop "$(<left.pub)" data.gcm
  refuses 2 "among the new keys" gcmcrypt rekey -k me.key --new-recipient "$(<left.pub)" --drop "$(<left.pub)" data.gcm
  refuses 2 "no new key" gcmcrypt rekey -k me.key data.gcm
  gcmcrypt rekey -k me.key --new-key key --drop "$(<left.pub)" --drop "$(<offline.pub)" data.gcm
  gcmcrypt verify -k key data.gcm
}

@test "armor, mode, owner, mtime and a hidden list are kept, behind a link too" {
  make_pair me
  echo text | gcmcrypt encrypt -R me.pub --hide-recipients -a -o data.gcm
  chmod 640 data.gcm
  ((EUID != 0)) || chown 12345:54321 data.gcm
  touch -d '2001-02-03 04:05:06.789' data.gcm
  ln -s data.gcm link.gcm
  before=$(stat -c '%a %u %g %y' data.gcm)
  gcmcrypt rekey -k me.key --new-key me.key --new-passphrase-file pass "${CHEAP[@]}" link.gcm
  assert_equal "$(stat -c '%a %u %g %y' data.gcm)" "$before"
  assert_equal "$(gcmcrypt inspect --json data.gcm | jq -c '[.armored, .slots[].type]')" '[true,"passphrase","x25519"]'
  assert_equal "$(gcmcrypt decrypt --passphrase-file pass <link.gcm)" text
}

@test "a damaged file, or one with a note around its armor, is left as it is" {
  make_sealed 100000
  flip data.gcm 90000
  refuses 4 "does not verify" gcmcrypt rekey -k key --new-key key data.gcm
  { gcmcrypt encrypt -k key -a <data && echo "Regards"; } >note.gcm
  refuses 2 "text outside the armor" gcmcrypt rekey -k key --new-key key note.gcm
  refuses 2 "text outside the armor" gcmcrypt decrypt -k key --remove note.gcm
}

@test "no plaintext is written anywhere" {
  yes "needle in the data" | head -c 3M | gcmcrypt encrypt -k key -o data.gcm
  traced -s 200 -e trace=write,pwrite64,writev gcmcrypt rekey -k key --new-key key data.gcm
  grep -q pwrite64 ../trace
  run -1 grep needle ../trace
}

@test "a loss that cannot be named gets a warning" {
  make_pair me
  echo text | gcmcrypt encrypt -k key -k me.key -o data.gcm
  run -0 gcmcrypt rekey -k me.key --new-key key --new-key me.key data.gcm
  assert_output ""
  run -0 gcmcrypt rekey -k me.key --new-key me.key data.gcm
  assert_output --partial "a shared key, passphrase or hidden recipient loses access"
}

@test "a file that another program replaces meanwhile is not overwritten" {
  make_sealed 100
  pause_at fsync 1 gcmcrypt rekey -k key --new-key key data.gcm
  echo newer | gcmcrypt encrypt -k key -f -o data.gcm
  resume_to_fail "so it was not replaced"
  assert_equal "$(gcmcrypt decrypt -k key <data.gcm)" newer
}
