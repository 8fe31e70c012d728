# UDP tunnels with real programs, by docs/tunnels.md. tests/interop/test_datagrams.py has the rules.

load ../helpers/common
load ../helpers/tunnel
load ../helpers/hosts
load ../helpers/guide

export GUIDE=$PROJECT/docs/tunnels.md
REVERSE="Syslog and statsd, from outside a NAT"

setup() {
  enter_scratch
  prepare_tunnel
}

# on MACHINE HEADING N: runs that block of the guide there.
on() { "./on-$1" bash -e -o pipefail -c "$(guide_block "$2" "$3")"; }

make_machines() {
  make_host host
  make_host office
  cable host 192.0.2.1/24 office 192.0.2.2/24
  ./on-host ip address add 192.0.2.3/24 dev office
  follow DNS 1
}

# start_from NAME MACHINE <TUNNELS
start_from() { configure "$1" && start_daemon "$1" "./on-$2"; }
await_wires() { await_status "$1" '[.tunnels[].connections] | unique' '[1]'; }

start_dnsmasq() {
  spawn dnsmasq ./on-host dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --address=/db.internal/10.1.2.3
  await_log dnsmasq started
}

# collect NAME PORT: appends each datagram as a line of NAME.log.
collect() {
  spawn "$1" ./on-office python3 -uc "
import socket
collector = socket.socket(type=socket.SOCK_DGRAM)
collector.bind(('127.0.0.1', $2))
print('listening')
while True:
    print(collector.recv(9999).decode())"
  await_log "$1" listening
}

has_counted() { [[ $(grep -c 'the backup is done$' syslog.log) == "$1" && $(grep -cx 'backups:1|c' statsd.log) == "$1" ]]; }

@test "dig reaches dnsmasq, across an upgrade and a failover" {
  make_machines
  start_dnsmasq
  start_from first host < <(guide_block DNS 1 toml)
  start_from second host < <(guide_block DNS 1 toml | sed s/192.0.2.1/192.0.2.3/)
  start_from client office < <(guide_block DNS 2 toml)
  await_wires first
  assert_equal "$(on office DNS 2)" 10.1.2.3
  control first upgrade
  control client upgrade
  assert_equal "$(on office DNS 2)" 10.1.2.3
  assert metric_is client 'connections_total{tunnel="dns"}' 1
  assert metric_is first 'datagrams_total{tunnel="dns",direction="sent"}' 2
  assert metric_is first 'datagram_sources{tunnel="dns"}' 2

  kill_now first
  await_wires second
  assert_equal "$(on office DNS 2)" 10.1.2.3
}

@test "logger and a counter reach the office in reverse, across an upgrade and a failover" {
  make_machines
  collect syslog 514
  collect statsd 8125
  start_from relay host < <(guide_block "$REVERSE" 1 toml)
  start_from first office < <(guide_block "$REVERSE" 2 toml)
  await_wires first
  start_from second office < <(guide_block "$REVERSE" 2 toml)
  for _ in {1..10}; do on host "$REVERSE" 1; done
  wait_until has_counted 10
  control relay upgrade
  control first upgrade
  on host "$REVERSE" 1
  wait_until has_counted 11

  kill_now first
  await_wires second
  on host "$REVERSE" 1
  wait_until has_counted 12
}

@test "systemd's socket serves port 53, across an upgrade" {
  make_machines
  start_dnsmasq
  start_from server host < <(guide_block DNS 1 toml)
  guide_block DNS 2 toml | sed s/udp:127.0.0.1:5300/udp:systemd:dns/ | configure client
  eval "$(guide_block "Ports below 1024" 1 ini | grep '=')"
  # shellcheck disable=SC2154
  spawn client ./on-office systemd-socket-activate --datagram -l "$ListenDatagram" --fdname "$FileDescriptorName" \
    gcmcryptd -c client.toml
  await_log client Listening
  for _ in 1 2; do
    assert_equal "$(./on-office dig @127.0.0.1 +short +tries=9 +time=2 db.internal)" 10.1.2.3
    control client upgrade
  done
  refute logged client 'nothing listens'

  guide_block DNS 2 toml | sed s/udp:127.0.0.1:5300/systemd:dns/ | configure client
  run -2 control client reload
  assert_output --partial "write udp:systemd:NAME"
}

@test "a wildcard of either family answers from the address that was asked" {
  make_machines
  ./on-host ip address add 2001:db8::1/64 dev office nodad || skip "needs IPv6"
  ./on-host ip address add 2001:db8::3/64 dev office nodad
  ./on-office ip address add 2001:db8::2/64 dev host nodad
  start_dnsmasq
  start_from server host < <(tunnel t server 127.0.0.1:7000 udp:127.0.0.1:53)
  start_from client host < <(table t client 'listen = ["udp:0.0.0.0:5300", "udp:[::]:5300"]' 'connect = "127.0.0.1:7000"' \
    'allow_remote_plaintext = true')
  await_wires server
  # dig takes no answer from another address.
  for address in 192.0.2.1 192.0.2.3 2001:db8::1 2001:db8::3; do
    assert_equal "$(./on-office dig "@$address" -p 5300 +short db.internal)" 10.1.2.3
  done
}

@test "ends that disagree both say so" {
  TARGET=udp:$TARGET start_both
  app call "$CLIENT" || true
  await_log server 'incompatible tunnels: the end that listens carries UDP'
  await_log client 'incompatible tunnels: the end that listens carries UDP'
  kill_now server
  kill_now client

  CLIENT=udp:$CLIENT start_both
  await_log server 'incompatible tunnels: the peer carries UDP'
  await_log client 'incompatible tunnels: this end carries UDP'
  run -1 control client probe
  assert_output --partial 'FAILED: incompatible tunnels'
}

@test "the previous release is refused at either end" {
  needs_previous_release
  start_target echo
  PROGRAM=$OLD/gcmcryptd start_server
  CLIENT=udp:$CLIENT start_client
  await_log client 'the peer carries streams or is too old for UDP'
  assert metric_is server 'connections_total{tunnel="t"}' 0
  kill_now server
  kill_now client

  TARGET=udp:$TARGET start_server
  run -1 "$OLD/gcmcrypt" connect -k shared.key "$SERVER" <<<hello
  await_log server 'incompatible tunnels'
}

@test "check refuses what UDP cannot do" {
  refused() {
    table t "${@:2}" | configure bad
    run -2 control bad check
    assert_output --partial "$1"
  }
  refused "mixes UDP with streams" client 'listen = ["udp:127.0.0.1:1", "127.0.0.1:1"]' 'connect = "a:1"'
  refused "only the plaintext side" client 'listen = "udp:127.0.0.1:1"' 'connect = "udp:a:1"'
  refused "only the plaintext side" server 'listen = "udp:127.0.0.1:1"' 'connect = "udp:a:1"'
  refused "would let other machines" client 'listen = "udp:0.0.0.0:1"' 'connect = "a:1"'
  refused "clashes with" client 'listen = ["udp:localhost:1", "udp:127.0.0.1:1"]' 'connect = "a:1"'
  refused "UDP needs a host and a port" server 'listen = "127.0.0.1:1"' 'connect = "udp:unix:/a"'
  for line in 'resume_timeout = 5' 'proxy_protocol = "peer"' 'ports = { 1 = "a:1" }'; do
    refused "is not for a UDP tunnel" agent 'relay = "a:1"' 'connect = "udp:a:1"' "$line"
  done

  # TCP and UDP have ports of their own, and a host may be called udp.
  { tunnel a client udp:127.0.0.1:1 127.0.0.1:1 && tunnel b client 127.0.0.1:1 udp:53; } | configure good
  control good check
}

@test "a second daemon cannot take a UDP port" {
  CLIENT=udp:$CLIENT start_client
  tunnel t client "udp:$CLIENT" "$SERVER" | configure second
  run -1 gcmcryptd -c second.toml
  assert_output --partial "cannot listen on udp:$CLIENT: Address already in use"
}

@test "init, probe and status know UDP" {
  run -0 gcmcryptd -c etc/d.toml init dns --mode server --listen "$SERVER" --connect udp:127.0.0.1:53
  assert_output --partial "--mode client --listen udp:127.0.0.1:10053 --connect $SERVER"

  CLIENT=udp:$CLIENT TARGET=udp:$TARGET start_both
  await_wires server
  run -0 control client probe
  assert_output --partial "server $SERVER: ok"
  run -0 control server probe
  assert_output "t: target udp:$TARGET: not tried, since UDP has no handshake"
  echo hello | socat -u - "UDP:$CLIENT"
  await_status client '.tunnels[0] | [.listen[0], .sources]' "[\"udp:$CLIENT\",1]"
  refute logged server aborted
}
