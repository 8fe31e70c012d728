# A damaged wire, dead peers, strangers and limits.

load ../helpers/common
load ../helpers/tunnel

setup() {
  enter_scratch
  prepare_tunnel
}

# The applications check every byte, so a wrong one would show as a traceback instead of "reset".
@test "a damaged or cut wire ends in a reset, and never in a clean end" {
  start_target read=300000 send=300000 read
  start_server
  VIA=$RELAY start_client
  local count=0
  for direction in up down; do
    for fault in flip drop repeat reorder cut truncate reset; do
      start_relay --fault "$fault" --direction "$direction" --frame 3
      run -0 app call "$CLIENT" send=300000 read
      assert_output --regexp '^reset after [0-9]+ bytes$'
      count=$((count + 1))
      wait_until resets_at_target "$count"
      assert logged relay "fault: $fault"
      kill_now relay
    done
  done
  refute logged target 'eof|Traceback'
  await_metric server 'aborts_total{tunnel="t",reason="protocol_error"}' 4
  await_metric client 'aborts_total{tunnel="t",reason="protocol_error"}' 4
}
resets_at_target() { (($(grep -c '^reset after' target.log) == $1)); }

@test "a wire that ends just before END is a reset, after all the verified data" {
  start_target send=1000
  start_server
  start_relay --fault cut --direction down --frame 3
  start_client
  run -0 app call "$CLIENT" read
  assert_output "reset after 1000 bytes"
  await_log client 'connection lost before the stream ended'
}

@test "frames may arrive in any pieces" {
  start_target echo
  start_server
  start_relay --fault dribble
  start_client
  run -0 app call "$CLIENT" swap=2000000
  assert_output "eof after 2000000 bytes"
}

@test "a silent peer is given up after four heartbeats, and a quiet one is not" {
  start_target echo
  start_server 'heartbeat = 1'
  start_relay --fault silence --frame 3
  start_client 'heartbeat = 1'
  tunnel t client unix:direct.sock "$SERVER" 'heartbeat = 1' | configure direct
  start_daemon direct
  spawn_app quiet call unix:direct.sock send=1 read=1 say=open wait=go swap=1
  await_log quiet open
  run -0 app call "$CLIENT" send=1 read=1 send=1 read
  assert_output "reset after 1 bytes"
  await_log client 'fell silent: nothing came for 4 s'
  await_log target '^reset after 1 bytes'
  touch go
  await_log quiet '^eof after 2 bytes'
}

@test "a killed daemon resets both applications" {
  start_target echo
  for victim in server client; do
    start_both
    spawn_app caller call "$CLIENT" send=5 read=5 say=open read
    await_log caller open
    kill_now "$victim"
    await_log caller '^reset after 5 bytes'
    kill_now "$([[ $victim == server ]] && echo client || echo server)"
  done
  wait_until resets_at_target 2
}

@test "data and then a reset arrive as data and then a reset" {
  start_target read=1 send=1000 wait=go reset
  start_both
  spawn_app caller call "$CLIENT" send=1 read=1000 say=open read
  await_log caller open
  touch go
  await_log caller '^reset after 1000 bytes'

  # Both are already waiting when the daemon next looks, which libuv's streams report as a clean end.
  kill_now target
  start_target read=1 say=open read
  spawn_app caller call "$CLIENT" send=1 wait=stopped send=1000 reset
  await_log target open
  signal client STOP
  touch stopped
  finish caller
  signal client CONT
  await_log target '^reset after 1001 bytes'
}

@test "a replay never reaches the target" {
  start_target echo
  start_server
  start_relay --record recorded
  run -0 gcmcrypt connect -k shared.key "$RELAY" <<<"pay 100"
  run -0 app call "$SERVER" upload=recorded discard
  assert_output --regexp '^(eof|reset) after 1237 bytes$' # message 2, and not one record
  await_log server 'bad first record: a replayed'
  assert_equal "$(grep -c accepted target.log)" 1
}

@test "the log tells a wrong key, an unlisted client, a dead target and a scanner apart" {
  make_key server
  make_key alice
  make_key mallory
  start_server 'keys = ["server.key"]' 'peers_file = "alice.pub"' 'service = "db"'
  local peer=(--peer "$(gcmcrypt pubkey server.key)")

  run -3 gcmcrypt connect -k alice.key --peer "$(gcmcrypt pubkey mallory.key)" --service db "$SERVER" </dev/null
  run -3 gcmcrypt connect -k alice.key "${peer[@]}" --service other "$SERVER" </dev/null
  await_metric server 'handshake_failures_total{tunnel="t",reason="wrong_key"}' 2
  await_log server 'warning: t: 127.0.0.1:[0-9]+: wrong key or service'

  run -3 gcmcrypt connect -k shared.key "$SERVER" </dev/null
  await_log server 'wrong kind of key: the client has a shared key'

  run -3 gcmcrypt connect -k mallory.key "${peer[@]}" --service db "$SERVER" </dev/null
  assert_output --partial "not authorised"
  await_log server "\($(gcmcrypt pubkey mallory.key)\): aborted: not authorised: the client is not listed"

  run -1 gcmcrypt connect -k alice.key "${peer[@]}" --service db "$SERVER" <<<"top secret"
  assert_output --partial "target unreachable"
  await_log server "\(alice\): aborted: target unreachable: $TARGET: Connection refused"
  await_metric server 'target_failures_total{tunnel="t"}' 1

  run -0 app call "$SERVER" 'write=GET /top-secret HTTP/1.0\r\n\r\n' discard
  assert_output --regexp '^(eof|reset) after 0 bytes$'
  await_log server 'not a gcmcrypt tunnel'
  refute logged server 'top.secret|GCM-S'
}

@test "an unlisted client never reaches the target, and an empty list admits nobody" {
  make_key server
  make_key alice
  start_target echo
  start_server 'keys = ["server.key"]' 'peers = []'
  run -3 gcmcrypt connect -k alice.key --peer "$(gcmcrypt pubkey server.key)" "$SERVER" <<<hello
  await_status server '.tunnels[0] | [.connections, .handshakes]' '[0,0]'
  refute logged target accepted
}

@test "a client whose server is down resets its application, and says why" {
  start_client
  run -0 app call "$CLIENT" read
  assert_output "reset after 0 bytes"
  await_log client "to $SERVER: server unreachable: $SERVER: Connection refused"
  await_metric client 'target_failures_total{tunnel="t"}' 1
}

@test "a health check is neither logged nor counted" {
  start_server
  run -0 app call "$SERVER" end read
  run -0 app call "$SERVER" reset
  run -0 app call "$SERVER" write=junk discard
  await_log server 'not a gcmcrypt'
  await_status server '.tunnels[0].handshakes' 0
  assert_equal "$(grep -cE ' t: 127.0.0.1:[0-9]+: ' server.log)" 1
  assert_equal "$(http server /metrics | awk '/^gcmcrypt_.*(failures|aborts)_total/ { n += $2 } END { print n }')" 1
}

@test "a handshake has one deadline, however it trickles" {
  start_server 'handshake_timeout = "1s"'
  local steps=()
  for byte in G C M T '\x01' '\x01' '\x00' '\x01' x; do steps+=("write=$byte" sleep=0.4); done
  run -0 app call "$SERVER" "${steps[@]}" discard
  await_log server 'handshake timed out' # had it waited for the last byte, it would say "wrong key"
}

@test "a target that never answers is given up after connect_timeout" {
  BACKLOG=0 ACCEPT_AFTER=never start_target echo
  spawn_app filler call "$TARGET" say=open wait=never
  await_log filler open
  start_server 'connect_timeout = "300ms"'
  run -1 gcmcrypt connect -k shared.key "$SERVER" </dev/null
  await_log server "target unreachable: $TARGET: Connection timed out"
}

@test "junk and idle handshakes disturb nobody, and do not flood the log" {
  start_target echo
  start_both 'max_handshakes = 20' 'handshake_timeout = "5m"'
  spawn_app live call "$CLIENT" send=1 read=1 say=open chat=over swap=0
  await_log live open
  spawn_app idlers crowd "$SERVER" 200 write=GCMT say=open wait=over
  await_metric server 'handshake_failures_total{tunnel="t",reason="evicted"}' 180
  status_is server '.tunnels[0].handshakes' 20
  run -0 app call "$CLIENT" swap=1000
  assert_output "eof after 1000 bytes"
  run -0 app crowd "$SERVER" 300 'write=\x16\x03\x01junk' discard
  touch over
  await_log live '^eof after'
  finish idlers
  signal server TERM
  finish server
  assert [ "$(wc -l <server.log)" -lt 60 ]
  assert logged server 't: evicted: suppressed [0-9]+ more lines'
}

@test "a full server refuses, and serves again when there is room" {
  start_target echo
  start_server 'max_connections = 2'
  start_client 'max_connections = 3'
  spawn_app two crowd "$CLIENT" 2 send=1 read=1 say=open wait=go swap=1
  await_log two open
  run -0 app call "$CLIENT" read
  assert_output "reset after 0 bytes"
  await_log server 'aborted: overloaded: max_connections is 2'
  touch go
  finish two
  await_status server '.tunnels[0].connections' 0
  run -0 app call "$CLIENT" swap=9
  assert_output "eof after 9 bytes"
}

@test "limits are lowered to fit the descriptors, and whoever is beyond them is reset" {
  start_target echo
  start_server
  tunnel t client "$CLIENT" "$SERVER" | configure client
  start_daemon client prlimit --nofile=100:100
  assert logged client 'warning: t: max_connections lowered from 16384 to 27 to fit the limit of 100'
  spawn_app full crowd "$CLIENT" 27 send=1 read=1 say=open wait=go swap=1
  await_log full open
  for _ in 1 2 3; do
    run -0 app call "$CLIENT" read
    assert_output "reset after 0 bytes"
  done
  touch go
  finish full
  assert_equal "$(grep -c '^eof after 2 bytes' full.log)" 27
  refute logged client 'Too many open files'
}

@test "when descriptors run out all the same, newcomers wait and live connections go on" {
  start_target echo
  start_both
  spawn_app live call "$CLIENT" send=1 read=1 say=open chat=over swap=0
  await_log live open
  prlimit --pid "${PIDS[client]}" --nofile=3:
  spawn_app late call "$CLIENT" swap=1000
  await_log client 'cannot accept: Too many open files'
  prlimit --pid "${PIDS[client]}" --nofile=1000:
  await_log late '^eof after 1000 bytes'
  touch over
  await_log live '^eof after'
}
