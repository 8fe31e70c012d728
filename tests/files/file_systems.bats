#!/usr/bin/env bats
# File systems that lack something, and mirrors that see only size and mtime.
# shellcheck disable=SC2154 # make_device sets $device

load ../helpers/mounts

export RCLONE_CONFIG=/dev/null

make_tree() {
  mkdir -p tree/sub
  head -c 3M /dev/urandom >tree/large
  { head -c 1M /dev/zero && echo end; } >tree/sub/holes
  for name in {1..20}; do echo "$name" >"tree/sub/$name"; done
  touch -d '2024-05-06 07:08:09.123456789' tree/large tree/sub/*
}

# every_command_works DIRECTORY
every_command_works() {
  make_tree
  gcmcrypt keygen --shared -o "$1/new.key"
  refuses 1 "already exists" gcmcrypt keygen --shared -o "$1/new.key"
  install -m 600 "$1/new.key" new.key
  for summary in "22 files encrypted" "0 files encrypted, 22 up to date"; do
    run -0 gcmcrypt encrypt -k key -j 2 --sync --update --recursive tree --output-dir "$1/store"
    assert_output "gcmcrypt: $summary, 0 failed"
  done
  gcmcrypt rekey -k key --new-key new.key --recursive "$1/store"
  gcmcrypt decrypt -k new.key -j 2 --sparse --remove --recursive "$1/store"
  diff -r tree "$1/store"
  gcmcrypt cbc encrypt --passphrase-file pass --remove "$1/store/large"
  gcmcrypt cbc decrypt --passphrase-file pass -j 2 "$1/store/large.enc"
  rm "$1/store/large.enc"
  gcmcrypt encrypt -k key --remove --recursive "$1/store"
  gcmcrypt encrypt -k key -f -o "$1/store/large.gcm" tree/large
  gcmcrypt decrypt -k key --recursive "$1/store" --output-dir restored
  diff -r tree restored
  assert_equal "$(find "$1" -name '.gcmcrypt*' -o -name 'kept-*')" ""
}

@test "every command works on an rclone mount" {
  need_fuse
  mkdir ../remote
  # rclone 1.60 asks for the older name.
  mkdir ../bin
  ln -s "$(command -v fusermount3)" ../bin/fusermount
  PATH=$PATH:$PWD/../bin mount_on cloud rclone mount --daemon "$PWD/../remote"
  every_command_works cloud
  gcmcrypt verify -k key --recursive ../remote/store
}

@test "every command works on exFAT" {
  need_fuse
  make_device 24M
  mkfs.exfat "$device" >/dev/null
  mount_on stick mount.exfat-fuse "$device"
  every_command_works stick
  # Some versions of the driver take an exchange for a rename.
  traced -e trace=/rename gcmcrypt rekey -k key --new-key key stick/store/large.gcm
  grep -q rename ../trace
  refute grep -q EXCHANGE ../trace
  run -0 gcmcrypt encrypt -k key --preserve --recursive tree --output-dir stick/preserved
  assert_equal "$(grep -c "cannot preserve the mode" <<<"$output")" 1
}

@test "--update skips where mtimes are rounded, and only there" {
  make_device 24M
  mke2fs -q -F -t ext4 -I 128 -E nodiscard "$device" &>/dev/null
  mount_on old mount "$device"
  every_command_works old
  gcmcrypt encrypt -k key -o old/one.gcm tree/sub/1
  touch -d '2024-05-06 07:08:10.5' tree/sub/1
  run -0 gcmcrypt encrypt -k key -v --update -o old/one.gcm tree/sub/1
  assert_output $'encrypt\ttree/sub/1'

  touch -d '2024-05-06 07:08:10' tree/sub/1
  gcmcrypt encrypt -k key tree/sub/1
  touch -d '2024-05-06 07:08:10.5' tree/sub/1
  run -0 gcmcrypt encrypt -k key -v --update tree/sub/1
  assert_output $'encrypt\ttree/sub/1'
}

@test "--update skips a file whose mtime is earlier than the file system can hold" {
  make_device 24M
  mke2fs -q -F -t ext4 -I 128 -E nodiscard "$device" &>/dev/null
  mount_on old mount "$device"
  mount_on memory mount -t tmpfs tmpfs
  touch -d 1890-01-01 memory/data
  for action in encrypt up-to-date; do
    run -0 gcmcrypt encrypt -k key -v --update -o old/data.gcm memory/data
    assert_output "$action"$'\tmemory/data'
  done
}

@test "--update works where times cannot be set, and still keeps an edit" {
  update() { traced -e trace=utimensat -e "inject=utimensat:$refusal" gcmcrypt "$@" -v --update; }
  for refusal in error=EPERM retval=0; do
    rm -f data* copy
    echo old >data
    touch -d 2001-01-01 data
    for actions in "encrypt decrypt" "up-to-date up-to-date"; do
      update encrypt -k key data 2>said
      touch -d 2002-01-01 data.gcm
      update decrypt -k key -o copy data.gcm 2>>said
      assert_equal "$(cut -f 1 said | xargs)" "$actions"
      update cbc encrypt --passphrase-file pass data
    done
    echo changed >data
    update encrypt -k key data
    assert_equal "$(gcmcrypt decrypt -k key <data.gcm)" changed
    touch -d 2001-01-01 data
    EDITOR='echo edited at length >' gcmcrypt edit -q -k key data.gcm
    refuses 1 "newer" update encrypt -k key data
  done
}

@test "--update writes again what a power cut left without its data" {
  make_device 32M
  mke2fs -q -F -t ext4 -b 4096 -E nodiscard "$device"
  mount_on disk mount "$device"
  make_tree
  { echo start && head -c 1M /dev/zero; } >tree/ends-in-a-hole
  gcmcrypt encrypt -k key --recursive tree --output-dir store
  update_all() {
    gcmcrypt encrypt -k key -j 2 --update --recursive tree --output-dir "$1/store"
    gcmcrypt decrypt -k key -j 2 --update --recursive store --output-dir "$1/dense"
    gcmcrypt decrypt -k key -j 2 --update --sparse --recursive store --output-dir "$1/sparse"
  }
  update_all disk
  # This commits the journal, but no other file's data. The copy is what a power cut would leave.
  touch disk/other
  sync disk/other
  cp ../image.0 ../cut
  mount_on cut mount -o loop ../cut
  assert [ -e cut/dense/large ]
  update_all cut
  gcmcrypt decrypt -k key --recursive cut/store --output-dir restored
  for copy in cut/dense cut/sparse restored; do diff -r tree "$copy"; done
}

@test "a bind-mounted output is named as such" {
  ((EUID == 0)) || skip "mounting needs root"
  make_sealed 100
  touch bound.gcm
  mount_on bound.gcm mount --bind data.gcm
  refuses 1 "bound.gcm: cannot replace it, since it is a bind mount" gcmcrypt encrypt -k key -f -o bound.gcm data
  refuses 1 "it is a bind mount" gcmcrypt rekey -k key --new-key key bound.gcm
}

@test "a rekeyed store reaches its rsync and rclone mirrors, again and again" {
  make_tree
  gcmcrypt encrypt -k key --recursive tree --output-dir store
  for name in large sub/1 sub/10; do gcmcrypt encrypt -k key -a -f -o "store/$name.gcm" "tree/$name"; done
  for round in 1 2 3; do
    rsync -a store/ by-rsync
    rclone sync store by-rclone
    for mirror in by-*; do gcmcrypt verify -k key --recursive "$mirror"; done
    mv key "old.$round"
    gcmcrypt keygen --shared -o key
    run -0 gcmcrypt rekey -k "old.$round" --new-key key --recursive store
    refute_output --partial mirror
  done
}

@test "a replacement with nearly the same mtime is larger, or there is a warning" {
  for armor in --sync --armor; do
    for size in 100 100 99 98 97 50 49 48 47 0 20000 19000; do
      before=$(stat -c %s data.gcm 2>/dev/null || echo 0)
      head -c "$size" /dev/urandom >data
      touch -d 2001-01-01 data
      gcmcrypt encrypt -k key -f "$armor" data
      assert [ "$(stat -c %s data.gcm)" -gt "$before" ]
      gcmcrypt decrypt -k key <data.gcm | cmp - data
    done
  done
  touch -d '2001-01-01 00:00:03' data
  gcmcrypt encrypt -k key -f data
  assert_equal "$(stat -c %s data.gcm)" $((START + 19000 + 32))

  for size in 10 1M; do
    head -c "$size" /dev/zero | gcmcrypt encrypt -k key -f -o piped.gcm
    touch -d '1 second' piped.gcm
    before=$(stat -c %s piped.gcm)
    head -c "$size" /dev/zero | gcmcrypt encrypt -k key -f -o piped.gcm
    assert [ "$(stat -c %s piped.gcm)" -gt "$before" ]
  done

  gcmcrypt cbc encrypt --passphrase-file pass data
  run -0 gcmcrypt cbc encrypt --passphrase-file pass -f data
  assert_output --partial "data.enc: its size and mtime stay the same"
}
