#!/usr/bin/env bats
# The commit protocol of docs/architecture.md: other runs, other programs, groups and a full disk.

load ../helpers/files

# resume: lets the command that pause_at stopped finish, and leaves its exit code in $status.
resume() {
  status=0
  kill -s CONT "$(awk '{ print $1; exit }' ../trace)"
  wait "${1:-$!}" || status=$?
}

# pause_after_reading FILE COMMAND...: stops it once it has read a part of FILE.
pause_after_reading() {
  rm -f ../trace
  traced -P "$PWD/$1" -e trace=pread64 -e inject=pread64:signal=STOP:when=2 "${@:2}" -j 1 2>errors 3>&- &
  wait_until grep -qs 'stopped by SIGSTOP' ../trace
}

# pause_before CALL N COMMAND...: the interrupted call is made again after the pause.
pause_before() {
  rm -f ../trace
  traced -e "trace=$1" -e "inject=$1:error=EINTR:signal=STOP:when=$2" "${@:3}" 2>errors 3>&- &
  wait_until grep -qs 'stopped by SIGSTOP' ../trace
}

save_atomically() {
  echo "$2" >../next
  mv ../next "$1"
}

overwrite() { echo "$2" | dd of="$1" conv=notrunc status=none; }
data_in() { gcmcrypt decrypt -k key -o - "$1"; }

@test "an input that is rewritten is exit 1, whatever its size and mtime say" {
  for growth in 0 1; do
    head -c 2M /dev/zero >data
    touch -d 2001-01-01 data
    pause_after_reading data gcmcrypt encrypt -k key --remove data
    overwrite data changed
    truncate -s "+$growth" data
    touch -d 2001-01-01 data
    resume_to_fail "what was read cannot be trusted"
    assert [ -f data -a ! -e data.gcm ]
  done
}

@test "an input that only grew, or got a link or a mode, is no failure" {
  head -c 2M /dev/urandom >data
  pause_after_reading data gcmcrypt encrypt -k key data
  echo more >>data
  resume
  assert_equal "$status $(grep -c 'it grew' errors)" "0 1"
  data_in data.gcm | cmp - data

  pause_after_reading data gcmcrypt encrypt -k key -f --remove data
  chmod 600 data
  ln data other
  touch data
  resume
  assert_equal "$status" 0
  assert [ ! -e data ]
  data_in data.gcm | cmp - other
}

@test "an input that is rewritten after its output has a name is kept" {
  echo first >data
  touch -d 2001-01-01 data
  pause_at fsync 2 gcmcrypt encrypt -k key --remove data
  overwrite data later
  touch -d 2001-01-01 data
  resume_to_fail "so it was not removed"
  assert_equal "$(<data)" later
}

@test "a file that is saved just before the removal or the exchange is put back" {
  echo first >data
  pause_before renameat2 1 gcmcrypt encrypt -k key --remove data
  save_atomically data saved
  resume_to_fail "so it was not removed"
  assert_equal "$(<data)" saved

  pause_before renameat2 1 gcmcrypt decrypt -k key -f data.gcm
  save_atomically data again
  resume_to_fail "so it was not replaced"
  assert_equal "$(<data) $(find . -name '*.tmp' -o -name 'kept-*')" "again "
}

@test "a file that cannot be put back is kept under a visible name" {
  echo first | gcmcrypt encrypt -k key -o data.gcm
  echo old >data
  # The exchange waits, and the one back fails.
  traced -e trace=linkat,renameat2 -e inject=linkat:signal=STOP -e inject=renameat2:error=EIO:when=2 \
    gcmcrypt decrypt -k key -f data.gcm 2>errors 3>&- &
  wait_until grep -qs 'stopped by SIGSTOP' ../trace
  save_atomically data saved
  resume_to_fail "it was replaced; the file that was there is kept as ./kept-"
  assert_equal "$(cat data kept-*-data | xargs)" "first saved"
}

@test "a slow run neither overwrites a newer version nor brings an old one back" {
  echo zero | gcmcrypt encrypt -k key -o data.gcm
  echo one >data
  pause_at fsync 1 gcmcrypt encrypt -k key --update --remove data
  save_atomically data two
  gcmcrypt encrypt -k key --update --remove data
  resume_to_fail "changed"
  assert_equal "$(data_in data.gcm)" two

  rm ../trace
  pause_at fsync 1 gcmcrypt decrypt -k key --sync data.gcm
  echo three >data
  gcmcrypt encrypt -k key --update --remove data
  resume_to_fail "its output was not written"
  assert [ ! -e data ]
}

@test "an output stays locked until its input's removal is on disk" {
  echo text >data
  pause_at fsync 2 gcmcrypt encrypt -k key --remove data
  first=$!
  ASAN_OPTIONS=detect_leaks=0 strace -qq -o ../waits -e trace=clock_nanosleep \
    gcmcrypt decrypt -k key -f --remove data.gcm 3>&- &
  wait_until grep -qs nanosleep ../waits
  assert [ -f data -a -f data.gcm ]
  resume "$first"
  wait $!
  assert_equal "$status $(echo data*) $(<data)" "0 data text"
}

@test "an input is kept if another program takes its output away" {
  echo text >data
  pause_at fsync 2 gcmcrypt encrypt -k key --remove data
  rm data.gcm
  resume_to_fail "it was not removed, since its output"
  assert_equal "$(<data)" text
}

@test "flock, other readers, read-only files and hard links do not get in the way" {
  make_sealed 100
  flock data.gcm flock data gcmcrypt encrypt -k key -f data data
  python3 -c 'import fcntl, subprocess, sys
with open("data.gcm", "r+") as file:
    fcntl.lockf(file, fcntl.LOCK_EX)
    subprocess.run(sys.argv[1:], check=True)' gcmcrypt encrypt -k key -f data

  pause_at fsync 2 gcmcrypt encrypt -k key --sync -o one data
  gcmcrypt encrypt -k key --sync -o two data
  resume
  assert_equal "$status" 0

  mkdir tree
  chmod 400 data
  for name in {1..20}; do ln data "tree/$name"; done
  gcmcrypt encrypt -k key -q --recursive --remove tree
  assert_equal "$(find tree -name '*.gcm' | wc -l) $(find tree -type f | wc -l)" "20 20"
}

@test "a signal waits until the old file's fate is settled" {
  make_sealed 100
  echo old >data
  run -143 traced -e inject=renameat2:signal=TERM gcmcrypt decrypt -k key -f --remove data.gcm
  assert_equal "$(find . -type f | sort | xargs) $(stat -c %s data)" "./data ./key ./pass 100"
}

@test "a failed sync takes the name back, or says that it could not" {
  make_sealed 100
  refuses 1 "cannot sync" traced -e inject=fsync:error=EIO:when=3 gcmcrypt rekey -k key --new-key key data.gcm
  refuses 1 "cannot sync" traced -e inject=fsync:error=EIO:when=3 gcmcrypt encrypt -k key --remove -o new data
  run -1 traced -e inject=fsync:error=EIO:when=3 -e inject=renameat2:error=EINVAL gcmcrypt encrypt -k key -f data
  assert_output --partial "data.gcm: it was replaced, but may not be on disk"
}

@test "many files share their syncs, and no input goes before its group's are done" {
  [[ $(stat -f -c %T .) =~ ^(ext2/ext3|xfs|btrfs)$ ]] || skip "syncfs is not trusted on this file system"
  (($(ulimit -H -n) >= 4096)) || skip "too few descriptors for a full group"
  mkdir tree
  touch tree/{1..300}
  traced -e trace=syncfs,fsync,unlink,unlinkat gcmcrypt encrypt -k key -j 1 --recursive --remove tree
  assert_equal "$(sed -nE '/tsan.rodata/d; s/^[0-9]+ +(syncfs|unlink).*/\1/p' ../trace | uniq -c | xargs)" \
    "2 syncfs 256 unlink 2 syncfs 44 unlink"
  assert [ "$(grep -c ' fsync' ../trace)" -le 6 ]
}

@test "--sync covers an output that --update skips" {
  make_sealed 100
  traced -y -e trace=fsync gcmcrypt encrypt -k key --update --sync data
  assert_equal "$(grep -o '<[^>]*>' ../trace | xargs)" "<$PWD/data.gcm> <$PWD>"
}

@test "a finished file does not wait in its group for a FIFO" {
  echo text >data
  mkfifo fifo
  gcmcrypt encrypt -k key -j 1 --sync data fifo 3>&- &
  wait_until test -f data.gcm
  echo more >fifo
  wait $!
}

@test "on a full disk, a tree goes on file by file" {
  unshare -rm true || skip "cannot make a mount namespace"
  mkdir small original
  head -c 900K /dev/urandom | split -b 30K - original/
  for command in "encrypt -k key" "cbc encrypt --passphrase-file pass"; do
    # shellcheck disable=SC2016 # for the inner shell
    run -0 unshare -rm bash -ec 'mount -t tmpfs -o size=1200k tmpfs small; cp original/* small
      gcmcrypt $0 -j 2 --recursive --remove small; ls small | grep -c -v "\." || :' "$command"
    assert_output $'gcmcrypt: 30 files encrypted, 0 failed\n0'
  done
}

@test "a decrypted file says when it takes access away from the one it replaces" {
  make_sealed 100
  chmod 644 data
  run -0 gcmcrypt decrypt -k key -f data.gcm
  assert_output --regexp "warning: data: it now has .*mode 600; .* mode 644"
  run -0 gcmcrypt decrypt -k key -f data.gcm
  assert_output ""
  ((EUID == 0)) || return 0
  chown 12345 data
  run -0 gcmcrypt decrypt -k key -f data.gcm
  assert_output --partial "had owner 12345:"
}

@test "/dev/stdin and /dev/fd/N work as - does, even on a socket" {
  make_sealed 100000
  on_socket() { socat -u OPEN:"$1" "SYSTEM:$2"; }
  on_socket data "gcmcrypt encrypt -k key /dev/stdin >one.gcm; touch one"
  on_socket data.gcm "gcmcrypt decrypt -k key -o /dev/fd/6 /dev/fd/5 5<&0 6>two.out; touch two"
  wait_until test -e one -a -e two
  data_in one.gcm | cmp - data
  cmp two.out data
  gcmcrypt decrypt -k key <(cat data.gcm) | cmp - data
  refuses 2 "only once" gcmcrypt verify -k key - /dev/stdin
  refuses 2 "one output cannot hold many" gcmcrypt encrypt -k key <(echo a) <(echo b)
  refuses 1 "Bad file descriptor" bash -c 'gcmcrypt decrypt -k key -o /dev/fd/3 data.gcm 3>&-'
}

@test "decrypted binary data reaches a terminal only by -o -" {
  printf 'one\0two\n' | gcmcrypt encrypt -k key -o binary.gcm
  run -2 on_terminal -- sh -c 'gcmcrypt decrypt -k key <binary.gcm'
  assert_output --partial "binary data is not written to a terminal"
  refute_output --partial one
  run -2 on_terminal -- gcmcrypt decrypt -k key --range 0 binary.gcm
  run -0 on_terminal -- sh -c 'gcmcrypt decrypt -k key -o - binary.gcm | tr -d "\0"; gcmcrypt decrypt -k key -o - binary.gcm'
  # Records end within its characters.
  yes '€😀' | head -n 9000 | { printf abc && cat; } | gcmcrypt encrypt -k key -o text.gcm
  run -0 on_terminal -- sh -c 'gcmcrypt decrypt -k key <text.gcm; gcmcrypt decrypt -k key --range 0:40003 text.gcm'
}
