# shellcheck shell=bash
# What the tests of `gcmcrypt cbc` share.

KEY=000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f
IV=a0a1a2a3a4a5a6a7a8a9aaabacadaeaf

setup() {
  enter_scratch
  set -o pipefail
  umask 077
  echo 'correct horse' >pass
  echo "$KEY" >raw.key
}

# sample SIZE [SEED]: the same bytes in every run.
sample() { head -c "$1" /dev/zero | openssl enc -aes-128-ctr -K "$(printf %032x "${2:-0}")" -iv "$IV"; }

# Each program with a passphrase and a cheap derivation, and with the raw key.
ours() { gcmcrypt cbc "$1" --passphrase-file pass --iter 2 "${@:2}"; }
theirs() { openssl enc -aes-256-cbc -pass file:pass -iter 2 "$@"; }
ours_raw() { gcmcrypt cbc "$1" --raw-key-file raw.key --iv "$IV" "${@:2}"; }
theirs_raw() { openssl enc -aes-256-cbc -K "$KEY" -iv "$IV" "$@"; }

# What OpenSSL writes for a fixed salt, so that a wrong key gives the same garbage in every run.
theirs_with_salt() {
  local IFS=' ' key
  key=$(theirs -S 3132333435363738 -P | sed -n 's/^key=/-K /p; s/^iv =/-iv /p' | xargs)
  printf Salted__12345678
  # shellcheck disable=SC2086
  openssl enc -aes-256-cbc $key
}

# refused CODE TEXT COMMAND...: it fails with that code and message, and changes no name in the directory.
refused() {
  local before
  before=$(ls -A)
  run "-$1" "${@:3}"
  assert_output --partial -- "$2"
  assert_equal "$(ls -A)" "$before"
}
