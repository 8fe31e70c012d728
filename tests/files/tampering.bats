#!/usr/bin/env bats
# Input that is not what was written: its exit code, its message, and that nothing unverified gets out.

load ../helpers/files

# refuses_bad CODE MESSAGE: bad.gcm leaves no file, and through a pipe gives only a prefix of the data.
refuses_bad() {
  refuses "$1" "$2" gcmcrypt decrypt -k key -j 4 bad.gcm
  refuses "$1" "$2" gcmcrypt verify -k key bad.gcm
  for way in 'gcmcrypt decrypt -k key -j 4 <bad.gcm' 'cat bad.gcm | gcmcrypt decrypt -k key'; do
    run "-$1" bash -c "$way >../released"
    cmp -n "$(stat -c %s ../released)" ../released data
  done
}

record() { slice data.gcm $((START + $1 * RECORD)) "$RECORD"; }

@test "a wrong key is exit 3" {
  make_sealed 100
  gcmcrypt keygen --shared -o other
  make_pair alice
  refuses 3 "none of the given keys" gcmcrypt decrypt -k other -k alice.key -o out data.gcm
  refuses 3 "has no passphrase" gcmcrypt decrypt --passphrase-file pass -o out data.gcm
}

@test "a changed bit is noticed in each field" {
  make_sealed 40000
  while read -r offset code message; do
    cp data.gcm bad.gcm
    flip bad.gcm "$offset"
    refuses_bad "$code" "$message"
  done <<END
0 4 first bytes were changed
8 4 format version 0
10 4 claims 0 slots
11 3 none of the given keys
13 4 wrong length
20 3 none of the given keys
93 3 none of the given keys
94 4 the header, up to byte 150
149 4 the header, up to byte 150
150 4 the record at byte 150 does
16549 4 the record at byte 150 does
16550 4 the record at byte 16550 does
40197 4 the last record at byte 32950
END
}

@test "a change in another reader's slot is noticed" {
  make_pair alice
  echo text >data
  gcmcrypt encrypt -k key -k alice.key -o bad.gcm data
  flip bad.gcm 120
  refuses_bad 4 "the header"
}

@test "a cut is noticed wherever it falls" {
  make_sealed $((2 * CHUNK))
  for size in 1 8 11 14 93 149 150 165 166 $((START + RECORD)) $((START + RECORD + 100)) $((START + 2 * RECORD)) \
    $((START + 2 * RECORD + 15)); do
    head -c "$size" data.gcm >bad.gcm
    refuses_bad 4 truncated
  done
  : >bad.gcm
  refuses_bad 4 empty
}

@test "added bytes are noticed" {
  for size in 0 100 $((CHUNK - 1)) "$CHUNK"; do
    make_sealed "$size"
    for extra in 1 "$RECORD"; do
      { cat data.gcm && head -c "$extra" /dev/zero; } >bad.gcm
      refuses_bad 4 "does not verify"
    done
  done
  cat data.gcm data.gcm >bad.gcm
  refuses_bad 4 "does not verify"
}

@test "records that are swapped, repeated, dropped or borrowed are noticed" {
  make_sealed $((3 * CHUNK + 5))
  for order in "1 0 2 3" "0 0 1 2 3" "0 2 3" "0 1 3" "3"; do
    { head -c "$START" data.gcm && for number in $order; do record "$number"; done; } >bad.gcm
    refuses_bad 4 "does not verify"
  done
  { gcmcrypt encrypt -k key <data | head -c $((START + RECORD)) && record 1 && record 2 && record 3; } >bad.gcm
  refuses_bad 4 "record at byte 16550"
}

@test "among threads, the first damage is the one reported, and nothing after it is released" {
  make_sealed 12M
  cp data.gcm bad.gcm
  for number in 300 320 700; do flip bad.gcm $((START + number * RECORD + 9)); done
  refuses_bad 4 "record at byte $((START + 300 * RECORD)) "
  assert [ "$(stat -c %s ../released)" -le $((300 * CHUNK)) ]
}

@test "other tools' files are named" {
  echo text >data
  age-keygen -o age.key 2>/dev/null
  age -e -i age.key -o bad.gcm data
  refuses_bad 4 "an age file"
  age -e -a -i age.key data >bad.gcm
  refuses_bad 4 "an age file"
  for form in -e -a; do
    openssl enc -aes-256-cbc -pbkdf2 "$form" -pass file:pass -in data -out bad.gcm
    refuses_bad 4 "gcmcrypt cbc decrypt"
  done
  mkdir -m 700 ../gnupg
  for form in --no-armor --armor; do
    gpg --homedir ../gnupg --batch --quiet --no-autostart --s2k-count 65536 --pinentry-mode loopback --passphrase-file pass "$form" -c <data >bad.gcm
    refuses_bad 4 "a gpg"
  done
  refuses 4 "not a gcmcrypt file" gcmcrypt verify -k key data
  refuses 4 "not a gcmcrypt file" gcmcrypt verify -k key /dev/zero
}

@test "a file mangled in transit is named as such" {
  make_sealed 100
  for mangle in 's/\r$//' 's/$/\r/' 's/\x89/\x09/' 's/\x89/\xef\xbf\xbd/'; do
    LC_ALL=C sed "$mangle" data.gcm >bad.gcm
    refuses_bad 4 "text-mode transfer"
  done
  iconv -f CP437 -t UTF-16 data.gcm >bad.gcm
  refuses_bad 4 PowerShell
}

@test "a key or passphrase that meets a damaged slot is told that it may be damage" {
  gcmcrypt encrypt -k key --passphrase-file pass "${CHEAP[@]}" -o bad.gcm pass
  flip bad.gcm 60
  flip bad.gcm 180
  refuses 3 "or its header is damaged" gcmcrypt verify -k key bad.gcm
  refuses 3 "or its header is damaged" gcmcrypt verify --passphrase-file pass bad.gcm
}

@test "inspect with a key verifies the last record, of a file, a pipe or armor" {
  make_sealed $((2 * CHUNK + 100))
  armored() { echo "-----BEGIN GCMCRYPT FILE-----" && base64 "$1" && echo "-----END GCMCRYPT FILE-----"; }
  for form in cat armored; do
    assert_equal "$($form data.gcm | gcmcrypt inspect -k key --json | jq .data_size)" $((2 * CHUNK + 100))
  done
  for size in $((START + RECORD)) $((START + RECORD + 100)) $((START + 2 * RECORD + 115)); do
    head -c "$size" data.gcm >bad.gcm
    refuses 4 truncated gcmcrypt inspect -k key bad.gcm
    for form in cat armored; do refuses 4 truncated gcmcrypt inspect -k key < <($form bad.gcm); done
  done
}

@test "--salvage goes on past a damaged commitment if records verify, and exits 4" {
  for size in 0 100 $((2 * CHUNK + 100)); do
    make_sealed "$size"
    flip data.gcm $((START - 1))
    refuses 4 "the header" gcmcrypt verify -k key data.gcm
    run -4 gcmcrypt decrypt -k key --salvage -f -o rescued data.gcm
    assert_output --partial commitment
    cmp rescued data
  done
  flip data.gcm "$START"
  run -4 sh -c 'cat data.gcm | gcmcrypt decrypt -k key --salvage >rescued'
  assert_output --partial "lost $CHUNK bytes of data at offset 0"
  cmp -i "$CHUNK" rescued data
  flip data.gcm $((START - 40))
  run -4 sh -c 'gcmcrypt decrypt -k key --salvage data.gcm >rescued'
  assert_output --partial "no record verifies"
  assert [ ! -s rescued ]
}
