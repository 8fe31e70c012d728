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
  GUIDE=$PROJECT/docs/keys.md follow "Make keys for a team" 1 2>/dev/null
  follow Keys 1 2>/dev/null
  head -c 200K /dev/urandom >data
  gcmcrypt encrypt -q -R readers.pub --sender laptop.key -o home.tar.gcm data
}

# Only the kit and the backup are left.
make_kit() {
  typing "Make a recovery kit" 2 Confirm
  rm -r ./*.key ./*.pub build packaging docs
}

# typing HEADING N [PROMPT]: runs that block, and types the passphrase when it is asked for, and at any further prompt.
typing() {
  on_terminal assphrase $'correct horse\r' ${3:+"$3" $'correct horse\r'} -- bash -c "$(guide_block "$1" "$2")"
}

@test "the kit restores a backup, though the medium kept no modes" {
  make_kit
  chmod -x kit/*/gcmcrypt
  typing "Restore on a bare machine" 1
  cmp home.tar data
}

@test "the rescue script restores a backup, and leaves no part of a damaged one under its name" {
  make_kit
  umask 022
  typing "Restore without gcmcrypt" 1
  cmp home.tar data
  assert_equal "$(stat -c %a home.tar)" 600
  rm home.tar
  flip home.tar.gcm 100000
  run -4 typing "Restore without gcmcrypt" 1
  assert [ ! -e home.tar ]
}

@test "a key that is locked already is not locked again" {
  gcmcrypt encrypt --passphrase-file <(echo correct horse) "${CHEAP[@]}" -a -o locked my.key
  mv locked my.key
  follow "Make a recovery kit" 2
  for heading in "Restore on a bare machine" "Restore without gcmcrypt"; do
    typing "$heading" 1
    cmp home.tar data
    rm home.tar
  done
}

@test "a damaged record costs no more than the files that lie in it" {
  mkdir home
  for name in {10..49}; do head -c 3584 /dev/urandom >"home/$name"; done
  # With its header, each file takes a quarter of a record.
  tar --create home/* | gcmcrypt encrypt -R readers.pub -f -o home.tar.gcm
  make_kit
  flip home.tar.gcm 60000
  typing "Save what is left of a damaged file" 1
  run -1 diff -r home salvaged/files/home
  assert_output "$(printf 'Only in home: %s\n' 22 23 24 25)"
}

@test "salvage loses no file to a namesake in an archive that the backup held" {
  mkdir home
  echo old >home/a
  head -c 40000 /dev/urandom >home/b
  tar --create -f home/z.tar home/b home/a
  echo current >home/a
  tar --create --sort=name home | gcmcrypt encrypt -R readers.pub -f -o home.tar.gcm
  make_kit
  flip home.tar.gcm 46000
  run typing "Save what is left of a damaged file" 1
  assert_equal "$(cat salvaged/files/home/a*)" $'old\ncurrent'
}
