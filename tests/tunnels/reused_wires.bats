# Many flows over few wires leave nothing behind. GCMCRYPT_FLOWS=1000000 makes it the long check.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/modes

FLOWS=${GCMCRYPT_FLOWS:-4000}

setup() {
  enter_scratch
  prepare_tunnel
  # Unix sockets at both ends, since so many TCP connections would use up the ports.
  # shellcheck disable=SC2034 # the helpers read it
  CLIENT=unix:$PWD/entrance TARGET=unix:$PWD/redis
  spawn target redis-server --port 0 --unixsocket redis --save ''
  wait_until test -S redis
}

# Eight callers, each of which connects, counts once and closes.
make_calls() { redis-benchmark -s entrance -k 0 -c 8 -n "$1" -q incr calls >/dev/null 2>&1; }

anonymous_kib() { awk '/^RssAnon/ { print $2 }' "/proc/${PIDS[$1]}/status"; }

# leaks_nothing OPENER ANSWERER
leaks_nothing() {
  local name
  local -A descriptors memory
  for name; do
    await_spares "$name" 4
    wait_until has_no_request "$name"
    descriptors[$name]=$(descriptors "$name")
  done
  make_calls 1000
  for name; do memory[$name]=$(anonymous_kib "$name"); done
  make_calls "$FLOWS"
  (($(redis-cli -s redis get calls) >= FLOWS + 1000))

  for name; do
    echo "# $name: ${memory[$name]} KiB, then $(anonymous_kib "$name")" >&3
    # A sanitizer holds on to what is freed, and finds leaks by itself.
    is_sanitized || (($(anonymous_kib "$name") < memory[$name] + 1024))
    refute has_warned "$name"
  done
  # The answerer times each handshake.
  (($(http "$2" /metrics | awk '/^gcmcrypt_handshake_duration_seconds_count/ { print $2 }') < 100 + FLOWS / 100))
  for name; do wait_until has_descriptors "$name" "${descriptors[$name]}"; done
}

@test "flows over a client's wires leak no descriptor and no memory" {
  start_server
  start_client 'spare_connections = 4'
  leaks_nothing client server
}

@test "nor do those over an agent's, which could resume" {
  make_key relay
  make_key agent
  start_relay_daemon 'keys = ["relay.key"]' 'peers_file = "agent.pub"'
  start_agent agent "$TARGET" 'keys = ["agent.key"]' 'peers_file = "relay.pub"' 'resume_timeout = "1h"'
  leaks_nothing relay agent
}
