# Several tunnels on one port, and balancers in front of it.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/modes

setup() {
  enter_scratch
  prepare_tunnel
}

@test "servers and a relay share a port, each with its own clients and counts" {
  local name second exposed
  for name in server alice bob; do make_key "$name"; done
  second=$(free_address) exposed=$(free_address)
  start_target echo
  start_echo second "$second"
  tables() {
    table a server "listen = \"$SERVER\"" "connect = \"$TARGET\"" 'service = "a"' 'keys = ["server.key"]' 'peers_file = "alice.pub"'
    tables_but_a
  }
  tables_but_a() {
    table b server "listen = \"$SERVER\"" "connect = \"$second\"" 'service = "b"' 'keys = ["server.key"]' 'peers_file = "bob.pub"'
    table c relay "listen = \"$SERVER\"" "expose = \"$exposed\"" 'service = "c"'
  }
  tables | configure server
  start_daemon server
  call() { gcmcrypt connect -k "$1.key" --peer "$(gcmcrypt pubkey server.key)" --service "$2" "$SERVER" <<<hello; }
  run -0 call alice a
  run -0 call bob b
  run -3 call alice b
  run -3 call alice nothing
  assert_equal "$(accepted_by target) $(accepted_by second)" '1 1'
  await_log server ' b: .*not authorised'
  metric_is server 'connections_total{tunnel="b"}' 1

  start_agent agent "$TARGET" 'service = "c"'
  spawn_app held call "$exposed" send=5 read=5 say=open wait=later swap=5
  await_log held open
  tables_but_a | configure server
  run -0 control server reload
  assert_output --partial 'aborted 0 connections'
  run -3 call alice a
  run -0 call bob b
  touch later
  await_log held '^eof after 10 bytes'
}

@test "a PROXY header is required from a listed network, and is junk from any other" {
  start_target echo
  start_server 'accept_proxy_from = ["127.0.0.0/8"]' 'handshake_timeout = "3s"'
  run -3 gcmcrypt connect -k shared.key "$SERVER" </dev/null
  await_log server 'a PROXY header was expected'
  app call "$SERVER" 'write=PROXY TCP4 192.0.2.7 ' read
  await_log server 'handshake timed out'
  app call "$SERVER" 'write=PROXY TCP4 192.0.2.7 ' sleep=0.1 'write=192.0.2.1 5 6\r\nGET' read
  await_log server '192.0.2.7:5: not a gcmcrypt tunnel'

  tunnel t server "$SERVER" "$TARGET" 'accept_proxy_from = ["192.0.2.0/24"]' | configure server
  control server reload
  app call "$SERVER" 'write=PROXY TCP4 192.0.2.8 192.0.2.1 5 6\r\n' read
  await_metric server 'handshake_failures_total{tunnel="t",reason="not_a_tunnel"}' 3
  refute logged server 192.0.2.8
  run -0 gcmcrypt connect -k shared.key "$SERVER" </dev/null
}
