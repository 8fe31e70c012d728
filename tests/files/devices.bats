#!/usr/bin/env bats
# Block devices as outputs and inputs. Each is a loop device that the test makes.
# shellcheck disable=SC2154 # make_device sets $device

load ../helpers/mounts
load ../helpers/guide

# untouched CODE MESSAGE COMMAND...
untouched() {
  local before
  before=$(cksum <"$device")
  refuses "$@"
  assert_equal "$(cksum <"$device")" "$before"
}

@test "a device that is mounted is refused, by name or as a descriptor" {
  make_device 4M
  make_sealed 100
  mke2fs -q -F -t ext4 "$device"
  mount_on mounted mount -o ro "$device"
  untouched 1 "mounted or in use" gcmcrypt decrypt -k key -f -o "$device" data.gcm
  untouched 1 "mounted or in use" bash -c "gcmcrypt decrypt -k key <data.gcm >$device"
}

@test "a device that is too small, by a byte, is refused before it is written" {
  make_device 6M
  make_sealed $((6 * 1024 * 1024 + 1))
  untouched 1 "too small, by at least 1 byte" gcmcrypt decrypt -k key -f -o "$device" data.gcm
  gcmcrypt cbc encrypt --passphrase-file pass data
  untouched 1 "too small" gcmcrypt cbc encrypt --passphrase-file pass -f -o "$device" data
  fitting=$((6 * 1024 * 1024 - START - 384 * 16))
  truncate -s $((fitting + 1)) data
  untouched 1 "too small, by at least 1 byte" gcmcrypt encrypt -k key -f -o "$device" data
  untouched 1 "too small" gcmcrypt encrypt -k key -a -f -o "$device" data
  truncate -s "$fitting" data
  gcmcrypt encrypt -k key -f -o "$device" data
  gcmcrypt decrypt -k key -o - "$device" | cmp - data

  run -1 bash -c "head -c 7M /dev/zero | gcmcrypt encrypt -k key -q -f -o $device"
  assert_output --partial "the block device was partly overwritten"
}

@test "a device is written only with -f or through a descriptor, and always synced" {
  make_device 1M
  { head -c 64K /dev/zero && echo end; } >data
  gcmcrypt encrypt -k key data
  gcmcrypt cbc encrypt --passphrase-file pass data
  ln -s "$device" link
  for name in "$device" link; do
    untouched 1 "is a block device" gcmcrypt decrypt -k key -q -o "$name" data.gcm
    untouched 1 "is a block device" gcmcrypt encrypt -k key --update -o "$name" data
    untouched 1 "is a block device" gcmcrypt cbc encrypt --passphrase-file pass -o "$name" data
    untouched 1 "is a block device" gcmcrypt cbc decrypt --passphrase-file pass --dry-run -o "$name" data.enc
    untouched 1 "is a block device" gcmcrypt keygen -o "$name"
  done
  gcmcrypt decrypt -k key --sparse -o - data.gcm >"$device"
  cmp -n "$(stat -c %s data)" data ../image.0
  run -0 gcmcrypt decrypt -k key -f -o "$device" data.gcm
  assert_output ""
  run -1 traced -e inject=fsync:error=EIO gcmcrypt decrypt -k key -f -o "$device" data.gcm
  assert_output --partial "cannot sync"
}

@test "a device in the place of an output that -o did not name is never written" {
  make_device 1M
  make_sealed 100
  before=$(cksum <"$device")
  ln -sf "$device" data
  refuses 1 "already exists" gcmcrypt decrypt -k key data.gcm
  gcmcrypt decrypt -k key -f data.gcm
  assert [ -f data -a ! -L data ]
  read -r major minor < <(stat -c '0x%t 0x%T' "$device")
  mknod data.enc b "$major" "$minor"
  refuses 1 "special file" gcmcrypt cbc encrypt --passphrase-file pass -f data
  assert_equal "$(cksum <"$device")" "$before"
}

@test "a device whose store is full is exit 1" {
  ((EUID == 0)) || skip "loop devices need root"
  mount_on small mount -t tmpfs -o size=1m tmpfs
  truncate -s 4M small/image
  overfull=$(losetup --find --show small/image) || skip "cannot make a loop device"
  make_sealed 3M
  run gcmcrypt decrypt -k key -f -o "$overfull" data.gcm
  losetup --detach "$overfull"
  assert_failure 1
}

@test "a device is not its own output, under any node" {
  make_device 1M
  read -r major minor < <(stat -c '0x%t 0x%T' "$device")
  mknod ../twin b "$major" "$minor"
  untouched 2 "also an input" gcmcrypt encrypt -k key -f -o ../twin "$device"
  untouched 2 "also an input" bash -c "gcmcrypt encrypt -k key -f -o ../twin <$device"
}

@test "a file on a device ends at its last record" {
  make_device 4M
  for size in 3000000 $((2 * CHUNK)) $((CHUNK - 1)) 100 0; do
    make_sealed "$size"
    gcmcrypt encrypt -k key -f -o "$device" data
    gcmcrypt decrypt -k key -o - "$device" | cmp - data
    gcmcrypt decrypt -k key --range -50 <"$device" | cmp - <(tail -c 50 data)
    assert_equal "$(gcmcrypt inspect -k key --json "$device" | jq .data_size)" "$size"
  done
  make_sealed 100000
  gcmcrypt encrypt -k key -f -o "$device" data
  flip "$device" $((START + 6 * RECORD + 5))
  refuses 4 "does not verify" gcmcrypt verify -k key "$device"
}

@test "salvage finds the last record wherever bytes follow it" {
  make_sealed 100000
  for extra in 1 20000 1M; do
    cat data.gcm <(head -c "$extra" /dev/urandom) >padded.gcm
    refuses 4 "does not verify" gcmcrypt verify -k key padded.gcm
    run -0 gcmcrypt decrypt -k key --salvage -f -o rescued <(cat padded.gcm)
    assert_output --partial "bytes follow its last record"
    cmp rescued data
  done
  flip padded.gcm $((START + 5 * RECORD))
  run -4 gcmcrypt decrypt -k key --salvage -f -o rescued padded.gcm
  assert_output --partial "lost 16384 bytes of data at offset 81920"
  dd if=/dev/zero of=data bs="$CHUNK" seek=5 count=1 conv=notrunc status=none
  cmp rescued data
}

@test "the recipe images a disk, and restores it" {
  make_device 8M
  source=$device
  mke2fs -q -F -t ext4 -d "$PROJECT/docs/man" "$source"
  make_device 8M
  export GUIDE=$PROJECT/docs/backups.md
  for name in my offline; do make_pair $name; done
  follow Keys 1
  for block in 1 2 3; do guide_block "Image a disk" $block; done | sed "s|/dev/sdX|$source|; s|/dev/sdY|$device|" >../script
  run -1 grep /dev/sd ../script
  bash -e ../script
  cmp "$source" "$device"
  cmp "$source" disk.img
  assert [ "$(du -k disk.img | cut -f 1)" -lt 4096 ]
}
