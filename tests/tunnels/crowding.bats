# Tunnels, agents and handshakes that compete for a daemon's room.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/modes

setup() {
  enter_scratch
  prepare_tunnel
}

@test "one of many tunnels may use most of the descriptors, and the others keep a reserve" {
  start_target echo
  start_server
  local index
  {
    tunnel busy client "$CLIENT" "$SERVER"
    for index in {1..9}; do tunnel "idle$index" client "unix:idle$index" "$SERVER"; done
  } | configure client
  start_daemon client prlimit --nofile=400:400
  assert_equal "$(grep -c lowered client.log)" 1
  # There is room for 154 connections, and 7 are kept for each of the nine.
  spawn_app held crowd "$CLIENT" 91 send=1 read=1 say=open wait=never
  await_log held open
  refute echoes
  await_log client 'overloaded: the tunnels have used up the limit on descriptors'
  echoes unix:idle9
  refute logged client 'Too many open files'
}

@test "a handshake that gives way to a newer one is not taken for a wrong key" {
  start_target echo
  start_server 'max_handshakes = 1'
  spawn_app evicted call "$SERVER" say=in read
  await_status server '.tunnels[0].handshakes' 1
  echoes_directly() { [[ $(gcmcrypt connect -k shared.key "$SERVER" <<<hello) == hello ]]; }
  echoes_directly
  await_log evicted '^reset after 0 bytes'

  spawn_app resetter serve "$CLIENT" sleep=0.2 reset
  await_log resetter '^listening'
  run -1 gcmcrypt connect -k shared.key --probe "$CLIENT"
  assert_output --partial 'closed during the handshake: Connection reset'
  refute_output --partial 'wrong key'
}

@test "steady use piles up no spares at a relay" {
  start_target echo
  start_relay_daemon
  start_agent agent "$TARGET"
  await_spares relay 4
  for _ in {1..6}; do
    echoes
    await_spares relay 5
  done
}

handshakes_at() { http "$1" /metrics | grep '^gcmcrypt_handshake_duration_seconds_count'; }
# For longer than an agent's longest back-off.
is_left_alone() { [[ $(handshakes_at "$1") == "$(sleep 6 && handshakes_at "$1")" ]]; }

@test "an agent that a full relay gives fewer spares than it wants stops asking, and still replaces them" {
  start_target echo
  start_relay_daemon 'max_connections = 2'
  start_agent agent "$TARGET"
  await_spares relay 2
  wait_until is_left_alone relay
  for _ in 1 2 3 4 5; do echoes; done
  kill_now relay
  start_relay_daemon
  await_spares relay 4
}

@test "a draining relay does not wait for applications that no agent can serve" {
  start_relay_daemon 'connect_timeout = "1h"'
  spawn_app waiting call "$CLIENT" read
  await_status relay '.connections_by_thread | add' 1
  signal relay TERM
  await_log waiting '^reset after 0 bytes'
  finish relay
  refute logged relay 'stopped draining'
}
