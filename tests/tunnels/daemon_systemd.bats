# What gcmcryptd says to a service manager and takes from it, with the manager played by the test.

load ../helpers/common
load ../helpers/tunnel

setup() {
  enter_scratch
  prepare_tunnel
  tunnel t server "$SERVER" "$TARGET" | configure server
}

# Each notification becomes a line of manager.log.
start_manager() {
  spawn manager python3 -uc '
import socket
manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
manager.bind("notify")
while True:
    print(*manager.recv(4096).decode().splitlines())'
  wait_until test -S notify
}

pings() { grep -c '^WATCHDOG=1$' manager.log || true; }
has_pinged() { (($(pings) >= $1)); }

@test "it tells when it is ready, reloading and stopping, also after a rejected file" {
  start_manager
  start_daemon server env NOTIFY_SOCKET="$PWD/notify"
  control server reload
  echo nonsense >>server.toml
  run -2 control server reload
  signal server TERM
  finish server
  await_log manager STOPPING
  run cut -d ' ' -f 1 manager.log
  assert_output $'READY=1\nRELOADING=1\nREADY=1\nRELOADING=1\nREADY=1\nSTOPPING=1'
  assert logged manager '^RELOADING=1 MONOTONIC_USEC=[0-9]+$'
}

@test "the watchdog starves while one loop hangs" {
  ((EUID == 0)) || skip "only root may stop one thread of a process that forbids dumps"
  start_manager
  start_daemon server env NOTIFY_SOCKET="$PWD/notify" WATCHDOG_USEC=200000
  wait_until has_pinged 3
  local loop before
  loop=$(grep -lx gcmcryptd-loop "/proc/${PIDS[server]}"/task/*/comm | tail -n 1 | cut -d / -f 5)
  spawn freezer python3 -c '
import ctypes, signal, sys
SEIZE, INTERRUPT = 0x4206, 0x4207
for request in SEIZE, INTERRUPT:
    assert ctypes.CDLL(None).ptrace(request, int(sys.argv[1]), None, None) == 0
signal.pause()' "$loop"
  wait_until grep -q '^State:.t' "/proc/${PIDS[server]}/task/$loop/status"
  http server /metrics >/dev/null # the main thread still runs
  sleep 2
  before=$(pings)
  sleep 1
  assert_equal "$(pings)" "$before"
  kill_now freezer
  wait_until has_pinged $((before + 3))
}

@test "it takes sockets by name, several to a name, and never removes their paths" {
  start_target echo
  tunnel t server systemd:in "$TARGET" | configure server
  spawn server systemd-socket-activate -l "$SERVER" -l "$PWD/in.sock" -l "$RELAY" --fdname in:in:spare \
    gcmcryptd -c server.toml
  wait_until is_listening "$RELAY"
  for address in "$SERVER" unix:in.sock; do
    run -0 gcmcrypt connect -k shared.key "$address" <<<hello
    assert_output hello
  done
  assert logged server 'nothing listens on systemd:spare'

  tunnel t server systemd:absent "$TARGET" | configure server
  run -2 control server reload
  assert_output --partial "systemd passed no socket of that name"
  tunnel t server systemd:spare "$TARGET" | configure server
  run -0 control server reload
  run -0 gcmcrypt connect -k shared.key "$RELAY" <<<hello
  signal server TERM
  finish server
  assert [ -S in.sock ]
}

@test "sockets meant for another process are left alone" {
  tunnel t server systemd:in "$TARGET" | configure server
  run -2 env LISTEN_PID=1 LISTEN_FDS=1 LISTEN_FDNAMES=in gcmcryptd -c server.toml
  assert_output --partial "systemd passed no socket"
}

@test "keys may be credentials, and the control socket goes in the runtime directory" {
  mkdir credentials runtime
  install -m 440 shared.key credentials/tunnel
  start_target echo
  tunnel t server "$SERVER" "$TARGET" 'keys = ["credential:tunnel"]' >server.toml
  run -2 env -u CREDENTIALS_DIRECTORY gcmcryptd -c server.toml check
  assert_output --partial "CREDENTIALS_DIRECTORY is not set"
  export RUNTIME_DIRECTORY=$PWD/runtime:$PWD/other
  start_daemon server env CREDENTIALS_DIRECTORY="$PWD/credentials"
  refute logged server 'any user'
  run -0 gcmcrypt connect -k shared.key "$SERVER" <<<hello
  assert [ -S runtime/control ]
  run -0 control server reload
  rm server.toml
  run -2 control server reload
  assert logged server 'reload rejected'
}

@test "lines carry priorities when, and only when, stderr is the journal" {
  touch server.log
  start_daemon server env JOURNAL_STREAM="$(stat -c %d:%i server.log)"
  run -1 gcmcrypt connect -k shared.key "$SERVER" </dev/null
  await_log server '^<4>t: .*target unreachable'
  assert logged server '^<6>ready: '
  kill_now server
  start_daemon server env JOURNAL_STREAM=1:1
  assert logged server '^20[0-9T:-]+Z info: ready: '
}

@test "it forbids core dumps before it reads a key" {
  skip_if_sanitized
  strace -e trace=prctl,openat -o calls gcmcryptd -c server.toml check
  run -0 grep -m 1 -E 'PR_SET_DUMPABLE|shared.key|server.toml' calls
  assert_output --regexp 'PR_SET_DUMPABLE, (0|SUID_DUMP_DISABLE)'
}

# These two need a wildcard address, so they get a network of their own that has only loopback.
in_private_network() {
  unshare --user --map-root-user --net true 2>/dev/null || skip "cannot make a network namespace"
  PRIVATE=(unshare --user --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh)
}

@test "a client refuses a socket from systemd that other machines could reach" {
  in_private_network
  tunnel t client systemd:in "$SERVER" | configure client
  spawn client "${PRIVATE[@]}" systemd-socket-activate -l "0.0.0.0:7000" -l "$PWD/wake.sock" --fdname in:wake \
    gcmcryptd -c client.toml
  await_log client 'Listening on .*wake.sock'
  app call unix:wake.sock
  finish client 2
  assert logged client 'systemd:in is 0.0.0.0:7000, which would let other machines'
}

@test "a reload may narrow or widen a listener on the same port" {
  in_private_network
  tunnel t server 0.0.0.0:7000 "$TARGET" | configure server
  start_daemon server "${PRIVATE[@]}"
  for listen in 127.0.0.1:7000=0100007F 0.0.0.0:7000=00000000; do
    tunnel t server "${listen%=*}" "$TARGET" | configure server
    run -0 control server reload
    assert_equal "$(awk '$4 == "0A" { print $2 }' "/proc/${PIDS[server]}/net/tcp")" "${listen#*=}:1B58"
  done
}
