#!/usr/bin/env bats
# --preserve, --sparse, --exclude, --dry-run and -v, and what a walk says about the files that it passes over.

load ../helpers/files
load ../helpers/guide

# attributes DIRECTORY: the modes, owners and extended attributes of all that is in it.
attributes() {
  (cd "$1" && find . -printf '%p %m %U:%G\n' | sort && find . -print0 | sort -z | xargs -0 getfattr -h -d -m 'user|acl')
}

teardown() { chmod -R u+w "$BATS_TEST_TMPDIR"; }

@test "--preserve carries modes, owners and extended attributes there and back" {
  mkdir -p tree/closed/inner tree/shared
  for name in script closed/inner/secret shared/note; do echo "$name" >"tree/$name"; done
  setfattr -n user.colour -v blue tree/script tree/shared || skip "no extended attributes here"
  setfacl -m u:4711:r tree/closed/inner/secret
  setfacl -d -m u:4711:rw tree/shared
  ((EUID != 0)) || chown 12345:54321 tree/script tree/closed tree
  chmod 4751 tree/script
  chmod 500 tree/closed tree/closed/inner
  chmod 750 tree
  gcmcrypt encrypt -k key --preserve --recursive tree --output-dir store
  gcmcrypt decrypt -k key --preserve --recursive store --output-dir restored
  assert_equal "$(attributes restored)" "$(attributes tree)"

  chmod 640 tree/script
  run -0 gcmcrypt encrypt -k key --preserve --update --recursive tree --output-dir store
  assert_output --partial "3 up to date"
  assert_equal "$(stat -c %a store/script.gcm store/closed | xargs)" "640 500"
}

@test "--update --preserve removes the attributes and access lists that the source has lost" {
  mkdir -p tree/folder
  touch tree/folder/file
  setfattr -n user.colour -v blue tree tree/folder tree/folder/file || skip "no extended attributes here"
  setfacl -R -m u:4711:rX tree
  setfacl -d -m u:4711:rw tree tree/folder
  follow() {
    gcmcrypt encrypt -k key --preserve --update --recursive tree --output-dir store
    gcmcrypt decrypt -k key --preserve --update --recursive store --output-dir restored
    assert_equal "$(attributes restored)" "$(attributes tree)"
  }
  follow
  mkdir tree/later
  setfacl -b tree/later
  follow
  setfattr -x user.colour tree tree/folder tree/folder/file
  setfacl -R -b tree
  follow
  refute grep -E 'colour|acl' <(attributes store)
}

@test "--preserve gives no right to an owner or group that it could not keep" {
  ((EUID == 0)) || skip "another user's file needs root"
  echo text >data
  chown 12345:54321 data
  chmod 6774 data
  run -0 setpriv --bounding-set -chown gcmcrypt encrypt -k key --preserve data
  assert_output --partial "data.gcm: cannot preserve the owner"
  assert_equal "$(stat -c %a data.gcm)" 744
}

@test "--remove keeps files executable, there and back" {
  mkdir tree
  touch tree/{a,b}
  run -0 gcmcrypt encrypt -k key --remove --recursive tree
  refute_output --partial warning
  chmod +x tree/*
  run -0 gcmcrypt decrypt -k key --remove --preserve --recursive tree
  refute_output --partial warning
  gcmcrypt encrypt -k key --remove --recursive tree
  gcmcrypt decrypt -k key --remove --recursive tree
  assert_equal "$(stat -c %a tree/* | sort -u)" 700
}

@test "--sparse leaves holes, at the end too, and changes no byte" {
  truncate -s 20M data
  for offset in 0 4095 5000000 19000000; do echo x | dd of=data bs=1 seek="$offset" conv=notrunc status=none; done
  head -c 900K /dev/urandom | dd of=data bs=1K seek=10001 conv=notrunc status=none
  gcmcrypt encrypt -k key data
  gcmcrypt cbc encrypt --passphrase-file pass data
  gcmcrypt decrypt -k key --sparse -j 2 -o threads data.gcm
  gcmcrypt decrypt -k key --sparse -o piped <(cat data.gcm)
  gcmcrypt cbc decrypt --passphrase-file pass --sparse -o openssl data.enc
  for name in threads piped openssl; do
    cmp data "$name"
    assert [ "$(du -k "$name" | cut -f 1)" -lt 1000 ]
  done
  gcmcrypt decrypt -k key --sparse -o - data.gcm | cmp - data
}

@test "--exclude matches a name, or a path below the operand, and prunes" {
  mkdir -p tree/{cache,sub/cache,sub/deep,build}
  touch tree/{a.log,keep,cache/x,sub/cache/x,sub/b.log,sub/c.txt,sub/deep/d.txt,sub/build,build/x,sub/keep}
  for output in "" --output-dir=out; do
    run -0 --separate-stderr gcmcrypt encrypt -k key --dry-run --recursive ./tree $output \
      --exclude '*.log' --exclude cache --exclude 'sub/*.txt' --exclude build/ --exclude /keep
    assert_equal "$(grep ^encrypt <<<"$output" | cut -f 2 | xargs)" "./tree/sub/build ./tree/sub/keep ./tree/sub/deep/d.txt"
    assert_line $'exclude\t./tree/sub/cache'
    # shellcheck disable=SC2154 # set by run
    assert_equal "$stderr" "gcmcrypt: 3 files would be encrypted, 0 would fail; skipped 7 excluded"
  done
  gcmcrypt encrypt -k key --remove --exclude '*.log' tree/a.log tree/keep
  assert [ -f tree/a.log -a -f tree/keep.gcm ]
}

@test "--exclude takes a path as people type it for tar, rsync and git" {
  mkdir -p home/cache
  touch home/keep home/cache/file
  ln -s home link
  for operand in ./home/ "$PWD/home" link; do
    for glob in home/cache ./home/cache/ "$PWD/home/cache" "$PWD/link/cache" /cache '**/cache' 'cache/**'; do
      run -0 --separate-stderr gcmcrypt encrypt -k key --dry-run --recursive --exclude "$glob" "$operand"
      assert_equal "$glob $(grep ^encrypt <<<"$output")" "$glob encrypt"$'\t'"${operand%/}/keep"
      assert_equal "$stderr" "gcmcrypt: 1 file would be encrypted, 0 would fail; skipped 1 excluded"
    done
  done
}

@test "--exclude passes over an operand, and excluding them all is exit 2" {
  mkdir cache source
  touch cache/file source/file
  for place in --output-dir=out --sync; do
    run -0 gcmcrypt encrypt -k key -v --recursive "$place" --exclude cache cache/ source
    assert_line $'exclude\tcache/'
    assert_output --partial "1 file encrypted"
  done
  for command in "encrypt -k key --output-dir new" "verify -k key" "cbc encrypt --passphrase-file pass"; do
    read -ra words <<<"$command"
    refuses 2 "leaves out every operand" gcmcrypt "${words[@]}" --recursive --exclude cache --exclude '*/file' cache source/file
  done
}

@test "--exclude reports each pattern that matched nothing" {
  mkdir tree
  touch tree/{a.log,b}
  run -0 gcmcrypt encrypt -k key --recursive --exclude '*.log' --exclude 'a.*' --exclude cahce --exclude b/ tree
  assert_equal "$(grep warning <<<"$output")" "gcmcrypt: warning: --exclude cahce matched nothing
gcmcrypt: warning: --exclude b/ matched nothing"
}

@test "--remove takes nothing while an --exclude spells a name that is not there" {
  mkdir -p tree/z/cache
  touch tree/a tree/z/cache/file
  gcmcrypt encrypt -k key -o tree/b.gcm tree/a
  for command in "encrypt -qf -k key" "encrypt -k key --dry-run" "encrypt -k key --output-dir new" "decrypt -f -k key" \
    "cbc encrypt --passphrase-file pass"; do
    read -ra words <<<"$command"
    for glob in cahce tree/cache '**/cahce/**' a/; do
      refuses 2 "--exclude $glob matches nothing" gcmcrypt "${words[@]}" --recursive --remove --exclude file --exclude "$glob" tree
    done
  done
  run -0 gcmcrypt encrypt -k key --recursive --remove --exclude cache --exclude '*.part' --exclude 'z/lock*' tree
  assert_line "gcmcrypt: warning: --exclude *.part matched nothing"
  assert_equal "$(find tree -type f | sort | xargs)" "tree/a.gcm tree/b.gcm tree/z/cache/file"
}

@test "--dry-run changes nothing, and lists what -v then does" {
  mkdir -p tree/sub
  echo text | tee tree/{a,sub/b} $'tree/new\nline' >/dev/null
  ln -s a tree/link
  while read -ra words; do
    before=$(snapshot && attributes .)
    gcmcrypt "${words[@]/#@/--dry-run}" >../planned
    assert_equal "$(snapshot && attributes .)" "$before"
    gcmcrypt "${words[@]/#@/-qv}" 2>../done
    assert_equal "$(sort ../done)" "$(sort ../planned)"
    assert [ -s ../done ]
  done <<'END'
encrypt @ -k key --recursive --preserve tree --output-dir new/store
encrypt @ -k key --recursive --update tree --output-dir new/store
rekey @ -k key --new-key key --recursive new
decrypt @ -k key --recursive --remove new
encrypt @ -k key -o dump --exec -- touch started
cbc encrypt @ --passphrase-file pass --recursive --remove tree
cbc decrypt @ --passphrase-file pass --recursive tree
END
  assert_equal "$(sort ../done | xargs -d '\n')" \
    $'decrypt\ttree/a.enc decrypt\ttree/new\\nline.enc decrypt\ttree/sub/b.enc skip\ttree/link'
  refuses 1 "already exists" gcmcrypt cbc encrypt --passphrase-file pass --dry-run tree/a
}

@test "all that a walk passes over is counted and named, and temporary files are left alone" {
  mkdir tree
  touch tree/{a,b.gcm,.gcmcrypt-0123456789abcdef.tmp}
  mkfifo tree/fifo
  run -0 gcmcrypt encrypt -k key -v --remove --recursive tree
  assert_line "gcmcrypt: 1 file encrypted, 0 failed; skipped 1 link or special file, 1 file already named *.gcm, 1 temporary file"
  for line in $'skip\ttree/'{b.gcm,fifo,.gcmcrypt-0123456789abcdef.tmp} {encrypt,remove}$'\ttree/a'; do assert_line "$line"; done
  run -0 gcmcrypt encrypt -k key --remove tree/.gcmcrypt-* pass
  assert_output --partial "skipped 1 temporary file"
  refuses 2 "another run's temporary file" gcmcrypt encrypt -k key --remove -o out tree/.gcmcrypt-*
  assert [ -f tree/.gcmcrypt-0123456789abcdef.tmp ]

  mkdir plain
  touch plain/{a,b}
  run -1 gcmcrypt verify -k key --recursive plain
  assert_line "gcmcrypt: warning: found no file to verify"
  assert_line --partial "skipped 2 files not named *.gcm"
  mkdir unmounted
  run -1 gcmcrypt verify -q -k key --recursive unmounted
  assert_line "gcmcrypt: nothing was verified in unmounted"
  mkdir -p mounted/{empty,full}
  gcmcrypt encrypt -k key -o mounted/full/a.gcm plain/a
  run -1 gcmcrypt verify -q -k key --recursive mounted unmounted
  assert_output "gcmcrypt: nothing was verified in unmounted"
  gcmcrypt verify -k key --recursive --exclude unmounted mounted unmounted
}

@test "a stale output that collides with a directory is a warning, either way round" {
  mkdir -p tree/was-directory
  touch tree/was-file tree/was-directory/x
  update=(gcmcrypt encrypt -k key --update --recursive tree --output-dir store)
  "${update[@]}"
  rm -r tree/*
  mkdir tree/was-file
  touch tree/was-directory
  run -0 "${update[@]}"
  for name in was-file was-directory; do
    assert_output --partial "store/$name.gcm and the directory store/$name would decrypt to one name"
  done
}

@test "each command's help lists only the batch and output options that it can use" {
  listed() { gcmcrypt "$@" --help | grep -E '^ +(-., )?--' | grep -oE -- '--(sparse|remove|dry-run|verbose|progress|preserve)\b' | xargs; }
  assert_equal "$(listed encrypt)" "--remove --preserve --dry-run --verbose --progress"
  assert_equal "$(listed cbc decrypt)" "--preserve --sparse --dry-run --verbose --progress"
  assert_equal "$(listed rekey)" "--dry-run --verbose --progress"
  assert_equal "$(listed verify)" "--verbose --progress"
  assert_equal "$(listed inspect)" ""
}

@test "the recipe mirrors a tree" {
  export GUIDE=$PROJECT/docs/backups.md
  for name in my offline; do make_pair $name; done
  follow Keys 1
  mkdir -p project/{src,.cache}
  echo text | tee project/{src/main.c,src/main.o,.cache/x,run} >/dev/null
  chmod 750 project/run
  setfacl -m u:12345:rw project/src/main.c
  run -0 follow "Mirror a tree" 1 2
  assert_line $'exclude\tproject/.cache'
  rm -r project/.cache project/src/main.o
  diff -r project project.restored
  assert_equal "$(attributes project.restored)" "$(attributes project)"
  gcmcrypt verify -k my.key --recursive offsite

  # One file that cannot be mirrored fails the run, and does not keep the others from being copied.
  echo new | tee project/{run,added} >/dev/null
  touch -d 2001-01-01 project/run
  run -1 bash -c "$(guide_block "Mirror a tree" 1)"
  gcmcrypt verify -k my.key offsite/added.gcm
}
