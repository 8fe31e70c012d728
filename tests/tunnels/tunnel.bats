# Data through a pair of daemons.
# shellcheck disable=SC2030,SC2031  # setup gives each test its own addresses

load ../helpers/common
load ../helpers/tunnel

setup() {
  enter_scratch
  prepare_tunnel
}

@test "a shared key carries data both ways at once, and every descriptor comes back" {
  start_target echo
  start_both
  local idle_server idle_client
  idle_server=$(descriptors server) idle_client=$(descriptors client)
  for size in 0 1 65517 65518 65519 1048288 1048289 30000000; do
    run -0 app call "$CLIENT" "swap=$size"
    assert_output "eof after $size bytes"
  done
  wait_until has_descriptors server "$idle_server"
  wait_until has_descriptors client "$idle_client"
  refute logged server 'aborted|lost|error'
  refute logged client 'aborted|lost|error'
}

@test "public keys work, and the server tries each of its keys" {
  make_key old
  make_key new
  make_key alice
  start_target echo
  start_server 'keys = ["old.key", "new.key"]' 'peers_file = "alice.pub"'
  start_client 'keys = ["alice.key"]' "peers = [\"$(gcmcrypt pubkey new.key)\"]"
  run -0 app call "$CLIENT" swap=100000
  assert_output "eof after 100000 bytes"
  run -0 gcmcrypt connect -k alice.key --peer "$(gcmcrypt pubkey old.key)" "$SERVER" <<<hello
  assert_output hello
}

@test "one process serves both ends, over IPv4, IPv6, Unix sockets and a name" {
  local six
  six="[::1]:$(free_port)"
  grep -qs '^0\{31\}1 ' /proc/net/if_inet6 || skip "no IPv6 loopback"
  TARGET=unix:target.sock
  start_target echo
  {
    tunnel s server "$SERVER" "$TARGET" | sed "s/^listen = .*/listen = ['$SERVER', '$six', 'unix:s.sock']/"
    tunnel six client unix:six.sock "$six"
    tunnel unix client "$CLIENT" unix:s.sock
    tunnel name client "[::1]:${CLIENT##*:}" "localhost:${SERVER##*:}"
  } | configure all
  start_daemon all
  for address in unix:six.sock "$CLIENT" "[::1]:${CLIENT##*:}"; do
    run -0 app call "$address" swap=1000000
    assert_output "eof after 1000000 bytes"
  done
}

@test "the server may speak first" {
  start_target send=20 read=5 send=5
  start_both
  run -0 app call "$CLIENT" read=20 send=5 read
  assert_output "eof after 25 bytes"
}

@test "either side may end first, and still gets its answer much later" {
  start_target read sleep=3.5 send=3000000
  start_both 'heartbeat = 1' 'handshake_timeout = "3s"' 'connect_timeout = "3s"'
  run -0 app call "$CLIENT" send=1000 end read
  assert_output "eof after 3000000 bytes"

  kill_now target
  start_target send=7 end read
  run -0 app call "$CLIENT" read send=3000000
  assert_output "eof after 7 bytes"
  await_log target '^eof after 3000000 bytes'
}

@test "a stalled reader costs bounded memory and is not taken for a dead peer" {
  start_target wait=go read
  start_both 'heartbeat = 1'
  local before_server before_client
  before_server=$(resident_kib server) before_client=$(resident_kib client)
  spawn_app sender call "$CLIENT" send=200000000 say=sent end read
  await_log target accepted
  sleep 5.5 # past four heartbeats
  refute logged sender sent
  assert [ $(($(resident_kib server) - before_server)) -lt 16384 ]
  assert [ $(($(resident_kib client) - before_client)) -lt 16384 ]
  touch go
  await_log target '^eof after 200000000 bytes'
  await_log sender '^eof after 0 bytes'
}

@test "all four sockets send small writes at once, and the applications' are set to reset" {
  skip_if_sanitized
  start_target echo
  { tunnel s server "$SERVER" "$TARGET" && tunnel c client "$CLIENT" "$SERVER"; } | configure all
  start_daemon all strace -f -yy -e trace=setsockopt -o calls setpriv --pdeathsig KILL
  run -0 app call "$CLIENT" swap=1
  await_status all '[.tunnels[].connections]' '[0,0]'
  for accepted in "$CLIENT" "$SERVER"; do grep -F "[$accepted->" calls | grep -q 'TCP_NODELAY, \[1\]'; done
  # Once for each of two listeners, two accepted sockets and two dialed ones; and the same for plaintext.
  assert_equal "$(grep -c '<TCP.*TCP_NODELAY, \[1\]' calls)" 6
  assert_equal "$(grep -c 'l_onoff=1, l_linger=0' calls)" 3
}

@test "connections are spread evenly over the loops" {
  start_target echo
  tunnel t server "$SERVER" "$TARGET" | configure server 'threads = 4'
  start_daemon server
  start_client
  spawn_app crowd crowd "$CLIENT" 40 send=10 read=10 say=open wait=go
  await_log crowd open
  await_status server .connections_by_thread '[10,10,10,10]'
}

@test "PROXY v2 gives the peer's address, or the client's claim" {
  start_target proxy echo
  start_server 'proxy_protocol = "open"'
  start_client
  run -0 app call "$CLIENT" port swap=5
  assert_line "eof after 5 bytes"
  await_log target "^proxy 127.0.0.1 ${lines[0]#port } to 127.0.0.1 ${CLIENT##*:}\$"
  run -0 gcmcrypt connect -k shared.key "$SERVER" <<<hello
  assert_output hello
  await_log target '^proxy unknown'

  kill_now server
  start_server 'proxy_protocol = "peer"'
  run -0 app call "$CLIENT" swap=5
  await_log target "^proxy 127.0.0.1 [0-9]+ to 127.0.0.1 ${SERVER##*:}\$"
}

@test "idle_timeout counts data and not heartbeats" {
  start_target echo
  start_server 'idle_timeout = "4s"' 'heartbeat = 1'
  start_client 'heartbeat = 1'
  local beat=(send=1 read=1 sleep=1)
  run -0 app call "$CLIENT" "${beat[@]}" "${beat[@]}" "${beat[@]}" "${beat[@]}" "${beat[@]}" send=1 read
  assert_output "reset after 6 bytes"
  await_log client 'aborted by the peer: idle'
}

@test "idle_timeout spares a slow reader, and not one that has stopped" {
  start_target sip=100 say=moving wait=go read
  start_server 'idle_timeout = "2s"'
  start_client
  spawn_app sender call "$CLIENT" send=200000000
  await_log target moving
  refute logged server idle
  await_log server 'aborted: idle'
}

@test "a finished stream is kept open for a reader that has stalled" {
  start_target end wait=go read
  start_both
  run -0 app call "$CLIENT" send=1000000 end read
  await_status client '.tunnels[0].connections' 0
  status_is server '.tunnels[0].connections' 1
  # It is whole already, so not even this resets it.
  kill_now server
  touch go
  await_log target '^eof after 1000000 bytes'
}

@test "an application that ends and then resets is noticed, though its target is silent" {
  start_target read say=ended wait=never
  start_both 'heartbeat = 1'
  spawn_app caller call "$CLIENT" end wait=go reset
  await_log target ended
  touch go
  await_log server 'aborted by the peer: application reset'
}

@test "a Unix target's reply arrives though it hung up without reading" {
  TARGET=unix:target.sock
  start_target read=10 send=100000
  start_both
  python3 -c 'import random, sys; sys.stdout.buffer.write(random.Random(1).randbytes(20_000_000))' >request
  run -1 bash -c "gcmcrypt connect -k shared.key $SERVER <request >reply"
  assert_output --partial "application reset"
  assert_equal "$(stat -c %s reply)" 100000
}

@test "a Unix target with a full backlog is tried again" {
  TARGET=unix:target.sock
  BACKLOG=0 ACCEPT_AFTER=go start_target echo
  start_both
  spawn_app crowd crowd "$CLIENT" 8 swap=10
  await_status server '.tunnels[0].connections' 8
  touch go
  finish crowd
  assert_equal "$(grep -c '^eof after 10 bytes' crowd.log)" 8
}

@test "every address of a name is tried, and a name that has moved is followed" {
  skip_if_sanitized
  local wrapper
  wrapper=$(echo /usr/lib/*/libnss_wrapper.so)
  start_target echo
  printf '127.0.0.2 db.test\n127.0.0.1 db.test\n' >hosts
  tunnel t server "$SERVER" "db.test:${TARGET##*:}" | configure server
  start_daemon server env LD_PRELOAD="$wrapper" NSS_WRAPPER_HOSTS="$PWD/hosts"
  answers() { [[ $(gcmcrypt connect -k shared.key "$SERVER" <<<hello) == hello ]]; }
  answers

  kill_now target
  TARGET=127.0.0.3:${TARGET##*:}
  start_target echo
  refute answers
  await_log server 'target unreachable: 127.0.0.1:[0-9]+: Connection refused; 127.0.0.2:[0-9]+: Connection refused'
  echo '127.0.0.3 db.test' >hosts
  touch -d '+1 minute' hosts
  wait_until answers
}
