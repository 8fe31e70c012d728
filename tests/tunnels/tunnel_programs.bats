# Real servers and their clients, through a tunnel.

load ../helpers/common
load ../helpers/tunnel

setup() {
  enter_scratch
  prepare_tunnel
  head -c 5000000 /dev/urandom >data
}

@test "redis-cli and redis-benchmark reach redis-server" {
  spawn redis redis-server --bind 127.0.0.1 --port "${TARGET##*:}" --save '' --dir "$PWD"
  wait_until is_listening "$TARGET"
  start_both
  local port=${CLIENT##*:}
  run -0 redis-cli -p "$port" -x set blob <data
  redis-cli -p "$port" --raw get blob | head -c -1 | cmp - data
  run -0 redis-benchmark -p "$port" -c 20 -P 5 -n 10000 -q incr counter
  run -0 redis-cli -p "$port" get counter
  assert_output 10000
}

@test "curl reaches an HTTP server" {
  spawn web python3 -m http.server --bind 127.0.0.1 "${TARGET##*:}"
  wait_until is_listening "$TARGET"
  start_both
  curl -sSf --noproxy '*' --parallel -o 'copy#1' "http://$CLIENT/data?[1-8]"
  for i in {1..8}; do cmp data "copy$i"; done
}

@test "ssh reaches sshd with ProxyCommand gcmcrypt connect" {
  ssh-keygen -q -t ed25519 -N '' -f host
  ssh-keygen -q -t ed25519 -N '' -f user
  echo "box $(cat host.pub)" >known_hosts
  # Run by root, sshd wants this directory, which Debian makes only when it starts the service.
  ((EUID != 0)) || mkdir -p /run/sshd
  spawn sshd /usr/sbin/sshd -D -e -f /dev/null -h "$PWD/host" -o "ListenAddress $TARGET" -o PidFile=none \
    -o "AuthorizedKeysFile $PWD/user.pub" -o StrictModes=no -o PasswordAuthentication=no -o PermitUserRC=no
  wait_until is_listening "$TARGET"
  make_key server
  make_key alice
  start_server 'keys = ["server.key"]' 'peers_file = "alice.pub"'
  ssh -F /dev/null -i user -o BatchMode=yes -o IdentityAgent=none -o UserKnownHostsFile=known_hosts \
    -o ProxyCommand="gcmcrypt connect -k alice.key --peer $(gcmcrypt pubkey server.key) $SERVER" \
    box cat <data >copy
  cmp data copy
  await_status server '.tunnels[0].connections' 0
  refute logged server 'warning: .*alice'

  # As the manual writes it, for an IPv6 literal.
  kill_now server
  SERVER="[::1]:${SERVER##*:}" start_server 'keys = ["server.key"]' 'peers_file = "alice.pub"'
  run -0 ssh -F /dev/null -i user -o BatchMode=yes -o IdentityAgent=none -o UserKnownHostsFile=known_hosts \
    -o ProxyCommand="gcmcrypt connect -k alice.key --peer $(gcmcrypt pubkey server.key) %h:${SERVER##*:}" \
    -o HostKeyAlias=box ::1 echo hello </dev/null
  assert_line hello
}
