# Lists of servers, of targets and of server keys.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/modes

setup() {
  enter_scratch
  prepare_tunnel
  BACKUP=$(free_address) SECOND=$(free_address)
}

# The client prefers server, whose target is target, to backup, whose target is second.
start_two_of_each() {
  start_server
  serve backup server "listen = \"$BACKUP\"" "connect = \"$SECOND\""
  start_echo second "$SECOND"
  serve client client "listen = \"$CLIENT\"" "connect = $(toml_list "$SERVER" "$BACKUP")" "$@"
}

is_up() { metric_is "$1" "address_up{tunnel=\"t\",address=\"$2\"}" "$3"; }

# Fails the test if any connection on the way fails.
returns_to_target() {
  local before deadline=$((SECONDS + 60))
  before=$(accepted_by target)
  while (($(accepted_by target) == before)); do
    ((SECONDS < deadline))
    echoes
    sleep 0.3
  done
}

@test "a client leaves a dead server, names it, and returns to it" {
  start_target echo
  start_two_of_each
  echoes
  assert_equal "$(accepted_by target) $(accepted_by second)" '1 0'
  kill_now server
  crowd_echoes 10
  await_log client "passing over $SERVER: Connection refused"
  is_up client "$SERVER" 0
  start_server
  returns_to_target
  await_log client "$SERVER answers again"
  is_up client "$SERVER" 1
}

@test "a client leaves a frozen server, and nothing reaches its target when it thaws" {
  start_target echo
  start_two_of_each 'handshake_timeout = "2s"'
  signal server STOP
  crowd_echoes 5
  await_log client "to $SERVER: handshake timed out"
  signal server CONT
  await_status server '.connections_by_thread | add' 0
  assert_equal "$(accepted_by target) $(accepted_by second)" '0 5'
}

@test "a draining server finishes what it has, and newcomers go to the other" {
  start_target echo
  start_two_of_each 'spare_connections = 2'
  await_spares client 4
  spawn_app held call "$CLIENT" send=5 read=5 say=open wait=later swap=100
  await_log held open
  signal server TERM
  await_log server draining
  crowd_echoes 10
  touch later
  await_log held '^eof after 105 bytes'
  finish server
  assert_equal "$(accepted_by target) $(accepted_by second)" '1 10'
}

@test "what was sent to a server with a dead target goes whole to the other, and spares do not hide that it is dead" {
  start_two_of_each 'spare_connections = 2'
  await_spares client 4
  echoes "$CLIENT" 3000000
  await_log client "to $SERVER: aborted by the peer: target unreachable"
  await_spares client 4
  is_up client "$SERVER" 0
  await_metric client 'bytes_total{tunnel="t",direction="sent"}' 3000000
  await_metric client 'connections_total{tunnel="t"}' 1
  start_target echo
  returns_to_target
}

@test "an application is reset after 16 tries" {
  local servers=("127.0.0."{1..20}":${SERVER##*:}")
  serve server server "listen = $(toml_list "${servers[@]}")" "connect = \"$TARGET\""
  serve client client "listen = \"$CLIENT\"" "connect = $(toml_list "${servers[@]}")"
  assert_equal "$(app call "$CLIENT" send=5 read)" 'reset after 0 bytes'
  await_metric server 'aborts_total{tunnel="t",reason="target_unreachable"}' 16
}

@test "a request that may have reached a target is never sent again" {
  start_target read=5 say=ran wait=never
  start_server
  serve backup server "listen = \"$BACKUP\"" "connect = \"$SECOND\""
  start_echo second "$SECOND"
  serve client client "listen = \"$CLIENT\"" "connect = $(toml_list "$SERVER" "$BACKUP")" 'spare_connections = 1'
  await_spares client 2
  # OPEN and the request are on the wire, and the client cannot know what became of them.
  signal server STOP
  spawn_app caller call "$CLIENT" send=5 read
  await_metric client 'bytes_total{tunnel="t",direction="sent"}' 5
  kill_now server
  await_log caller '^reset after 0 bytes'
  assert_equal "$(accepted_by second)" 0
  echoes
}

@test "when every server fails, the application is reset and each is named" {
  start_two_of_each
  kill_now backup
  run -0 app call "$CLIENT" send=5 read
  assert_output 'reset after 0 bytes'
  await_log client "to $SERVER: aborted by the peer: target unreachable"
  await_log client "server unreachable: $BACKUP: Connection refused"
}

@test "a server leaves a dead target, and returns to it" {
  start_echo second "$SECOND"
  serve server server "listen = \"$SERVER\"" "connect = $(toml_list "$TARGET" "$SECOND")"
  start_client
  crowd_echoes 5
  await_log server "passing over $TARGET: Connection refused"
  start_target echo
  returns_to_target
}

@test "a server's key rotates, and no client sees a failure" {
  local name eager
  for name in old new alice; do make_key "$name"; done
  local own=('keys = ["alice.key"]' 'peers_file = "servers.pub"')
  server_has() { tunnel t server "$SERVER" "$TARGET" "keys = $(toml_list "$@")" 'peers_file = "alice.pub"' | configure server; }
  start_target echo
  server_has old.key
  start_daemon server

  # These clients learn the new key before the server has it.
  cat new.pub old.pub >servers.pub
  eager=$(free_address)
  start_client "${own[@]}"
  serve eager client "listen = \"$eager\"" "connect = \"$SERVER\"" "${own[@]}" 'spare_connections = 2'
  crowd_echoes 5
  await_spares eager 2
  echoes "$eager"
  refute has_warned client

  server_has new.key old.key
  control server reload
  echoes
  server_has new.key
  control server reload
  echoes
  echoes "$eager"
  refute has_warned client
}
