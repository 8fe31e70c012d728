#!/usr/bin/env bats
# The commands of docs/files.md, run as they stand. git_recipes.bats has those for git and CI.
# shellcheck disable=SC2016 # a file name that looks like shell text

load ../helpers/readers
load ../helpers/guide

setup() {
  enter_scratch
  GUIDE=$PROJECT/docs/keys.md follow "Make keys for a team" 1 2>/dev/null
  export GUIDE=$PROJECT/docs/files.md
  mkdir bin
  PATH=$PWD/bin:$PATH
}

# paste_in HEADING N: as someone would, with neither -e nor pipefail.
paste_in() { bash -c "$(guide_block "$1" "$2")"; }

@test "a first file comes back" {
  rm my.key
  echo text >notes.txt
  follow "Encrypt and decrypt a file" 1
  cmp notes.txt copy.txt
}

@test "a command's output is encrypted, and parts of it come back" {
  printf '#!/bin/sh\nseq 1000000\n' >bin/pg_dump
  chmod +x bin/pg_dump
  follow "Encrypt a command's output" 1
  follow "Take a part of a large file" 1
  pg_dump >dump
  slice dump 2M 1M | cmp - middle
  tail -c 4K dump | cmp - last
  run -0 follow "Learn what a file is, and who can read it" 1
  assert_line --partial "$(gcmcrypt pubkey offline.key) offline"
}

@test "a dump that dies is not covered up by the check of yesterday's file" {
  gcmcrypt encrypt -R team.pub -o shop.sql.gcm team.pub
  ln -s "$(type -P false)" bin/pg_dump
  run -1 paste_in "Encrypt a command's output" 1
}

@test "a tree comes back" {
  mkdir -p photos/2020
  head -c 100K /dev/urandom | tee photos/a.jpg >photos/2020/b.jpg
  follow "Encrypt a tree" 1 2
  diff -r photos restored
  opens backup/2020/b.jpg.gcm offline colleague
  grep "B/s " verify.log
}

@test "files that are encrypted in place keep their modes, and none is removed for a list that lacks your own key" {
  mkdir documents
  install -m 750 team.pub documents/script
  follow "Encrypt files in place" 1
  assert_equal "$(ls documents)" script.gcm
  gcmcrypt decrypt -k my.key --recursive --preserve --remove documents
  assert_equal "$(stat -c %a documents/script)" 750

  sed -i '/ my$/d' team.pub
  run -3 paste_in "Encrypt files in place" 1
  assert_equal "$(ls documents)" script
}

@test "the list of a tree's readers leaves out no kind of reader" {
  mkdir backup
  gcmcrypt keygen --shared -o shared.key
  gcmcrypt encrypt -R team.pub --hide-recipients -o backup/a.gcm team.pub
  gcmcrypt encrypt -k my.key -k shared.key -a -o backup/b.txt team.pub
  run -0 paste_in "Learn what a file is, and who can read it" 2
  assert_line "hidden recipients"
  assert_line shared
  assert_line "$(gcmcrypt pubkey my.key)"
}

@test "a typed secret becomes text, and comes back" {
  run -0 on_terminal "" $'door code\r\x04' -- bash -ec "$(guide_block "Paste a secret into mail or a ticket" 1)"
  assert_equal "$(head -1 message.txt)" "-----BEGIN GCMCRYPT FILE-----"
  assert_equal "$(gcmcrypt decrypt -k colleague.key <message.txt)" "door code"
}

@test "an edit keeps the readers" {
  echo TOKEN=old | gcmcrypt encrypt -R team.pub -o secrets.env.gcm
  VISUAL="sed -i s/old/new/" follow "Edit an encrypted file" 1
  assert_equal "$(gcmcrypt decrypt -k colleague.key <secrets.env.gcm)" TOKEN=new
}

@test "OpenSSL's files are read, written and moved over" {
  heading="OpenSSL's files"
  openssl=(openssl enc -aes-256-cbc -pbkdf2 -pass file:pass.txt)
  echo "correct horse" >pass.txt
  mkdir exports
  echo %PDF-1.7 >exports/a.pdf
  "${openssl[@]}" -in exports/a.pdf -out report.pdf.enc
  follow "$heading" 1 2
  cmp report.pdf exports/a.pdf
  "${openssl[@]}" -d -in outbox/a.pdf.enc | cmp - exports/a.pdf
  gcmcrypt decrypt -k my.key <report.pdf.gcm | cmp - exports/a.pdf

  rm report.pdf.gcm
  echo wrong >pass.txt
  run -1 paste_in "$heading" 2
  refute [ -e report.pdf.gcm ]
}

@test "a tree of age files moves over for all its readers, and only what is the same is deleted" {
  heading="Convert a tree of age files"
  for name in age other; do
    age-keygen -o $name.key 2>/dev/null
    age-keygen -y $name.key
  done >recipients.txt
  mkdir -p archive/2020
  head -c 200K /dev/urandom >data
  awkward=$'archive/2020/-it\'s $(here)\n*'
  age -R recipients.txt -o "$awkward.age" data
  age -R recipients.txt -o archive/empty.age /dev/null
  age -R recipients.txt -o archive/taken.age data
  echo unrelated | gcmcrypt encrypt -k age.key -o archive/taken.gcm
  age -R recipients.txt data | head -c 100K >archive/cut.age

  run -1 paste_in "$heading" 1
  assert_equal "$(find archive -name '*.age' -printf .)" ....
  refute [ -e archive/cut.gcm ]
  gcmcrypt decrypt -k other.key <"$awkward.gcm" | cmp - data

  run -1 paste_in "$heading" 2
  assert_line "kept archive/taken.age"
  assert_equal "$(find archive -name '*.age' | sort | xargs)" "archive/cut.age archive/taken.age"
  rm archive/{cut.age,taken.*}
  paste_in "$heading" 2
}

@test "another tool's file is named as such, whatever it is called" {
  age-keygen -o age.key 2>/dev/null
  echo text | age -e -i age.key -o binary.age
  echo text | age -e -a -i age.key -o armored.txt
  echo text >plain.txt
  for words in "-o out binary.age" binary.age armored.txt "--output-dir . binary.age"; do
    # shellcheck disable=SC2086
    refuses 4 "--exec -- age -d" gcmcrypt decrypt -k age.key $words
  done
  refuses 2 "its name is not NAME.gcm" gcmcrypt decrypt -k age.key plain.txt
}
