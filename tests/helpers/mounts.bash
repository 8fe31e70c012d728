# shellcheck shell=bash
# Loop devices and mounts of a test's own, which its teardown takes away again.

load ../helpers/files

PATH=$PATH:/usr/sbin:/sbin

# make_device SIZE: leaves in $device a new loop device over ../image.N, which is full of random bytes.
make_device() {
  ((EUID == 0)) || skip "loop devices need root"
  local image=$BATS_TEST_TMPDIR/image.${#devices[@]}
  head -c "$1" /dev/urandom >"$image"
  device=$(losetup --find --show "$image") || skip "cannot make a loop device"
  devices+=("$device")
}

# mount_on DIRECTORY COMMAND...: the command gets the directory as its last word.
mount_on() {
  [[ -e $1 ]] || mkdir "$1"
  "${@:2}" "$PWD/$1" 3>&- || skip "cannot mount with $2"
  mounts+=("$PWD/$1")
}

need_fuse() { [[ -w /dev/fuse ]] || skip "FUSE is not available"; }

teardown() {
  local path
  cd /
  for path in "${mounts[@]}"; do umount "$path" || fusermount3 -uz "$path"; done
  for path in "${devices[@]}"; do losetup --detach "$path"; done
}

devices=() mounts=()
