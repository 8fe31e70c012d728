# gcmcrypt connect.

load ../helpers/common
load ../helpers/tunnel

setup() {
  enter_scratch
  prepare_tunnel
  CONNECT=(gcmcrypt connect -k shared.key "$SERVER")
}

@test "standard input and output may be files, pipes, sockets or /dev/null" {
  start_target echo
  start_server
  head -c 5000000 /dev/urandom >data
  "${CONNECT[@]}" <data >copy
  cmp data copy
  set -o pipefail
  "${CONNECT[@]}" < <(cat data) | (sleep 0.3 && cmp - data)
  "${CONNECT[@]}" <data >/dev/null
  run -0 "${CONNECT[@]}" </dev/null
  assert_output ""
  socat -t 30 - "EXEC:${CONNECT[*]/:/\\:}" <data >copy
  cmp data copy
}

@test "a terminal works, and stays blocking for the shell" {
  start_target 'write=you said ' echo
  start_server
  cat >session <<<"${CONNECT[*]}; echo exit \$?; python3 -c 'import os; print(os.get_blocking(0))'"
  run -0 script -qec 'bash session' /dev/null < <(printf 'hello\n\004' && wait_until logged target '^eof' && sleep 0.5)
  assert_output --partial "you said hello"
  assert_output --partial $'exit 0\r\nTrue'
}

@test "a shared pipe is left blocking, even after a signal" {
  start_target echo
  start_server
  mkfifo input
  exec {pipe}<>input
  spawn connect bash -c "exec ${CONNECT[*]} <&$pipe"
  await_log target accepted
  signal connect HUP
  finish connect 129
  python3 -c 'import os; assert os.get_blocking(0)' <&"$pipe"
  await_log target '^reset'
  await_log server 'info: .*aborted by the peer: shutting down'
}

@test "standard output closes at the peer's end, while input goes on" {
  start_target write=hello end discard
  start_server
  set -o pipefail
  (wait_until test -e seen && echo more) | "${CONNECT[@]}" | (cat >output && touch seen)
  assert_equal "$(cat output)" hello
  await_log target '^eof after 5 bytes'
}

@test "it does not linger when its peer dies, though input stays open" {
  start_target echo
  start_server
  mkfifo input
  exec {pipe}<>input
  INPUT=input spawn connect "${CONNECT[@]}"
  await_log target accepted
  kill_now server
  finish connect 1
  assert logged connect 'connection lost before the stream ended'
  exec {pipe}>&-
}

@test "an output that fails is exit 1, and a reset for the target" {
  start_target send=100000000 discard
  start_server
  run -1 bash -c "${CONNECT[*]} </dev/zero >/dev/full"
  assert_output --partial "standard output: No space left on device"
  await_log target '^reset'
  run -1 bash -c "set -o pipefail; ${CONNECT[*]} </dev/null | head -c 1 >/dev/null"
  assert_output --partial "standard output: Broken pipe"
  run -1 bash -c "${CONNECT[*]} <. >/dev/null"
  assert_output --partial "standard input: Is a directory"
}

@test "on a TCP socket, as under inetd, a cut stream ends in a reset" {
  start_target send=100000 read=1 reset
  start_server
  spawn inetd systemd-socket-activate --accept --inetd -l "$CLIENT" "$(type -P gcmcrypt)" "${CONNECT[@]:1}"
  wait_until is_listening "$CLIENT"
  run -0 app call "$CLIENT" read=100000 send=1 read
  assert_output "reset after 100000 bytes"
  kill_now target
  start_target echo
  run -0 app call "$CLIENT" swap=5000000
  assert_output "eof after 5000000 bytes"
}

@test "a damaged stream is exit 4, and only verified bytes are written" {
  start_target send=1000 read=1 send=1000
  start_server
  start_relay --fault flip --direction down --frame 3
  run -4 bash -c "(while [[ ! -s output ]]; do sleep 0.02; done; head -c 1 output) | gcmcrypt connect -k shared.key $RELAY >output"
  assert_output --partial "a record was altered"
  assert_equal "$(stat -c %s output)" 1000
}

@test "a server of another kind is exit 4, and none at all exit 1" {
  run -1 "${CONNECT[@]}" </dev/null
  assert_output "gcmcrypt: $SERVER: server unreachable: $SERVER: Connection refused"
  TARGET=$SERVER start_target 'write=SSH-2.0-OpenSSH\r\n' discard
  run -4 "${CONNECT[@]}" </dev/null
  assert_output --partial "not a gcmcrypt tunnel"
}

@test "--probe prints each stage that it reaches, and carries no data" {
  start_server
  run -1 --separate-stderr "${CONNECT[@]}" --probe <<<data
  assert_line --index 0 --partial "connected to $SERVER"
  assert_line --index 1 --partial "handshake done"
  assert_equal "${#lines[@]}" 2

  start_target write=banner read
  run -0 "${CONNECT[@]}" --probe <<<data
  assert_line --index 2 --partial "ready"
  refute_output --partial banner
  await_log target '^eof after 0 bytes'

  kill_now target
  start_target wait=never
  run -0 "${CONNECT[@]}" --probe

  make_shared_key other
  run -3 --separate-stderr gcmcrypt connect -k other.key --probe "$SERVER"
  assert_equal "${#lines[@]}" 1
}

@test "--probe says whether the connection is post-quantum" {
  start_target read
  start_server
  run -0 "${CONNECT[@]}" --probe
  assert_line --index 1 --partial "is post-quantum"
  kill_now server
  start_server 'post_quantum = "off"'
  run -0 "${CONNECT[@]}" --probe
  assert_line --index 1 --partial "is not post-quantum"
}

@test "--peer takes a line with a name, and several are tried in turn" {
  for name in old server alice; do make_key "$name"; done
  start_target echo
  start_server 'keys = ["server.key"]' 'peers_file = "alice.pub"'
  run -0 gcmcrypt connect -k alice.key --peer "$(<old.pub)" --peer "$(<server.pub)" "$SERVER" <<<hello
  assert_output hello
  run -3 gcmcrypt connect -k alice.key --peer "$(<old.pub)" --peer "$(<alice.pub)" "$SERVER" <<<hello
  assert_equal "$(grep -c accepted target.log)" 1
}

@test "both ends may have SSH keys" {
  for name in host user; do ssh-keygen -q -t ed25519 -N '' -C "$name at home" -f "$name"; done
  start_target echo
  start_server 'keys = ["host"]' 'peers_file = "user.pub"'
  run -0 gcmcrypt connect -k user --peer "$(<host.pub)" "$SERVER" <<<hello
  assert_output hello
}

@test "a locked key file is unlocked" {
  start_target echo
  start_server
  echo open-sesame >passphrase
  gcmcrypt encrypt -q --passphrase-file passphrase --kdf-memory 64K --kdf-passes 1 shared.key
  run -0 gcmcrypt connect -k shared.key.gcm --passphrase-file passphrase "$SERVER" <<<hello
  assert_output hello
}

@test "mistakes on the command line are exit 2" {
  make_key mine
  refused() {
    run -2 gcmcrypt connect "${@:2}"
    assert_output --partial "$1"
  }
  refused "address is missing" -k shared.key
  refused "no key was given" "$SERVER"
  refused "needs --peer" -k mine.key "$SERVER"
  refused "--peer goes with a secret key" -k shared.key --peer "$(gcmcrypt pubkey mine.key)" "$SERVER"
  refused "needs both a host and a port" -k shared.key localhost
  refused "cannot carry both" -k - "$SERVER" < <(cat shared.key)
  GCMCRYPT_KERNEL=abacus refused GCMCRYPT_KERNEL -k shared.key "$SERVER"
}
