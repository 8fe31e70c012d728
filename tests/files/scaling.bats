#!/usr/bin/env bats
# Large jobs cost in proportion. These count calls, which do not depend on the machine's load.

load ../helpers/files

# calls COMMAND...: how many system calls take a path.
calls() {
  traced -e trace=%file "$@" -q -j 1
  wc -l <../trace
}

@test "a deep tree costs the same for each level" {
  for depth in 100 400; do
    path=deep$depth$(printf '/d%.0s' $(seq "$depth"))
    mkdir -p "$path"
    find "deep$depth" -type d -printf '%p/f\0' | xargs -0 touch
    update=(gcmcrypt encrypt -k key --update --recursive "deep$depth" --output-dir "out$depth")
    "${update[@]}"
    cost[depth]=$(calls "${update[@]}")
  done
  assert [ "${cost[400]}" -lt $((cost[100] * 4)) ]
}

@test "5,000 directory operands are one run" {
  mkdir -p roots/{1..5000}
  touch roots/1/first roots/5000/last
  run -0 gcmcrypt encrypt -k key --recursive --update roots/* --output-dir out
  assert_output "gcmcrypt: 2 files encrypted, 0 failed"
}

@test "-j 1024 works within a hard limit on descriptors" {
  mkdir tree
  head -c 600K /dev/urandom | split -b 1K - tree/
  cp -a tree original
  gcmcrypt encrypt -k key --recursive tree
  for limit in 1024 24; do
    (
      ulimit -n "$limit"
      gcmcrypt encrypt -k key -j 1024 -f --remove --recursive tree
      gcmcrypt rekey -k key --new-key key -j 1024 --recursive tree
      gcmcrypt decrypt -k key -j 1024 --sync --recursive tree
    )
  done
  diff -r -x '*.gcm' tree original
}

@test "a stream gets few threads, however many are allowed" {
  truncate -s 64M data
  traced -e trace=clone,clone3 gcmcrypt encrypt -k key -j 1024 -o /dev/null data
  assert [ "$(grep -c 'clone3\?(' ../trace)" -le 17 ]
}

@test "a pipe is widened only once it has carried much" {
  widenings() {
    head -c "$1" /dev/zero | traced -e trace=fcntl gcmcrypt encrypt -k key | cat >/dev/null
    grep -c F_SETPIPE_SZ ../trace || true
  }
  assert_equal "$(widenings 1M) $(widenings 8M)" "0 2"
}
