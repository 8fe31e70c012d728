#!/usr/bin/env bats
# The manual's commands, run as they stand.

load ../helpers/files

# shell_blocks FILE: what its ```sh blocks hold.
shell_blocks() { awk '/^```/ { inside = $0 == "```sh"; next } inside' "$PROJECT/$1"; }

@test "the recipes work" {
  mkdir -p bin photos/2020
  printf '#!/bin/sh\nseq 1000000\n' >bin/pg_dump
  chmod +x bin/pg_dump
  head -c 100K /dev/urandom | tee photos/a.jpg >photos/2020/b.jpg
  cp pass passphrase.txt

  PATH=$PWD/bin:$PATH run -0 bash -e -o pipefail <(shell_blocks docs/recipes.md)
  assert_line "the door code is 4711"
  bin/pg_dump | cmp - rescued.sql
  slice rescued.sql 2M 1M | cmp - middle
  gcmcrypt decrypt -k offline.key <backup/2020/b.jpg.gcm | cmp - photos/a.jpg
  run -3 gcmcrypt verify -k colleague.key backup/a.jpg.gcm
}
