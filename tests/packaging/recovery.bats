#!/usr/bin/env bats
# The commands under "Recovery" in docs/backups.md, with the passphrase typed at a terminal.

load ../helpers/files
load ../helpers/static
load ../helpers/guide

setup() {
  needs_static_programs
  enter_scratch
  export GUIDE=$PROJECT/docs/backups.md
  mkdir -p build/static
  cp -r "$STATIC" build/static
  ln -s "$PROJECT"/{packaging,docs} .
  gcmcrypt keygen --pq -o my.key 2>/dev/null
  follow Keys 1 2>/dev/null
  head -c 200K /dev/urandom >data
  gcmcrypt encrypt -q -R readers.pub --sender laptop.key -o home.tar.gcm data
  typing "Make a recovery kit" 2 Confirm
  rm -r ./*.key ./*.pub build packaging docs
}

# typing HEADING N [PROMPT]: runs that block, and types the passphrase when it is asked for, and at any further prompt.
typing() {
  on_terminal assphrase $'correct horse\r' ${3:+"$3" $'correct horse\r'} -- bash -ec "$(guide_block "$1" "$2")"
}

@test "the kit restores a backup, though the medium kept no modes" {
  chmod -x kit/*/gcmcrypt
  typing "Restore on a bare machine" 1
  cmp home.tar data
}

@test "the rescue script restores a backup, and leaves no part of a damaged one under its name" {
  umask 022
  typing "Restore without gcmcrypt" 1
  cmp home.tar data
  assert_equal "$(stat -c %a home.tar)" 600
  rm home.tar
  flip home.tar.gcm 100000
  run -4 typing "Restore without gcmcrypt" 1
  assert [ ! -e home.tar ]
}

@test "a damaged record costs no more than itself" {
  flip home.tar.gcm 100000
  run -4 typing "Save what is left of a damaged file" 1
  assert_equal "$(cmp -l salvaged.tar data | awk '{ print int(($1 - 1) / 16384) }' | uniq | wc -l)" 1
  assert_equal "$(stat -c %s salvaged.tar)" "$(stat -c %s data)"
}
