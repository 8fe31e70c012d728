#!/usr/bin/env bats
# What `gcmcrypt cbc` says to bad input and bad options, and its output rules.

load ../helpers/common
load ../helpers/cbc

# silent CODE COMMAND...: it fails with that code, and standard output gets nothing.
silent() {
  local status=0
  "${@:2}" >stdout || status=$?
  assert_equal "$status $(wc -c <stdout)" "$1 0"
}

@test "a wrong passphrase or option names the options to try" {
  sample 100 | theirs_with_salt >a.enc
  refused 3 "a.enc: bad padding: the passphrase or an option is wrong" ours decrypt --md sha1 a.enc
  assert_line --regexp "^hint: .*--md.*--kdf legacy"
  refused 3 "bad padding" ours decrypt --bits 128 a.enc
}

@test "each byte of the padding is checked" {
  # shellcheck disable=SC2059
  ending_in() { { head -c $((32 - ${#1} / 4)) /dev/zero | tr '\0' x && printf "$1"; } | theirs_raw -nopad >a.enc; }
  repeated() { for ((i = 0; i < $2; i++)); do printf '\\x%02x' "$1"; done; }
  for count in {1..16}; do
    ending_in "$(repeated "$count" "$count")"
    assert_equal "$(ours_raw decrypt <a.enc | wc -c)" $((32 - count))
    ending_in "$(repeated "$count" $((count - 1)))"
    refused 3 "bad padding: the key or IV is wrong" ours_raw decrypt a.enc
    ending_in "$(repeated 16 $((16 - count)))\\x00$(repeated 16 $((count - 1)))"
    refused 3 "bad padding" ours_raw decrypt a.enc
  done
  for value in 0 17 32 255; do
    ending_in "$(repeated $value 32)"
    refused 3 "bad padding" ours_raw decrypt a.enc
  done
}

@test "a wrong passphrase or a cut writes nothing to standard output, where the end can be seen first" {
  sample 3000000 | theirs_with_salt >large.enc
  silent 3 ours decrypt --md sha1 -o - large.enc
  head -c -1 large.enc >cut.enc
  silent 4 ours decrypt -o - cut.enc
  sample 262143 | theirs_with_salt >small.enc
  silent 3 ours decrypt --md sha1 < <(cat small.enc)
  silent 3 ours decrypt --md sha1 < <(base64 small.enc)
  refused 3 "discard any output" ours decrypt --md sha1 -o /dev/null < <(cat large.enc)
}

@test "--expect-prefix catches the wrong passphrase that the padding lets through" {
  echo '%PDF-1.7 and so on' | theirs_with_salt >a.enc
  echo 'wrong 467' >pass # found by counting from 0
  ours decrypt <a.enc >garbage
  theirs -d <a.enc | cmp - garbage
  refused 3 "does not start with the expected prefix" ours decrypt --expect-prefix 25504446 a.enc
}

@test "a batch in which only some files decrypt warns that those may be garbage" {
  echo '%PDF-1.7 and so on' | theirs_with_salt >a.enc
  echo 'another text' | theirs_with_salt >b.enc
  run -0 ours decrypt a.enc b.enc --output-dir right
  refute_output --partial garbage
  echo 'wrong 467' >pass
  run -3 ours decrypt a.enc b.enc --output-dir wrong
  assert_output --partial "the files that did decrypt are garbage"
}

@test "a passphrase file of which OpenSSL uses next to nothing encrypts no file" {
  echo text >plain
  for line in '\r\n' '\xef\xbb\xbf\r\n' ' \n'; do
    printf %b "$line" >pass
    refused 2 "the passphrase is empty" ours encrypt plain
    theirs -in plain | ours decrypt | cmp - plain
  done
  echo 'correct horse' | iconv -t UTF-16 >pass
  refused 2 "it is UTF-16" ours encrypt plain
  theirs -in plain | ours decrypt 2>warning | cmp - plain
  grep -F "the passphrase is only 3 bytes" warning
  printf '\x81\x82\n\x83\x84' >pass
  run -0 ours encrypt plain
  assert_output --partial "first LF of this binary file, after 2 bytes"
}

@test "--expect-prefix is checked before any byte is written" {
  for size in 0 3000000; do
    { printf %s %PDF && sample $size; } >plain
    theirs -in plain -out a.enc
    ours decrypt --expect-prefix '25 50 44 46' <a.enc | cmp - plain
    silent 3 ours decrypt --expect-prefix 25504447 -o - a.enc
    silent 3 ours decrypt --expect-prefix 25504447 < <(base64 a.enc)
  done
  # The padding is not part of the plaintext.
  printf a | theirs >a.enc
  silent 3 ours decrypt --expect-prefix 610f -o - a.enc
  refused 2 "odd number of hex digits" ours decrypt --expect-prefix 255 a.enc
  refused 2 "not hex" ours decrypt --expect-prefix %PDF a.enc
  refused 2 "is empty" ours decrypt --expect-prefix '' a.enc
}

@test "a file cut anywhere leaves no output" {
  sample 40 | theirs_with_salt >whole
  cut_to() { head -c "$1" whole >a.enc; refused "$2" "$3" ours decrypt a.enc; }
  cut_to 0 4 "it is empty"
  cut_to 5 4 "ends within its header"
  cut_to 15 4 "ends within its header"
  cut_to 16 4 "holds no ciphertext"
  cut_to 17 4 "1 byte is not whole blocks"
  cut_to 48 3 "cut short"
  cut_to 63 4 "47 bytes is not whole blocks"
}

@test "a file of another kind is named" {
  sample 100 | theirs_raw >raw.enc
  refused 4 "does not start with Salted__" ours decrypt raw.enc
  assert_line --regexp "^hint: .*--raw-key-file.*--salt-length 0"
  sample 100 | theirs >salted.enc
  refused 3 "needs a passphrase" ours_raw decrypt salted.enc
  gcmcrypt keygen -o my.key
  echo text | gcmcrypt encrypt -k my.key >gcm.enc
  refused 4 "gcmcrypt decrypt" ours decrypt gcm.enc
}

@test "decrypt never falls back to CBC" {
  echo text | openssl enc -aes-256-cbc -pbkdf2 -pass file:pass >a.gcm
  refused 4 "gcmcrypt cbc decrypt" gcmcrypt decrypt --passphrase-file pass a.gcm
}

@test "bad base64" {
  sample 1000 | theirs -a >text
  sed '3s/./*/5' text >a.enc
  refused 4 "bad base64: character 134 does not belong there" ours decrypt a.enc
  head -c -4 text >a.enc
  refused 4 "the base64 is cut short" ours decrypt a.enc
  cat text text >a.enc
  refused 4 "bad base64" ours decrypt a.enc
  sample 1000 | theirs >a.enc
  refused 4 "bad base64" ours decrypt -a a.enc
}

@test "hex of the wrong length is refused, with what OpenSSL would have used, and no key is shown" {
  echo text >plain
  refused 2 "would have used abc00000000000000000000000000000" gcmcrypt cbc encrypt --raw-key-file raw.key --iv abc plain
  refused 2 "this key fits --bits 256" ours_raw encrypt --bits 128 plain
  echo "${KEY:0:61}" >raw.key
  refused 2 "it has 61 hex digits, and a key of 256 bits needs 64" ours_raw encrypt plain
  assert_output --partial "3 zeros added"
  refute_output --partial "${KEY:8:8}"
  sample 32 >raw.key
  refused 2 "not hex" ours_raw encrypt plain
}

@test "one raw key and IV encrypt one file, and decrypt many" {
  mkdir tree
  echo one >tree/a
  echo two >tree/b
  refused 2 "must not encrypt more than one file" ours_raw encrypt tree/a tree/b --output-dir out
  refused 2 "must not encrypt more than one file" ours_raw encrypt --recursive tree --output-dir out
  theirs_raw <tree/a >a.enc
  theirs_raw <tree/b >b.enc
  ours_raw decrypt a.enc b.enc
  assert_equal "$(cat a b)" $'one\ntwo'
}

@test "options that do not go together" {
  echo text >plain
  refused 2 "no key given" gcmcrypt cbc encrypt plain
  refused 2 "either a passphrase" ours_raw encrypt --passphrase-file pass plain
  refused 2 "either a passphrase" ours encrypt --iv "$IV" plain
  refused 2 "need each other" gcmcrypt cbc encrypt --raw-key-file raw.key plain
  refused 2 "not a raw key" ours_raw encrypt --md md5 plain
  refused 2 "--iter does not go with" ours encrypt --kdf legacy plain
  refused 2 "has 8 bytes" gcmcrypt cbc encrypt --passphrase-file pass --kdf legacy --salt-length 16 plain
  refused 2 "--salt-length" ours encrypt --salt-length 7 plain
  refused 2 "--iter" gcmcrypt cbc encrypt --passphrase-file pass --iter 0 plain
  refused 2 "--bits must be one of" ours encrypt --bits 512 plain
  refused 2 "--md must be one of" ours encrypt --md sha3 plain
  echo >pass
  refused 2 "the passphrase is empty" ours encrypt plain
  : >pass
  refused 2 "holds no passphrase" ours decrypt plain.enc
}

@test "the output rules hold" {
  umask 022
  sample 100 >a
  cp a original
  touch -d 2020-01-02 a
  ours encrypt a
  refused 1 "already exists" ours encrypt a
  refused 2 "never replaced" ours encrypt -f -o pass a
  refused 2 "never replaced" ours_raw encrypt -f -o raw.key a
  refused 2 "never replaced" ours decrypt -f -o a.enc a.enc
  refused 2 "--remove does not go with" ours decrypt --remove a.enc

  cp a.enc first
  ours encrypt --update a
  run -1 cmp -s a.enc first
  ours encrypt -f --remove a
  assert [ ! -e a ]
  ours decrypt a.enc
  cmp a original
  assert_equal "$(stat -c '%a %Y' a)" "600 $(date -d 2020-01-02 +%s)"

  echo newer >a
  refused 1 "it is newer" ours decrypt --update a.enc
  truncate -s -1 a.enc
  refused 4 "not whole blocks" ours decrypt -f a.enc
  assert_equal "$(<a)" newer
}

@test "the help says what this format cannot do" {
  for verb in "" encrypt decrypt; do
    run -0 gcmcrypt cbc ${verb:+"$verb"} --help
    assert_output --regexp "cannot detect tampering.*one wrong passphrase in 256.*--expect-prefix"
  done
}
