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

# paste_in HEADING: as someone would, with neither -e nor pipefail.
paste_in() { bash -c "$(recipe recipes.md "$1")"; }

@test "a dump that dies is not covered up by the check of yesterday's file" {
  paste_in "Make keys"
  mkdir bin
  gcmcrypt encrypt -R team.pub -o shop.sql.gcm pass
  ln -s "$(type -P false)" bin/pg_dump
  PATH=$PWD/bin:$PATH run -1 paste_in "Encrypt a command's output"
}

@test "nothing is removed for a list that lacks your own key" {
  paste_in "Make keys"
  mkdir photos restored
  cp pass restored/precious
  sed -i '/ my$/d' team.pub
  run -3 paste_in "Encrypt a tree from cron, and resume"
  cmp pass restored/precious
}

@test "the list of a tree's readers leaves out no kind of reader" {
  paste_in "Make keys"
  mkdir backup
  gcmcrypt encrypt -R team.pub --hide-recipients -o backup/a.gcm pass
  gcmcrypt encrypt -k my.key -k key -o backup/b.gcm pass
  run -0 paste_in "Learn what a file is, and who can read it"
  assert_line "hidden recipients"
  assert_line shared
  assert_line "$(gcmcrypt pubkey my.key)"
}

@test "a leaver loses each of their keys, and stays on the list until every file is done" {
  paste_in "Make keys"
  for name in second namesake; do make_pair $name; done
  printf '%s\n' "$(<second.pub) colleague" "$(<namesake.pub) colleague2" >>team.pub
  mkdir backup
  gcmcrypt encrypt -R team.pub -o backup/a.gcm pass
  head -c -1 backup/a.gcm >backup/cut.gcm
  run -4 paste_in "Remove a reader who has left"
  assert_equal "$(grep -c ' colleague$' team.pub)" 2

  rm backup/cut.gcm
  paste_in "Remove a reader who has left"
  assert_equal "$(cut -d ' ' -f 2 team.pub | xargs)" "my offline colleague2"
  for name in colleague second; do run -3 gcmcrypt verify -k $name.key backup/a.gcm; done
  for name in offline namesake; do gcmcrypt verify -k $name.key backup/a.gcm; done
}

@test "no part of a damaged image reaches the disk" {
  cp key my.key
  head -c 1M /dev/zero | gcmcrypt encrypt -k key | head -c -1 >disk.img.gcm
  recipe disks-and-mirrors.md "Image a disk" | sed -n '/gcmcrypt verify/,/sdY/ { s|/dev/sdY|/dev/fd/5|; p }' >script
  run -4 bash script 5>disk
  assert [ ! -s disk ]
}
