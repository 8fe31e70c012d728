# A client's spare connections.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/modes

setup() {
  enter_scratch
  prepare_tunnel
}

@test "a client keeps its spares, uses them, and replaces each" {
  start_target echo
  start_server
  spawn door socat "TCP-LISTEN:${RELAY##*:},bind=127.0.0.1,fork,reuseaddr" "TCP:$SERVER"
  wait_until is_listening "$RELAY"
  serve client client "listen = \"$CLIENT\"" "connect = \"$RELAY\"" 'spare_connections = 3'
  await_spares server 3
  await_spares client 3
  assert_equal "$(accepted_by target)" 0
  status_is server '[.tunnels[0].connections, .tunnels[0].handshakes, .connections_by_thread]' '[0,0,[0,0]]'

  # Only a spare can get past a listener that is gone, and each does so again once it is free.
  kill_now door
  spawn_app held crowd "$CLIENT" 3 send=5 read=5 say=open wait=enough end read
  await_log held open
  refute echoes
  touch enough
  await_spares client 3
  for _ in 1 2 3; do echoes "$CLIENT" 300000; done

  tunnel t client "$CLIENT" "$SERVER" 'spare_connections = 3' | configure client
  control client reload
  await_spares server 3
  crowd_echoes 40
  await_spares server 3
  await_metric server 'connections_total{tunnel="t"}' 46
}

@test "a client dials no more than 256 spares at once" {
  spawn_app mute serve "$SERVER" discard
  await_log mute '^listening'
  start_client 'spare_connections = 1024' 'handshake_timeout = "60s"'
  has_dialled_enough() { (($(accepted_by mute) >= 256)); }
  wait_until has_dialled_enough
  sleep 1.5 # past the next survey of the pool
  assert_equal "$(accepted_by mute)" 256
}

@test "spares hold up no drain, are no failure, and come back with the server" {
  start_target echo
  start_server
  start_client 'spare_connections = 2'
  await_spares client 2
  signal server TERM
  finish server
  logged server 'draining 0 connections'
  refute has_warned server
  await_spares client 0
  start_server
  await_spares client 2
  echoes
  refute logged client 'aborted|lost'
}

@test "a spare gives way to a real connection, which max_connections then limits" {
  start_target echo
  start_server 'max_connections = 2'
  start_client 'spare_connections = 2'
  await_spares server 2
  local plain
  plain=$(free_address)
  serve plain client "listen = \"$plain\"" "connect = \"$SERVER\""
  spawn_app held crowd "$plain" 2 send=5 read=5 say=open wait=never
  await_log held open
  await_spares server 0
  refute echoes "$plain"
  await_log server 'overloaded: max_connections is 2'
  kill_now held
  await_spares server 2
}

@test "max_connections_per_peer stops one peer, and leaves the others room" {
  local name
  for name in server alice bob; do make_key "$name"; done
  cat alice.pub bob.pub >clients.pub
  start_target echo
  start_server 'keys = ["server.key"]' 'peers_file = "clients.pub"' 'max_connections_per_peer = 2'
  start_client 'keys = ["alice.key"]' 'peers_file = "server.pub"' 'spare_connections = 1'
  spawn_app held crowd "$CLIENT" 2 send=5 read=5 say=open wait=never
  await_log held open
  refute echoes
  await_log server '\(alice\): aborted: overloaded: max_connections_per_peer is 2'
  run -0 gcmcrypt connect -k bob.key --peer "$(gcmcrypt pubkey server.key)" "$SERVER" <<<hello
  assert_output hello
  kill_now held
  wait_until echoes
}

@test "revocation cuts the spares of the revoked, and no others" {
  local name
  for name in server alice bob; do make_key "$name"; done
  cat alice.pub bob.pub >clients.pub
  start_server 'keys = ["server.key"]' 'peers_file = "clients.pub"'
  for name in alice bob; do
    serve "$name" client "listen = \"$(free_address)\"" "connect = \"$SERVER\"" "keys = [\"$name.key\"]" \
      'peers_file = "server.pub"' 'spare_connections = 2'
  done
  await_spares server 4
  cp bob.pub clients.pub
  run -0 control server reload
  assert_output --partial 'aborted 2 connections'
  await_spares alice 0
  await_log alice 'key revoked'
  await_log server 'not authorised'
  status_is server '.tunnels[0].spares' 2
  metric_is bob 'handshake_duration_seconds_count{tunnel="t"}' 2
}

@test "ends that differ on post_quantum say so" {
  start_target echo
  start_server 'post_quantum = "require"'
  start_client 'post_quantum = "off"'
  refute echoes
  await_log server 'post.quantum'
  kill_now server
  kill_now client
  start_server 'post_quantum = "off"'
  start_client 'post_quantum = "require"'
  refute echoes
  await_log client 'post.quantum'
  assert_equal "$(accepted_by target)" 0

  tunnel t server "$SERVER" "$TARGET" | configure server
  control server reload
  echoes
  metric_is server 'post_quantum_connections_total{tunnel="t"}' 1
}
