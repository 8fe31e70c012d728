#!/usr/bin/env bats
# The static programs, alone in an empty root. tests/static runs this for AArch64 too.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/static

setup() {
  needs_static_programs
  enter_scratch
}

@test "they match their checksums, are position-independent, and name no library and no path of the build" {
  (cd "$STATIC" && sha256sum --check --strict SHA256SUMS)
  assert_equal "$(wc -l <"$STATIC/SHA256SUMS")" 2
  for program in gcmcrypt gcmcryptd; do
    run -0 readelf --file-header --program-headers --dynamic --wide "$STATIC/$program"
    assert_output --regexp 'Type: +DYN'
    assert_output --partial GNU_RELRO
    refute_output --regexp 'INTERP|NEEDED|TEXTREL'
    refute_line --regexp 'GNU_STACK.* RWE '
    refute grep -qF "$PROJECT" "$STATIC/$program"
  done
}

@test "the command and a key restore every kind of file" {
  make_empty_root gcmcrypt
  head -c 3000001 /dev/urandom >data
  echo 'café' | iconv -f UTF-8 -t UTF-16 >root/pass
  gcmcrypt keygen -o root/x25519.key 2>/dev/null
  gcmcrypt keygen --pq -o root/pq.key 2>/dev/null
  gcmcrypt keygen --shared -o root/shared.key
  ssh-keygen -q -t ed25519 -N '' -f root/ssh.key
  (cd root && gcmcrypt encrypt -q -kx25519.key -kpq.key -kshared.key -kssh.key --passphrase-file pass \
    --kdf-memory 1M -o data.gcm ../data)
  for opener in -k{x25519,pq,shared,ssh}.key --passphrase-file=pass; do
    ./in-root /gcmcrypt decrypt "$opener" -f data.gcm
    cmp root/data data
  done
  gcmcrypt encrypt -a -k root/shared.key <data | iconv -t UTF-16 >armored
  ./in-root /gcmcrypt decrypt -k shared.key <armored | cmp - data
  ./in-root /gcmcrypt encrypt -k pq.key < <(cat data) | gcmcrypt decrypt -k root/pq.key | cmp - data

  truncate -s -1 root/data.gcm
  run -4 ./in-root /gcmcrypt decrypt -k shared.key -o cut data.gcm
  assert [ ! -e root/cut ]
}

@test "the daemon resolves a name and a group, whatever modules the system lists, and carries traffic" {
  make_empty_root gcmcryptd
  prepare_tunnel
  start_target echo
  mkdir root/etc
  echo '127.0.0.1 target.test' >root/etc/hosts
  echo 'callers:x:0:' >root/etc/group
  # A module that is missing would end the search here.
  printf '%s: absent [UNAVAIL=return] files\n' hosts group >root/etc/nsswitch.conf
  tunnel t server unix:wire "target.test:${TARGET#*:}" 'socket_group = "callers"' >root/t.toml
  cp shared.key root
  spawn server ./in-root /gcmcryptd -c t.toml
  await_log server 'ready: '
  head -c 1M /dev/urandom >data
  "${EMULATOR[@]}" "$STATIC/gcmcrypt" connect -k shared.key unix:root/wire < <(cat data) | cmp - data
  signal server TERM
  finish server
  refute logged server systemd
}

@test "the daemon says that it lacks systemd's features when they are expected" {
  prepare_tunnel
  tunnel t server "$SERVER" "$TARGET" | configure server
  spawn server env NOTIFY_SOCKET="$PWD/notify" "${EMULATOR[@]}" "$STATIC/gcmcryptd" -c server.toml
  await_log server 'ready: '
  assert logged server "static build lacks systemd's readiness"
  kill_now server

  tunnel t server systemd:in "$TARGET" | configure server
  spawn server systemd-socket-activate -l "$SERVER" --fdname in "${EMULATOR[@]}" "$STATIC/gcmcryptd" -c server.toml
  wait_until is_listening "$SERVER"
  run app call "$SERVER"
  finish server 1
  assert logged server "static build lacks .*socket activation"
}

@test "a daemon upgrades to the static one and back, and keeps its connection" {
  ((${#EMULATOR[@]} == 0)) || skip "an emulated program cannot take over"
  prepare_tunnel
  start_target echo
  ln -s "$GCMCRYPT_BUILD/bin/gcmcryptd" .
  PROGRAM=./gcmcryptd start_server
  start_client
  spawn_app live call "$CLIENT" send=1 read=1 say=open wait=over swap=300000
  await_log live open
  for folder in "$STATIC" "$GCMCRYPT_BUILD/bin"; do
    ln -sf "$folder/gcmcryptd" .
    control server upgrade
  done
  touch over
  await_log live '^eof after 300001 bytes'
}

@test "build-static refuses an architecture or a build tree that it cannot use" {
  run -2 "$PROJECT/packaging/build-static" riscv64
  assert_output --partial "cannot build for riscv64"
  run -2 "$PROJECT/packaging/build-static" -b "$PWD"
  assert_output --partial "not a CMake build tree"
}
