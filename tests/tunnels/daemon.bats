# Running gcmcryptd: reloading, draining, status and metrics.
# shellcheck disable=SC2030,SC2031  # setup gives each test its own addresses

load ../helpers/common
load ../helpers/tunnel

setup() {
  enter_scratch
  prepare_tunnel
  start_target echo
}

# hold NAME ADDRESS: opens a connection that echoes until the file "over" appears.
hold() {
  spawn_app "$1" call "$2" send=1 read=1 say=open chat=over swap=0
  await_log "$1" open
}

# A server that lists alice and bob, and a client daemon with a tunnel for each, on $ALICE and $BOB.
start_two_peers() {
  make_key server
  make_key alice
  make_key bob
  cat alice.pub bob.pub >clients.pub
  ALICE=$CLIENT BOB=$RELAY
  start_server 'keys = ["server.key"]' 'peers_file = "clients.pub"'
  {
    tunnel alice client "$ALICE" "$SERVER" 'keys = ["alice.key"]' 'peers_file = "server.pub"'
    tunnel bob client "$BOB" "$SERVER" 'keys = ["bob.key"]' 'peers_file = "server.pub"'
  } | configure client
  start_daemon client
}

@test "revoking a peer aborts its connections and no others" {
  start_two_peers
  hold alice "$ALICE"
  hold bob "$BOB"
  hold bob2 "$BOB"
  status_is server '.tunnels[0].peers' '{"alice":1,"bob":2}'
  cp alice.pub clients.pub
  run -0 control server reload
  assert_line "reloaded; aborted 2 connections"
  await_log bob '^reset'
  await_log bob2 '^reset'
  await_log client 'bob: .*aborted by the peer: key revoked'
  run -0 app call "$BOB" read
  assert_output "reset after 0 bytes"

  cat bob.pub >>clients.pub
  signal server HUP
  await_log server 'reloaded; aborted 0 connections'
  run -0 app call "$BOB" swap=3
  assert_output "eof after 3 bytes"
  touch over
  await_log alice '^eof'
}

@test "a client aborts the connections whose server or tunnel was removed" {
  start_two_peers
  hold alice "$ALICE"
  hold bob "$BOB"
  tunnel alice client "$ALICE" "$SERVER" 'keys = ["alice.key"]' 'peers_file = "server.pub"' | configure client
  run -0 control client reload
  assert_line "reloaded; aborted 1 connection"
  await_log bob '^reset'
  refute is_listening "$BOB"
  refute logged alice reset

  cp bob.pub server.pub
  run -0 control client reload
  assert_line "reloaded; aborted 1 connection"
  await_log alice '^reset'
}

@test "a key is rotated without a break, and the old one then stops working" {
  start_both
  hold old "$CLIENT"
  make_shared_key new
  tunnel t server "$SERVER" "$TARGET" 'keys = ["shared.key", "new.key"]' | configure server
  tunnel t client "$CLIENT" "$SERVER" 'keys = ["new.key", "shared.key"]' | configure client
  for end in server client; do
    run -0 control "$end" reload
    assert_line "reloaded; aborted 0 connections"
  done
  hold new "$CLIENT"

  # The file's content changes, and the configuration does not.
  mv shared.key old.key
  cp new.key shared.key
  run -0 control server reload
  assert_line "reloaded; aborted 1 connection"
  await_log old '^reset'
  run -3 gcmcrypt connect -k old.key "$SERVER" </dev/null
  touch over
  await_log new '^eof'
}

@test "a handshake that began before a reload is judged by the new keys" {
  start_server
  spawn gate socat -d -d "TCP:$SERVER" "UNIX-LISTEN:gate.sock"
  await_status server '.tunnels[0].handshakes' 1
  mv shared.key old.key
  make_shared_key shared
  run -0 control server reload
  run -3 gcmcrypt connect -k old.key unix:gate.sock </dev/null
  refute logged target accepted
}

@test "a handshake for the service of before a reload does not reach the new one" {
  start_server 'service = "staging"'
  spawn gate socat -d -d "TCP:$SERVER" "UNIX-LISTEN:gate.sock"
  await_status server '.tunnels[0].handshakes' 1
  sed -i s/staging/production/ server.toml
  run -0 control server reload
  run -3 gcmcrypt connect -k shared.key --service staging unix:gate.sock </dev/null
  refute logged target accepted
}

@test "a bad file changes nothing, and the command, the log and the metric say so" {
  start_both
  hold live "$CLIENT"
  cp server.toml good.toml
  rejected() {
    run -2 control server reload
    assert_output --regexp "reload rejected, nothing changed: .*$1"
    assert logged server "error: reload rejected, nothing changed: .*$1"
    metric_is server last_reload_successful 0
    cp good.toml server.toml
  }
  echo 'this is not = toml' >>server.toml
  rejected 'server.toml:[0-9]+: '
  sed -i 's/shared.key/missing.key/' server.toml
  rejected 'missing.key: cannot open: No such file'

  # The first new listener could be opened, and must be closed again; and the new key must not be used.
  make_shared_key new
  {
    tunnel t server "$RELAY" "$TARGET" 'keys = ["new.key"]'
    tunnel u server "$TARGET" "$RELAY"
  } | configure server
  rejected "cannot listen on $TARGET: Address already in use"
  refute is_listening "$RELAY"

  run -0 app call "$CLIENT" swap=3
  assert_output "eof after 3 bytes"
  run -0 control server status
  assert_output --partial "The last reload was rejected"
  run -0 control server reload
  metric_is server last_reload_successful 1
  touch over
  await_log live '^eof'
}

@test "listeners come, go and change their modes, and an unchanged one stays open" {
  start_server
  sockets() { find "/proc/${PIDS[server]}/fd" -lname 'socket:*' -printf '%l\n' | sort; }
  local before
  before=$(sockets)
  { tunnel t server "$SERVER" "$TARGET" && tunnel u server unix:u.sock "$TARGET"; } | configure server
  run -0 control server reload
  assert_equal "$(comm -23 <(echo "$before") <(sockets))" ""
  assert_equal "$(stat -c %a u.sock)" 600
  run -0 gcmcrypt connect -k shared.key unix:u.sock <<<hello

  printf 'socket_mode = "0660"\nsocket_group = "%s"\n' "$(id -gn)" >>server.toml
  run -0 control server reload
  assert_equal "$(stat -c %a u.sock)" 660

  tunnel t server "127.0.0.2:${SERVER##*:}" "$TARGET" | configure server
  run -0 control server reload
  refute [ -e u.sock ]
  run -0 gcmcrypt connect -k shared.key "127.0.0.2:${SERVER##*:}" <<<hello
  run -1 gcmcrypt connect -k shared.key "$SERVER" <<<hello
}

@test "a Unix path is taken only from a dead socket, and removed only if it is still ours" {
  SERVER=unix:s.sock
  start_server
  tunnel t server "$SERVER" "$TARGET" | configure second
  run -1 gcmcryptd -c second.toml
  assert_output --partial "Address already in use"
  run -0 gcmcrypt connect -k shared.key "$SERVER" <<<hello

  kill_now server
  start_daemon server
  rm s.sock
  echo precious >s.sock
  signal server TERM
  finish server
  refute [ -e server.control ]
  run -1 gcmcryptd -c second.toml
  assert_equal "$(cat s.sock)" precious
}

@test "100 reloads under load lose no connection and no byte, and memory stays level" {
  start_two_peers
  hold one "$ALICE"
  hold two "$BOB"
  cat >newcomers <<<"until [[ -e over ]]; do
    [[ \$(echo hi | gcmcrypt connect -k bob.key --peer $(gcmcrypt pubkey server.key) $SERVER) == hi ]] || exit 1
  done"
  spawn newcomers bash newcomers
  make_key carol
  local settled
  for round in {1..110}; do
    if ((round % 2)); then cat alice.pub bob.pub carol.pub; else cat bob.pub alice.pub; fi >clients.pub
    [[ $(control server reload) == *"reloaded; aborted 0 connections" ]]
    [[ $(control client reload) == *"reloaded; aborted 0 connections" ]]
    if ((round == 10)); then settled=$(resident_kib server); fi
  done
  local grown=$(($(resident_kib server) - settled))
  touch over
  finish newcomers
  await_log one '^eof'
  await_log two '^eof'
  refute logged server 'aborted:|lost'
  skip_if_sanitized
  assert [ "$grown" -lt 2048 ]
}

@test "SIGTERM stops accepting, lets connections finish, and exits 0" {
  start_both
  hold live "$CLIENT"
  run -0 http server /ready --fail
  signal server TERM
  await_log server 'draining 1 connection'
  refute is_listening "$SERVER"
  run -0 http server /ready -w '%{http_code}'
  assert_output $'draining\n503'
  status_is server .draining true
  run -2 control server reload
  status_is server .last_reload_successful false
  touch over
  await_log live '^eof'
  finish server
}

@test "a second SIGTERM, or drain_timeout, aborts what is left" {
  start_both
  hold first "$CLIENT"
  signal server TERM
  await_log server draining
  signal server TERM
  finish server
  await_log first '^reset'
  await_log client 'aborted by the peer: shutting down'

  tunnel t server "$SERVER" "$TARGET" | configure server 'drain_timeout = "200ms"'
  start_daemon server
  hold second "$CLIENT"
  signal server TERM
  finish server
  await_log second '^reset'
}

@test "status is a table or JSON, for the daemon's user alone" {
  start_two_peers
  hold alice "$ALICE"
  spawn_app idle call "$SERVER" wait=over
  await_status server '.tunnels | map({name, mode, connections, handshakes, peers})' \
    '[{"name":"t","mode":"server","connections":1,"handshakes":1,"peers":{"alice":1}}]'
  run -0 control server status
  assert_line --regexp "^t +server +1 +[0-9]+ +1 +$SERVER +$TARGET\$"
  assert_line --regexp '^t +alice +1$'
  assert_equal "$(stat -c %a server.control)" 600
  run -0 gcmcryptd status --control server.control
  run -0 app call unix:server.control 'write=dance\n' show
  assert_line "the daemon does not know that command"

  kill_now server
  run -1 control server status
  assert_output --partial "cannot reach the daemon"
}

@test "metrics count what happened, and promtool accepts them" {
  start_both
  run -0 app call "$CLIENT" send=1000 read=1000 end read
  for series in 'connections_total{tunnel="t"} 1' 'connections_active{tunnel="t"} 0' \
    'bytes_total{tunnel="t",direction="sent"} 1000' 'bytes_total{tunnel="t",direction="received"} 1000' \
    'handshake_duration_seconds_bucket{tunnel="t",le="+Inf"} 1' 'last_reload_successful 1'; do
    await_metric server "${series% *}" "${series##* }"
    await_metric client "${series% *}" "${series##* }"
  done
  http server /metrics >scraped
  run -0 promtool check metrics <scraped
  assert_output ""
}

@test "names stay text in labels, JSON, tables and logs" {
  make_key server
  make_key alice
  tunnel 'a\"b\\c\nerror: \u001b[2Jé' server "$SERVER" "$TARGET" 'keys = ["server.key"]' \
    "peers = [\"$(gcmcrypt pubkey alice.key) Zoë \\\"\\u001b]0;x\"]" | configure server 'log_level = "debug"'
  start_daemon server
  mkfifo input
  exec {pipe}<>input
  INPUT=input spawn connect gcmcrypt connect -k alice.key --peer "$(gcmcrypt pubkey server.key)" "$SERVER"
  await_status server '.tunnels[0] | [.name, .peers]' '["a\"b\\c\nerror: \u001b[2Jé",{"Zoë \"\u001b]0;x":1}]'
  http server /metrics >scraped
  promtool check metrics <scraped
  grep -qF 'connections_active{tunnel="a\"b\\c\nerror: ' scraped
  await_log server 'Zoë.*opened'
  control server status >table
  run -1 grep -E $'\e|^error' server.log table
  exec {pipe}>&-
}

@test "the endpoint answers GET and HEAD only, and bounds size and time" {
  tunnel t server "$SERVER" "$TARGET" | configure server
  sed -i "s/unix:server.metrics/$RELAY/" server.toml
  start_daemon server
  spawn_app slow call "$RELAY" 'write=GET /metrics HTTP/1.1\r\n' say=open discard
  code() { curl -sS --noproxy '*' -o /dev/null -w '%{http_code}' "${@:2}" "http://$RELAY$1"; }
  assert_equal "$(code '/metrics?x=1')" 200
  assert_equal "$(code /other)" 404
  assert_equal "$(code /metrics -d body)" 405
  assert_equal "$(code /ready -H "X: $(printf %9000s x | tr ' ' x)")" 431
  run -0 app call "$RELAY" 'write=HEAD /ready HTTP/1.0\r\n\r\n' show
  assert_line --partial "Content-Length: 6"
  refute_line ready
  await_log slow '^eof after 0 bytes'

  spawn_app idlers crowd "$RELAY" 200 say=open wait=over
  await_log idlers open
  assert_equal "$(code /ready)" 200
}

@test "a blocked or closed log stops nothing" {
  tunnel t server "$SERVER" "$TARGET" | configure server 'log_level = "debug"'
  mkfifo log
  exec {pipe}<>log
  run dd if=/dev/zero of=log oflag=nonblock bs=4096
  spawn server bash -c "exec gcmcryptd -c server.toml 2>log $pipe>&-"
  wait_until is_listening "$SERVER"
  run -0 gcmcrypt connect -k shared.key "$SERVER" <<<hello
  # With no reader left, each line now raises SIGPIPE.
  exec {pipe}>&-
  run -0 gcmcrypt connect -k shared.key "$SERVER" <<<hello
  run -0 control server reload
}
