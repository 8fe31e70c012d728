# Data through a pair of daemons.

load helpers/common
load helpers/tunnel

setup() {
  enter_scratch
  prepare_tunnel
}

@test "a shared key carries data both ways at once, and every descriptor comes back" {
  start_target echo
  start_both
  local idle_server idle_client
  idle_server=$(descriptors server) idle_client=$(descriptors client)
  for size in 0 1 65517 65518 65519 262072 262073 30000000; do
    run -0 app call "$CLIENT" "swap=$size"
    assert_output "eof after $size bytes"
  done
  wait_until has_descriptors server "$idle_server"
  wait_until has_descriptors client "$idle_client"
  refute logged server 'aborted|lost|error'
  refute logged client 'aborted|lost|error'
}

@test "public keys work, and the server tries each of its keys" {
  make_key old && make_key new && make_key alice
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
