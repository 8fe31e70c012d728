#!/usr/bin/env bats
# SSH keys in tunnels.

load ../helpers/common
load ../helpers/tunnel

setup() {
  enter_scratch
  prepare_tunnel
  for name in host alice bob mallory; do ssh-keygen -q -t ed25519 -N '' -C "$name@example" -f "$name"; done
  ssh-keygen -q -t ecdsa -N '' -f ecdsa
}

through() { echo hello | gcmcrypt connect -k "$1" --peer "$(<host.pub)" "$SERVER"; }

@test "a server admits clients by their SSH keys" {
  { cat ecdsa.pub && sed 's/^/no-pty,environment="A=a b" /' alice.pub; } >authorized_keys
  start_target echo
  tunnel t server "$SERVER" "$TARGET" 'keys = ["host"]' 'peers_file = "authorized_keys"' "peers = [\"$(<bob.pub)\"]" |
    configure server 'log_connections = true'
  start_daemon server
  logged server 'authorized_keys: line 1: .*ecdsa-sha2-nistp256'
  assert_equal "$(through alice)" hello
  assert_equal "$(through bob)" hello
  run -3 through mallory
  await_log server 'alice@example'
  await_log server 'bob@example'

  start_client 'keys = ["alice"]' 'peers_file = "host.pub"'
  assert_equal "$(echo hello | socat -t 30 - "TCP:$CLIENT")" hello
}

@test "keys that a tunnel cannot use are named" {
  gcmcrypt keygen --pq -o pq.key 2>/dev/null
  ssh-keygen -q -t ed25519 -N 'some words' -f locked
  while IFS='|' read -r message key peers; do
    tunnel t server "$SERVER" "$TARGET" "keys = [\"$key\"]" "peers = [\"$peers\"]" | configure server
    run -2 gcmcryptd -c server.toml check
    assert_output --partial "$message"
  done <<END
post-quantum key, which tunnels cannot use|pq.key|$(<alice.pub)
post-quantum key, which tunnels cannot use|host|$(gcmcrypt pubkey pq.key)
type ecdsa-sha2-nistp256|host|$(<ecdsa.pub)
SSH key has a passphrase|locked|$(<alice.pub)
END
}
