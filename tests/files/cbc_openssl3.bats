#!/usr/bin/env bats
# OpenSSL 3's -S, -md sha384 and -A.
# shellcheck disable=SC2094 # plain is only read

load ../helpers/common
load ../helpers/cbc

SALT=0123456789abcdef

@test "--salt writes and reads the very bytes of -S" {
  sample 1000 >plain
  theirs -S "$SALT" <plain >theirs.enc
  ours encrypt --salt "$SALT" <plain | cmp - theirs.enc
  ours decrypt --salt "$SALT" <theirs.enc | cmp - plain
  theirs -S "$SALT" -a <plain | ours decrypt --salt "$SALT" | cmp - plain
  refused 4 "-S, --salt" ours decrypt theirs.enc
  theirs <plain >salted.enc
  refused 3 "leave out" ours decrypt --salt "$SALT" salted.enc
}

@test "--salt takes whole hex, and one file" {
  touch a b
  refused 2 "openssl would have used 0123000000000000" ours decrypt --salt 0123 a
  refused 2 "one --salt must not encrypt more than one file" ours encrypt --salt "$SALT" a b
  refused 2 "not a raw key" ours_raw encrypt --salt "$SALT" a
}

@test "--md sha384 matches, with both derivations and a passphrase longer than its block" {
  sample 1000 >plain
  for length in 10 128 129; do
    head -c "$length" /dev/zero | tr '\0' x >pass
    theirs -md sha384 <plain | ours decrypt --md sha384 | cmp - plain
    ours encrypt --md sha384 <plain | theirs -d -md sha384 | cmp - plain
    openssl enc -aes-256-cbc -pass file:pass -md sha384 <plain 2>/dev/null |
      gcmcrypt cbc decrypt --passphrase-file pass --kdf legacy --md sha384 | cmp - plain
  done
}

@test "--one-line writes the very bytes of -a -A" {
  for size in 0 47 100000; do
    sample "$size" >plain
    ours_raw encrypt --one-line <plain | cmp - <(theirs_raw -a -A <plain)
    ours encrypt --one-line <plain | theirs -d -a -A | cmp - plain
    theirs -a -A <plain | ours decrypt --one-line | cmp - plain
  done
}
