#!/usr/bin/env bats
# Many files in one run.

load ../helpers/files

make_tree() {
  mkdir -p tree/a/b tree/empty
  for name in one a/two a/b/three a/b/old.gcm; do echo "$name" >"tree/$name"; done
  head -c 3M /dev/urandom >tree/a/large
  : >tree/nothing
}

@test "a tree goes to another directory and back" {
  make_tree
  run -0 gcmcrypt encrypt -k key -j 4 --recursive tree --output-dir backup/sealed
  assert_output "gcmcrypt: 6 files encrypted, 0 failed"
  assert [ -f backup/sealed/a/b/three.gcm -a -f backup/sealed/a/b/old.gcm.gcm ]
  echo "not ours" >backup/sealed/README
  gcmcrypt verify -k key --recursive backup
  run -0 gcmcrypt decrypt -k key -q --recursive backup/sealed/ --output-dir restored
  assert_output ""
  diff -r tree restored
}

@test "a tree is converted in place with --remove, and back" {
  make_tree
  rm tree/a/b/old.gcm
  cp -a tree original
  gcmcrypt encrypt -k key --recursive --remove tree
  assert_equal "$(find tree -type f ! -name '*.gcm')" ""
  run -0 gcmcrypt encrypt -k key --recursive --remove tree
  assert_output --partial "0 files encrypted"
  gcmcrypt decrypt -k key --recursive --remove tree
  diff -r tree original
}

@test "--update resumes: it redoes exactly what is missing, changed or cut" {
  make_tree
  update=(gcmcrypt encrypt -k key --recursive --update tree --output-dir sealed)
  "${update[@]}"
  before=$(snapshot)
  run -0 "${update[@]}"
  assert_output --partial "0 files encrypted, 6 up to date"
  assert_equal "$(snapshot)" "$before"

  rm sealed/one.gcm
  touch -d 2001-01-01 sealed/a/two.gcm
  echo longer >>tree/a/b/three
  touch -r sealed/a/b/three.gcm tree/a/b/three
  truncate -s 100 sealed/a/large.gcm
  touch -r tree/a/large sealed/a/large.gcm
  run -0 "${update[@]}"
  assert_output --partial "4 files encrypted, 2 up to date"
  gcmcrypt decrypt -k key --recursive sealed --output-dir restored
  diff -r tree restored
}

@test "--update keeps a decrypted file that was edited since" {
  for form in --sync --armor; do
    echo text >data
    touch -d 2001-01-01 data
    gcmcrypt encrypt -k key -f "$form" data
    inode=$(stat -c %i data)
    gcmcrypt decrypt -k key --update data.gcm
    assert_equal "$(stat -c %i data)" "$inode"
    echo edited >data
    refuses 1 "newer" gcmcrypt decrypt -k key --update data.gcm
    touch -r data.gcm data
    gcmcrypt decrypt -k key --update data.gcm
    assert_equal "$(<data)" text
  done
}

@test "--update keeps an encrypted file that is newer than its input, unless -f is given" {
  echo old >data
  touch -d 2001-01-01 data
  gcmcrypt encrypt -k key data
  EDITOR='echo new >' gcmcrypt edit -q -k key data.gcm
  for option in --sync --dry-run --remove; do
    refuses 1 "data.gcm: kept, since it is newer than data" gcmcrypt encrypt -k key --update "$option" data
  done
  gcmcrypt encrypt -k key --update -f data
  assert_equal "$(gcmcrypt decrypt -k key <data.gcm)" old

  echo newer >data.enc
  refuses 1 "newer than data" gcmcrypt cbc encrypt --passphrase-file pass --update data
  gcmcrypt cbc encrypt --passphrase-file pass --update -f data

  # A pipe's mtime says nothing of its data.
  touch -d tomorrow data.gcm
  echo piped | gcmcrypt encrypt -k key --update -o data.gcm
  assert_equal "$(gcmcrypt decrypt -k key <data.gcm)" piped
}

@test "--update never skips with --remove" {
  echo first >data
  gcmcrypt encrypt -k key data
  echo later >data
  touch -r data.gcm data
  gcmcrypt encrypt -k key --update --remove data
  assert [ ! -e data ]
  assert_equal "$(gcmcrypt decrypt -k key <data.gcm)" later
}

@test "one run costs one Argon2, each way" {
  skip_if_sanitized
  mkdir tree
  touch tree/{1..30}
  argon2_runs() {
    traced -e trace=mmap gcmcrypt "$@" -j 4 --passphrase-file pass --recursive tree
    grep -c "mmap(NULL, $((11 << 20))," ../trace
  }
  assert_equal "$(argon2_runs encrypt --kdf-memory 11M --kdf-passes 1)" 1
  assert_equal "$(argon2_runs verify)" 1
}

@test "one bad file stops no other, and the highest code wins" {
  for name in a b c; do echo "$name" | gcmcrypt encrypt -k key -o "$name.gcm"; done
  flip a.gcm 150
  flip b.gcm 20
  run -4 gcmcrypt decrypt -k key missing.gcm a.gcm b.gcm c.gcm
  assert_line "gcmcrypt: 1 file decrypted, 3 failed"
  assert_equal "$(<c)" c
  assert [ ! -e a -a ! -e b ]
}

@test "links, loops and FIFOs are skipped and counted" {
  mkdir tree
  echo text >tree/file
  ln -s . tree/loop
  ln -s self tree/self
  ln -s ../key tree/outside
  mkfifo tree/fifo
  run -0 gcmcrypt encrypt -k key --recursive --remove tree
  assert_output --partial "1 file encrypted, 0 failed; skipped 4 links or special files"
  assert_equal "$(echo tree/*)" "tree/fifo tree/file.gcm tree/loop tree/outside tree/self"
}

@test "an output directory inside the input is not more input" {
  make_tree
  for summary in "6 files encrypted" "0 files encrypted, 6 up to date"; do
    run -0 gcmcrypt encrypt -k key --recursive --update tree --output-dir tree/a/sealed
    assert_output "gcmcrypt: $summary, 0 failed"
  done
  assert [ ! -e tree/a/sealed/a/sealed ]
}

@test "two inputs with one output are both refused" {
  mkdir -p left/sub right/sub out
  for side in left right; do
    for name in same sub/same "sub/$side"; do echo "$side" >"$side/$name"; done
  done
  run -2 gcmcrypt encrypt -k key -f --remove --output-dir out left/same right/same
  assert_output --partial "has the same output"
  run -2 gcmcrypt encrypt -k key -f --remove --output-dir out --recursive left right
  assert_equal "$(find left out right -type f | sort | xargs)" \
    "left/same left/sub/same out/sub/left.gcm out/sub/right.gcm right/same right/sub/same"
}

@test "names that differ in case are refused where the outputs are one file" {
  mkdir tree out
  echo lower >tree/name
  echo upper >tree/NAME
  gcmcrypt encrypt -k key --recursive tree --output-dir out
  gcmcrypt encrypt -k key --recursive -f tree --output-dir out
  ln -f out/name.gcm out/NAME.gcm
  run -2 gcmcrypt encrypt -k key --recursive -f --remove tree --output-dir out
  assert [ -f tree/name -a -f tree/NAME ]
}

@test "one job's output never replaces another's input" {
  mkdir tree
  echo outer | gcmcrypt encrypt -k key -o tree/x.gcm.gcm
  echo inner | gcmcrypt encrypt -k key -o tree/x.gcm
  before=$(cksum tree/x.gcm)
  run -2 gcmcrypt decrypt -k key -f tree/x.gcm.gcm tree/x.gcm
  run -2 gcmcrypt decrypt -k key -f --recursive tree
  run -2 gcmcrypt encrypt -k key -f --recursive tree --output-dir tree
  assert_equal "$(cksum tree/x.gcm)" "$before"
}

@test "--remove spares the key, a link, and a file that changed" {
  refuses 2 "never replaced or removed" gcmcrypt encrypt -k key --remove key
  echo text >data
  ln -s data link
  refuses 2 "link" gcmcrypt encrypt -k key --remove link

  pause_at fsync 2 gcmcrypt encrypt -k key --remove data
  echo more >>data
  resume_to_fail "changed while it was read, so it was not removed"
  assert_equal "$(<data)" $'text\nmore'
}

@test "awkward names work, and stay text" {
  mkdir tree
  names=("with space" $'new\nline' -dash - $'bad\xff' $'\e[2Jescape' $'\xc2\x9b' '[a,b]' '{}' ++ encrypt '\"q' "$(printf %0251d 0)")
  for name in "${names[@]}"; do echo "$name" >"tree/$name"; done
  cp -a tree original
  (cd tree && gcmcrypt encrypt -k ../key --remove '[a,b]' '{}' ++ encrypt -- -dash)
  gcmcrypt encrypt -k key --recursive --remove tree

  gcmcrypt inspect --json --recursive tree >listing
  python3 -c 'import json; print(sum("file" in json.loads(line) for line in open("listing", encoding="utf-8")))' >count
  assert_equal "$(<count)" "${#names[@]}"
  gcmcrypt keygen --shared -o other
  run -3 gcmcrypt verify -k other --recursive tree
  assert_output --partial 'tree/new\nline.gcm'
  assert_output --partial 'tree/\x1b[2Jescape.gcm'
  assert_equal "$({ echo "$output" && cat listing && gcmcrypt inspect --recursive tree; } | LC_ALL=C grep -ac '[^ -~]')" 0

  (cd tree && gcmcrypt decrypt -k ../key --remove -- -.gcm)
  gcmcrypt decrypt -k key --recursive --remove tree
  diff -r tree original
}

@test "a name too long for the suffix fails alone" {
  mkdir tree
  touch tree/short "tree/$(printf %0255d 0)"
  run -1 gcmcrypt encrypt -k key --recursive --remove tree
  assert_output --partial "File name too long"
  assert_equal "$(echo tree/*)" "tree/$(printf %0255d 0) tree/short.gcm"
}

@test "a link in the output directory cannot merge two directories" {
  mkdir -p tree/a tree/b out/b
  echo a >tree/a/same
  echo b >tree/b/same
  ln -s b out/a
  run -1 gcmcrypt encrypt -k key -f --remove --recursive tree --output-dir out
  assert_output --partial "out/a: a link"
  assert_equal "$(<tree/a/same) $(gcmcrypt decrypt -k key <out/b/same.gcm)" "a b"
}

@test "--remove spares the secret half of a recipient" {
  mkdir -m 700 home
  make_pair home/me
  run -2 gcmcrypt encrypt -r "$(<home/me.pub)" --recursive --remove home --output-dir out/
  assert_equal "$(echo home/* out/*) $(stat -c %a out)" "home/me.key out/me.pub.gcm 700"
}
