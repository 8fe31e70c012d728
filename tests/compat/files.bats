#!/usr/bin/env bats
# Files and keys go both ways between release 1.0.0 and today's programs.

load ../helpers/files

setup_file() {
  OLD=$("$PROJECT/tests/compat/build-1.0.0")/bin/gcmcrypt || (($? == 77))
  export OLD
}

# both_ways FUNCTION: calls it with a writer and a reader.
both_ways() {
  [[ -x $OLD ]] || skip "release 1.0.0 is not in this checkout's history"
  head -c 100000 /dev/urandom >data
  "$1" "$OLD" gcmcrypt
  rm -f -- *.key *.gcm
  "$1" gcmcrypt "$OLD"
}

@test "keys and files of every old kind" {
  trade() {
    "$1" keygen -o pair.key 2>/dev/null
    "$1" keygen --shared -o shared.key
    "$1" encrypt --passphrase-file pass "${CHEAP[@]}" -a -o locked.key pair.key
    assert_equal "$("$2" pubkey locked.key --passphrase-file pass)" "$("$1" pubkey pair.key)"
    for options in -q -a --hide-recipients; do
      "$1" encrypt "$options" -k pair.key -k shared.key --passphrase-file pass "${CHEAP[@]}" <data >data.gcm
      for opener in -kpair.key -kshared.key --passphrase-file=pass; do
        "$2" decrypt "$opener" <data.gcm | cmp - data
      done
    done
  }
  both_ways trade
}

@test "a file that was replaced, and so has filler, opens and can be rekeyed" {
  replace() {
    "$1" keygen -o pair.key 2>/dev/null
    "$1" encrypt -k key data
    "$1" rekey -q -k key --new-key key data.gcm
    "$2" decrypt -k key --range 70000:10 data.gcm | cmp - <(slice data 70000 10)
    "$2" rekey -q -k key --new-key pair.key data.gcm
    "$1" decrypt -k pair.key <data.gcm | cmp - data
  }
  both_ways replace
}

@test "1.0.0 opens a file with new kinds of slot by an old key, and no other" {
  [[ -x $OLD ]] || skip "release 1.0.0 is not in this checkout's history"
  make_pair classical
  gcmcrypt keygen --pq -o pq.key 2>/dev/null
  gcmcrypt encrypt -q -k pq.key -k classical.key --sender classical.key <pass >mixed.gcm
  "$OLD" decrypt -k classical.key <mixed.gcm | cmp - pass
  gcmcrypt encrypt -k pq.key <pass >pq.gcm
  run -3 "$OLD" verify -k classical.key pq.gcm
}
