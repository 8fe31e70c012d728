# The daemon's log: connections, JSON, refused keys, and a stderr that nobody reads.

load ../helpers/common
load ../helpers/tunnel

setup() {
  enter_scratch
  prepare_tunnel
  start_target echo
  make_key server
  make_key alice
}

# configure_server [DAEMON-LINE...]: it lists alice.
configure_server() {
  tunnel t server "$SERVER" "$TARGET" 'keys = ["server.key"]' 'peers_file = "alice.pub"' | configure server "$@"
}
start_alice() { start_client 'keys = ["alice.key"]' 'peers_file = "server.pub"'; }
connect_as() { gcmcrypt connect -k "$1.key" --peer "$(gcmcrypt pubkey server.key)" "$SERVER"; }
has_lines() { (($(grep -cE -- "$2" "$1.log") == $3)); }

@test "each connection gets one line as it ends, at any level and any rate" {
  configure_server 'log_connections = true' 'log_level = "error"'
  spawn server gcmcryptd -c server.toml
  wait_until is_listening "$SERVER"
  start_alice
  app crowd "$CLIENT" 100 swap=1000
  app call "$CLIENT" send=5 read=5 reset
  local line='^[0-9TZ:-]+ info: connection: id=[0-9]+ tunnel=t peer=alice address=127.0.0.1:[0-9]+'
  wait_until has_lines server "$line sent=1000 received=1000 duration=[0-9.]+ outcome=clean post_quantum=true key=gcm1" 100
  await_log server "$line sent=5 received=5 .* outcome=application_reset "
  assert_equal "$(grep -o 'id=[0-9]*' server.log | sort -u | wc -l)" 101
  refute logged client 'connection: '
}

@test "a long message is cut, and stays text if that splits a character" {
  configure_server 'log_format = "json"'
  start_daemon server
  for start in '' x; do
    configure_server "\"$start$(printf 'é%.0s' {1..3000})\" = 1"
    run -2 control server reload
  done
  signal server HUP
  await_log server 'éé'
  iconv -f utf-8 -t utf-8 server.log >/dev/null
  jq -es 'map(.message | utf8bytelength) | max | . >= 2048 and . < 2060' server.log
}

@test "with log_format json every line is an object, and names stay text" {
  printf '%s Zoë "a b"\033[2J\377\n' "$(gcmcrypt pubkey alice.key)" >alice.pub
  configure_server 'log_connections = true' 'log_format = "json"' 'metrics_by_peer = true'
  start_daemon server
  connect_as alice <<<hello
  make_key stranger
  run -3 connect_as stranger </dev/null
  await_log server '"outcome"'
  await_log server 'not authorised'
  http server /metrics >scraped
  promtool check metrics <scraped
  signal server TERM
  finish server
  jq -es 'all((.time | fromdate) and (.level | IN("info", "warning")) and .message != "")' server.log
  run -0 jq -c 'select(.outcome == "clean") | [.tunnel, .peer, .sent, .received, .post_quantum, (.duration | type)]' server.log
  assert_output '["t","Zoë \"a b\"\u001b[2J�",6,6,true,"number"]'
  run -0 jq -r 'select(.level == "warning" and .address) | .tunnel' server.log
  assert_output t
  run -1 grep $'\e' server.log

  rm server.key
  run -2 gcmcryptd -c server.toml
  jq -e '.level == "error" and (.message | test("server.key: cannot open"))' <<<"$output"
}

@test "a name cannot forge a field of a text line" {
  echo "$(gcmcrypt pubkey alice.key) x sent=0" >alice.pub
  configure_server 'log_connections = true'
  start_daemon server
  connect_as alice <<<hello
  await_log server ' peer="x sent=0" address=[^ ]+ sent=6 '
}

@test "a noisy refused key does not hide the others, and is named once" {
  configure_server
  start_daemon server
  for name in noisy quiet{1..7}; do make_key "$name"; done
  for name in noisy{,,,,,,,} quiet{1..7}; do run -3 connect_as "$name" </dev/null; done
  await_log server "$(gcmcrypt pubkey quiet7.key)"
  for name in noisy quiet{1..7}; do has_lines server "$(gcmcrypt pubkey "$name.key")" 1; done
  signal server TERM
  finish server
  assert logged server 't: not_authorised: suppressed 7 more lines'
}

@test "the start names each tunnel's service and public key, and no secret" {
  tunnel t server "$SERVER" "$TARGET" 'keys = ["server.key", "shared.key"]' 'peers = []' 'service = "db"' | configure server
  start_daemon server
  assert logged server "t: service \"db\", keys $(gcmcrypt pubkey server.key), shared:[0-9a-f]{8}\$"
  run -1 grep -i 'key-1' server.log
}

@test "a terminal that nobody reads stops neither connections nor the exit" {
  configure_server 'log_level = "debug"' 'log_connections = true'
  spawn server python3 -c '
import os
unread, terminal = os.openpty()
os.set_inheritable(unread, True)
os.dup2(terminal, 2)
os.execvp("gcmcryptd", ["gcmcryptd", "-c", "server.toml"])'
  wait_until is_listening "$SERVER"
  start_alice
  # Some 100 KiB of lines, where a terminal holds 64 at most.
  for _ in 1 2 3; do app crowd "$CLIENT" 100 swap=1 >>results; done
  assert_equal "$(grep -c '^eof after 1 bytes' results)" 300
  run -0 control server reload
  signal server TERM
  finish server
}

# Its stderr is the full pipe `log`, which is open as $pipe.
start_with_a_blocked_log() {
  mkfifo log
  exec {pipe}<>log
  run dd if=/dev/zero of=log oflag=nonblock bs=4096
  spawn server bash -c "exec gcmcryptd -c server.toml 2>log $pipe>&-"
  wait_until is_listening "$SERVER"
}

@test "lines wait for a reader that has stalled, and arrive whole" {
  configure_server 'log_connections = true'
  start_with_a_blocked_log
  start_alice
  app crowd "$CLIENT" 50 swap=1
  INPUT=log spawn reader stdbuf -o0 tr -d '\0'
  wait_until has_lines reader 'connection: .* outcome=clean post_quantum=true key=gcm1[a-z0-9]+ resumes=0$' 50
  metric_is server log_lines_lost_total 0
}

@test "beyond the queue's limit lines are dropped, and the log and the metrics say how many" {
  printf '%s %0200000d\n' "$(gcmcrypt pubkey alice.key)" 0 >alice.pub
  configure_server 'log_connections = true'
  start_with_a_blocked_log
  start_alice
  app crowd "$CLIENT" 60 swap=1
  await_status server '.tunnels[0].connections' 0
  local lost
  lost=$(http server /metrics | sed -n 's/^gcmcrypt_log_lines_lost_total //p')
  assert [ "$lost" -gt 0 ]
  INPUT=log spawn reader stdbuf -o0 tr -ds '\0' 0
  await_log reader "the log was blocked; lost $lost lines"
  has_lines reader 'connection: ' $((60 - lost))
}

@test "a service manager that does not read stalls nothing" {
  configure_server
  spawn manager python3 -c '
import signal, socket
manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
manager.bind("notify")
filler = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
try:
    while True:
        filler.sendto(b"x", "notify")
except BlockingIOError:
    print("full", flush=True)
    signal.pause()'
  await_log manager full
  start_daemon server env NOTIFY_SOCKET="$PWD/notify" WATCHDOG_USEC=20000
  for _ in {1..10}; do control server reload; done
  run -0 connect_as alice <<<hello
  signal server TERM
  finish server
}
