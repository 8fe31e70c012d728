# Agents and relays.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/modes

setup() {
  enter_scratch
  prepare_tunnel
}

two_agents() {
  local name
  for name in relay one two; do make_key "$name"; done
  cat one.pub two.pub >agents.pub
  SECOND=$(free_address)
  start_relay_daemon 'keys = ["relay.key"]' 'peers_file = "agents.pub"'
  start_agent one "$TARGET" 'keys = ["one.key"]' 'peers_file = "relay.pub"'
  start_agent two "$SECOND" 'keys = ["two.key"]' 'peers_file = "relay.pub"'
  await_spares relay 8
}

@test "an application at the relay reaches the agent's target, which is told who called" {
  start_target proxy echo
  start_relay_daemon
  start_agent agent "$TARGET" 'proxy_protocol = "open"'
  run -0 app call "$CLIENT" port swap=5000000
  assert_line 'eof after 5000000 bytes'
  logged target "^proxy 127.0.0.1 ${lines[0]#port } to 127.0.0.1 ${CLIENT##*:}\$"
  await_spares agent 5
}

@test "an application waits for an agent, but no longer than connect_timeout" {
  start_target echo
  start_relay_daemon 'connect_timeout = "200ms"'
  run -0 app call "$CLIENT" read
  assert_output 'reset after 0 bytes'
  await_log relay 'no agent had a spare'

  kill_now relay
  start_relay_daemon
  spawn_app early call "$CLIENT" swap=1000
  await_status relay '.connections_by_thread | add' 1
  start_agent agent "$TARGET"
  await_log early '^eof after 1000 bytes'
}

@test "a burst of 1,000 loses none, and the surplus is retired" {
  ulimit -n "$(ulimit -Hn)"
  (($(ulimit -n) >= 4096)) || skip "needs 4,096 descriptors"
  start_target echo
  start_relay_daemon 'connect_timeout = "60s"'
  start_agent agent "$TARGET"
  await_spares relay 4
  crowd_echoes 1000
  assert_equal "$(accepted_by target)" 1000
  await_spares relay 4
  refute has_warned relay
  refute has_warned agent
}

@test "two agents share the load, and one whose target is down loses nothing" {
  two_agents
  start_target echo
  start_echo second "$SECOND"
  for _ in 1 2 3 4 5 6; do echoes; done
  assert_equal "$(accepted_by target) $(accepted_by second)" '3 3'
  kill_now second
  crowd_echoes 20
  assert_equal "$(accepted_by target)" 23
  await_log relay '\(two\): aborted by the peer: target unreachable'

  kill_now target
  run -0 app call "$CLIENT" read
  assert_output 'reset after 0 bytes'
}

@test "a frozen agent costs the connection that finds it out, and no more" {
  two_agents
  start_target echo
  start_echo second "$SECOND"
  signal two STOP
  spawn_app pair crowd "$CLIENT" 2 send=5 sleep=3 say=late read=5
  await_log pair late
  crowd_echoes 10
  assert_equal "$(accepted_by target)" 11
  signal two CONT
  finish pair
  assert_equal "$(grep -c '^done after 5 bytes' pair.log)" 2
}

@test "revoking an agent cuts its connections and spares, and no others" {
  two_agents
  start_target echo
  start_echo second "$SECOND"
  spawn_app held crowd "$CLIENT" 2 send=5 read=5 say=open wait=revoked send=5 read=5
  await_log held open
  await_spares relay 8
  cp one.pub agents.pub
  run -0 control relay reload
  assert_output --partial 'aborted 5 connections'
  touch revoked
  finish held
  logged held '^done after 10 bytes'
  logged held '^reset after 5 bytes'
  crowd_echoes 4
  assert_equal "$(accepted_by second)" 1
}

@test "a killed agent or relay is a reset" {
  start_target echo
  start_relay_daemon
  start_agent agent "$TARGET"
  spawn_app first call "$CLIENT" send=5 read=5 say=open read
  await_log first open
  kill_now agent
  await_log first '^reset after 5 bytes'
  await_log target '^reset after 5 bytes'

  start_agent agent "$TARGET"
  spawn_app second call "$CLIENT" send=6 read=6 say=open read
  await_log second open
  kill_now relay
  await_log second '^reset after 6 bytes'
  await_log target '^reset after 6 bytes'
}

@test "an agent keeps spares at each of its relays, even if one is down" {
  local other
  other=$(free_address)
  serve agent agent "relay = $(toml_list "$other" "$SERVER")" "connect = \"$TARGET\""
  start_relay_daemon
  await_spares relay 4
  await_log agent "spare to $other: .*Connection refused"
  serve other relay "listen = \"$other\"" "expose = \"$(free_address)\""
  await_spares other 4
  await_spares agent 8
}

@test "ends in the wrong modes say so" {
  start_target echo
  start_server
  start_agent agent "$TARGET"
  await_metric agent 'address_up{tunnel="t",address="'"$SERVER"'"}' 0
  logged agent 'warning: .*not a relay'
  kill_now agent
  kill_now server

  start_relay_daemon
  CLIENT=$(free_address)
  start_client
  refute echoes
  await_log client 'incompatible'
  await_log relay 'incompatible'
  assert_equal "$(accepted_by target)" 0
}
