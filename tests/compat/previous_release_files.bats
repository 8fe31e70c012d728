#!/usr/bin/env bats
# Files and keys go both ways between the previous release and today's programs.

load ../helpers/files

# both_ways FUNCTION: calls it with a writer and a reader.
both_ways() {
  needs_previous_release
  head -c 100000 /dev/urandom >data
  "$1" "$OLD/gcmcrypt" gcmcrypt
  rm -f -- *.key *.gcm
  "$1" gcmcrypt "$OLD/gcmcrypt"
}

@test "keys and files of every kind" {
  trade() {
    "$1" keygen -o pair.key 2>/dev/null
    "$1" keygen --pq -o pq.key 2>/dev/null
    "$1" keygen --shared -o shared.key
    "$1" encrypt --passphrase-file pass "${CHEAP[@]}" -a -o locked.key pair.key
    assert_equal "$("$2" pubkey locked.key --passphrase-file pass)" "$("$1" pubkey pair.key)"
    for options in -q -a --hide-recipients; do
      "$1" encrypt "$options" -k pair.key -k pq.key -k shared.key --passphrase-file pass "${CHEAP[@]}" <data >data.gcm
      for opener in -kpair.key -kpq.key -kshared.key --passphrase-file=pass; do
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

@test "a sender's proof holds, and a file opens with none but its readers' keys" {
  prove() {
    for name in classical sender; do "$1" keygen -o "$name.key" 2>/dev/null; done
    "$1" keygen --pq -o pq.key 2>/dev/null
    "$1" encrypt -q -k pq.key -k classical.key --sender sender.key <data >mixed.gcm
    for key in classical.key pq.key; do
      "$2" decrypt -k "$key" --from "$("$2" pubkey sender.key)" --trust-readers <mixed.gcm | cmp - data
    done
    "$1" encrypt -k pq.key <data >pq.gcm
    run -3 "$2" verify -k classical.key pq.gcm
  }
  both_ways prove
}
